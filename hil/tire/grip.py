"""A tire's key figures on one road, for ideal distances and summaries."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hil.jit import Lanes
from hil.tire.factors import Factors
from hil.tire.forces import ageing
from hil.tire.formula import Curve, Grip, on_road, phase_at
from hil.tire.model import factors_of, nominal_factors, peak_slip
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
    loads_n = load_n[..., np.newaxis]
    x, y = _aged(tire, factors_of(tire, loads_n, np.full_like(loads_n, tire.camber_rad)))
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
    x, _ = _aged(tire, nominal_factors(tire, tire.camber_rad))
    braking = x.mu * np.sin(phase_at(x, -_SLIPS).clip(-math.pi, math.pi)) + x.sv
    return float(braking[-1] / braking.min())


def _aged(tire: Tire, factors: Factors) -> tuple[Curve, Curve]:
    warmer_degc = tire.start_temperature_degc - tire.reference_temperature_degc
    height, stiffness = ageing(tire.thermal * tire.grip_loss_per_degc * warmer_degc, tire.wear)
    x, y = (curve._replace(mu=curve.mu * height, b=curve.b * stiffness) for curve in factors[:2])
    return x, y
