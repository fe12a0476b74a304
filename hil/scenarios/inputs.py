"""The driver's scripted inputs as points in time, from a scenario and from its logged drive."""

import functools
import itertools
import logging
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hil.errors import InputError
from hil.quantities import TICK_S
from hil.scenarios.drive_logs.assembly import read_drive
from hil.scenarios.drive_logs.columns import remedy
from hil.scenarios.drive_logs.drive import DriveLog
from hil.scenarios.drive_logs.samples import Points, gaps_s
from hil.scenarios.drive_logs.speeds import SIGNS_OF_MOTION
from hil.scenarios.drive_quantities import OUTPUTS, ColumnChoice
from hil.scenarios.scenario import SCRIPTED, Scenario
from hil.units import KPH

DEFAULT_DURATION_S = 10.0
SAME_SPEED_KPH = 2.0
NEARLY_ALL = 0.99
TURNING = {key: SIGNS_OF_MOTION[key] for key in ("yaw_rate", "ay")}
_NO_DRIVE, _START_S = DriveLog(), np.zeros(1)


def scripted_points(scenario: Scenario) -> dict[str, Points]:
    """By the names in `SCRIPTED`. A column of the file takes the place of the scenario's own profile."""
    own = {name: np.array(points, float) for name in SCRIPTED if (points := getattr(scenario.driver, name))}
    return own | logged_drive(scenario).inputs


def brake_points(scenario: Scenario) -> dict[str, Points]:
    return {name: points for name, points in scripted_points(scenario).items() if SCRIPTED[name][1] == 0}


def first_changes_s(scenario: Scenario) -> dict[str, float]:
    """Of the scenario's own profiles that change. A file may be played in part."""
    replayed, found = logged_drive(scenario).inputs, dict[str, float]()
    for name in SCRIPTED:
        pairs = () if name in replayed else itertools.pairwise(getattr(scenario.driver, name))
        if (time_s := next((begin[0] for begin, end in pairs if begin[1] != end[1]), None)) is not None:
            found[name] = time_s
    return found


def duration_s(scenario: Scenario) -> float:
    """A run does not reach a time for which its log lacks an input, or the speed that the driver follows."""
    drive = logged_drive(scenario)
    end_s = scenario.duration_s or drive.end_s or DEFAULT_DURATION_S
    lacks = drive.lacks + (drive.speed_lacks if drive.speed_lacks and follows_speed(scenario) else [])
    if lacks and (lack := min(lacks)).begin_s < end_s - 1e-6:
        raise InputError(lack.message)
    return end_s


def last_step(scenario: Scenario) -> int:
    return math.ceil(duration_s(scenario) / TICK_S - 1e-6)


def logged_drive(scenario: Scenario) -> DriveLog:
    if scenario.log:
        return _NO_DRIVE
    if (path := scenario.inputs) is None:
        if scenario.name == "replay" or scenario.columns:
            raise InputError(
                f"{scenario.name} needs --inputs: a bus log, or a logged drive with a time and its speed "
                f"or any of {', '.join(SCRIPTED)}."
            )
        return _NO_DRIVE
    modified_ns = path.exists() and path.stat().st_mtime_ns
    return _read(path.absolute(), modified_ns, tuple(scenario.columns.items()), scenario.inputs_from_s)


@functools.lru_cache(4)
def _read(
    path: Path, _modified_ns: int, columns: tuple[tuple[str, ColumnChoice], ...], from_s: float
) -> DriveLog:
    return read_drive(path, dict(columns), from_s)


def logged_start_kph(scenario: Scenario) -> float | None:
    speed_mps = logged_drive(scenario).speed_mps(_START_S, scenario.vehicle.wheel_radius_m)
    return None if speed_mps is None else round(float(speed_mps[0]) / KPH, 6)


def logged_settings(scenario: Scenario) -> dict[str, float | bool]:
    """For a scenario that has a logged drive, and no speed of its own."""
    if unclear := logged_drive(scenario).unclear_speed:
        raise InputError(f"{scenario.inputs}: {unclear} Or give a speed_kph of your own.")
    if (speed_kph := logged_start_kph(scenario)) is None:
        return {}
    return {"speed_kph": speed_kph, "follow_log_speed": scenario.follow_log_speed is not False}


def follows_speed(scenario: Scenario) -> bool:
    """Whether the driver has to find the throttle that the log lacks."""
    return bool(scenario.follow_log_speed) and _can_follow_speed(scenario)


def _can_follow_speed(scenario: Scenario) -> bool:
    driver, logged_kph = scenario.driver, logged_start_kph(scenario)
    if logged_kph is None or abs(logged_kph - scenario.speed_kph) > SAME_SPEED_KPH:
        return False
    has_own_foot = driver.drive_torque_nm or driver.hold_speed_until_s or scenario.manual
    return not has_own_foot and "drive_torque_nm" not in logged_drive(scenario).inputs


def drive_notes(scenario: Scenario) -> list[str]:
    """How the log was understood, and what the run makes of it. Each is said once."""
    drive = logged_drive(scenario)
    notes = [*drive.notes, *filter(None, [_speed_note(scenario), _steering_note(scenario)])]
    notes += _coverage_notes(scenario)
    for note in notes:
        _say_once(drive, f"{Path(scenario.inputs or '').name}: {note}")
    return notes


def _coverage_notes(scenario: Scenario) -> Iterator[str]:
    for key, points in logged_drive(scenario).points.items():
        if key in OUTPUTS:
            end_s = duration_s(scenario)
            share = 1 - sum(stop_s - begin_s for begin_s, stop_s in gaps_s([points], end_s)) / end_s
            if share < NEARLY_ALL:
                yield f"{key} has values for {int(100 * share)}% of the run, and is compared only there."


def _speed_note(scenario: Scenario) -> str:
    if (logged_kph := logged_start_kph(scenario)) is None:
        is_compared = bool(logged_drive(scenario).points.keys() & OUTPUTS)
        return f"It has no speed, so the errors assume a start at {scenario.speed_kph:g} km/h." * is_compared
    if follows_speed(scenario):
        how = "except while the brakes act" if brake_points(scenario) else "with the throttle and the brake"
        return f"The driver follows the log's speed, {how}."
    if abs(logged_kph - scenario.speed_kph) > SAME_SPEED_KPH:
        return f"The run starts at its own speed_kph, and the log at {logged_kph:.4g} km/h."
    if scenario.follow_log_speed is None and _can_follow_speed(scenario):
        return (
            "The car coasts from its own speed_kph. Leave that out, and the driver follows the log's speed."
        )
    return ""


def _steering_note(scenario: Scenario) -> str:
    points, driver = logged_drive(scenario).points, scenario.driver
    turns = any(np.nanmax(np.abs(points[key][:, 1])) > TURNING[key] for key in TURNING if key in points)
    steers = "steering_wheel" in points or driver.steering_wheel_deg or driver.robot or driver.course
    if steers or not turns:
        return ""
    return f"The logged car turns, but the plant drives straight. {remedy('steering_wheel')}"


@functools.lru_cache(64)
def _say_once(_drive: DriveLog, note: str) -> None:
    logging.getLogger("hil").warning(note)
