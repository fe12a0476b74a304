"""Compares the speeds that a log holds, to find those that are not the car's."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hil.scenarios.drive_logs.samples import HOLE_S, LEAST_CODE_MPS, Points, varies
from hil.tables.table import Column

STANDING_MPS, MOVING_MPS = 0.5, 3.0
TOLERANCE, TOLERANCE_MPS = 0.1, 1.0  # two speeds agree within the sum
WHEEL_TOLERANCE = 0.25  # between the wheels, which differ in a tight turn
STEP_S, LAG_STEPS = 0.1, 5  # a receiver's speed is late
LARGEST_SHARE = 0.2  # of the time in which two speeds differ, or in which a car slides
SLIDING_RAD = np.radians(12)
FASTEST_REVERSE_MPS = 12.0
SLIPPING_MPS2 = 0.5  # from here on, wheels may lock or spin
MOST_MPS2, JUMP_STEPS = 20.0, 2  # no car changes its speed faster, over that many steps
RADII_M = 0.22, 0.55  # of any wheel
SIGNS_OF_MOTION = {"yaw_rate": 0.1, "ax": 3.0, "ay": 2.0}  # in rad/s and m/s²


@dataclasses.dataclass(eq=False)
class Speed:
    label: str
    trace: Column  # as `trace` gives it, with NaN where it has no value
    is_wheel: bool = False
    is_angular: bool = False
    is_named: bool = False  # by the user

    @property
    def mps(self) -> Column:
        return self.trace * np.mean(RADII_M) if self.is_angular else self.trace


def rolling(wheel: Points, slips: Points | None) -> Points:
    if slips is None:
        return wheel
    return np.column_stack([wheel[:, 0], np.where(np.interp(wheel[:, 0], *slips.T), np.nan, wheel[:, 1])])


def trace(points: Points, end_s: float) -> Column:
    return np.interp(np.arange(0, end_s + STEP_S / 2, STEP_S), *points.T)


def fullest(speeds: Sequence[Speed]) -> Speed | None:
    """The first that has values for about as long as any other."""
    steps = {each: np.count_nonzero(~np.isnan(each.trace)) for each in speeds}
    return next((each for each in speeds if steps[each] >= max(steps.values()) - HOLE_S / STEP_S), None)


def is_over_ground(vx_mps: Column, vy_mps: Column) -> bool:
    """Whether they lie along the axes of a map. A car goes nearly the way that it points."""
    is_moving = np.hypot(vx_mps, vy_mps) > MOVING_MPS
    is_sliding = (np.arctan2(np.abs(vy_mps), np.abs(vx_mps)) > SLIDING_RAD) | (vx_mps < -FASTEST_REVERSE_MPS)
    return bool((is_moving & is_sliding).sum() > LARGEST_SHARE * is_moving.sum())


def shows_motion(traces: Mapping[str, Column]) -> bool:
    limits = SIGNS_OF_MOTION.items()
    return any(np.mean(np.abs(traces[key]) > limit) > LARGEST_SHARE for key, limit in limits if key in traces)


def stands(speed_mps: Column) -> bool:
    return not (np.abs(speed_mps) > STANDING_MPS).any()


def moves(speed_mps: Column) -> bool:
    return bool((np.abs(speed_mps) > MOVING_MPS).any())


def of_car(own: Sequence[Points], wheels: Sequence[Points], time_s: Column) -> Column:
    """In m/s: the first that has a value at each time. Where none has, a line bridges the gap."""
    speed_mps = np.full(len(time_s), np.nan)
    for bridged in (False, True):
        for group in filter(None, [*([points] for points in own), wheels]):
            if (gaps := np.isnan(speed_mps)).any():
                known = (points[~np.isnan(points[:, 1])] if bridged else points for points in group)
                speed_mps[gaps] = _middle([np.interp(time_s[gaps], *points.T) for points in known])
    return speed_mps


def _middle(treads_mps: Sequence[Column]) -> Column:
    """A wheel that stands while another rolls is locked, or its sensor is dead."""
    treads = np.array(treads_mps)
    treads[(np.abs(treads) < STANDING_MPS) & (np.abs(treads) > MOVING_MPS).any(axis=0)] = np.nan
    middle_mps, is_known = treads[0], ~np.isnan(treads).all(axis=0)
    middle_mps[is_known] = np.nanmedian(treads[:, is_known], axis=0)
    return np.asarray(middle_mps)


def dead(speeds: Sequence[Speed]) -> Iterator[tuple[Speed, str]]:
    """Those that stay at 0 or at their highest code while another shows a drive, each with the reason."""
    stuck = [each for each in speeds if not varies(each.trace) and (each.mps > LEAST_CODE_MPS).any()]
    if alive := next((each for each in speeds if each not in stuck and moves(each.mps)), None):
        for each in speeds:
            if not each.is_named and (each in stuck or stands(each.mps)):
                yield each, f"{each.label} is dead: it does not move while {alive.label} does."


def slipping(speeds: Sequence[Speed]) -> Iterator[tuple[Speed, str]]:
    """Those that are said to be the car's, but that come from wheels that lock or spin."""
    witnesses = {
        each: [other for other in speeds if _slips(each, other).sum() >= LAG_STEPS]
        for each in speeds
        if not (each.is_wheel or each.is_named)
    }
    for each, others in witnesses.items():
        if other := next((other for other in others if not witnesses.get(other)), None):
            yield each, f"{each.label} leaves {other.label} faster than a car can, as wheels that slip do."


