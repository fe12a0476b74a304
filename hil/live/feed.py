"""One run as the server sees it: it reads the ring buffer, at its own pace, and thins it for the pages."""

import collections
import contextlib
import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hil.live.shared_memory import SharedMemory
from hil.scenarios.action_file import ControlPanel
from hil.sim.ring_buffer import BufferShape, Overrun, ring_buffer

TICKS_PER_SAMPLE = 5
SAMPLES_KEPT = 12_000  # for a page that opens late
JITTER_TICKS = 5000


class FeedJob(NamedTuple):
    channels: Sequence[str]
    shape: BufferShape
    actions_path: str
    message_bytes: int
    count_words: list[int]  # where a message has its counts
    page: dict[str, Any]  # see `description.describe`


class Feed:
    def __init__(self, job: FeedJob, shared: SharedMemory) -> None:
        self.page, self.controls = job.page, ControlPanel(job.page["controls"])
        self.ended = False
        self._job, self._shared = job, shared
        self._buffer = ring_buffer(BufferShape(*job.shape), shared.memory)
        self._columns = [job.channels.index(name) for name in self.page["channels"]]
        self._signal_columns = [job.channels.index(signal["name"]) for signal in self.page["signals"]]
        self._signals = np.full(len(self._signal_columns), np.nan)
        self._keeps_peak = np.isin(self.page["channels"], self.page["peaks"])
        self._late, self._missed = map(job.channels.index, ("send_late_us", "missed_deadline"))
        self._rows_read = self._missed_deadlines = self.sampled = 0
        self._samples: collections.deque[NDArray[np.float64]] = collections.deque(maxlen=SAMPLES_KEPT)
        self._late_us = np.zeros(0)
        self.status: dict[str, Any] = {}
        self.read()

    def read(self) -> None:
        with contextlib.suppress(OSError, Overrun):  # the run tries again at its end, and reports a failure
            self._shared.save_actions(Path(self._job.actions_path), self.controls)
        try:
            self._sample(self._buffer.rows_since(self._rows_read))
        except Overrun:  # the ring buffer never waits for a viewer
            self._rows_read = self._buffer.row_ring.written
        late_us = self._late_us[np.isfinite(self._late_us)]
        wanted = self._shared.wanted[: len(self.controls)].tolist()
        messages = self._shared.messages[: len(self.page["messages"]) * self._job.message_bytes]
        counts = messages.view(np.int64).reshape(-1, self._job.message_bytes // 8)[:, self._job.count_words]
        self.status = {
            "tick": self._shared.pulse.tick,
            "signals": _plain(self._signals),
            "counts": counts.tolist(),
            "missed_deadlines": self._missed_deadlines,
            "jitter_us": float(np.percentile(late_us, 99, method="higher")) if len(late_us) else None,
            "wanted": dict(
                self.controls.encode(*each) for each in enumerate(wanted) if not math.isnan(each[1])
            ),
        }

    def _sample(self, rows: NDArray[np.float64]) -> None:
        """Lateness and flags keep their peaks, so that a single tick shows."""
        rows = rows[: len(rows) // TICKS_PER_SAMPLE * TICKS_PER_SAMPLE]
        self._rows_read += len(rows)
        self._missed_deadlines += int(rows[:, self._missed].sum())
        self._late_us = np.append(self._late_us, rows[:, self._late])[-JITTER_TICKS:]
        groups = rows[:, self._columns].reshape(-1, TICKS_PER_SAMPLE, len(self._columns))
        samples = np.where(self._keeps_peak, np.fmax.reduce(groups, axis=1), groups[:, -1])
        self._samples.extend(np.where(self._keeps_peak & np.isnan(samples), 0, samples).round(4))
        if len(rows):
            self._signals = rows[-1, self._signal_columns]
        self.sampled += len(samples)

    def samples_since(self, start: int) -> list[list[float | None]]:
        newest_first = itertools.islice(reversed(self._samples), self.sampled - start)
        return _plain(np.array(list(newest_first)[::-1]))


def _plain(values: NDArray[np.float64]) -> list[Any]:
    """JSON has no NaN."""
    return np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
