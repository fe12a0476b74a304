"""What `hil.run` returns."""

from dataclasses import dataclass
from pathlib import Path

from hil.errors import InputError
from hil.recording.folder import REPORT, SUMMARY, has_signals, open_record, read_summary
from hil.recording.record import Record
from hil.recording.summary import Conduct, Summary, Verdict
from hil.scenarios.source import stored_source
from hil.settings import validate
from hil.verdicts.criteria import Bound, Judged, Limit, within
from hil.verdicts.metrics.registry import measure, reduced_channel


@dataclass(frozen=True)
class Result:
    summary: Summary
    folder: Path

    @property
    def verdict(self) -> Verdict:
        return self.summary.verdict

    @property
    def metrics(self) -> dict[str, float | None]:
        return self.summary.metrics

    @property
    def record(self) -> Record:
        return open_record(self.folder)

    @property
    def report(self) -> Path:
        """The report or, for a run that kept no log, its summary."""
        return self.folder / REPORT if (self.folder / REPORT).is_file() else self.folder / SUMMARY

    def assert_verdict(self, expected: str = "pass") -> None:
        __tracebackhide__ = True
        if self.verdict != expected:
            runs = self.summary.descendants()
            below = (f"{run.folder}: {reason}" for run in runs for reason in run.summary.reasons)
            self._fail(f"the verdict is {self.verdict}, not {expected}", *self.summary.reasons, *below)

    def assert_metric(
        self, metric: str, *, min: float | str | None = None, max: float | str | None = None
    ) -> None:
        """Any metric, whether or not the scenario lists it."""
        __tracebackhide__ = True
        if min is None and max is None:
            raise InputError(f"assert_metric: nothing is asserted of {metric}. Give min, max or both.")
        if metric in self.metrics and not reduced_channel(metric):  # as of a series, which has no record
            judged = within(Limit.model_construct(metric=metric, min=min, max=max), self.metrics)
        else:
            limit = validate(Limit, {"metric": metric, "min": min, "max": max}, "assert_metric")
            judged = self._judged(limit)
        if self.verdict == "invalid":
            self._fail("the run is invalid", *self.summary.reasons)
        if not judged.criterion.passed:
            self._fail(judged.reason)

    def _judged(self, limit: Limit) -> Judged:
        conduct, bound = self.summary.conduct or Conduct(), Bound(limit, self.summary.channel_table)
        needed = [channel.name for channel in bound.channels]
        for name in needed:
            if name in conduct.unobserved:
                self._fail(f"the test judges {conduct.unobserved[name]}.")
        if limit.metric in self.metrics and not has_signals(self.folder):
            return within(bound.limit, self.metrics, self.summary.channels)
        for name in set(needed) - set(record := self.record):
            raise InputError(f"assert_metric: {name} was not recorded. Name it in the scenario's `record`.")
        scenario = stored_source(self.folder).scenario
        return bound.judge(record, scenario, measure(record, scenario, [limit.metric]), conduct)

    def _fail(self, headline: str, *details: str) -> None:
        __tracebackhide__ = True
        lines = [f"{self.summary.scenario}: {headline}", *details[:20], f"Report: {self.report.absolute()}"]
        raise AssertionError("\n  ".join(lines))

    def __repr__(self) -> str:
        return f"<{self.summary.scenario}: {self.verdict}, report at {self.report}>"


def open_run(folder: str | Path) -> Result:
    """A stored run or suite, as `hil.run` or `hil.suite` returned it."""
    return Result(read_summary(Path(folder)), Path(folder))
