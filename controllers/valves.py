"""Valve mode: the duties that bring each caliper's modelled pressure to its command."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .state import FL, FR, RL, RR, STEP_S

# A typical unit's flows in one step. The wheel observers absorb what the real one does differently.
INLET_SQRT_BAR, OUTLET_SQRT_BAR = 100 * STEP_S, 120 * STEP_S
FRONT_PUMP_BAR, REAR_PUMP_BAR = 200 * STEP_S, 400 * STEP_S
ACCUMULATOR_BAR = 2.5
PUMP_GAIN = 0.1
PUMP_OVERRUN_S = 0.8  # empties the accumulators
UNKNOWN_PEDAL_BAR = 140.0


@kernel
def drive_valves(outputs: Record, state: Record) -> None:
    wheels = state.wheels
    master_bar = UNKNOWN_PEDAL_BAR if state.abs_active and not state.has_pedal else state.master_bar
    first_builds = max(wheels[FL].command_bar, wheels[RR].command_bar) > master_bar and state.has_pedal
    second_builds = max(wheels[FR].command_bar, wheels[RL].command_bar) > master_bar and state.has_pedal
    outputs.cut_valve_1 = outputs.suction_valve_1 = first_builds
    outputs.cut_valve_2 = outputs.suction_valve_2 = second_builds
    state.pump_s = max(state.pump_s - STEP_S, 0.0)

    for index in range(4):
        wheel = wheels[index]
        builds = first_builds if index in (FL, RR) else second_builds
        rise_bar = INLET_SQRT_BAR * _root(master_bar - wheel.valve_bar)
        if builds:
            rise_bar = max(rise_bar, 0.0) + state.pump_speed * (
                FRONT_PUMP_BAR if index < RL else REAR_PUMP_BAR
            )
        if not builds and wheel.command_bar == state.master_bar and not wheel.antilock:
            wheel.valve_bar += rise_bar
            continue
        state.pump_s = PUMP_OVERRUN_S
        fall_bar = OUTLET_SQRT_BAR * _root(max(wheel.valve_bar - ACCUMULATOR_BAR, 0.0))
        change_bar = wheel.command_bar - wheel.valve_bar
        opening = min(max(change_bar, 0.0) / max(rise_bar, 1e-3), 1.0)
        dumping = min(max(-change_bar, 0.0) / max(fall_bar, 1e-3), 1.0)
        outputs.inlet_valve[index], outputs.outlet_valve[index] = 1.0 - opening, dumping
        # A check valve lets the pressure follow the pedal down, whatever the inlet does.
        wheel.valve_bar += min(opening * rise_bar, rise_bar) - dumping * fall_bar
    outputs.pump = state.pump_s > 0.0
    state.pump_speed += PUMP_GAIN * (outputs.pump - state.pump_speed)


@kernel
def _root(drop_bar: float) -> float:
    """An orifice's square-root law, linear within 1 bar of zero."""
    return drop_bar / math.sqrt(max(abs(drop_bar), 1.0))
