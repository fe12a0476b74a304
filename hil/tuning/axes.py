"""The values that a setting takes: a list for a grid, or a distribution to draw from."""

import math
import re
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

from hil.errors import InputError
from hil.settings import value_of

MAX_RUNS, MAX_COUNT = 5_000_000, 100_000
CUT_OFF_SIGMAS = 3
DIGITS = 6  # so that a value in the table can be typed again exactly

_UNIT = NormalDist()
_TAIL = _UNIT.cdf(-CUT_OFF_SIGMAS)
_PLUS_MINUS = re.compile(r"\+/?-|±")


class Distribution(NamedTuple):
    draw: Callable[[float], Any]  # from a number that is spread evenly from 0 to 1
    extremes: Sequence[Any]
    is_choice: bool = False

    def whole(self) -> "Distribution":
        """For a setting that takes only whole numbers."""
        low, high = math.ceil(self.extremes[0]), math.floor(self.extremes[-1])
        start, span = self.extremes[0], self.extremes[-1] - self.extremes[0]
        return Distribution(
            lambda share: min(low + int((self.draw(share) - start) / span * (high - low + 1)), high),
            (low, high),
        )


def grid_values(key: str, given: Any) -> list[Any]:
    """From a list, "a,b,c" or "LOW:HIGH:COUNT"."""
    where = f"--grid {key}"
    if not _is_range(given):
        return _listed(given, where)
    low, high, count = _numbers(given.split(":"), 3, where, "LOW:HIGH:COUNT, such as 40:120:5")
    if not (count.is_integer() and 2 <= count <= MAX_COUNT):
        raise InputError(f"{where}={given}: COUNT must be a whole number from 2 to {MAX_COUNT:,}.")
    _check_order(low, high, f"{where}={given}")
    values = (float(f"{low + (high - low) * step / (count - 1):.12g}") for step in range(int(count)))
    return [int(value) if value.is_integer() else value for value in values]


def distribution(key: str, given: Any) -> Distribution:
    """From "LOW:HIGH", "MEAN+-SIGMA", or choices as for a grid."""
    where = f"--random {key}"
    if _is_range(given):
        low, high = bounds(given, where)
        return Distribution(lambda share: rounded(low + share * (high - low), low, high), (low, high))
    if not (isinstance(given, str) and _PLUS_MINUS.search(given)):
        choices = _listed(given, where)
        return Distribution(lambda share: choices[int(share * len(choices))], choices, is_choice=True)
    mean, sigma = _numbers(_PLUS_MINUS.split(given), 2, where, "MEAN+-SIGMA, such as 1500+-100")
    if sigma <= 0:
        raise InputError(f"{where}={given}: SIGMA must be above 0.")
    ends = mean - CUT_OFF_SIGMAS * sigma, mean + CUT_OFF_SIGMAS * sigma
    return Distribution(
        lambda share: rounded(mean + sigma * _UNIT.inv_cdf(_TAIL + share * (1 - 2 * _TAIL)), *ends), ends
    )


def bounds(text: str, where: str) -> tuple[float, float]:
    low, high = _numbers(text.split(":"), 2, where, "LOW:HIGH, such as 0.5:2")
    _check_order(low, high, f"{where}={text}")
    return low, high


def rounded(value: float, low: float, high: float) -> float:
    return min(max(float(f"{value:.{DIGITS}g}"), low), high)


def _is_range(given: Any) -> bool:
    return isinstance(given, str) and ":" in given and not re.search(r"[/\\]", given)  # not C:\car.toml


def _listed(given: Any, where: str) -> list[Any]:
    if isinstance(given, str):
        given = value_of(f"[{given}]") if isinstance(value_of(f"[{given}]"), list) else given
    if isinstance(given, str):
        given = [value_of(item) for item in given.split(",") if item.strip()]
    if given == []:
        raise InputError(f"{where}: it has no values. Write them as a,b,c.")
    return given if isinstance(given, list) else [given]


def _numbers(texts: Sequence[str], count: int, where: str, form: str) -> list[float]:
    try:
        numbers = [float(text) for text in texts]
    except ValueError:
        numbers = []
    if len(numbers) != count or not math.isfinite(sum(map(abs, numbers))):
        raise InputError(f"{where}: write it with finite numbers, as {form}.")
    return numbers


def _check_order(low: float, high: float, where: str) -> None:
    if low >= high:
        raise InputError(f"{where}: LOW must be below HIGH.")
