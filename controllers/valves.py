"""Valve mode: the duties that bring each caliper's modelled pressure to its command."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .speed import typical_braking_mps2
from .state import ABS_STARTS_ABOVE_MPS, FL, FR, RL, RR, STEP_S

# A typical warm unit, with its flows in one step. The wheel observers absorb small differences.
INLET_SQRT_BAR, OUTLET_SQRT_BAR, PUMP_CM3 = 100 * STEP_S, 120 * STEP_S, 4 * STEP_S
FRONT_CM3_PER_BAR, REAR_CM3_PER_BAR = 0.02, 0.01
ACCUMULATOR_BAR, ACCUMULATOR_BAR_PER_CM3, ACCUMULATOR_CM3 = 2.0, 1.3, 3.0
SOFT_BELOW_BAR, SOFT_SHARE = 10.0, 0.6  # a caliper first takes up its clearance
REAR_ORIFICES = 1.12  # the rear fills more slowly than the front, and empties faster
PUMP_GAIN = 0.1
PUMP_OVERRUN_S = 0.8  # empties the accumulators
UNKNOWN_PEDAL_BAR = 140.0
CIRCUITS = ((FL, RR), (FR, RL))
MOST_FLOW_LOSS, FLOW_LOSS_PER_S = 0.6, 45.0
LEAST_FELT_SHARE, FELT_MARGIN_MPS2 = 0.5, 0.4  # of the modelled braking, in a heavy car with weak brakes
FLOW_SHOWS_S = 0.3  # later under ABS, the modelled pressure has settled near the real one at any flow
LONGEST_SKID_S = 0.04


@kernel
def drive_valves(outputs: Record, parameters: Record, state: Record) -> None:
    state.pump_s = max(state.pump_s - STEP_S, 0.0)
    _learn_flow(parameters, state)
    for circuit in range(2):
        builds = _drive_circuit(outputs, parameters, state, circuit)
        if circuit == 0:
            outputs.cut_valve_1 = outputs.suction_valve_1 = builds
        else:
            outputs.cut_valve_2 = outputs.suction_valve_2 = builds
    outputs.pump = state.pump_s > 0.0
    state.pump_speed += PUMP_GAIN * (outputs.pump - state.pump_speed)


@kernel
def _learn_flow(parameters: Record, state: Record) -> None:
    """Cold fluid fills the calipers slowly, so at first the car slows far less than the model says.

    Pulses that are sized for warm fluid would then be too short to control the wheels.
    """
    if state.master_bar <= 0.0 or state.lamp:  # a wrong guess lasts for one stop at most
        state.flow_loss = 0.0
    elif state.abs_s < FLOW_SHOWS_S and state.speed_mps > ABS_STARTS_ABOVE_MPS:
        # The engine's inertia takes brake torque too, but cold fluid shows on both axles.
        wheels = state.wheels
        axle_bar = min(wheels[FL].grip_bar + wheels[FR].grip_bar, wheels[RL].grip_bar + wheels[RR].grip_bar)
        modelled_mps2 = typical_braking_mps2(axle_bar, axle_bar, max(state.drive_nm, 0.0), parameters)
        felt_mps2 = max(-state.acceleration_mps2 - state.bias_mps2, 0.0)
        if felt_mps2 + FELT_MARGIN_MPS2 < LEAST_FELT_SHARE * modelled_mps2:
            state.flow_loss += STEP_S * FLOW_LOSS_PER_S * (MOST_FLOW_LOSS - state.flow_loss)


@kernel
def _drive_circuit(outputs: Record, parameters: Record, state: Record, circuit: int) -> bool:
    """Sets its inlets and outlets. True if the pump must build more pressure than the pedal gives."""
    front, rear = CIRCUITS[circuit]
    master_bar = UNKNOWN_PEDAL_BAR if state.abs_active and not state.has_pedal else state.master_bar
    builds = (
        max(state.wheels[front].command_bar, state.wheels[rear].command_bar) > master_bar and state.has_pedal
    )
    flow = 1.0 - state.flow_loss
    stroke_cm3 = flow * PUMP_CM3 * state.pump_speed
    stored_cm3 = max(state.stored_cm3[circuit] - stroke_cm3, 0.0)
    accumulator_bar = ACCUMULATOR_BAR + ACCUMULATOR_BAR_PER_CM3 * stored_cm3
    # A full accumulator cannot dump, so pressure is given back ever more slowly as it fills.
    widest = max(1.0 - parameters.valve_caution * stored_cm3 / ACCUMULATOR_CM3, 0.04)

    for index in (front, rear):
        wheel, cm3_per_bar = state.wheels[index], FRONT_CM3_PER_BAR if index == front else REAR_CM3_PER_BAR
        orifices = 1.0 if index == front else REAR_ORIFICES
        rise_bar = flow * INLET_SQRT_BAR / orifices * _root(master_bar - wheel.valve_bar)
        _time_skid(wheel, state)
        stiff = 1.0 if wheel.valve_bar > SOFT_BELOW_BAR else SOFT_SHARE
        if builds:
            rise_bar = max(rise_bar, 0.0) + stroke_cm3 / cm3_per_bar
        elif wheel.command_bar == state.master_bar and not wheel.antilock:
            wheel.valve_bar += stiff * rise_bar
            continue
        state.pump_s = PUMP_OVERRUN_S
        fall_bar = flow * OUTLET_SQRT_BAR * orifices * _root(max(wheel.valve_bar - accumulator_bar, 0.0))
        change_bar = wheel.command_bar - wheel.valve_bar
        if wheel.skid_s > LONGEST_SKID_S:  # the pressure is too high, whatever the model says
            wheel.owed -= 1.0
        elif change_bar > 0.0:
            wheel.owed += min(change_bar / max(stiff * rise_bar, 1e-3), widest if state.abs_active else 1.0)
        else:
            wheel.owed += max(change_bar / max(stiff * fall_bar, 1e-3), -1.0)
        pulse = _pulse(wheel.owed, parameters.shortest_pulse_s / STEP_S)
        wheel.owed -= pulse
        opening, dumping = max(pulse, 0.0), max(-pulse, 0.0)
        outputs.inlet_valve[index], outputs.outlet_valve[index] = 1.0 - opening, dumping
        dumped_bar = min(dumping * fall_bar, (ACCUMULATOR_CM3 - stored_cm3) / cm3_per_bar)
        stored_cm3 += dumped_bar * cm3_per_bar
        # A check valve lets the pressure follow the pedal down, whatever the inlet does.
        wheel.valve_bar += stiff * (min(opening * rise_bar, rise_bar) - dumped_bar)
    state.stored_cm3[circuit] = stored_cm3
    return builds


@kernel
def _time_skid(wheel: Record, state: Record) -> None:
    skids = wheel.antilock and wheel.overshoot > 1.0 and wheel.trend_mps2 < state.acceleration_mps2
    wheel.skid_s = wheel.skid_s + STEP_S if skids else 0.0


@kernel
def _pulse(duty: float, shortest: float) -> float:
    """The nearest duty that a valve can follow, with neither a pulse nor a gap that is too short."""
    size = abs(duty)
    if size < 0.5 * shortest or size > 1.0 - 0.5 * shortest:
        return math.copysign(size > 0.5, duty)
    return math.copysign(min(max(size, shortest), 1.0 - shortest), duty)


@kernel
def _root(drop_bar: float) -> float:
    """An orifice's square-root law, linear within 1 bar of zero."""
    return drop_bar / math.sqrt(max(abs(drop_bar), 1.0))
