"""A conventional ABS/ESC hydraulic unit with a diagonal split. A circuit's state is in both of its lanes."""

from hil.jit import Lanes, Struct, clamp, kernel, lanes, maximum, minimum, sqrt, where
from hil.plant.lag import Delay, delayed, lag_gain, new_delay
from hil.plant.timed_commands import TimedCommands
from hil.plant.vehicle import Vehicle

ACCUMULATOR_EMPTY_BAR, ACCUMULATOR_FULL_BAR = 2.0, 6.0
PUMP_RUN_UP_S = 0.05
PUMP_RELIEF_BAR = 140.0


class Valves(Struct):
    valve_gain: float
    pump_gain: float
    inlet_sqrt_bar: float  # flows in one step
    outlet_sqrt_bar: float
    pump_cm3: float
    caliper_cm3_per_bar: Lanes
    accumulator_cm3: float

    inlet_delay: Delay
    outlet_delay: Delay
    inlet_closed: Lanes
    outlet_open: Lanes
    cut_closed: Lanes
    pump_speed: float
    stored_cm3: Lanes


def build_valves(car: Vehicle, step_s: float) -> Valves:
    front, rear = car.caliper_front_cm3_per_100bar, car.caliper_rear_cm3_per_100bar
    return Valves(
        valve_gain=lag_gain(car.valve_lag_s, step_s),
        pump_gain=lag_gain(PUMP_RUN_UP_S, step_s),
        inlet_sqrt_bar=car.inlet_flow_sqrt_bar_per_s * step_s,
        outlet_sqrt_bar=car.outlet_flow_sqrt_bar_per_s * step_s,
        pump_cm3=car.pump_cm3_per_s * step_s,
        caliper_cm3_per_bar=lanes(front, front, rear, rear) / 100,
        accumulator_cm3=car.accumulator_cm3,
        inlet_delay=new_delay(car.valve_delay_s, step_s),
        outlet_delay=new_delay(car.valve_delay_s, step_s),
    )


@kernel
def flow(
    unit: Valves,
    timed: TimedCommands,
    master_bar: float,
    wheel_bar: Lanes,
    inlet_works: Lanes,
    outlet_works: Lanes,
) -> Lanes:
    """The wheel pressures one step later. Valves without a fresh command rest, which passes the pedal."""
    duty, stamp, fresh = timed.commands, timed.stamps, timed.fresh_from
    inlet = delayed(unit.inlet_delay, _duty(duty.inlet_valve, stamp.inlet_valve, fresh))
    outlet = delayed(unit.outlet_delay, _duty(duty.outlet_valve, stamp.outlet_valve, fresh))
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
    inlet_open = (1.0 - unit.inlet_closed) * inlet_works
    path = where(wheel_bar < master_bar, inlet_open, 1.0 - unit.cut_closed)
    from_pedal_bar = unit.inlet_sqrt_bar * path * _signed_root(master_bar - wheel_bar)

    fill = unit.stored_cm3 * (1.0 / unit.accumulator_cm3)
    accumulator_bar = ACCUMULATOR_EMPTY_BAR + (ACCUMULATOR_FULL_BAR - ACCUMULATOR_EMPTY_BAR) * fill
    dump_bar = (
        unit.outlet_sqrt_bar
        * unit.outlet_open
        * outlet_works
        * _signed_root(maximum(wheel_bar - accumulator_bar, 0.0))
    )
    dump_bar = minimum(dump_bar, (unit.accumulator_cm3 - unit.stored_cm3) * (0.5 / unit.caliper_cm3_per_bar))
    stored_cm3 = unit.stored_cm3 + _circuit_total(dump_bar * unit.caliper_cm3_per_bar)

    stroke_cm3 = unit.pump_cm3 * unit.pump_speed
    returned_cm3 = minimum(stored_cm3, stroke_cm3)
    unit.stored_cm3 = stored_cm3 - returned_cm3
    trapped_cm3 = unit.cut_closed * (returned_cm3 + suction * (stroke_cm3 - returned_cm3))
    share = inlet_open / maximum(_circuit_total(inlet_open), 1.0)
    from_pump_bar = clamp(PUMP_RELIEF_BAR - wheel_bar, 0.0, trapped_cm3 * share / unit.caliper_cm3_per_bar)
    return maximum(wheel_bar + from_pedal_bar + from_pump_bar - dump_bar, 0.0)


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
def _signed_root(drop_bar: Lanes) -> Lanes:
    """An orifice's square-root law, linear within about 1 bar of zero."""
    return drop_bar / sqrt(sqrt(drop_bar * drop_bar + 1.0))
