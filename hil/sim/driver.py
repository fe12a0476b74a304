"""The driver: scripted inputs, a foot that holds a speed, and hands that follow a path."""

import math

from hil.jit import Struct, Table, kernel, splat, unlikely
from hil.plant.chassis import Chassis
from hil.plant.driveline_gear import Gear, pedal_for
from hil.plant.lag import Delay, delayed
from hil.quantities import TICK_S, Controls, Signals, Truth
from hil.sim.conditions import Condition, holds

SPEED_GAIN_PER_S, SPEED_INTEGRAL_PER_S2 = 2.0, 1.0
GENTLE_SHARE = 0.25  # of the road's grip: the most that the driver asks for, either way
FIRM_PEDAL_BAR = 100.0
SELECTING_NM = 1.0  # against the gear, even where a slope already rolls the car the other way

WAYPOINT_SPACING_M = 0.25
LOOK_AHEAD_S = 0.16  # about the lag of a car's lateral acceleration
OFFSET_GAIN_PER_S2, DRIFT_GAIN_PER_S, OFFSET_INTEGRAL_PER_S3 = 1.1, 1.6, 0.25
YAW_RATE_GAIN = 0.25
SLOWEST_STEERING_MPS = 5.0  # below this speed, the steering gain stops growing
HAND_RATE_RADPS, HAND_LOCK_RAD = math.radians(800), math.radians(540)


class Point(Struct):
    time_s: float
    value: float


class Track(Struct):
    """A line through points in time, level before the first and after the last."""

    column: int  # of `Signals.values`, where it is a scripted input
    points: Table[Point]
    cursor: int


class SpeedController(Struct):
    target_mps: Track
    waiting_mps: float
    until_s: float
    nm_per_mps2: float
    resistance_nm: float  # learnt as it goes
    is_in_gear: bool
    gear: Gear  # only if is_in_gear
    bar_per_nm: float  # 0 if the driver leaves the brake pedal to the script
    contact_bar: float


class Waypoint(Struct):
    x_m: float
    y_m: float
    cos_heading: float
    sin_heading: float
    curvature_per_m: float
    practised_mps2: float  # what the driver has learnt to add here


class PathFollower(Struct):
    path: Table[Waypoint]
    until_s: float  # from then on the wheel is held still
    rad_per_curvature: float  # steering-wheel angle at walking pace
    understeer_rad_per_mps2: float
    reaction: Delay
    cursor: int
    learnt_mps2: float


class Driver(Struct):
    tracks: Table[Track]
    cruise: SpeedController
    follower: PathFollower
    wait_at_s: float  # the script stops here until `wait_for` holds
    wait_for: Condition
    script_ticks: int


@kernel
def drive_by_script(driver: Driver, signals: Signals, body: Chassis, started: bool, waiting: bool) -> None:
    """Before the start the driver only reaches the entry speed or, while waiting, keeps the first one."""
    truth, controls = signals.truth, signals.controls
    time_s = (driver.script_ticks + 1) * TICK_S if started else -TICK_S
    if time_s > driver.wait_at_s and holds(driver.wait_for, signals.values):
        driver.wait_at_s = math.inf
    if started and time_s <= driver.wait_at_s:
        driver.script_ticks += 1
    time_s = min(time_s, driver.wait_at_s)

    controls.torque_request_nm = 0.0
    if started:
        for track in driver.tracks:
            signals.values[track.column] = value_at(track, time_s)
    if time_s < driver.cruise.until_s:
        target_mps = driver.cruise.waiting_mps if waiting else value_at(driver.cruise.target_mps, time_s)
        controls.torque_request_nm = _hold_speed(driver.cruise, truth, target_mps)
        if driver.cruise.is_in_gear:
            _share_between_pedals(driver.cruise, controls, target_mps, started)
    if unlikely(len(driver.follower.path) > 0):
        wanted_rad = _follow_path(driver.follower, signals, body)
        if time_s < driver.follower.until_s:
            most_rad = HAND_RATE_RADPS * TICK_S
            controls.steering_wheel_rad += min(
                max(wanted_rad - controls.steering_wheel_rad, -most_rad), most_rad
            )


