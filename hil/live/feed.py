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


class Fields(NamedTuple):
    """Where they lie in a table of structs, whose class would take numba to import."""

    struct_words: int
    words: list[int]

    def read(self, memory: NDArray[np.uint8], length: int, kind: type) -> NDArray[Any]:
        return memory.view(kind)[: length * self.struct_words].reshape(-1, self.struct_words)[:, self.words]


class FeedFault(NamedTuple):
    for_s: float
    withheld: list[str]  # the channels of the sensors that do not reach the ECU meanwhile


class FeedJob(NamedTuple):
    channels: Sequence[str]
    shape: BufferShape
    actions_path: str
    counts: Fields  # of each message
    readiness: Fields  # of the watchdog
    fault_starts: Fields
    faults: list[FeedFault]  # the scenario's own, then one for each switch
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
        self._faults = [FeedFault(*fault) for fault in job.faults]
        self._in_force: list[int] = []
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
        counts = Fields(*self._job.counts).read(self._shared.messages, len(self.page["messages"]), np.int64)
        self.status = {
            "tick": self._shared.pulse.tick,
            "ready_ticks": Fields(*self._job.readiness).read(self._shared.watchdog, 1, np.int64).item(),
            "in_force": self._in_force,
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
        if len(rows):
            self._signals = rows[-1, self._signal_columns]
            self._show_faults(samples)
        self._samples.extend(np.where(self._keeps_peak & np.isnan(samples), 0, samples).round(4))
        self.sampled += len(samples)

    def _show_faults(self, samples: NDArray[np.float64]) -> None:
        """Notes those in force, and leaves a gap in each reading that did not reach the ECU."""
        channels, self._in_force = self.page["channels"], []
        time_s = samples[:, channels.index("time_s")]
        starts_s = Fields(*self._job.fault_starts).read(self._shared.faults, len(self._faults), float)[:, 0]
        for number in np.flatnonzero(np.isfinite(starts_s)).tolist():
            for_s, withheld = self._faults[number]
            is_in_force = (starts_s[number] <= time_s) & (time_s < starts_s[number] + for_s)
            samples[np.ix_(is_in_force, np.isin(channels, withheld))] = np.nan
            if is_in_force[-1]:
                self._in_force.append(number)

    def samples_since(self, start: int) -> list[list[float | None]]:
        newest_first = itertools.islice(reversed(self._samples), self.sampled - start)
        return _plain(np.array(list(newest_first)[::-1]))


def _plain(values: NDArray[np.float64]) -> list[Any]:
    """JSON has no NaN."""
    return np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
