"""Runs cases in memory, through the same assembly, tick and verdict as `hil run`."""

import math
from pathlib import Path

from hil.errors import InputError
from hil.jit.spares import Spares
from hil.loop.tick import CONTROLLER_FAILED
from hil.quantities import TICK_S
from hil.results.provenance import versions
from hil.results.summary import Criterion
from hil.rig import NONE
from hil.scenarios.assembly import assemble, run_in_memory, without_controller
from hil.scenarios.outcome import invalidities
from hil.scenarios.recipe import load_recipe
from hil.scenarios.scenario import Scenario
from hil.scenarios.verdict import channels_to_score, score
from hil.tuning.case import Case, Outcome
from hil.tuning.job import Job, lockstep_rig


class Trials:
    def __init__(self, job: Job, spare_folder: Path) -> None:
        if job.version != versions()["hil"]:
            raise InputError(f"It has hil {versions()['hil']}. Install version {job.version} there.")
        self._recipes, self._places = job.recipes, job.placed_files(spare_folder)
        self._spares = Spares()
        self._rig = lockstep_rig(
            {
                key: self._places[value] if isinstance(value, Path) else value
                for key, value in job.rig_options.items()
            }
        )

    def run(self, case: Case) -> Outcome:
        try:
            scenario = self._recipes[case.scenario].changed(case.changes).scenario
            if scenario.inputs:
                scenario = scenario.model_copy(update={"inputs": self._places[scenario.inputs]})
            return self._run(scenario)
        except InputError as error:  # values that are good alone may clash together
            return Outcome.of_failure(str(error))

    def _run(self, scenario: Scenario) -> Outcome:
        layout, controller, node = self._rig.wire(scenario, self._spares)
        bench = assemble(scenario, layout, has_ecu=controller != NONE, supply=self._spares)
        record = run_in_memory(bench, node, channels_to_score(scenario), self._spares)
        verdict, reasons, criteria, metrics = score(record, scenario)
        causes = invalidities(bench, node, layout, scenario, is_paced=False)
        if layout.checksum_failure:  # only a new port forgets it
            self._spares = Spares()
        return Outcome(
            verdict="invalid" if causes else verdict,
            reason=next(iter(causes or reasons), ""),
            failed=bench.status == CONTROLLER_FAILED,
            metrics=metrics,
            simulated_s=record.rows / round(1 / TICK_S),
            shortfall=sum(_shortfall(criterion) for criterion in criteria if not criterion.passed),
        )


def load_tick() -> None:
    """Before any worker starts, so that it is compiled at most once."""
    without_controller(load_recipe("abs-stop").changed({"duration_s": TICK_S}).scenario, ["time_s"])


def _shortfall(criterion: Criterion) -> float:
    """It levels off, so that one wild run does not outweigh all others."""
    value, low, high = criterion.value, criterion.min, criterion.max
    limit = low if value is not None and low is not None and value < low else high
    return 1.0 if value is None or limit is None else math.log1p(abs(value - limit) / (abs(limit) or 1))
