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
from hil.tire.formula import LAST_KNEE, PEAK_PHASE_RAD, Curve
from hil.tire.settings import Tire

USUAL_RELAXATION_M = (0.2, 0.5)
RELAXATION_RANGE_M = (0.02, 3.0)
_PEAK_STEPS, _MOST_ITERATIONS = 2**16, 30
_PEAK_STEP = LAST_KNEE / _PEAK_STEPS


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


@functools.lru_cache(maxsize=64)
def nominal_factors(tire: Tire, camber_rad: float) -> Factors:
    """At the nominal load. They are scalars, on which NumPy is several times as fast."""
    return factors_of(tire, np.float64(tire.nominal_load_n), np.float64(camber_rad))  # type: ignore[arg-type]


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
    """The size of the slip at the later of the two peaks, to the middle of a step; at most LAST_KNEE."""
    sides = np.array([-1.0, 1.0]).reshape(2, *[1] * np.ndim(curve.b))
    e = np.minimum(curve.e + sides * curve.e_skew, np.ones(np.shape(curve.c)))
    with np.errstate(all="ignore"):
        bx = _peak_bx(e.tobytes(), np.full_like(e, curve.c).tobytes()).reshape(e.shape)
        slip = np.where(curve.b > 0, bx / curve.b - sides * curve.sh, LAST_KNEE)
    steps = np.maximum(np.fmin(np.maximum(*slip) / _PEAK_STEP, _PEAK_STEPS - 1), 0)
    return (np.floor(steps) + 0.5) * _PEAK_STEP


@functools.lru_cache(maxsize=4)  # a change of grip or stiffness leaves E and C as they were
def _peak_bx(each_e: bytes, each_c: bytes) -> Lanes:
    """Newton's method on B·x − E·(B·x − atan(B·x)), always from one side."""
    e, c = np.frombuffer(each_e), np.frombuffer(each_c)
    bx = bent = np.tan(PEAK_PHASE_RAD / np.maximum(c, 1.0))
    for _ in range(_MOST_ITERATIONS):
        change = (bent - (1 - e) * bx - e * np.arctan(bx)) / (1 - e + e / (1 + bx * bx))
        bx = bx + change
        if not (np.abs(change) > 1e-7 * bx).any():
            break
    return bx
