"""A tire's key figures on one road, for ideal distances and summaries."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hil.jit import Lanes
from hil.tire.forces import ageing
from hil.tire.formula import Curve, Grip, on_road
from hil.tire.model import factors_of, peak_slip
from hil.tire.settings import Tire
from hil.tire.surface import DRY, Surface

_SLIPS = np.geomspace(0.005, 1, 400)


class TireGrip(NamedTuple):
    """In braking, at the tire's static camber, pressure, and starting temperature and wear."""

    peak_mu: Lanes
    peak_slip: Lanes
    locked_mu: Lanes
    peak_mu_y: Lanes  # the mean of both directions, as on an axle
    cornering_n_per_rad: Lanes


def grip_of(tire: Tire, load_n: ArrayLike, surface: Surface = DRY) -> TireGrip:
    load_n, road = np.asarray(load_n, float), Grip(*np.array(surface.grip()))
    x, y = _curves(tire, load_n[..., np.newaxis])
    braking = -on_road(x, -_SLIPS, peak_slip(x), road, math.pi)
    left, right = (side * on_road(y, side * _SLIPS, peak_slip(y), road, math.pi) for side in (1, -1))
    slope = (y.b * y.c * y.mu)[..., 0] * road.height * road.slip_scale * (1 - road.plough)
    return TireGrip(
        peak_mu=braking.max(axis=-1),
        peak_slip=_SLIPS[braking.argmax(axis=-1)],
        locked_mu=braking[..., -1],
        peak_mu_y=(left.max(axis=-1) + right.max(axis=-1)) / 2,
        cornering_n_per_rad=slope * load_n,
    )


@functools.lru_cache(64)
def locked_ratio(tire: Tire) -> float:
    """Locked over peak friction, on a dry road at the nominal load. It is 1 where the curve has no peak."""
    grip = grip_of(tire, tire.nominal_load_n)
    return float(grip.locked_mu / grip.peak_mu)


def _curves(tire: Tire, load_n: Lanes) -> tuple[Curve, Curve]:
    factors = factors_of(tire, load_n, np.full_like(load_n, tire.camber_rad))
    warmer_degc = tire.start_temperature_degc - tire.reference_temperature_degc
    height, stiffness = ageing(tire.thermal * tire.grip_loss_per_degc * warmer_degc, tire.wear)
    x, y = (curve._replace(mu=curve.mu * height, b=curve.b * stiffness) for curve in factors[:2])
    return x, y
