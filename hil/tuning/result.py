"""What a sweep or a tuning returns, and how it is shown."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hil.api.result import Result
from hil.recording.folder import REPORT, whole_or_not_at_all, write_summary
from hil.reports.page import Figure, Listing, write_figures
from hil.tuning.case import Case, Outcome

TABLE = "results.csv"


@dataclass(frozen=True, repr=False)
class BatchResult(Result):
    notes: Sequence[str]
    listings: Sequence[Listing]

    @property
    def table(self) -> Path:
        """A CSV file with one row for each run."""
        return self.folder / TABLE

    def save(self, figures: Sequence[Figure]) -> None:
        write_figures(self.folder / REPORT, self.summary.title, figures, self.notes, self.listings)
        write_summary(self.folder, self.summary)


def write_table(
    folder: Path,
    label: str,
    keys: Sequence[str],
    metrics: Sequence[str],
    rows: Iterable[tuple[Any, Case, Outcome]],
) -> None:
    """Each row starts with its `label`."""
    with whole_or_not_at_all(folder / TABLE) as path, path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow([label, "scenario", *keys, "verdict", "status", *metrics, "simulated_s", "reason"])
        table.writerows(
            (
                name,
                _as_text(case.scenario),
                *(_as_text(case.changes.get(key)) for key in keys),
                outcome.verdict,
                "failed" if outcome.failed else "finished",
                *map(outcome.metrics.get, metrics),
                outcome.simulated_s,
                _as_text(outcome.reason),
            )
            for name, case, outcome in rows
        )


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
