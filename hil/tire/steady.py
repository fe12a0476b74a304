"""Steady forces and moments under combined slip, from the factors of any form."""

import math
from typing import NamedTuple

from hil.jit import Lanes, any_lane, atan, copysign, cos, kernel, maximum, minimum, sin, sqrt, where
from hil.tire.factors import Aligning, Factors, Induced, Overturning, Running, Weight
from hil.tire.formula import TINY, Grip, Reading, both_on_road, on_road, phase, pure


class Contact(NamedTuple):
    load_n: Lanes
    slip: Lanes
    slip_angle_rad: Lanes
    lateral_slip: Lanes  # the tangent of the slip angle


class Steady(NamedTuple):
    fx_n: Lanes
    fy_n: Lanes
    usage_x: Lanes  # slip over the slip at which the tangent at the origin reaches the peak
    usage: Lanes  # the same for both directions together
    angle_read_rad: Lanes  # where the lateral curve was read
    mu_read_y: Lanes  # what it gave
    share_y: Lanes  # and how much of that is left
    induced_n: Lanes


@kernel
def cos_atan(x: Lanes) -> Lanes:
    return 1.0 / sqrt(1.0 + x * x)


@kernel
def weight(g: Weight, own_slip: Lanes, other_slip: Lanes, last_phase_rad: float) -> Lanes:
    b = g.b * cos_atan(g.fade * (own_slip - g.centre))
    angle = minimum(abs(phase(b * (other_slip + g.sh), g.c, g.e)), last_phase_rad / 2)
    return cos(angle) / cos(phase(b * g.sh, g.c, g.e))


@kernel
def induced_mu(induced: Induced, slip: Lanes, angle_rad: Lanes) -> Lanes:
    return induced.mu * cos_atan(induced.fade * angle_rad) * sin(induced.c * atan(induced.b * slip))


@kernel
def steady_forces(
    f: Factors, contact: Contact, grip: Grip, peak_slip_x: Lanes, peak_slip_y: Lanes, last_phase_rad: float
) -> Steady:
    """A file's own weights where it has them, and the general rule elsewhere.

    That rule reads both curves at one normalised slip, and towards lock turns the force against the sliding.
    """
    load_n, slip, angle_rad, lateral_slip = contact
    is_fitted, is_general = f.rule.is_fitted > 0.5, f.rule.is_fitted < 0.5
    bc_x, bc_y = abs(f.x.b * f.x.c) + 1e-9, abs(f.y.b * f.y.c) + 1e-9
    usage_x, usage_y = bc_x * slip, bc_y * angle_rad
    usage = sqrt(usage_x * usage_x + usage_y * usage_y + TINY)
    slip_read, angle_read_rad = slip, angle_rad
    if any_lane(is_general):
        per_both = 1.0 / (bc_x * bc_y)
        slip_read = where(is_general, usage * copysign(bc_y * per_both, slip), slip)
        angle_read_rad = where(is_general, usage * copysign(bc_x * per_both, angle_rad), angle_rad)
    at_x, at_y = Reading(f.x, slip_read, peak_slip_x), Reading(f.y, angle_read_rad, peak_slip_y)
    mu_read_x, mu_read_y = both_on_road(at_x, at_y, grip, last_phase_rad)

    mu_x, mu_y, share_y, induced = mu_read_x, mu_read_y, usage, 0.0 * usage
    if any_lane(is_general):
        per_usage = 1.0 / usage
        share_x, share_y = abs(usage_x) * per_usage, abs(usage_y) * per_usage
        mu_x, mu_y = share_x * mu_read_x, share_y * mu_read_y
        sliding = sqrt(slip * slip + lateral_slip * lateral_slip + TINY)
        turned = minimum(4.0 * sliding * sliding, 1.0)
        along_sliding = sqrt(mu_x * mu_x + mu_y * mu_y) * (turned / sliding)
        mu_x = mu_x * (1.0 - turned) + (1.0 - share_x) * grip.height * f.rule.offset_x + along_sliding * slip
        mu_y = mu_y * (1.0 - turned) + (1.0 - share_y) * grip.height * f.rule.offset_y
        mu_y = mu_y + along_sliding * lateral_slip
    if any_lane(is_fitted):
        slip, angle_rad = grip.slip_scale * slip, grip.slip_scale * angle_rad
        share_y = where(is_fitted, weight(f.weight_y, angle_rad, slip, last_phase_rad), share_y)
        induced = where(is_fitted, grip.height * induced_mu(f.induced, slip, angle_rad), 0.0)
        mu_x = where(is_fitted, weight(f.weight_x, slip, angle_rad, last_phase_rad) * mu_read_x, mu_x)
        mu_y = where(is_fitted, share_y * mu_read_y + induced, mu_y)
    return Steady(
        load_n * mu_x, load_n * mu_y, usage_x, usage, angle_read_rad, mu_read_y, share_y, load_n * induced
    )


