"""python-can's serial-line CAN, with reads and writes that fit in a 1 ms tick.

The stock driver reads a byte at a time, returns None at each acknowledgement, and waits for every frame
to leave the port. This one keeps its frame format and replaces its input and output.
"""

import collections
import contextlib
import functools
import os
import socket
from collections.abc import Callable
from typing import Any

import can
from can.interfaces.slcan import slcanBus

READ_BYTES = 4096
LONGEST_LINE_BYTES = 160
STUCK_S = 0.5


class SerialLineBus(slcanBus):
    """`send` only queues a frame. `push` writes all that are queued at once, without waiting."""

    def __init__(self, channel: str, **options: Any) -> None:
        self.refused = 0  # error replies: the adapter did not take a frame
        self._unsent = bytearray()
        self._lines: collections.deque[bytes] = collections.deque()
        self._partial_line = b""
        if "://" in channel or os.path.realpath(channel).startswith("/dev/pts/"):
            options.setdefault("sleep_after_open", 0)  # there is no board that resets when the port opens
        super().__init__(channel, **{**options, "timeout": 0})
        self._write_now = _writer(self.serialPortOrig)
        self.push()

    @property
    def congested(self) -> bool:
        """Whether the port has yet to take what was pushed before."""
        return bool(self._unsent)

    def push(self) -> None:
        try:
            if self._unsent:
                del self._unsent[: self._write_now(self._unsent)]
        except BlockingIOError:
            pass

    def close(self) -> None:
        if not hasattr(self, "_write_now"):  # python-can also closes the channel to set its bitrate
            return super().close()
        self._unsent[:] = b"\rC\r"  # frames that were never pushed would now be late
        with contextlib.suppress(OSError):  # an unplugged adapter cannot be told to close
            return self.push()

    def _write(self, string: str) -> None:
        self._unsent += string.encode() + b"\r"

    def recv(self, timeout: float | None = None) -> can.Message | None:
        """Never waits. None means that no whole line is left, and a garbled one raises ValueError."""
        if not self._lines and self.serialPortOrig.in_waiting:
            received = self.serialPortOrig.read(READ_BYTES)
            self.refused += received.count(b"\a")
            *lines, rest = (self._partial_line + received.replace(b"\a", b"\r")).split(b"\r")
            self._partial_line = rest[-LONGEST_LINE_BYTES:]
            self._lines.extend(line.lstrip() for line in lines if len(line) > 2)  # not an acknowledgement
        if not self._lines:
            return None
        message, _ = self._recv_internal(0)
        if not message or (len(message.data) != message.dlc and not message.is_remote_frame):
            raise ValueError("the line is no whole frame")
        if not 0 <= message.arbitration_id < 2 ** (29 if message.is_extended_id else 11):
            raise ValueError("the line has no CAN id")
        return message

    def _read(self, timeout: float | None) -> str:
        return self._lines.popleft().decode()


def _writer(port: Any) -> Callable[[bytearray], int]:
    """The most direct write that the port has. pyserial's own waits, or spins, while the port is full."""
    if connection := getattr(port, "_socket", None):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection.send
    if hasattr(port, "fd"):
        return functools.partial(os.write, port.fd)
    port.write_timeout = STUCK_S  # on Windows a write waits
    return port.write
