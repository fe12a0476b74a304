"""Four tires' factors, tabulated over load and camber, so that one short step serves every form.

A step interpolates within one cell of the table, whose corners stay in lanes until a wheel leaves it.
Only the factors that change are in the table.
"""

import functools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

from hil.jit import Lanes, Struct, Table, any_lane, clamp, floor, kernel, lanes, where
from hil.tire.factors import Factors, Running
from hil.tire.names import struct_of

CAMBER_STEP_RAD = 0.005


class AtLoad(NamedTuple):
    """Everything that is looked up."""

    factors: Factors
    running: Running


@functools.cache
def _as_struct(group: Any) -> Any:
    """A struct with the fields of a named tuple, so that a kernel takes either."""
    fields = {
        name: kind if kind is Lanes else _as_struct(kind) for name, kind in group.__annotations__.items()
    }
    return struct_of(group.__name__, __name__, fields)


def _laid_over(group: Any, memory: Lanes) -> tuple[Any, Lanes]:
    """The struct of a group over the first rows of `memory`, and the rows that are left."""
    kinds = group.__annotations__
    if Lanes in kinds.values():
        return _as_struct(group)(memory[: len(kinds)].reshape(-1)), memory[len(kinds) :]
    parts = {}
    for name, kind in kinds.items():
        parts[name], memory = _laid_over(kind, memory)
    return _as_struct(group)(**parts), memory


def _names_in(group: Any, prefix: str = "") -> list[str]:
    if group is Lanes:
        return [prefix[:-1]]
    return [
        each for name, kind in group.__annotations__.items() for each in _names_in(kind, f"{prefix}{name}.")
    ]


FACTOR_NAMES = _names_in(AtLoad)  # in the order of their memory, such as `factors.x.mu`

if TYPE_CHECKING:
    RecordLanes = Any
else:
    RecordLanes = _as_struct(AtLoad)


class CachedLanes(Struct):
    value: Lanes


class Corners(Struct):
    """One factor in the present cell: at its first corner, and the changes across it."""

    slot: int
    first: Lanes
    by_load: Lanes
    by_camber: Lanes
    by_both: Lanes


class Lookup(Struct):
    now: RecordLanes
    slots: Table[CachedLanes]  # the same memory
    corners: Table[Corners]
    values: Table[float]  # by axle, load, camber and changing factor
    loads_n: Table[float]
    cambers: int  # 1 where camber does not change
    first_camber_rad: Lanes

    # The present cell.
    load_index: Lanes
    camber_index: Lanes
    light_n: Lanes
    heavy_n: Lanes
    per_n: Lanes


class Grid(NamedTuple):
    """What plants with the same tires share."""

    loads_n: Lanes
    first_camber_rad: Lanes
    constants: Lanes  # by factor and wheel
    changing: Any  # their indices
    values: Lanes


def build_lookup(grid: Grid) -> Lookup:
    memory, corners = grid.constants.copy(), Table(Corners, len(grid.changing))
    corners.array["slot"] = grid.changing
    return Lookup(
        now=_laid_over(AtLoad, memory)[0],
        slots=Table(CachedLanes, memory.view(CachedLanes.dtype)),
        corners=corners,
        values=Table(float, grid.values, holds_state=False),
        loads_n=Table(float, grid.loads_n),
        cambers=grid.values.shape[2],
        first_camber_rad=grid.first_camber_rad,
        load_index=-1.0,  # an empty cell below the first
        heavy_n=-math.inf,
    )


@kernel
def look_up(table: Lookup, load_n: Lanes, camber_rad: Lanes) -> None:
    """Sets `table.now`. Beyond the table's edges the factors stay as they are there."""
    load_n = clamp(load_n, table.loads_n[0], table.loads_n[len(table.loads_n) - 1])
    last = max(table.cambers - 1.000001, 0.0)
    leaning = clamp((camber_rad - table.first_camber_rad) * (1.0 / CAMBER_STEP_RAD), 0.0, last)
    has_leant = abs(floor(leaning) - table.camber_index) > 0.0
    if any_lane((load_n < table.light_n) | (load_n > table.heavy_n) | has_leant):
        _enter_cell(table, load_n, floor(leaning))

    slots, t, u = table.slots, (load_n - table.light_n) * table.per_n, leaning - table.camber_index
    if table.cambers == 1:
        for corner in table.corners:
            slots[corner.slot].value = corner.first + t * corner.by_load
    else:
        for corner in table.corners:
            by_camber = corner.by_camber + t * corner.by_both
            slots[corner.slot].value = corner.first + t * corner.by_load + u * by_camber


@kernel
def _enter_cell(table: Lookup, load_n: Lanes, camber_index: Lanes) -> None:
    loads_n, index = table.loads_n, table.load_index
    light_n, heavy_n = table.light_n, table.heavy_n
    while True:
        index = index + where(load_n > heavy_n, 1.0, where(load_n < light_n, -1.0, 0.0))
        light_n, heavy_n = _gathered(loads_n, index, 0), _gathered(loads_n, index, 1)
        if not any_lane((load_n < light_n) | (load_n > heavy_n)):
            break
    table.load_index, table.camber_index = index, camber_index
    table.light_n, table.heavy_n, table.per_n = light_n, heavy_n, 1.0 / (heavy_n - light_n)

    values, count = table.values, len(table.corners)
    row = table.cambers * count
    start = (lanes(0.0, 0.0, 1.0, 1.0) * len(loads_n) + index) * row + camber_index * count
    for place in range(count):
        corner = table.corners[place]
        light, heavy = _gathered(values, start, place), _gathered(values, start, place + row)
        corner.first, corner.by_load = light, heavy - light
        if table.cambers > 1:
            leaning = _gathered(values, start, place + count) - light
            corner.by_camber = leaning
            corner.by_both = _gathered(values, start, place + count + row) - heavy - leaning


@kernel
def _gathered(values: Table[float], start: Lanes, offset: int) -> Lanes:
    fl, fr, rl, rr = int(start[0]), int(start[1]), int(start[2]), int(start[3])
    return lanes(values[fl + offset], values[fr + offset], values[rl + offset], values[rr + offset])
