"""Drive torque: its limits, its lag, and open differentials that share it equally across an axle."""

from hil.jit import Lanes, Struct, clamp, kernel, lanes, maximum, total, unlikely, where
from hil.plant.driveline_gear import (
    Gear,
    build_gear,
    lift_off_nm,
    pedal_torque,
    start_gear,
    wind_shafts,
    within_range,
)
from hil.plant.lag import lag_gain
from hil.plant.timed_commands import TimedCommands
from hil.plant.vehicle import Vehicle
from hil.quantities import DrivelineTruth, Sensors, Signals, Truth


class Driveline(Struct):
    shares: Lanes
    max_torque_nm: float
    max_power_w: float
    rise_gain: float
    fall_gain: float
    is_in_gear: bool
    gear: Gear  # only if is_in_gear
    truth: DrivelineTruth
    sensors: Sensors  # an engine's own ECU reports the torques

    torque_nm: Lanes


def build_driveline(car: Vehicle, step_s: float) -> Driveline:
    front = car.torque_share_front
    line = Driveline(
        shares=lanes(front, front, 1 - front, 1 - front) / 2,
        max_torque_nm=car.max_drive_torque_nm,
        max_power_w=car.max_power_kw * 1000,
        rise_gain=lag_gain(car.torque_rise_s, step_s),
        fall_gain=lag_gain(car.torque_fall_s, step_s),
    )
    if car.gear:
        line.is_in_gear, line.gear = True, build_gear(car, line.shares, step_s)
    return line


def start_driveline(line: Driveline, signals: Signals) -> None:
    line.truth, line.sensors = signals.driveline, signals.sensors
    if line.is_in_gear:
        start_gear(line.gear, float(line.shares @ signals.truth.wheel_speed_radps))


def preload(line: Driveline, torque_nm: float) -> None:
    """As if that torque had been asked for a while."""
    if line.is_in_gear:
        if torque_nm * line.gear.direction < 0:
            torque_nm = -line.gear.direction * min(abs(torque_nm), lift_off_nm(line.gear))
        line.gear.twist_rad = torque_nm * line.gear.shaft_rad_per_nm
    line.torque_nm = line.shares * torque_nm


@kernel
def drive(
    line: Driveline, timed: TimedCommands, request_nm: float, brake_nm: Lanes, truth: Truth
) -> tuple[Lanes, Lanes]:
    """Advances the torque at each wheel. Returns it, and the torque that can only hold the wheel."""
    if line.is_in_gear:
        request_nm = pedal_torque(line.gear, request_nm, total(line.shares * truth.wheel_speed_radps))
        line.truth.driver_torque_nm = request_nm
    _follow_demand(line, timed, request_nm, truth)
    wheel_nm, source_nm = line.torque_nm, total(line.torque_nm)
    if line.is_in_gear:
        wheel_nm, source_nm = _through_shafts(line, source_nm, truth)
        if not line.gear.has_clutch:  # regeneration acts as a brake, so it turns no wheel backwards
            forward = line.gear.direction
            holding_nm = where(forward * line.torque_nm < 0.0, maximum(-forward * wheel_nm, 0.0), 0.0)
            wheel_nm, brake_nm = wheel_nm + forward * holding_nm, brake_nm + holding_nm
    line.sensors.torque_request_nm = request_nm
    line.sensors.drive_torque_nm = truth.drive_torque_nm = source_nm
    return wheel_nm, brake_nm


@kernel
def _through_shafts(line: Driveline, wanted_nm: float, truth: Truth) -> tuple[Lanes, float]:
    """The sum of the torques passes through them. What a command adds to one wheel acts directly."""
    gear = line.gear
    source_nm, direct_nm = within_range(gear, wanted_nm), line.torque_nm - line.shares * wanted_nm
    line.torque_nm = direct_nm + line.shares * source_nm
    shaft_nm = wind_shafts(gear, source_nm, total(line.shares * truth.wheel_speed_radps))
    line.truth.engine_speed_radps, line.truth.shaft_torque_nm = gear.engine_radps * gear.ratio, shaft_nm
    return direct_nm + line.shares * shaft_nm, source_nm


@kernel
def _follow_demand(line: Driveline, timed: TimedCommands, request_nm: float, truth: Truth) -> None:
    wanted, stamp, fresh = timed.commands, timed.stamps, timed.fresh_from
    demand_nm = wanted.drive_torque_nm if stamp.drive_torque_nm >= fresh else request_nm
    if stamp.drive_torque_limit_nm >= fresh:
        # Exactly 1: an ECU that does not know the flag may leave anything in its bits.
        if unlikely(wanted.drag_control_active == 1.0 and stamp.drag_control_active >= fresh):
            demand_nm = max(demand_nm, wanted.drive_torque_limit_nm)
        else:
            demand_nm = min(demand_nm, wanted.drive_torque_limit_nm)
    wheel_nm = where(stamp.wheel_torque_nm >= fresh, wanted.wheel_torque_nm, line.shares * demand_nm)
    wheel_nm = clamp(wheel_nm, -line.max_torque_nm, line.max_torque_nm)

    torque_nm, power_w = total(abs(wheel_nm)), abs(total(wheel_nm * truth.wheel_speed_radps))
    if torque_nm > line.max_torque_nm or power_w > line.max_power_w:
        wheel_nm = wheel_nm * min(line.max_torque_nm / torque_nm, line.max_power_w / max(power_w, 1.0))

    gain = where(abs(wheel_nm) > abs(line.torque_nm), line.rise_gain, line.fall_gain)
    line.torque_nm = line.torque_nm + gain * (wheel_nm - line.torque_nm)
