"""Before and after, on conditions that the search never saw."""

import math
import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scipy.special import stdtrit

from hil.reports import formatting
from hil.reports.page import BETTER, COLOURS, WORSE, Figure, Listing, axis, label
from hil.tuning.case import Case, Outcome
from hil.tuning.search import logarithm
from hil.tuning.statistics import valid_value

LEAST_GAIN_PERCENT = 0.1
CONFIDENCE = 0.95


class Pair(NamedTuple):
    case: Case
    before: Outcome
    after: Outcome
    title: str  # of its group in the report


class Gain:
    def __init__(self, pairs: Sequence[Pair], metric: str, worse: int) -> None:
        self.pairs, self._metric, self._worse = pairs, metric, worse
        self.missed_before = sum(pair.before.verdict != "pass" for pair in pairs)
        self.missed_after = sum(pair.after.verdict != "pass" for pair in pairs)
        changes = self._changes_percent(pairs)
        self.change_percent = self.doubt_percent = math.nan
        if len(changes) > 1:
            self.change_percent = _mean_percent(changes)
            standard_error = statistics.stdev(changes) / math.sqrt(len(changes))
            self.doubt_percent = float(stdtrit(len(changes) - 1, (1 + CONFIDENCE) / 2)) * standard_error
        improved = -worse * self.change_percent > max(self.doubt_percent, LEAST_GAIN_PERCENT)
        # Where the two disagree on a verdict, chance alone would favour each as often.
        disagreements = sum(
            (pair.before.verdict == "pass") != (pair.after.verdict == "pass") for pair in pairs
        )
        safer = self.missed_before - self.missed_after > 2 * math.sqrt(disagreements)
        self.is_real = safer or (improved and self.missed_after <= self.missed_before)

    def __str__(self) -> str:
        runs = len(self.pairs)
        before, after = runs - self.missed_before, runs - self.missed_after
        when = "after" if self.is_real else "with the rejected values"
        passed = f"Of {runs} held-out runs, {before} passed before and {after} {when}."
        if math.isnan(self.change_percent):
            return passed
        change = f"{self.change_percent:+.2f}% ± {self.doubt_percent:.2f}% ({CONFIDENCE:.0%} confidence)"
        changed = "changed" if self.is_real else "would have changed"
        return f"{formatting.caption(self._metric)} {changed} by {change}, on average per run. {passed}"

    def listing(self) -> Listing:
        rows = []
        for scenario, pairs in self._by_scenario().items():
            before, after = [pair.before for pair in pairs], [pair.after for pair in pairs]
            percent = self._change_of_mean_percent(pairs)
            change = formatting.number(None) if percent is None else f"{percent:+z.2f}%"
            passed = [f"{sum(o.verdict == 'pass' for o in side)} of {len(side)}" for side in (before, after)]
            rows.append(
                [scenario, self._trend(pairs), self._spread(before), self._spread(after), change, *passed]
            )
        title = f"{formatting.caption(self._metric)} on held-out conditions: mean ± standard deviation"
        tried = "After" if self.is_real else "Rejected"
        header = [
            "Scenario",
            "Result",
            "Before",
            tried,
            "Change",
            "Passed before",
            "Passed after" if self.is_real else "Passed with it",
        ]
        return Listing(title, header, rows)

    def _trend(self, pairs: Sequence[Pair]) -> str:
        """The verdicts count first, and then the metric."""
        loss: float = sum((pair.before.verdict == "pass") - (pair.after.verdict == "pass") for pair in pairs)
        loss = loss or self._worse * (self._change_of_mean_percent(pairs) or 0)
        return "the same" if abs(loss) < LEAST_GAIN_PERCENT else WORSE if loss > 0 else BETTER

    def figure(self) -> Figure:
        box = {"type": "box", "boxpoints": "all", "pointpos": 0}
        markers = [{"color": colour, "size": 4} for colour in COLOURS[:2]]
        traces = [
            {**box, "name": label(scenario), "x": changes, "marker": markers[self._trend(pairs) == WORSE]}
            for scenario, pairs in self._by_scenario().items()
            if (changes := self._changes_percent(pairs))
        ]
        layout = {"xaxis": axis("Change, %"), "yaxis": {"automargin": True, "autorange": "reversed"}}
        title = f"{formatting.caption(self._metric)}: the change in each held-out run"
        title += ", with the rejected values" * (not self.is_real) + ". Red got worse"
        return Figure(title, traces, {**layout, "showlegend": False, "height": 120 + 32 * len(traces)})

    def _by_scenario(self) -> dict[str, list[Pair]]:
        groups: dict[str, list[Pair]] = {}
        for pair in self.pairs:
            groups.setdefault(pair.title, []).append(pair)
        return groups

    def _changes_percent(self, pairs: Sequence[Pair]) -> list[float]:
        values = (
            (valid_value(pair.before, self._metric), valid_value(pair.after, self._metric)) for pair in pairs
        )
        return [
            _percent(before, after) for before, after in values if before is not None and after is not None
        ]

    def _change_of_mean_percent(self, pairs: Sequence[Pair]) -> float | None:
        before, after = self._values(p.before for p in pairs), self._values(p.after for p in pairs)
        return _percent(statistics.fmean(before), statistics.fmean(after)) if before and after else None

    def _values(self, outcomes: Iterable[Outcome]) -> list[float]:
        return [value for outcome in outcomes if (value := valid_value(outcome, self._metric)) is not None]

    def _spread(self, outcomes: Sequence[Outcome]) -> str:
        if len(values := self._values(outcomes)) < 2:
            return formatting.amount(self._metric, values[0] if values else None)
        mean, deviation = formatting.number(statistics.fmean(values)), statistics.stdev(values)
        return f"{mean} ± {formatting.number(float(f'{deviation:.2g}'))} {formatting.unit(self._metric)}"


def _percent(before: float, after: float) -> float:
    return 100 * math.expm1(logarithm(after) - logarithm(before))


def _mean_percent(changes: Sequence[float]) -> float:
    return 100 * (statistics.geometric_mean(1 + change / 100 for change in changes) - 1)
