"""`hil explore`: random drives under the monitors, and a short scenario for each kind of failure."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Unpack

from hil.errors import InputError
from hil.options import BatchOptions, check_keywords
from hil.recording.summary import Summary, Verdict
from hil.reports.page import Listing
from hil.scenarios.scenario_file import scenario_text
from hil.tuning.batch import Batch, open_batch
from hil.tuning.case import Case, Outcome
from hil.tuning.drive_plan import DRIVE, DrivePlan
from hil.tuning.job import lockstep_rig
from hil.tuning.parts import REAL_WORLD
from hil.tuning.plan import Conditions
from hil.tuning.result import BatchResult, call_on, command_on, write_table
from hil.tuning.shrink import Drive, shrink
from hil.tuning.statistics import Row
from hil.verdicts.monitors.checks import ALIVE

DEFAULT_RUNS = 10_000
MOST_SET_ASIDE = 0.05  # of the drives: those that prove nothing, as when the car leaves its model's range
BROKE_OFF = "broke-off"
_COLUMNS = ("seed", "speed_kph", "road", "slope_percent")


class Tally:
    def __init__(self) -> None:
        self.verdicts: Counter[Verdict] = Counter()
        self.kinds: Counter[str] = Counter()
        self.first: dict[str, Row] = {}  # of each kind
        self.set_aside = 0
        self.first_set_aside = ""

    def counting(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            number, _, outcome = row
            self.verdicts[outcome.verdict] += 1
            if kind := _kind(outcome):
                self.kinds[kind] += 1
                self.first.setdefault(kind, row)
            elif outcome.verdict != "pass":
                self.set_aside += 1
                self.first_set_aside = self.first_set_aside or f"Row {number}: {outcome.reason}"
            yield row

    def summary(self, provisional: Summary) -> Summary:
        """One drive that fails is enough, whatever else is in doubt."""
        runs, count = self.verdicts.total(), self.verdicts
        counted = {"passed": count["pass"], "failed": count["fail"], "invalid": count["invalid"]}
        reasons = [f"Row {number}: {outcome.reason}" for number, _, outcome in self.first.values()]
        reasons += [self.first_set_aside] * (self.set_aside > MOST_SET_ASIDE * runs)
        return provisional.replace(
            title=f"{runs:,} random drives: "
            + ", ".join(f"{n:,} {word}" for word, n in counted.items() if n),
            verdict="fail" if count["fail"] else "invalid" if reasons else "pass",
            reasons=reasons,
            metrics={"runs": runs, **counted},
        )


def _kind(outcome: Outcome) -> str:
    """Of what the controller did wrong. Empty if the drive shows nothing."""
    if outcome.failed:
        return BROKE_OFF
    if outcome.verdict == "fail":
        return next(iter(outcome.monitors), "criteria")
    return ALIVE * (ALIVE in outcome.monitors)


def explore(*, runs: int | None = None, **options: Unpack[BatchOptions]) -> BatchResult:
    """The options are those of `hil explore`. Each kind of failure leaves a scenario file in the folder."""
    check_keywords(BatchOptions, options)
    if runs is not None and (runs < 1 or options.get("samples") is not None):
        raise InputError(f"--runs {runs}: give a number from 1 up, and no --samples beside it.")
    rig = lockstep_rig(options)
    plan = DrivePlan(Conditions.of([DRIVE], options, runs or DEFAULT_RUNS), rig)
    numbers = range(1, plan.runs + 1)
    with open_batch("explore", plan, rig, {"named": rig.named}, plan.runs, options) as batch:
        tally, first = Tally(), plan.row(1).changes
        rows = zip(numbers, map(plan.row, numbers), batch.run(numbers, plan.row), strict=True)
        columns = [key for key in first if key in _COLUMNS or key in plan.keys]
        columns = list(dict.fromkeys([*columns, *(key for key in REAL_WORLD if not plan.is_fixed(key))]))
        write_table(batch.folder, "row", columns, plan.metrics, tally.counting(rows))

        trials = itertools.count(numbers.stop)
        files = {kind: _write_shrunk(kind, row, plan, batch, trials) for kind, row in tally.first.items()}
        commands = (
            command_on(rig, "run", file) or call_on("run", file, "clock='lockstep'")
            for file in files.values()
        )
        notes = [f"To repeat: {command}" for command in commands]
        if tally.set_aside:
            notes.append(f"Invalid drives: {tally.set_aside:,}. {tally.first_set_aside}")
        found = [
            [kind, f"{tally.kinds[kind]:,}", str(tally.first[kind][0]), files[kind].name] for kind in files
        ]
        listings = [Listing("Failures", ["Monitor", "Drives", "First row", "Scenario"], found)] * bool(found)
        result = BatchResult(tally.summary(batch.summary), batch.folder, notes, listings)
        result.save([], plan, rig)
    return result


def _write_shrunk(kind: str, row: Row, plan: DrivePlan, batch: Batch, trials: Iterator[int]) -> Path:
    """The trials go through the batch, so that a crash is survived and an interrupted job resumes."""
    number, case, _ = row
    fixed = {key: value for key, value in case.changes.items() if plan.is_fixed(key.lower())}

    def still_fails(drive: Drive) -> bool:
        trial = next(trials)
        (outcome,) = batch.run(range(trial, trial + 1), lambda _: Case(DRIVE, {**drive, **fixed}))
        return _kind(outcome) == kind

    drawn = {key: value for key, value in case.changes.items() if key not in fixed}
    drive = shrink({"duration_s": plan.source(case).scenario.duration_s, **drawn}, still_fails)
    title = f"Drive {number} of an exploration, shrunk: {kind}"
    source = plan.source(Case(DRIVE, {**drive, **fixed, "title": title}))
    path = batch.folder / f"{kind}.toml"
    path.write_text(scenario_text(source, DRIVE), encoding="utf-8")
    return path
