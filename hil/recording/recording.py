"""A run's way to disk: ring buffer, then spool, then the files of its folder.

with Recording(out, channels, Summary(scenario=name)) as recording:
    ...  # tick into recording.buffer; flush, or watch recording.failure
summary = recording.finish(score(recording.record()), write_report)
"""

import contextlib
import functools
import logging
import mmap
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence, Set
from pathlib import Path
from typing import BinaryIO, Self

from hil.errors import InputError
from hil.recording import recorder
from hil.recording.folder import (
    FRAMES,
    SIGNALS,
    SPOOL,
    SUMMARY,
    claim_folder,
    whole_or_not_at_all,
    write_summary,
)
from hil.recording.mdf_writer import write_mdf
from hil.recording.record import Record
from hil.recording.sidecar import nameless_file, start_sidecar
from hil.recording.spool import (
    SpoolWriter,
    create_spool,
    list_channels,
    read_spool,
    remove_spool,
    spooled_frames,
    spooled_thinned,
)
from hil.recording.summary import Summary
from hil.sim.ring_buffer import BufferShape, Overrun, ring_buffer

FLUSH_TICKS = 1000  # the most that lockstep may run in one round
NARROW_CHANNELS, NARROW_ROUNDS = 32, 8  # without frames, such a record is flushed only once in so many rounds
RING_ROWS = 8192  # how long a disk may stall in real time
RING_FRAMES = 131_072
RECORDER_TIMEOUT_S = 20
_RESERVE = "reserve"  # disk space held back, so that the summary can still say that the disk is full
_RESERVE_BYTES = 256 * 1024
_LONG_RUN_ROWS = 2_000_000
_FELL_BEHIND = "The recorder fell behind, so part of the record is lost."


class Recording:
    """Writes the spool in this process, whenever the clock calls `flush`.

    `log=False` keeps only the summary. A run that is one of many shows no progress bar.
    `monitored` are the channels of `thinned`, for a clock that fills that buffer.
    The `float32` channels are rounded before anything reads them, so the stored run scores the same.
    """

    ticks: int | None = None  # the length of the progress bar; set it before entering

    def __init__(
        self,
        out: Path | None,
        channels: Sequence[str],
        provisional: Summary,
        *,
        log: bool = True,
        is_alone: bool = True,
        memory: BinaryIO | None = None,
        monitored: Sequence[str] = (),
        float32: Set[str] = frozenset(),
    ) -> None:
        self.folder = claim_folder(out, provisional.scenario)
        self._provisional, self._log, self._is_alone, self._memory = provisional, log, is_alone, memory
        self.channels, self._float32 = channels, float32
        self.rounds_per_flush = 1 if log or len(channels) > NARROW_CHANNELS else NARROW_ROUNDS
        self._spool = self.folder / SPOOL
        self._failure: str | None = None
        self._record: Record | None = None
        try:
            write_summary(self.folder, provisional)
            create_spool(self._spool, channels)
            (self._spool / _RESERVE).write_bytes(bytes(_RESERVE_BYTES))
        except OSError as error:
            raise InputError(f"{self.folder}: {error.strerror}. Choose another folder with --out.") from error
        table = provisional.channel_table
        self._open([table[name].column for name in channels])
        self.thinned = ring_buffer(BufferShape([table[name].column for name in monitored], FLUSH_TICKS))

    def _open(self, columns: Sequence[int]) -> None:
        self.shape = BufferShape(columns, self.rounds_per_flush * FLUSH_TICKS + 24, RING_FRAMES * self._log)
        self.buffer = ring_buffer(self.shape)

    def _job(self) -> recorder.RecorderJob:
        title, shows_bar = self._provisional.scenario, sys.stderr.isatty()
        return recorder.RecorderJob(str(self._spool), self.channels, self.shape, title, self.ticks, shows_bar)

    def __enter__(self) -> Self:
        self._writer = SpoolWriter(
            self._spool, self.buffer, self.thinned if len(self.thinned.columns) else None
        )
        self._ended, job = threading.Event(), self._job()
        self._bar = threading.Thread(target=recorder.show_progress, args=(job, self.buffer, self._ended))
        if job.progress and self._is_alone:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._bar.is_alive():
            self._bar.join()
        self.flush()
        self._writer.close()

    def flush(self) -> None:
        try:
            if not self._failure:
                self._writer.drain()
        except OSError as error:
            self._failure = _could_not_write(error.strerror)
        except Overrun:
            self._failure = _FELL_BEHIND

    def avoid_cpu(self, cpu: int) -> None:
        """There is no other process to move."""

    @property
    def failure(self) -> str | None:
        """Why the record is incomplete, if it is. The clock then ends the run."""
        return self._failure

    def keep_only(self, channels: Sequence[str]) -> None:
        with contextlib.suppress(OSError):  # `finish` meets and reports a full disk
            list_channels(self._spool, self.channels, channels)

    def record(self) -> Record:
        """What the run saved, once it is over. It can be read until `finish`; then use `open_record`."""
        if self._record is None:
            self._record = read_spool(self._spool).rounded(self._float32)
            if monitored := len(self.thinned.columns):
                self._record.thinned = functools.partial(spooled_thinned, self._spool, monitored)
        return self._record

    def finish(self, summary: Summary, write_report: Callable[[Path, Summary, Record], None]) -> Summary:
        """Writes the folder's files and returns the summary, made invalid if anything was lost."""
        summary = summary.replace(started=self._provisional.started)
        if cause := self.failure:
            summary = summary.invalidated(cause)
        try:
            write_summary(self.folder, summary)  # first, so that the verdict outlives an interruption
            if self._log:
                write_logs(self.folder, summary, record := self.record())
                write_report(self.folder, summary, record)
        except OSError as error:  # the spool stays, for `hil report` to finish once there is room
            summary = summary if cause else summary.invalidated(_could_not_write(error.strerror))
            with contextlib.suppress(OSError):
                (self._spool / _RESERVE).unlink()
                write_summary(self.folder, summary)
        else:
            remove_spool(self._spool)
        return summary

    def discard(self) -> None:
        """Removes the folder of a run that was called off before its first tick."""
        remove_spool(self._spool)
        (self.folder / SUMMARY).unlink()
        with contextlib.suppress(OSError):  # it may be the working directory
            self.folder.rmdir()


