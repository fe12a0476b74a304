"""`hil sweep`: grids and Monte Carlo, and any one of their rows again as a recorded run."""

import functools
import logging
from pathlib import Path
from typing import Unpack

from hil.api.result import Result
from hil.errors import InputError
from hil.options import File, RigOptions, SweepOptions, check_keywords
from hil.recording.folder import SUMMARY, read_summary
from hil.reports.formatting import ground_truth
from hil.settings import validate
from hil.tuning.batch import open_batch
from hil.tuning.drive_plan import DrivePlan
from hil.tuning.in_turn import job_rig
from hil.tuning.job import input_hashes, job_of
from hil.tuning.plan import Conditions, Plan
from hil.tuning.result import BatchResult, call_on, command_on, write_table
from hil.tuning.statistics import Statistics

DEFAULT_GRID = {"road": "dry,wet,snow,ice", "speed_kph": "40:100:4"}
SAMPLES_OF_DEFAULT_GRID, SAMPLES_IF_RANDOM = 10, 1000
REAL_TIME_DIVISOR = 50  # of both
RECENT_ROWS = 1000  # each is needed for its run, and soon after for the table


def sweep(*scenarios: File, **options: Unpack[SweepOptions]) -> BatchResult:
    """The options are those of `hil sweep`. In `random`, a pair is a range and a list holds choices."""
    check_keywords(SweepOptions, options)
    samples = SAMPLES_IF_RANDOM if options.get("random") else 1
    if not (scenarios or options.get("grid") or options.get("random") or options.get("samples") is not None):
        fixed = {key.lower().partition(".")[0] for key in options.get("set") or {}}
        options["grid"] = {key: values for key, values in DEFAULT_GRID.items() if key not in fixed}
        samples = SAMPLES_OF_DEFAULT_GRID
    if (rig := job_rig(options)).clock_name == "realtime":
        samples = max(samples // REAL_TIME_DIVISOR, 1)
    conditions = Conditions.of(scenarios or ["abs-stop"], options, samples)
    plan = Plan(conditions, rig)
    numbers = range(1, plan.runs + 1)
    with open_batch("sweep", plan, rig, {"named": rig.named}, plan.runs, options) as batch:
        statistics = Statistics(plan)
        row = functools.lru_cache(RECENT_ROWS)(plan.row)
        rows = zip(numbers, map(row, numbers), batch.run(numbers, row), strict=True)
        write_table(batch.folder, "row", list(plan.row(1).changes), plan.metrics, statistics.counting(rows))
        worst = str(statistics.worst[0].number)
        command = command_on(rig, "sweep", batch.folder, "--row", worst)
        again = f"To record a row in full: {command or call_on('rerun', batch.folder, worst)}"
        notes = [*filter(None, [ground_truth(batch.summary)]), again]
        result = BatchResult(statistics.summary(batch.summary), batch.folder, notes, statistics.listings())
        result.save(statistics.figures(), plan, rig)
    return result


def rerun(folder: File, row: int, *, out: File | None = None, **options: Unpack[RigOptions]) -> Result:
    """One row of a sweep as a recorded run. Code is never loaded unasked, so name the controller again."""
    check_keywords(RigOptions, options)
    stored = read_summary(Path(folder))
    kind, plan_of = ("explore", DrivePlan) if "explore" in stored.config else ("sweep", Plan)
    if kind not in stored.config:
        raise InputError(f"{folder}: holds no sweep. Name a folder that `hil sweep` wrote.")
    with job_rig(options) as rig:
        rig.check_named(stored.config.get("named", {}), folder)
        plan = plan_of(validate(Conditions, stored.config[kind], Path(folder) / SUMMARY), rig)
        if not 1 <= row <= plan.runs:
            raise InputError(f"--row {row}: {folder} has rows 1 to {plan.runs}.")
        for path, digest in input_hashes(plan, job_of(plan, rig, options)).items():
            if digest not in stored.files.values():
                logging.getLogger("hil").warning(f"{path} is not as in the sweep, so the numbers may differ.")
        return rig.run_source(plan.source(plan.row(row)), Path(out) if out else None, log=True)
