"""The coefficients of a .tir file: PAC2002 or MF 5.2, MF 6.1 and MF 6.2, without turn slip.

The equations are those of Pacejka, Tire and Vehicle Dynamics, chapter 4, as the TNO solver applies them.
Where the file's slip angle appears, the sign changes, because the bench's is its negative.
"""

import math
from typing import Any

import numpy as np

from hil.jit import Lanes, any_lane, atan, cos, exp, kernel, sin, where
from hil.tire.factors import Aligning, Factors, Induced, Overturning, Rule, Weight, general_rule
from hil.tire.formula import TINY, Curve, with_slope
from hil.tire.names import TIR_DEFAULTS, TIR_NAMES, struct_of
from hil.tire.settings import Tire

Coefficients = struct_of("Coefficients", __name__, dict.fromkeys(TIR_NAMES, float))


def coefficients(tire: Tire) -> Any:
    return Coefficients(**TIR_DEFAULTS | tire.coefficients)


@kernel
def has_weights(p: Any) -> bool:
    return p.RBX1 * p.RCX1 * p.RBY1 * p.RCY1 != 0.0


@kernel
def changes(p: Any, load_n: Lanes, pressure_pa: Lanes) -> tuple[Lanes, Lanes]:
    """dfz and dpi."""
    per_pa = 1.0 / p.NOMPRES if p.NOMPRES else 0.0
    return load_n / (p.FNOMIN * p.LFZO) - 1.0, (pressure_pa - p.NOMPRES) * per_pa


@kernel
def longitudinal(p: Any, dfz: Lanes, camber_rad: Lanes, dpi: Lanes) -> Curve:
    g = camber_rad * p.LGAX
    e = (p.PEX1 + (p.PEX2 + p.PEX3 * dfz) * dfz) * p.LEX
    return with_slope(
        (p.PKX1 + p.PKX2 * dfz) * exp(p.PKX3 * dfz) * ((1.0 + (p.PPX1 + p.PPX2 * dpi) * dpi) * p.LKX),
        p.PCX1 * p.LCX,
        (p.PDX1 + p.PDX2 * dfz) * ((1.0 + (p.PPX3 + p.PPX4 * dpi) * dpi) * p.LMUX) * (1.0 - p.PDX3 * g * g),
        e,
        -e * p.PEX4,
        (p.PHX1 + p.PHX2 * dfz) * p.LHX,
        (p.PVX1 + p.PVX2 * dfz) * (p.LVX * p.LMUX),
    )


@kernel
def _mu_y(p: Any, dfz: Lanes, g: Lanes, dpi: Lanes) -> Lanes:
    return (p.PDY1 + p.PDY2 * dfz) * ((1.0 + (p.PPY3 + p.PPY4 * dpi) * dpi) * p.LMUY) * (1.0 - p.PDY3 * g * g)


@kernel
def lateral(p: Any, dfz: Lanes, camber_rad: Lanes, dpi: Lanes) -> Curve:
    g, load = camber_rad * p.LGAY, 1.0 + dfz + 1e-12
    peak_load = (p.PKY2 + p.PKY5 * g * g) * (1.0 + p.PPY2 * dpi) + TINY
    slope = p.PKY1 * p.LKY * (1.0 + p.PPY1 * dpi) * (1.0 - p.PKY3 * abs(g))
    slope = slope * sin(p.PKY4 * atan(load / peak_load)) / load
    thrust = (p.PVY3 + p.PVY4 * dfz) * g * (p.LKYC * p.LMUY)
    if p.FITTYP > 60:
        camber_force = (p.PKY6 + p.PKY7 * dfz) * (1.0 + p.PPY5 * dpi) * p.LKYC * g
        camber_shift = (camber_force - thrust) * slope / (slope * slope + TINY)
    else:
        camber_shift = p.PHY3 * p.LKYC * g
    e = (p.PEY1 + p.PEY2 * dfz) * p.LEY
    return with_slope(
        -slope,
        p.PCY1 * p.LCY,
        _mu_y(p, dfz, g, dpi),
        e * (1.0 + p.PEY5 * g * g),
        e * (p.PEY3 + p.PEY4 * g),
        -((p.PHY1 + p.PHY2 * dfz) * p.LHY + camber_shift),
        (p.PVY1 + p.PVY2 * dfz) * (p.LVY * p.LMUY) + thrust,
    )


