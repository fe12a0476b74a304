"""The channels of one moment of a record, by name."""

from collections.abc import Collection

from hil.jit import Lanes, Struct
from hil.plant.vehicle import Vehicle
from hil.quantities import CHANNELS, Truth


class Sample(Struct):
    time_s: float
    speed_mps: float
    vx_mps: float
    steering_wheel_rad: float
    master_pressure_bar: float
    torque_request_nm: float
    drive_torque_nm: float
    command_timeout: float
    stale_commands: float
    ignition_off: float
    wheel_speed_radps: Lanes
    slip: Lanes
    slip_angle_rad: Lanes
    fx_n: Lanes
    fy_n: Lanes
    peak_fx_n: Lanes
    brake_pressure_bar: Lanes
    command_warning_lamp: float


_TRUTH = [quantity for quantity in CHANNELS.values() if quantity.group is Truth]
SAMPLED = [
    channel
    for field, shape in Sample.__annotations__.items()
    for channel in ([field] if shape is float else [q.channel for q in _TRUTH if q.field == field])
]
_IN_GEAR = ["driver_torque_nm" if name == "torque_request_nm" else name for name in SAMPLED]


def sampled_channels(car: Vehicle) -> list[str]:
    """In the order of a `Sample`. In gear, a pedal stands for what that gear gives, and for its drag."""
    return _IN_GEAR if car.gear else SAMPLED


def monitored_channels(on_bus: Collection[str], car: Vehicle) -> list[str]:
    """The lamp is last, and is left out where the ECU has none."""
    *channels, lamp = sampled_channels(car)
    return channels + [lamp] * (lamp in on_bus)
