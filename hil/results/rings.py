"""The memory of a tape as its readers see it. NumPy only, so that the recorder starts quickly."""

import mmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

WRITTEN, SAVED, SLOT, CAPACITY = range(4)  # the fields of `tape.Ring`
_HEADER_BYTES = 128


class Layout(NamedTuple):
    channels: tuple[str, ...]
    rows: int
    frames: int
    frame_bytes: int

    @property
    def frames_offset(self) -> int:
        return _HEADER_BYTES + self.rows * len(self.channels) * 8

    @property
    def size_bytes(self) -> int:
        return self.frames_offset + self.frames * self.frame_bytes


class Overrun(Exception):
    """The writer has lapped the reader."""


class Ring:
    def __init__(self, state: NDArray[np.int64], items: NDArray[Any]) -> None:
        self.state, self.items = state, items
        state[CAPACITY] = len(items)

    @property
    def written(self) -> int:
        return int(self.state[WRITTEN])

    def since(self, start: int) -> NDArray[Any]:
        """A copy of the items from number `start` on. Each reader keeps its own place."""
        copy = self.items.take(np.arange(start, self.written) % max(len(self.items), 1), axis=0)
        if len(copy) and self.written - start >= len(self.items):  # only now: the writer never waits
            raise Overrun
        return copy


class Rings:
    def __init__(self, layout: Layout, shared: mmap.mmap | memoryview | None = None) -> None:
        size = layout.size_bytes
        memory = np.zeros(size, np.uint8) if shared is None else np.frombuffer(shared, np.uint8, size)
        header, rows, frames = np.split(memory, [_HEADER_BYTES, layout.frames_offset])
        words = header.view(np.int64)
        self.channels = layout.channels
        self.rows = Ring(words[:4], rows.view(np.float64).reshape(layout.rows, len(layout.channels)))
        self.frames = Ring(words[4:8], frames.reshape(layout.frames, layout.frame_bytes))
        self.recorder = words[8:10]  # see `recorder.READY` and `recorder.ERROR`
