"""Step steers and braking against CommonRoad's multi-body model, with nothing fitted."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hil.plant.road import RoadSettings
from hil.reports.charts import line
from hil.reports.page import COLOURS, INK, Figure, axis
from hil.units import GRAVITY_MPS2, KPH
from hil.validation.commonroad import StepResponse, as_tires, as_vehicle, multibody_car, multibody_response
from hil.validation.open_loop import Array, OpenLoop
from hil.validation.study import Agreement, Study, rms

CARS = {"Ford Escort": 1, "BMW 320i": 2, "VW Vanagon": 3}
YAW_TARGET_PERCENT, BODY_TARGET_PERCENT = 5, 10
RAMP_S = 0.15  # that model limits the rate of steering
TIME_S = np.linspace(0, 3, 301)


class Step(NamedTuple):
    speed_kph: float
    lateral_g: float = 0  # of a car that steers neutrally
    braking_g: float = 0

    def steer_rad(self, car: Any) -> float:
        return self.lateral_g * GRAVITY_MPS2 * (car.a + car.b) / (self.speed_kph * KPH) ** 2


TURNS = [Step(speed_kph, lateral_g) for speed_kph in (50, 80, 120) for lateral_g in (0.1, 0.25, 0.4)]
STOPS = [Step(120, braking_g=braking_g) for braking_g in (0.2, 0.4, 0.6)]
Pairs = dict[Step, tuple[StepResponse, StepResponse]]  # the plant's, and that model's


def multibody_study() -> Study:
    findings: list[Agreement] = []
    compared = {}
    for name, number in CARS.items():
        car = multibody_car(number)
        pairs = {step: (plant_response(car, step), reference_response(car, step)) for step in TURNS + STOPS}
        plain = {step: (plant_response(car, step, suspension=False), pairs[step][1]) for step in TURNS}
        findings += [each._replace(name=f"{name}: {each.name}") for each in _findings(pairs, plain)]
        compared[name] = pairs
    return Study(
        "Step steer to 0.4 g and braking to 0.6 g, against the CommonRoad multi-body model",
        "Nothing. Every parameter is converted from that model's.",
        findings,
        [
            _overlay(compared, Step(120, 0.4), "yaw_rate_degps", "Yaw rate, °/s"),
            _overlay(compared, Step(80, 0.4), "roll_deg", "Roll, °"),
            _overlay(compared, STOPS[-1], "pitch_deg", "Pitch, °"),
            _overlay(compared, Step(80, 0.4), "load_n", "Load on the inner front wheel, N"),
        ],
    )


def _findings(pairs: Pairs, plain: Pairs) -> Iterator[Agreement]:
    def steady(pairs: Pairs, steps: list[Step], field: str) -> float:
        ends = np.array([[getattr(side, field)[-1] for side in pairs[step]] for step in steps])
        return 100 * max((ends[:, 0] / ends[:, 1] - 1).flat, key=abs)

    def transient(steps: list[Step], field: str) -> float:
        both = ([getattr(side, field) for side in pairs[step]] for step in steps)
        return 100 * max(rms(((ours - theirs) / theirs[-1])[TIME_S <= 1]) for ours, theirs in both)

    for name, steps, field, limit in (
        ("yaw rate", TURNS, "yaw_rate_degps", YAW_TARGET_PERCENT),
        ("roll", TURNS, "roll_deg", BODY_TARGET_PERCENT),
        ("pitch", STOPS, "pitch_deg", BODY_TARGET_PERCENT),
        ("wheel load", TURNS + STOPS, "load_n", BODY_TARGET_PERCENT),
    ):
        yield Agreement(f"worst steady {name} error", steady(pairs, steps, field), "%", limit)
        yield Agreement(f"worst RMS {name} error in the first second", transient(steps, field), "%")
    yield Agreement(
        "worst steady yaw rate error without suspension", steady(plain, TURNS, "yaw_rate_degps"), "%"
    )


def _ramp(time_s: Any) -> Any:
    return np.minimum(time_s / RAMP_S, 1)


def reference_response(car: Any, step: Step) -> StepResponse:
    def inputs(time_s: float) -> list[float]:
        steering_radps = step.steer_rad(car) / RAMP_S * (time_s < RAMP_S)
        return [steering_radps, -step.braking_g * GRAVITY_MPS2 * float(_ramp(time_s))]

    return multibody_response(car, step.speed_kph * KPH, inputs, TIME_S)


def plant_response(car: Any, step: Step, suspension: bool = True) -> StepResponse:
    shares = np.repeat([car.T_sb, 1 - car.T_sb], 2) / 2
    brakes_nm = shares * car.m * car.R_w * step.braking_g * GRAVITY_MPS2
    run = OpenLoop(as_vehicle(car, suspension), as_tires(car), RoadSettings(), step.speed_kph * KPH).drive(
        TIME_S[-1],
        steering_wheel_rad=lambda time_s: step.steer_rad(car) * _ramp(time_s),
        brake_torque_nm=lambda time_s: np.outer(_ramp(time_s), brakes_nm),
    )
    sampled = functools.partial(np.interp, TIME_S, run.time_s)
    angles = (np.degrees(sampled(each)) for each in (run.yaw_rate_radps, run.roll_rad, run.pitch_rad))
    return StepResponse(*angles, load_n=np.apply_along_axis(sampled, 0, run.load_n))  # type: ignore[misc]


def _overlay(compared: dict[str, Pairs], step: Step, field: str, label: str) -> Figure:
    def first(response: StepResponse) -> Array:
        return getattr(response, field).reshape(len(TIME_S), -1)[:, 0]

    data = [
        line(name, TIME_S, first(pairs[step][0]), colour, width=2)
        for (name, pairs), colour in zip(compared.items(), COLOURS, strict=False)
    ]
    data += [
        line("Multi-body", TIME_S, first(pairs[step][1]), INK, dash="dot") | {"showlegend": not index}
        for index, pairs in enumerate(compared.values())
    ]
    manoeuvre = f"Step steer to {step.lateral_g} g" if step.lateral_g else f"Braking at {step.braking_g} g"
    layout = {"xaxis": axis("Time, s", range=[0, 2]), "yaxis": axis(label)}
    return Figure(f"{manoeuvre} at {step.speed_kph} km/h", data, layout)
