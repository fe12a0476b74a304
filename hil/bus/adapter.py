"""Any python-can bus, made fit for a paced loop: no call waits, and trouble is counted instead of raised."""

import abc
import collections
import contextlib
import errno
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import can

from hil.bus.adapter_reader import Reader, reads_block
from hil.bus.adapter_slcan import SerialLineBus
from hil.bus.bus_settings import BusSettings
from hil.bus.frame import BUS_SHIFT, PACKED, RECEIVED, Frame
from hil.bus.messages import flags_of, message_of
from hil.errors import InputError, located
from hil.jit import Table

READS_PER_DRAIN = 64  # twice what the fastest CAN bus carries in a tick
LISTEN_S = 0.25
SOCKETCAN_BUS_OFF = 0x40
UNPLUGGED = (errno.ENODEV, errno.ENXIO, errno.ENETDOWN)
_REMEDIES = {
    "socketcan": "Bring it up with `ip link set CHANNEL up type can bitrate 500000`.",
    "slcan": "Check the port's name, your right to use it, and that no other program has it open.",
}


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
        """Prepares the first `count` frames for the next `send`, each for the bus in its flags."""

    @abc.abstractmethod
    def send(self) -> int:
        """Sends what was loaded. Returns `time.perf_counter_ns` as the first frame had gone on every bus."""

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
            self.bus = _open(settings, fd)
        self._trouble = Trouble()
        self.inbox = Table(Frame, READS_PER_DRAIN)
        self.backlog = False
        self.claimed: Mapping[tuple[int, int, bool], str] = {}
        self._loaded: list[can.Message] = []
        self._serial = self.bus if isinstance(self.bus, SerialLineBus) else None
        self._read: Callable[[float], can.Message | None] = self.bus.recv
        self._reader: Reader | None = None
        # Vendors' drivers return None for a status report too, with frames waiting behind it.
        self._empty_reads = 1 if settings.interface in ("virtual", "socketcan", "slcan") else 4
        if self._empty_reads > 1 and reads_block(self.bus):
            self._reader = Reader(self.bus)
            self._read = self._reader.read

    @property
    def trouble(self) -> Trouble:
        return self._trouble

    def start_counting(self) -> None:
        """A failure and a clash last."""
        self._trouble = Trouble(failure=self._trouble.failure, clash=self._trouble.clash)

    def close(self) -> None:
        if self._reader:
            self._reader.stop()
        with contextlib.suppress(can.CanError, OSError):  # it may have been unplugged
            self.bus.shutdown()

    def load(self, frames: Table[Frame], count: int) -> None:
        rows = [PACKED.unpack_from(frames.array.data, index * PACKED.size) for index in range(count)]
        messages = [message_of(*row) for row in rows if row[2] >> BUS_SHIFT == self.number]
        if not self._serial:
            self._loaded = messages
        elif self._serial.congested:
            self._lose(len(messages), "the serial port is full")
        else:
            for message in messages:
                self._serial.send(message)

    def send(self) -> int:
        first_ns = 0
        if self._serial:
            try:
                self._serial.push()
            except OSError as error:
                self._fail(error)
            return time.perf_counter_ns()
        for message in self._loaded:
            try:
                self.bus.send(message, 0)
            except (can.CanError, OSError) as error:
                self._lose(1, str(error))
                if getattr(error, "error_code", None) in UNPLUGGED and self.settings.interface == "socketcan":
                    self._fail(error)
            first_ns = first_ns or time.perf_counter_ns()
        self._loaded = []
        return first_ns or time.perf_counter_ns()

    def receive(self) -> list[can.Message]:
        messages, empty_reads = [], 0
        for _ in range(READS_PER_DRAIN):
            try:
                message = self._read(0)
            except (ValueError, IndexError):
                self.trouble.garbled_frames += 1
                continue
            except (can.CanError, OSError) as error:
                self._fail(error)
                empty_reads = self._empty_reads
                break
            empty_reads = 0 if message else empty_reads + 1
            if empty_reads == self._empty_reads:
                break
            if message and self._admit(message):
                message.channel = self.number
                messages.append(message)
        self.backlog = empty_reads < self._empty_reads
        if self._serial and self._serial.refused:
            self._lose(self._serial.refused, "the adapter refused them")
            self._serial.refused = 0
        return messages

    def _admit(self, message: can.Message) -> bool:
        on_socketcan = self.settings.interface == "socketcan"
        if message.is_error_frame:
            self.trouble.error_frames += 1
            if on_socketcan and message.arbitration_id & SOCKETCAN_BUS_OFF:
                self._fail("bus-off")
            return True
        if not (message.is_rx or on_socketcan):  # an echo; SocketCAN so marks other programs' frames instead
            return False
        name = self.claimed.get((self.number, message.arbitration_id, message.is_extended_id))
        if name and not message.is_remote_frame:
            self.trouble.clash = (
                f"Another node on {self.name} already sends {name} (id {message.arbitration_id:#x}). "
                "Disconnect it, or take that message out of the signal map."
            )
        return True

    def _lose(self, count: int, cause: str) -> None:
        self.trouble.lost_frames += count
        self.trouble.send_error = cause

    def _fail(self, cause: object) -> None:
        self.trouble.failure = self.trouble.failure or (
            f"The adapter {self.name} stopped working ({cause}). "
            "Check that it is plugged in, and the bitrate, wiring and termination of the bus."
        )


def _open(settings: BusSettings, fd: bool) -> can.BusABC:
    options: dict[str, Any] = {**({"fd": True} if fd else {}), **settings.options}
    if settings.bitrate:
        options["bitrate"] = settings.bitrate
    channel: Any = settings.channel
    try:
        if settings.interface == "slcan":
            return SerialLineBus(str(channel), **options)
        if settings.is_physical and str(channel).isdecimal():
            channel = int(channel)
        return can.Bus(channel, settings.interface, ignore_config=True, **options)
    except Exception as error:  # drivers raise anything, from ImportError to NameError
        remedy = _REMEDIES.get(
            str(settings.interface), "Check the channel, the cable and the vendor's driver."
        )
        raise InputError(
            f"interface {settings.interface}, channel {channel}: cannot be opened ({error}). "
            + remedy.replace("CHANNEL", str(channel))
        ) from error
