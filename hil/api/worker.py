"""A worker process. Its job is a pickled function from a spare folder to the function that answers.

It replies to the job with None, and to each request with the answer, a `HilError` or a `Crash`.
"""

import contextlib
import gc
import logging
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from hil.errors import HilError
from hil.imports import import_can_quickly

HANG_S = 600  # for one request: a list of short runs, or one long run
WATCH_S = 0.2


class Crash(str):
    """Why a request has no answer."""

    @classmethod
    def of(cls, status: int) -> "Crash":
        if status >= 0:
            return cls(f"The run ended its process with status {status}.")
        name = signal.Signals(-status).name
        if name == "SIGALRM":
            return cls(f"The run took over {HANG_S} s.")
        return cls(f"The run crashed its process with {name}.")


def main(job: bytes, owner: Connection, owner_pid: int, spare_folder: Path, limits_time: bool) -> None:
    if sys.platform != "win32":
        os.setsid()  # Ctrl-C is for the job's owner
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a controller may print
    logging.getLogger("hil").setLevel(logging.ERROR)  # the owner has already warned
    os.environ["TMPDIR"] = tempfile.tempdir = str(spare_folder)  # it is emptied even if the worker is killed
    gc.disable()
    import_can_quickly()
    try:
        answer = pickle.loads(job)(spare_folder)
    except Exception as error:
        owner.send(str(error))
        return
    gc.freeze()
    gc.enable()
    if sys.platform == "win32":
        owner.send(None)
        _serve(answer, owner, limits_time)
        return

    # A copy does the work: a crash costs only a fork, and this one can watch the owner through a hang.
    multiprocessing.current_process().daemon = False
    with contextlib.suppress(ConnectionError):
        owner.send(None)
        while os.getppid() == owner_pid:
            copy = multiprocessing.get_context("fork").Process(
                target=_serve, args=(answer, owner, limits_time)
            )
            copy.start()
            while copy.exitcode is None and os.getppid() == owner_pid:
                copy.join(WATCH_S)
            owner.send(Crash.of(copy.exitcode or 0))
    shutil.rmtree(spare_folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _serve(answer: Callable[[Any], Any], owner: Connection, limits_time: bool) -> None:
    with contextlib.suppress(EOFError, ConnectionError):  # the owner has gone
        while True:
            request = owner.recv()
            _end_in(HANG_S if limits_time else 0)
            try:
                reply = answer(request)
            except HilError as error:
                reply = error
            _end_in(0)
            sys.stdout.flush()
            owner.send(reply)


def _end_in(seconds: int) -> None:
    """A signal that is not handled also ends compiled code that never returns."""
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(seconds)
