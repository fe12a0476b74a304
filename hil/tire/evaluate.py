"""A tire's steady forces at any number of points, with the signs of a .tir file."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hil.jit import Lanes, cos, entry, kernel, lanes, maximum, sin
from hil.tire.factors import Factors
from hil.tire.forms.polynomial import polynomial_factors
from hil.tire.forms.table import table_factors
from hil.tire.forms.tir import tir_factors
from hil.tire.formula import LAST_KNEE, Grip
from hil.tire.model import model_of, rolling_of
from hil.tire.settings import Tire
from hil.tire.steady import Contact, aligning_nm, overturning_nm, rolling_nm, steady_forces

CHUNK = 8192  # points at a time, which stay in the processor's cache


class TireForces(NamedTuple):
    """In N and N·m."""

    Fx: Lanes
    Fy: Lanes
    Mz: Lanes
    Mx: Lanes
    My: Lanes  # at the file's reference speed


def evaluate_tire(
    tire: Tire,
    Fz: ArrayLike,
    kappa: ArrayLike = 0.0,
    alpha: ArrayLike = 0.0,
    gamma: ArrayLike = 0.0,
    pressure: ArrayLike | None = None,
    *,
    compiled: bool = True,
) -> TireForces:
    """Takes N, rad and Pa, in arrays that broadcast. With `compiled=False` it runs exactly, on NumPy."""
    given = (Fz, kappa, alpha, gamma, tire.pressure_pa if pressure is None else pressure)
    arrays = np.broadcast_arrays(*(np.asarray(values, float) for values in given))
    shape, size = arrays[0].shape, arrays[0].size
    columns, results = [array.reshape(-1) for array in arrays], np.empty((5, size))
    model, points, forces = model_of(tire), np.zeros((5, CHUNK)), np.empty((4, CHUNK))
    with np.errstate(all="ignore"):
        for start in range(0, size, CHUNK):
            count = min(CHUNK, size - start)
            points[:, :count] = [column[start : start + count] for column in columns]
            load_n, slip, alpha_rad, camber_rad, pressure_pa = points[:, :count]
            np.maximum(load_n, 0, out=load_n)
            if compiled:
                _COMPILED[model.factors](model.coefficients, points, forces, count)
            else:
                factors = model.factors(model.coefficients, load_n, camber_rad, pressure_pa)
                forces[:, :count] = on_dry_road(factors, load_n, slip, alpha_rad)
            running = rolling_of(tire, load_n, camber_rad, pressure_pa)
            chunk = results[:, start : start + count]
            chunk[:4] = forces[:, :count]
            chunk[4] = -rolling_nm(running, load_n, chunk[0], tire.coefficients.get("LONGVL", 0.0))
            chunk[:, np.isnan(points[:, :count]).any(axis=0)] = math.nan
    return TireForces(*results.reshape(5, *shape))


@kernel
def dry_contact(load_n: Lanes, slip: Lanes, alpha_rad: Lanes) -> tuple[Contact, Grip]:
    zero, tangent = 0.0 * load_n, sin(alpha_rad) / maximum(abs(cos(alpha_rad)), 1e-9)
    return Contact(load_n, slip, -alpha_rad, -tangent), Grip(zero + 1.0, zero + 1.0, zero + 1.0, zero)


@kernel
def on_dry_road(
    f: Factors, load_n: Lanes, slip: Lanes, alpha_rad: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Fx, Fy, Mz and Mx."""
    contact, dry = dry_contact(load_n, slip, alpha_rad)
    knee = LAST_KNEE * dry.height
    now = steady_forces(f, contact, dry, knee, knee, math.inf)
    mz_nm = aligning_nm(f, contact, now, dry, knee)
    return now.fx_n, now.fy_n, mz_nm, overturning_nm(f.overturning, load_n, now.fy_n)


@kernel
def _four(points: Any, row: int, at: int) -> Lanes:
    return lanes(points[row, at], points[row, at + 1], points[row, at + 2], points[row, at + 3])


@kernel
def _store(f: Factors, points: Any, forces: Any, at: int) -> None:
    results = on_dry_road(f, _four(points, 0, at), _four(points, 1, at), _four(points, 2, at))
    for row in range(4):
        for lane in range(4):
            forces[row, at + lane] = results[row][lane]


# One entry for each form: a function that is passed as an argument would miss the cache.
@entry
def _of_tir(p: Any, points: Any, forces: Any, count: int) -> None:
    for at in range(0, count, 4):
        f = tir_factors(p, _four(points, 0, at), _four(points, 3, at), _four(points, 4, at))
        _store(f, points, forces, at)


@entry
def _of_polynomials(p: Any, points: Any, forces: Any, count: int) -> None:
    for at in range(0, count, 4):
        f = polynomial_factors(p, _four(points, 0, at), _four(points, 3, at), _four(points, 4, at))
        _store(f, points, forces, at)


@entry
def _of_table(p: Any, points: Any, forces: Any, count: int) -> None:
    for at in range(0, count, 4):
        f = table_factors(p, _four(points, 0, at), _four(points, 3, at), _four(points, 4, at))
        _store(f, points, forces, at)


_COMPILED: dict[Any, Any] = {
    tir_factors: _of_tir,
    polynomial_factors: _of_polynomials,
    table_factors: _of_table,
}
