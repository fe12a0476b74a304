"""The frames on their way to the wire: ours, and those that a driver may be holding back.

Time here is counted in ticks, by the calls, so it needs no clock.
"""

import collections
from collections.abc import Callable
from time import perf_counter_ns

import can

BURST_FRAMES = 8  # SocketCAN's queue has 10
PATIENCE_TICKS = 10  # with a driver that takes nothing
OLDEST_TICKS = 100
QUIET_TICKS = 25  # after the last sign of another node, nobody may be acknowledging
LEAST_SPARE = 0.1  # of a bus that is full at worst-case bit stuffing
DEEPEST_FRAMES = 32_768  # of any driver's queue
ERROR_FADE, ERROR_STORM = 0.98, 20  # a steady 0.4 error frames a tick


class TransmitQueue:
    """Gives a driver a burst no faster than the wire takes it, and offers again what it refuses."""

    def __init__(self, has_wire: bool, lose: Callable[[int, object], None]) -> None:
        self._has_wire, self._lose = has_wire, lose
        self._waiting: collections.deque[tuple[int, float, can.Message]] = collections.deque()
        self._tick = self._moved_tick = 0
        self.ahead_ticks = 0.0  # how long the wire needs for what the driver has been given
        self.given_ticks, self.given_frames, self.was_refused = 0.0, 0, False  # since the tick began

    def begin_tick(self) -> None:
        waiting = self._waiting
        if not waiting:
            self._moved_tick = self._tick
        self._tick += 1
        self.ahead_ticks = max(self.ahead_ticks - 1, 0.0)
        self.given_ticks, self.given_frames, self.was_refused = 0.0, 0, False
        while waiting and self._tick - waiting[0][0] > OLDEST_TICKS:
            waiting.popleft()
            self._lose(1, "the bus is full")

    def add(self, message: can.Message, wire_ticks: float) -> None:
        self._waiting.append((self._tick, wire_ticks, message))

    def clear(self) -> None:
        self._waiting.clear()

    def hand_over(self, write: Callable[[can.Message], None]) -> int:
        """Returns `time.perf_counter_ns` as the first frame had gone."""
        waiting, first_ns = self._waiting, 0
        while waiting:
            _, wire_ticks, message = waiting[0]
            if self.ahead_ticks >= 1 and self.ahead_ticks > (BURST_FRAMES - 1) * wire_ticks:
                break
            try:
                write(message)
            except Exception as error:  # drivers raise anything
                self.was_refused = True
                if self._has_wire and self._tick - self._moved_tick <= PATIENCE_TICKS:
                    break
                self._lose(1, error)
            else:
                first_ns = first_ns or perf_counter_ns()
                self._moved_tick = self._tick
                self.ahead_ticks += wire_ticks * self._has_wire
                self.given_ticks += wire_ticks
                self.given_frames += 1
            waiting.popleft()
        return first_ns or perf_counter_ns()


class HeldBack:
    """The most that a driver can be holding back, because no node has acknowledged it.

    No call tells that for every back end. So all that it took while the bus was quiet is assumed to be
    there still, and to leave in the wire's spare time once another node is on. `queue_frames` limits that,
    unless a refusal has shown that the queue is full of them.
    """

    def __init__(self, queue_frames: int) -> None:
        self._queue_frames = queue_frames
        self.ticks = 0.0  # on the wire
        self.frames = 0
        self._bound_ticks = 0.0  # so that it ends on the fullest bus too
        self._quiet_ticks = QUIET_TICKS
        self._errors = 0.0
        self._was_full = False

    @property
    def is_quiet(self) -> bool:
        return self._quiet_ticks >= QUIET_TICKS

    @property
    def is_unacknowledged(self) -> bool:
        """A node that only listens is quiet too, but then there are no errors."""
        return self.is_quiet and self._errors > ERROR_STORM

    def note_node(self, heard_ticks: float = 0.0) -> None:
        if self.is_quiet and self.frames > self._queue_frames and not self._was_full:
            self.cut_to(self.ticks * self._queue_frames / self.frames)
            self._bound_ticks = self.ticks
        self._quiet_ticks, self._errors = 0, 0.0
        if self.ticks:
            self.ticks += heard_ticks

    def note_error(self) -> None:
        self._errors += 1

    def end_tick(self, queue: TransmitQueue) -> None:
        self._quiet_ticks += 1
        self._errors *= ERROR_FADE
        if self._quiet_ticks > QUIET_TICKS:
            self._was_full |= queue.was_refused
            if self.frames < DEEPEST_FRAMES:
                self.frames += queue.given_frames
                self.ticks = self._bound_ticks = self.ticks + queue.given_ticks
        elif self.ticks:
            self._bound_ticks -= LEAST_SPARE
            self.cut_to(min(self.ticks + queue.given_ticks - 1, self._bound_ticks))
        else:
            self._was_full = False

    def cut_to(self, ticks: float) -> None:
        if ticks > 0 and self.ticks:
            self.frames, self.ticks = round(self.frames * ticks / self.ticks), ticks
        else:
            self.frames, self.ticks = 0, 0.0
