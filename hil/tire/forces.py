"""Steady tire forces under combined slip. Here a positive slip angle gives a positive Fy."""

from typing import NamedTuple

from hil.jit import Lanes, Struct, kernel, maximum, minimum, sqrt
from hil.tire.formula import Grip, on_road, phase

TINY = 1e-30  # keeps 0 / 0 out of a direction


class Tires(Struct):
    """The coefficients of the four tires: polynomials in load, in N and rad."""

    b0: Lanes
    b1: Lanes
    b2: Lanes
    b3: Lanes
    b4: Lanes
    b8: Lanes
    a0: Lanes
    a1: Lanes
    a2: Lanes
    a3: Lanes
    inverse_a4: Lanes
    a8: Lanes
    relaxation_x_m: Lanes
    relaxation_y_m: Lanes
    rolling_resistance: Lanes


class Contact(NamedTuple):
    load_n: Lanes
    slip: Lanes
    slip_angle_rad: Lanes
    lateral_slip: Lanes  # the tangent of the slip angle


class Curve(NamedTuple):
    """One pure-slip curve at the present load. Dividing D by load keeps a lifted wheel finite."""

    bc: Lanes  # B·C: the slope at the origin over the peak
    c: Lanes
    mu: Lanes  # D / Fz
    e: Lanes


class Forces(NamedTuple):
    fx_n: Lanes
    fy_n: Lanes
    peak_fx_n: Lanes
    slip_stiffness_n: Lanes  # dFx/dκ at the origin
    usage_x: Lanes  # slip over the slip at which the tangent at the origin reaches the peak
    usage: Lanes  # the same for both directions together


@kernel
def curves(tires: Tires, load_n: Lanes) -> tuple[Curve, Curve]:
    mu_x = tires.b1 * load_n + tires.b2
    mu_y = tires.a1 * load_n + tires.a2
    z = load_n * tires.inverse_a4
    along = Curve((tires.b3 * load_n + tires.b4) / mu_x, tires.b0, mu_x, tires.b8)
    # sin(2·atan(z)) = 2z / (1 + z²)
    across = Curve(2.0 * tires.a3 * tires.inverse_a4 / ((1.0 + z * z) * mu_y), tires.a0, mu_y, tires.a8)
    return along, across


@kernel
def tire_forces(tires: Tires, contact: Contact, grip: Grip) -> Forces:
    """Both curves are read at one normalised slip. Towards lock the force turns to oppose the sliding."""
    along, across = curves(tires, contact.load_n)
    usage_x = along.bc * (grip.slip_scale * contact.slip)
    usage_y = across.bc * (grip.slip_scale * contact.slip_angle_rad)
    usage = sqrt(usage_x * usage_x + usage_y * usage_y + TINY)
    sliding = sqrt(contact.slip * contact.slip + contact.lateral_slip * contact.lateral_slip + TINY)
    locked = minimum(sliding, 1.0)

    peak_per_usage = contact.load_n / usage
    fx = on_road(phase(usage * (1.0 / along.c), along.c, along.e), locked, grip)
    fy = on_road(phase(usage * (1.0 / across.c), across.c, across.e), locked, grip)
    fx *= along.mu * usage_x * peak_per_usage
    fy *= across.mu * usage_y * peak_per_usage

    turned = minimum(4.0 * locked * locked, 1.0)
    along_sliding = sqrt(fx * fx + fy * fy) * (turned / sliding)
    peak_fx_n = maximum(along.mu * contact.load_n * grip.height, 0.0)
    return Forces(
        fx * (1.0 - turned) + along_sliding * contact.slip,
        fy * (1.0 - turned) + along_sliding * contact.lateral_slip,
        peak_fx_n,
        peak_fx_n * along.bc * grip.slip_scale,
        usage_x,
        usage,
    )
