"""Tabulates a front and a rear tire for `Lookup`."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from hil.jit import Lanes, Mask
from hil.tire.forces import ADJUSTED
from hil.tire.formula import Curve
from hil.tire.lookup import CAMBER_STEP_RAD, AtLoad, Grid, flattened
from hil.tire.model import factors_of, running_of
from hil.tire.settings import Tire

LOADS_N = np.geomspace(20, 250_000, 250)  # 4% apart, which keeps forces within 0.05% of the peak
MAX_ROLL_RAD = 0.2
_MOMENTS = ("factors.z.", "factors.upright.", "factors.aligning.", "factors.overturning.")


@functools.lru_cache(maxsize=16)
def grid_of(front: Tire, rear: Tire) -> Grid:
    loads_n = np.union1d(LOADS_N, [*front.loads_n, *rear.loads_n])
    lean_rad = MAX_ROLL_RAD * max(abs(front.camber_per_roll), abs(rear.camber_per_roll))
    cambers_rad = [_cambers_rad(tire, lean_rad) for tire in (front, rear)]
    names, values = _tabulated(front, loads_n, cambers_rad[0])
    values = np.stack([values, values if rear == front else _tabulated(rear, loads_n, cambers_rad[1])[1]])

    firsts, is_adjusted = values[:, :1, :1], np.array([name in ADJUSTED for name in names])
    is_changing = (values != firsts).any(axis=(0, 1, 2)) | (is_adjusted & firsts.any(axis=(0, 1, 2)))
    return Grid(
        loads_n=loads_n,
        first_camber_rad=np.repeat([cambers[0] for cambers in cambers_rad], 2),
        constants=np.repeat(values[:, 0, 0].T, 2, axis=1).copy(),
        changing=np.flatnonzero(is_changing),
        values=np.ascontiguousarray(values[..., is_changing]),
    )


def _cambers_rad(tire: Tire, lean_rad: float) -> Lanes:
    """Whole steps, so that the kink of |γ| falls on a node."""
    if not lean_rad:
        return np.array([tire.camber_rad])
    steps = math.ceil(lean_rad / CAMBER_STEP_RAD) + 1
    middle = round(tire.camber_rad / CAMBER_STEP_RAD)
    return CAMBER_STEP_RAD * np.arange(middle - steps, middle + steps + 1, dtype=float)


def _tabulated(tire: Tire, loads_n: Lanes, cambers_rad: Lanes) -> tuple[list[str], Lanes]:
    """By load, camber and factor. Beyond the range where the curves are sound, they stay as they were."""
    load_n, camber_rad = np.meshgrid(loads_n, cambers_rad, indexing="ij")
    nominal = int(np.abs(loads_n - tire.nominal_load_n).argmin()), len(cambers_rad) // 2
    with np.errstate(all="ignore"):
        factors = factors_of(tire, load_n, camber_rad)
        columns = flattened(AtLoad(factors, running_of(tire, factors, load_n, camber_rad)))
        is_sound = _is_sound(factors.x, nominal) & _is_sound(factors.y, nominal)
    values = np.zeros((*load_n.shape, len(columns)))
    unused = (() if tire.moments else _MOMENTS) + ("factors.upright.",) * (
        not factors.aligning.has_upright.any()
    )
    for place, (name, column) in enumerate(columns.items()):
        if not name.startswith(unused):
            values[..., place] = column
    is_sound &= np.isfinite(values).all(axis=-1)

    rows = _held(is_sound[:, nominal[1]], nominal[0])
    values, is_sound = values[rows], is_sound[rows]
    if not is_sound.all():
        values = np.stack(
            [row[_held(sound, nominal[1])] for row, sound in zip(values, is_sound, strict=True)]
        )
    return list(columns), values if is_sound.all() else np.nan_to_num(values, posinf=0, neginf=0)


def _is_sound(curve: Curve, nominal: tuple[int, int]) -> Mask:
    """Polynomials that were fitted near one load go wrong far from it."""
    mu, slope = curve.mu, curve.b * curve.c * curve.mu
    keeps_its_size = (mu > mu[nominal] / 4) & (slope > slope[nominal] / 100) & (slope < slope[nominal] * 20)
    return keeps_its_size & (np.abs(curve.sv) < mu / 2)


def _held(is_sound: Mask, start: int) -> NDArray[np.int64]:
    """Every index, kept within the sound stretch around `start`."""
    unsound = np.flatnonzero(~is_sound)
    low = unsound[unsound < start].max(initial=-1) + 1
    high = unsound[unsound > start].min(initial=len(is_sound)) - 1
    return np.arange(len(is_sound)).clip(low, high)
