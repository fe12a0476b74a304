"""From the pedal and the ECU's commands to caliper pressure and friction torque."""

from hil.jit import Lanes, Struct, any_lane, clamp, kernel, maximum, minimum, splat, total, unlikely, where
from hil.plant.axles import by_axle
from hil.plant.brake_parameters import BrakeParameters
from hil.plant.calipers import Calipers, after_inflow, build_calipers, fluid_at, press_pads
from hil.plant.damage import Damage, repair
from hil.plant.lag import Delay, bandwidth_gain, delayed, new_delay
from hil.plant.pedal import Pedal, build_pedal, draw, push
from hil.plant.timed_commands import TimedCommands
from hil.plant.valves import Valves, build_valves, flow, signed_root
from hil.quantities import Controls, HydraulicsTruth, Sensors, Signals, Truth

MAX_PRESSURE_BAR = 250.0
LEAK_RATED_BAR = 100.0


class Brakes(Struct):
    nm_per_bar: Lanes
    contact_bar: float
    lag_gain: float
    rise_bar: float  # in one step
    fall_bar: float
    delay: Delay
    has_valves: bool  # otherwise a by-wire unit
    valves: Valves
    damage: Damage
    leak_gain: float
    truth: HydraulicsTruth
    sensors: Sensors

    is_detailed: bool
    cm3_per_bar: Lanes
    calipers: Calipers
    pedal: Pedal


def build_brakes(car: BrakeParameters, has_valves: bool, step_s: float) -> Brakes:
    brakes = Brakes(
        nm_per_bar=by_axle(car.brake_gain_front_nm_per_bar, car.brake_gain_rear_nm_per_bar),
        contact_bar=car.pad_contact_bar,
        lag_gain=bandwidth_gain(car.brake_bandwidth_hz * car.fluidity, step_s),
        rise_bar=car.brake_rise_bar_per_s * car.fluidity * step_s,
        fall_bar=car.brake_fall_bar_per_s * car.fluidity * step_s,
        delay=new_delay(car.brake_delay_s, step_s),
        has_valves=has_valves,
        damage=Damage(),
        leak_gain=step_s / LEAK_RATED_BAR**0.5,
        is_detailed=car.has_detailed_hydraulics,
        cm3_per_bar=by_axle(car.caliper_front_cm3_per_100bar, car.caliper_rear_cm3_per_100bar) / 100,
    )
    repair(brakes.damage)
    if has_valves:
        brakes.valves = build_valves(car, brakes.cm3_per_bar, step_s)
    if brakes.is_detailed:
        brakes.calipers, brakes.pedal = build_calipers(car), build_pedal(car, step_s)
    return brakes


def start_brakes(brakes: Brakes, signals: Signals) -> None:
    brakes.truth, brakes.sensors = signals.hydraulics, signals.sensors


@kernel
def apply_brakes(brakes: Brakes, timed: TimedCommands, controls: Controls, truth: Truth) -> Lanes:
    """Advances the pressures, and returns the torque that each brake can hold."""
    foot_bar, wheel_bar, damage = controls.master_pressure_bar, truth.brake_pressure_bar, brakes.damage
    master_bar, hydraulics = foot_bar, brakes.truth
    if brakes.has_valves:
        unit = brakes.valves
        if brakes.is_detailed:
            master_bar = push(brakes.pedal, foot_bar)
        stiff_bar = flow(unit, timed, master_bar, wheel_bar, damage)
        hydraulics.accumulator_1_cm3, hydraulics.accumulator_2_cm3 = unit.stored_cm3[0], unit.stored_cm3[1]
    else:
        stiff_bar = _by_wire(brakes, timed, master_bar, wheel_bar)
    brakes.sensors.master_pressure_bar = hydraulics.cylinder_pressure_bar = master_bar
    if unlikely(damage.is_any):
        leaked_bar = damage.leak_bar_per_s * brakes.leak_gain * signed_root(wheel_bar)
        stiff_bar = stiff_bar - clamp(stiff_bar, 0.0, leaked_bar)

    if brakes.is_detailed:
        truth.brake_pressure_bar = (
            after_inflow(brakes.calipers, wheel_bar, stiff_bar - wheel_bar) * damage.line_holds
        )
        pad_bar = press_pads(brakes.calipers, truth.brake_pressure_bar)
        hydraulics.pedal_travel_m = _pedal_travel_m(brakes, foot_bar)
    else:
        truth.brake_pressure_bar = pad_bar = stiff_bar * damage.line_holds
    clamping_bar = maximum(pad_bar - brakes.contact_bar, 0.0)
    return brakes.nm_per_bar * damage.pad_friction * clamping_bar + controls.brake_torque_nm


@kernel
def _pedal_travel_m(brakes: Brakes, foot_bar: float) -> float:
    if brakes.has_valves:
        return draw(brakes.pedal, brakes.valves.intake_cm3, foot_bar)
    # By wire, the pedal pushes a simulator that feels like the calipers.
    return brakes.pedal.m_per_cm3 * total(brakes.cm3_per_bar * fluid_at(brakes.calipers, splat(foot_bar)))


@kernel
def _by_wire(brakes: Brakes, timed: TimedCommands, master_bar: float, wheel_bar: Lanes) -> Lanes:
    """The pressures one step later, in stiff calipers."""
    wanted, stamp, fresh, damage = timed.commands, timed.stamps, timed.fresh_from, brakes.damage
    demand_bar, by_torque = splat(master_bar), stamp.brake_torque_nm >= fresh
    if any_lane(by_torque):
        torque_bar = wanted.brake_torque_nm / brakes.nm_per_bar + brakes.contact_bar
        demand_bar = where(by_torque, where(wanted.brake_torque_nm > 0.0, torque_bar, 0.0), demand_bar)
    demand_bar = where(stamp.brake_pressure_bar >= fresh, wanted.brake_pressure_bar, demand_bar)
    limit_bar = where(
        stamp.brake_pressure_limit_bar >= fresh, wanted.brake_pressure_limit_bar, MAX_PRESSURE_BAR
    )
    demand_bar = minimum(demand_bar, limit_bar)
    if unlikely(damage.is_any):  # without its motor, the unit passes the pedal through
        demand_bar = where(damage.pump_works > 0.0, demand_bar, master_bar)
        demand_bar = maximum(demand_bar, (1.0 - damage.inlet_closes) * master_bar) * damage.outlet_closes
    demand_bar = delayed(brakes.delay, clamp(demand_bar, 0.0, MAX_PRESSURE_BAR))
    trapped_bar = (1.0 - damage.outlet_works) * minimum(wheel_bar, master_bar)
    change_bar = brakes.lag_gain * (maximum(demand_bar, trapped_bar) - wheel_bar)
    if brakes.is_detailed:  # the unit controls the pressure, but its limits are those of a flow
        change_bar = fluid_at(brakes.calipers, wheel_bar + change_bar) - fluid_at(brakes.calipers, wheel_bar)
    return wheel_bar + clamp(change_bar, -brakes.fall_bar, brakes.rise_bar * damage.inlet_works)
