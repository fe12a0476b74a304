"""Plausibility checks. A failed signal lights the lamp and switches off whatever depends on it."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .direction import direction
from .state import COASTING_NM, FL, FR, GRAVITY_MPS2, RELEASED_BAR, RL, RR, STANDING_MPS, STEP_S, TOOTH_M

WHEEL_TIMEOUT_S, TIMEOUT_S = 0.06, 0.12
START_UP_S = 0.3
MAX_JUMPS, JUMPS_FORGOTTEN_PER_S = 3.5, 1.0
MAX_SPIKE_MPS, MAX_SPIKE_SHARE, TOOTH_STEP_M2PS2 = 0.7, 0.02, 20.0
MAX_JOLT_MPS2, RIM_PER_BODY, JOLT_MPS2_PER_RAD, EXPLAINED_WITHIN_S = 1.3, 80.0, 70.0, 0.022
MAX_FROZEN_MPS = 0.5
MAX_ASTRAY_S = 0.15
MAX_YAW_RADPS2 = 10.0
MAX_BIAS_MPS2 = 5.5  # more than any road's slope
RECOVERING_MPS2 = 3.0
JUDGED_ABOVE_MPS = 4.0


@kernel
def check_arrivals(inputs: Record, parameters: Record, state: Record) -> None:
    """A signal that the map does not carry is no fault. One that stays away is, for as long as it does."""
    age_s = inputs.age_s
    state.awake_s += inputs.dt_s
    _check_pedal(inputs, state)
    # Wheels that locked while the driver had the brakes show no speed, so they stay the driver's until released.
    state.handed_back &= age_s.master_pressure_bar > TIMEOUT_S or inputs.master_pressure_bar > RELEASED_BAR
    state.has_pedal = age_s.master_pressure_bar < TIMEOUT_S and not (state.pedal_failed or state.handed_back)
    state.has_torque = max(age_s.torque_request_nm, age_s.drive_torque_nm) < TIMEOUT_S
    state.has_ax = age_s.ax_mps2 < TIMEOUT_S and not state.ax_failed
    oldest_s = max(age_s.yaw_rate_radps, age_s.ay_mps2, age_s.steering_wheel_rad)
    state.has_yaw = oldest_s < TIMEOUT_S and not state.yaw_failed
    state.failed_wheels = 0
    for index in range(4):
        wheel = state.wheels[index]
        wheel.failed |= state.started and age_s.wheel_speed_radps[index] > WHEEL_TIMEOUT_S
        state.failed_wheels += wheel.failed

    coding = parameters
    missing = (
        not state.started
        or coding.reads_master_pressure_bar > state.has_pedal
        or coding.reads_torque_request_nm * coding.reads_drive_torque_nm > state.has_torque
        or coding.reads_ax_mps2 > state.has_ax
        or coding.reads_yaw_rate_radps * coding.reads_ay_mps2 * coding.reads_steering_wheel_rad
        > state.has_yaw
    )
    state.lamp = state.failed_wheels > 0 or (missing and state.awake_s > START_UP_S)


@kernel
def _check_pedal(inputs: Record, state: Record) -> None:
    pressure_bar = inputs.master_pressure_bar
    disagree = pressure_bar < 0.1 if inputs.brake_switch else pressure_bar > 10.0
    both_arrive = max(inputs.age_s.brake_switch, inputs.age_s.master_pressure_bar) < TIMEOUT_S
    state.pedal_doubt_s = _evidence_s(state.pedal_doubt_s, disagree and both_arrive)
    state.pedal_failed |= state.pedal_doubt_s > TIMEOUT_S


@kernel
def check_continuity(wheel: Record, speed_mps: float, state: Record) -> None:
    """A wheel has inertia, so one change in its reading cannot stand far out from those before and after."""
    step_mps, middle_mps, older_mps = speed_mps - wheel.read_mps, wheel.step_mps, wheel.older_step_mps
    spike_mps = max(middle_mps - max(step_mps, older_mps), min(step_mps, older_mps) - middle_mps)
    # A slow wheel's reading moves in steps, one for each tooth.
    faster_mps = max(abs(wheel.read_mps), abs(wheel.read_mps - middle_mps), 0.1)
    possible_mps = MAX_SPIKE_MPS * (wheel.unread_s / STEP_S) ** 2 + MAX_SPIKE_SHARE * faster_mps
    behind_mps = state.speed_mps - (wheel.read_mps - middle_mps)
    if behind_mps * middle_mps > 0.0:  # a better road snatches a slipping wheel back
        possible_mps += abs(behind_mps)
    wheel.failed |= spike_mps > possible_mps + TOOTH_STEP_M2PS2 / faster_mps
    wheel.read_mps, wheel.unread_s, wheel.step_mps, wheel.older_step_mps = (
        speed_mps,
        0.0,
        step_mps,
        middle_mps,
    )


@kernel
def races(wheel: Record, state: Record) -> bool:
    """It spins so fast that its reading may be stuck at the end of the signal's range."""
    return wheel.drive_share > 0.0 and abs(wheel.read_mps) > 2.0 * abs(state.speed_mps) + 50.0