@kernel
def aligning_nm(f: Factors, contact: Contact, now: Steady, grip: Grip, peak_slip_y: Lanes) -> Lanes:
    trailing_n, a = now.fy_n - now.induced_n, f.aligning
    if any_lane(a.has_upright > 0.0):
        change = on_road(f.upright, now.angle_read_rad, peak_slip_y, grip, math.inf) - now.mu_read_y
        trailing_n = trailing_n + a.has_upright * contact.load_n * now.share_y * change
    mz_nm = (a.arm_m + a.arm_m_per_n * now.fy_n) * now.fx_n
    if any_lane(abs(a.trail_m) + abs(a.residual_m) > 0.0):
        mz_nm = mz_nm + trail_and_residual_nm(a, contact, trailing_n, grip)
    if any_lane(abs(f.z.mu) + abs(f.z.sv) > 0.0):
        gripping_n = contact.load_n * grip.height * where(now.usage > 1e-14, now.share_y, 1.0)
        mz_nm = mz_nm + gripping_n * pure(f.z, grip.slip_scale * now.angle_read_rad)
    return mz_nm


@kernel
def trail_and_residual_nm(a: Aligning, contact: Contact, trailing_n: Lanes, grip: Grip) -> Lanes:
    slip, tangent = grip.slip_scale * a.angle_per_slip * contact.slip, grip.slip_scale * contact.lateral_slip
    at_trail = grip.slip_scale * contact.slip_angle_rad + a.trail_sh
    e = a.trail_e + a.trail_e_skew * atan(a.trail_b * a.trail_c * at_trail)
    trail_m = a.trail_m * cos(phase(a.trail_b * _equivalent_rad(tangent, a.trail_sh, slip), a.trail_c, e))
    residual_m = a.residual_m * cos_atan(a.residual_b * _equivalent_rad(tangent, a.residual_sh, slip))
    return (contact.load_n * grip.height * residual_m - trail_m * trailing_n) * cos_atan(contact.lateral_slip)


@kernel
def _equivalent_rad(tangent: Lanes, sh: Lanes, slip: Lanes) -> Lanes:
    """atan(sqrt(tan²(α + Sh) + slip²)), from tan α and a small Sh. Its sign does not matter in a cosine."""
    tan_sh = sh * (1.0 + sh * sh * (1 / 3 + sh * sh * (2 / 15)))
    shifted = (tangent + tan_sh) / maximum(abs(1.0 - tangent * tan_sh), 1e-9)
    return atan(sqrt(shifted * shifted + slip * slip))


@kernel
def overturning_nm(m: Overturning, load_n: Lanes, fy_n: Lanes) -> Lanes:
    return load_n * (m.arm_m + m.wave_m * sin(m.phase_rad + m.c * atan(m.b_per_n * fy_n))) + m.height_m * fy_n


@kernel
def rolling_nm(r: Running, load_n: Lanes, fx_n: Lanes, speed_mps: Lanes) -> Lanes:
    """−My, for rolling forward."""
    square = speed_mps * speed_mps
    by_speed_m = r.rolling_per_mps * abs(speed_mps) + r.rolling_per_mps4 * (square * square)
    return load_n * (r.rolling_m + by_speed_m + r.rolling_per_n * fx_n)
