"""Wheel spin, and the slip that the tires see: relaxed while rolling, a damped spring at rest."""

from typing import NamedTuple

from hil.jit import Lanes, Struct, any_lane, atan, clamp, kernel, maximum, splat, sqrt, unlikely, where
from hil.plant.suspension_parameters import corners_of
from hil.plant.vehicle import Vehicle
from hil.quantities import Truth
from hil.tire.forces import Forces, Tires
from hil.tire.formula import TINY, Grip
from hil.tire.steady import Contact
from hil.units import GRAVITY_MPS2

# The carcass is a spring with a damper beside it. Below CRAWL_MPS it turns short and critically
# damped, so that a car stops without rocking and holds on a slope. With suspension it turns as soft
# as tire and bushings are together, and the car rocks.
CRAWL_MPS = 2.0
REST_RELAXATION_M = 0.01
REST_DAMPING_S_PER_M = 0.8
ROLLING_DAMPING_S_PER_M = 0.01
BUSHING_DAMPING_S_PER_M = 0.015
# Slip is sliding speed over hub speed, but at most HOLDING_SLIP + sliding speed / SLIP_FLOOR_MPS.
HOLDING_SLIP = 0.04
SLIP_FLOOR_MPS = 0.5
CURVED_USAGE = 0.3  # below it, the tire's curve is all but straight


class Wheels(Struct):
    radius_m: Lanes
    inertia_kgm2: float
    rest_deflection_m: Lanes  # under a force as large as the load; 0 without suspension

    carcass_x: Lanes  # the spring's share of each slip
    carcass_y: Lanes
    capacity_nm: Lanes  # load times relaxation length, at the last step that was near rest
    softness: Lanes  # 1 in the linear range; relaxation shortens with it towards the peak
    slip_per_mps: Lanes  # how the longitudinal slip answers, within one step, to the wheel's own speed


class Slope(NamedTuple):
    """Of a tire's curve. It stays a fraction, because a step would wait for the division."""

    rise_n: Lanes
    slip: Lanes


def build_wheels(car: Vehicle) -> Wheels:
    radii_m = [car.wheel_radius_m * ratio for ratio in car.wheel_radius_ratios]
    wheels = Wheels(radius_m=radii_m, inertia_kgm2=car.wheel_inertia_kgm2, softness=1.0)
    if car.suspension:
        corners = corners_of(car)
        wheels.rest_deflection_m = corners.carried_kg * GRAVITY_MPS2 / corners.fore_aft_n_per_m
    return wheels


@kernel
def contact(
    wheels: Wheels, tires: Tires, truth: Truth, grip: Grip, vx_mps: Lanes, vy_mps: Lanes, step_s: float
) -> Contact:
    """Advances the relaxed slips, from each hub's velocity in its wheel's axes."""
    sliding_x_mps = truth.wheel_speed_radps * wheels.radius_m - vx_mps
    running = tires.lookup.now.running
    length_x_m, length_y_m = running.relaxation_x_m, running.relaxation_y_m
    rolling_mps, damping = abs(vx_mps), splat(ROLLING_DAMPING_S_PER_M)
    if any_lane(rolling_mps < CRAWL_MPS):
        at_rest = maximum(1.0 - rolling_mps * (1.0 / CRAWL_MPS), 0.0)
        sliding_mps = sqrt(sliding_x_mps * sliding_x_mps + vy_mps * vy_mps + TINY)
        greatest_slip = HOLDING_SLIP / grip.slip_scale + sliding_mps * (1.0 / SLIP_FLOOR_MPS)
        if unlikely(wheels.rest_deflection_m[0] > 0.0):
            rest_m = _soften(wheels, tires, truth.load_n, grip, at_rest, greatest_slip)
            damping = damping + at_rest * BUSHING_DAMPING_S_PER_M
        else:
            rest_m, damping = splat(REST_RELAXATION_M), damping + at_rest * REST_DAMPING_S_PER_M
        length_x_m = length_x_m + at_rest * (rest_m - length_x_m)
        length_y_m = length_y_m + at_rest * (rest_m - length_y_m)
        rolling_mps = maximum(rolling_mps, sliding_mps / greatest_slip)
    length_x_m, length_y_m = wheels.softness * length_x_m, wheels.softness * length_y_m

    wheels.carcass_x, slip, wheels.slip_per_mps = _relax(
        wheels.carcass_x, sliding_x_mps, rolling_mps, length_x_m, damping, step_s
    )
    wheels.carcass_y, lateral_slip, _ = _relax(
        wheels.carcass_y, -vy_mps, rolling_mps, length_y_m, damping, step_s
    )
    truth.slip = slip
    truth.slip_angle_rad = atan(lateral_slip)
    return Contact(truth.load_n, slip, truth.slip_angle_rad, lateral_slip)


