"""Whether the accelerometers, the yaw rate and the steering angle can be true."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .direction import direction
from .hydraulics import size
from .monitor import JUDGED_ABOVE_MPS, START_UP_S, TIMEOUT_S, evidence_s
from .state import FL, FR, GRAVITY_MPS2, RL, RR, STEP_S

MAX_AX_OFFSET_MPS2 = 0.6
LEAST_NM_PER_MPS2 = 150.0  # drive torque, for a third of a typical car's mass
ANSWERED_BAR, ANSWERED_RADPS = 20.0, 0.12  # changes that a reading must answer
MAX_JOLT_MPS2, EXPLAINED_WITHIN_S = 1.0, 0.022
RIM_PER_BODY = 80.0  # the accelerations that one force causes
JOLT_MPS2_PER_RAD = 70.0  # of slip angle, where the road changes
MAX_YAW_RADPS2 = 10.0


@kernel
def check_ax(inputs: Record, parameters: Record, state: Record) -> None:
    """The reading must answer the brakes, and only the drive can push it forwards, whatever the slope."""
    front_bar = state.wheels[FL].pressure_bar + state.wheels[FR].pressure_bar
    moves = min(state.speed_mps, max(state.wheels[RL].speed_mps, state.wheels[RR].speed_mps)) > 1.0
    judged = (moves or state.speed_mps > JUDGED_ABOVE_MPS) and state.has_ax and state.has_pedal
    state.ax_failed |= _is_frozen(state.ax_freeze, inputs.ax_mps2, front_bar / ANSWERED_BAR, judged)
    possible_mps2 = MAX_AX_OFFSET_MPS2 + abs(state.ay_mps2 * state.steer_rad)
    surplus_mps2 = direction(state) * inputs.ax_mps2 - possible_mps2
    forwards = state.has_ax and surplus_mps2 > 0.0
    forwards = forwards and surplus_mps2 * LEAST_NM_PER_MPS2 * size(parameters) > state.drive_nm
    state.ax_doubt_s = evidence_s(state.ax_doubt_s, forwards and moves and not _is_pushed(state))
    state.ax_failed |= state.ax_doubt_s > TIMEOUT_S


@kernel
def _is_pushed(state: Record) -> bool:
    """By a drive whose torque is unknown, or by a wheel that still spins."""
    pushed = not state.has_torque
    for index in range(4):
        wheel = state.wheels[index]
        pushed |= wheel.sliding_mps < -0.5 or (wheel.rim_mps2 < -GRAVITY_MPS2 and wheel.sliding_mps < 0.1)
    return pushed


@kernel
def _is_frozen(freeze: Record, reading: float, cause: float, judged: bool) -> bool:
    """Whether the reading has stood still while its cause has changed by more than 1."""
    freeze.same_s += STEP_S
    if reading != freeze.reading or not judged:
        freeze.reading, freeze.cause, freeze.same_s = reading, cause, 0.0
    return freeze.same_s > TIMEOUT_S and abs(cause - freeze.cause) > 1.0


@kernel
def check_jolts(inputs: Record, parameters: Record, state: Record) -> None:
    """The body feels no jolt that rolling wheels do not feel many times more, or slip angles explain."""
    along_mps2, slowest_mps = MAX_JOLT_MPS2, math.inf
    for index in range(4):
        wheel = state.wheels[index]
        along_mps2 += abs(wheel.step_mps) / (STEP_S * RIM_PER_BODY)
        along_mps2 += 0.05 * min(abs(wheel.sent_bar - wheel.pressure_bar), 8.0)  # a brake on the move
        slowest_mps = min(slowest_mps, wheel.speed_mps)
    if state.awake_s < START_UP_S or slowest_mps < JUDGED_ABOVE_MPS or inputs.dt_s > 1.5 * STEP_S:
        along_mps2 = math.inf
    state.ax_failed |= _is_unexplained(state.ax_jolt, inputs.ax_mps2, inputs.age_s.ax_mps2, along_mps2)
    turned_rad = parameters.wheelbase_m * state.yaw_rate_radps / max(state.speed_mps, 1.0)
    across_mps2 = along_mps2 + JOLT_MPS2_PER_RAD * (abs(state.steer_rad - turned_rad) + abs(state.drift_rad))
    if not state.has_yaw or state.reversing:
        across_mps2 = math.inf
    state.yaw_failed |= _is_unexplained(state.ay_jolt, inputs.ay_mps2, inputs.age_s.ay_mps2, across_mps2)


@kernel
def _is_unexplained(jolt: Record, read_mps2: float, age_s: float, possible_mps2: float) -> bool:
    """Only between readings one step apart. The explanation may come later, and noise is learnt."""
    change_mps2 = abs(read_mps2 - jolt.read_mps2) * (jolt.age_s < STEP_S)
    jolt.read_mps2, jolt.age_s = read_mps2, age_s
    jolt.size_mps2, jolt.waited_s = max(jolt.size_mps2, change_mps2), jolt.waited_s + STEP_S
    if jolt.size_mps2 < possible_mps2 + 4.0 * jolt.noise_mps2:
        jolt.size_mps2 = jolt.waited_s = 0.0
        jolt.noise_mps2 += 0.04 * (min(change_mps2, MAX_JOLT_MPS2) - jolt.noise_mps2)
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
    turning = (state.wanted_yaw_radps + state.ay_mps2 / max(state.speed_mps, 1.0)) / ANSWERED_RADPS
    state.yaw_failed |= _is_frozen(state.yaw_freeze, inputs.yaw_rate_radps, turning, judged)
    if judged and not state.reversing:
        surplus_mps2 = state.ay_mps2 - state.bank_mps2 - state.yaw_rate_radps * state.speed_mps
        state.yaw_doubt_s = evidence_s(state.yaw_doubt_s, _yaw_is_outvoted(surplus_mps2, parameters, state))
        state.ay_doubt_s = evidence_s(state.ay_doubt_s, _ay_is_outvoted(surplus_mps2, state))
        state.steering_doubt_s = evidence_s(
            state.steering_doubt_s, _steering_is_outvoted(surplus_mps2, state)
        )
        state.reversal_doubt_s = evidence_s(state.reversal_doubt_s, _yaw_is_reversed(state))
        state.yaw_failed |= state.reversal_doubt_s > 0.2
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
def _yaw_is_reversed(state: Record) -> bool:
    """Against both the steering and the lateral acceleration, and not on the way out of a slide."""
    sense = math.copysign(1.0, state.ay_mps2)
    turns = abs(state.ay_mps2) > 2.0 and sense * state.wanted_yaw_radps > 0.05
    return turns and sense * state.yaw_rate_radps < -0.05 and sense * state.drift_rad < 0.0


@kernel
def _ay_is_outvoted(surplus_mps2: float, state: Record) -> bool:
    """A slide leaves less lateral acceleration than the yaw rate implies, but not more, nor the opposite."""
    yaw_radps, wanted_radps, ay_mps2 = state.yaw_rate_radps, state.wanted_yaw_radps, state.ay_mps2
    follows_steering = abs(yaw_radps - wanted_radps) < 0.03 + 0.2 * abs(wanted_radps)
    opposite = yaw_radps * wanted_radps > 0.0 > yaw_radps * ay_mps2
    least_mps2 = min(abs(surplus_mps2), abs(surplus_mps2 + state.bank_mps2))  # the bank may be wrong
    unaccounted = least_mps2 > 2.5 and abs(ay_mps2) > 2.0 and surplus_mps2 * ay_mps2 > 0.0
    return unaccounted and (follows_steering or opposite)


@kernel
def _steering_is_outvoted(surplus_mps2: float, state: Record) -> bool:
    """The car holds a steady course that is not the steered one, and no slippery road explains it."""
    yaw_radps, wanted_radps = state.yaw_rate_radps, state.wanted_yaw_radps
    left, right = state.wheels[FL], state.wheels[FR]
    if state.abs_active:  # braked evenly, rolling front wheels still steer
        even = left.antilock and right.antilock and abs(left.road_bar - right.road_bar) < 0.2 * left.road_bar
        return even and abs(state.steer_rad) > 0.04 and abs(yaw_radps) < 0.01 and abs(state.ay_mps2) < 0.3
    rolls = max(abs(left.sliding_mps), abs(right.sliding_mps)) < 0.025 * state.speed_mps
    steady = abs(surplus_mps2) < 0.3 and rolls and not state.tcs_active
    least_grip_mps2 = 0.25 + 0.04 * max(state.wheels[RL].pressure_bar, state.wheels[RR].pressure_bar)
    ploughs = yaw_radps * wanted_radps > yaw_radps * yaw_radps and abs(state.ay_mps2) > least_grip_mps2
    return steady and not ploughs and abs(yaw_radps - wanted_radps) > 0.05 + 0.25 * abs(yaw_radps)
