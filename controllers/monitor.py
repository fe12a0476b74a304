"""Which signals can be used. A failed one lights the lamp and switches off whatever depends on it."""

from hil.ecu import Record
from hil.jit import kernel

from .state import RELEASED_BAR, STEP_S

WHEEL_TIMEOUT_S, TIMEOUT_S = 0.06, 0.12
START_UP_S, SPIN_UP_S = 0.3, 0.8
JUDGED_ABOVE_MPS = 4.0


@kernel
def check_arrivals(inputs: Record, parameters: Record, state: Record) -> None:
    """A signal that the map does not carry is no fault. One that stays away is, for as long as it does."""
    age_s = inputs.age_s
    state.awake_s += inputs.dt_s
    _check_pedal(inputs, state)
    # Wheels that the driver has locked show no speed, so the brakes stay the driver's until they spin up.
    released = age_s.master_pressure_bar < TIMEOUT_S and inputs.master_pressure_bar < RELEASED_BAR
    state.released_s = state.released_s + STEP_S if released else 0.0
    state.handed_back &= state.released_s < SPIN_UP_S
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
    state.pedal_doubt_s = evidence_s(state.pedal_doubt_s, disagree and both_arrive)
    state.pedal_failed |= state.pedal_doubt_s > TIMEOUT_S


@kernel
def evidence_s(so_far_s: float, suspect: bool) -> float:
    return so_far_s + STEP_S if suspect else max(so_far_s - 2 * STEP_S, 0.0)
