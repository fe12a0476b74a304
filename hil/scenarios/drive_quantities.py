"""What a logged drive can hold, what loggers call it, and a scenario's `[columns]` table that settles it."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import model_validator

from hil.settings import Settings, suggest
from hil.units import split_unit

TIME, NONE = "time", "none"
SPEEDS = ("vx", "speed")  # of the car, the best first


class DriveQuantity(NamedTuple):
    """Patterns match a column's name in lower case, without its unit and with only letters and digits."""

    channel: str  # a key of the driver, or the channel that it is compared with
    usual_names: str = ""  # patterns, the best first
    resembles: str = ""  # a column with such whole words in its name may be meant as this input

    @property
    def unit(self) -> str:
        return split_unit(self.channel)[1]


def _by_key(*quantities: DriveQuantity) -> dict[str, DriveQuantity]:
    return {split_unit(each.channel)[0]: each for each in quantities}


def _at_each_wheel(channel: str, what: str) -> list[DriveQuantity]:
    corners = {
        axle[0] + side[0]: f"({axle[0]}{side[0]}|{side[0]}{axle[0]}|{axle}{side}|{side}{axle})"
        for axle in ("front", "rear")
        for side in ("left", "right")
    }
    return [DriveQuantity(channel.format(w), f"({what}){at}|{at}({what})") for w, at in corners.items()]


def _acceleration(axis: str, way: str) -> str:
    acc = "(acc|accel|acceleration|g|gforce)"
    return f"{acc}({way}|{axis})|({way}|{axis}){acc}|a{axis}cg gps({way}){acc}"


_PRESSURE, _SPEED = "(pressure|press?|p)", "(speed|spd|sp|velocity|vel)"
_BRAKE_PRESSURE = f"(brake|brk){_PRESSURE}|p(brake|brk)"

CLOCK = DriveQuantity(
    "time_s",
    "t|times?|timestamps?|elapsed(time)?|zeit (utc|gps|log|car|session|abs|absolute)time|timeofday|datetime",
)
INPUTS = _by_key(
    DriveQuantity(
        "steering_wheel_deg",
        "(steering|steer|hand)wheel(angle|pos|position)?|swa|lenkradwinkel steer(ing)?angle",
        r"steer\w*|swa|sas|^delta ?(f[lr]?|sw|h)?$|lenk\w*",
    ),
    DriveQuantity(
        "master_pressure_bar",
        f"(master|mastercyl|mastercylinder|mc){_PRESSURE}|pmc {_BRAKE_PRESSURE} "
        f"({_BRAKE_PRESSURE})(f|front)|(f|front)({_BRAKE_PRESSURE})",
        r"brak\w*|break|p?brk\w*|brems\w*|master\w*|^press(ure)?$",
    ),
    DriveQuantity(
        "drive_torque_nm",
        "torquerequestnm drivetorque",
        r"\w*(torque|throttle)\w*|^tps|^(acc[a-z]*|gas)? ?pedal\w*|^drive$",
    ),
    *_at_each_wheel("brake_torque_{}_nm", "braketorque"),
)
OUTPUTS = _by_key(
    DriveQuantity("speed_mps", f"(vehicle|veh|ground|car|corr)?{_SPEED}|vcar gps{_SPEED}|v"),
    DriveQuantity("vx_mps", f"{_SPEED}x|long(itudinal)?{_SPEED}"),
    DriveQuantity("yaw_rate_radps", f"yaw(rate|{_SPEED})|nyaw|gyroyaw(rate|{_SPEED})? gpsyawrate"),
    DriveQuantity("ax_mps2", _acceleration("x", "long|lon(?!g$)|longitudinal|inline")),
    DriveQuantity("ay_mps2", _acceleration("y", "lat|lateral")),
    DriveQuantity("vy_mps", f"{_SPEED}y|lat(eral)?{_SPEED}"),
    DriveQuantity("sideslip_rad", "sideslipangle|beta|bodyslip(angle)?"),
    *_at_each_wheel("wheel_speed_{}_radps", f"(wheel|whl){_SPEED}|vwheel|ws"),
    *_at_each_wheel("brake_pressure_{}_bar", f"{_BRAKE_PRESSURE}|(wheel|caliper){_PRESSURE}"),
)
QUANTITIES = {TIME: CLOCK} | INPUTS | OUTPUTS


class ColumnChoice(Settings):
    """The quantity is the column's value times `gain`, plus `offset`, in `unit`."""

    name: str = ""  # by default, the column that has one of the usual names
    unit: str = ""  # by default, the file's
    gain: float = 1.0
    offset: float = 0.0
    sign: str = ""  # a column that holds the sign; by default, one that is named so
    sign_values: tuple[float, float] | None = None  # its values for positive and negative
    hold: bool | None = None  # whether it keeps each value until the next; by default, as it looks

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        """As in "-Steering Angle [deg]"."""
        if not isinstance(given, str):
            return given
        sign, name, unit = re.findall(r"^\s*(-?)(.*?)(?:\[([^\[]*)\])?\s*$", given, re.S)[0]
        return {"name": name.strip(), "unit": unit.strip(), "gain": -1 if sign else 1}


def by_quantity(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return given
    choices = {split_unit(str(key).lower())[0]: choice for key, choice in given.items()}
    for key in choices.keys() - QUANTITIES.keys():
        raise ValueError(f"there is no quantity {key}. {suggest(key, QUANTITIES)}")
    return choices
