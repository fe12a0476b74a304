"""A worker process. Its job is a pickled function from a spare folder to the function that answers.

It replies to the job with None, and to each request with the answer, a `HilError` or a `Crash`.
"""

import contextlib
import ctypes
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

from hil.errors import INVALID_STATUS, HilError
from hil.imports import import_can_quickly, kept_for_good
from hil.system import C_LIBRARY, WINDOWS_CRASHES, leave_the_terminal

WATCH_S = 0.2


class Crash(str):
    """Why a request has no answer."""

    @classmethod
    def of(cls, status: int) -> "Crash":
        if number := signal.Signals(-status) if status < 0 else WINDOWS_CRASHES.get(status):
            return cls(f"The run crashed its process with {number.name}.")
        return cls(f"The run ended its process with status {status}.")


def main(job: bytes, owner: Connection, owner_pid: int, spare_folder: Path) -> None:
    leave_the_terminal()  # Ctrl-C is for the job's owner
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a controller may print
    logging.getLogger("hil").setLevel(logging.ERROR)  # the owner has already warned
    os.environ["TMPDIR"] = tempfile.tempdir = str(spare_folder)  # it is emptied even if the worker is killed
    multiprocessing.current_process().daemon = False  # which would forbid children, a controller's too
    import_can_quickly()
    try:
        with kept_for_good():
            answer = pickle.loads(job)(spare_folder)
    except Exception as error:
        owner.send(str(error))
        return
    if sys.platform == "win32":
        _end_with_the_owner()
        owner.send(None)
        _serve(answer, owner)
        return

    # A copy does the work: a crash costs only a fork, and this one can watch the owner through a hang.
    with contextlib.suppress(ConnectionError):
        owner.send(None)
        while os.getppid() == owner_pid:
            copy = multiprocessing.get_context("fork").Process(target=_serve, args=(answer, owner))
            copy.start()
            while copy.exitcode is None and os.getppid() == owner_pid:
                copy.join(WATCH_S)
            owner.send(Crash.of(copy.exitcode or 0))
    shutil.rmtree(spare_folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _serve(answer: Callable[[Any], Any], owner: Connection) -> None:
    with contextlib.suppress(EOFError, ConnectionError):  # the owner has gone
        while True:
            request = owner.recv()
            try:
                reply = answer(request)
            except HilError as error:
                reply = error
            sys.stdout.flush()
            owner.send(reply)


if sys.platform == "win32":

    def _end_with_the_owner() -> None:
        """Windows itself waits and calls _exit, so that ends compiled code too, which keeps the GIL."""
        owner: Any = multiprocessing.parent_process()
        wait, for_ever, once = ctypes.byref(ctypes.c_void_p()), -1, 8
        ctypes.windll.kernel32.RegisterWaitForSingleObject(
            wait, ctypes.c_void_p(owner.sentinel), C_LIBRARY._exit, INVALID_STATUS, for_ever, once
        )