@kernel
def value_at(track: Track, time_s: float) -> float:
    points = track.points
    while track.cursor < len(points) and points[track.cursor].time_s <= time_s:
        track.cursor += 1
    if track.cursor == 0 or track.cursor == len(points):
        return points[max(track.cursor - 1, 0)].value
    before, after = points[track.cursor - 1], points[track.cursor]
    return before.value + (after.value - before.value) * (time_s - before.time_s) / (
        after.time_s - before.time_s
    )


@kernel
def _hold_speed(cruise: SpeedController, truth: Truth, target_mps: float) -> float:
    error_mps = target_mps - truth.vx_mps
    wanted_mps2 = SPEED_GAIN_PER_S * error_mps
    most_mps2 = GENTLE_SHARE * max(truth.peak_braking_mps2, 0.5)
    if abs(wanted_mps2) < most_mps2:
        cruise.resistance_nm += TICK_S * SPEED_INTEGRAL_PER_S2 * cruise.nm_per_mps2 * error_mps
    return cruise.resistance_nm + cruise.nm_per_mps2 * min(max(wanted_mps2, -most_mps2), most_mps2)


@kernel
def _share_between_pedals(
    cruise: SpeedController, controls: Controls, target_mps: float, started: bool
) -> None:
    """A request against the gear selects reverse. So the driver slows by drag, then by the brakes."""
    forward = cruise.gear.direction
    request_nm, brake_nm = pedal_for(cruise.gear, forward * controls.torque_request_nm)
    if target_mps * forward < 0.0:
        request_nm = min(forward * controls.torque_request_nm, -SELECTING_NM)
    controls.torque_request_nm = forward * request_nm
    if started and brake_nm * cruise.bar_per_nm > 0.0:
        pedal_bar = min(cruise.contact_bar + brake_nm * cruise.bar_per_nm, FIRM_PEDAL_BAR)
        controls.master_pressure_bar = max(controls.master_pressure_bar, pedal_bar)


@kernel
def _follow_path(follower: PathFollower, signals: Signals, body: Chassis) -> float:
    """The curve ahead is steered for in time; an error is noticed only after the reaction time."""
    truth, path = signals.truth, follower.path
    here = path[follower.cursor]
    dx_m, dy_m = truth.x_m - here.x_m, truth.y_m - here.y_m
    if dx_m * here.cos_heading + dy_m * here.sin_heading > WAYPOINT_SPACING_M / 2:
        follower.cursor = min(follower.cursor + 1, len(path) - 1)
    offset_m = dy_m * here.cos_heading - dx_m * here.sin_heading
    signals.controls.path_error_m = offset_m

    sin_across = body.sin_heading * here.cos_heading - body.cos_heading * here.sin_heading
    cos_across = body.cos_heading * here.cos_heading + body.sin_heading * here.sin_heading
    drift_mps = truth.vx_mps * sin_across + truth.vy_mps * cos_across
    speed_mps = max(truth.speed_mps, SLOWEST_STEERING_MPS)
    excess_yaw_radps = truth.yaw_rate_radps - truth.speed_mps * here.curvature_per_m
    if truth.speed_mps > SLOWEST_STEERING_MPS / 2:
        follower.learnt_mps2 -= TICK_S * OFFSET_INTEGRAL_PER_S3 * offset_m
    correction_mps2 = follower.learnt_mps2 - (
        OFFSET_GAIN_PER_S2 * offset_m
        + DRIFT_GAIN_PER_S * drift_mps
        + YAW_RATE_GAIN * speed_mps * excess_yaw_radps
    )
    noticed_mps2 = delayed(follower.reaction, splat(correction_mps2))[0]

    ahead = path[
        min(follower.cursor + int(truth.speed_mps * (LOOK_AHEAD_S / WAYPOINT_SPACING_M)), len(path) - 1)
    ]
    curvature_per_m = ahead.curvature_per_m + (here.practised_mps2 + noticed_mps2) / (speed_mps * speed_mps)
    rad_per_curvature = follower.rad_per_curvature + follower.understeer_rad_per_mps2 * truth.speed_mps**2
    return min(max(curvature_per_m * rad_per_curvature, -HAND_LOCK_RAD), HAND_LOCK_RAD)
