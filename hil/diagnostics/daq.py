"""Packs measurements into DAQ lists. Their frames are one multiplexed message, which the codec decodes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from cantools.database import can
from cantools.database.conversion import BaseConversion

from hil.bus.codec import Signal
from hil.bus.message import Message
from hil.bus.plan import FRAME_LENGTHS, MISSED_TURNS, STALL_MS, MessagePlan
from hil.bus.signal_map import MessageSettings
from hil.channels import MEASURED, is_measurement
from hil.diagnostics.a2l import EXTENDED_ID, A2l
from hil.diagnostics.a2l_blocks import Block
from hil.diagnostics.a2l_variable import EcuVariable, unsupported
from hil.errors import InputError, located
from hil.settings import nearest

USUAL_PERIOD_MS = 10  # where the A2L file leaves the choice of an event
PIDS = 0xFC  # the rest mark replies and events
HEADER_BYTES = {"ABSOLUTE": 1, "RELATIVE_BYTE": 2, "RELATIVE_WORD": 3, "RELATIVE_WORD_ALIGNED": 4}
_SIZES = {"BYTE": 1, "WORD": 2, "DWORD": 4, "DLONG": 8}


class Odt(NamedTuple):
    """One frame."""

    first_byte: int
    entries: list[EcuVariable]

    @property
    def length(self) -> int:
        return self.first_byte + sum(entry.size for entry in self.entries)


class DaqList(NamedTuple):
    number: int
    event: int
    period_ms: float  # 0 for an event that is not cyclic
    first_pid: int
    odts: list[Odt]


class DaqPlan(MessagePlan):
    """The message is called `controller`, so its signals are the channels controller.NAME."""

    def __init__(self, a2l: A2l, measurements: Sequence[EcuVariable]) -> None:
        self._a2l, self._daq, link = a2l, a2l.protocol("DAQ"), a2l.link
        if not self._daq.words:
            raise InputError(f"{a2l.path}: its XCP data has no DAQ block, so the ECU cannot measure.")
        self.is_dynamic = self._daq.word(0) == "DYNAMIC"
        self.header_bytes = _chosen(self._daq, 6, "IDENTIFICATION_FIELD_TYPE_", HEADER_BYTES)
        self._list_byte = self.header_bytes - 1 - (self.header_bytes > 2 and not link.is_big_endian)
        stamps = self._daq.first("TIMESTAMP_SUPPORTED")
        self.stamp_bytes = _chosen(stamps, 1, "SIZE_", _SIZES) if stamps.has("TIMESTAMP_FIXED") else 0
        with located(a2l.path):
            self.lists = list(self._lists(measurements))
        longest = max(odt.length for each in self.lists for odt in each.odts)
        source = can.Message(
            frame_id=link.reply_id & ~EXTENDED_ID,
            is_extended_frame=link.reply_id >= EXTENDED_ID,
            is_fd=link.is_fd,
            name=MEASURED.rstrip("."),
            length=next(length for length in FRAME_LENGTHS if length >= max(longest, 8)),
            signals=list(self._signals()),
            strict=False,
        )
        super().__init__(source, "receive", [], MessageSettings(), None)
        self.asked = [source.get_signal_by_name(each.name) for each in measurements]
        self.frames_per_s = sum(
            len(each.odts) * 1000 / (each.period_ms or USUAL_PERIOD_MS) for each in self.lists
        )

    @property
    def timeout_s(self) -> float | None:
        periods_ms = [each.period_ms for each in self.lists]
        return (MISSED_TURNS * max(periods_ms) + STALL_MS) / 1000 if all(periods_ms) else None

    def compiled(self, signals: Sequence[tuple[str, Signal]], taps: Mapping[str, Signal]) -> Message:
        message = super().compiled(signals, taps)
        message.length = 1  # frames differ in length, which is checked as DAQ starts
        return message

    def cyclic_frames(self) -> dict[tuple[int, int], int]:
        """The length of each, by what `identify` gives for it."""
        return {
            (pid, each.number & 0xFF if self._list_byte else pid): odt.length
            for each in self.lists
            for pid, odt in enumerate(each.odts, each.first_pid)
            if each.period_ms
        }

    def identify(self, data: bytes) -> tuple[int, int]:
        return data[0], data.ljust(self.header_bytes)[self._list_byte]

    def _lists(self, measurements: Sequence[EcuVariable]) -> Iterator[DaqList]:
        events = [event for event in self._daq.all("EVENT") if event.word(3) != "STIM"]
        periods_ms = {e.whole(2): e.whole(5, bits=8) * 10.0 ** (e.whole(6, bits=4) - 6) for e in events}
        by_event = defaultdict(list)
        for measurement in measurements:
            if not (offered := self._a2l.events_of(measurement) or list(periods_ms)):
                raise InputError("its DAQ block has no EVENT, on which a measurement could be sampled.")
            distance = {n: abs((periods_ms.get(n) or 1e9) - USUAL_PERIOD_MS) for n in offered}
            by_event[min(offered, key=distance.__getitem__)].append(measurement)

        free, next_pid = list(self._static_lists()), 0
        if self.is_dynamic and self._daq.whole(3):
            raise unsupported("dynamic DAQ lists beside predefined ones (MIN_DAQ)")
        for number, (event, entries) in enumerate(by_event.items()):
            if self.is_dynamic:
                odts, pid = self._packed(entries, 255), next_pid
            else:
                number, pid, odts = self._static_list(free, event, entries)
            next_pid = (pid := pid if self.header_bytes == 1 else 0) + len(odts)
            if next_pid > PIDS:
                raise InputError(f"these measurements need more than XCP's {PIDS} frames. Record fewer.")
            self._check_id(number)
            yield DaqList(number, event, periods_ms.get(event, 0), pid, odts)

    def _static_lists(self) -> Iterator[tuple[int, Block]]:
        """Each with its first PID."""
        pid = 0
        for block in self._daq.all("DAQ_LIST"):
            pid = block.whole("FIRST_PID", pid)
            if not (block.has("PREDEFINED") or block.has("STIM")):
                yield pid, block
            pid += block.whole("MAX_ODT", 0)

    def _static_list(
        self, free: list[tuple[int, Block]], event: int, entries: list[EcuVariable]
    ) -> tuple[int, int, list[Odt]]:
        for pid, block in free:
            odts = self._packed(entries, block.whole("MAX_ODT_ENTRIES", 7))
            if block.whole("EVENT_FIXED", event) == event and len(odts) <= block.whole("MAX_ODT", 0):
                free.remove((pid, block))
                return block.whole(0, bits=16), pid, odts
        raise InputError(f"no DAQ_LIST has room for the measurements on event {event}. Record fewer.")

    def _check_id(self, number: int) -> None:
        reply_id = self._a2l.link.reply_id
        for block in self._a2l.protocol("XCP_ON_CAN").all("DAQ_LIST_CAN_ID"):
            if block.whole(0) == number and block.whole("FIXED", reply_id) != reply_id:
                raise unsupported("a DAQ list on an id of its own (DAQ_LIST_CAN_ID)")

    def _packed(self, entries: list[EcuVariable], most_entries: int) -> list[Odt]:
        """The largest first, each in the first frame with room."""
        room = min(self._a2l.protocol("PROTOCOL_LAYER").whole(9), self._a2l.link.longest_frame)
        step = _chosen(self._daq, 7, "GRANULARITY_ODT_ENTRY_SIZE_DAQ_", _SIZES)
        largest = min(self._daq.whole(8), room - self.header_bytes)
        odts = [Odt(self.header_bytes + self.stamp_bytes, [])]
        for entry in sorted(entries, key=lambda entry: -entry.size):
            if entry.size > largest or entry.size % step:
                raise InputError(
                    f"{MEASURED}{entry.name} has {entry.size} bytes, and this ECU's DAQ entries have "
                    f"{step} to {largest}. Leave it out."
                )
            fitting = (o for o in odts if o.length + entry.size <= room and len(o.entries) < most_entries)
            if (odt := next(fitting, None)) is None:
                if len(odts) == PIDS:
                    raise InputError(f"these measurements need more than XCP's {PIDS} frames. Record fewer.")
                odts.append(odt := Odt(self.header_bytes, []))
            odt.entries.append(entry)
        if not odts[0].entries:  # the time stamp left no room, and a frame must have an entry
            raise InputError("the ECU's time stamp leaves room only for a short measurement. Record one too.")
        return odts

    def _signals(self) -> Iterator[can.Signal]:
        """A frame is told by its PID and, where PIDs count within a list, by that list's number."""
        yield can.Signal("xcp pid", 0, 8, is_multiplexer=True)
        yield can.Signal("xcp reply", 8, 8, multiplexer_signal="xcp pid", multiplexer_ids=[*range(PIDS, 256)])
        is_relative = self.header_bytes > 1
        for pid in range(is_relative * max(len(each.odts) for each in self.lists)):
            on_pid = {"multiplexer_signal": "xcp pid", "multiplexer_ids": [pid]}
            yield can.Signal(f"xcp list {pid}", 8 * self._list_byte, 8, is_multiplexer=True, **on_pid)  # type: ignore[arg-type]
        for each in self.lists:
            for pid, (byte, entries) in enumerate(each.odts, each.first_pid):
                page = (f"xcp list {pid}", each.number & 0xFF) if is_relative else ("xcp pid", pid)
                for entry in entries:
                    yield _signal(entry, byte, *page)
                    byte += entry.size


