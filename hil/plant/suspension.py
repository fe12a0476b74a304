"""Heave, pitch and roll of the body, and four wheels that slide along its upright axis on tire springs.

Positions are from the whole car's centre of gravity, whose motion in the road's plane stays the chassis'.
Forces come back through the same geometry that carries velocities out, so the links do no work.
"""

import math

import numpy as np

from hil.jit import Lanes, Struct, clamp, kernel, lanes, maximum, minimum, total, unlikely, where
from hil.plant.axles import by_axle
from hil.plant.chassis import Chassis
from hil.plant.road import Ground
from hil.plant.suspension_parameters import CornerValues, corners_of, sprung_body
from hil.plant.vehicle import Vehicle
from hil.quantities import Signals, SuspensionTruth, Truth
from hil.units import GRAVITY_MPS2

MAX_TILT_RAD = math.radians(30)  # of roll and of pitch; there the body is caught, as by outriggers
COMPLIANCE_LAG_S = 0.02


class Suspension(Struct):
    x_m: Lanes
    y_m: Lanes
    cg_height_m: float
    radius_m: float
    sprung_x_m: float
    carried_kg: Lanes
    unsprung_share: Lanes  # of the car's mass
    per_unsprung_kg: Lanes
    per_sprung_kg: float
    per_kg: float
    per_roll_kgm2: float
    per_pitch_kgm2: float
    spring_n_per_m: Lanes  # with the bar's rate
    bar_n_per_m: Lanes
    damper_ns_per_m: Lanes
    stop_n_per_m: Lanes
    bump_m: Lanes  # from rest to each stop; below 0 where a payload presses on it
    rebound_m: Lanes
    sag_stop_n: Lanes  # what that stop carries at rest
    tire_n_per_m: Lanes
    tire_m_per_n: Lanes
    tire_ns_per_m: Lanes
    # How far the tire's contact moves for each metre of travel.
    scrub: Lanes
    braking_lead: Lanes
    driving_lead: Lanes
    steer_rad_per_m: Lanes
    steer_rad_per_n: Lanes
    compliance_gain: float

    ride: SuspensionTruth
    gravity_mps2: float
    resting_n: Lanes
    preload_n: Lanes
    compliance_rad: Lanes
    is_overturned: bool  # it has reached MAX_TILT_RAD

    # From `stand`, for the rest of the step.
    lead: Lanes
    arm_m: Lanes  # from the ground up to the centre of gravity
    slope: Lanes
    tire_n: Lanes
    sway_x_mps: Lanes  # of the contacts, besides the car's motion in the plane
    sway_y_mps: Lanes


def build_suspension(car: Vehicle, step_s: float) -> Suspension:
    if not car.suspension:
        return Suspension()
    corners = corners_of(car)
    body, unsprung_kg = sprung_body(car, corners), corners.unsprung_kg
    # The wheels swing with the body in every direction but that of their travel.
    swung_kgm2 = body.mass_kg * body.z_m**2 + unsprung_kg.sum() * (car.cg_height_m - car.wheel_radius_m) ** 2
    compliance_deg = by_axle(car.compliance_steer_front_deg_per_g, car.compliance_steer_rear_deg_per_g)
    sag_m, sag_stop_n = _sag(car, corners)
    return Suspension(
        x_m=corners.x_m,
        y_m=corners.y_m,
        cg_height_m=car.cg_height_m,
        radius_m=car.wheel_radius_m,
        sprung_x_m=body.x_m,
        carried_kg=corners.carried_kg,
        unsprung_share=unsprung_kg / car.mass_kg,
        per_unsprung_kg=1 / unsprung_kg,
        per_sprung_kg=1 / body.mass_kg,
        per_kg=1 / car.mass_kg,
        per_roll_kgm2=1 / (body.roll_kgm2 + swung_kgm2),
        per_pitch_kgm2=1 / (body.pitch_kgm2 + swung_kgm2),
        spring_n_per_m=corners.spring_n_per_m + corners.bar_n_per_m,
        bar_n_per_m=corners.bar_n_per_m,
        damper_ns_per_m=corners.damper_ns_per_m,
        stop_n_per_m=corners.stop_n_per_m,
        bump_m=car.bump_travel_m - sag_m,
        rebound_m=car.rebound_travel_m + sag_m,
        sag_stop_n=sag_stop_n,
        tire_n_per_m=corners.tire_n_per_m,
        tire_m_per_n=1 / corners.tire_n_per_m,
        tire_ns_per_m=corners.tire_ns_per_m,
        scrub=corners.roll_centre_m / corners.y_m,
        braking_lead=np.tan(np.radians(by_axle(car.anti_dive_deg, -car.anti_lift_deg))),
        driving_lead=np.tan(np.radians(by_axle(0, -car.anti_squat_deg))),
        steer_rad_per_m=by_axle(car.roll_steer_front, -car.roll_steer_rear) / corners.y_m,
        steer_rad_per_n=-np.radians(compliance_deg) / (corners.carried_kg * GRAVITY_MPS2),
        compliance_gain=-math.expm1(-step_s / COMPLIANCE_LAG_S),
    )


