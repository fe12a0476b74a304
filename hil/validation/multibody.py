"""Step steers against the 29-state multi-body model of commonroad-vehicle-models (TU Munich, BSD-3)."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import odeint
from scipy.optimize import least_squares
from vehiclemodels.init_mb import init_mb
from vehiclemodels.vehicle_dynamics_mb import vehicle_dynamics_mb
from vehiclemodels.vehicle_parameters import setup_vehicle_parameters

from hil.plant.road import RoadSettings
from hil.plant.vehicle import Vehicle
from hil.reports.charts import line
from hil.reports.page import COLOURS, INK, Figure, axis
from hil.units import GRAVITY_MPS2, KPH
from hil.validation.open_loop import Array, OpenLoop, proportional_tire
from hil.validation.study import Agreement, Study, rms

TARGET_PERCENT = 5
RAMP_S = 0.15  # that model limits the rate of steering
TIME_S = np.linspace(0, 3, 301)
_YAW_RATE = 5  # in its state


class Step(NamedTuple):
    speed_kph: float
    lateral_g: float  # of a car that steers neutrally

    def steer_rad(self, car: Any) -> float:
        return self.lateral_g * GRAVITY_MPS2 * (car.a + car.b) / (self.speed_kph * KPH) ** 2


STEPS = [Step(speed_kph, lateral_g) for speed_kph in (50, 80, 120) for lateral_g in (0.1, 0.25, 0.4)]
FITTED_STEP = Step(80, 0.2)


def multibody_study() -> Study:
    escort, bmw, vanagon = map(multibody_car, (1, 2, 3))
    fitted = _fit_axle_stiffnesses(escort)
    findings, figures = [], []
    for name, car, scales, limit in (
        ("BMW 320i", bmw, (1, 1), TARGET_PERCENT),
        ("VW Vanagon", vanagon, (1, 1), TARGET_PERCENT),
        ("Ford Escort, fitted", escort, fitted, TARGET_PERCENT),
        ("Ford Escort, not fitted", escort, (1, 1), None),
    ):
        pairs = {step: (_plant_degps(car, step, scales), multibody_degps(car, step)) for step in STEPS}
        steady = max((ours[-1] / theirs[-1] - 1 for ours, theirs in pairs.values()), key=abs)
        transient = max(rms((ours - theirs)[TIME_S <= 1]) / theirs[-1] for ours, theirs in pairs.values())
        findings += [
            Agreement(f"{name}: worst steady yaw rate error", 100 * steady, "%", limit),
            Agreement(f"{name}: worst RMS error in the first second", 100 * transient, "%"),
        ]
        figures.append(_overlay(name, pairs))
    return Study(
        "Step steer against the CommonRoad multi-body model, 50 to 120 km/h, 0.1 to 0.4 g",
        f"Only the Escort's axle stiffnesses, for its suspension: front × {fitted[0]:.2f} and rear × "
        f"{fitted[1]:.2f}, from one further step at {FITTED_STEP.speed_kph} km/h.",
        findings,
        figures,
    )


def multibody_car(number: int) -> Any:
    car = setup_vehicle_parameters(number)
    car.tire.p_vx1 = 0  # that model puts this shift inside the sine
    return car


def multibody_degps(car: Any, step: Step) -> Array:
    rate_radps = step.steer_rad(car) / RAMP_S
    states = odeint(
        lambda state, time_s: vehicle_dynamics_mb(state.tolist(), [rate_radps * (time_s < RAMP_S), 0], car),
        init_mb([0, 0, 0, step.speed_kph * KPH, 0, 0, 0], car),
        TIME_S,
        rtol=1e-4,
        atol=1e-6,
        mxstep=5000,
    )
    return np.degrees(states[:, _YAW_RATE])


def _plant_degps(car: Any, step: Step, stiffness_scales: tuple[float, float]) -> Array:
    vehicle = Vehicle(
        mass_kg=car.m,
        yaw_inertia_kgm2=car.I_z,
        cg_to_front_m=car.a,
        cg_to_rear_m=car.b,
        cg_height_m=car.h_cg,
        track_front_m=car.T_f,
        track_rear_m=car.T_r,
        wheel_radius_m=car.R_w,
        wheel_inertia_kgm2=car.I_y_w,
        steering_ratio=1,
        drag_area_m2=0,
        rolling_resistance=0,
    )
    tire = car.tire
    along = {"b0": tire.p_cx1, "b1": 0, "b2": tire.p_dx1, "b4": tire.p_kx1, "b8": tire.p_ex1}
    across = {"a0": tire.p_cy1, "a1": 0, "a2": tire.p_dy1, "a8": tire.p_ey1}
    front, rear = (proportional_tire(-tire.p_ky1 * scale, **along, **across) for scale in stiffness_scales)
    run = OpenLoop(vehicle, (front, rear), RoadSettings(), step.speed_kph * KPH).drive(
        TIME_S[-1], steering_wheel_rad=lambda time_s: step.steer_rad(car) * np.minimum(time_s / RAMP_S, 1)
    )
    return np.interp(TIME_S, run.time_s, run.yaw_rate_radps) * math.degrees(1)


def _fit_axle_stiffnesses(car: Any) -> tuple[float, float]:
    wanted_degps = multibody_degps(car, FITTED_STEP)
    fit = least_squares(
        lambda scales: _plant_degps(car, FITTED_STEP, scales) - wanted_degps, (1, 1), bounds=(0.5, 2)
    )
    return fit.x[0], fit.x[1]


def _overlay(name: str, pairs: dict[Step, tuple[Array, Array]]) -> Figure:
    shown = [step for step in pairs if step.lateral_g == 0.4]
    data = [
        line(f"Plant, {step.speed_kph} km/h", TIME_S, pairs[step][0], colour, width=2)
        for step, colour in zip(shown, COLOURS, strict=False)
    ]
    data += [
        line("Multi-body", TIME_S, pairs[step][1], INK, dash="dot") | {"showlegend": step == shown[0]}
        for step in shown
    ]
    layout = {"xaxis": axis("Time, s", range=[0, 1.5]), "yaxis": axis("Yaw rate, °/s")}
    return Figure(f"{name}: step steer to 0.4 g", data, layout)