@kernel
def is_credible(wheel: Record, speed_mps: float, state: Record) -> bool:
    """Whether a new reading may be used. A wheel that neither slips nor carries torque cannot jump."""
    if speed_mps != wheel.speed_mps or abs(speed_mps) < STANDING_MPS or races(wheel, state):
        wheel.frozen_mps = wheel.frozen_m = 0.0
    else:
        wheel.frozen_mps += wheel.unseen_s * state.acceleration_mps2
        wheel.frozen_m += wheel.unseen_s * abs(speed_mps)
    pressure_bar = wheel.pressure_bar if state.has_pedal else 100.0
    drive_nm = wheel.drive_share * (abs(state.drive_nm) if state.has_torque else 2000.0)
    possible_mps2 = 120.0 + 15.0 * pressure_bar + drive_nm + 800.0 * abs(wheel.sliding_mps)
    credible = abs(speed_mps - wheel.speed_mps) < possible_mps2 * max(wheel.unseen_s, STEP_S)
    wheel.jumps = max(wheel.jumps - JUMPS_FORGOTTEN_PER_S * STEP_S, 0.0) + (not credible)
    return credible


@kernel
def check_wheels(state: Record) -> None:
    """A wheel that is free of brake and drive must roll with the car, or be on its way there."""
    # A lifted or skidding wheel turns as it likes, so a hard turn, a slide or ESC's work proves little.
    state.after_esc_s = 1.0 if state.esc_active else max(state.after_esc_s - STEP_S, 0.0)
    judged = state.speed_mps > JUDGED_ABOVE_MPS and abs(state.ay_mps2) < 4.0 and abs(state.drift_rad) < 0.1
    for index in range(4):
        wheel = state.wheels[index]
        rim_mps2 = wheel.mps2_per_bar * (wheel.grip_bar - wheel.pressure_bar)
        if wheel.sliding_mps > 0.0:
            unexplained = state.has_pedal and wheel.pressure_bar < RELEASED_BAR and rim_mps2 < RECOVERING_MPS2
            unexplained &= not (wheel.drive_share and state.drive_nm < -COASTING_NM and wheel.read_mps)
        else:
            unexplained = not wheel.driven and rim_mps2 > -RECOVERING_MPS2
            unexplained &= state.has_torque or not wheel.drive_share
        apart_mps = min(abs(wheel.sliding_mps), abs(wheel.sliding_mps - state.wheels[index ^ 1].sliding_mps))
        astray = apart_mps > 0.8 + 0.08 * state.speed_mps and unexplained and judged
        astray &= not state.after_esc_s or wheel.speed_mps < 0.1 * state.speed_mps
        wheel.astray_s = _evidence_s(wheel.astray_s, (astray and not state.lost_s) or _is_dead(index, state))
        frozen = abs(wheel.frozen_mps) > MAX_FROZEN_MPS and wheel.frozen_m > 4 * TOOTH_M
        wheel.failed |= wheel.jumps > MAX_JUMPS or frozen
        wheel.failed |= wheel.astray_s > MAX_ASTRAY_S


