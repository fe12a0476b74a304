"""From what a logger's clock and sensors wrote to points that a run can use."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hil.errors import InputError
from hil.scenarios.drive_logs.file import Samples
from hil.scenarios.drive_quantities import INPUTS
from hil.scenarios.scenario import SCRIPTED
from hil.tables.header import CLOCK_DIGITS
from hil.tables.table import Column

Points = NDArray[np.float64]  # rows of time and value

DAY_S = 86_400
LARGEST_OFFSET = {"bar": 2.5, "Nm": 20.0}  # of a brake's sensor, with the brake released
NOISY_TURNS = 0.2  # a signal that turns in this share of its rows was measured
LARGEST_UNDERSHOOT = 0.05  # of its peak, as it is released
HOLE_S, HOLE_STEPS = 1.0, 10  # a pause that is longer than both
LEAST_LOGGED_ROWS = 50  # fewer may be a profile that somebody typed
LEAST_STEP_S = 2e-4  # smaller steps may be those of a spreadsheet's date
JUMP_MPS, JUMP_MPS2 = 5.0, 50.0  # a speed that changes by more than their sum is not the car's
LEAST_CODE_MPS = 70.0  # a speed signal at its end: 255 km/h or more
REPEAT_MPS = 0.5  # a repeated speed that is further off was not only rounded
SLOWEST_STEP_S = 2.2  # of a sensor with a steady rate
SENSOR_NOISE = {"rad/s": 0.01, "rad": 0.005, "m/s": 0.2, "m/s^2": 0.3, "bar": 2.0}  # RMS, with offsets
SENSOR_TOLERANCE = 0.2  # of the signal's RMS
_EDGE_S = 1e-4
_SLOW_STEP_S = 0.25


def seconds(samples: Samples, unit: str, remedy: str) -> tuple[Column, list[str]]:
    """A time of day runs on past midnight. Without a unit, only steps below 1 show that it is in seconds."""
    time_s = samples.values
    if (gaps := np.isnan(time_s)).any():
        raise InputError(f"{samples.where(int(gaps.argmax()))}: no value. Fill it in or drop the row.")
    steps = np.diff(time_s)
    if not unit and not (steps.any() and LEAST_STEP_S < np.median(steps[steps != 0]) < 1):
        raise InputError(f"{samples.where(0)}: it has no unit, and could be in s, ms or days. {remedy}")
    by_clock_s = time_s // 10_000 * 3600 + time_s // 100 % 100 * 60 + time_s % 100
    jumps_at_minutes = not unit and (time_s % 100 < 60).all() and ((steps > 40) & (steps < 41)).any()
    if unit.lower().startswith(CLOCK_DIGITS) or jumps_at_minutes:
        time_s = by_clock_s
    is_midnight = np.abs(np.diff(time_s, prepend=time_s[0]) + DAY_S) < 60
    time_s = time_s + DAY_S * np.cumsum(is_midnight)
    in_order(samples._replace(time_s=time_s))
    how = f"as a time of day, {CLOCK_DIGITS}" if jumps_at_minutes else "in seconds"
    return time_s, [f"has no unit, and is read {how}."] * (not unit)


def in_order(samples: Samples) -> Column:
    assert samples.time_s is not None
    if (backwards := ~(np.diff(samples.time_s) >= 0)).any():
        advice = "Sort the rows, or keep one lap or session."
        raise InputError(f"{samples.where(int(backwards.argmax()) + 1)}: time goes backwards. {advice}")
    return samples.time_s


def as_input(key: str, samples: Samples, is_profile: bool) -> tuple[Column, list[str]]:
    """With what was mended in it. A column with a profile's name may be computed, not measured."""
    quantity, values, notes = INPUTS[key], samples.values, []
    _, low, high = SCRIPTED[quantity.channel]
    leeway = LARGEST_OFFSET[quantity.unit] if low == 0 else 0.0
    undershoot = leeway and max(leeway, LARGEST_UNDERSHOOT * np.nanmax(values))
    if (outside := (values < low - undershoot) | (values > high)).any():
        row = int(outside.argmax())
        raise InputError(
            f"{samples.where(row)}: {values[row]:g} {quantity.unit}, but it must be from {low} to {high}. "
            f"Check its unit and sign, which columns.{key} can change."
        )
    if leeway:
        offset = _offset(values, leeway, is_profile)
        if (off_by := offset or min(np.nanmin(values), 0)) != 0:
            notes.append(f"is {off_by:.2g} {quantity.unit} with the brake released, which counts as 0.")
        elif leeway < (least := np.nanmin(values)) < 4 * leeway and len(values) >= LEAST_LOGGED_ROWS:
            notes.append(
                f"never falls below {least:.2g} {quantity.unit}, so the brake always acts. "
                f"If that is the sensor's offset, give columns.{key}.offset."
            )
        values = np.maximum(values - offset, 0)
    if lacking := np.count_nonzero(np.isnan(values)):
        notes.append(f"has no value in {lacking:,} of {len(values):,} rows, which are left out.")
    return values, notes


def is_noisy(values: Column) -> bool:
    steps = np.diff(values)
    return bool(np.count_nonzero(np.diff(np.sign(steps[steps != 0]))) >= NOISY_TURNS * len(values))


def varies(values: Column) -> bool:
    return bool(np.fmax.reduce(values) > np.fmin.reduce(values))


def differ(one: Samples, other: Samples, unit: str) -> bool:
    """Whether two sensors of one quantity are further apart than their noise and their place explain."""
    assert one.time_s is not None and other.time_s is not None
    rows = ~np.isnan(other.values)
    pairs = np.c_[one.values, np.interp(one.time_s, other.time_s[rows], other.values[rows], np.nan, np.nan)]
    if not len(pairs := pairs[~np.isnan(pairs).any(axis=1)]):
        return False
    apart, size = (np.sqrt(np.mean(np.square(each))) for each in (np.diff(pairs), pairs))
    return bool(apart > SENSOR_NOISE[unit] + SENSOR_TOLERANCE * size)


