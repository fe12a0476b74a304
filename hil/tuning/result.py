"""What a sweep or a tuning returns, and how it is shown."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hil.api.result import Result
from hil.api.rig import Rig
from hil.recording.folder import REPORT, whole_or_not_at_all, write_summary
from hil.reports.conditions import conditions
from hil.reports.page import Figure, Listing, write_figures
from hil.system import command_line
from hil.tuning.case import Case, Outcome
from hil.tuning.plan import Plan
from hil.verdicts.wording import listed

TABLE = "results.csv"


@dataclass(frozen=True, repr=False)
class BatchResult(Result):
    notes: Sequence[str]
    listings: Sequence[Listing]

    @property
    def table(self) -> Path:
        """A CSV file with one row for each run."""
        return self.folder / TABLE

    def save(self, figures: Sequence[Figure], plan: Plan, rig: Rig) -> None:
        told = _conditions(plan, rig)
        write_figures(
            self.folder / REPORT, self.summary.title, figures, self.notes, self.listings, self.summary, told
        )
        write_summary(self.folder, self.summary)


def _conditions(plan: Plan, rig: Rig) -> dict[str, str]:
    """Those that the scenarios start from, and what the job varies."""
    controller = getattr(plan.controller, "name", plan.controller)
    of_rig = {"controller": controller, "clock": rig.clock_name, "vehicle": plan.conditions.vehicle or ""}
    scenarios = (source.scenario.model_dump(mode="json") for source in plan.sources.values())
    told = conditions(scenario | {"rig": of_rig | rig.bus.model_dump()} for scenario in scenarios)
    varied = list(plan.row(1).changes)
    for title, parts in (
        ("Car", ("vehicle", "tire", "rear_tire")),
        ("Road", ("road", "patches", "slope_percent")),
    ):
        if keys := [key for key in varied if key.lower().partition(".")[0] in parts]:
            given = plan.conditions.grid | plan.conditions.random
            values = [f"{key} = {given[key]!s:.80}" if key in given else key for key in keys]
            is_replaced = parts[0] in map(str.lower, keys)
            told[title] = f"{told[title]}; " * (not is_replaced) + f"varied: {listed(values)}"
    return told | {"Scenarios": ", ".join(plan.sources)}


def command_on(rig: Rig, *words: str | Path) -> str | None:
    """A command of hil, with the options that make this rig. None if its code is a Python object."""
    if (flags := rig.flags) is None:
        return None
    return command_line(["hil", *words, "--clock", rig.clock_name, *flags])


def call_on(function: str, path: Path, *arguments: str) -> str:
    """The Python call that takes the place of a command."""
    return f"hil.{function}({', '.join([repr(str(path)), *arguments])}), with the same controller and files"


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
