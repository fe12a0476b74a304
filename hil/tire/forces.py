"""The four tires of a car, mounted and rolling: mirrored, cambered, warm and worn."""

import math
from typing import Any, NamedTuple

from hil.jit import Lanes, Struct, any_lane, clamp, kernel, maximum, minimum
from hil.quantities import Truth
from hil.tire.formula import LAST_KNEE, Grip
from hil.tire.lookup import Lookup, look_up
from hil.tire.steady import Contact, aligning_nm, overturning_nm, rolling_nm, steady_forces

ROLLING_MPS = 1.0  # a curve's shifts come from rolling, so below this speed they fade out
WEAR_SOFTENING = 0.3
TIRE_SHARE_OF_HEAT = 0.5  # the road takes the rest
COOLING_DOUBLES_MPS = 5.0

# The factors that a step changes in place. They are looked up afresh, even where they are constant.
ADJUSTED = [
    *(f"factors.{axis}.{name}" for axis in "xy" for name in ("b", "mu", "e_skew", "sh", "sv")),
    *(f"{name}_{axis}" for axis in "xy" for name in ("factors.rule.offset", "running.peak_slip")),
]


class Tires(Struct):
    lookup: Lookup
    mirror: Lanes  # −1 on the side for which the coefficients were not made
    camber_rad: Lanes  # in the tire's own axes
    camber_per_roll: Lanes
    rolling_resistance: Lanes  # 0 where the tire has an My of its own
    has_moments: bool

    ages: bool  # any of the rest is in use
    start_temperature_degc: Lanes
    air_temperature_degc: Lanes
    reference_temperature_degc: Lanes
    grip_loss_per_degc: Lanes
    degc_per_j: Lanes
    cooling_w_per_degc: Lanes
    start_wear: Lanes
    wear_per_m: Lanes


class Forces(NamedTuple):
    fx_n: Lanes
    fy_n: Lanes
    peak_fx_n: Lanes  # in braking
    slip_stiffness_n: Lanes  # dFx/dκ at the origin
    usage_x: Lanes  # as in `Steady`
    usage: Lanes


def start_tires(tires: Tires, truth: Truth) -> None:
    truth.tire_temperature_degc, truth.tire_wear = tires.start_temperature_degc, tires.start_wear


@kernel
def ageing(grip_loss: Any, wear: Any) -> tuple[Lanes, Lanes]:
    """What temperature makes of D, and wear of B."""
    return clamp(1.0 - grip_loss, 0.2, 2.0), 1.0 - WEAR_SOFTENING * wear


@kernel
def load_tires(tires: Tires, truth: Truth, hub_mps: Lanes, tread_mps: Lanes) -> None:
    """Finds the factors for this step's loads, roll, speeds, temperature and wear."""
    look_up(tires.lookup, truth.load_n, tires.camber_rad + tires.camber_per_roll * truth.roll_rad)
    f = tires.lookup.now.factors
    x, y, rule = f.x, f.y, f.rule
    if any_lane(minimum(hub_mps, tread_mps) < ROLLING_MPS):
        forward = clamp(hub_mps * (1.0 / ROLLING_MPS), -1.0, 1.0)  # in reverse, braking and driving swap
        x.sh, x.sv, x.e_skew = x.sh * forward, x.sv * forward, x.e_skew * forward
        y.sh, y.sv = y.sh * abs(forward), y.sv * abs(forward)
        turning = forward * minimum(abs(tread_mps) * (1.0 / ROLLING_MPS), 1.0)
        rule.offset_x, rule.offset_y = rule.offset_x * turning, rule.offset_y * abs(turning)
    if tires.ages:
        warmer_degc = truth.tire_temperature_degc - tires.reference_temperature_degc
        height, stiffness = ageing(tires.grip_loss_per_degc * warmer_degc, truth.tire_wear)
        running = tires.lookup.now.running
        running.peak_slip_x = minimum(running.peak_slip_x / stiffness, LAST_KNEE)
        running.peak_slip_y = minimum(running.peak_slip_y / stiffness, LAST_KNEE)
        x.mu, y.mu, x.b, y.b = x.mu * height, y.mu * height, x.b * stiffness, y.b * stiffness


@kernel
def tire_forces(tires: Tires, truth: Truth, contact: Contact, grip: Grip) -> Forces:
    f, running, mirror = tires.lookup.now.factors, tires.lookup.now.running, tires.mirror
    own = Contact(
        contact.load_n, contact.slip, mirror * contact.slip_angle_rad, mirror * contact.lateral_slip
    )
    now = steady_forces(f, own, grip, running.peak_slip_x, running.peak_slip_y, math.pi)
    if tires.has_moments:
        forward = clamp(mirror * (truth.vx_mps / ROLLING_MPS), -1.0, 1.0)  # the trail follows the travel
        truth.mz_nm = forward * aligning_nm(f, own, now, grip, running.peak_slip_y)
        truth.mx_nm = mirror * overturning_nm(f.overturning, own.load_n, now.fy_n)
    gripping_n = contact.load_n * grip.height
    peak_fx_n = gripping_n * (f.x.mu - f.x.sv)
    stiffness_n = gripping_n * (f.x.mu * f.x.b * f.x.c * grip.slip_scale)
    usage_x, usage = now.usage_x * grip.slip_scale, now.usage * grip.slip_scale
    return Forces(now.fx_n, mirror * now.fy_n, peak_fx_n, stiffness_n, usage_x, usage)


@kernel
def rolling_resistance_nm(tires: Tires, truth: Truth, hub_mps: Lanes, radius_m: Lanes) -> Lanes:
    own_nm = rolling_nm(tires.lookup.now.running, truth.load_n, truth.fx_n, hub_mps)
    return maximum(own_nm, 0.0) + tires.rolling_resistance * truth.load_n * radius_m


@kernel
def age_tires(tires: Tires, truth: Truth, sliding_x_mps: Lanes, sliding_y_mps: Lanes, step_s: float) -> None:
    """Slip heats a tire, air cools it, and distance wears it."""
    slip_w = TIRE_SHARE_OF_HEAT * (abs(truth.fx_n * sliding_x_mps) + abs(truth.fy_n * sliding_y_mps))
    w_per_degc = tires.cooling_w_per_degc * (1.0 + truth.speed_mps / COOLING_DOUBLES_MPS)
    air_w = w_per_degc * (truth.tire_temperature_degc - tires.air_temperature_degc)
    truth.tire_temperature_degc = truth.tire_temperature_degc + step_s * tires.degc_per_j * (slip_w - air_w)
    truth.tire_wear = minimum(truth.tire_wear + tires.wear_per_m * (step_s * truth.speed_mps), 1.0)
