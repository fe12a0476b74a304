"""What each monitor looks for, and for how long it must last to be a finding."""

from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from hil.settings import suggest

# Evidence fades at this share of the rate at which it grows, so misses that come and go add up.
SLOWLY, QUICKLY = 0.1, 0.5  # the latter where a sound ECU may miss briefly and often, as an ABS does


class Check(NamedTuple):
    monitor: str
    trouble: str
    patience_s: float
    channels: tuple[str, ...]  # that show it; {} stands for the wheel
    per_wheel: bool = False
    fading: float = QUICKLY


_PEDAL = ("master_pressure_bar", "brake_pressure_{}_bar")
_DRIVE = ("torque_request_nm", "drive_torque_nm")
_LAMP = ("faults_active", "command_warning_lamp")

CHECKS = (
    Check("deceleration", "The car slows less than the pedal asks and the road allows", 0.4, _PEDAL),
    Check("deceleration", "The braking drops out again and again", 0.45, _PEDAL, fading=SLOWLY),
    Check(
        "deceleration",
        "A wheel is hardly braked, though it has grip to spare",
        0.5,
        _PEDAL,
        True,
        fading=SLOWLY,
    ),
    Check(
        "standstill",
        "The car moves off while the pedal should hold it",
        0.4,
        (*_PEDAL, "vx_mps"),
        fading=SLOWLY,
    ),
    Check(
        "unasked-braking",
        "The car is braked more than the driver asks",
        0.3,
        (*_PEDAL, *_DRIVE),
        fading=SLOWLY,
    ),
    Check("unasked-braking", "A wheel is braked more than the driver asks", 0.3, _PEDAL, True, fading=SLOWLY),
    Check(
        "unasked-drive", "The car is driven with more torque than the driver asks", 0.3, _DRIVE, fading=SLOWLY
    ),
    Check("torque-cut", "The drive torque is cut without cause", 0.5, _DRIVE, fading=SLOWLY),
    Check("lock", "A wheel stays locked", 0.5, ("slip_{}", "brake_pressure_{}_bar"), True),
    Check("lamp", "The lamp is lit without a fault", 0.05, _LAMP),
    Check("lamp", "The lamp is off again, though the fault remains", 0.1, _LAMP),
    Check("lamp", "The lamp stays off, though a wheel's speed is lost", 1.5, _LAMP),
    Check("alive", "No valid brake command arrives, and no fault explains that", 0.1, ("command_age_ms",)),
    Check("alive", "No valid lamp signal arrives, and no fault explains that", 0.1, ("stale_commands",)),
)
(
    WEAK, DROPOUT, WEAK_WHEEL, ROLLS, OVERBRAKED, OVERBRAKED_WHEEL, DRIVEN, CUT, LOCKED,
    FALSE_LAMP, LAMP_OUT, NO_LAMP, SILENT_BRAKES, SILENT_LAMP,
) = range(len(CHECKS))  # fmt: skip
MONITORS = tuple(dict.fromkeys(check.monitor for check in CHECKS))
ALIVE = CHECKS[SILENT_BRAKES].monitor


def _known_monitor(name: str) -> str:
    if (spelt := name.lower().replace("_", "-")) not in MONITORS:
        raise ValueError(f"there is no such monitor. {suggest(name, MONITORS)}")
    return spelt


MonitorName = Annotated[str, AfterValidator(_known_monitor)]
