"""The search for a calibration, with CMA-ES. It is repeatable, so a resumed job retraces it."""

import math
import statistics
from collections.abc import Mapping, Sequence

import numpy as np
from cmaes import CMA

from hil.tuning.axes import rounded
from hil.tuning.batch import Batch
from hil.tuning.case import Case, Outcome
from hil.tuning.plan import Plan, metrics_of

Calibration = Mapping[str, float]
Bounds = Mapping[str, tuple[float, float]]

FIRST_STEP = 0.2  # as a share of each parameter's range
FINALISTS, SELECTION_SAMPLES, HELD_OUT_SAMPLES = 4, 6, 12
# Costs are logarithms of the metric, so 0.01 is 1% of it in that run.
FAILURE_COST, SHORTFALL_COST, BROKEN_COST = 0.2, 0.2, 20.0
NEARLY_ZERO = 1e-3


def logarithm(value: float) -> float:
    """Gives short and long stops the same weight, and is defined through zero."""
    return math.asinh(value / NEARLY_ZERO)


def population(bounds: Bounds) -> int:
    return 4 + int(3 * math.log(max(len(bounds), 2)))


class Search:
    """Each step draws conditions that no earlier step has seen, so the search cannot overfit to them."""

    def __init__(self, plan: Plan, batch: Batch) -> None:
        self._plan, self._batch, self._worse = plan, batch, plan.worse
        self._scored = {name for name, r in plan.sources.items() if plan.metric in metrics_of(r.scenario)}
        self._next_sample = self.runs = self.broken = 0
        self.first_breakage = ""

    def new_conditions(self, samples: int) -> list[Case]:
        first, points = self._next_sample, self._plan.points
        self._next_sample += samples * points
        return [self._plan.case(sample % points, sample) for sample in range(first, self._next_sample)]

    def run(self, calibrations: Sequence[Calibration], conditions: Sequence[Case]) -> list[list[Outcome]]:
        """For each calibration, its outcome in each condition."""
        first, count = self.runs, len(calibrations)
        self.runs += count * len(conditions)

        def case(number: int) -> Case:
            condition, calibration = divmod(number - first, count)
            scenario, changes = conditions[condition]
            return Case(scenario, {**changes, "controller": calibrations[calibration]})

        outcomes = list(self._batch.run(range(first, self.runs), case))
        reasons = [outcome.reason for outcome in outcomes if outcome.failed]
        self.broken += len(reasons)
        self.first_breakage = self.first_breakage or next(iter(reasons), "")
        return [outcomes[index::count] for index in range(count)]

    def cost(self, outcomes: Sequence[Outcome], conditions: Sequence[Case]) -> float:
        costs = []
        for outcome, condition in zip(outcomes, conditions, strict=True):
            value = outcome.metrics.get(self._plan.metric) if condition.scenario in self._scored else 0.0
            if value is None or outcome.failed:
                costs.append(BROKEN_COST + logarithm(1 / NEARLY_ZERO))
            else:
                penalty = (outcome.verdict != "pass") * FAILURE_COST + SHORTFALL_COST * outcome.shortfall
                costs.append(self._worse * logarithm(value) + penalty)
        return statistics.fmean(costs)

    def with_effect(self, start: Calibration, bounds: Bounds) -> Bounds:
        """A parameter that changes nothing from one bound to the other would only drift."""
        probes = [{**start, name: bound} for name, ends in bounds.items() for bound in ends]
        usual, *probed = self.run([start, *probes], self.new_conditions(self._plan.rounds))
        return {
            name: bounds[name] for n, name in enumerate(bounds) if probed[2 * n : 2 * n + 2] != [usual] * 2
        }

    def best(self, start: Calibration, bounds: Bounds, generations: int) -> Calibration:
        def calibration(shares: Sequence[float]) -> Calibration:
            return {**start} | {
                name: rounded(low + share * (high - low), low, high)
                for (name, (low, high)), share in zip(bounds.items(), shares, strict=False)
            }

        shares = [(start[name] - low) / (high - low) for name, (low, high) in bounds.items()]
        mean = np.clip([*shares, 0.5][: max(len(shares), 2)], 0, 1)  # CMA needs two dimensions
        seed = (self._plan.conditions.seed or 0) % 2**32
        optimiser = CMA(mean, FIRST_STEP, seed=seed, population_size=population(bounds))
        means = []
        for _ in range(generations):
            points = [optimiser.ask() for _ in range(optimiser.population_size)]
            conditions = self.new_conditions(self._plan.conditions.samples)
            outcomes = self.run([calibration(point) for point in points], conditions)
            # A point out of bounds runs at the bound, and pays for the distance.
            costs = [
                self.cost(each, conditions) + 0.1 * np.sum((point - np.clip(point, 0, 1)) ** 2)
                for point, each in zip(points, outcomes, strict=True)
            ]
            optimiser.tell(list(zip(points, costs, strict=True)))
            means.append(optimiser.mean.copy())

        # The mean wanders with the conditions, so averages over its last steps compete too.
        finalists = [calibration(np.mean(means[-(3**n) :], axis=0)) for n in range(FINALISTS)]
        conditions = self.new_conditions(SELECTION_SAMPLES)
        costs = [self.cost(outcomes, conditions) for outcomes in self.run(finalists, conditions)]
        return finalists[costs.index(min(costs))]


def most_runs(plan: Plan, bounds: Bounds, generations: int) -> int:
    searching = generations * population(bounds) * plan.conditions.samples
    probing = plan.rounds * (1 + 2 * len(bounds))
    judging = FINALISTS * SELECTION_SAMPLES + 2 * HELD_OUT_SAMPLES
    return plan.points * (probing + searching + judging)
