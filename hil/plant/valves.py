"""A conventional ABS/ESC hydraulic unit with a diagonal split. A circuit's state is in both of its lanes."""

from hil.jit import (
    Lanes,
    Struct,
    any_lane,
    clamp,
    floor,
    kernel,
    lanes,
    maximum,
    minimum,
    splat,
    sqrt,
    total,
    unlikely,
    where,
)
from hil.plant.axles import by_axle
from hil.plant.brake_parameters import BrakeParameters
from hil.plant.damage import Damage
from hil.plant.lag import Delay, delayed, lag_gain, new_delay
from hil.plant.solenoids import Solenoids, build_solenoids, switched
from hil.plant.timed_commands import TimedCommands

ACCUMULATOR_EMPTY_BAR, ACCUMULATOR_FULL_BAR = 2.0, 6.0
PUMP_RUN_UP_S = 0.05
PUMP_RELIEF_BAR = 140.0
STANDING_PUMP = 1e-3  # of its full speed
SEATED = 1e-12  # of a valve's opening, which a lag never brings to 0


class Valves(Struct):
    valve_gain: float
    pump_gain: float
    inlet_sqrt_bar: Lanes  # flows in one step
    outlet_sqrt_bar: Lanes
    pump_cm3: float
    caliper_cm3_per_bar: Lanes
    caliper_bar_per_cm3: Lanes
    accumulator_cm3: float

    inlet_delay: Delay
    outlet_delay: Delay
    inlet_closed: Lanes
    outlet_open: Lanes
    cut_closed: Lanes
    pump_speed: float
    stored_cm3: Lanes

    is_detailed: bool  # the rest is only for that
    inlets: Solenoids
    outlets: Solenoids
    pump_turns: float  # in one step, at full speed
    steps_per_turn: float
    pulsation: float
    piston_turns: Lanes
    piston_swept: Lanes  # the share of this turn's stroke
    intake_cm3: float  # from the master cylinder, in this step


def build_valves(car: BrakeParameters, caliper_cm3_per_bar: Lanes, step_s: float) -> Valves:
    pull_in_s = car.valve_shortest_pulse_s * car.has_detailed_hydraulics  # it is part of the delay
    delay_s = max(car.valve_delay_s - pull_in_s, 0)
    unit = Valves(
        valve_gain=lag_gain(car.valve_lag_s, step_s),
        pump_gain=lag_gain(PUMP_RUN_UP_S, step_s),
        inlet_sqrt_bar=by_axle(*car.flows_sqrt_bar_per_s("inlet")) * step_s,
        outlet_sqrt_bar=by_axle(*car.flows_sqrt_bar_per_s("outlet")) * step_s,
        pump_cm3=car.pump_cm3_per_s * car.fluidity * step_s,
        caliper_cm3_per_bar=caliper_cm3_per_bar,
        caliper_bar_per_cm3=1 / caliper_cm3_per_bar,
        accumulator_cm3=car.accumulator_cm3,
        inlet_delay=new_delay(delay_s, step_s),
        outlet_delay=new_delay(delay_s, step_s),
        is_detailed=car.has_detailed_hydraulics,
    )
    if unit.is_detailed:
        unit.inlets, unit.outlets = build_solenoids(pull_in_s, step_s), build_solenoids(pull_in_s, step_s)
        unit.pump_turns, unit.pulsation = car.pump_speed_hz * step_s, car.pump_pulsation_ratio
        unit.steps_per_turn = 1 / unit.pump_turns
        unit.piston_turns, unit.piston_swept = _circuits(0.0, 0.5), _circuits(0.0, 1.0)
    return unit


