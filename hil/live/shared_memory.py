"""The memory that a run shares with the live view's server: the recording's ring buffer, and what follows it.

It needs no numba, so that the server starts quickly.
"""

import mmap
from pathlib import Path

import numpy as np

from hil.jit.structs import Struct
from hil.scenarios.action_file import ControlPanel, append_actions
from hil.sim.actions import Pulse
from hil.sim.ring_buffer import BufferShape, ring_buffer


class ServerStatus(Struct):
    port: int
    handled: int  # lines of its standard input
    started: bool  # the user has pressed Start


_LOG = BufferShape(columns=range(3), rows=32_768)  # the fields of an `Action`
_PARTS_BYTES = ServerStatus.dtype.itemsize, Pulse.dtype.itemsize, 2**20, 2**20, 2**12, 2**25, _LOG.size_bytes
TAIL_BYTES = sum(_PARTS_BYTES)


class SharedMemory:
    def __init__(self, memory: mmap.mmap) -> None:
        self.memory = memory
        ends = np.cumsum([len(memory) - TAIL_BYTES, *_PARTS_BYTES[:-1]])
        self._buffer, server, pulse, wanted, self.messages, self.watchdog, self.faults, log = np.split(
            np.frombuffer(memory, np.uint8), ends
        )
        self.server, self.pulse = ServerStatus(server), Pulse(pulse)
        self.wanted = wanted.view(np.float64)  # the server writes, and the tick reads
        self.log = ring_buffer(_LOG, log.data)  # the actions, as the tick took them

    def clear(self) -> None:
        """For the next run. It also maps the pages now rather than during a tick."""
        self.wanted[:] = np.nan
        for part in (self.pulse.words, self.messages, self.log.slots):
            part.fill(0)
        self.log.row_ring.written = self.log.row_ring.saved = self.log.row_ring.slot = 0
        self._buffer[: BufferShape(columns=(), rows=0).size_bytes] = 0  # its counts

    def save_actions(self, path: Path, controls: ControlPanel) -> None:
        """Appends those that are new. Raises `OSError` or `Overrun`."""
        actions = self.log.rows_since(self.log.row_ring.saved)
        if len(actions):
            append_actions(path, controls, actions.tolist())
            self.log.row_ring.saved += len(actions)
