"""A model of each caliper's pressure, which the ECU does not measure, and of the slip that it will cause."""

from hil.ecu import Record
from hil.jit import kernel

from .state import RL, STEP_S

# A by-wire unit acts two steps after its command, through a lag and a rate limit. Valves act after one.
BY_WIRE_GAIN, BY_WIRE_LAG_S, BY_WIRE_BAR_PER_S = 0.38, 0.011, 800.0
VALVE_LAG_S = 0.004
TYPICAL_WHEELBASE_M, TYPICAL_TRACK_M, TYPICAL_RADIUS_M = 2.7, 1.55, 0.31


@kernel
def size(parameters: Record) -> float:
    """The torques of this vehicle over those of a typical car, guessed from its geometry."""
    length = parameters.wheelbase_m / TYPICAL_WHEELBASE_M
    width = parameters.track_front_m / TYPICAL_TRACK_M
    return length**3 * width**2 * parameters.wheel_radius_m / TYPICAL_RADIUS_M


@kernel
def nm_per_bar(index: int, parameters: Record) -> float:
    """A typical brake at that wheel."""
    return (24.0 if index < RL else 10.0) * size(parameters)


@kernel
def advance_pressure(wheel: Record, parameters: Record) -> None:
    if parameters.sends_outlet_valve:
        wheel.pressure_bar = wheel.older_bar
    else:
        wheel.pressure_bar = _by_wire_bar(wheel.pressure_bar, wheel.oldest_bar)


@kernel
def sliding_to_come_mps(wheel: Record, parameters: Record) -> float:
    """What the commands already sent will add, if the next one asks for the holding pressure."""
    if parameters.sends_outlet_valve:
        return wheel.mps2_per_bar * (wheel.sent_bar - wheel.hold_bar) * (STEP_S + VALVE_LAG_S)
    next_bar = _by_wire_bar(wheel.pressure_bar, wheel.older_bar)
    excess_bar = _by_wire_bar(next_bar, wheel.sent_bar) - wheel.hold_bar
    settling_s = max(BY_WIRE_LAG_S, abs(excess_bar) / (2 * BY_WIRE_BAR_PER_S))
    return wheel.mps2_per_bar * (STEP_S * (next_bar - wheel.hold_bar) + (STEP_S + settling_s) * excess_bar)


@kernel
def assume_pressure(wheel: Record, pressure_bar: float) -> None:
    wheel.grip_bar += pressure_bar - wheel.pressure_bar
    wheel.pressure_bar = wheel.valve_bar = wheel.sent_bar = wheel.older_bar = wheel.oldest_bar = pressure_bar


@kernel
def remember(wheel: Record, sent_bar: float) -> None:
    wheel.oldest_bar, wheel.older_bar, wheel.sent_bar = wheel.older_bar, wheel.sent_bar, sent_bar


@kernel
def _by_wire_bar(pressure_bar: float, command_bar: float) -> float:
    most_bar = BY_WIRE_BAR_PER_S * STEP_S
    return pressure_bar + min(max(BY_WIRE_GAIN * (command_bar - pressure_bar), -most_bar), most_bar)