@kernel
def weights(p: Any, dfz: Lanes, g: Lanes, dpi: Lanes) -> tuple[Weight, Weight, Induced]:
    b_x, b_y = (p.RBX1 + p.RBX3 * g * g) * p.LXAL, (p.RBY1 + p.RBY4 * g * g) * p.LYKA
    induced_mu = _mu_y(p, dfz, g * p.LGAY, dpi) * (p.RVY1 + p.RVY2 * dfz + p.RVY3 * g) * p.LVYKA
    return (
        Weight(b_x, p.RBX2, 0.0, p.RCX1, p.REX1 + p.REX2 * dfz, -p.RHX1),  # type: ignore[arg-type]
        Weight(b_y, p.RBY2, -p.RBY3, p.RCY1, p.REY1 + p.REY2 * dfz, p.RHY1 + p.RHY2 * dfz),
        Induced(induced_mu, p.RVY4, p.RVY5, p.RVY6),
    )


@kernel
def aligning(p: Any, x: Curve, y: Curve, dfz: Lanes, camber_rad: Lanes, dpi: Lanes) -> Aligning:
    g, radius_m, sharpness = camber_rad * p.LGAZ, p.UNLOADED_RADIUS, p.LKY / (p.LMUY + TINY)
    slope = y.b * y.c * y.mu
    per_slope = slope / (slope * slope + TINY)
    trail_m = (p.QDZ1 + p.QDZ2 * dfz) * (1.0 + dfz) * (radius_m * p.LTR * p.LFZO)
    e = p.QEZ1 + (p.QEZ2 + p.QEZ3 * dfz) * dfz
    by_camber = (p.QDZ8 + p.QDZ9 * dfz) * (1.0 + p.PPZ2 * dpi) + (p.QDZ10 + p.QDZ11 * dfz) * abs(g)
    return Aligning(
        trail_m * (1.0 - p.PPZ1 * dpi) * (1.0 + (p.QDZ3 + p.QDZ4 * g) * g),
        (p.QBZ1 + (p.QBZ2 + p.QBZ3 * dfz) * dfz) * (1.0 + p.QBZ4 * g + p.QBZ5 * abs(g)) * sharpness,
        p.QCZ1,
        e,
        -e * (p.QEZ4 + p.QEZ5 * g) * (2.0 / math.pi),
        -(p.QHZ1 + p.QHZ2 * dfz + (p.QHZ3 + p.QHZ4 * dfz) * g),
        ((p.QDZ6 + p.QDZ7 * dfz) * p.LRES + by_camber * g * p.LKZC) * (radius_m * p.LMUY),
        p.QBZ9 * sharpness - p.QBZ10 * math.copysign(1.0, p.PDY1) * y.b * y.c,
        y.sh + y.sv * per_slope,
        (p.SSZ1 + (p.SSZ3 + p.SSZ4 * dfz) * camber_rad) * (radius_m * p.LS),
        p.SSZ2 * radius_m * p.LS / p.FNOMIN,
        x.b * x.c * x.mu * per_slope,
        where(abs(camber_rad) > 0.0, 1.0 if p.FITTYP > 60 else 0.0, 0.0),
    )


