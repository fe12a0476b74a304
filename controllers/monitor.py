"""Plausibility checks. A failed signal lights the lamp and switches off whatever depends on it."""

from hil.ecu import Record
from hil.jit import kernel

from .state import RELEASED_BAR, RL, RR, STEP_S

WHEEL_TIMEOUT_S, TIMEOUT_S = 0.06, 0.12
START_UP_S = 0.3
MAX_JUMPS, JUMPS_FORGOTTEN_PER_S = 3.5, 1.0
MAX_FROZEN_MPS = 0.5
MAX_ASTRAY_S = 0.12
MAX_BIAS_MPS2 = 5.5  # more than any road's slope
JUDGED_ABOVE_MPS = 4.0


@kernel
def check_arrivals(inputs: Record, parameters: Record, state: Record) -> None:
    """A signal that the map does not carry is no fault. One that stays away is, for as long as it does."""
    age_s = inputs.age_s
    state.awake_s += inputs.dt_s
    state.has_pedal = age_s.master_pressure_bar < TIMEOUT_S
    state.has_torque = max(age_s.torque_request_nm, age_s.drive_torque_nm) < TIMEOUT_S
    has_ax = age_s.ax_mps2 < TIMEOUT_S
    has_yaw = max(age_s.yaw_rate_radps, age_s.ay_mps2, age_s.steering_wheel_rad) < TIMEOUT_S
    state.has_ax, state.has_yaw = has_ax and not state.motion_failed, has_yaw and not state.motion_failed
    reads_yaw = (
        parameters.reads_yaw_rate_radps * parameters.reads_ay_mps2 * parameters.reads_steering_wheel_rad
    )
    missing = (
        parameters.reads_master_pressure_bar > state.has_pedal
        or parameters.reads_torque_request_nm * parameters.reads_drive_torque_nm > state.has_torque
        or parameters.reads_ax_mps2 > has_ax
        or reads_yaw > has_yaw
    )
    state.failed_wheels = 0
    for index in range(4):
        wheel = state.wheels[index]
        wheel.failed |= state.started and age_s.wheel_speed_radps[index] > WHEEL_TIMEOUT_S
        state.failed_wheels += wheel.failed
    missing |= parameters.reads_wheel_speed_radps > state.started
    state.lamp = state.failed_wheels > 0 or state.motion_failed or (missing and state.awake_s > START_UP_S)


@kernel
def is_credible(wheel: Record, speed_mps: float, inputs: Record, state: Record) -> bool:
    """Whether a new reading may be used. A wheel that neither slips nor carries torque cannot jump."""
    if speed_mps != wheel.speed_mps or abs(speed_mps) < 1.5:
        wheel.frozen_mps = 0.0
    else:
        wheel.frozen_mps += wheel.unseen_s * state.acceleration_mps2
    pressure_bar = wheel.pressure_bar if state.has_pedal else 100.0
    drive_nm = abs(inputs.drive_torque_nm) if state.has_torque else 2000.0
    possible_mps2 = (
        150.0 + 15.0 * pressure_bar + drive_nm * wheel.drive_share + 800.0 * abs(wheel.sliding_mps)
    )
    credible = abs(speed_mps - wheel.speed_mps) < possible_mps2 * max(wheel.unseen_s, STEP_S)
    wheel.jumps = max(wheel.jumps - JUMPS_FORGOTTEN_PER_S * STEP_S, 0.0) + (not credible)
    return credible


@kernel
def check_wheels(inputs: Record, state: Record) -> None:
    for index in range(4):
        wheel = state.wheels[index]
        recovering = (wheel.hold_bar - wheel.pressure_bar) * wheel.sliding_mps > 1.5 * abs(wheel.sliding_mps)
        driven = wheel.drive_share > 0.0 and (inputs.drive_torque_nm > 50.0 or not state.has_torque)
        released = wheel.pressure_bar < RELEASED_BAR and state.has_pedal
        unexplained = released if wheel.sliding_mps > 0.0 else not driven
        # A lifted wheel turns as it likes, so a hard turn proves nothing.
        judged = state.speed_mps > JUDGED_ABOVE_MPS and abs(state.ay_mps2) < 4.0 and not state.esc_active
        astray = abs(wheel.sliding_mps) > 0.8 + 0.06 * state.speed_mps and unexplained and not recovering
        wheel.astray_s = _evidence_s(wheel.astray_s, astray and judged)
        wheel.failed |= (
            wheel.jumps > MAX_JUMPS or abs(wheel.frozen_mps) > MAX_FROZEN_MPS or wheel.astray_s > MAX_ASTRAY_S
        )


@kernel
def check_motion(parameters: Record, state: Record) -> None:
    """Four sources tell the yaw rate: its sensor, lateral acceleration, the rear wheels and the steering."""
    state.motion_failed |= state.has_ax and abs(state.bias_mps2) > MAX_BIAS_MPS2
    if not state.has_yaw or state.speed_mps < JUDGED_ABOVE_MPS or state.failed_wheels:
        return
    left, right = state.wheels[RL], state.wheels[RR]
    mismatch_radps = (right.vehicle_mps - left.vehicle_mps) / parameters.track_rear_m
    rolling = (
        left.free and right.free and min(left.steady_s, right.steady_s) > 0.0 and abs(state.ay_mps2) < 6.0
    )
    state.yaw_mismatch_radps += 0.2 * (mismatch_radps * rolling - state.yaw_mismatch_radps)
    yaw_radps, wanted_radps = state.yaw_rate_radps, state.wanted_yaw_radps
    surplus_mps2 = state.ay_mps2 - yaw_radps * state.speed_mps

    outvoted = abs(state.yaw_mismatch_radps) > 0.06 and state.yaw_mismatch_radps * surplus_mps2 > 0.0
    state.yaw_doubt_s = _evidence_s(
        state.yaw_doubt_s, outvoted and abs(surplus_mps2) > 0.04 * state.speed_mps
    )
    follows_steering = abs(yaw_radps - wanted_radps) < 0.03 + 0.2 * abs(wanted_radps)
    state.ay_doubt_s = _evidence_s(state.ay_doubt_s, follows_steering and abs(surplus_mps2) > 2.5)
    ploughs = yaw_radps * wanted_radps > yaw_radps * yaw_radps and abs(state.ay_mps2) > 0.4
    steady = abs(surplus_mps2) < 0.5 and not (state.abs_active or state.tcs_active or state.master_bar > 0.0)
    strays = abs(yaw_radps - wanted_radps) > 0.08 + 0.3 * abs(yaw_radps)
    state.steering_doubt_s = _evidence_s(state.steering_doubt_s, steady and strays and not ploughs)
    state.motion_failed |= state.yaw_doubt_s > 0.08 or max(state.ay_doubt_s, state.steering_doubt_s) > 0.6


@kernel
def _evidence_s(so_far_s: float, suspect: bool) -> float:
    return so_far_s + STEP_S if suspect else max(so_far_s - 2 * STEP_S, 0.0)
