"""What a controller is written against: `status = step(inputs, outputs, parameters, state)`.

The four arguments are records with the same fields and layout in Python, numba and C.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hil.errors import InputError
from hil.quantities import WHEELS, Commands, Sensors
from hil.settings import suggest

Record: TypeAlias = Any  # a NumPy record, whose fields a type checker cannot know

VERSION = 1  # of the records' layout; hil_controller.h states the same
DEFAULT_PERIOD_MS = 5
NO_COMMAND = -1e300  # an output with this value is sent as its signal's fault code, which hands it back
PER_WHEEL = (np.float64, len(WHEELS))  # as a field of a controller's STATE

INPUTS = np.dtype([*Sensors.dtype.descr, ("age_s", Sensors.dtype), ("time_s", float), ("dt_s", float)])
OUTPUTS = Commands.dtype
# Behind each record lies a word for C's pointer, then its further signals: value and age, or value.
FIRST_READ, FIRST_WRITE = (record.itemsize // 8 + 1 for record in (INPUTS, OUTPUTS))

# An ECU's variant coding: the car's geometry and drive, and 1 or 0 for each signal that the map may carry.
GEOMETRY = ("wheel_radius_m", "wheelbase_m", "track_front_m", "track_rear_m", "steering_ratio")
DRIVE = ("drive_share_front", "max_regeneration_nm")
READS = tuple(f"reads_{field}" for field in Sensors.__annotations__)
SENDS = tuple(f"sends_{field}" for field in Commands.__annotations__)
CODING = (*GEOMETRY, *DRIVE, *READS, *SENDS)


def inputs_dtype(reads: Sequence[str]) -> np.dtype[Any]:
    """With a field, and one in `age_s`, under each of those names."""
    offsets = {name: 8 * (FIRST_READ + 2 * number) for number, name in enumerate(reads)}
    start = Sensors.dtype.itemsize  # of the ages
    ages = _extended(Sensors.dtype, {name: offset + 8 - start for name, offset in offsets.items()})
    return _extended(INPUTS, offsets, age_s=(ages, start))


def outputs_dtype(writes: Sequence[str]) -> np.dtype[Any]:
    return _extended(OUTPUTS, {name: 8 * (FIRST_WRITE + number) for number, name in enumerate(writes)})


def _extended(record: np.dtype[Any], offsets: dict[str, int], **changed: Any) -> np.dtype[Any]:
    further = {name: (float, offset) for name, offset in offsets.items()}
    fields: Any = dict(record.fields or {}) | changed | further
    return np.dtype(fields) if further else record


class Parameter(NamedTuple):
    """A calibration value. Overrides and tuning stay within its bounds."""

    default: float
    low: float
    high: float
    meaning: str = ""


def coded(*names: str) -> dict[str, Parameter]:
    """Entries for PARAMETERS that the bench fills in from the car and the signal map."""
    for name in names:
        if name not in CODING:
            raise InputError(f"{name} is not part of the variant coding. {suggest(name, CODING)}")
    return dict.fromkeys(names, Parameter(0, 0, 0))