@kernel
def overturning(p: Any, load_n: Lanes, g: Lanes, dpi: Lanes) -> Overturning:
    load, scale_m = load_n / p.FNOMIN, p.UNLOADED_RADIUS * p.LMX
    by_camber = p.QSX10 * atan(p.QSX11 * load) - p.QSX2 * (1.0 + p.PPMX1 * dpi) - p.QSX12 * abs(g)
    return Overturning(
        scale_m * (p.QSX1 * p.LVMX + by_camber * g),
        scale_m * p.QSX4 * cos(p.QSX5 * atan(p.QSX6 * p.QSX6 * load * load)),
        p.QSX7 * g,
        p.QSX8,
        p.QSX9 / p.FNOMIN,
        scale_m * (p.QSX3 * load + p.QSX13 + p.QSX14 * abs(g)),
    )


@kernel
def tir_factors(p: Any, load_n: Lanes, camber_rad: Lanes, pressure_pa: Lanes) -> Factors:
    dfz, dpi = changes(p, load_n, pressure_pa)
    o = 0.0 * load_n
    x, y = longitudinal(p, dfz, camber_rad, dpi), lateral(p, dfz, camber_rad, dpi)
    weight_x, weight_y, induced = weights(p, dfz, camber_rad, dpi)
    return Factors(
        x,
        y,
        Rule(o + 1.0, o, o) if has_weights(p) else general_rule(x, y, o),
        weight_x,
        weight_y,
        induced,
        Curve(o, o, o, o, o, o, o),
        lateral(p, dfz, o, dpi) if any_lane(abs(camber_rad) > 0.0) else y,
        aligning(p, x, y, dfz, camber_rad, dpi),
        overturning(p, load_n, camber_rad, dpi),
    )


def rolling(p: Any, load_n: Lanes, camber_rad: Lanes, pressure_pa: Lanes) -> dict[str, Any]:
    """The rolling fields of `Running`."""
    load, scale_m = np.maximum(load_n / p.FNOMIN, 1e-9), p.UNLOADED_RADIUS * p.LMY
    if p.FITTYP > 60:
        scale_m = scale_m * load ** (p.QSY7 - 1) * (1 + changes(p, load_n, pressure_pa)[1]) ** p.QSY8
    per_mps = 1 / p.LONGVL if p.LONGVL else 0.0
    return {
        "rolling_m": scale_m * (p.QSY1 + (p.QSY5 + p.QSY6 * load) * camber_rad**2),
        "rolling_per_n": scale_m * (p.QSY2 / p.FNOMIN),
        "rolling_per_mps": scale_m * (p.QSY3 * per_mps),
        "rolling_per_mps4": scale_m * (p.QSY4 * per_mps**4),
    }


def relaxation_m(p: Any, f: Factors, load_n: Lanes, g: Lanes, pressure_pa: Lanes) -> tuple[Any, Any]:
    """Along and across, from MF 5.2's terms or the carcass's stiffness. None where the file has neither."""
    dfz, dpi = changes(p, load_n, pressure_pa)
    along = across = None
    if p.PTX1:
        along = (p.PTX1 + p.PTX2 * dfz) * np.exp(-p.PTX3 * dfz) * load_n / p.FNOMIN
        along = along * p.UNLOADED_RADIUS * p.LSGKP
    elif p.LONGITUDINAL_STIFFNESS:
        carcass = p.LONGITUDINAL_STIFFNESS * (1 + (p.PCFX1 + p.PCFX2 * dfz) * dfz) * (1 + p.PCFX3 * dpi)
        along = f.x.b * f.x.c * f.x.mu * load_n / carcass
    if p.PTY1 and p.PTY2:
        across = p.PTY1 * np.sin(2 * np.arctan((1 + dfz) / p.PTY2)) * (1 - p.PKY3 * abs(g))
        across = across * p.UNLOADED_RADIUS * p.LFZO * p.LSGAL
    elif p.LATERAL_STIFFNESS:
        carcass = p.LATERAL_STIFFNESS * (1 + (p.PCFY1 + p.PCFY2 * dfz) * dfz) * (1 + p.PCFY3 * dpi)
        across = f.y.b * f.y.c * f.y.mu * load_n / carcass
    return along, across
