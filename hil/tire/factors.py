"""What every form of coefficients comes down to at one load, camber and pressure.

Signs are the bench's: a positive slip angle gives a positive Fy, so it is minus that of a .tir file.
"""

from typing import NamedTuple

from hil.jit import Lanes, kernel
from hil.tire.formula import Curve, pure


class Weight(NamedTuple):
    """G, the share of one force that is left under the other direction's slip."""

    b: Lanes
    fade: Lanes  # B falls as cos(atan(fade·(own slip − centre)))
    centre: Lanes
    c: Lanes
    e: Lanes
    sh: Lanes


class Induced(NamedTuple):
    """The side force that longitudinal slip induces, SVyκ."""

    mu: Lanes
    fade: Lanes
    c: Lanes
    b: Lanes


class Rule(NamedTuple):
    """Which rule combines the slips, and the general rule's Fx / Fz and Fy / Fz at no slip."""

    is_fitted: Lanes  # 1: the file's weights; 0: the general rule
    offset_x: Lanes
    offset_y: Lanes


class Aligning(NamedTuple):
    """Mz = −trail·Fy + residual + arm·Fx."""

    trail_m: Lanes
    trail_b: Lanes
    trail_c: Lanes
    trail_e: Lanes
    trail_e_skew: Lanes
    trail_sh: Lanes
    residual_m: Lanes  # Dr / Fz
    residual_b: Lanes
    residual_sh: Lanes
    arm_m: Lanes
    arm_m_per_n: Lanes  # of Fy
    angle_per_slip: Lanes  # slip stiffness over cornering stiffness
    has_upright: Lanes  # 1 where the trail acts on the side force without camber


class Overturning(NamedTuple):
    """Mx = Fz·(arm + wave·sin(phase + c·atan(b·Fy))) + height·Fy."""

    arm_m: Lanes
    wave_m: Lanes
    phase_rad: Lanes
    c: Lanes
    b_per_n: Lanes
    height_m: Lanes


class Factors(NamedTuple):
    x: Curve
    y: Curve
    rule: Rule
    weight_x: Weight
    weight_y: Weight
    induced: Induced
    z: Curve  # Mz, where it is given as a curve of its own
    upright: Curve  # y without camber
    aligning: Aligning
    overturning: Overturning


class Running(NamedTuple):
    """What only a rolling tire needs. −My = Fz·(rolling + per_n·Fx + per_mps·|V| + per_mps4·V⁴)."""

    peak_slip_x: Lanes
    peak_slip_y: Lanes
    relaxation_x_m: Lanes
    relaxation_y_m: Lanes
    rolling_m: Lanes
    rolling_per_n: Lanes
    rolling_per_mps: Lanes
    rolling_per_mps4: Lanes


@kernel
def general_rule(x: Curve, y: Curve, zero: Lanes) -> Rule:
    return Rule(zero, pure(x, zero), pure(y, zero))


@kernel
def of_curves(x: Curve, y: Curve, z: Curve, o: Lanes) -> Factors:
    """The factors of a form that has three curves and nothing else. `o` is zero."""
    no_weight = Weight(o, o, o, o, o, o)
    return Factors(
        x,
        y,
        general_rule(x, y, o),
        no_weight,
        no_weight,
        Induced(o, o, o, o),
        z,
        Curve(o, o, o, o, o, o, o),
        Aligning(o, o, o, o, o, o, o, o, o, o, o, o, o),
        Overturning(o, o, o, o, o, o),
    )
