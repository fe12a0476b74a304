"""A sweep's counts, distributions, heat maps and worst cases, gathered as its rows go by."""

import array
import bisect
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hil.recording.summary import EXIT_STATUS, Summary, Verdict, worst
from hil.reports import formatting
from hil.reports.page import COLOURS, Figure, Listing, axis, label
from hil.tuning.case import Case, Outcome
from hil.tuning.plan import Plan

WORST_SHOWN, METRICS_SHOWN, AXES_IN_HEAT_MAPS = 10, 5, 4
MOST_LEVELS, RANGE_BINS, HISTOGRAM_BINS = 48, 10, 40
PERCENTILES = {"Least": 0, "5%": 5, "Median": 50, "95%": 95, "Most": 100}
WIDEST_MARGIN_PERCENT = 100  # one wild run would flatten the scale for all others
_DARKER_IS_WORSE = [[0, "#fff7ec"], [0.5, "#fc8d59"], [1, "#7f0000"]]
_RED_BELOW_ZERO = [[0, "#7f0000"], [0.4999, "#fc8d59"], [0.4999, "#9ecae1"], [1, "#f7fbff"]]
_MARGIN = f"Margin to the nearest limit, % (cut off at ±{WIDEST_MARGIN_PERCENT})"

Row = tuple[int, Case, Outcome]


class Ranked(NamedTuple):
    rank: tuple[float, ...]  # the lowest is the worst
    number: int
    case: Case
    outcome: Outcome


class _Axis:
    """Sorts a setting's values into levels: one for each value, or even bins where they are many."""

    def __init__(self, key: str, values: Sequence[Any], is_range: bool) -> None:
        self.key, self.levels = key, array.array("H")
        self._edges: list[float] = []
        are_numbers = all(isinstance(value, int | float) for value in values)
        if is_range and all(isinstance(end, int) for end in values) and values[1] - values[0] < MOST_LEVELS:
            values, is_range = range(values[0], values[1] + 1), False
        if is_range or (are_numbers and len(values) > MOST_LEVELS and min(values) < max(values)):
            edges = np.linspace(min(values), max(values), RANGE_BINS + 1).tolist()
            self._edges = edges[1:-1]
            self.names = [f"{low:.4g} to {high:.4g}" for low, high in itertools.pairwise(edges)]
        else:
            self.names = list(dict.fromkeys(map(str, values)))
        self._level_of = {name: level for level, name in enumerate(self.names)}

    def add(self, value: Any) -> None:
        self.levels.append(bisect.bisect(self._edges, value) if self._edges else self._level_of[str(value)])

    def layout(self) -> dict[str, Any]:
        ticks = {"tickvals": list(range(len(self.names))), "ticktext": list(map(label, self.names))}
        title = {"text": label(self.key), "standoff": 12}
        return {"title": title, **ticks, "automargin": True, "showgrid": False, "zeroline": False}


