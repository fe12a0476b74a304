"""Signals without a sign of their own: a magnitude with its sign beside it, or an angle from 0 to 360°."""

from collections.abc import Sequence

import numpy as np

from hil.bus.drafting.vocabulary import SIGN, SIGN_OR_DIRECTION, has, is_one_of, words_of
from hil.errors import InputError
from hil.scenarios.drive_logs.coverage import PAUSE_S, coverage, is_covered
from hil.scenarios.drive_logs.file import LoggedSignal, Samples
from hil.scenarios.drive_logs.names import clues_of, label_words
from hil.scenarios.drive_quantities import NONE
from hil.tables.table import Column

TWO_SIDED = ("steering_wheel", "drive_torque", "yaw_rate", "ax", "ay", "vy", "sideslip")

_POSITIVE, _NEGATIVE = r"pos|positi[vf]\w*|plus|left|links", r"neg|negati[vf]\w*|minus|right|rechts"
_WRAP = 0.75  # of a turn, which no hand does between two samples


def sign_beside(key: str, signal: LoggedSignal, signals: Sequence[LoggedSignal]) -> LoggedSignal | None:
    """The signal of the same message whose name says only "sign" and the most words about that quantity."""
    (message, own), clues = label_words(signal.label), clues_of(key)
    fitting, found = "|".join([*own, *message, *clues.needed, clues.allowed]), {}
    for other in signals:
        its_message, words = label_words(other.label)
        if its_message == message and has(words, SIGN_OR_DIRECTION):
            rest = [word for word in words if not is_one_of(word, SIGN_OR_DIRECTION)]
            # "WheelDir" has no steering in it, and a bare "Direction" in a table is a heading.
            is_tied = bool(message) or (has(tuple(rest), clues.needed[0]) if clues.needed else bool(rest))
            is_rate = key == "steering_wheel" and "w" in rest
            if is_tied and not is_rate and all(is_one_of(word, fitting) for word in rest):
                found[other] = len(rest)
    return max(found, key=found.__getitem__, default=None)


def sign_values(key: str, sign: LoggedSignal, samples: Samples, is_named: bool) -> tuple[float, float]:
    """Its values for positive and negative, if the file or the custom leaves no doubt."""
    seen = set(np.unique(samples.values[~np.isnan(samples.values)]).tolist())
    if samples.texts:
        plus, minus = (
            {value for value, text in samples.texts.items() if has(words_of(text), pattern)}
            for pattern in (_POSITIVE, _NEGATIVE)
        )
        if not plus & minus and len(plus) <= 1 >= len(minus) and seen <= plus | minus:
            return next(iter(plus), np.nan), next(iter(minus), np.nan)
    elif is_named or has(label_words(sign.label)[1], SIGN):
        if -1 in seen and seen <= {-1, 0, 1}:
            return 1, -1
        if 0 in seen and seen <= {0, 1}:
            return 0, 1
    raise InputError(
        f"{sign.label} looks like the sign of {key}, but its values do not say which is negative. Give "
        f'--set "columns.{key}.sign_values=[POSITIVE, NEGATIVE]", or columns.{key}.sign={NONE}.'
    )


def codes_at(time_s: Column, sign: Samples, hold: bool | None, is_invalid: bool) -> Column:
    """The sign stands until its next sample, but only where an input would be known."""
    assert sign.time_s is not None
    is_known = ~np.isnan(sign.values)
    if is_known.all() and np.array_equal(time_s, sign.time_s):
        return sign.values
    codes = sign.values[is_known][np.searchsorted(sign.time_s[is_known], time_s, "right") - 1]
    return np.where(is_covered(coverage(sign.time_s, sign.values, hold, is_invalid), time_s), codes, np.nan)


def with_sign(magnitude: Samples, codes: Column, plus: float, minus: float) -> Column:
    """Without a sign that is known, only 0 has a value."""
    factors = np.select([codes == minus, (codes == plus) | (magnitude.values == 0)], [-1, 1], np.nan)
    return magnitude.values * factors


def stays_below_a_turn(angles: Column, turn: float) -> bool:
    """Such a log may go to the right, or far to the left."""
    return bool(_WRAP * turn < np.nanmin(angles) and np.nanmax(angles) <= turn)


def unwrapped(samples: Samples, turn: float) -> Column | None:
    """The angle about straight ahead, if it was logged within one turn and jumps by about that."""
    assert samples.time_s is not None
    rows = np.flatnonzero(~np.isnan(samples.values))
    angles, is_quick = samples.values[rows], np.diff(samples.time_s[rows]) <= PAUSE_S
    steps = np.diff(angles)
    wraps = np.sign(steps) * (np.abs(steps) > _WRAP * turn)
    if np.ptp(angles) > turn or not wraps[is_quick].any():
        return None
    angles, values = angles - turn * np.r_[0, np.cumsum(wraps)], samples.values.copy()
    values[rows] = angles - turn * np.round(np.median(angles) / turn)
    return values
