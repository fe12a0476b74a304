"""The memory that a run shares with the live view's server: the recording's tape, and the desk behind it.

NumPy only, so that the server starts quickly.
"""

import mmap
from pathlib import Path

import numpy as np

from hil.results.moves import Controls, append_moves
from hil.results.rings import CAPACITY, SAVED, Layout, Rings

PORT, HANDLED, STARTED = range(3)  # the words of `Desk.server`
SERVER_BEATS, TICK = range(2)  # the words of `Desk.pulse`
_LOG = Layout(("step", "control", "value"), rows=32_768, frames=0, frame_bytes=1)
_WANTED_BYTES, _MESSAGES_BYTES = 2**20, 2**20
DESK_BYTES = 128 + _WANTED_BYTES + _MESSAGES_BYTES + _LOG.size_bytes


class Desk:
    def __init__(self, memory: mmap.mmap) -> None:
        self.memory = memory
        sizes = [len(memory) - DESK_BYTES, 64, 64, _WANTED_BYTES, _MESSAGES_BYTES]
        self._tape, server, pulse, wanted, self.messages, log = np.split(
            np.frombuffer(memory, np.uint8), np.cumsum(sizes)
        )
        self.server = server.view(np.int64)
        self.pulse = pulse.view(np.int64)[:2]
        self.wanted = wanted.view(np.float64)  # the server writes, and the tick reads
        self.log = Rings(_LOG, log.data).rows  # the moves, as the tick took them

    def clear(self) -> None:
        """For the next run. It also maps every page now rather than during a tick."""
        self.wanted[:] = np.nan
        for part in (self._tape, self.pulse, self.messages, self.log.items, self.log.state[:CAPACITY]):
            part.fill(0)

    def save_moves(self, path: Path, controls: Controls) -> None:
        """Appends those that are new. Raises `OSError` or `Overrun`."""
        moves = self.log.since(int(self.log.state[SAVED]))
        if len(moves):
            append_moves(path, controls, moves.tolist())
            self.log.state[SAVED] += len(moves)
