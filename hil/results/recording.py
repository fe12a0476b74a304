"""A run's way to disk: tape, then spool, then the files of its folder.

with Recording(out, channels, Summary(scenario=name)) as recording:
    ...  # tick into recording.tape; flush, or watch recording.failure
summary = recording.finish(score(recording.record()))
"""

import contextlib
import mmap
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, Self

from hil.errors import InputError
from hil.results import recorder
from hil.results.folder import SPOOL, SUMMARY, claim_folder, write_summary
from hil.results.record import Record
from hil.results.rings import Overrun, Rings
from hil.results.sidecar import nameless_file, start_sidecar
from hil.results.spool import SpoolWriter, create_spool, read_spool, remove_spool
from hil.results.summary import Summary
from hil.results.tape import tape_layout, tape_over

FLUSH_TICKS = 1000  # the most that lockstep may run between flushes
RING_ROWS = 8192  # how long a disk may stall in real time
RING_FRAMES = 131_072
RECORDER_TIMEOUT_S = 20
_RESERVE = "reserve"  # disk space held back, so that the summary can still say that the disk is full
_RESERVE_BYTES = 256 * 1024
_FELL_BEHIND = "The recorder fell behind, so part of the record is lost."


class Recording:
    """Writes the spool in this process, whenever the clock calls `flush`.

    `log=False` keeps only the summary. The reports below a `suite` folder share one copy of their script.
    """

    ticks: int | None = None  # the length of the progress bar; set it before entering

    def __init__(
        self,
        out: Path | None,
        channels: Sequence[str],
        provisional: Summary,
        *,
        log: bool = True,
        suite: Path | None = None,
        memory: BinaryIO | None = None,
    ) -> None:
        self.folder = claim_folder(out, provisional.scenario)
        self._provisional, self._log, self._suite, self._memory = provisional, log, suite, memory
        self._spool = self.folder / SPOOL
        self._failure: str | None = None
        try:
            write_summary(self.folder, provisional)
            create_spool(self._spool, channels)
            (self._spool / _RESERVE).write_bytes(bytes(_RESERVE_BYTES))
        except OSError as error:
            raise InputError(f"{self.folder}: {error.strerror}. Choose another folder with --out.") from error
        self._open(channels)

    def _open(self, channels: Sequence[str]) -> None:
        self._rings = Rings(tape_layout(channels, FLUSH_TICKS + 24, RING_FRAMES * self._log))
        self.tape = tape_over(self._rings)

    def __enter__(self) -> Self:
        self._writer = SpoolWriter(self._spool, self._rings)
        self._ended = threading.Event()
        shown = (self._provisional.scenario, self.ticks, self._rings, self._ended)
        self._bar = threading.Thread(target=recorder.show_progress, args=shown)
        if sys.stderr.isatty() and not self._suite:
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

    @property
    def failure(self) -> str | None:
        """Why the record is incomplete, if it is. The clock then ends the run."""
        return self._failure

    def record(self) -> Record:
        """What has been saved. It can be read until `finish`; after that, use `open_record`."""
        return read_spool(self._spool)

    def finish(self, summary: Summary) -> Summary:
        """Writes the folder's files and returns the summary, made invalid if anything was lost."""
        summary = summary.replace(started=self._provisional.started)
        if cause := self.failure:
            summary = summary.invalidated(cause)
        try:
            write_summary(self.folder, summary)  # first, so that the verdict outlives an interruption
            if self._log:
                from hil.results.files import write_files

                write_files(self.folder, summary, self._suite)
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
    """Leaves the spool and the progress bar to another process, which reads the tape's memory.

    Enter it before taking real-time priority or pinning, which that process would inherit.
    `memory` is a file of zeros to lay the tape at the start of, for a viewer that shares it.
    """

    def _open(self, channels: Sequence[str]) -> None:
        self.layout = tape_layout(channels, RING_ROWS, RING_FRAMES * self._log)
        self._file = self._memory or nameless_file(self.layout.size_bytes)
        self._rings = Rings(self.layout, mmap.mmap(self._file.fileno(), self.layout.size_bytes))
        for ring in (self._rings.rows, self._rings.frames):
            ring.items.fill(0)  # maps every page now rather than during a tick
        self.tape = tape_over(self._rings, shared=True)

    def __enter__(self) -> Self:
        title = self._provisional.scenario
        job = recorder.Job(str(self._spool), self.layout, title, self.ticks, sys.stderr.isatty())
        with self._file:
            self._process = start_sidecar(
                recorder.__name__, job, self._file, sys.stderr if job.progress else None
            )
        assert self._process.stdin
        self._lifeline = self._process.stdin
        deadline = time.monotonic() + RECORDER_TIMEOUT_S
        while not (self._rings.recorder[recorder.READY] or self.failure) and time.monotonic() < deadline:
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

    @property
    def failure(self) -> str | None:
        """Costs one system call."""
        self._failure = self._failure or self._diagnose()
        return self._failure

    def _diagnose(self) -> str | None:
        status = self._process.poll()
        error = int(self._rings.recorder[recorder.ERROR])
        rows = self.tape.row_ring
        if error > 0:
            return _could_not_write(os.strerror(error))
        if status:
            return f"The recorder died with status {status}, so part of the record is lost."
        return _FELL_BEHIND if error or rows.written - rows.saved > rows.capacity else None


def _could_not_write(why: str | None) -> str:
    return f"The record could not be written: {why}."