@kernel
def _is_dead(index: int, state: Record) -> bool:
    """It stands while it is free and the other three turn."""
    wheels = state.wheels
    if abs(wheels[index].read_mps) > STANDING_MPS or not (wheels[index].free and state.has_pedal):
        return False
    others_mps = min(abs(wheels[index ^ 1].read_mps), abs(wheels[index ^ 2].read_mps))
    return min(others_mps, abs(wheels[index ^ 3].read_mps)) > 1.5 + 2.0 * abs(state.yaw_rate_radps)


@kernel
def lost_mps(state: Record) -> float:
    """An error in the speed estimate that drift cannot explain."""
    return 1.2 + 3.0 * math.sqrt(state.speed_variance)


@kernel
def check_speed(state: Record, middle_mps: float) -> None:
    """Four wheels that agree, one of them free, outvote the estimate. If that repeats, `ax` is to blame."""
    agree, free = True, 0
    for index in range(4):
        wheel = state.wheels[index]
        free += wheel.free and wheel.command_bar <= 0.0
        agree &= abs(wheel.vehicle_mps - middle_mps) < 0.15 + 0.02 * abs(middle_mps)
        agree &= abs(wheel.mps2_per_bar * (wheel.grip_bar - wheel.pressure_bar)) < 8.0
    may_be_locked = middle_mps < 0.5 * state.speed_mps
    agree &= free == 4 if may_be_locked or middle_mps > state.speed_mps else free > 0
    agree &= not (may_be_locked and state.acceleration_mps2 < -0.3)
    state.lost_s = _evidence_s(state.lost_s, agree and abs(middle_mps - state.speed_mps) > lost_mps(state))
    state.found_s = max(state.found_s - STEP_S, 0.0)
    if state.lost_s > (0.3 if may_be_locked else 0.03):
        slides = abs(state.drift_rad) > 0.02 or state.after_esc_s > 0.0
        state.ax_failed |= state.has_ax and state.found_s > 0.0 and not slides
        state.speed_mps, state.bias_mps2, state.bias_variance = middle_mps, 0.0, 0.3
        state.lost_s, state.found_s = 0.0, 2.0
        for index in range(4):
            state.wheels[index].antilock = False
    state.ax_failed |= state.has_ax and abs(state.bias_mps2) > MAX_BIAS_MPS2


@kernel
def check_ax(inputs: Record, state: Record) -> None:
    """The reading must answer the brakes, and only the drive can push it forwards, whatever the slope."""
    front_bar = state.wheels[FL].pressure_bar + state.wheels[FR].pressure_bar
    judged = (
        state.speed_mps > JUDGED_ABOVE_MPS and state.has_ax and state.has_pedal and not state.failed_wheels
    )
    state.ax_failed |= _is_frozen(state.ax_freeze, inputs.ax_mps2, front_bar / 20.0, judged)
    forwards = direction(state) * inputs.ax_mps2 > 0.6 + abs(state.ay_mps2 * state.steer_rad) and state.has_ax
    moves = min(state.speed_mps, max(state.wheels[RL].speed_mps, state.wheels[RR].speed_mps)) > 1.5
    state.ax_doubt_s = _evidence_s(state.ax_doubt_s, forwards and moves and not _is_pushed(state))
    state.ax_failed |= state.ax_doubt_s > TIMEOUT_S


@kernel
def _is_frozen(freeze: Record, reading: float, cause: float, judged: bool) -> bool:
    """Whether the reading has stood still while its cause has changed by more than 1."""
    freeze.same_s += STEP_S
    if reading != freeze.reading or not judged:
        freeze.reading, freeze.cause, freeze.same_s = reading, cause, 0.0
    return freeze.same_s > TIMEOUT_S and abs(cause - freeze.cause) > 1.0


