"""Drive torque: its limits, its lag, and open differentials that share it equally across an axle."""

from hil.jit import Lanes, Struct, clamp, kernel, lanes, total, where
from hil.plant.lag import lag_gain
from hil.plant.timed_commands import TimedCommands
from hil.plant.vehicle import Vehicle
from hil.quantities import Controls, Truth


class Driveline(Struct):
    shares: Lanes
    max_torque_nm: float
    max_power_w: float
    rise_gain: float
    fall_gain: float

    torque_nm: Lanes


def build_driveline(car: Vehicle, step_s: float) -> Driveline:
    front = car.torque_share_front
    return Driveline(
        shares=lanes(front, front, 1 - front, 1 - front) / 2,
        max_torque_nm=car.max_drive_torque_nm,
        max_power_w=car.max_power_kw * 1000,
        rise_gain=lag_gain(car.torque_rise_s, step_s),
        fall_gain=lag_gain(car.torque_fall_s, step_s),
    )


@kernel
def drive(line: Driveline, timed: TimedCommands, controls: Controls, truth: Truth) -> Lanes:
    """Advances the torque at each wheel, and returns it."""
    wanted, stamp, fresh = timed.commands, timed.stamps, timed.fresh_from
    demand_nm = wanted.drive_torque_nm if stamp.drive_torque_nm >= fresh else controls.torque_request_nm
    if stamp.drive_torque_limit_nm >= fresh:
        demand_nm = min(demand_nm, wanted.drive_torque_limit_nm)
    wheel_nm = where(stamp.wheel_torque_nm >= fresh, wanted.wheel_torque_nm, line.shares * demand_nm)
    wheel_nm = clamp(wheel_nm, -line.max_torque_nm, line.max_torque_nm)

    torque_nm, power_w = total(abs(wheel_nm)), abs(total(wheel_nm * truth.wheel_speed_radps))
    if torque_nm > line.max_torque_nm or power_w > line.max_power_w:
        wheel_nm = wheel_nm * min(line.max_torque_nm / torque_nm, line.max_power_w / max(power_w, 1.0))

    gain = where(abs(wheel_nm) > abs(line.torque_nm), line.rise_gain, line.fall_gain)
    line.torque_nm = line.torque_nm + gain * (wheel_nm - line.torque_nm)
    truth.drive_torque_nm = total(line.torque_nm)
    return line.torque_nm
