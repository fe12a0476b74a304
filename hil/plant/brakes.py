"""From the pedal and the ECU's commands to caliper pressure and friction torque."""

from hil.jit import Lanes, Struct, any_lane, clamp, kernel, lanes, maximum, minimum, splat, where
from hil.plant.lag import Delay, bandwidth_gain, delayed, new_delay
from hil.plant.timed_commands import TimedCommands
from hil.plant.valves import Valves, build_valves, flow
from hil.plant.vehicle import Vehicle
from hil.quantities import Controls, Truth

MAX_PRESSURE_BAR = 250.0


class Brakes(Struct):
    nm_per_bar: Lanes
    contact_bar: float
    lag_gain: float
    rise_bar: float  # in one step
    fall_bar: float
    delay: Delay
    has_valves: bool  # otherwise a by-wire unit
    valves: Valves

    # Each is 1 on a sound brake; faults lower them.
    inlet_works: Lanes  # 0: stuck closed, so pressure cannot rise
    outlet_works: Lanes  # 0: stuck closed, so pressure falls only with the pedal
    line_holds: Lanes  # 0: the circuit is lost
    pad_friction: Lanes


def build_brakes(car: Vehicle, has_valves: bool, step_s: float) -> Brakes:
    front, rear = car.brake_gain_front_nm_per_bar, car.brake_gain_rear_nm_per_bar
    brakes = Brakes(
        nm_per_bar=lanes(front, front, rear, rear),
        contact_bar=car.pad_contact_bar,
        lag_gain=bandwidth_gain(car.brake_bandwidth_hz, step_s),
        rise_bar=car.brake_rise_bar_per_s * step_s,
        fall_bar=car.brake_fall_bar_per_s * step_s,
        delay=new_delay(car.brake_delay_s, step_s),
        has_valves=has_valves,
        inlet_works=1.0,
        outlet_works=1.0,
        line_holds=1.0,
        pad_friction=1.0,
    )
    if has_valves:
        brakes.valves = build_valves(car, step_s)
    return brakes


@kernel
def apply_brakes(brakes: Brakes, timed: TimedCommands, controls: Controls, truth: Truth) -> Lanes:
    """Advances the pressures, and returns the torque that each brake can hold."""
    master_bar, wheel_bar = controls.master_pressure_bar, truth.brake_pressure_bar
    if brakes.has_valves:
        wheel_bar = flow(brakes.valves, timed, master_bar, wheel_bar, brakes.inlet_works, brakes.outlet_works)
    else:
        wheel_bar = _by_wire(brakes, timed, master_bar, wheel_bar)
    truth.brake_pressure_bar = wheel_bar * brakes.line_holds
    clamping_bar = maximum(truth.brake_pressure_bar - brakes.contact_bar, 0.0)
    return brakes.nm_per_bar * brakes.pad_friction * clamping_bar + controls.brake_torque_nm


@kernel
def _by_wire(brakes: Brakes, timed: TimedCommands, master_bar: float, wheel_bar: Lanes) -> Lanes:
    wanted, stamp, fresh = timed.commands, timed.stamps, timed.fresh_from
    demand_bar, by_torque = splat(master_bar), stamp.brake_torque_nm >= fresh
    if any_lane(by_torque):
        torque_bar = wanted.brake_torque_nm / brakes.nm_per_bar + brakes.contact_bar
        demand_bar = where(by_torque, where(wanted.brake_torque_nm > 0.0, torque_bar, 0.0), demand_bar)
    demand_bar = where(stamp.brake_pressure_bar >= fresh, wanted.brake_pressure_bar, demand_bar)
    limit_bar = where(
        stamp.brake_pressure_limit_bar >= fresh, wanted.brake_pressure_limit_bar, MAX_PRESSURE_BAR
    )
    demand_bar = delayed(brakes.delay, clamp(minimum(demand_bar, limit_bar), 0.0, MAX_PRESSURE_BAR))
    trapped_bar = (1.0 - brakes.outlet_works) * minimum(wheel_bar, master_bar)
    change_bar = brakes.lag_gain * (maximum(demand_bar, trapped_bar) - wheel_bar)
    return wheel_bar + clamp(change_bar, -brakes.fall_bar, brakes.rise_bar * brakes.inlet_works)
