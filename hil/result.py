"""What `hil.run` returns."""

from dataclasses import dataclass
from pathlib import Path

from hil.results.folder import REPORT, SUMMARY, open_record
from hil.results.record import Record
from hil.results.summary import Summary, Verdict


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

    def assert_passed(self) -> None:
        __tracebackhide__ = True
        if self.verdict != "pass":
            below = (
                f"{run.folder}: {reason}"
                for run in self.summary.descendants()
                for reason in run.summary.reasons
            )
            lines = [f"{self.summary.scenario}: {self.verdict}", *self.summary.reasons, *below]
            raise AssertionError("\n  ".join([*lines[:20], f"Report: {self.report.absolute()}"]))

    def __repr__(self) -> str:
        return f"<{self.summary.scenario}: {self.verdict}, report at {self.report}>"