class RealTimeRecording(Recording):
    """Leaves the spool and the progress bar to another process, which reads the buffer's memory.

    Enter it before taking real-time priority or pinning, which that process would inherit.
    `memory` is a file of zeros to lay the buffer at the start of, for a viewer that shares it.
    """

    def _open(self, columns: Sequence[int]) -> None:
        self.shape = BufferShape(columns, RING_ROWS, RING_FRAMES * self._log)
        self._file = self._memory or nameless_file(self.shape.size_bytes)
        self.buffer = ring_buffer(self.shape, mmap.mmap(self._file.fileno(), self.shape.size_bytes))
        for items in (self.buffer.rows, self.buffer.frames):
            items.array.view("B").fill(0)  # maps every page now rather than during a tick

    def __enter__(self) -> Self:
        job = self._job()
        with self._file:
            self._process = start_sidecar(
                recorder.__name__, job, self._file, sys.stderr if job.progress else None
            )
        assert self._process.stdin
        self._lifeline = self._process.stdin
        deadline = time.monotonic() + RECORDER_TIMEOUT_S
        while not (self.buffer.recorder.ready or self.failure) and time.monotonic() < deadline:
            time.sleep(0.005)
        return self

    def __exit__(self, *_: object) -> None:
        cause = self.failure
        self._lifeline.close()
        try:
            self._process.wait(1 if cause else RECORDER_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self._failure = cause or _FELL_BEHIND
            self._process.kill()
            self._process.wait()

    def flush(self) -> None:
        """Nothing to do: the recorder needs no prompting."""

    def avoid_cpu(self, cpu: int) -> None:
        """On the loop's CPU, the recorder would empty the caches, and the next frame would be late."""
        if sys.platform == "linux":
            with contextlib.suppress(OSError):  # there is no other CPU
                os.sched_setaffinity(self._process.pid, os.sched_getaffinity(self._process.pid) - {cpu})

    @property
    def failure(self) -> str | None:
        """Costs one system call."""
        self._failure = self._failure or self._diagnose()
        return self._failure

    def _diagnose(self) -> str | None:
        status = self._process.poll()
        error, rows = self.buffer.recorder.error, self.buffer.row_ring
        if error > 0:
            return _could_not_write(os.strerror(error))
        if status:
            return f"The recorder died with status {status}, so part of the record is lost."
        return _FELL_BEHIND if error or rows.written - rows.saved > rows.capacity else None


def write_logs(folder: Path, summary: Summary, record: Record) -> None:
    """Turns the spool into the files of signals and frames."""
    from hil.recording.blf import write_blf

    if record.rows > _LONG_RUN_ROWS:
        logging.getLogger("hil").warning(
            "Writing the files of a long run. If interrupted, `hil report` finishes them."
        )
    with whole_or_not_at_all(folder / SIGNALS) as path:
        write_mdf(path, record, summary.channel_table, summary.started)
    with whole_or_not_at_all(folder / FRAMES) as path:
        write_blf(path, spooled_frames(folder / SPOOL), summary.started)


def _could_not_write(why: str | None) -> str:
    return f"The record could not be written: {why}."
