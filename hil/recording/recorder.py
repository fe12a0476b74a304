"""The sidecar that does what the paced loop must not: it writes the spool and shows the progress."""

import errno
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hil.recording.sidecar import attach, watch_for_the_end
from hil.recording.spool import SpoolWriter
from hil.sim.ring_buffer import BufferShape, Overrun, RingBuffer, ring_buffer

OVERRUN = -1  # any other error is an errno
PERIOD_S = 0.05


class RecorderJob(NamedTuple):
    spool: str
    channels: Sequence[str]
    shape: BufferShape
    title: str
    ticks: int | None  # at most, if that is known
    progress: bool


def show_progress(job: RecorderJob, buffer: RingBuffer, ended: threading.Event) -> None:
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[status]}"),
    )
    terminal = console.Console(stderr=True)
    with progress.Progress(*columns, console=terminal, transient=True, auto_refresh=False) as bar:
        task = bar.add_task(job.title, total=job.ticks, status="")
        while not ended.wait(2 * PERIOD_S):
            ticks = buffer.row_ring.written
            newest = dict(zip(job.channels, buffer.slots[(ticks - 1) % len(buffer.slots)], strict=True))
            status = f"{newest.get('time_s', 0):5.1f} s  {newest.get('speed_mps', 0) * 3.6:4.0f} km/h"
            bar.update(task, completed=ticks, status=status, refresh=True)


def record(job: RecorderJob, buffer: RingBuffer, ended: threading.Event) -> None:
    if job.progress:  # each viewer has a thread, so that a slow one cannot hold up the spool
        threading.Thread(target=show_progress, args=(job, buffer, ended)).start()
    try:
        with SpoolWriter(Path(job.spool), buffer) as spool:
            buffer.recorder.ready = True
            while not ended.wait(PERIOD_S):
                spool.drain()
            spool.drain()
    except OSError as error:
        buffer.recorder.error = error.errno or errno.EIO
    except Overrun:
        buffer.recorder.error = OVERRUN
    finally:
        ended.set()


def main() -> None:
    greeting, memory = attach()
    job = RecorderJob(*greeting)
    record(job, ring_buffer(BufferShape(*job.shape), memory), watch_for_the_end())


if __name__ == "__main__":
    main()
