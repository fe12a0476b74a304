"""Scenarios of several runs: a fixed list, or a procedure whose later runs depend on earlier ones."""

import bisect
import itertools
import statistics
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from hil.errors import InputError
from hil.quantities import TICK_S
from hil.recording.record import Record
from hil.recording.summary import Summary
from hil.scenarios.build import without_controller
from hil.scenarios.scenario import DriverSettings, Scenario
from hil.scenarios.source import ScenarioSource, load_source
from hil.settings import dotted
from hil.units import GRAVITY_MPS2, KPH
from hil.verdicts.criteria import Limit, within
from hil.verdicts.judge import Score, conclude
from hil.verdicts.metrics.braking import LOCKED_SLIP
from hil.verdicts.metrics.registry import NotMeasurable, falls_to

RunOne = Callable[[str, ScenarioSource], Summary]  # takes the name of its folder
SIDES = ("left", "right")
_SINGLE: dict[str, Any] = {"runs": [], "procedure": None}
_OF_THE_CAR = {"vehicle", "tire", "rear_tire", "road", "sensors", "controller", "drive_off"}
_OF_THE_BUS = {"brake_mode", "bus_delay_ms", "command_timeout_ms", "stimuli", "record"}
_K_TEST = {"speed_kph": 50, "end_when": "speed_mps < 5.5", "end_after_s": 0, "drive_off": False, "faults": ()}
_LEVEL = {"slope_percent": 0, "bank_percent": 0, "road_profile": None}
_SET_BY_FMVSS126 = [
    f"driver.robot.{key}" for key in ("direction", "amplitude_deg", "amplitude_mps2", "scale")
]


def run_series(source: ScenarioSource, run_one: RunOne) -> Score:
    """What the series shows beyond the verdicts of its runs."""
    if procedure := source.scenario.procedure:
        return {"fmvss126": _fmvss126, "adhesion": _adhesion}[procedure](source.changed(_SINGLE), run_one)
    for name, variant in variants(source).items():
        run_one(name, variant)
    return conclude([], {})


def variants(source: ScenarioSource) -> dict[str, ScenarioSource]:
    """The runs that a scenario lists, by name. None of them may undo a change of the user's."""
    scenario, found = source.scenario, {}
    if scenario.procedure == "fmvss126":
        _refuse_clash(source, _SET_BY_FMVSS126, "Run sine-with-dwell instead.")
    for run in scenario.runs:
        changes = dotted(run.set)
        _refuse_clash(source, changes, "Leave that out, or give --set 'runs=[]' for a single run.")
        if "duration_s" in changes:  # the series' own choice cuts nothing short
            changes = {"least_duration_s": 0, **changes}
        found[run.name] = source.changed({**_SINGLE, "title": f"{scenario.title}: {run.name}", **changes})
        if found[run.name].scenario.is_series:
            raise InputError(f"{source.label}: its run {run.name} is a series too. Make that a scenario.")
    return found


def _refuse_clash(source: ScenarioSource, keys: Iterable[str], remedy: str) -> None:
    for own, given in itertools.product(keys, source.given):
        if all(
            ours == theirs for ours, theirs in zip(own.lower().split("."), given.split("."), strict=False)
        ):
            raise InputError(
                f"{source.label}: its runs set {own}, which undoes the change to {given}. {remedy}"
            )


def _judged(limits: list[Limit], metrics: Mapping[str, float | None]) -> Score:
    return conclude([within(limit, dict(metrics)) for limit in limits], dict(metrics))


def _limit(metric: str, **fields: Any) -> Limit:
    """On a metric of a whole procedure, which no single record yields."""
    return Limit.model_construct(metric=metric, **fields)


def sine_amplitudes_deg(a_deg: float) -> list[float]:
    """From 1.5·A in steps of 0.5·A, to the larger of 6.5·A and 270°, but never beyond 300°."""
    last_deg = min(max(6.5 * a_deg, 270), 300)
    steps_deg = (round(halves * a_deg / 2, 2) for halves in itertools.count(3))
    return [*itertools.takewhile(lambda step_deg: step_deg < last_deg - 1e-6, steps_deg), last_deg]


