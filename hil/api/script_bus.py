"""An ordinary python-can bus for a script, which shares the wire with the running loop."""

import collections
import math
import threading
import time
from collections.abc import Callable
from typing import Any, Protocol

import can
import numpy as np

from hil.bus.frame import BUS_SHIFT, SCRIPTED, Frame
from hil.bus.messages import frame_text, packed, unpacked
from hil.errors import HilError, InputError
from hil.quantities import TICK_S
from hil.scenarios.script import HEARD_FRAMES, Progress


class _Running(Protocol):
    @property
    def is_in_lockstep(self) -> bool: ...
    def call(self, request: str, *arguments: Any) -> Any: ...
    def wait_for_bus(self, ticks_left: Callable[[Progress], int]) -> None: ...


class ScriptBus(can.BusABC):
    """Time stamps and timeouts are in the bench's time. It hears every frame but those of the script."""

    def __init__(self, run: _Running, number: int, can_filters: Any = None) -> None:
        self._run, self._number, self._thread = run, number, threading.current_thread()
        self._waiting: collections.deque[can.Message] = collections.deque()
        self.channel_info = f"hil bus {number}"
        self.discard_waiting()
        super().__init__(number, can_filters)

    def send(self, msg: can.Message, timeout: float | None = None) -> None:
        """Frames leave one a tick. It waits only if the queue is full."""
        self._send(msg, f"The script sent {frame_text(msg)}")

    def send_periodic(self, *arguments: Any, **options: Any) -> can.broadcastmanager.CyclicSendTaskABC:
        if self._run.is_in_lockstep:
            raise InputError(
                "send_periodic follows the wall clock, so it cannot work in lockstep. "
                "Call send and run.wait in a loop, or add the message to rest_bus."
            )
        return super().send_periodic(*arguments, **options)

    def send_quietly(self, message: can.Message) -> None:
        """For a protocol that notes its own events."""
        self._send(message, "")

    def recv(self, timeout: float | None = None) -> can.Message | None:
        if threading.current_thread() is not self._thread:
            return self._recv_in_background(timeout)
        if not self._fetch() and timeout != 0:
            end = self._run.call("progress").tick + (
                math.ceil(timeout / TICK_S - 1e-6) if timeout else math.inf
            )
            self._run.wait_for_bus(lambda now: now.tick < end and not self._fetch())
            self._fetch()
        return self._waiting.popleft() if self._waiting else None

    def discard_waiting(self) -> None:
        self._waiting.clear()
        self._next: int = self._run.call("progress").heard

    def now_s(self) -> float:
        """The bus's own clock, which also runs before and after the record."""
        return self._run.call("progress").tick * TICK_S

    def wait_a_tick(self) -> None:
        end = self._run.call("progress").tick + 1
        self._run.wait_for_bus(lambda now: end - now.tick)

    def note(self, text: str) -> None:
        """Adds an event to the report."""
        self._run.call("note", text)

    def expect_reset(self) -> None:
        """The ECU may now be silent, as after an ignition cycle."""
        self._run.call("expect_reset")

    def check_id(self, message: can.Message) -> None:
        self._run.call("check_frame", packed(message, self._number))

    def _send(self, message: can.Message, note: str) -> None:
        try:
            message._check()
            if message.is_error_frame or (message.dlc != len(message.data) and not message.is_remote_frame):
                raise ValueError("it is an error frame, or its dlc is not the length of its data")
        except ValueError as error:
            raise InputError(f"{frame_text(message)} cannot be sent: {error}.") from error
        while not self._run.call("send", packed(message, self._number), note):
            self.wait_a_tick()

    def _recv_in_background(self, timeout_s: float | None) -> can.Message | None:
        """As under a Notifier. Simulated time may stand still, so this follows the wall clock."""
        end_s = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        while True:
            try:
                if self._fetch():
                    return self._waiting.popleft()
            except HilError:  # the run is over
                if timeout_s is None:
                    raise
            if time.monotonic() >= end_s:
                return None
            time.sleep(TICK_S / 2)

    def _fetch(self) -> bool:
        """Whether a frame is waiting."""
        while not self._waiting:
            content, first, has_more = self._run.call("frames_since", self._next)
            frames, lost = np.frombuffer(content, Frame.dtype), first - self._next
            self._next = first + len(frames)
            if lost:
                raise can.CanOperationError(f"{lost} frames were lost: at most {HEARD_FRAMES:,} can wait.")
            ours = frames[(frames["flags"] & SCRIPTED == 0) & (frames["flags"] >> BUS_SHIFT == self._number)]
            self._waiting.extend(filter(self._matches_filters, unpacked(ours.tobytes())))
            if not has_more:
                break
        return bool(self._waiting)