def _offset(values: Column, largest: float, is_profile: bool) -> float:
    """The level at which a brake's sensor rests. A slow rise is none, nor is a profile without noise."""
    if len(released := values[values < largest]) < LEAST_LOGGED_ROWS:
        return 0.0
    low, middle, high = np.percentile(released, [10, 50, 75])
    is_meant = is_profile and released.min() >= 0 and not is_noisy(released)
    return float(middle) if high - low < largest / 4 and not is_meant else 0.0


def without_dropouts(speed_mps: Column, time_s: Column) -> tuple[Column, list[str]]:
    """A receiver without a fix gives 0, and a bus signal its highest code. No car jumps to or from those."""
    rows = np.flatnonzero(~np.isnan(speed_mps))
    known_mps, steps_mps = speed_mps[rows], np.diff(speed_mps[rows])
    is_jump = np.abs(steps_mps) > JUMP_MPS + JUMP_MPS2 * np.diff(time_s[rows])
    stretch = np.r_[0, np.cumsum(steps_mps != 0)]  # numbers the stretches of one value
    is_cut_off = np.r_[True, is_jump[steps_mps != 0]] & np.r_[is_jump[steps_mps != 0], True]
    is_lost = is_cut_off[stretch] & ((known_mps == 0) | (known_mps > LEAST_CODE_MPS))
    if is_lost.all() or not is_lost.any():
        return speed_mps, []
    mended_mps = speed_mps.copy()
    mended_mps[rows[is_lost]] = np.nan
    return mended_mps, [f"drops out in {is_lost.sum():,} of {len(rows):,} rows, which are left out."]


def without_repeats(speed_mps: Column, time_s: Column) -> tuple[Column, list[str]]:
    """A logger repeats a slow sensor's value until the next, for about a second. The speed goes on."""
    rows = np.flatnonzero(~np.isnan(speed_mps))
    known_mps, known_s = speed_mps[rows], time_s[rows]
    is_new = np.r_[True, np.diff(known_mps) != 0]
    stretch = np.cumsum(is_new) - 1
    begin_s, next_s = known_s[is_new][stretch], np.r_[known_s[is_new][1:], np.inf][stretch]
    is_last = np.isinf(next_s) & (known_s[-1] - begin_s < HOLE_S)
    is_stale = ~is_new & ((next_s - known_s < HOLE_S) | is_last)
    mended_mps = speed_mps.copy()
    mended_mps[rows] = np.interp(known_s, known_s[~is_stale], known_mps[~is_stale], right=np.nan)
    if not (np.abs(mended_mps - speed_mps) > REPEAT_MPS).any():
        return speed_mps, []
    return mended_mps, ["changes in steps, as from a slow sensor. Its new values are joined by lines."]


def as_output(values: Column, time_s: Column, has_holes: bool) -> Points:
    """NaN stands before its first value, after its last and in each hole, so nothing is compared there."""
    points = np.column_stack([time_s, values])[~np.isnan(values)]
    steps_s = np.diff(points[:, 0])
    usual_s = np.median(steps_s) if len(steps_s) >= HOLE_STEPS else np.inf
    longest_s = max(HOLE_S, HOLE_STEPS * usual_s) if usual_s <= SLOWEST_STEP_S else 1.1 * HOLE_S
    holes = np.flatnonzero(has_holes & (steps_s > longest_s))
    ends, begins = np.r_[holes, len(points) - 1], np.r_[0, holes + 1]
    edges = np.vstack(
        [
            points[begins] + (-2 * _EDGE_S, np.nan),
            points[begins] - (_EDGE_S, 0),
            points,
            points[ends] + (_EDGE_S, 0),
            points[ends] + (2 * _EDGE_S, np.nan),
        ]
    )
    return edges[np.argsort(edges[:, 0], kind="stable")]


def gaps_s(outputs: Sequence[Points], end_s: float) -> list[tuple[float, float]]:
    """The spans between 0 and `end_s` in which none of them has a value."""
    time_s = np.unique(np.concatenate([[0, end_s], *(points[:, 0].clip(0, end_s) for points in outputs)]))
    is_gap = np.all([np.isnan(np.interp(time_s, *points.T)) for points in outputs], axis=0)
    firsts, afters = np.flatnonzero(np.diff(np.r_[False, is_gap, False])).reshape(-1, 2).T
    edges_s = np.r_[0, time_s - _EDGE_S][firsts], np.r_[time_s + _EDGE_S, end_s][afters]
    return [(begin_s, stop_s) for begin_s, stop_s in np.transpose(edges_s).round(6).tolist()]


def opposes(points: Mapping[str, Points]) -> Iterator[tuple[str, str]]:
    """The pairs of quantities that rise together in any car, and that do the opposite in this log."""
    pairs = ("yaw_rate", "steering_wheel"), ("ay", "steering_wheel"), ("ax", "speed"), ("ax", "vx")
    for key, other in (pair for pair in pairs if points.keys() >= set(pair)):
        time_s = np.arange(points[key][0, 0], points[key][-1, 0], _SLOW_STEP_S)
        effect, cause = (np.interp(time_s, *points[name].T) for name in (key, other))
        effect, cause = (effect[1:], np.diff(cause)) if key == "ax" else (effect, cause)
        is_known = ~np.isnan(effect + cause)
        if is_known.sum() > 3:
            effect, cause = (each[is_known] - each[is_known].mean() for each in (effect, cause))
            if effect @ cause < -0.7 * np.linalg.norm(effect) * np.linalg.norm(cause):
                yield key, other
