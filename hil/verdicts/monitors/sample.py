"""The channels of one moment of a record, by name."""

from collections.abc import Collection

from hil.jit import Lanes, Struct
from hil.quantities import CHANNELS, Truth


class Sample(Struct):
    time_s: float
    speed_mps: float
    vx_mps: float
    steering_wheel_rad: float
    master_pressure_bar: float
    torque_request_nm: float
    drive_torque_nm: float
    stale_commands: float
    slip: Lanes
    slip_angle_rad: Lanes
    fx_n: Lanes
    fy_n: Lanes
    peak_fx_n: Lanes
    brake_pressure_bar: Lanes
    sensor_master_pressure_bar: float
    sensor_torque_request_nm: float
    sensor_ignition: float
    command_warning_lamp: float


# What takes the place of a signal that is not on the bus: another channel, or a constant.
_STAND_INS: dict[str, str | float] = {
    "sensor_master_pressure_bar": "master_pressure_bar",
    "sensor_torque_request_nm": "torque_request_nm",
    "sensor_ignition": 1.0,
    "command_warning_lamp": 0.0,
}
_TRUTH = [quantity for quantity in CHANNELS.values() if quantity.group is Truth]
_CHANNELS = [
    channel
    for field, shape in Sample.__annotations__.items()
    for channel in ([field] if shape is float else [q.channel for q in _TRUTH if q.field == field])
]


def sources(on_bus: Collection[str]) -> list[str | float]:
    """For each word of a `Sample`."""
    return [name if name in on_bus else _STAND_INS.get(name, name) for name in _CHANNELS]


def monitored_channels(on_bus: Collection[str]) -> list[str]:
    """Those to record."""
    return list(dict.fromkeys(source for source in sources(on_bus) if isinstance(source, str)))
