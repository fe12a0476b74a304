"""The sidecar that does what the paced loop must not: it writes the spool and shows the progress."""

import errno
import os
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from hil.results.rings import Layout, Overrun, Rings
from hil.results.sidecar import attach
from hil.results.spool import SpoolWriter

READY, ERROR = range(2)  # the words of `Rings.recorder`
OVERRUN = -1  # any other error is an errno
PERIOD_S = 0.05


class Job(NamedTuple):
    spool: str
    layout: Layout
    title: str
    ticks: int | None  # at most, if that is known
    progress: bool


def show_progress(title: str, total: int | None, rings: Rings, ended: threading.Event) -> None:
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[status]}"),
    )
    terminal = console.Console(stderr=True)
    with progress.Progress(*columns, console=terminal, transient=True, auto_refresh=False) as bar:
        task = bar.add_task(title, total=total, status="")
        while not ended.wait(2 * PERIOD_S):
            ticks = rings.rows.written
            newest = dict(
                zip(rings.channels, rings.rows.items[(ticks - 1) % len(rings.rows.items)], strict=True)
            )
            status = f"{newest.get('time_s', 0):5.1f} s  {newest.get('speed_mps', 0) * 3.6:4.0f} km/h"
            bar.update(task, completed=ticks, status=status, refresh=True)


def record(job: Job, rings: Rings, ended: threading.Event) -> None:
    if job.progress:  # each viewer has a thread, so that a slow one cannot hold up the spool
        threading.Thread(target=show_progress, args=(job.title, job.ticks, rings, ended)).start()
    try:
        with SpoolWriter(Path(job.spool), rings) as spool:
            rings.recorder[READY] = True
            while not ended.wait(PERIOD_S):
                spool.drain()
            spool.drain()
    except OSError as error:
        rings.recorder[ERROR] = error.errno or errno.EIO
    except Overrun:
        rings.recorder[ERROR] = OVERRUN
    finally:
        ended.set()


def main() -> None:
    greeting, memory = attach()
    job = Job(*greeting)
    job = job._replace(layout=Layout(*job.layout))
    rings = Rings(job.layout, memory)
    ended = threading.Event()

    def wait_for_the_end() -> None:
        os.read(sys.stdin.fileno(), 1)
        ended.set()

    threading.Thread(target=wait_for_the_end, daemon=True).start()
    record(job, rings, ended)


if __name__ == "__main__":
    main()
