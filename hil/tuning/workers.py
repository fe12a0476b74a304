"""Worker processes for one job. They never import the user's script."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hil.errors import HilError
from hil.tuning import worker
from hil.tuning.case import Case, Outcome


class Workers:
    """One process for each thread that is in `run`. On a cluster, each machine has a copy of this object."""

    def __init__(self, job: bytes) -> None:
        self._job = job
        self._idle: queue.SimpleQueue[_Process] = queue.SimpleQueue()
        self._processes: list[_Process] = []
        self.close = weakref.finalize(self, _end_all, self._processes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (self._job,)

    def fork_if_safe(self, count: int) -> None:
        """A copy of this process has the compiled code already, which saves a second or more."""
        if sys.platform == "linux" and threading.active_count() == 1:
            for _ in range(count):
                self._idle.put(self._start(_Fork))

    def run(self, cases: Sequence[Case]) -> tuple[list[Outcome], float]:
        """The outcomes, and the seconds that they took. After a crash each case is tried again alone."""
        answer, seconds = self._ask(cases)
        if isinstance(answer, str):
            answers = (self._ask([case])[0] for case in cases)
            answer = [Outcome.of_failure(each) if isinstance(each, str) else each[0] for each in answers]
        return answer, seconds

    def _ask(self, cases: Sequence[Case]) -> tuple[list[Outcome] | str, float]:
        if not self.close.alive:
            raise HilError("The job has been stopped.")
        try:
            process = self._idle.get_nowait()
        except queue.Empty:
            process = self._start(_spawn)
        if not process.has_job:
            if problem := process.ask(self._job):
                raise HilError(f"A worker could not start the job. {problem}")
            process.has_job = True
        started_s = time.perf_counter()
        answer = process.ask(pickle.dumps(cases))
        if process.is_alive:
            self._idle.put(process)
        return answer, time.perf_counter() - started_s

    def _start(self, launch: Callable[[Path], Any]) -> "_Process":
        self._processes.append(process := _Process(launch))
        return process


def _spawn(folder: Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", worker.__name__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,  # Ctrl-C is for the job's owner
    )


class _Fork:
    """The same as `_spawn` gives, by forking."""

    def __init__(self, folder: Path) -> None:
        (its_input, requests), (replies, its_output) = os.pipe(), os.pipe()
        sys.stdout.flush()
        self.returncode: int | None = None
        self.pid = os.fork()
        if not self.pid:
            try:
                os.setpgid(0, 0)
                os.dup2(its_input, 0)
                os.dup2(its_output, 1)
                for descriptor in (its_input, its_output, requests, replies):
                    os.close(descriptor)
                worker.main(folder)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(2)
        os.setpgid(self.pid, self.pid)  # whichever of the two runs first
        os.close(its_input)
        os.close(its_output)
        self.stdin, self.stdout = os.fdopen(requests, "wb"), os.fdopen(replies, "rb")

    def wait(self) -> None:
        self.returncode = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


class _Process:
    def __init__(self, launch: Callable[[Path], Any]) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="hil-worker-", ignore_cleanup_errors=True)
        self._process = launch(Path(self._folder.name))
        self._ending = threading.Lock()
        self.has_job = False

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    def ask(self, request: bytes) -> Any:
        try:
            self._process.stdin.write(request)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.end()
            return worker.describe_exit(self._process.returncode)

    def end(self) -> None:
        with self._ending:
            if self.is_alive:
                with contextlib.suppress(OSError):
                    if sys.platform == "win32":
                        self._process.kill()
                    else:
                        os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            with contextlib.suppress(OSError):
                pipe.close()
        self._folder.cleanup()


def _end_all(processes: list[_Process]) -> None:
    for process in processes:
        process.end()
