"""Any python-can bus, made fit for a paced loop: no call waits, and trouble is counted instead of raised."""

import abc
import collections
import contextlib
import errno
import struct
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, cast

import can

from hil.bus.adapters.driver import AdapterDriver
from hil.bus.adapters.send_queue import HeldBack, TransmitQueue
from hil.bus.adapters.slcan import SerialLineBus
from hil.bus.bus_settings import BusSettings
from hil.bus.frame import BUS_SHIFT, FD, PACKED, RECEIVED, Frame
from hil.bus.messages import flags_of, message_of
from hil.errors import InputError, located
from hil.jit import Table
from hil.quantities import TICK_S

READS_PER_DRAIN = 64  # twice what the fastest CAN bus carries in a tick
LISTEN_S = 0.25
LINUX_BUS_OFF = 0x40
UNPLUGGED = (errno.ENODEV, errno.ENXIO, errno.ENETDOWN)
QUIET_READS = 4  # times as many: each try of an unacknowledged frame may leave a status report
STALE_TICKS = 25  # on the wire: more than this is worth a flush
UNFLUSHED_TICKS = 10  # a flush may not reach the device itself


@dataclass
class Trouble:
    """What went wrong on the way to and from the wire."""

    lost_frames: int = 0
    error_frames: int = 0
    garbled_frames: int = 0
    send_error: str = ""  # why the last frame was lost
    clash: str = ""  # which claimed message another node has sent
    failure: str = ""  # why the adapter is of no more use


class Wire(abc.ABC):
    """One open bus or several. `load` prepares frames ahead of their deadline, so `send` has little to do."""

    adapters: Sequence["Adapter"]  # by the number of their bus
    name: str
    inbox: Table[Frame]
    backlog: bool  # whether the last drain left frames waiting

    @property
    @abc.abstractmethod
    def trouble(self) -> Trouble: ...

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def load(self, frames: Table[Frame], count: int) -> None:
        """Once a tick: prepares the first `count` frames for `send`, each for the bus in its flags."""

    @abc.abstractmethod
    def send(self, at_ns: int = 0) -> int:
        """Sends what was loaded, at that `time.perf_counter_ns` or at once if it has passed.

        Returns the time when the first frame had gone on every bus.
        """

    @abc.abstractmethod
    def receive(self) -> list[can.Message]:
        """The frames that are waiting, error frames too, but never more than a tick has time for.

        The `channel` of each is the number of its bus.
        """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def claim(self, names: Mapping[tuple[int, int, bool], str]) -> None:
        """Our messages, by bus, id and extended flag. It is a clash if another node sends one."""
        for adapter in self.adapters:
            adapter.claimed = names

    def drain(self) -> int:
        """Moves waiting frames to `inbox`, for the caller's own clock to stamp, and counts them."""
        messages = self.receive()
        for index, message in enumerate(messages):
            flags = RECEIVED | flags_of(message) | cast(int, message.channel) << BUS_SHIFT
            head = 0.0, message.arbitration_id, flags, min(len(message.data), 64)
            PACKED.pack_into(self.inbox.array.data, index * PACKED.size, *head, message.data)
        return len(messages)

    def listen(self, duration_s: float) -> Iterator[tuple[float, can.Message]]:
        """Sends nothing, and yields each frame with the seconds since the call, to within about 0.2 ms."""
        start_s = time.perf_counter()
        while (elapsed_s := time.perf_counter() - start_s) < duration_s:
            yield from ((elapsed_s, message) for message in self.receive())
            if self.trouble.failure:
                raise InputError(self.trouble.failure)
            if not self.backlog:
                time.sleep(0.0002)

    def listen_first(self) -> None:
        """Refuses a bus on which another node sends a claimed message: it may be a car's."""
        collections.deque(self.listen(LISTEN_S), maxlen=0)
        if self.trouble.clash:
            raise InputError(self.trouble.clash)

    def discard_waiting(self) -> None:
        """Frames from before now are stale. A flood has no end, so this gives up after a while."""
        for adapter in self.adapters:
            adapter.queue.clear()
        end_s = time.perf_counter() + LISTEN_S
        self.receive()
        while self.backlog and time.perf_counter() < end_s:
            self.receive()


