"""Runs cases one at a time on one rig, as a real ECU needs, and as XCP does in lockstep."""

import contextlib
import functools
import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from hil.api.rig import Rig, fastest_clock
from hil.channels import MEASURED
from hil.ecu.loading import EXTERNAL
from hil.errors import InputError
from hil.options import RigOptions, part
from hil.quantities import TICK_S
from hil.realtime.budget import invalid_only_for_timing
from hil.recording.summary import Summary
from hil.tuning.case import Case, Outcome
from hil.tuning.case_runner import nearest_to_failing, shortfall
from hil.tuning.plan import Plan
from hil.tuning.pools import Pool

ATTEMPTS = 8  # at a run with bad timing; more than in a suite, because a job has many more runs
OWN_VALUES = "ecu-values.json"
_RESUME = "The same command resumes the job."


def job_rig(options: Mapping[str, Any]) -> Rig:
    rig = Rig(**{"clock": fastest_clock(options), **part(RigOptions, options)})
    if rig.controller == EXTERNAL and not any(map(options.get, ("interface", "buses"))):
        raise InputError("An external ECU runs only in real time, on a bus. Name that with --interface.")
    if runs_in_turn(rig) and (options.get("scheduler") or options.get("jobs", 0) > 1):
        raise InputError("This rig makes one run at a time. Leave out --jobs and --scheduler.")
    return rig


def runs_in_turn(rig: Rig) -> bool:
    return rig.clock_name == "realtime" or bool(rig.a2l)


@contextlib.contextmanager
def rig_pool(rig: Rig, plan: Plan) -> Iterator[Pool]:
    def submit(cases: Sequence[Case]) -> Future[tuple[list[Outcome], float]]:
        done: Future[tuple[list[Outcome], float]] = Future()
        done.set_result((list(map(functools.partial(_run, rig, plan), cases)), 1.0))  # so: one case a time
        return done

    with rig:
        yield Pool(submit, lambda: 1)


def _run(rig: Rig, plan: Plan, case: Case) -> Outcome:
    """A fault of the bench ends the job, so that it is not stored as a result."""
    try:
        rig.check(source := plan.source(case))
    except InputError as error:  # values that are each valid may contradict each other
        return Outcome.of_failure(str(error))
    for _ in range(ATTEMPTS):
        with tempfile.TemporaryDirectory(prefix="hil-") as folder:
            summary = rig.run_source(source, Path(folder, "run"), log=False).summary
        if rig.interrupted:
            raise KeyboardInterrupt
        if not invalid_only_for_timing(summary):
            break
        logging.getLogger("hil").warning(f"Repeating a run. {summary.reasons[0]}")
    else:
        raise InputError(f"One run had bad timing {ATTEMPTS} times. {summary.reasons[0]} {_RESUME}")
    if rig.clock_name == "realtime" and not summary.timing.ticks:
        raise InputError(f"{summary.reasons[0]} {_RESUME}")
    own = {MEASURED + name: value for name, value in rig.calibrator.asked.items()} if rig.a2l else {}
    return _outcome(summary, own)._replace(nearest=nearest_to_failing(summary.criteria, source.scenario))


def _outcome(summary: Summary, own_values: Mapping[str, float | None]) -> Outcome:
    return Outcome(
        verdict=summary.verdict,
        reason=next(iter(summary.reasons), ""),
        failed=bool(summary.conduct and summary.conduct.incidents),
        metrics={**summary.metrics, **own_values},
        simulated_s=summary.timing.ticks / round(1 / TICK_S),
        shortfall=sum(shortfall(criterion) for criterion in summary.criteria if not criterion.passed),
    )
