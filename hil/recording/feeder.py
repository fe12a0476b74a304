"""Brings a log's frames from their file to the tick, through a ring. In real time a sidecar does that."""

import contextlib
import ctypes
import mmap
import os
import sys
import weakref
from collections.abc import Iterator

import numpy as np

from hil.bus.frame import Frame
from hil.bus.log_file import CHUNK_FRAMES, FrameFile
from hil.jit.structs import Table
from hil.recording.sidecar import attach, nameless_file, start_sidecar, watch_for_the_end
from hil.sim.ring_buffer import Ring

RING_FRAMES = 131_072  # 4 s of the fullest ticks, and a minute of a usual bus
PERIOD_S = 0.1


class Feeder:
    """`refill` is the address of `fill`, for compiled code."""

    def __init__(self, source: FrameFile, shared: mmap.mmap | None = None) -> None:
        self._source, header = source, Ring.dtype.itemsize
        if shared is None:
            size = header + min(source.count, RING_FRAMES) * Frame.dtype.itemsize
            self._file = nameless_file(size)
            weakref.finalize(self, self._file.close)
            shared = mmap.mmap(self._file.fileno(), size)
        memory = np.frombuffer(shared, np.uint8)
        self.ring = Ring(memory[:header])
        self.frames = Table(Frame, memory[header:].view(Frame.dtype), holds_state=False)
        self.ring.capacity = len(self.frames)
        fill = weakref.WeakMethod(self.fill)  # or only the garbage collector would free the ring
        self._callback = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(lambda _: (fill() or int)())
        self.refill = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def fill(self) -> int:
        """Returns the number of frames that wait."""
        ring = self.ring
        while True:
            slot = ring.written % ring.capacity
            room = min(ring.capacity - (ring.written - ring.saved), ring.capacity - slot, CHUNK_FRAMES)
            if not len(frames := self._source.read(ring.written, room)):
                return ring.written - ring.saved
            self.frames.array[slot : slot + len(frames)] = frames
            ring.written += len(frames)

    @contextlib.contextmanager
    def in_a_sidecar(self) -> Iterator[None]:
        """Enter it before taking real-time priority, which that process would inherit."""
        if self.ring.written == self._source.count:
            yield
            return
        # The log goes as standard error: on Windows a process inherits only its three standard files.
        with start_sidecar(__name__, self._source.count, self._file, stderr=self._source.file):
            yield


def main() -> None:
    (count, memory), ended = attach(), watch_for_the_end()
    feeder = Feeder(FrameFile(os.fdopen(os.dup(sys.stderr.fileno()), "rb"), count), memory)
    while not ended.wait(PERIOD_S):
        feeder.fill()


if __name__ == "__main__":
    main()