def daq_plans(a2l: A2l, names: Iterable[str], patterns: Iterable[str]) -> tuple[DaqPlan, ...]:
    """One for the measurements among these channels, or none. Only a pattern for controller. takes any."""
    found = [a2l.measurement(name[len(MEASURED) :]) for name in filter(is_measurement, names)]
    for pattern in filter(is_measurement, patterns):
        if not (matches := a2l.measurements(pattern[len(MEASURED) :])):
            remedy = nearest(pattern, (MEASURED + name for name in a2l.measurements()))
            raise InputError(f"record: no measurement of {a2l.path} matches {pattern}. {remedy}")
        found += matches.values()
    return (DaqPlan(a2l, sorted(set(found), key=lambda each: each.name)),) if found else ()


def _signal(entry: EcuVariable, byte: int, multiplexer: str, page: int) -> can.Signal:
    conversion, bits, top = entry.conversion, entry.mask.bit_count(), entry.mask.bit_length() - 1
    is_big_endian = entry.dtype.str[0] == ">"
    choices: Any = {int(raw): name for raw, name in conversion.value_names if raw.is_integer()}
    start = 8 * (entry.size - 1 - top // 8) + top % 8 if is_big_endian else top + 1 - bits
    return can.Signal(
        entry.name,
        start=8 * byte + start,
        length=bits,
        byte_order="big_endian" if is_big_endian else "little_endian",
        is_signed=entry.dtype.kind == "i" and not entry.is_masked,
        conversion=BaseConversion.factory(
            scale=conversion.f / conversion.b,
            offset=conversion.physical(0),
            choices=choices or None,
            is_float=entry.dtype.kind == "f",
        ),
        minimum=entry.low,
        maximum=entry.high,
        unit=conversion.unit,
        multiplexer_signal=multiplexer,
        multiplexer_ids=[page],
    )


def _chosen(block: Block, place: int, prefix: str, known: Mapping[str, int]) -> int:
    if (word := block.word(place).removeprefix(prefix)) not in known:
        raise block.damaged(f"has {block.word(place):.60} where {prefix}... belongs")
    return known[word]