@kernel
def _is_pushed(state: Record) -> bool:
    """By the drive, or by a wheel that still spins."""
    pushed = state.drive_nm > COASTING_NM or not state.has_torque
    for index in range(4):
        wheel = state.wheels[index]
        pushed |= wheel.sliding_mps < -0.5 or wheel.rim_mps2 < -GRAVITY_MPS2
    return pushed


@kernel
def check_jolts(inputs: Record, parameters: Record, state: Record) -> None:
    """The body feels no jolt that rolling wheels do not feel many times more, or slip angles explain."""
    rims_mps2, slowest_mps = 0.0, math.inf
    for index in range(4):
        wheel = state.wheels[index]
        rims_mps2 += abs(wheel.step_mps) / STEP_S
        slowest_mps = min(slowest_mps, wheel.speed_mps)
    rolls = state.started and slowest_mps > JUDGED_ABOVE_MPS and inputs.dt_s < 1.5 * STEP_S
    along_mps2 = MAX_JOLT_MPS2 + rims_mps2 / RIM_PER_BODY if rolls else math.inf
    state.ax_failed |= _is_unexplained(state.ax_jolt, inputs.ax_mps2, inputs.age_s.ax_mps2, along_mps2)
    ploughing_rad = state.steer_rad - parameters.wheelbase_m * state.yaw_rate_radps / max(
        state.speed_mps, 1.0
    )
    across_mps2 = along_mps2 + JOLT_MPS2_PER_RAD * (abs(ploughing_rad) + abs(state.drift_rad))
    if not state.has_yaw or state.reversing:
        across_mps2 = math.inf
    state.yaw_failed |= _is_unexplained(state.ay_jolt, inputs.ay_mps2, inputs.age_s.ay_mps2, across_mps2)


@kernel
def _is_unexplained(jolt: Record, read_mps2: float, age_s: float, possible_mps2: float) -> bool:
    """Only between readings one step apart. The explanation may come a little later."""
    size_mps2 = max(jolt.size_mps2, abs(read_mps2 - jolt.read_mps2) * (jolt.age_s < STEP_S))
    jolt.read_mps2, jolt.age_s = read_mps2, age_s
    jolt.size_mps2, jolt.waited_s = (
        (size_mps2, jolt.waited_s + STEP_S) if size_mps2 > possible_mps2 else (0.0, 0.0)
    )
    return jolt.waited_s > EXPLAINED_WITHIN_S


@kernel
def check_yaw(inputs: Record, parameters: Record, state: Record) -> None:
    """Four sources tell the yaw rate: its sensor, lateral acceleration, the rear wheels and the steering."""
    state.yaw_unseen_s += inputs.dt_s
    if inputs.age_s.yaw_rate_radps < inputs.dt_s:
        jumps = abs(inputs.yaw_rate_radps - state.yaw_read_radps) > 0.06 + MAX_YAW_RADPS2 * state.yaw_unseen_s
        state.yaw_failed |= jumps and state.awake_s > START_UP_S
        state.yaw_read_radps, state.yaw_unseen_s = inputs.yaw_rate_radps, 0.0
    judged = state.has_yaw and state.speed_mps > JUDGED_ABOVE_MPS and not state.failed_wheels
    turning = (state.wanted_yaw_radps + state.ay_mps2 / max(state.speed_mps, 1.0)) / 0.12
    state.yaw_failed |= _is_frozen(state.yaw_freeze, inputs.yaw_rate_radps, turning, judged)
    if judged and not state.reversing:
        surplus_mps2 = state.ay_mps2 - state.bank_mps2 - state.yaw_rate_radps * state.speed_mps
        state.yaw_doubt_s = _evidence_s(state.yaw_doubt_s, _yaw_is_outvoted(surplus_mps2, parameters, state))
        state.ay_doubt_s = _evidence_s(state.ay_doubt_s, _ay_is_outvoted(surplus_mps2, state))
        state.steering_doubt_s = _evidence_s(
            state.steering_doubt_s, _steering_is_outvoted(surplus_mps2, state)
        )
        recovery_s = 0.6 + 0.03 * state.speed_mps  # a car that comes out of a slide looks like that too
        state.yaw_failed |= state.yaw_doubt_s > 0.08 or state.ay_doubt_s > recovery_s
        state.yaw_failed |= state.steering_doubt_s > 1.5


