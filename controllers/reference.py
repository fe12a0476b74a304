"""The reference brake controller: ABS, brake-force distribution, traction control and ESC."""

import math
from collections.abc import Mapping

from hil.ecu import NO_COMMAND, Record
from hil.jit import entry, kernel

from .antilock import limit_slip
from .calibration import PARAMETERS
from .direction import direction, follow_direction
from .drag import blend, control_drag
from .friction import estimate_friction
from .hydraulics import nm_per_bar, remember
from .monitor import WHEEL_TIMEOUT_S, check_arrivals
from .motion import estimate_yaw
from .motion_checks import check_ax, check_jolts, check_yaw
from .sizes import learn_sizes
from .speed import estimate_sliding, estimate_speed
from .stability import control_stability
from .state import MAX_BAR, MEASUREMENTS, PAD_CONTACT_BAR, STATE
from .traction import control_traction, stop_runaway
from .valves import drive_valves
from .wheel_checks import check_speed, check_wheels
from .wheels import middle_speed_mps, observe_wheels, place_wheels

__all__ = ["MEASUREMENTS", "PARAMETERS", "STATE", "missing_signals", "step"]

IDLE_BAR = 0.2


def missing_signals(coding: Mapping[str, float]) -> str | None:
    by_wire = coding["sends_brake_pressure_bar"] or coding["sends_brake_torque_nm"]
    if by_wire and not coding["reads_master_pressure_bar"]:
        return (
            "cannot set the brakes without seeing the pedal. Add master_pressure to [send], "
            "or receive brake_pressure_limit_fl and so on, which only lower the driver's pressure."
        )
    return None


@entry
def step(inputs: Record, outputs: Record, parameters: Record, state: Record) -> int:
    check_arrivals(inputs, parameters, state)
    outputs.warning_lamp = state.lamp
    by_wire = parameters.sends_brake_pressure_bar + parameters.sends_brake_torque_nm > 0.0
    if by_wire and state.lamp and not state.has_pedal:
        state.handed_back, state.started = state.handed_back or state.started, False
        for index in range(4):  # blind to the pedal, it must leave the brakes to it
            outputs.brake_pressure_bar[index] = outputs.brake_torque_nm[index] = NO_COMMAND
        return 0
    if state.failed_wheels > 1 or not (state.started or _has_all_wheels(inputs)):
        return 0  # the outputs follow the driver
    pressed = state.has_pedal and inputs.master_pressure_bar > IDLE_BAR
    state.master_bar = inputs.master_pressure_bar if pressed else 0.0

    follow_direction(state)
    estimate_yaw(inputs, parameters, state)
    place_wheels(parameters, state)
    observe_wheels(inputs, parameters, state)
    learn_sizes(state)
    estimate_speed(inputs, parameters, state)
    estimate_sliding(parameters, state)
    estimate_friction(state)
    check_speed(state, middle_speed_mps(state))
    check_wheels(state)
    check_ax(inputs, parameters, state)
    check_jolts(inputs, parameters, state)
    check_yaw(inputs, parameters, state)
    state.started = True

    can_brake = state.has_pedal and (by_wire or parameters.sends_cut_valve_1 > 0.0)
    _demand(inputs, outputs, parameters, state, can_brake)
    limit_slip(parameters, state)
    # The drive would fight the brakes, and hide the car's speed.
    if (state.abs_active and state.has_pedal) or (state.esc_active and state.master_bar > 0.0):
        state.torque_limit_nm = 0.0
    _command_brakes(outputs, parameters, state)
    _command_drive(outputs, state)
    outputs.abs_active = state.abs_active and not state.failed_wheels
    outputs.tcs_active, outputs.esc_active = state.tcs_active, state.esc_active
    outputs.speed_estimate_mps = direction(state) * state.speed_mps
    return 0


@kernel
def _has_all_wheels(inputs: Record) -> bool:
    age_s = inputs.age_s.wheel_speed_radps
    return max(age_s[0], age_s[1], age_s[2], age_s[3]) < WHEEL_TIMEOUT_S


@kernel
def _demand(inputs: Record, outputs: Record, parameters: Record, state: Record, can_brake: bool) -> None:
    """The driver's wish, to which ESC and traction control add their own."""
    state.torque_limit_nm, state.blended_nm = math.inf, 0.0
    for index in range(4):
        state.wheels[index].demand_bar, state.wheels[index].slip_ratio = state.master_bar, 1.0
    if state.has_torque:
        if parameters.max_regeneration_nm and not parameters.sends_outlet_valve:
            blend(inputs, outputs, parameters, state)
        control_drag(inputs, parameters, state)
    assists = not (state.failed_wheels or state.reversing)
    if state.has_yaw and assists:
        control_stability(inputs, parameters, state, can_brake)
    else:
        state.esc_active = False
    if state.has_torque and assists:
        control_traction(inputs, parameters, state, can_brake)
    else:
        state.tcs_active = False
    if not state.tcs_active:
        stop_runaway(state, can_brake)


@kernel
def _command_brakes(outputs: Record, parameters: Record, state: Record) -> None:
    """Writes every form of command. The signal map picks the one that is sent."""
    if parameters.sends_outlet_valve:
        drive_valves(outputs, parameters, state)
    for index in range(4):
        wheel = state.wheels[index]
        command_bar = min(max(wheel.command_bar, 0.0), MAX_BAR)
        remember(wheel, wheel.valve_bar if parameters.sends_outlet_valve else command_bar)
        if wheel.command_bar == state.master_bar and not wheel.antilock:
            continue
        gain = nm_per_bar(index, parameters)
        # Where it can, it scales the torque that the pedal asks for.
        if state.master_bar > min(10 * PAD_CONTACT_BAR, max(command_bar, PAD_CONTACT_BAR)):
            gain = outputs.brake_torque_nm[index] / (state.master_bar - PAD_CONTACT_BAR)
        outputs.brake_torque_nm[index] = gain * max(command_bar - PAD_CONTACT_BAR, 0.0)
        outputs.brake_pressure_bar[index] = outputs.brake_pressure_limit_bar[index] = command_bar


@kernel
def _command_drive(outputs: Record, state: Record) -> None:
    asked_nm = outputs.drive_torque_nm
    torque_nm = min(max(asked_nm - state.blended_nm, -state.torque_limit_nm), state.torque_limit_nm)
    if torque_nm != asked_nm:
        outputs.drive_torque_nm = outputs.drive_torque_limit_nm = torque_nm
        outputs.drag_control_active = torque_nm > asked_nm
        for index in range(4):
            outputs.wheel_torque_nm[index] = state.wheels[index].drive_share * torque_nm