def wheel_slips(wheel: Speed, speeds: Sequence[Speed]) -> Points | None:
    """Over time, 1 while it locks or spins and another wheel does not."""
    slips = np.any([_slips(wheel, other) for other in speeds if other.is_wheel], axis=0)
    return np.column_stack([STEP_S * np.arange(len(slips)), slips]) if slips.any() else None


def _slips(speed: Speed, other: Speed) -> NDArray[np.bool_]:
    """From when it jumps away from the other, which does not jump, until they meet again."""
    if not (jumps := _jumps(speed.mps)).any():
        return jumps
    one, two = _comparable(speed, other)
    is_apart = np.abs(one - two) > TOLERANCE_MPS + _tolerance(speed, other) * np.abs(two)
    last_together = np.maximum.accumulate(np.where(is_apart, -1, np.arange(len(one))))
    return np.asarray(is_apart & (last_together >= 0) & (jumps & ~_jumps(other.mps))[last_together])


def _jumps(speed_mps: Column) -> NDArray[np.bool_]:
    """Where it changes faster than a car can, at about that time."""
    near = _around(speed_mps)
    changes_mps = np.abs(near[:, JUMP_STEPS:] - near[:, :-JUMP_STEPS])
    return np.asarray((changes_mps > TOLERANCE_MPS + MOST_MPS2 * JUMP_STEPS * STEP_S).any(axis=1))


def outvoted(speeds: Sequence[Speed]) -> dict[Speed, str] | None:
    """Those that disagree with the user's choice or with most others. None if there is no such majority."""
    wheels = [each for each in speeds if each.is_wheel]
    if voters := [[each] for each in speeds if not each.is_wheel]:
        voters += [wheels] * bool(wheels)  # they have one vote, since one wrong unit spoils them all
    else:
        voters = [[each] for each in wheels]
    for voter in sorted(voters, key=lambda voter: not voter[0].is_named):
        against = [other for other in voters if other is not voter and not _agree(voter, other)]
        if voter[0].is_named or 2 * len(against) < len(voters):
            losers = [each for other in against for each in other if not each.is_named]
            return {each: f"{each.label} disagrees with {voter[0].label}." for each in losers}
    return None if voters else {}


def _agree(first: Sequence[Speed], second: Sequence[Speed]) -> bool:
    """The wheels agree with a speed if one of them does."""
    pairs = (sorted(pair, key=lambda each: each.is_wheel) for pair in ((a, b) for a in first for b in second))
    return any(_are_alike(*pair) for pair in pairs)


def _comparable(speed: Speed, other: Speed) -> tuple[Column, Column]:
    """Most speeds have no sign, but no car reverses fast. A wheel gets the radius that fits best."""
    one, two = (np.where(s.mps < -FASTEST_REVERSE_MPS, s.mps, np.abs(s.mps)) for s in (speed, other))
    if other.is_angular != speed.is_angular and (rolls := (two > MOVING_MPS) & (one > MOVING_MPS)).any():
        ratio, limits = np.median(one[rolls] / two[rolls]), np.divide(RADII_M, np.mean(RADII_M))
        if other.is_angular:
            return one, two * np.clip(ratio, *limits)
        return one * np.clip(1 / ratio, *limits), two
    return one, two


def _tolerance(speed: Speed, other: Speed) -> float:
    return WHEEL_TOLERANCE if speed.is_wheel and other.is_wheel else TOLERANCE


def _are_alike(speed: Speed, other: Speed) -> bool:
    """If only one is a wheel, it is the other."""
    (one, two), tolerance = _comparable(speed, other), _tolerance(speed, other)
    is_judged = ((np.abs(one) > MOVING_MPS) | (np.abs(two) > MOVING_MPS)) & ~np.isnan(one + two)
    if other.is_wheel:
        is_judged &= ~_slips(other, speed)
    if speed.is_wheel:  # any wheel may lock for long
        is_judged &= (np.abs(one) > STANDING_MPS) & (np.abs(two) > STANDING_MPS) & ~_slips(speed, other)
    if not is_judged.any():
        return True
    differs = (_is_outside(one, two, tolerance) | _is_outside(two, one, tolerance))[is_judged]
    if differs.all() or speed.is_wheel:
        return bool(differs.mean() < 0.5)
    if other.is_wheel:
        ahead, behind = _around(one)[:, -1], _around(one)[:, 0]
        slips = np.sign(two - one) * (ahead - behind) > SLIPPING_MPS2 * 2 * LAG_STEPS * STEP_S
        differs &= ~slips[is_judged]
    starts_apart = is_judged[0] and differs[:LAG_STEPS].all()
    return not starts_apart and differs.mean() < LARGEST_SHARE


def _is_outside(speed_mps: Column, other_mps: Column, tolerance: float) -> NDArray[np.bool_]:
    """Where it is far from all that the other reads at about that time."""
    near, margin_mps = _around(other_mps), TOLERANCE_MPS + tolerance * np.abs(speed_mps)
    low_mps, high_mps = np.fmin.reduce(near, axis=1), np.fmax.reduce(near, axis=1)
    return np.asarray((speed_mps < low_mps - margin_mps) | (speed_mps > high_mps + margin_mps))


def _around(trace: Column) -> Points:
    return sliding_window_view(np.pad(trace, LAG_STEPS, "edge"), 2 * LAG_STEPS + 1)
