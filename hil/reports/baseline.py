"""A stored baseline: verdicts and metrics with the range that each may keep to, as a file to commit."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import tomli_w
from pydantic import Field

from hil.errors import InputError
from hil.recording.folder import new_file, read_summary
from hil.recording.summary import Summary, Verdict, worst
from hil.reports import formatting
from hil.settings import AnyCase, Settings, read_toml, validate

Direction = Literal["lower", "higher", "same"]

# By unit: what no engineer would call a change, however near zero the metric is.
_NEGLIGIBLE = {"m": 0.05, "s": 0.02, "ms": 5, "°": 0.5, "°/s": 0.5, "km/h": 0.5, "m/s²": 0.05, "%": 0.5}
_NEGLIGIBLE_OTHERWISE = 0.005
# By the start of the name, for a metric that no criterion judges.
_LOWER_IS_BETTER = (
    "stopping_",
    "longest_",
    "intervention_",
    "max_heading",
    "max_lateral_offset",
    "max_sideslip",
)
_HIGHER_IS_BETTER = ("braking_efficiency", "braking_rate", "mfdd_", "traction_", "cone_clearance")
TOLERANCE_PERCENT = 2.0
_HEADER = """\
# A baseline for `hil compare RUN --baseline FILE`. A metric regresses when it is worse than `value` by
# more than `tolerance`, which is in its own unit. `better` is "lower", "higher" or "same".
# Edit the tolerances, and delete the runs and metrics that should not be watched.
"""


class Watched(Settings):
    value: float
    tolerance: float = Field(ge=0)
    better: Annotated[Direction, AnyCase] = "same"

    def allows(self, value: float) -> bool:
        change = value - self.value
        return {"lower": change, "higher": -change, "same": abs(change)}[self.better] <= self.tolerance


class StoredRun(Settings):
    verdict: Annotated[Literal["pass", "fail"], AnyCase]
    metrics: dict[str, Watched] = Field(default_factory=dict)


class Baseline(Settings):
    format_version: Literal[1]
    runs: dict[str, StoredRun] = Field(min_length=1)


class Regression(NamedTuple):
    run: str
    what: str
    verdict: Verdict = "fail"


class BaselineCheck(NamedTuple):
    regressions: list[Regression]
    watched: int  # verdicts and metrics

    @property
    def verdict(self) -> Verdict:
        return worst(["pass", *(regression.verdict for regression in self.regressions)])


def save_baseline(folder: str | Path, baseline: str | Path, *, tolerance: float = TOLERANCE_PERCENT) -> None:
    """Stores a folder's results in a new file. `tolerance` is in percent."""
    if not 0 <= tolerance < math.inf:
        raise InputError(f"--tolerance = {tolerance}: it must be a percentage of 0 or more.")
    runs = {}
    for name, summary in _results(Path(folder)).items():
        if summary.verdict == "invalid":
            raise InputError(f"{folder}: {name} is invalid, so it cannot be a baseline. Repeat the run.")
        runs[name] = {"verdict": summary.verdict, "metrics": dict(_watch(summary, tolerance / 100))}
    with new_file(Path(baseline)) as partial:
        partial.write_text(_HEADER + tomli_w.dumps({"format_version": 1, "runs": runs}), encoding="utf-8")


def _results(folder: Path) -> dict[str, Summary]:
    summary = read_summary(folder)
    return (
        {run.folder: run.summary for run in summary.cases()}
        if summary.is_group
        else {summary.scenario: summary}
    )


def _watch(summary: Summary, share: float) -> Iterator[tuple[str, dict[str, object]]]:
    """A criterion's limits tell which way is better, and the scale of a metric that is near zero."""
    for name, value in summary.metrics.items():
        if value is not None:
            judged = [criterion for criterion in summary.criteria if criterion.metric == name]
            lows = [criterion.min for criterion in judged if criterion.min is not None]
            highs = [criterion.max for criterion in judged if criterion.max is not None]
            better = ("lower" if highs else "higher") if bool(lows) != bool(highs) else usually_better(name)
            negligible = _NEGLIGIBLE.get(formatting.unit(name, summary.channels), _NEGLIGIBLE_OTHERWISE)
            scale = max([abs(value), *(abs(limit) / 2 for limit in lows + highs)])
            tolerance = float(f"{max(share * scale, negligible):.3g}")
            yield name, {"value": value, "tolerance": tolerance, "better": better}


def usually_better(name: str) -> Direction:
    if name.startswith(_LOWER_IS_BETTER):
        return "lower"
    return "higher" if name.startswith(_HIGHER_IS_BETTER) else "same"


def check_baseline(folder: str | Path, baseline: str | Path) -> BaselineCheck:
    """A run or metric that has gone missing is a regression. New ones are not watched."""
    stored, results = validate(Baseline, read_toml(Path(baseline)), baseline), _results(Path(folder))
    regressions = [
        found for name, run in stored.runs.items() for found in _regressions(name, run, results.get(name))
    ]
    return BaselineCheck(regressions, sum(1 + len(run.metrics) for run in stored.runs.values()))


def _regressions(run: str, stored: StoredRun, summary: Summary | None) -> Iterator[Regression]:
    if summary is None:
        yield Regression(run, "is in the baseline, but was not run")
        return
    if summary.verdict not in ("pass", stored.verdict):
        grounds = " ".join(formatting.grounds(summary))
        yield Regression(
            run, f"verdict was {stored.verdict}, is {summary.verdict}. {grounds}", summary.verdict
        )
    for name, watched in stored.metrics.items() if summary.verdict != "invalid" else ():
        value = summary.metrics.get(name)
        if value is None or not watched.allows(value):
            was, tolerance = (
                formatting.amount(name, figure) for figure in (watched.value, watched.tolerance)
            )
            now = formatting.amount(name, value, summary.channels)
            yield Regression(run, f"{name} was {was}, is {now}; the tolerance is {tolerance}")