class Statistics:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._worse = plan, plan.worse
        judged = (limit for source in plan.sources.values() for limit in source.scenario.criteria)
        shown = dict.fromkeys([plan.metric, *(limit.metric for limit in judged if not limit.validity)])
        self._values = {name: array.array("f") for name in list(shown)[:METRICS_SHOWN]}
        axes = [_Axis("scenario", list(plan.sources), is_range=False)]
        axes += [_Axis(key, values, is_range=False) for key, values in plan.grid.items()]
        axes += [_Axis(key, spread.extremes, not spread.is_choice) for key, spread in plan.random.items()]
        self._axes = [each for each in axes if len(each.names) > 1 and each.key.lower() != "seed"]
        self._passed, self._margins_percent = bytearray(), array.array("f")
        self._verdicts: Counter[Verdict] = Counter()
        self._broken = 0
        self.worst: list[Ranked] = []

    def counting(self, rows: Iterable[Row]) -> Iterator[Row]:
        for number, case, outcome in rows:
            self._verdicts[outcome.verdict] += 1
            self._broken += outcome.failed
            self._passed.append(outcome.verdict == "pass")
            self._margins_percent.append(_margin_percent(outcome))
            for name, values in self._values.items():
                values.append(math.nan if (value := valid_value(outcome, name)) is None else value)
            for each in self._axes:
                each.add(case.changes.get(each.key, case.scenario))
            value = valid_value(outcome, self._plan.metric)
            badness = -math.inf if value is None else self._worse * value
            margin = 0 if self._plan.conditions.metric else outcome.nearest[0]  # a chosen metric ranks alone
            rank = -EXIT_STATUS[outcome.verdict], -outcome.shortfall, margin, -badness
            if len(self.worst) < WORST_SHOWN or rank < self.worst[-1].rank:
                bisect.insort(self.worst, Ranked(rank, number, case, outcome))
                del self.worst[WORST_SHOWN:]
            yield number, case, outcome

    def summary(self, provisional: Summary) -> Summary:
        runs, (first, *_) = self._plan.runs, self.worst
        counts = {"passed": "pass", "failed": "fail", "invalid": "invalid"}
        counted = {word: self._verdicts[verdict] for word, verdict in counts.items()}  # type: ignore[index]
        title = ", ".join(f"{count:,} {word}" for word, count in counted.items() if count)
        means = {f"mean_{name}": float(values.mean(dtype=float)) for name, values in self._measured().items()}
        return provisional.replace(
            title=f"Sweep of {runs:,} runs: {title}" + f" ({self._broken:,} unfinished)" * bool(self._broken),
            verdict=worst(self._verdicts),
            reasons=[f"Row {first.number}: {first.outcome.reason}"] * (first.outcome.verdict != "pass"),
            metrics={"runs": runs, **counted, **means},
        )

    def listings(self) -> list[Listing]:
        spreads = [
            [self._caption(name), *map(formatting.number, np.percentile(values, list(PERCENTILES.values())))]
            for name, values in self._measured().items()
        ]
        metric, scenario = self._plan.metric, ["scenario"] * (len(self._plan.sources) > 1)
        header = ["Row", *scenario, *self.worst[0].case.changes, "Verdict", self._caption(metric), "Why"]
        cases = [
            [
                str(number),
                *[case.scenario] * len(scenario),
                *map(_setting, case.changes.values()),
                outcome.verdict,
                formatting.number(valid_value(outcome, metric)),
                outcome.reason or _nearest(*outcome.nearest),
            ]
            for _, number, case, outcome in self.worst
        ]
        order = (
            f"by {formatting.caption(metric).lower()}"
            if self._plan.conditions.metric
            else "the runs nearest to failing"
        )
        title = f"Worst cases: {'those that did not pass, then ' * (not all(self._passed))}{order}"
        return [Listing("Distributions", ["", *PERCENTILES], spreads), Listing(title, header, cases)]

    def figures(self) -> list[Figure]:
        first, *others = self._values
        # A map of zeros says nothing.
        others.sort(key=lambda name: -np.count_nonzero(np.nan_to_num(self._values[name])))
        columns = [
            (self._caption(name), np.asarray(self._values[name]), self._plan.worse_of(name))
            for name in (first, *others[:1])
        ]
        columns.insert(1, (_MARGIN, np.asarray(self._margins_percent), -1))
        if not all(self._passed):
            columns.insert(1, ("Runs that passed, %", 100 * np.asarray(self._passed, np.float32), -1))
        columns = [column for column in columns if np.isfinite(column[1]).any()]
        figures = []
        for title, values, worse in columns:
            for across, up in itertools.combinations(self._axes[:AXES_IN_HEAT_MAPS], 2):
                figures.append(_heat_map(title, values, worse, across, up))
        for title, values, _ in columns:
            figures += [_trend(title, values, each) for each in self._axes]
        return figures + [
            _histogram(self._caption(name), values) for name, values in self._measured().items()
        ]

    def _caption(self, metric: str) -> str:
        return ", ".join(
            filter(None, (formatting.caption(metric), formatting.unit(metric, self._plan.channels)))
        )

    def _measured(self) -> dict[str, NDArray[np.float32]]:
        columns = {name: np.asarray(values) for name, values in self._values.items()}
        return {name: known for name, values in columns.items() if len(known := values[np.isfinite(values)])}


