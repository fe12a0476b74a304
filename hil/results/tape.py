"""Where the tick writes its rows and frames: two rings, in plain memory or shared with the recorder."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from hil.bus.frame import Frame
from hil.jit import Struct, Table, kernel
from hil.quantities import CHANNELS
from hil.results.record import Record
from hil.results.rings import Layout, Rings


class Ring(Struct):
    """The words of `rings.Ring.state`."""

    written: int  # items since the start of the run
    saved: int  # of those, how many are on disk
    slot: int  # where the next item goes
    capacity: int


class Tape(Struct):
    row_ring: Ring
    frame_ring: Ring
    columns: Table[np.int64]  # which of `Signals.values` make a row
    rows: Table[float]
    frames: Table[Frame]
    shared: bool  # another process reads while the tick writes


def _finish_stores() -> None:
    """Arm may show another core a count before the item that it counts, unless a fence parts them."""


@intrinsic
def _release_fence(_typing_context: Any) -> Any:
    def emit(context: Any, builder: Any, _call: Any, _values: Any) -> Any:
        builder.fence("release")
        return context.get_dummy_value()

    return types.none(), emit


overload(_finish_stores, inline="always")(lambda: lambda: _release_fence())


@kernel
def _publish(tape: Tape, ring: Ring) -> None:
    ring.slot = ring.slot + 1 if ring.slot + 1 < ring.capacity else 0
    if tape.shared:
        _finish_stores()
    ring.written += 1


@kernel
def write_row(tape: Tape, values: Table[float]) -> None:
    columns, rows = tape.columns, tape.rows
    start = tape.row_ring.slot * len(columns)
    for index in range(len(columns)):
        rows[start + index] = values[int(columns[index])]
    _publish(tape, tape.row_ring)


@kernel
def write_frame(tape: Tape, frame: Frame) -> None:
    if len(tape.frames):
        tape.frames[tape.frame_ring.slot] = frame
        _publish(tape, tape.frame_ring)


def tape_layout(channels: Sequence[str], rows: int, frames: int) -> Layout:
    return Layout(tuple(channels), rows, frames, Frame.dtype.itemsize)


def tape_over(rings: Rings, shared: bool = False) -> Tape:
    return Tape(
        row_ring=Ring(rings.rows.state),
        frame_ring=Ring(rings.frames.state),
        columns=Table(np.int64, np.array([CHANNELS[name].column for name in rings.channels], np.int64)),
        rows=Table(float, rings.rows.items, holds_state=False),
        frames=Table(Frame, rings.frames.items.reshape(-1).view(Frame.dtype)),
        shared=shared,
    )


def new_tape(channels: Sequence[str], rows: int, frames: int = 0) -> Tape:
    """A tape in plain memory. With no room for frames, none are kept."""
    return tape_over(Rings(tape_layout(channels, rows, frames)))


_NAMES = np.array(list(CHANNELS), object)


def record_of(tape: Tape) -> Record:
    """The rows of a tape that has not wrapped, without a copy."""
    ring = tape.row_ring
    if ring.written > ring.capacity:
        raise ValueError(f"{ring.written} rows were written to a tape with room for {ring.capacity}")
    rows = tape.rows.array.reshape(-1, len(tape.columns))[: ring.written]
    return Record.of_rows(_NAMES[tape.columns.array].tolist(), rows)
