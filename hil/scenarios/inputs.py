"""The driver's scripted inputs as points in time, from a scenario and from its replay file."""

import difflib
import functools
import itertools
import logging
import math
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hil.errors import InputError
from hil.quantities import TICK_S
from hil.scenarios.scenario import SCRIPTED, Scenario
from hil.settings import suggest
from hil.sim.conditions import MAX_DURATION_S
from hil.tables import normalised, read_table

DEFAULT_DURATION_S = 10.0
_MEANT_AS_INPUT = re.compile(r"steer|swa|delta|brak|press|master|pedal|torque|throttle|drive|_(bar|nm|deg)$")
Points = NDArray[np.float64]  # rows of time and value


def scripted_points(scenario: Scenario) -> dict[str, Points]:
    """By the names in `SCRIPTED`. A column of the file takes the place of the scenario's own profile."""
    own = {name: np.array(points, float) for name in SCRIPTED if (points := getattr(scenario.driver, name))}
    return own | _replayed(scenario)


def first_changes_s(scenario: Scenario) -> dict[str, float]:
    """Of the scenario's own profiles that change. A file may be played in part."""
    replayed, found = _replayed(scenario), dict[str, float]()
    for name in SCRIPTED:
        pairs = () if name in replayed else itertools.pairwise(getattr(scenario.driver, name))
        if (time_s := next((begin[0] for begin, end in pairs if begin[1] != end[1]), None)) is not None:
            found[name] = time_s
    return found


def duration_s(scenario: Scenario) -> float:
    ends_s = [float(points[-1, 0]) for points in _replayed(scenario).values()]
    return scenario.duration_s or max(ends_s, default=0) or DEFAULT_DURATION_S


def last_step(scenario: Scenario) -> int:
    return math.ceil(duration_s(scenario) / TICK_S - 1e-6)


def _replayed(scenario: Scenario) -> dict[str, Points]:
    if scenario.log:
        return {}
    if scenario.inputs is None:
        if scenario.name == "replay":
            raise InputError(
                f"replay needs --inputs: a bus log, or a table with time_s and any of {', '.join(SCRIPTED)}."
            )
        return {}
    return _read(scenario.inputs.absolute(), scenario.inputs.exists() and scenario.inputs.stat().st_mtime_ns)


@functools.lru_cache(4)
def _read(path: Path, _modified_ns: int) -> dict[str, Points]:
    table = read_table(path)
    columns = {_with_unit(name, table.units.get(name)): name for name in table}
    known = {name: columns[name] for name in ("time_s", *SCRIPTED) if name in columns}
    others = [name for name in columns if name not in known]
    for name in others:
        if _MEANT_AS_INPUT.search(name) or difflib.get_close_matches(name, ["time_s", *SCRIPTED], cutoff=0.8):
            remedy = suggest(name, ["time_s", *SCRIPTED])
            raise InputError(f"{path}: {name} is not an input, so rename or drop that column. {remedy}")
    if "time_s" not in known or len(known) == 1:
        raise InputError(f"{path}: it needs the column time_s and any of {', '.join(SCRIPTED)}.")
    if others:
        logging.getLogger("hil").warning(f"{path}: left out, as they are no inputs: {', '.join(others)}.")

    time_column = known.pop("time_s")
    time_s = table[time_column]
    if (backwards := np.diff(time_s) < 0).any():
        raise InputError(
            f"{table.where(int(backwards.argmax()) + 1, time_column)}: time goes backwards. Sort the rows."
        )
    limits = {time_column: (0, MAX_DURATION_S)} | {
        column: SCRIPTED[name][1:] for name, column in known.items()
    }
    for column, (low, high) in limits.items():
        if (outside := (table[column] < low) | (table[column] > high)).any():
            raise InputError(
                f"{table.where(int(outside.argmax()), column)}: it must be from {low} to {high}."
            )
    return {name: np.column_stack([time_s, table[column]]) for name, column in known.items()}


def _with_unit(name: str, unit: str | None) -> str:
    """`time [s]` is `time_s`. A stated unit that contradicts the name gives a name that nobody knows."""
    suffix = normalised(unit.replace("°", "deg")).replace("_", "") if unit else ""
    return f"{name.removesuffix(f'_{suffix}')}_{suffix}" if suffix else name
