"""The search for a calibration where each run counts: a surrogate model chooses every next one."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from hil.errors import InputError
from hil.tuning.axes import rounded
from hil.tuning.plan import Plan
from hil.tuning.search import BROKEN_COST, Bounds, Calibration, Search
from hil.tuning.surrogate import Floats, Surrogate

USUAL_RUNS, MAX_RUNS, MAX_PARAMETERS = 150, 1000, 20
HELD_OUT_SHARE, LEAST_HELD_OUT = 0.25, 6  # of the runs; pairs
CONDITIONS = 6  # at least; new conditions in each run would hide a calibration's effect
SPREAD_SHARE = 0.35  # of the search is spread over the whole of the bounds
FIRST_STEP, LAST_STEP = 0.5, 0.12  # from the best so far, as shares of each range
MOVED_SHARES = 0.15, 0.7
CANDIDATES, REFIT_RUNS = 1000, 10
CURIOSITY = 1.0  # standard deviations in favour of a candidate
NEAR_BEST = 0.05  # costs further above their condition's best count only by their logarithm
WIDE_RATIO = 10  # bounds so far apart are searched on a logarithmic scale


def held_out_samples(plan: Plan, runs: int) -> int:
    return max(round(HELD_OUT_SHARE * runs / 2 / plan.points), math.ceil(LEAST_HELD_OUT / plan.points))


def check_budget(plan: Plan, bounds: Bounds, runs: int) -> None:
    if len(bounds) > MAX_PARAMETERS:
        raise InputError(f"{len(bounds):,} parameters are too many. Name up to {MAX_PARAMETERS} with --vary.")
    searching = runs - 2 * plan.points * held_out_samples(plan, runs)
    if runs > MAX_RUNS or searching < 2 * max(plan.points + CONDITIONS, len(bounds) + 1):
        raise InputError(
            f"--runs {runs}: give at most {MAX_RUNS:,}, and enough for {len(bounds)} parameters "
            f"in {plan.points} conditions, such as {6 * plan.points + 4 * len(bounds) + 40}."
        )


class ShortSearch(Search):
    """Each run tries a new calibration in the next of a few conditions. A resumed job retraces them."""

    def best_within(self, start: Calibration, bounds: Bounds, runs: int) -> Calibration:
        plan, seed = self._plan, (self._plan.conditions.seed or 0) % 2**32
        cases, random = self.new_conditions(math.ceil(CONDITIONS / plan.points)), np.random.default_rng(seed)
        spread_runs = max(round(SPREAD_SHARE * runs), len(cases))
        spread = qmc.LatinHypercube(len(bounds), seed=seed).random(spread_runs)
        first = [_share(start[name], *ends) for name, ends in bounds.items()]
        points = [np.array(first), *spread]
        costs: list[float] = []

        def calibration(point: Floats) -> Calibration:
            shares = zip(bounds.items(), point.tolist(), strict=True)
            return {**start} | {name: _value(share, *ends) for (name, ends), share in shares}

        with threadpool_limits(1):  # spinning threads would disturb the next run
            for number, case in zip(range(runs), itertools.cycle(cases)):
                if (guided := number - 1 - len(spread)) >= 0:
                    model = _model(points, costs, len(cases))
                    if guided % REFIT_RUNS == 0:
                        shape = model.fitted()
                    step = FIRST_STEP * (LAST_STEP / FIRST_STEP) ** (guided / (runs - len(spread)))
                    near = _likely_best(model, points, shape) + _steps(random, step, len(bounds))
                    mean, deviation = model.predict(near := np.clip(near, 0, 1), shape)
                    points.append(near[np.argmin(mean - CURIOSITY * deviation)])
                (outcomes,) = self.run([calibration(points[number])], [case])
                costs.append(self.cost(outcomes, [case]))
            model = _model(points, costs, len(cases))
            return calibration(_likely_best(model, points, model.fitted()))


def _model(points: Sequence[Floats], costs: Sequence[float], count: int) -> Surrogate:
    """An unfinished run gets the worst cost of the others, so that it does not hide their differences."""
    conditions, excess = np.arange(len(costs)) % count, np.array(costs)
    is_broken = excess >= BROKEN_COST
    for condition in range(count):
        excess[conditions == condition] -= excess[conditions == condition].min()
    excess[is_broken] = excess[~is_broken].max(initial=1)
    return Surrogate(np.array(points), conditions, np.log(excess + NEAR_BEST))


def _likely_best(model: Surrogate, points: Sequence[Floats], shape: Floats) -> Floats:
    """Chosen by the model, because the best single run is partly luck."""
    mean, deviation = model.predict(np.array(points), shape)
    return points[int(np.argmin(mean + deviation))]


def _steps(random: np.random.Generator, size: float, dimensions: int) -> Floats:
    """Each moves only some of the parameters, because a step in all of them is seldom a gain."""
    moves = random.random((CANDIDATES, dimensions)) < random.uniform(*MOVED_SHARES, (CANDIDATES, 1))
    return moves * random.normal(0, size, moves.shape)


def _is_wide(low: float, high: float) -> bool:
    return 0 < WIDE_RATIO * low <= high


def _share(value: float, low: float, high: float) -> float:
    value, scale = min(max(value, low), high), math.log if _is_wide(low, high) else float
    return (scale(value) - scale(low)) / (scale(high) - scale(low))


def _value(share: float, low: float, high: float) -> float:
    value = low * (high / low) ** share if _is_wide(low, high) else low + share * (high - low)
    return rounded(value, low, high)
