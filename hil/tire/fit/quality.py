"""How well a fit predicts rows that it never saw, and what its data leave open."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hil.jit import Lanes
from hil.tire.evaluate import evaluate_tire
from hil.tire.fit.data import SLIP_OF, Rows
from hil.tire.fit.parameters import PARAMETERS, covered
from hil.tire.fit.solver import Solver, robust_sigma
from hil.tire.model import factors_of, peak_slip
from hil.tire.settings import Tire

REGIONS = ("origin", "peak", "tail", "combined")
ORIGIN_ENDS, TAIL_BEGINS = 0.3, 1.5  # in peak slips
OUTLIER_SIGMAS, LEAST_OUTLIER = 5.0, 0.1  # the second is a share of the peak
MAX_DOUBT = 0.5  # a standard error over the spread among real tires
POOR_PERCENT = 8.0

_WITHOUT = {
    "load": "one load only, so the change with load is assumed",
    "camber": "one camber only, so camber has no effect",
    "sides": "slip to one side only, so the other side mirrors it",
}


class Errors(NamedTuple):
    """One output's RMS errors as a percentage of its peak, outliers aside."""

    percent: dict[str, float]  # by region; a region without rows is absent
    rows: int
    outliers: int

    def __str__(self) -> str:
        regions = ", ".join(f"{region} {value:.2f}%" for region, value in self.percent.items())
        return f"{regions} ({self.rows} rows, {self.outliers} of them outliers)"


def errors_of(tire: Tire, rows: Rows, output: str) -> Errors:
    rows = rows.having(output)
    if not len(rows.Fz):
        return Errors({}, 0, 0)
    predicted = getattr(evaluate_tire(tire, *rows[:5], compiled=False), output)
    reach, peak = _reach(tire, rows, output)
    scale = np.abs(predicted).max() + 1e-9 if output == "Mz" else peak
    errors = (predicted - getattr(rows, output)) / scale
    is_outlier = np.abs(errors) > max(OUTLIER_SIGMAS * robust_sigma(errors), LEAST_OUTLIER)
    place = np.where(rows.is_pure(output), np.digitize(reach, [ORIGIN_ENDS, TAIL_BEGINS]), 3)
    groups = {region: errors[(place == index) & ~is_outlier] for index, region in enumerate(REGIONS)}
    percent = {name: 100 * float(np.sqrt(np.mean(group**2))) for name, group in groups.items() if len(group)}
    return Errors(percent, len(errors), int(is_outlier.sum()))


def _reach(tire: Tire, rows: Rows, output: str) -> tuple[Lanes, Lanes]:
    """Each row's slip over the slip at the peak (or where the curve levels out), and the peak force."""
    loads_n = np.linspace(rows.Fz.min(), rows.Fz.max(), 16)
    factors = factors_of(tire, loads_n, np.zeros(16))
    curve = factors.x if output == "Fx" else factors.y
    at_peak = np.minimum(peak_slip(curve), 4 / (np.abs(curve.b * curve.c) + 1e-9))
    slip = np.abs(getattr(rows, SLIP_OF[output]))
    return slip / np.interp(rows.Fz, loads_n, at_peak), np.interp(rows.Fz, loads_n, curve.mu) * rows.Fz


def gaps(rows: Rows, outputs: list[str]) -> Iterator[str]:
    cover = {output: covered(rows.having(output), output) for output in outputs}
    for need, consequence in _WITHOUT.items():
        if lacking := [output for output in outputs if need not in cover[output]]:
            yield f"The data of {', '.join(lacking)} have {consequence}."


def warnings(tire: Tire, solver: Solver, rows: Rows, output: str, errors: Errors) -> Iterator[str]:
    rows = rows.having(output)
    reach = np.percentile(_reach(tire, rows, output)[0], 99)
    if output != "Mz" and reach < TAIL_BEGINS:
        missed = "peak, so the peak and the tail are" if reach < 0.8 else "sliding tail, so a locked wheel is"
        yield f"The data of {output} stop before its {missed} extrapolated."
    if names := [name for name in solver.free[output] if solver.doubt[name] > MAX_DOUBT]:
        yield f"The data do not determine {', '.join(names)}: other values fit as well."
    if names := [name for name in solver.free[output] if _is_at_a_bound(name, getattr(solver.p, name))]:
        yield f"At a bound: {', '.join(names)}."
    if max(errors.percent.values(), default=0) > POOR_PERCENT or errors.outliers > errors.rows / 10:
        yield f"{output} fits poorly. Look at the plots, and check the units and signs."
    if output == "Fy" and "camber" in covered(rows, output):
        leaning = evaluate_tire(tire, tire.nominal_load_n, gamma=[-0.03, 0.03], compiled=False).Fy
        if leaning[1] > leaning[0]:
            yield "Camber pushes this tire away from its lean, which is unusual. Check --signs."


def _is_at_a_bound(name: str, value: float) -> bool:
    return any(abs(value - bound) < 1e-3 * PARAMETERS[name].spread for bound in PARAMETERS[name].bounds)
