"""The ECU's answers against those in a bus log, signal by signal.

Two curves agree at a moment if each lies within the range that the other covers shortly before and after,
widened by the tolerance. So an edge may come a little early or late, and neither may lack a pulse.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, field_validator

from hil.bus.signal_map import Names
from hil.channels import Channel, ChannelTable, logged_name, matching, unlogged_name
from hil.errors import InputError
from hil.quantities import TICK_S, Role
from hil.recording.record import Column, Record
from hil.recording.summary import Conduct, Finding
from hil.settings import Settings, dotted, nearest
from hil.verdicts.criteria import Judged, Limit, within
from hil.verdicts.metrics.registry import measures, rows
from hil.verdicts.sight import IGNITION_OFF, Mask

SILENCE_S = 0.05  # by so much, one may start or stop sending before the other
NEAR_OFF_S = 0.5  # so near a time with the ignition off, either may be silent
TOLERANCE_STEPS = 2  # of a signal's resolution
_CHUNK_ROWS = 65_536
METRICS = {
    "different_s": "Log replay: time for which any answer differs from the log",
    "different_signals": "Log replay: number of signals that differ",
    "same_until_s": "Log replay: time of the first difference, or the end of the run",
    "first_difference_ratio": "Log replay: size of the first difference, in tolerances",
    "worst_difference_ratio": "Log replay: size of the largest difference, in tolerances",
    "worst_difference_at_s": "Log replay: time of that difference",
    "compared_signals": "Log replay: number of signals that were compared",
    "compared_s": "Log replay: time for which any was compared",
}
measures([], **METRICS)(lambda _record, _manoeuvre: {})  # a run without a log has none of them


class ComparisonSettings(Settings):
    required: bool = True
    from_s: float = Field(0.2, ge=0)
    within_s: float = Field(0.02, ge=0, le=10)
    tolerance_percent: float = Field(2, ge=0, le=100)
    tolerances: dict[str, PositiveFloat] = Field(default_factory=dict)  # by name or pattern; the last counts
    ignore: Names = ()

    @field_validator("tolerances", mode="before")
    @classmethod
    def _by_signal(cls, given: Any) -> Any:
        return dotted(given) if isinstance(given, Mapping) else given


class _Moment(NamedTuple):
    time_s: float
    ratio: float  # of the difference to the tolerance
    ours: float
    logged: float


@dataclasses.dataclass
class _Tally:
    is_compared: bool = False
    first: _Moment | None = None
    worst: _Moment = _Moment(0.0, 0.0, 0.0, 0.0)  # noqa: RUF009
    last_s: float = 0.0


class Compared(NamedTuple):
    metrics: dict[str, float | None]
    findings: list[Finding]  # one for each signal that differs, the earliest first


class LogComparison:
    def __init__(self, settings: ComparisonSettings, channels: ChannelTable) -> None:
        self._settings = settings
        twins = (channel for channel in channels.further if channel.role == Role.LOGGED)
        signals = {unlogged_name(each.name): each for each in twins}

        def named(key: str, pattern: str) -> list[str]:
            if not (names := matching(pattern, signals)):
                raise InputError(
                    f"comparison.{key}: no answer matches {pattern}. {nearest(pattern, signals)}"
                )
            return names

        given = settings.tolerances.items()
        self._tolerances = {name: size for pattern, size in given for name in named("tolerances", pattern)}
        ignored = {name for pattern in settings.ignore for name in named("ignore", pattern)}
        self._twins = {name: twin for name, twin in signals.items() if name not in ignored}
        self.channels = [IGNITION_OFF, *self._twins, *(twin.name for twin in self._twins.values())]

    def compare(self, record: Record, conduct: Conduct) -> Compared:
        tallies = {name: _Tally() for name in self._twins if name not in conduct.uncompared}
        reach, different_rows, compared_rows = rows(max(self._settings.within_s, SILENCE_S)), 0, 0
        margin = reach + rows(NEAR_OFF_S)
        for start in range(rows(self._settings.from_s), record.rows, _CHUNK_ROWS):
            first, stop = max(start - margin, 0), start + _CHUNK_ROWS + margin
            inner = slice(start - first, start - first + _CHUNK_ROWS)
            window = record.window(first, stop, self.channels)
            is_on = ~_near(window[IGNITION_OFF] > 0, rows(NEAR_OFF_S))
            differs, compared = np.zeros((2, len(is_on[inner])), bool)
            for name, tally in tallies.items():
                ours, logged = window[name], window[logged_name(name)]
                ratio = self._ratio(name, ours, logged)
                lacks = np.isnan(ours) != np.isnan(logged)
                is_missed = ~_near(~(lacks & is_on), reach)
                ratio, is_known = np.where(is_missed, math.inf, ratio)[inner], ~np.isnan(ours + logged)
                tally.is_compared |= bool((is_compared := (is_known | is_missed)[inner]).any())
                _note(tally, ratio, start, ours[inner], logged[inner])
                differs, compared = differs | (ratio > 1), compared | is_compared
            different_rows, compared_rows = different_rows + differs.sum(), compared_rows + compared.sum()
        if not compared_rows:
            return Compared(dict.fromkeys(METRICS), [])
        firsts = sorted((tally.first, name) for name, tally in tallies.items() if tally.first)
        worst = max((tally.worst for tally in tallies.values()), key=lambda moment: moment.ratio)
        figures = (
            different_rows * TICK_S,
            len(firsts),
            firsts[0][0].time_s if firsts else (record.rows - 1) * TICK_S,
            firsts[0][0].ratio if firsts else 0,
            worst.ratio,
            worst.time_s,
            sum(tally.is_compared for tally in tallies.values()),
            compared_rows * TICK_S,
        )
        return Compared(
            {name: round(min(float(figure), 1e9), 6) for name, figure in zip(METRICS, figures, strict=True)},
            [_finding(self._twins[name], first, tallies[name]) for first, name in firsts],
        )

    def _ratio(self, name: str, ours: Column, logged: Column) -> Column:
        """It is 0 where one of them has no value."""
        if np.array_equal(ours, logged, equal_nan=True):
            return np.zeros(len(ours))
        twin, reach = self._twins[name], rows(self._settings.within_s)
        share = 0 if twin.steps else self._settings.tolerance_percent / 100
        least = twin.resolution * (0.5 if twin.steps else TOLERANCE_STEPS)
        tolerance = self._tolerances.get(name) or np.fmax(share * np.abs(logged), least or 1e-6)
        with np.errstate(invalid="ignore"):
            beyond = np.fmax(_outside(ours, logged, reach), _outside(logged, ours, reach))
            return np.where(np.isnan(ours + logged), 0.0, (beyond / tolerance).round(9))

    def judge(self, compared: Compared, criteria: Sequence[Limit], has_expectations: bool) -> list[Judged]:
        """Of the criteria that apply, one on a difference takes the place of this one."""
        metrics = {limit.metric for limit in criteria if not limit.validity}
        is_required = self._settings.required and metrics.isdisjoint(_OF_DIFFERENCE)
        if (metrics or has_expectations) and not (is_required and compared.metrics["compared_s"]):
            return []
        judged = within(Limit(metric="different_s", max=0, name="Answers as in the log"), compared.metrics)
        in_all = f" In total, {len(compared.findings)} signals differ." * (len(compared.findings) > 1)
        reason = f"{compared.findings[0].text}.{in_all}" if compared.findings else _NOTHING_COMPARED
        return [judged._replace(reason=reason)]


def comparison_of(settings: ComparisonSettings | None, channels: ChannelTable) -> LogComparison | None:
    """A run without a bus log has none."""
    if not any(channel.role == Role.LOGGED for channel in channels.further):
        return None
    return LogComparison(settings or ComparisonSettings(), channels)


_OF_DIFFERENCE = {name for name in METRICS if not name.startswith("compared")}
_NOTHING_COMPARED = (
    "No answer could be compared with one in the log, so nothing was judged. "
    "Give a log with the ECU's messages, or add criteria."
)


def _near(mask: Mask, reach: int) -> Mask:
    """Whether it is true anywhere within so many rows."""
    if mask.all() or not mask.any():
        return mask
    return _spread(mask.astype(float), reach) > 0


def _spread(values: Column, reach: int) -> Column:
    """The largest value within so many rows."""
    from scipy.ndimage import maximum_filter1d

    return maximum_filter1d(np.where(np.isnan(values), -np.inf, values), 2 * reach + 1, mode="nearest")


def _outside(values: Column, other: Column, reach: int) -> Column:
    return np.fmax(np.fmax(values - _spread(other, reach), -_spread(-other, reach) - values), 0.0)


def _note(tally: _Tally, ratio: Column, start: int, ours: Column, logged: Column) -> None:
    def moment(row: Any) -> _Moment:
        return _Moment((start + int(row)) * TICK_S, float(ratio[row]), float(ours[row]), float(logged[row]))

    if ratio.max() > tally.worst.ratio:
        tally.worst = moment(ratio.argmax())
    if len(beyond := np.flatnonzero(ratio > 1)):
        tally.first, tally.last_s = tally.first or moment(beyond[0]), moment(beyond[-1]).time_s + TICK_S


def _finding(twin: Channel, first: _Moment, tally: _Tally) -> Finding:
    def amount(value: float) -> str:
        named = twin.value_names.get(value)
        return "no value" if math.isnan(value) else named or f"{value:.6g} {twin.unit}".strip()

    def told(moment: _Moment) -> str:
        return f"at {moment.time_s:.3f} s ({amount(moment.ours)}, against {amount(moment.logged)})"

    name = unlogged_name(twin.name)
    worst = f", and differs most {told(tally.worst)}" * (tally.worst.time_s != first.time_s)
    text = f"{name} first differs from the log {told(first)}{worst}"
    return Finding(
        name="log", text=text, start_s=first.time_s, end_s=tally.last_s, channels=[name, twin.name]
    )
