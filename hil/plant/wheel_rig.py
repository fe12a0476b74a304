"""One wheel on a drum that keeps its speed, under a step of torque."""

import math

import numpy as np
from pydantic import Field

from hil.jit import Lanes, Struct, Table, entry, splat
from hil.plant.road import NamedSurface, Road, RoadSettings, build_road, grip_at
from hil.plant.vehicle import Vehicle
from hil.plant.wheels import Wheels, build_wheels, contact, spin_wheels
from hil.quantities import TICK_S, Truth
from hil.settings import Settings
from hil.tire.forces import Tires, age_tires, load_tires, rolling_resistance_nm, start_tires, tire_forces
from hil.tire.surface import DRY
from hil.tire.tire import Tire, build_tires
from hil.units import KPH

SETTLING_STEPS = 2000  # before the record starts
STEP_AT_S = 0.1
_CAR = Vehicle()


class WheelRig(Settings):
    torque_nm: float = Field(-1000, ge=-1e5, le=1e5)  # negative: a friction brake; positive: drive
    load_n: float | None = Field(None, ge=20, le=250_000)  # default: the tire's nominal load
    speed_kph: float = Field(80, ge=0, le=400)
    slip_angle_deg: float = Field(0, ge=-45, le=45)  # as in a .tir file
    road: NamedSurface = DRY
    duration_s: float = Field(1, gt=STEP_AT_S, le=60)
    wheel_radius_m: float = Field(_CAR.wheel_radius_m, ge=0.1, le=1)
    wheel_inertia_kgm2: float = Field(_CAR.wheel_inertia_kgm2, ge=0.05, le=100)


class _Drum(Struct):
    tires: Tires
    wheels: Wheels
    road: Road
    truth: Truth
    along_mps: Lanes
    across_mps: Lanes
    torques_nm: Table[float]
    rows: Table[Truth]


def torque_step(tire: Tire, rig: WheelRig) -> dict[str, Lanes]:
    """The wheel's signals at every tick. It is on the side for which the tire's coefficients were made."""
    time_s = np.arange(-SETTLING_STEPS, round(rig.duration_s / TICK_S)) * TICK_S
    torques_nm = np.where(time_s >= STEP_AT_S, rig.torque_nm, 0.0)
    speed_mps, angle_rad = rig.speed_kph * KPH, math.radians(rig.slip_angle_deg)
    car = Vehicle(wheel_radius_m=rig.wheel_radius_m, wheel_inertia_kgm2=rig.wheel_inertia_kgm2)
    drum = _Drum(
        tires=build_tires(tire, tire, car.rolling_resistance),
        wheels=build_wheels(car),
        road=build_road(RoadSettings(road=rig.road), rig.wheel_radius_m),
        truth=Truth(load_n=rig.load_n or tire.nominal_load_n, speed_mps=speed_mps, vx_mps=speed_mps),
        along_mps=speed_mps * math.cos(angle_rad),
        across_mps=speed_mps * math.sin(angle_rad),
        torques_nm=Table(float, torques_nm),
        rows=Table(Truth, len(time_s)),
    )
    drum.truth.wheel_speed_radps = drum.along_mps / rig.wheel_radius_m
    start_tires(drum.tires, drum.truth)
    _turn(drum)
    rows, wheel = drum.rows.array[SETTLING_STEPS:], 0 if tire.side == "left" else 1
    names = "wheel_speed_radps", "slip", "fx_n", "fy_n", "mz_nm", "tire_temperature_degc"
    inputs = {"time_s": time_s[SETTLING_STEPS:], "torque_nm": torques_nm[SETTLING_STEPS:]}
    return inputs | {name: rows[name][:, wheel] for name in names}


@entry
def _turn(drum: _Drum) -> None:
    tires, wheels, truth, along_mps = drum.tires, drum.wheels, drum.truth, drum.along_mps
    grip = grip_at(drum.road, splat(0.0), splat(0.0), splat(0.0))
    for step in range(len(drum.rows)):
        tread_mps, torque_nm = truth.wheel_speed_radps * wheels.radius_m, drum.torques_nm[step]
        load_tires(tires, truth, along_mps, tread_mps)
        touching = contact(wheels, tires, truth, grip, along_mps, drum.across_mps, TICK_S)
        forces = tire_forces(tires, truth, touching, grip)
        friction_nm = rolling_resistance_nm(tires, truth, along_mps, wheels.radius_m) - min(torque_nm, 0.0)
        spin_wheels(wheels, truth, forces, splat(max(torque_nm, 0.0)), friction_nm, TICK_S)
        age_tires(tires, truth, tread_mps - along_mps, drum.across_mps, TICK_S)
        drum.rows[step] = truth