@kernel
def _soften(
    wheels: Wheels, tires: Tires, load_n: Lanes, grip: Grip, at_rest: Lanes, greatest_slip: Lanes
) -> Lanes:
    """The relaxation length at rest that gives the fore-aft stiffness of a car with suspension.

    A carcass holds energy in proportion to load, length and slip². So it gives up slip when load or length
    grows: otherwise a bouncing car could pump itself up. It also gives up what it held while it slid.
    """
    curve, rolling_m = tires.lookup.now.factors.x, tires.lookup.now.running.relaxation_x_m
    slope = abs(curve.mu * curve.b * curve.c) * (grip.height * grip.slip_scale)
    rest_m = maximum(wheels.rest_deflection_m * slope, REST_RELAXATION_M)
    capacity_nm = load_n * (rolling_m + at_rest * (rest_m - rolling_m)) + TINY
    kept = 1.0 - at_rest * maximum(1.0 - sqrt(wheels.capacity_nm / capacity_nm), 0.0)
    wheels.carcass_x = clamp(kept * wheels.carcass_x, -greatest_slip, greatest_slip)
    wheels.carcass_y = clamp(kept * wheels.carcass_y, -greatest_slip, greatest_slip)
    wheels.capacity_nm = capacity_nm
    return rest_m


@kernel
def _relax(
    carcass: Lanes, sliding_mps: Lanes, rolling_mps: Lanes, length_m: Lanes, damping: Lanes, step_s: float
) -> tuple[Lanes, Lanes, Lanes]:
    """One implicit step of σ·c' = sliding − rolling·slip, where slip = c + τ·c' and τ = damping·σ."""
    lead_s = damping * length_m + step_s
    per_length = 1.0 / (length_m + lead_s * rolling_mps)
    rate = (sliding_mps - rolling_mps * carcass) * per_length
    return carcass + step_s * rate, carcass + lead_s * rate, lead_s * per_length


@kernel
def spin_wheels(
    wheels: Wheels, truth: Truth, forces: Forces, drive_nm: Lanes, friction_nm: Lanes, step_s: float
) -> None:
    """The wheel equation is stiff at low speed, so it takes the tire force at the new wheel speed."""
    usage_x, usage = forces.usage_x, forces.usage
    slope = Slope(forces.slip_stiffness_n, maximum(usage, 1.0) * (1.0 + usage_x * usage_x))
    after_radps, fx_n = _spun(wheels, truth, forces.fx_n, slope, drive_nm, friction_nm, step_s)
    # Near the peak that slope is flat, so the force could throw a light wheel beyond the opposite slip,
    # which would add energy. The chord through the origin cannot do that.
    slip_after = truth.slip + wheels.slip_per_mps * wheels.radius_m * (after_radps - truth.wheel_speed_radps)
    overshoots = ((slip_after + truth.slip) * fx_n < 0.0) & (truth.slip * fx_n > 0.0) & (usage > CURVED_USAGE)
    if unlikely(any_lane(overshoots)):
        rise_n = where(overshoots, abs(forces.fx_n), slope.rise_n)
        slope = Slope(rise_n, where(overshoots, abs(truth.slip) + TINY, slope.slip))
        after_radps, fx_n = _spun(wheels, truth, forces.fx_n, slope, drive_nm, friction_nm, step_s)

    limit_n = maximum(forces.peak_fx_n, abs(forces.fx_n))
    truth.wheel_speed_radps = after_radps
    truth.fx_n = clamp(fx_n, -limit_n, limit_n)
    truth.fy_n, truth.peak_fx_n = forces.fy_n, forces.peak_fx_n
    wheels.softness = 1.0 / (1.0 + 0.5 * usage * usage)


@kernel
def _spun(
    wheels: Wheels,
    truth: Truth,
    fx_n: Lanes,
    slope: Slope,
    drive_nm: Lanes,
    friction_nm: Lanes,
    step_s: float,
) -> tuple[Lanes, Lanes]:
    """The wheel speeds after one step, and the tire forces at them, along that slope of the tire's curve."""
    rise_n_per_radps = slope.rise_n * wheels.slip_per_mps * wheels.radius_m
    inertia_kgm2 = wheels.inertia_kgm2 * slope.slip + step_s * wheels.radius_m * rise_n_per_radps
    radps_per_nm, n_per_radps = step_s * slope.slip / inertia_kgm2, rise_n_per_radps / slope.slip
    unbraked_radps = truth.wheel_speed_radps + radps_per_nm * (drive_nm - fx_n * wheels.radius_m)
    capacity_radps = radps_per_nm * friction_nm  # friction holds a wheel, and never turns it
    after_radps = unbraked_radps - clamp(unbraked_radps, -capacity_radps, capacity_radps)
    return after_radps, fx_n + n_per_radps * (after_radps - truth.wheel_speed_radps)
