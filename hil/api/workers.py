"""The worker processes of a suite, a sweep or a tuning. They never import the user's script.

A library's executor would not do: when one of its processes dies, it fails the work of them all.
"""

import contextlib
import functools
import multiprocessing
import os
import queue
import signal
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import loky
from loky.backend.process import LokyProcess

from hil.api import worker
from hil.errors import HilError, InputError

MAX_JOBS = 1024
HANG_S = 600  # for one request: a list of short runs, or one long run

FRESH_PROCESS = functools.partial(LokyProcess, env={"OPENBLAS_NUM_THREADS": "1", "PYTHONSAFEPATH": "1"})
_CHILDREN = threading.RLock()  # multiprocessing reaps all of them, from whichever thread starts one


def process_count(jobs: int) -> int:
    """0 is one for each core that this process may use, by its affinity and its container's quota."""
    if not 0 <= jobs <= MAX_JOBS:
        raise InputError(f"--jobs {jobs}: it must be from 1 to {MAX_JOBS}, or 0 for every core.")
    return jobs or loky.cpu_count()


@contextlib.contextmanager
def local_workers(
    job: bytes, count: int, limits_time: bool = True
) -> Iterator[tuple["Workers", ThreadPoolExecutor]]:
    """With the threads to ask them from."""
    with ThreadPoolExecutor(count) as threads, contextlib.closing(Workers(job, limits_time)) as workers:
        workers.fork_if_safe(count)
        yield workers, threads


def as_finished(futures: Iterable[Future[Any]]) -> Iterator[Future[Any]]:
    """Like `as_completed`, but it wakes often: on Windows, Ctrl-C does not end a wait."""
    pending = set(futures)
    while pending:
        done, pending = wait(pending, worker.WATCH_S, FIRST_COMPLETED)
        yield from done


class Workers:
    """One process for each thread that is in `ask`. On a cluster, each machine has a copy of this object."""

    def __init__(self, job: bytes, limits_time: bool = True) -> None:
        self._job, self._limits_time = job, limits_time
        self._idle: queue.SimpleQueue[_Process] = queue.SimpleQueue()
        self._processes: list[_Process] = []
        self.close = weakref.finalize(self, _end_all, self._processes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (self._job, self._limits_time)

    def fork_if_safe(self, count: int) -> None:
        """A copy of this process has the compiled code already, which saves a second or more."""
        if sys.platform == "linux" and threading.active_count() == 1:
            for _ in range(count):
                self._idle.put(self._start(multiprocessing.get_context("fork").Process))

    def ask(self, request: Any) -> tuple[Any, float]:
        """The answer or a `Crash`, and the seconds that it took."""
        try:
            process = self._idle.get_nowait()
        except queue.Empty:
            process = self._start(FRESH_PROCESS)
        if not process.has_job:
            if (problem := process.reply()) is not None:
                raise HilError(f"A worker could not start the job. {problem}")
            process.has_job = True
        started_s = time.perf_counter()
        answer = process.reply(request, HANG_S if self._limits_time else None)
        if not process.has_ended:
            self._idle.put(process)
        if isinstance(answer, HilError):
            raise answer
        return answer, time.perf_counter() - started_s

    def _start(self, launch: Callable[..., Any]) -> "_Process":
        with _CHILDREN:
            if not self.close.alive:
                raise HilError("The job has been stopped.")
            self._processes.append(process := _Process(launch, self._job))
        return process


class _Process:
    def __init__(self, launch: Callable[..., Any], job: bytes) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="hil-worker-", ignore_cleanup_errors=True)
        self._pipe, its_end = multiprocessing.Pipe()
        arguments = job, its_end, os.getpid(), Path(self._folder.name)
        self._process = launch(target=worker.main, args=arguments, daemon=True)
        multiprocessing.current_process().daemon = False  # as Dask's workers are, which forbids children
        with its_end:
            self._process.start()
        self.has_job = self.has_ended = False

    def reply(self, request: Any = None, limit_s: float | None = None) -> Any:
        try:
            if request is not None:
                while self._pipe.poll():  # news of a copy that was killed while it had no work
                    self._pipe.recv()
                self._pipe.send(request)
            if self._pipe.poll(limit_s):
                return self._pipe.recv()
        except (OSError, EOFError):
            self.end()
            return worker.Crash.of(self._process.exitcode)
        self.end()
        return worker.Crash(f"The run took over {limit_s} s.")

    def end(self) -> None:
        with _CHILDREN:
            if not self.has_ended:
                self.has_ended = True
                with contextlib.suppress(OSError):  # it may have gone, or have no group yet
                    if sys.platform == "win32":
                        self._process.terminate()
                    else:
                        os.kill(self._process.pid, signal.SIGKILL)
                        os.killpg(self._process.pid, signal.SIGKILL)
                self._process.join()
                self._folder.cleanup()


def _end_all(processes: list[_Process]) -> None:
    with _CHILDREN:
        for process in processes:
            process.end()