@kernel
def flow(unit: Valves, timed: TimedCommands, master_bar: float, wheel_bar: Lanes, damage: Damage) -> Lanes:
    """The pressures one step later, in stiff calipers. A valve without a fresh command rests."""
    duty, stamp, fresh = timed.commands, timed.stamps, timed.fresh_from
    inlet = _duty(duty.inlet_valve, stamp.inlet_valve, fresh)
    outlet = _duty(duty.outlet_valve, stamp.outlet_valve, fresh)
    if unit.is_detailed:
        inlet = switched(unit.inlets, inlet, stamp.inlet_valve, timed.periods_ms.inlet_valve)
        outlet = switched(unit.outlets, outlet, stamp.outlet_valve, timed.periods_ms.outlet_valve)
    pump_cm3 = splat(unit.pump_cm3)
    if unlikely(damage.is_any):
        inlet, outlet = inlet * damage.inlet_closes, maximum(outlet, 1.0 - damage.outlet_closes)
        pump_cm3 = pump_cm3 * damage.pump_works
    inlet, outlet = delayed(unit.inlet_delay, inlet), delayed(unit.outlet_delay, outlet)
    cut = _duty(
        _circuits(duty.cut_valve_1, duty.cut_valve_2), _circuits(stamp.cut_valve_1, stamp.cut_valve_2), fresh
    )
    suction = _duty(
        _circuits(duty.suction_valve_1, duty.suction_valve_2),
        _circuits(stamp.suction_valve_1, stamp.suction_valve_2),
        fresh,
    )
    pump = min(max(duty.pump, 0.0), 1.0) if stamp.pump >= fresh else 0.0
    unit.inlet_closed = unit.inlet_closed + unit.valve_gain * (inlet - unit.inlet_closed)
    unit.outlet_open = unit.outlet_open + unit.valve_gain * (outlet - unit.outlet_open)
    unit.cut_closed = unit.cut_closed + unit.valve_gain * (cut - unit.cut_closed)
    unit.pump_speed += unit.pump_gain * (pump - unit.pump_speed)

    # Check valves let the pedal push past a closed cut valve, and let fluid return past a closed inlet.
    inlet_open = (1.0 - unit.inlet_closed) * damage.inlet_works
    path = where(wheel_bar < master_bar, inlet_open, 1.0 - unit.cut_closed)
    from_pedal_bar = unit.inlet_sqrt_bar * path * signed_root(master_bar - wheel_bar)

    dump_bar = _dump_bar(unit, wheel_bar, unit.outlet_open * damage.outlet_works)
    stored_cm3 = unit.stored_cm3 + _circuit_total(dump_bar * unit.caliper_cm3_per_bar)

    stroke_cm3 = pump_cm3 * unit.pump_speed
    if unit.is_detailed and unit.pump_speed > STANDING_PUMP:
        stroke_cm3 = pump_cm3 * _pulsing_speed(unit)
    returned_cm3 = minimum(stored_cm3, stroke_cm3)
    unit.stored_cm3 = stored_cm3 - returned_cm3
    trapped_cm3 = unit.cut_closed * (returned_cm3 + suction * (stroke_cm3 - returned_cm3))
    from_pump_bar = splat(0.0)
    if any_lane(trapped_cm3 > 0.0):
        fed_cm3 = trapped_cm3 * inlet_open / maximum(_circuit_total(inlet_open), 1.0)
        from_pump_bar = clamp(PUMP_RELIEF_BAR - wheel_bar, 0.0, fed_cm3 * unit.caliper_bar_per_cm3)
    if unit.is_detailed:
        taken_cm3 = (from_pedal_bar + from_pump_bar) * unit.caliper_cm3_per_bar * damage.line_holds
        unit.intake_cm3 = total(taken_cm3 - 0.5 * returned_cm3)
    return maximum(wheel_bar + from_pedal_bar + from_pump_bar - dump_bar, 0.0)


@kernel
def _dump_bar(unit: Valves, wheel_bar: Lanes, outlet_open: Lanes) -> Lanes:
    """What flows to the accumulators."""
    if not any_lane(outlet_open > SEATED):
        return splat(0.0)
    fill = unit.stored_cm3 * (1.0 / unit.accumulator_cm3)
    accumulator_bar = ACCUMULATOR_EMPTY_BAR + (ACCUMULATOR_FULL_BAR - ACCUMULATOR_EMPTY_BAR) * fill
    dump_bar = unit.outlet_sqrt_bar * outlet_open * signed_root(maximum(wheel_bar - accumulator_bar, 0.0))
    return minimum(dump_bar, (unit.accumulator_cm3 - unit.stored_cm3) * (0.5 * unit.caliper_bar_per_cm3))


@kernel
def _pulsing_speed(unit: Valves) -> Lanes:
    """Each circuit has one piston, which delivers for half of a turn. The two take turns."""
    turns = unit.piston_turns + unit.pump_turns * unit.pump_speed
    whole = floor(turns)
    unit.piston_turns = turns - whole
    travel = minimum(2.0 * unit.piston_turns, 1.0)
    swept = travel * travel * (3.0 - 2.0 * travel)  # within 1% of an eccentric's (1 - cos)/2
    speed = maximum(swept + whole - unit.piston_swept, 0.0) * unit.steps_per_turn
    unit.piston_swept = swept
    return unit.pump_speed + unit.pulsation * (speed - unit.pump_speed)


@kernel
def _duty(duty: Lanes, stamp: Lanes, fresh_from: float) -> Lanes:
    return where(stamp >= fresh_from, clamp(duty, 0.0, 1.0), 0.0)


@kernel
def _circuits(first: float, second: float) -> Lanes:
    return lanes(first, second, second, first)


@kernel
def _circuit_total(x: Lanes) -> Lanes:
    return _circuits(x[0] + x[3], x[1] + x[2])


@kernel
def signed_root(drop_bar: Lanes) -> Lanes:
    """An orifice's square-root law, linear within about 1 bar of zero."""
    return drop_bar / sqrt(sqrt(drop_bar * drop_bar + 1.0))