def _sag(car: Vehicle, corners: CornerValues) -> tuple[Lanes, Lanes]:
    """The travel that a payload uses up, and the part of its weight that the stops carry."""
    ratios = by_axle(car.laden_ratio_front, car.laden_ratio_rear)
    payload_n = corners.carried_kg * GRAVITY_MPS2 * (1 - 1 / ratios)
    free_m = np.clip(payload_n / corners.spring_n_per_m, -car.rebound_travel_m, car.bump_travel_m)
    beyond_m = (payload_n - corners.spring_n_per_m * free_m) / (corners.spring_n_per_m + corners.stop_n_per_m)
    return free_m + beyond_m, corners.stop_n_per_m * beyond_m


def settle(parts: Suspension, signals: Signals, gravity_mps2: float, ground_m: Lanes) -> None:
    """Puts the car at rest on the heights under its wheels."""
    parts.ride = ride = signals.suspension
    truth = signals.truth
    parts.gravity_mps2, parts.resting_n = gravity_mps2, parts.carried_kg * gravity_mps2
    parts.preload_n = parts.resting_n - gravity_mps2 / parts.per_unsprung_kg - parts.sag_stop_n
    if ground_m.any():
        springs = np.diag(parts.spring_n_per_m) - np.diag(parts.bar_n_per_m)[[1, 0, 3, 2]]
        rates = np.linalg.inv(np.linalg.inv(springs) + np.diag(parts.tire_m_per_n))
        rises = np.column_stack([np.ones(4), parts.y_m, -parts.x_m])
        pose = np.linalg.solve(rises.T @ rates @ rises, rises.T @ rates @ ground_m)
        ride.travel_m = np.linalg.solve(springs, rates @ (ground_m - rises @ pose))
        ride.heave_m, truth.roll_rad, ride.pitch_rad = pose
        ride.heave_m += parts.unsprung_share @ ride.travel_m


@kernel
def _cos_sin(angle_rad: float) -> tuple[float, float]:
    """Within 0.0004 up to MAX_TILT_RAD."""
    square = angle_rad * angle_rad
    return 1.0 - square * (1 / 2 - square * (1 / 24)), angle_rad - angle_rad * square * (1 / 6)


@kernel
def stand(parts: Suspension, body: Chassis, truth: Truth, ground: Ground) -> Lanes:
    """Finds where each tire touches, and how that point moves. Returns the loads."""
    ride = parts.ride
    cos_roll, sin_roll = _cos_sin(truth.roll_rad)
    cos_pitch, sin_pitch = _cos_sin(ride.pitch_rad)
    travel_m, travel_mps = ride.travel_m, ride.travel_rate_mps
    parts.lead = where(truth.fx_n < 0.0, parts.braking_lead, parts.driving_lead)
    parts.arm_m = (parts.cg_height_m + ride.heave_m) - ground.height_m
    parts.slope = ground.slope

    # The bottom of each wheel, in the body's axes and then rolled. Pitch leaves it under the hub.
    y_m = parts.y_m + parts.scrub * travel_m
    z_m = (travel_m - parts.cg_height_m) - total(parts.unsprung_share * travel_m)
    y_m, z_m = y_m * cos_roll - z_m * sin_roll, y_m * sin_roll + z_m * cos_roll
    z_m = z_m + parts.radius_m
    x_m, z_m = parts.x_m * cos_pitch + z_m * sin_pitch, z_m * cos_pitch - parts.x_m * sin_pitch
    body.wheel_x_m, body.wheel_y_m = x_m, y_m

    y_mps, z_mps = parts.scrub * travel_mps, travel_mps - total(parts.unsprung_share * travel_mps)
    y_mps, z_mps = y_mps * cos_roll - z_mps * sin_roll, y_mps * sin_roll + z_mps * cos_roll
    z_mps = z_mps + y_m * truth.roll_rate_radps
    parts.sway_x_mps = parts.lead * travel_mps + z_mps * sin_pitch - parts.arm_m * ride.pitch_rate_radps
    parts.sway_y_mps = y_mps + parts.arm_m * truth.roll_rate_radps
    z_mps = z_mps * cos_pitch - x_m * ride.pitch_rate_radps + ride.heave_rate_mps

    squeeze_mps = ground.slope * truth.vx_mps - z_mps
    spring_n = parts.resting_n - parts.tire_n_per_m * (parts.arm_m - parts.radius_m + z_m)
    # The damper fades out with the spring, so that a landing starts from no force.
    parts.tire_n = maximum(minimum(parts.tire_ns_per_m * squeeze_mps, spring_n) + spring_n, 0.0)
    ride.lift_m = maximum(-spring_n * parts.tire_m_per_n, 0.0)
    return parts.tire_n


