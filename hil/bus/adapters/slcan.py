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
from time import perf_counter_ns
from typing import Any

import can
from can.interfaces.slcan import slcanBus

from hil.bus.adapters.link import is_emulated_port
from hil.bus.adapters.threads import Writer

READ_BYTES = 4096
LONGEST_LINE_BYTES = 160
LAST_WRITE_S = 0.2


class SerialLineBus(slcanBus):
    """`send` only queues a frame. `push` writes all that are queued at once, and never waits for the port."""

    def __init__(self, channel: str, **options: Any) -> None:
        self.refused = 0  # error replies: the adapter did not take a frame
        self._unsent = bytearray()
        self._lines: collections.deque[bytes] = collections.deque()
        self._partial_line = b""
        self._congested = False  # the port has yet to take what was pushed before
        self._thread: Writer[bytes] | None = None
        if is_emulated_port(channel):
            options.setdefault("sleep_after_open", 0)  # there is no board that resets when the port opens
        super().__init__(channel, **{**options, "timeout": 0})
        if isinstance(options.get("timing"), can.BitTimingFd):
            self._can_protocol = can.CanProtocol.CAN_FD
        self._write_now = self._most_direct_write(self.serialPortOrig)
        self.push()

    def send(self, msg: can.Message, timeout: float | None = None) -> None:
        if self._congested:
            raise BlockingIOError("the serial port is full")
        super().send(msg)

    def push(self, at_ns: int = 0) -> None:
        unsent, write = self._unsent, self._write_now
        while perf_counter_ns() < at_ns:
            pass
        try:
            if unsent:
                del unsent[: write(unsent)]
        except BlockingIOError:
            pass
        finally:
            self._congested = bool(unsent)

    def close(self) -> None:
        if not hasattr(self, "_write_now"):  # python-can also closes the channel to set its bitrate
            return super().close()
        with contextlib.suppress(OSError):  # an unplugged adapter cannot be told to close
            if self._congested:  # or closing the port would wait for it
                self.serialPortOrig.reset_output_buffer()
            self._unsent[:] = b"\rC\r"  # frames that were never pushed would now be late
            self.push()
        return self._thread.stop(LAST_WRITE_S) if self._thread else None

    def _most_direct_write(self, port: Any) -> Callable[[bytearray], int]:
        """pyserial's own write waits, or spins, while the port is full. On Windows there is no other."""
        if connection := getattr(port, "_socket", None):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection.send
        if hasattr(port, "fd"):
            return functools.partial(os.write, port.fd)
        self._thread = Writer(port.write)
        return self._write_in_the_thread

    def _write_in_the_thread(self, data: bytearray) -> int:
        assert self._thread
        if self._thread.errors:
            raise OSError(self._thread.errors.popleft())
        self._thread.put(bytes(data))
        return len(data)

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
            raise ValueError("the line is not a whole frame")
        if not 0 <= message.arbitration_id < 2 ** (29 if message.is_extended_id else 11):
            raise ValueError("the line has no CAN id")
        return message

    def _read(self, timeout: float | None) -> str:
        return self._lines.popleft().decode()
