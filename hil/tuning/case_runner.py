"""Runs cases in memory, through the same builder, tick and verdict as `hil run`."""

import contextlib
import functools
import math
import pickle
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from hil.errors import InputError
from hil.quantities import TICK_S
from hil.recording.provenance import versions
from hil.recording.summary import Criterion
from hil.scenarios.build import without_controller
from hil.scenarios.conduct import conduct_of
from hil.scenarios.scenario import Scenario
from hil.scenarios.source import load_source
from hil.sim.tick import CONTROLLER_FAILED, SILENT_ECU
from hil.tire.grid import TABLES_KEPT
from hil.tire.tire import tabulate
from hil.tuning.case import Case, Outcome
from hil.tuning.job import Job, lockstep_rig
from hil.verdicts.monitors.checks import ALIVE, MONITORS

Made = TypeVar("Made")


class CaseRunner:
    def __init__(self, job: Job, spare_folder: Path) -> None:
        if job.version != versions()["hil"]:
            raise InputError(f"It has hil {versions()['hil']}. Install version {job.version} there.")
        self._sources, self._places = job.sources, job.placed_files(spare_folder)
        self._builder = lockstep_rig(
            {
                key: self._places[value] if isinstance(value, Path) else value
                for key, value in job.rig_options.items()
            }
        ).builder()
        # A controller that cannot be compiled or started here ends the job, instead of failing in every run.
        self._builder.build(self._scenario(job.first))

    def __call__(self, cases: Sequence[Case]) -> list[Outcome]:
        """Each stage is done for several cases in a row, because a run empties the processor's caches."""
        outcomes: list[Outcome] = []
        for start in range(0, len(cases), TABLES_KEPT):
            staged: Any = cases[start : start + TABLES_KEPT]
            for stage in (self._scenario, _tabulated, self._run):
                staged = [each if isinstance(each, Outcome) else _or_failure(stage, each) for each in staged]
            outcomes += staged
        return outcomes

    def _scenario(self, case: Case) -> Scenario:
        scenario = self._sources[case.scenario].changed(case.changes).scenario
        if scenario.inputs:
            return scenario.model_copy(update={"inputs": self._places[scenario.inputs]})
        return scenario

    def _run(self, scenario: Scenario) -> Outcome:
        setup = self._builder.build(scenario)
        record = self._builder.run_in_memory(setup, setup.judge.channels)
        score = setup.judge.score(record, scenario, conduct_of(setup, record))
        monitors = [finding.name for finding in score.findings if finding.name in MONITORS]
        monitors += [ALIVE] * (setup.sim.status == SILENT_ECU)
        return Outcome(
            verdict=score.verdict,
            reason=next(iter(score.reasons), ""),
            failed=setup.sim.status == CONTROLLER_FAILED,
            metrics=score.metrics,
            simulated_s=record.rows / round(1 / TICK_S),
            shortfall=sum(shortfall(criterion) for criterion in score.criteria if not criterion.passed),
            monitors=list(dict.fromkeys(monitors)),
            nearest=nearest_to_failing(score.criteria, scenario),
        )


def for_workers(job: Job) -> bytes:
    try:
        return cloudpickle.dumps(functools.partial(CaseRunner, job))
    except (pickle.PicklingError, TypeError, ValueError) as error:
        raise InputError(f"The controller cannot be sent to a worker: {error}. Name its file.") from error


def load_tick() -> None:
    """Before any worker starts, so that it is compiled at most once."""
    without_controller(load_source("abs-stop").changed({"duration_s": TICK_S}).scenario, ["time_s"])


def _tabulated(scenario: Scenario) -> Scenario:
    with contextlib.suppress(InputError):  # the builder gives the better message
        tabulate(scenario.tire, scenario.rear_tire, scenario.vehicle.rolling_resistance)
    return scenario


def _or_failure(step: Callable[[Any], Made], given: object) -> Made | Outcome:
    try:
        return step(given)
    except InputError as error:  # values that are each valid may contradict each other
        return Outcome.of_failure(str(error))


def nearest_to_failing(criteria: Iterable[Criterion], scenario: Scenario) -> tuple[float, str]:
    """The least room that a criterion has left, as a share of its limit, and that criterion's name."""
    of_validity = {limit.name or limit.metric for limit in scenario.criteria if limit.validity}
    margins = (
        (side * (limit - each.value) / abs(limit), each.name)
        for each in criteria
        if each.value is not None and each.name not in of_validity
        for side, limit in ((-1, each.min), (1, each.max))
        if limit
    )
    return min(margins, default=(math.inf, ""))


def shortfall(criterion: Criterion) -> float:
    """It levels off, so that one wild run does not outweigh all others."""
    value, low, high = criterion.value, criterion.min, criterion.max
    limit = low if value is not None and low is not None and value < low else high
    return 1.0 if value is None or limit is None else math.log1p(abs(value - limit) / (abs(limit) or 1))
