"""Where the tick leaves its rows and frames. It needs no numba, so its readers start quickly."""

import mmap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hil.bus.frame import Frame
from hil.jit.structs import Struct, Table


class Overrun(Exception):
    """The writer has lapped the reader."""


THINNED_ROWS = 10  # a thinned record has one row in so many


class Ring(Struct):
    written: int  # items since the start of the run
    saved: int  # of those, how many are on disk
    slot: int  # where the next item goes
    capacity: int


class RecorderStatus(Struct):
    ready: bool
    error: int


class RingBuffer(Struct):
    row_ring: Ring
    frame_ring: Ring
    recorder: RecorderStatus
    columns: Table[int]  # which of `Signals.values` make a row
    rows: Table[float]
    frames: Table[Frame]
    shared: bool  # another process reads while the tick writes
    by_column: bool  # each channel's values lie together, which NumPy reads several times as fast

    @property
    def slots(self) -> NDArray[np.float64]:
        return self.rows.array.reshape(-1, len(self.columns), order="F" if self.by_column else "C")

    def rows_since(self, start: int) -> NDArray[np.float64]:
        """A copy. Each reader keeps its own place."""
        return _since(self.row_ring, self.slots, start)

    def frames_since(self, start: int) -> NDArray[np.int64]:
        words = self.frames.array.view(np.int64).reshape(-1, Frame.dtype.itemsize // 8)
        return _since(self.frame_ring, words, start)

    def all_rows(self) -> NDArray[np.float64]:
        """Without a copy."""
        if self.row_ring.written > self.row_ring.capacity:
            raise Overrun
        return self.slots[: self.row_ring.written]


def _since(ring: Ring, items: NDArray[Any], start: int) -> NDArray[Any]:
    copy = items.take(np.arange(start, ring.written) % max(len(items), 1), axis=0)
    if len(copy) and ring.written - start >= len(items):  # only now: the writer never waits
        raise Overrun
    return copy


class BufferShape(NamedTuple):
    columns: Sequence[int]
    rows: int
    frames: int = 0  # with no room for frames, none are kept

    @property
    def parts_bytes(self) -> list[int]:
        header = [part.dtype.itemsize for part in (Ring, Ring, RecorderStatus)]
        return [*header, 8 * self.rows * len(self.columns), self.frames * Frame.dtype.itemsize]

    @property
    def size_bytes(self) -> int:
        return sum(self.parts_bytes)


def ring_buffer(shape: BufferShape, shared: mmap.mmap | memoryview | None = None) -> RingBuffer:
    size = shape.size_bytes
    memory = np.zeros(size, np.uint8) if shared is None else np.frombuffer(shared, np.uint8, size)
    row_ring, frame_ring, recorder, rows, frames = np.split(memory, np.cumsum(shape.parts_bytes[:-1]))
    return RingBuffer(
        row_ring=Ring(row_ring, capacity=shape.rows),
        frame_ring=Ring(frame_ring, capacity=shape.frames),
        recorder=RecorderStatus(recorder),
        columns=Table(int, np.array(shape.columns, np.int64)),
        rows=Table(float, rows.view(float), holds_state=False),
        frames=Table(Frame, frames.view(Frame.dtype)),
        shared=shared is not None,
    )
