"""What each monitor looks for, and for how long it must last to be a finding."""

from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from hil.settings import suggest


class Check(NamedTuple):
    monitor: str
    trouble: str
    patience_s: float
    channels: tuple[str, ...]  # that show it; {} stands for the wheel
    per_wheel: bool = False


_PEDAL = ("master_pressure_bar", "brake_pressure_{}_bar")
_DRIVE = ("torque_request_nm", "drive_torque_nm")
_LAMP = ("faults_active", "command_warning_lamp")

CHECKS = (
    Check("deceleration", "The car slows less than the pedal asks and the road allows", 0.4, _PEDAL),
    Check("deceleration", "A wheel is hardly braked, though it has grip to spare", 0.5, _PEDAL, True),
    Check("standstill", "The car moves off while the pedal should hold it", 0.4, (*_PEDAL, "vx_mps")),
    Check("unasked-braking", "The car is braked more than the driver asks", 0.3, (*_PEDAL, *_DRIVE)),
    Check("unasked-braking", "A wheel is braked more than the driver asks", 0.3, _PEDAL, True),
    Check("unasked-drive", "The car is driven with more torque than the driver asks", 0.3, _DRIVE),
    Check("torque-cut", "The drive torque is cut without cause", 0.5, _DRIVE),
    Check("lock", "A wheel stays locked", 0.5, ("slip_{}", "brake_pressure_{}_bar"), True),
    Check("lamp", "The lamp is lit without a fault", 0.05, _LAMP),
    Check("lamp", "The lamp is out again, though the fault remains", 0.1, _LAMP),
    Check("lamp", "The lamp stays dark, though a wheel's speed is lost", 1.5, _LAMP),
    Check("alive", "No valid brake command arrives, and no fault explains that", 0.1, ("command_age_ms",)),
    Check("alive", "No valid lamp signal arrives, and no fault explains that", 0.1, ("stale_commands",)),
)
(
    WEAK, WEAK_WHEEL, ROLLS, OVERBRAKED, OVERBRAKED_WHEEL, DRIVEN, CUT, LOCKED,
    FALSE_LAMP, LAMP_OUT, NO_LAMP, SILENT_BRAKES, SILENT_LAMP,
) = range(len(CHECKS))  # fmt: skip
MONITORS = tuple(dict.fromkeys(check.monitor for check in CHECKS))
ALIVE = CHECKS[SILENT_BRAKES].monitor


def _known_monitor(name: str) -> str:
    if (spelt := name.lower().replace("_", "-")) not in MONITORS:
        raise ValueError(f"there is no such monitor. {suggest(name, MONITORS)}")
    return spelt


MonitorName = Annotated[str, AfterValidator(_known_monitor)]
