"""Each wheel's speed, and an observer of the torque that the road puts on it."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .direction import direction
from .hydraulics import advance_pressure, nm_per_bar
from .state import COASTING_NM, GRAVITY_MPS2, RELEASED_BAR, RL, STEP_S, TOOTH_M
from .wheel_checks import check_continuity, is_credible, races

LIGHT_DRIVE_NM = 120.0  # at one wheel
SETTLED_MPS2, TREND_GAIN = 5.0, 0.4
FLYWHEEL_S, DOUBTED_FLYWHEEL_S = 8.0, 0.2
SEEN_PUSH_MPS, LEAST_PUSH_MPS2 = 5.0, 0.15
GRIPPING_BAR = 8.0  # on a dry road, so little pressure makes a rear tire slip by only about 0.3%


@kernel
def place_wheels(parameters: Record, state: Record) -> None:
    """What tells one wheel from another: its axle, and how its hub moves in a turn."""
    square = state.steer_rad * state.steer_rad
    sin_steer = state.steer_rad * (1.0 - square / 6.0 * (1.0 - square / 20.0))
    cos_steer = math.sqrt(1.0 - sin_steer * sin_steer)
    front_sideways_mps = state.yaw_rate_radps * parameters.wheelbase_m - state.drift_rad * state.speed_mps
    # A reading is about one tooth old, and the car's speed has changed since.
    stale_mps = state.acceleration_mps2 * TOOTH_M / max(state.speed_mps, 1.0)
    for index in range(4):
        wheel, outward_radps = state.wheels[index], state.yaw_rate_radps * (index % 2 - 0.5)
        if index < RL:
            wheel.mps2_per_bar = parameters.front_mps2_per_bar
            wheel.drive_share = parameters.drive_share_front / 2
            wheel.hub_per_speed = cos_steer
            turn_mps = outward_radps * parameters.track_front_m * cos_steer + front_sideways_mps * sin_steer
        else:
            wheel.mps2_per_bar = parameters.rear_mps2_per_bar
            wheel.drive_share = (1.0 - parameters.drive_share_front) / 2
            wheel.hub_per_speed = 1.0
            turn_mps = outward_radps * parameters.track_rear_m
        wheel.hub_offset_mps = direction(state) * turn_mps - stale_mps


@kernel
def observe_wheels(inputs: Record, parameters: Record, state: Record) -> None:
    """A critically damped observer of rim' = mps2_per_bar · (grip − pressure)."""
    drive_nm, radius_m = (
        direction(state) * inputs.drive_torque_nm,
        direction(state) * parameters.wheel_radius_m,
    )
    jolt_mps2 = abs(inputs.ax_mps2 - state.ax_jolt.read_mps2)
    state.jolt_mps2 = max(jolt_mps2, 0.7 * state.jolt_mps2) if inputs.age_s.ax_mps2 < STEP_S else 1.0
    more_drive_nm, state.drive_nm = drive_nm - state.drive_nm, drive_nm
    _follow_flywheel(parameters, state)
    for index in range(4):
        wheel = state.wheels[index]
        before_bar = wheel.pressure_bar
        advance_pressure(wheel, parameters)
        wheel.grip_bar += parameters.tire_follows * wheel.reserve * (wheel.pressure_bar - before_bar)
        if wheel.sliding_mps < -parameters.spin_floor_mps:  # a spinning tire takes none of the extra drive
            wheel.grip_bar += wheel.drive_share * more_drive_nm / nm_per_bar(index, parameters)
        wheel.observed_mps += STEP_S * wheel.mps2_per_bar * (wheel.grip_bar - wheel.pressure_bar)

        wheel.unseen_s += inputs.dt_s
        wheel.unread_s += inputs.dt_s
        speed_mps = inputs.wheel_speed_radps[index] * radius_m * (1.0 + wheel.size_error)
        is_new = inputs.age_s.wheel_speed_radps[index] < inputs.dt_s - 1e-6
        if not state.started:
            wheel.speed_mps = wheel.observed_mps = wheel.read_mps = speed_mps
        elif is_new:
            check_continuity(wheel, speed_mps, state)
            if is_credible(wheel, speed_mps, state):
                _correct(wheel, speed_mps, parameters.observer_gain)
        wheel.vehicle_mps = (wheel.speed_mps - wheel.hub_offset_mps) / wheel.hub_per_speed

        free_bar = RELEASED_BAR + (0.0 if wheel.since_probe_s else GRIPPING_BAR * state.mu)
        wheel.driven = abs(state.drive_nm) * wheel.drive_share > LIGHT_DRIVE_NM
        wheel.driven |= wheel.drive_share > 0.0 and state.spun
        wheel.released_s = wheel.released_s + STEP_S if wheel.pressure_bar < free_bar else 0.0
        was_free, wheel.free = wheel.free, wheel.released_s > 0.0 and not wheel.driven
        rim_mps2 = wheel.mps2_per_bar * (wheel.grip_bar - wheel.pressure_bar)
        wheel.trend_mps2 += TREND_GAIN * (rim_mps2 - wheel.trend_mps2)
        gaining_mps2 = wheel.trend_mps2 - state.acceleration_mps2
        if wheel.free and wheel.sliding_mps > 1.0 and -GRAVITY_MPS2 < wheel.trend_mps2 < 0.0:
            gaining_mps2 = 0.0  # only the road can slow it, whatever the estimate says
        steady = abs(gaining_mps2) < SETTLED_MPS2 and wheel.free == was_free and not wheel.failed
        wheel.steady_s = wheel.steady_s + STEP_S if steady and not races(wheel, state) else 0.0


