"""Which missed deadlines matter. An ECU that only passes a steady pedal on loses nothing by a stall."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from hil.plant.vehicle import Vehicle
from hil.quantities import TICK_S, each_wheel
from hil.recording.record import CHUNK_ROWS, Column, Record
from hil.recording.timing import WINDOW_TICKS, most_missed
from hil.verdicts.metrics.registry import rows, wheels
from hil.verdicts.metrics.restraint import INTERVENTION_CHANNELS, intervenes

NEAR_S = 0.2  # a stall just before the ECU acts has made it late, and one just after may have stopped it
OVERLAP_S = 2.0
SLIP_AT_THE_LIMIT, ROLLING_MPS = 0.1, 1.0
STAB_BAR_PER_S, STAB_WEIGHT = 200, 3  # while the pedal rises fast, each tick of delay overshoots the grip
_MOVES = ("master_pressure_bar", "command_warning_lamp")


def missed_while_acting(record: Record, car: Vehicle) -> int:
    if "speed_mps" not in record:  # a log replay, which a stall can only make fail
        return 0
    needed = {"missed_deadline", *each_wheel("slip_{}"), *INTERVENTION_CHANNELS, *_MOVES}.intersection(record)
    most, car = 0, car.geared_for(record.window(0, 1, ["speed_mps"])["speed_mps"].sum())
    for start in range(0, record.rows, CHUNK_ROWS):
        part = record.window(max(start - rows(OVERLAP_S), 0), start + CHUNK_ROWS, needed)
        if part["missed_deadline"].any():
            near = np.convolve(_acts(part, car), np.ones(2 * rows(NEAR_S) + 1))[rows(NEAR_S) : -rows(NEAR_S)]
            is_stab = np.diff(part["master_pressure_bar"], prepend=np.inf) > STAB_BAR_PER_S * TICK_S
            weights = np.where(is_stab, STAB_WEIGHT, near > 0)
            most = max(most, most_missed(part["missed_deadline"] * weights))
    return min(most, WINDOW_TICKS)


def _acts(part: Mapping[str, Column], car: Vehicle) -> NDArray[np.bool_]:
    """It intervenes, or has cause to, or has a change to pass on."""
    slips = (np.abs(wheels(part, "slip_{}")) > SLIP_AT_THE_LIMIT).any(axis=0) & (
        part["speed_mps"] > ROLLING_MPS
    )
    moves = [np.abs(np.diff(part[name], prepend=part[name][0])) > 0 for name in _MOVES if name in part]
    return np.any([intervenes(part, car), slips, *moves], axis=0)
