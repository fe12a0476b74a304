"""What an input is between its samples, and where the log does not say."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hil.scenarios.drive_logs.samples import HOLE_S, LEAST_LOGGED_ROWS, Points, is_noisy
from hil.tables.table import Column

PAUSE_S, PAUSE_STEPS = 0.25, 5  # a step that is longer than both
LEAST_PERIODS = 10  # fewer equal steps may be chance
SMALL_CHANGE = 0.05  # of the signal's range


class Coverage(NamedTuple):
    points: Points
    is_held: bool = False  # each value stands until the next
    lasts: bool = False  # and so the last value stands until the log ends
    holes_s: tuple[tuple[float, float], ...] = ()  # where it is not known


def coverage(time_s: Column, values: Column, hold: bool | None, is_invalid: bool) -> Coverage:
    """With `is_invalid`, NaN is a sample that says "no value". In a table it is only an empty cell."""
    rows = np.flatnonzero(~np.isnan(values))
    points = np.column_stack([time_s[rows], values[rows]])
    if hold is not None:
        return Coverage(_as_steps(points) if hold else points, hold, hold)
    steps_s, changes = np.diff(points[:, 0]), np.abs(np.diff(points[:, 1]))
    period_s = _period_s(steps_s)
    is_pause = steps_s > max(PAUSE_S, PAUSE_STEPS * period_s)
    is_jump = changes > SMALL_CHANGE * np.ptp(points[:, 1])
    was_invalid = (np.diff(rows) > 1) & is_invalid

    # A signal that is logged on change pauses, and repeats no value except after a pause.
    repeats = ((changes == 0) & (steps_s > 0) & ~is_pause).any()
    is_sampled = repeats or (period_s and (is_noisy(points[:, 1]) or (is_pause & is_jump).any()))
    is_held = bool((is_pause & ~was_invalid).any() or len(time_s) == 1) and not is_sampled
    is_hole = is_pause & (was_invalid if is_held else is_jump | (steps_s > HOLE_S))
    holes_s = tuple(zip(points[:-1, 0][is_hole].tolist(), points[1:, 0][is_hole].tolist(), strict=True))
    is_closed = (is_invalid and np.isnan(values[-1])) or 0 in changes  # a repeat shows that it was still sent
    return Coverage(_as_steps(points) if is_held else points, is_held, is_held and not is_closed, holes_s)


def is_covered(covered: Coverage, time_s: Column) -> NDArray[np.bool_]:
    """The last sample stands for one usual step."""
    own_s = covered.points[:, 0]
    end_s = np.inf if covered.lasts else own_s[-1] + max(PAUSE_S, _period_s(np.diff(own_s)))
    edges_s = np.r_[own_s[0], np.ravel(covered.holes_s), end_s]
    is_between = np.searchsorted(edges_s, time_s, "right") % 2 == 1
    return np.asarray(is_between | np.isin(time_s, own_s))


def is_typed(values: Column, is_profile: bool) -> bool:
    """Whether a table's column gives the corners of a profile, and not the samples of a logger."""
    return len(values) < LEAST_LOGGED_ROWS or (is_profile and not np.isnan(values).any())


def _period_s(steps_s: Column) -> float:
    """0 for a signal without a steady rate."""
    if len(steps_s := steps_s[steps_s > 0]) < LEAST_PERIODS:
        return 0.0
    usual_s = float(np.median(steps_s))
    is_steady = np.mean(np.abs(steps_s - usual_s) < usual_s / 2) > 0.75
    return usual_s if is_steady and usual_s < 1.1 * HOLE_S else 0.0


def _as_steps(points: Points) -> Points:
    return np.column_stack([points[:, 0].repeat(2)[1:], points[:, 1].repeat(2)[:-1]])
