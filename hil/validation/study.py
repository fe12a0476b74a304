"""What one comparison with an outside reference yields."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hil.errors import InputError
from hil.reports.page import Figure
from hil.tables import read_table

LOG_LENGTHS_S = (5, 600)


class Agreement(NamedTuple):
    name: str
    value: float
    unit: str
    limit: float | None = None  # on its magnitude, where there is a target
    reference: float | None = None

    @property
    def is_missed(self) -> bool:
        return self.limit is not None and not abs(self.value) <= self.limit

    def cells(self) -> tuple[str, str, str]:
        """Its name, its value, and what that is held against."""
        against = "" if self.reference is None else f"measured {self.reference:#.3g}"
        if self.limit is not None:
            against = f"target {self.limit:g}: {'MISSED' if self.is_missed else 'met'}"
        return self.name, f"{self.value:#.3g} {self.unit}".strip(), against


class Study(NamedTuple):
    title: str
    fitted: str  # which parameters were fitted, and to what
    findings: list[Agreement]
    figures: list[Figure]


def rms(values: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def read_log(path: Path, time: str, *names: str) -> NDArray[np.float64]:
    """One row for the time and for each name, in order of time and without repeated stamps."""
    table = read_table(path)
    time_s, rows = np.unique(table[time], return_index=True)
    if not LOG_LENGTHS_S[0] <= np.ptp(time_s) <= LOG_LENGTHS_S[1]:
        raise InputError(f"{path}: column {time} spans {np.ptp(time_s):g} s. Give the whole log, in seconds.")
    return np.array([time_s, *(table[name][rows] for name in names)])