def valid_value(outcome: Outcome, metric: str) -> float | None:
    """An invalid run proves nothing, so its metrics stay out of all statistics."""
    return None if outcome.verdict == "invalid" else outcome.metrics.get(metric)


def _margin_percent(outcome: Outcome) -> float:
    """It is below zero for every run that failed. A miss of a monitor, or of a limit of 0, counts in full."""
    margin_percent = 100 * outcome.nearest[0]
    if outcome.verdict == "fail" and margin_percent >= 0:
        return -WIDEST_MARGIN_PERCENT
    if outcome.verdict == "invalid" or margin_percent == math.inf:
        return math.nan
    return min(max(margin_percent, -WIDEST_MARGIN_PERCENT), WIDEST_MARGIN_PERCENT)


def _setting(value: Any) -> str:
    """The table in the folder has every digit."""
    return formatting.number(value) if isinstance(value, float) else str(value)


def _nearest(margin: float, criterion: str) -> str:
    return f'"{criterion}" is met with a margin of {margin:.0%}' if criterion else ""


def _plotted(values: NDArray[Any]) -> list[Any]:
    return np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]


def _means(values: NDArray[Any], cells: NDArray[Any], count: int) -> NDArray[np.float64]:
    known = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(cells[known], values[known], count) / np.bincount(cells[known], minlength=count)


def _least(values: NDArray[Any], cells: NDArray[Any], count: int) -> NDArray[np.float64]:
    least = np.full(count, np.nan)
    np.fmin.at(least, cells, values)
    return least


def _heat_map(title: str, values: NDArray[Any], worse: int, across: _Axis, up: _Axis) -> Figure:
    shape = len(up.names), len(across.names)
    cells = np.ravel_multi_index((up.levels, across.levels), shape)
    if title == _MARGIN:  # a mean would hide one failure among passes
        combine, kind, legend = _least, "lowest", "Red means that a run failed"
        ends = {"zmin": -WIDEST_MARGIN_PERCENT, "zmax": WIDEST_MARGIN_PERCENT}
        colours = {"colorscale": _RED_BELOW_ZERO, **ends}
    else:
        combine, kind, legend = _means, "mean", "Darker is worse"
        colours = {"colorscale": _DARKER_IS_WORSE, "reversescale": worse < 0}
    trace = {
        "type": "heatmap",
        "z": _plotted(combine(values, cells, math.prod(shape)).reshape(shape)),
        **colours,
        "colorbar": {"thickness": 12},
        "xgap": 1,
        "ygap": 1,
    }
    trace |= {"texttemplate": "%{z:.3~r}" * (max(shape) <= 20), "hovertemplate": "%{z:.5~r}<extra></extra>"}
    layout = {"xaxis": across.layout(), "yaxis": up.layout(), "height": 170 + 22 * shape[0]}
    return Figure(
        f"{title}: {kind} by {across.key} and {up.key}. {legend}",
        [trace],
        layout,
        is_half=shape[1] <= RANGE_BINS,
    )


def _trend(title: str, values: NDArray[Any], along: _Axis) -> Figure:
    levels, count = np.asarray(along.levels), len(along.names)
    means, least = _means(values, levels, count), _least(values, levels, count)
    most = -_least(-values, levels, count)
    bars = {"array": _plotted(most - means), "arrayminus": _plotted(means - least), "thickness": 1}
    trace = {
        "y": _plotted(means),
        "mode": "markers",
        "marker": {"color": COLOURS[0], "size": 8},
        "error_y": bars,
    }
    layout = {"xaxis": along.layout(), "yaxis": axis(title), "showlegend": False}
    return Figure(f"{title}: mean and range by {along.key}", [trace], layout, is_half=True)


def _histogram(title: str, values: NDArray[Any]) -> Figure:
    counts, edges = np.histogram(values.astype(float), HISTOGRAM_BINS)
    middles = (edges[1:] + edges[:-1]) / 2
    trace = {"type": "bar", "x": middles.tolist(), "y": counts.tolist(), "marker": {"color": COLOURS[0]}}
    layout = {"xaxis": axis(title), "yaxis": axis("Runs"), "showlegend": False, "bargap": 0.05}
    return Figure(f"{title}: distribution", [trace], layout, is_half=True)