@kernel
def _follow_flywheel(parameters: Record, state: Record) -> None:
    """In a low gear, the engine's inertia keeps its wheels too fast or slow long after the cause."""
    ahead_mps, braking_bar = 0.0, 0.0
    for index in range(4):
        wheel = state.wheels[index]
        ahead_mps -= wheel.drive_share * wheel.sliding_mps
        braking_bar += wheel.drive_share * wheel.pressure_bar
    held_back = state.drive_nm < -COASTING_NM or braking_bar > RELEASED_BAR
    state.flywheel_s = max(state.flywheel_s - STEP_S, 0.0)
    # A spare wheel, which is small, runs ahead at any torque.
    pulls = state.drive_nm > (COASTING_NM if state.tcs_active else 4 * LIGHT_DRIVE_NM)
    if pulls if ahead_mps > 0.0 else held_back:
        # With all-wheel drive, it may as well be the speed estimate that is wrong.
        state.flywheel_s = DOUBTED_FLYWHEEL_S if 0.0 < parameters.drive_share_front < 1.0 else FLYWHEEL_S
    if ahead_mps > 0.0 and state.speed_mps < SEEN_PUSH_MPS and state.braking_mps2 > -LEAST_PUSH_MPS2:
        state.flywheel_s = min(state.flywheel_s, DOUBTED_FLYWHEEL_S)  # spinning wheels would push the car
    state.flywheel_s *= abs(ahead_mps) > 0.3 + 0.02 * state.speed_mps
    state.spun, state.dragged = state.flywheel_s * ahead_mps > 0.0, state.flywheel_s * ahead_mps < 0.0
    state.coasts = state.has_torque and abs(state.drive_nm) < COASTING_NM and not state.spun


@kernel
def _correct(wheel: Record, speed_mps: float, gain: float) -> None:
    if wheel.unseen_s > 1.5 * STEP_S:
        gain *= 2.0 - gain
    error_mps = speed_mps - wheel.observed_mps
    wheel.observed_mps += gain * (2.0 - gain) * error_mps
    wheel.grip_bar += gain * gain * error_mps / (wheel.mps2_per_bar * wheel.unseen_s)
    wheel.rim_mps2 += gain * (2.0 - gain) * ((speed_mps - wheel.speed_mps) / wheel.unseen_s - wheel.rim_mps2)
    wheel.speed_mps, wheel.unseen_s = speed_mps, 0.0


@kernel
def middle_speed_mps(state: Record) -> float:
    """The mean of the two wheels that are neither fastest nor slowest."""
    total_mps, slowest_mps, fastest_mps = 0.0, math.inf, -math.inf
    for index in range(4):
        speed_mps = state.wheels[index].vehicle_mps
        total_mps += speed_mps
        slowest_mps, fastest_mps = min(slowest_mps, speed_mps), max(fastest_mps, speed_mps)
    return (total_mps - slowest_mps - fastest_mps) / 2
