"""Times frames from outside their sender: a serial-line CAN adapter on loopback, with kernel time stamps."""

import array
import contextlib
import os
import select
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
    return arrivals_on_links(command, 1, each_second, skipped_frames, **popen)[0]


def arrivals_on_links(
    command: Callable[..., Sequence[str]],
    links: int,
    each_second: Callable[[int], None] = lambda pid: None,
    skipped_frames: int = WARM_UP_FRAMES,
    **popen: Any,
) -> list[np.ndarray]:
    """The same for each of several links, whose channels are the arguments of `command`."""
    prefix, next_look_s = b"\rt%03X" % WHEEL_SPEEDS_ID, 0.0
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(links)]
        for listener in listeners:
            listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
            listener.settimeout(START_TIMEOUT_S)
        arguments = command(*(f"socket://127.0.0.1:{listener.getsockname()[1]}" for listener in listeners))
        sender = stack.enter_context(subprocess.Popen(arguments, **popen))
        times_ns = {stack.enter_context(listener.accept()[0]): array.array("q") for listener in listeners}
        tails = dict.fromkeys(times_ns, b"\r")  # of the links that are open
        stack.enter_context(_prompt())
        while tails:
            for line in select.select(tails, [], [])[0]:
                line.setsockopt(
                    socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1
                )  # or a sender may hold frames back
                chunk, ancillary, *_ = line.recvmsg(1 << 16, socket.CMSG_SPACE(TIMESPEC.size))
                if not chunk:
                    del tails[line]
                    continue
                seconds, nanoseconds = TIMESPEC.unpack(ancillary[0][2])
                text = tails[line] + chunk
                times_ns[line].extend([seconds * 10**9 + nanoseconds] * text.count(prefix))
                tails[line] = text[1 - len(prefix) :]
            if tails and time.monotonic() > next_look_s:
                next_look_s = time.monotonic() + 1
                each_second(sender.pid)
    return [np.array(each[skipped_frames:]) for each in times_ns.values()]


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
