"""Metrics of what a scenario asks of the car. They show whether a run tested anything, whatever its ECU."""

import math

import numpy as np

from hil.plant.capability import cornering
from hil.plant.driveline_gear import at_the_wheels
from hil.quantities import each_wheel
from hil.recording.record import Record
from hil.units import GRAVITY_MPS2, KPH
from hil.verdicts.metrics.braking import LOCK_MATTERS_MPS
from hil.verdicts.metrics.registry import (
    Figures,
    Manoeuvre,
    NotMeasurable,
    downhill_mps2,
    forwards,
    friction,
    longest_s,
    measures,
    wheels,
)
from hil.verdicts.metrics.traction import DRIVEN, available_nm, open_differential_n

PEAK, LOAD = "peak_fx_{}_n", "load_{}_n"
LEAST_MU = 1e-3
LEAST_STABILITY = 0.01  # near its critical speed, any steering asks too much of a car that oversteers


@measures(
    ["steering_wheel_rad", "peak_braking_mps2"],
    steering_demand_mps2="Steady lateral acceleration that the largest steering angle asks for at speed_kph",
    steering_demand_ratio="The same ÷ the acceleration with all tires at peak",
)
def _steering(record: Record, manoeuvre: Manoeuvre) -> Figures:
    """By the linear single-track model."""
    car, squared = manoeuvre.vehicle, (manoeuvre.speed_kph * KPH) ** 2
    understeer_deg_per_g = cornering(car, (manoeuvre.tire, manoeuvre.rear_tire)).understeer_deg_per_g
    stability = 1 + math.radians(understeer_deg_per_g) / GRAVITY_MPS2 * squared / car.wheelbase_m
    curvature_per_m = np.abs(record["steering_wheel_rad"]).max() / (car.steering_ratio * car.wheelbase_m)
    asked_mps2 = curvature_per_m * squared / max(stability, LEAST_STABILITY)
    if (peak_mps2 := np.abs(record["peak_braking_mps2"]).mean()) == 0:
        raise NotMeasurable
    return {"steering_demand_mps2": asked_mps2, "steering_demand_ratio": asked_mps2 / peak_mps2}


@measures(
    ["torque_request_nm", "speed_mps", *each_wheel(PEAK)],
    throttle_demand_ratio="Drive force asked for and available ÷ what open differentials pass",
)
def _throttle(record: Record, manoeuvre: Manoeuvre) -> Figures:
    car, pressed = manoeuvre.geared_vehicle, record["torque_request_nm"] > 0
    if not (passed_n := open_differential_n(record, car)[pressed].sum()):
        raise NotMeasurable
    asked_nm = np.minimum(record["torque_request_nm"], available_nm(car, record["speed_mps"]))
    return {"throttle_demand_ratio": asked_nm[pressed].sum() / car.wheel_radius_m / passed_n}


@measures(
    ["vx_mps", "ax_mps2", *each_wheel(PEAK)],
    hill_demand_ratio="Force that the hill takes ÷ that of all driven tires at peak",
)
def _hill(record: Record, manoeuvre: Manoeuvre) -> Figures:
    car = manoeuvre.vehicle
    uphill_mps2 = -downhill_mps2(record, manoeuvre, forwards(record["vx_mps"], manoeuvre)).mean()
    grip_n = wheels(record, PEAK)[DRIVEN[car.drive]].sum(axis=0).mean()
    return {"hill_demand_ratio": max(0, car.mass_kg * uphill_mps2) / max(grip_n, 1)}


@measures(
    ["driver_torque_nm", "torque_request_nm", "speed_mps", *each_wheel(PEAK)],
    drag_demand_ratio="Most drag or regeneration that the driver gets ÷ what open differentials pass",
    excess_drag_s="Longest time above 15 km/h with the throttle released and too little grip for that drag",
)
def _drag(record: Record, manoeuvre: Manoeuvre) -> Figures:
    car, drag_nm = manoeuvre.vehicle, -forwards(record["driver_torque_nm"], manoeuvre)
    passed_nm = open_differential_n(record, car) * car.wheel_radius_m
    is_released = forwards(record["torque_request_nm"], manoeuvre) <= 0
    # The greatest drag counts, because a skid slows the engine, whose drag then fades.
    is_excess = is_released & (drag_nm.max() > passed_nm) & (record["speed_mps"] > LOCK_MATTERS_MPS)
    return {
        "drag_demand_ratio": max((drag_nm / np.maximum(passed_nm, 1)).max(), 0),
        "excess_drag_s": longest_s(is_excess),
    }


@measures([], engine_inertia_ratio="Inertia of the engine or motor at the wheels ÷ that of two wheels")
def _inertia(_: Record, manoeuvre: Manoeuvre) -> Figures:
    car = manoeuvre.geared_vehicle
    return {"engine_inertia_ratio": at_the_wheels(car).inertia_kgm2 / (2 * car.wheel_inertia_kgm2)}


@measures(
    [*each_wheel(PEAK), *each_wheel(LOAD)],
    side_friction_ratio="Largest friction under one side of the car ÷ that under the other",
    grip_ripple_percent="RMS change of the friction under each side of the car",
    load_ripple_percent="RMS change of the sum of the wheel loads, which a rough road causes",
)
def _road(record: Record, _: Manoeuvre) -> Figures:
    peaks_n, loads_n = wheels(record, PEAK), wheels(record, LOAD)
    left, right = (
        friction(peaks_n[side::2].sum(axis=0), loads_n[side::2].sum(axis=0)).clip(LEAST_MU)
        for side in range(2)
    )
    weight_n = loads_n.sum(axis=0)
    return {
        "side_friction_ratio": np.maximum(left / right, right / left).max(),
        "grip_ripple_percent": 100 * (left.std() + right.std()) / (left.mean() + right.mean()),
        "load_ripple_percent": 100 * weight_n.std() / max(weight_n.mean(), 1),
    }


@measures([], fluid_flow_ratio="Flow of the brake fluid at its temperature ÷ that of warm fluid")
def _fluid(_: Record, manoeuvre: Manoeuvre) -> Figures:
    return {"fluid_flow_ratio": manoeuvre.vehicle.fluidity}


@measures([], wheel_mismatch_percent="How much smaller the smallest wheel is than the largest")
def _mismatch(_: Record, manoeuvre: Manoeuvre) -> Figures:
    ratios = manoeuvre.vehicle.wheel_radius_ratios
    return {"wheel_mismatch_percent": 100 * (1 - min(ratios) / max(ratios))}