@kernel
def steered(parts: Suspension, cosine: Lanes, sine: Lanes) -> tuple[Lanes, Lanes]:
    """Of each wheel's steer, with the small angle of roll steer and compliance steer added."""
    added_rad = parts.steer_rad_per_m * parts.ride.travel_m + parts.compliance_rad
    return cosine - sine * added_rad, sine + cosine * added_rad


@kernel
def bounce(parts: Suspension, body: Chassis, truth: Truth, x_n: Lanes, y_n: Lanes, step_s: float) -> Lanes:
    """Newton and Euler for the body and each wheel, under the tire forces in the level axes.

    Returns the forces along the car, with what the road's slope makes of the loads.
    """
    ride = parts.ride
    cos_roll, sin_roll = _cos_sin(truth.roll_rad)
    cos_pitch, sin_pitch = _cos_sin(ride.pitch_rad)
    travel_m, z_n = ride.travel_m, parts.tire_n
    bump_n = parts.slope * z_n  # backwards, through the hub
    rolled_z_n = z_n * cos_pitch + (x_n - bump_n) * sin_pitch
    upright_n, sideways_n = rolled_z_n * cos_roll - y_n * sin_roll, y_n * cos_roll + rolled_z_n * sin_roll

    springs_n = (
        parts.preload_n
        + parts.spring_n_per_m * travel_m
        - parts.bar_n_per_m * lanes(travel_m[1], travel_m[0], travel_m[3], travel_m[2])
        + parts.stop_n_per_m * (travel_m - clamp(travel_m, -parts.rebound_m, parts.bump_m))
        + parts.damper_ns_per_m * ride.travel_rate_mps
    )
    on_body_n = springs_n - parts.lead * x_n - parts.scrub * sideways_n
    on_wheel_n = upright_n - on_body_n

    lifting_n = total(on_body_n)
    roll_nm = total(body.wheel_y_m * rolled_z_n + parts.arm_m * y_n - parts.y_m * on_wheel_n)
    nosing_nm = (parts.arm_m - parts.radius_m) * bump_n - parts.arm_m * x_n - body.wheel_x_m * z_n
    pitch_nm = total(nosing_nm + parts.x_m * on_wheel_n)
    roll_radps2 = roll_nm * parts.per_roll_kgm2
    pitch_radps2 = (pitch_nm + parts.sprung_x_m * lifting_n) * parts.per_pitch_kgm2
    mount_mps2 = (
        lifting_n * parts.per_sprung_kg
        + parts.y_m * roll_radps2
        - (parts.x_m - parts.sprung_x_m) * pitch_radps2
    )

    ride.travel_rate_mps = ride.travel_rate_mps + step_s * (on_wheel_n * parts.per_unsprung_kg - mount_mps2)
    ride.travel_m = travel_m + step_s * ride.travel_rate_mps
    ride.heave_rate_mps += step_s * (total(z_n) * parts.per_kg - parts.gravity_mps2)
    ride.heave_m += step_s * ride.heave_rate_mps
    truth.roll_rate_radps += step_s * roll_radps2
    truth.roll_rad += step_s * truth.roll_rate_radps
    ride.pitch_rate_radps += step_s * pitch_radps2
    ride.pitch_rad += step_s * ride.pitch_rate_radps
    parts.compliance_rad += parts.compliance_gain * (parts.steer_rad_per_n * y_n - parts.compliance_rad)
    if unlikely(max(abs(truth.roll_rad), abs(ride.pitch_rad)) > MAX_TILT_RAD):
        parts.is_overturned = True
        truth.roll_rad, truth.roll_rate_radps = _caught(truth.roll_rad, truth.roll_rate_radps)
        ride.pitch_rad, ride.pitch_rate_radps = _caught(ride.pitch_rad, ride.pitch_rate_radps)
    return x_n - bump_n


@kernel
def _caught(angle_rad: float, rate_radps: float) -> tuple[float, float]:
    held_rad = min(max(angle_rad, -MAX_TILT_RAD), MAX_TILT_RAD)
    return held_rad, rate_radps if held_rad == angle_rad else 0.0
