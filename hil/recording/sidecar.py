"""A process beside the paced loop, which shares memory with it.

Its standard input brings one line of JSON, and closes when it is no longer needed or the loop's process dies.
Its standard output is the file behind the memory: that has no name, so nothing is left behind.
"""

import json
import mmap
import os
import signal
import subprocess
import sys
import tempfile
import threading
from typing import IO, Any, BinaryIO

from hil.system import STOP_SIGNALS


def nameless_file(size_bytes: int) -> BinaryIO:
    """In memory where the system can do that: a disk's write-back would stall the tick."""
    in_memory = hasattr(os, "memfd_create")
    file = os.fdopen(os.memfd_create("hil-buffer"), "r+b") if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
    file.truncate(size_bytes)
    return file


def start_sidecar(
    module: str, greeting: object, memory: BinaryIO, stderr: IO[Any] | None = None
) -> "subprocess.Popen[bytes]":
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module],  # -P: import only from our own path
        stdin=subprocess.PIPE,
        stdout=memory,
        stderr=stderr,
        bufsize=0,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    assert process.stdin
    process.stdin.write(json.dumps(greeting).encode() + b"\n")
    return process


def attach() -> tuple[Any, mmap.mmap]:
    """In the sidecar: its greeting and the memory."""
    for number in STOP_SIGNALS:  # the run decides when to stop, and its last ticks count
        signal.signal(number, signal.SIG_IGN)
    memory = mmap.mmap(sys.stdout.fileno(), 0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return json.loads(sys.stdin.readline()), memory


def watch_for_the_end() -> threading.Event:
    """In the sidecar: it is set once the standard input has closed."""
    ended = threading.Event()

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        ended.set()

    threading.Thread(target=wait, daemon=True).start()
    return ended