class Adapter(Wire):
    """One python-can bus. It has a `label` where there are several."""

    def __init__(self, settings: BusSettings, *, fd: bool = False, number: int = 0, label: str = "") -> None:
        if settings.is_private:
            settings = settings.model_copy(update={"interface": "virtual", "channel": uuid.uuid4().hex})
        self.settings = settings  # opens another handle on the same bus
        self.adapters, self.number, self.label = (self,), number, label
        self.name = f"{settings.interface} {settings.channel}" + f" (bus {label})" * bool(label)
        with located(f"bus {label}") if label else contextlib.nullcontext():
            self._driver = driver = AdapterDriver(settings, fd)
        self.bus, self._back_end, link = driver.bus, driver.back_end, driver.link
        self.rates, self.fd = link.rates, driver.fd
        self._trouble = Trouble()
        self.inbox = Table(Frame, READS_PER_DRAIN)
        self.backlog = False
        self.claimed: Mapping[tuple[int, int, bool], str] = {}
        self.queue = TransmitQueue(link.has_wire, self._lose)
        self.held_back = HeldBack(
            self._back_end.queue_frames if link.queue_frames is None else link.queue_frames
        )
        self._serial = self.bus if isinstance(self.bus, SerialLineBus) else None
        self._carries_fd = driver.fd or not link.has_wire
        self._must_flush = self._flush_loses = self._is_in_error_state = False

    @property
    def trouble(self) -> Trouble:
        return self._trouble

    def start_counting(self) -> None:
        """A failure and a clash are not reset."""
        self._trouble = Trouble(failure=self._trouble.failure, clash=self._trouble.clash)

    def close(self) -> None:
        self._driver.close()

    def load(self, frames: Table[Frame], count: int) -> None:
        queue, held_back = self.queue, self.held_back
        held_back.end_tick(queue)
        if held_back.is_unacknowledged:
            self.drop_stale(as_lost=True)
        queue.begin_tick()
        for index in range(count):
            row = _, _, flags, length, _ = PACKED.unpack_from(frames.array.data, index * PACKED.size)
            if flags >> BUS_SHIFT != self.number:
                continue
            if flags & FD and not self._carries_fd:
                self._lose(1, "a CAN FD frame on a classic bus, which the bus option fd=true would allow")
            else:
                queue.add(message_of(*row), self.rates.frame_time_s(length, flags) / TICK_S)
        if self._serial:
            queue.hand_over(self._serial.send)

    def drop_stale(self, as_lost: bool = False) -> None:
        """The next `send` first drops what the driver holds back, if it can."""
        self._must_flush = bool(self._driver.flush) and self.held_back.ticks > STALE_TICKS
        self._flush_loses = as_lost

    def send(self, at_ns: int = 0) -> int:
        if self._must_flush:
            self._flush()
        if not self._serial:
            while time.perf_counter_ns() < at_ns:
                pass
            return self.queue.hand_over(self._driver.write)
        try:
            self._serial.push(at_ns)
        except OSError as error:
            self._fail(error)
        return time.perf_counter_ns()

    def _flush(self) -> None:
        assert self._driver.flush
        self._must_flush, frames = False, self.held_back.frames
        with contextlib.suppress(Exception):  # then the frames are still there, and are waited for
            if self._driver.flush(self.bus) is not False:
                self.held_back.cut_to(UNFLUSHED_TICKS)
                if self._flush_loses:
                    self._lose(frames - self.held_back.frames, "they piled up in the driver")

    def receive(self) -> list[can.Message]:
        messages, read, no_wait_s = [], self._driver.read, self._back_end.no_wait_s
        empty_reads, enough = 0, self._back_end.empty_reads
        if enough > 1 and self.held_back.is_quiet:
            enough *= QUIET_READS
        for _ in range(READS_PER_DRAIN):
            try:
                message = read(no_wait_s)
                self._is_in_error_state &= message is not None
            except (ValueError, IndexError, struct.error):
                self.trouble.garbled_frames += 1
                continue
            except Exception as error:  # drivers raise anything
                message = self._error_frame_for(error)
            empty_reads = 0 if message else empty_reads + 1
            if empty_reads == enough:
                break
            if message and self._admit(message):
                message.channel = self.number
                messages.append(message)
        self.backlog = empty_reads < enough
        if self._serial and self._serial.refused:
            self._lose(self._serial.refused, "the adapter refused them")
            self._serial.refused = 0
        while self._driver.writer and self._driver.writer.errors:
            self._lose(1, self._driver.writer.errors.popleft())
        return messages

    def _error_frame_for(self, error: Exception) -> can.Message | None:
        """Error-warning and error-passive are one error frame as they begin. Anything else is a failure."""
        is_error_state = False
        with contextlib.suppress(Exception):
            is_error_state = self._driver.is_error_state(self.bus, error)
        if not is_error_state:
            self._fail(error)
        begins, self._is_in_error_state = is_error_state and not self._is_in_error_state, is_error_state
        return can.Message(is_error_frame=True, is_extended_id=False) if begins else None

    def _admit(self, message: can.Message) -> bool:
        if message.is_error_frame:
            self.trouble.error_frames += 1
            self.held_back.note_error()
            if self._back_end.has_linux_errors and message.arbitration_id & LINUX_BUS_OFF:
                self._fail("bus-off")
            return True
        if not message.is_rx and self._back_end.marks_echoes:
            return False
        if message.is_rx:  # another program on this host acknowledges nothing
            heard_s = self.held_back.ticks and self.rates.frame_time_s(len(message.data), flags_of(message))
            self.held_back.note_node(heard_s / TICK_S)
        name = self.claimed.get((self.number, message.arbitration_id, message.is_extended_id))
        if name and not message.is_remote_frame:
            self.trouble.clash = (
                f"Another node on {self.name} already sends {name} (id {message.arbitration_id:#x}). "
                "Disconnect it, or take that message out of the signal map."
            )
        return True

    def _lose(self, count: int, cause: object) -> None:
        self.trouble.lost_frames += count
        self.trouble.send_error = str(cause)
        if self._back_end.has_linux_errors and getattr(cause, "error_code", None) in UNPLUGGED:
            self._fail(cause)

    def _fail(self, cause: object) -> None:
        self.trouble.failure = self.trouble.failure or (
            f"The adapter {self.name} stopped working ({cause}). "
            "Check that it is plugged in, and the bitrate, wiring and termination of the bus."
        )