@kernel
def _yaw_is_outvoted(surplus_mps2: float, parameters: Record, state: Record) -> bool:
    """Both axles and the lateral acceleration differ from it in the same sense, while the rear rolls."""
    left, right = state.wheels[RL], state.wheels[RR]
    rolling = left.free and right.free and min(left.steady_s, right.steady_s) > 0.0 and not state.tcs_active
    rolling &= (
        max(left.pressure_bar, right.pressure_bar) < 1.0 and abs(left.sliding_mps + right.sliding_mps) < 0.2
    )
    rolling &= abs(state.ay_mps2) < 6.0 and abs(state.drift_rad) < 0.05
    rear_radps = (right.vehicle_mps - left.vehicle_mps) / parameters.track_rear_m
    state.yaw_mismatch_radps += 0.2 * (rear_radps * rolling - state.yaw_mismatch_radps)
    front_mps = state.wheels[FR].vehicle_mps - state.wheels[FL].vehicle_mps
    least_radps = 0.06 + 0.002 * state.speed_mps  # the tires' own slip differs a little
    same_sense = min(state.yaw_mismatch_radps * surplus_mps2, state.yaw_mismatch_radps * front_mps) > 0.0
    return (
        same_sense
        and abs(state.yaw_mismatch_radps) > least_radps
        and abs(surplus_mps2) > 0.04 * state.speed_mps
    )


@kernel
def _ay_is_outvoted(surplus_mps2: float, state: Record) -> bool:
    """A slide leaves less lateral acceleration than the yaw rate implies, but not more, nor the opposite."""
    yaw_radps, wanted_radps, ay_mps2 = state.yaw_rate_radps, state.wanted_yaw_radps, state.ay_mps2
    follows_steering = abs(yaw_radps - wanted_radps) < 0.03 + 0.2 * abs(wanted_radps)
    opposite = yaw_radps * wanted_radps > 0.0 > yaw_radps * ay_mps2
    unaccounted = abs(surplus_mps2) > 2.5 and abs(ay_mps2) > 2.0 and surplus_mps2 * ay_mps2 > 0.0
    return unaccounted and (follows_steering or opposite)


@kernel
def _steering_is_outvoted(surplus_mps2: float, state: Record) -> bool:
    """The car holds a steady course that is not the steered one, and no slippery road explains it."""
    yaw_radps, wanted_radps = state.yaw_rate_radps, state.wanted_yaw_radps
    left, right = state.wheels[FL], state.wheels[FR]
    if state.abs_active:  # braked evenly, rolling front wheels still steer
        even = left.antilock and right.antilock and abs(left.road_bar - right.road_bar) < 0.2 * left.road_bar
        return even and abs(state.steer_rad) > 0.04 and abs(yaw_radps) < 0.01 and abs(state.ay_mps2) < 0.3
    steady = abs(surplus_mps2) < 0.3 and not state.tcs_active
    least_grip_mps2 = 0.25 + 0.04 * max(state.wheels[RL].pressure_bar, state.wheels[RR].pressure_bar)
    ploughs = yaw_radps * wanted_radps > yaw_radps * yaw_radps and abs(state.ay_mps2) > least_grip_mps2
    return steady and not ploughs and abs(yaw_radps - wanted_radps) > 0.05 + 0.25 * abs(yaw_radps)


@kernel
def _evidence_s(so_far_s: float, suspect: bool) -> float:
    return so_far_s + STEP_S if suspect else max(so_far_s - 2 * STEP_S, 0.0)
