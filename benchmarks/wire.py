"""Times frames from outside their sender: a serial-line CAN adapter on loopback, with kernel time stamps."""

import array
import contextlib
import os
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

SO_TIMESTAMPNS = 35  # Linux's; the socket module has no name for it
TIMESPEC = struct.Struct("qq")
START_TIMEOUT_S = 120
WARM_UP_FRAMES = 50
WHEEL_SPEEDS_ID = 0xA0


def hil_run(channel: str, seconds: float, out: Path, *options: str) -> list[str]:
    bus = ["--interface", "slcan", "--channel", channel]
    return [
        sys.executable,
        "-m",
        "hil",
        "run",
        "cruise",
        f"--duration={seconds}",
        f"--out={out}",
        *bus,
        *options,
    ]


def arrival_times_ns(
    command: Callable[[str], Sequence[str]],
    each_second: Callable[[int], None] = lambda pid: None,
    skipped_frames: int = WARM_UP_FRAMES,
    **popen: Any,
) -> np.ndarray:
    """Runs `command(channel)` to its end, and returns when each wheel-speed frame arrived."""
    prefix, times_ns, tail, next_look_s = b"\rt%03X" % WHEEL_SPEEDS_ID, array.array("q"), b"\r", 0.0
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        listener.settimeout(START_TIMEOUT_S)
        arguments = command(f"socket://127.0.0.1:{listener.getsockname()[1]}")
        with subprocess.Popen(arguments, **popen) as sender, listener.accept()[0] as line, _prompt():
            while True:
                line.setsockopt(
                    socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1
                )  # or a sender may hold frames back
                chunk, ancillary, *_ = line.recvmsg(1 << 16, socket.CMSG_SPACE(TIMESPEC.size))
                if not chunk:
                    break
                seconds, nanoseconds = TIMESPEC.unpack(ancillary[0][2])
                text = tail + chunk
                times_ns.extend([seconds * 10**9 + nanoseconds] * text.count(prefix))
                tail = text[1 - len(prefix) :]
                if time.monotonic() > next_look_s:
                    next_look_s = time.monotonic() + 1
                    each_second(sender.pid)
    return np.array(times_ns[skipped_frames:])


def jitter_us(times_ns: np.ndarray, period_us: float = 1000) -> np.ndarray:
    """How far each interval is from the period."""
    return np.abs(np.diff(times_ns) / 1e3 - period_us)


@contextlib.contextmanager
def _prompt() -> Iterator[None]:
    """Frames that wait to be read share one time stamp, so the reader takes priority where it may."""
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
