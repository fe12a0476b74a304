"""Which function gives which metrics, from which channels."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hil.channels import OF_THE_LOG, known_channel
from hil.plant.vehicle import Vehicle
from hil.quantities import TICK_S, each_wheel
from hil.recording.record import Column, Record
from hil.settings import spelt_as, suggest
from hil.sim.course import Course
from hil.tire.surface import Surface
from hil.tire.tire import Tire

STEEPEST_MPS2 = 7.0  # more than gravity along any road


class Manoeuvre(Protocol):
    """What a metric may know of a run beside its record."""

    @property
    def vehicle(self) -> Vehicle: ...
    @property
    def geared_vehicle(self) -> Vehicle: ...
    @property
    def tire(self) -> Tire: ...
    @property
    def rear_tire(self) -> Tire: ...
    @property
    def road(self) -> Surface: ...
    @property
    def may_slope(self) -> bool: ...
    @property
    def speed_kph(self) -> float: ...
    @property
    def course(self) -> Course | None: ...
    @property
    def bus_delay_ms(self) -> int: ...
    @property
    def command_timeout_ms(self) -> int: ...


Figures = Mapping[str, float]
Function = Callable[[Record, Manoeuvre], Figures]


class _Group(NamedTuple):
    function: Function
    channels: Sequence[str]
    names: Sequence[str]


class NotMeasurable(Exception):
    """The run never did what these metrics are about."""


MEANINGS: dict[str, str] = {}
_GROUPS: dict[str, _Group] = {}
_OF_ANY_CHANNEL: dict[str, Callable[[Column], float]] = {
    "max": np.fmax.reduce,
    "min": np.fmin.reduce,
    "peak": lambda column: np.fmax.reduce(np.abs(column)),
    "final": lambda column: column[-1],
}
ERRORS: dict[str, Callable[[Column], float]] = {  # of a channel against a logged drive
    "rms_error": lambda error: math.sqrt(np.mean(np.square(error))),
    "peak_error": lambda error: np.abs(error).max(),
}


def measures(channels: Sequence[str], **meanings: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        MEANINGS.update(meanings)
        _GROUPS.update(dict.fromkeys(meanings, _Group(function, channels, list(meanings))))
        return function

    return register


def known_metric(name: str) -> str:
    """One of `MEANINGS`, or max., min., peak., final. or one of `ERRORS` before any channel."""
    reduction, _, channel = name.partition(".")
    if reduction.lower() in _OF_ANY_CHANNEL | ERRORS:
        return f"{reduction.lower()}.{known_channel(channel)}"
    if name.lower() not in MEANINGS:
        raise ValueError(f"there is no metric {name}. {suggest(name, MEANINGS)}")
    return name.lower()


def reduced_channel(metric: str) -> str:
    """The channel in max.CHANNEL and the like. Any other metric has none."""
    return metric.partition(".")[2]


def channels_for(metrics: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(channel for name in metrics for channel in _channels_of(name)))


def _channels_of(metric: str) -> Sequence[str]:
    if metric in _GROUPS:
        return _GROUPS[metric].channels
    reduction, _, channel = metric.partition(".")
    return [channel, OF_THE_LOG + channel] if reduction in ERRORS else [channel]


def measure(record: Record, manoeuvre: Manoeuvre, metrics: Iterable[str]) -> dict[str, float | None]:
    """Those metrics and whichever come with them. One that the run does not yield is None."""
    found: dict[str, float | None] = {}
    for name in metrics:
        if name not in found:
            names = _GROUPS[name].names if name in _GROUPS else [name]
            figures = _figures(record, manoeuvre, name)
            for each in names:
                figure = float(figures.get(each, math.nan))
                found[each] = figure if math.isfinite(figure) else None
    return found


def _figures(record: Record, manoeuvre: Manoeuvre, name: str) -> Figures:
    if record.rows < 2:
        return {}
    if name not in _GROUPS:
        reduction, _, channel = name.partition(".")
        if reduction in ERRORS:
            error = record[channel] - record[OF_THE_LOG + channel]
            return {name: ERRORS[reduction](known)} if len(known := error[~np.isnan(error)]) else {}
        reduce, channel = _OF_ANY_CHANNEL[reduction], spelt_as(channel, record) or channel
        return {name: reduce(np.array([reduce(chunk[channel]) for chunk in record.chunks([channel])]))}
    try:
        return _GROUPS[name].function(record, manoeuvre)
    except NotMeasurable:
        return {}


def forwards(column: Column, manoeuvre: Manoeuvre) -> Column:
    """A channel along x, with its sign turned in a scenario that drives in reverse."""
    return -column if manoeuvre.speed_kph < 0 else column


def downhill_mps2(record: Record, manoeuvre: Manoeuvre, forward_mps: Column) -> Column:
    """Gravity along a straight drive: the part of the change of speed that `ax_mps2` does not hold."""
    if not manoeuvre.may_slope:
        return np.zeros(record.rows)
    gained_mps2 = np.diff(forward_mps) / TICK_S - forwards(record["ax_mps2"], manoeuvre)[1:]
    return np.r_[gained_mps2[0], gained_mps2].clip(-STEEPEST_MPS2, STEEPEST_MPS2)  # for a car that spins


def wheels(record: Mapping[str, Column], pattern: str) -> NDArray[np.float64]:
    """One row for each wheel."""
    return np.array([record[channel] for channel in each_wheel(pattern)])


def friction(peak_n: Column, load_n: Column) -> Column:
    """Of the road under a tire. While that is in the air, it is what the tire last met."""
    last_row = np.maximum.accumulate(np.arange(len(load_n)) * (load_n >= 1))
    return (peak_n / np.maximum(load_n, 1))[last_row]


def first(mask: NDArray[np.bool_], start: int = 0) -> int:
    """The first row from `start` on where the mask is true."""
    rest = mask[start:]
    if not len(rest) or not rest[row := int(rest.argmax())]:
        raise NotMeasurable
    return start + row


def falls_to(column: Column, level: float, start: int = 0) -> float:
    """The row, with its fraction, at which a column first comes down to a level."""
    row = first(column <= level, start)
    if row == start:
        raise NotMeasurable
    return row - (level - column[row]) / (column[row - 1] - column[row])


def at(column: Column, row: float) -> float:
    """Between rows, on a straight line."""
    whole = math.floor(row)
    if not 0 <= whole < len(column) - 1:
        raise NotMeasurable
    return column[whole] + (row - whole) * (column[whole + 1] - column[whole])


def stretches(mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each stretch where the mask is true, and the row after its last."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    (edges,) = (padded[1:] != padded[:-1]).nonzero()
    return edges[::2], edges[1::2]


def longest_s(mask: NDArray[np.bool_]) -> float:
    """The longest unbroken stretch for which the mask is true."""
    if not np.count_nonzero(mask):
        return 0.0
    begins, ends = stretches(mask)
    return (ends - begins).max() * TICK_S


def rows(duration_s: float) -> int:
    return round(duration_s / TICK_S)
