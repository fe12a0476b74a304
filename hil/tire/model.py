"""A tire's formulas on NumPy, whatever its form: exact, and with nothing to compile."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hil.jit import Lanes
from hil.tire.factors import Factors, Running
from hil.tire.forms import tir
from hil.tire.forms.polynomial import polynomial_factors, polynomials
from hil.tire.forms.table import rows, table_factors
from hil.tire.formula import LAST_KNEE, PEAK_PHASE_RAD, Curve, phase_at
from hil.tire.settings import Tire

USUAL_RELAXATION_M = (0.2, 0.5)
RELAXATION_RANGE_M = (0.02, 3.0)


class Model(NamedTuple):
    coefficients: Any
    factors: Callable[[Any, Lanes, Lanes, Lanes], Factors]


@functools.lru_cache(maxsize=64)
def model_of(tire: Tire) -> Model:
    if tire.form == "tir":
        return Model(tir.coefficients(tire), tir.tir_factors)
    if tire.form in ("constants", "table"):
        return Model(rows(tire), table_factors)
    return Model(polynomials(tire), polynomial_factors)


def factors_of(tire: Tire, load_n: Lanes, camber_rad: Any) -> Factors:
    model = model_of(tire)
    return model.factors(model.coefficients, load_n, camber_rad, np.asarray(tire.pressure_pa))


def rolling_of(tire: Tire, load_n: Lanes, camber_rad: Any, pressure_pa: Any) -> Running:
    """With only the fields of My filled in."""
    nothing = Running(*np.zeros(len(Running._fields)))
    if not tire.has_rolling_moment:
        return nothing
    return nothing._replace(**tir.rolling(model_of(tire).coefficients, load_n, camber_rad, pressure_pa))


def running_of(tire: Tire, factors: Factors, load_n: Lanes, camber_rad: Any) -> Running:
    own = own_relaxation_m(tire, factors, load_n, camber_rad)
    along_m, across_m = (
        np.clip(usual if length is None else np.abs(length), *RELAXATION_RANGE_M)
        for length, usual in zip(own, USUAL_RELAXATION_M, strict=True)
    )
    return rolling_of(tire, load_n, camber_rad, tire.pressure_pa)._replace(
        peak_slip_x=peak_slip(factors.x),
        peak_slip_y=peak_slip(factors.y),
        relaxation_x_m=along_m,
        relaxation_y_m=across_m,
    )


def own_relaxation_m(tire: Tire, factors: Factors, load_n: Lanes, camber_rad: Any) -> tuple[Any, Any]:
    along_m = across_m = None
    if tire.form == "tir":
        p, pressure_pa = model_of(tire).coefficients, np.asarray(tire.pressure_pa)
        along_m, across_m = tir.relaxation_m(p, factors, load_n, camber_rad, pressure_pa)
    return tire.relaxation_x_m or along_m, tire.relaxation_y_m or across_m


def peak_slip(curve: Curve) -> Lanes:
    """The size of the slip at the later of the two peaks, by bisection; at most LAST_KNEE."""
    sides = np.array([-1.0, 1.0]).reshape(2, *[1] * np.ndim(curve.b))
    slip, step = sides * LAST_KNEE / 2, sides * LAST_KNEE / 4
    for _ in range(16):
        slip = slip + np.where(sides * phase_at(curve, slip) < PEAK_PHASE_RAD, step, -step)
        step = step / 2
    return np.abs(slip).max(axis=0)
