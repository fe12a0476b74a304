"""The Magic Formula, and what a road does to it."""

import math
from typing import NamedTuple

from hil.jit import Lanes, any_lane, atan, clamp, copysign, kernel, maximum, minimum, sin, where

TINY = 1e-30  # keeps 0 / 0 out of a ratio
PEAK_PHASE_RAD = math.pi / 2
LAST_KNEE = 0.8


class Curve(NamedTuple):
    """One pure-slip curve at the present load. D and Sv are divided by load, so a lifted wheel is finite."""

    b: Lanes
    c: Lanes
    mu: Lanes  # D / Fz
    e: Lanes
    e_skew: Lanes  # E is e + e_skew·sign(x)
    sh: Lanes
    sv: Lanes  # Sv / Fz


class Reading(NamedTuple):
    """Where a curve is read."""

    curve: Curve
    slip: Lanes
    peak_slip: Lanes


class Grip(NamedTuple):
    """The road under each wheel, as changes to the tire's dry curves."""

    height: Lanes  # scales the force
    slip_scale: Lanes  # scales the slip, so the peak moves by its inverse
    tail: Lanes  # scales the fall from the peak
    plough: Lanes  # the share of the force that loose material adds in proportion to slip


@kernel
def with_slope(slope: Lanes, c: float, mu: Lanes, e: Lanes, e_skew: Lanes, sh: Lanes, sv: Lanes) -> Curve:
    """The curve whose B·C·D / Fz is `slope`. The signs of C and D make no difference to it."""
    size = abs(c * mu)
    b = slope * size / (size * size + TINY)
    return Curve(b, abs(c) + 0.0 * mu, abs(mu), e, e_skew, sh, sv)


@kernel
def phase(bx: Lanes, c: Lanes, e: Lanes) -> Lanes:
    """The angle in y = D·sin(C·atan(B·x − E·(B·x − atan(B·x)))), with E at most 1."""
    return c * atan(_bent(bx, e))


@kernel
def _bent(bx: Lanes, e: Lanes) -> Lanes:
    return bx - minimum(e, 1.0) * (bx - atan(bx))


@kernel
def _bent_at(curve: Curve, slip: Lanes) -> Lanes:
    x = slip + curve.sh
    return _bent(curve.b * x, curve.e + curve.e_skew * copysign(1.0, x))


@kernel
def phase_at(curve: Curve, slip: Lanes) -> Lanes:
    return curve.c * atan(_bent_at(curve, slip))


@kernel
def pure(curve: Curve, slip: Lanes) -> Lanes:
    """y / Fz on a dry road."""
    return curve.mu * sin(phase_at(curve, slip)) + curve.sv


@kernel
def on_road(curve: Curve, slip: Lanes, peak_slip: Lanes, grip: Grip, last_phase_rad: float) -> Lanes:
    at = Reading(curve, slip, peak_slip)
    return both_on_road(at, at, grip, last_phase_rad)[0]


@kernel
def both_on_road(x: Reading, y: Reading, grip: Grip, last_phase_rad: float) -> tuple[Lanes, Lanes]:
    """y / Fz of two curves on any road. They take turns, because each stage waits for the one before.

    The phase stops at `last_phase_rad`: past π a sliding tire would start to push.
    Slip is scaled up to the peak, and then led back so that lock stays lock. The fall from the peak to
    lock is therefore that of the dry curve times `grip.tail`, whatever the tire.
    """
    is_reshaped = any_lane(abs(grip.slip_scale - 1.0) + abs(grip.tail - 1.0) > 0.0)
    dry_x, dry_y = (_dry_slip(x, grip), _dry_slip(y, grip)) if is_reshaped else (x.slip, y.slip)
    bent_x, bent_y = _bent_at(x.curve, dry_x), _bent_at(y.curve, dry_y)
    angle_x, angle_y = x.curve.c * atan(bent_x), y.curve.c * atan(bent_y)
    shape_x = sin(clamp(angle_x, -last_phase_rad, last_phase_rad))
    shape_y = sin(clamp(angle_y, -last_phase_rad, last_phase_rad))
    if is_reshaped:
        shape_x, shape_y = (
            _reshaped(shape_x, angle_x, x.slip, grip),
            _reshaped(shape_y, angle_y, y.slip, grip),
        )
    return _scaled(x.curve, shape_x, grip), _scaled(y.curve, shape_y, grip)


@kernel
def _dry_slip(at: Reading, grip: Grip) -> Lanes:
    knee = minimum(at.peak_slip * (1.0 / grip.slip_scale), LAST_KNEE)
    past_knee = at.slip - clamp(at.slip, -knee, knee)
    return grip.slip_scale * at.slip + past_knee * ((1.0 - grip.slip_scale) / (1.0 - knee))


@kernel
def _reshaped(shape: Lanes, angle: Lanes, slip: Lanes, grip: Grip) -> Lanes:
    tail = copysign(maximum(1.0 - grip.tail * (1.0 - abs(shape)), 0.0), angle)
    shape = where(abs(angle) > PEAK_PHASE_RAD, tail, shape)
    if any_lane(grip.plough > 0.0):
        return shape + grip.plough * (clamp(slip, -1.0, 1.0) - shape)
    return shape


@kernel
def _scaled(curve: Curve, shape: Lanes, grip: Grip) -> Lanes:
    return (grip.height * curve.mu) * shape + grip.height * curve.sv