def _fmvss126(sine: ScenarioSource, run_one: RunOne) -> Score:
    scenario = sine.scenario
    ramp = load_source("slowly-increasing-steer").changed(
        scenario.model_dump(include=_OF_THE_CAR | _OF_THE_BUS)
    )
    angles_deg = []
    for number, (side, _) in enumerate(itertools.product(SIDES, range(3))):
        changes = {"driver.robot.direction": side, "seed": scenario.seed + number}
        summary = run_one(f"steer-{side}-{number % 3 + 1}", ramp.changed(changes))
        angle_deg = summary.metrics.get("steering_for_0_3g_deg")
        if angle_deg is None or summary.verdict == "invalid":
            return _judged([_limit("a_deg", min=0)], {"a_deg": None})
        angles_deg.append(angle_deg)
    a_deg = round(statistics.mean(angles_deg), 1)

    runs, responsive = [], []
    for side, amplitude_deg in itertools.product(SIDES, sine_amplitudes_deg(a_deg)):
        applies = amplitude_deg >= round(5 * a_deg, 2)
        changes = {
            "title": f"Sine with dwell, {side} first, {amplitude_deg:g}°",
            "driver.robot.direction": side,
            "driver.robot.amplitude_deg": amplitude_deg,
            "driver.robot.scale": 1,
            "criteria": [c for c in scenario.criteria if applies or c.metric != "lateral_displacement_m"],
        }
        runs.append(run_one(f"sine-{side}-{amplitude_deg:05.1f}", sine.changed(changes)))
        responsive += runs[-1:] * applies
        if runs[-1].verdict == "invalid":
            break

    def worst(pick: Callable[..., Any], among: list[Summary], name: str) -> dict[str, float | None]:
        values = (run.metrics.get(name) for run in among)
        return {name: pick((value for value in values if value is not None), default=None)}

    ratios = worst(max, runs, "yaw_ratio_1s_percent") | worst(max, runs, "yaw_ratio_1_75s_percent")
    return _judged([], ratios | worst(min, responsive, "lateral_displacement_m") | {"a_deg": a_deg})


def adhesion_utilisation(
    scenario: Scenario, front_s: float, rear_s: float, abs_rate: float
) -> dict[str, float]:
    """From the times for 40 to 20 km/h on each axle's brakes alone. Forces are shares of the weight."""
    car = scenario.vehicle
    front, lever = car.cg_to_rear_m / car.wheelbase_m, car.cg_height_m / car.wheelbase_m
    rolling_front, rolling_rear = (0.010 if car.drive == other else 0.015 for other in ("rear", "front"))
    z_front, z_rear = (20 * KPH / GRAVITY_MPS2 / time_s for time_s in (front_s, rear_s))
    k_front = round((z_front - rolling_rear * (1 - front)) / (front + lever * z_front), 3)
    k_rear = round((z_rear - rolling_front * front) / (1 - front - lever * z_rear), 3)
    k_mean = k_front * (front + lever * abs_rate) + k_rear * (1 - front - lever * abs_rate)
    utilisation = round(abs_rate / k_mean, 2)
    return {
        "adhesion_utilisation": utilisation,
        "braking_rate": abs_rate,
        "k": k_mean,
        "k_front": k_front,
        "k_rear": k_rear,
    }


def _adhesion(stop: ScenarioSource, run_one: RunOne) -> Score:
    scenario = stop.scenario
    runs = [run_one(f"abs-{n + 1}", stop.changed({"seed": scenario.seed + n})) for n in range(3)]
    limits = [
        _limit("adhesion_utilisation", min=0.75, name="Uses the road", trouble="The ABS wastes grip"),
        _limit("adhesion_utilisation", max=1.1, name="k is plausible", validity=True),
    ]
    try:
        abs_rate = statistics.harmonic_mean([run.metrics.get("braking_rate") or 0 for run in runs])
        times_s = _best_time_s(scenario, "fl", "fr"), _best_time_s(scenario, "rl", "rr")
    except NotMeasurable:
        abs_rate = 0
    if not abs_rate:
        return _judged(limits, {"adhesion_utilisation": None})
    return _judged(limits, adhesion_utilisation(scenario, *times_s, abs_rate))


def _best_time_s(scenario: Scenario, *axle: str) -> float:
    """Brakes one axle in steps of 1% up to lock, and averages the three best times within 5%.

    The road is level and the car declutched, so that the tires alone slow it.
    """
    car, slips = scenario.vehicle.model_copy(update={"gear": 0}), [f"slip_{wheel}" for wheel in axle]
    least_nm = 0.05 * scenario.road.peak_mu * car.mass_kg * GRAVITY_MPS2 * car.wheel_radius_m
    torques_nm = [least_nm * 1.01**step for step in range(1, 401)]

    def brake(torque_nm: float) -> Record:
        ramps = {f"brake_torque_{wheel}_nm": [(0, 0), (0.2, torque_nm)] for wheel in axle}
        changes = {**_K_TEST, **_LEVEL, "vehicle": car, "driver": DriverSettings.model_validate(ramps)}
        return without_controller(scenario.model_copy(update=changes), ["speed_mps", *slips])

    def locks(torque_nm: float) -> bool:
        record = brake(torque_nm)
        return bool(min(record[slip].min() for slip in slips) < LOCKED_SLIP)

    def time_s(torque_nm: float) -> float:
        speed_mps = brake(torque_nm)["speed_mps"]
        return (falls_to(speed_mps, 20 * KPH) - falls_to(speed_mps, 40 * KPH)) * TICK_S

    unlocked_nm = torques_nm[: bisect.bisect(torques_nm, False, key=locks)]
    if not (times_s := sorted(map(time_s, unlocked_nm[-6:]))):  # the best lie just short of lock
        raise NotMeasurable
    return statistics.mean(times_s[:3]) if times_s[2:] and times_s[2] <= 1.05 * times_s[0] else times_s[0]
