"""Tabulates a front and a rear tire for `Lookup`."""

import functools
import itertools
import math

import numpy as np

from hil.jit import Lanes, Mask
from hil.tire.forces import ADJUSTED
from hil.tire.formula import Curve
from hil.tire.lookup import CAMBER_STEP_RAD, FACTOR_NAMES, Grid
from hil.tire.model import factors_of, running_of
from hil.tire.settings import Tire

LOADS_N = np.geomspace(20, 250_000, 250)  # 4% apart, which keeps forces within 0.05% of the peak
MAX_ROLL_RAD = 0.2
TABLES_KEPT = 16
_MOMENTS = ("factors.z.", "factors.upright.", "factors.aligning.", "factors.overturning.")
_IS_ADJUSTED = np.array([name in ADJUSTED for name in FACTOR_NAMES])


@functools.lru_cache(maxsize=TABLES_KEPT)
def grid_of(front: Tire, rear: Tire) -> Grid:
    loads_n = _loads_n(*front.loads_n, *rear.loads_n)
    lean_rad = MAX_ROLL_RAD * max(abs(front.camber_per_roll), abs(rear.camber_per_roll))
    cambers_rad = [_cambers_rad(tire, lean_rad) for tire in (front, rear)]
    tables = [_tabulated(front, loads_n, cambers_rad[0])]
    tables += [_tabulated(rear, loads_n, cambers_rad[1])] if rear != front else []

    is_changing = functools.reduce(np.logical_or, map(_is_changing, tables))
    axles = tables[0], tables[-1]
    return Grid(
        loads_n=loads_n,
        first_camber_rad=np.array([cambers[0] for cambers in cambers_rad]).repeat(2),
        constants=np.array([table[:, 0, 0] for table in axles]).T.repeat(2, axis=1),
        changing=is_changing.nonzero()[0],
        values=np.array([table[is_changing].transpose(1, 2, 0) for table in axles], order="C"),
    )


@functools.lru_cache(maxsize=16)
def _loads_n(*own_n: float) -> Lanes:
    return np.union1d(LOADS_N, own_n)


def _is_changing(table: Lanes) -> Mask:
    return (table != table[:, :1, :1]).any(axis=(1, 2)) | (_IS_ADJUSTED & (table[:, 0, 0] != 0))


def _cambers_rad(tire: Tire, lean_rad: float) -> Lanes:
    """Whole steps, so that the kink of |γ| falls on a node."""
    if not lean_rad:
        return np.array([tire.camber_rad])
    steps = math.ceil(lean_rad / CAMBER_STEP_RAD) + 1
    middle = round(tire.camber_rad / CAMBER_STEP_RAD)
    return CAMBER_STEP_RAD * np.arange(middle - steps, middle + steps + 1, dtype=float)


def _tabulated(tire: Tire, loads_n: Lanes, cambers_rad: Lanes) -> Lanes:
    """By factor, load and camber. Beyond the range where the curves are sound, they stay as they were."""
    load_n, camber_rad = loads_n[:, np.newaxis].repeat(len(cambers_rad), axis=1), cambers_rad.squeeze()[()]
    nominal = int(np.abs(loads_n - tire.nominal_load_n).argmin()), len(cambers_rad) // 2
    with np.errstate(all="ignore"):
        factors = factors_of(tire, load_n, camber_rad)
        groups = (*factors, running_of(tire, factors, load_n, camber_rad))
        is_sound = _is_sound(factors.x, nominal) & _is_sound(factors.y, nominal)
    values, columns = np.zeros((len(FACTOR_NAMES), *load_n.shape)), list(itertools.chain(*groups))
    for place in _used(tire.moments, factors.aligning.has_upright.any()):
        values[place] = columns[place]
    is_sound &= np.isfinite(values).all(axis=0)

    low, high = _sound_stretch(is_sound[:, nominal[1]], nominal[0])
    for row in low + np.flatnonzero(~is_sound[low : high + 1].all(axis=1)):
        _hold(values[:, row], *_sound_stretch(is_sound[row], nominal[1]))
        values[:, row] = np.nan_to_num(values[:, row], posinf=0, neginf=0)
    _hold(values, low, high)
    return values


@functools.cache
def _used(has_moments: bool, has_upright: bool) -> list[int]:
    """The places of the factors that a step reads."""
    unused = _MOMENTS * (not has_moments) + ("factors.upright.",) * (not has_upright)
    return [place for place, name in enumerate(FACTOR_NAMES) if not name.startswith(unused)]


def _is_sound(curve: Curve, nominal: tuple[int, int]) -> Mask:
    """Polynomials that were fitted near one load go wrong far from it."""
    mu, slope = curve.mu, curve.b * curve.c * curve.mu
    keeps_its_size = (mu > mu[nominal] / 4) & (slope > slope[nominal] / 100) & (slope < slope[nominal] * 20)
    return keeps_its_size & (np.abs(curve.sv) < mu / 2)


def _sound_stretch(is_sound: Mask, start: int) -> tuple[int, int]:
    """Its first and last index, around `start`."""
    (unsound,) = (~is_sound).nonzero()
    return unsound[unsound < start].max(initial=-1) + 1, unsound[unsound > start].min(
        initial=len(is_sound)
    ) - 1


def _hold(values: Lanes, low: int, high: int) -> None:
    """Outside those indices of the second axis, each factor keeps its value at the nearer one."""
    values[:, :low], values[:, high + 1 :] = values[:, [low]], values[:, [high]]
