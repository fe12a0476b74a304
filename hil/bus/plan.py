"""One message of a DBC as a map uses it: its timing, its pages, its constants and its protection."""

import copy
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from cantools.database import can

from hil.bus import frame, j1939
from hil.bus.binding import Binding, fields, find_signal, named_fault_codes, place, raw_range
from hil.bus.checksum import E2E_COUNTER_MAX, ChecksumFunction, UserChecksum, occupied, tabulated
from hil.bus.codec import Checksum, Field, Page, Selector, Signal
from hil.bus.dbc import attribute
from hil.bus.message import Message, key_of
from hil.bus.signal_map import MAX_PERIOD_MS, ChecksumSettings, MessageSettings
from hil.errors import InputError, located
from hil.jit import Table
from hil.settings import suggest

DEFAULT_PERIOD_MS = 10
MAX_PAGES = 1024
MISSED_TURNS, STALL_MS = 3, 100  # after both, a received signal has no value
FRAME_LENGTHS = (*range(9), 12, 16, 20, 24, 32, 48, 64)
_DELAY = "GenMsgStartDelayTime"

Direction = Literal["send", "receive", "rest-bus"]
Form = tuple[dict[str, int], list[str]]  # the multiplexers' values, and the signals present


class MessagePlan:
    def __init__(
        self,
        source: can.Message,
        direction: Direction,
        bindings: list[Binding],
        settings: MessageSettings,
        function: ChecksumFunction | None,
        bus: int = 0,
    ) -> None:
        self.source, self.direction, self.bindings, self.settings = source, direction, bindings, settings
        self.name: str = source.name
        self.can_id = self._addressed_id()
        self.free_bits = j1939.free_bits(self.can_id) if j1939.applies(source) else 0
        self.length: int = source.length
        self.bus = bus
        self.flags = self._flags() | bus << frame.BUS_SHIFT
        self.key = key_of(self.can_id, self.flags)
        stated_ms = settings.period_ms or source.cycle_time
        if stated_ms and stated_ms not in range(1, MAX_PERIOD_MS + 1):
            raise InputError(f"the DBC's cycle time of {stated_ms} ms cannot be kept. Give period_ms.")
        self.period_is_stated = bool(stated_ms)
        self.period_ms = int(stated_ms or DEFAULT_PERIOD_MS)
        self.frames_per_s = 1000 / self.period_ms
        self.asked: Sequence[can.Signal] = ()  # what the ECU is asked to send in it, if no DBC has it
        self.phase_ms: int | None = settings.phase_ms
        # A default of 0 asks for nothing, and would put every message into one tick.
        delay_ms = attribute(source, _DELAY) or attribute(source, _DELAY, with_default=False)
        if self.phase_ms is None and isinstance(delay_ms, int | float) and 0 <= delay_ms <= MAX_PERIOD_MS:
            self.phase_ms = int(delay_ms)
        self._constants = {name: self._raw(name, value) for name, value in settings.values.items()}
        self.start_values = {
            signal.name: _start_value(source, signal) for signal in source.signals
        } | self._constants
        self.driven: Sequence[str] = ()  # by a stimulus or by the controller
        self._is_urgent = False
        self._forms, self.pages_sent = self._pages()
        self._counter = fields(source, [find_signal(source, name) for name in settings.counter])
        self._counter_max = self._largest_count()
        self.user_checksum: UserChecksum | None = None
        self._checksum = self._protection(settings.checksum, function) if settings.checksum else Checksum()

    @property
    def identity(self) -> tuple[int, int, bool]:
        """Its bus, its id, and whether that is extended."""
        return self.bus, self.can_id, bool(self.flags & frame.EXTENDED)

    @property
    def protection(self) -> str:
        parts = [self.settings.checksum and self.settings.checksum.kind, self.settings.counter and "counter"]
        return ", ".join(part for part in parts if isinstance(part, str))

    @property
    def guards(self) -> list[str]:
        return [*self.settings.counter, *(self.settings.checksum.signal if self.settings.checksum else ())]

    @property
    def is_only_heard(self) -> bool:
        """Whether it is a message of the ECU's that a built-in controller writes no signal of."""
        return self.direction == "receive" and not (self.bindings or self.driven)

    @property
    def turn_ms(self) -> int:
        """Until every page has come once."""
        return self.period_ms * len(self._forms)

    @property
    def sent_turn_ms(self) -> int:
        """Until every page that goes out has gone once."""
        return self.period_ms * self.pages_sent

    @property
    def timeout_s(self) -> float | None:
        """For how long a received signal counts. A message without a period may come only on events."""
        return (MISSED_TURNS * self.turn_ms + STALL_MS) / 1000 if self.period_is_stated else None

    def has_key(self, key: int) -> bool:
        return not (self.key ^ key) & ~self.free_bits

    def shares_an_id_with(self, other: "MessagePlan") -> bool:
        return self.has_key(other.key) or other.has_key(self.key)

    def driving(self, names: Sequence[str]) -> "MessagePlan":
        """A copy that goes out in a run's first tick, and sends the pages of those signals too."""
        for name in names:
            if name in self.guards or find_signal(self.source, name).is_multiplexer:
                raise InputError(
                    f"{self.name}.{name} is a counter, a checksum or a multiplexer, which is set by itself. "
                    "To corrupt one, inject a wrong_checksum or a frozen_counter."
                )
        plan = copy.copy(self)
        plan.driven, plan._is_urgent = names, True
        with located(self.name):
            plan._forms, plan.pages_sent = plan._pages()
        return plan

    def sends(self, name: str) -> bool:
        """Whether a page with that signal goes out."""
        return any(name in names for _, names in self._forms[: self.pages_sent])

    def fills(self, name: str) -> bool:
        """Whether a built-in controller, or the map, decides that signal's value."""
        is_multiplexer = find_signal(self.source, name).is_multiplexer
        chosen = (*self._roles(), *self.guards, *self._constants, *self.driven)
        return not self.is_only_heard and self.sends(name) and (is_multiplexer or name in chosen)

    def compiled(self, signals: Sequence[tuple[str, Signal]], taps: Mapping[str, Signal]) -> Message:
        """Each signal comes with its name in this message."""
        pages = [self._page(form, signals, taps) for form in self._forms]
        return Message(
            key=self.key,
            free_bits=self.free_bits,
            can_id=self.can_id,
            flags=self.flags,
            length=self.length,
            period_ticks=self.period_ms,
            phase_ticks=self.phase_ms or 0,
            pages=Table.of(Page, pages),
            pages_sent=self.pages_sent,
            has_taps=bool(taps),
            sent_at_once=self._is_urgent and self.direction != "receive",
            protected=bool(self.protection),
            counter=self._counter,
            counter_max=self._counter_max,
            count=-1,
            checksum=self._checksum,
        )

    def _addressed_id(self) -> int:
        can_id = self.source.frame_id
        source, destination = self.settings.source_address, self.settings.destination_address
        if (source, destination) != (None, None) and not j1939.applies(self.source):
            raise InputError("the database does not declare it as J1939, so it has no address. Leave it out.")
        if destination is not None and not j1939.has_destination(can_id):
            raise InputError("its parameter group goes to all nodes. Leave destination_address out.")
        return j1939.addressed(can_id, source, destination)

    def _flags(self) -> int:
        settings = self.settings
        fd = self.source.is_fd or self.length > 8 if settings.fd is None else settings.fd
        if j1939.applies(self.source) and self.length > 8 and not (settings.fd or self.source.is_fd):
            raise InputError(
                "J1939 sends more than 8 bytes by its transport protocol, which the bench does not have. "
                "If it is a CAN FD frame, set fd = true."
            )
        if self.length not in FRAME_LENGTHS:
            raise InputError(f"no CAN frame has {self.length} bytes. Correct the DBC.")
        if not fd and (self.length > 8 or settings.bitrate_switch):
            raise InputError("more than 8 bytes, or a bit-rate switch, needs CAN FD. Set fd = true.")
        switch = (
            attribute(self.source, "CANFD_BRS") not in (0, "0")
            if settings.bitrate_switch is None
            else settings.bitrate_switch
        )
        return frame.EXTENDED * self.source.is_extended_frame | fd * (
            frame.FD | frame.BITRATE_SWITCH * switch
        )

    def _raw(self, name: str, value: object) -> float:
        signal = find_signal(self.source, name)
        if isinstance(value, str) and signal.choices:
            codes = {str(label): code for code, label in signal.choices.items()}
            if value not in codes:
                raise InputError(f"values.{name}: the DBC names no value {value}. {suggest(value, codes)}")
            return codes[value]
        low, high = sorted(raw * signal.scale + signal.offset for raw in raw_range(signal))
        margin = abs(signal.scale) / 4
        if not (isinstance(value, int | float) and low - margin < value < high + margin):
            raise InputError(f"values.{name} = {value!r:.40}: it must be a number from {low:g} to {high:g}.")
        return signal.conversion.numeric_scaled_to_raw(value)

    def _roles(self) -> list[str]:
        """The signals that the codec fills, apart from counter and checksum."""
        return [signal.name for b in self.bindings for signal in (b.signal, b.sign) if signal]

    def _pages(self) -> tuple[list[Form], int]:
        """Every page in the DBC, and how many are sent. Those come first, and hold all that the map names."""
        forms = list(itertools.islice(_forms(self.source.signal_tree), MAX_PAGES + 1))
        if len(forms) > MAX_PAGES:
            raise InputError(f"it has more than the limit of {MAX_PAGES} multiplexer pages.")
        for name in self.guards:
            if find_signal(self.source, name).multiplexer_ids:
                raise InputError(f"{name} is not on every page, as a counter or a checksum must be.")
        named = [*self._roles(), *self.guards, *self._constants]
        for name in named:
            if named.count(name) > 1:
                raise InputError(f"{name} is used twice. Use each signal only once.")
            if find_signal(self.source, name).is_multiplexer and name not in self._constants:
                raise InputError(
                    f"{name} is a multiplexer, which the bench sets by itself. Choose another signal."
                )
        allowed = [
            f for f in forms if all(self._constants.get(name, page) == page for name, page in f[0].items())
        ]
        wanted, sent = {*self._roles(), *self._constants, *self.driven}, []
        for form in allowed:
            if wanted & set(form[1]) or not self.bindings:
                sent.append(form)
                wanted -= set(form[1])
        if wanted or not sent:
            raise InputError(f"its values choose no multiplexer page that has {min(wanted)}. Correct them.")
        return sent + [form for form in forms if form not in sent], len(sent)

    def _page(self, form: Form, signals: Sequence[tuple[str, Signal]], taps: Mapping[str, Signal]) -> Page:
        choice, names = form
        try:
            payload = self.source.encode(
                self.start_values | choice, scaling=False, padding=True, strict=False
            )
        except OverflowError as error:
            raise InputError(
                f"{self.name}: a page or start value does not fit its signal. Correct the DBC."
            ) from error
        page = Page(
            signals=Table.of(Signal, [signal for name, signal in signals if name in names]),
            taps=Table.of(Signal, [signal for name, signal in taps.items() if name in names]),
            selectors=Table.of(
                Selector,
                [
                    Selector(
                        **(bits := place(self.source, find_signal(self.source, name))),
                        value=value & bits["mask"],
                    )
                    for name, value in choice.items()
                ],
            ),
        )
        page.template.array[: self.length] = list(payload)
        checksum = self.settings.checksum
        if checksum and checksum.data_id_mode == "nibble":
            byte = occupied(self._counter).argmax()
            page.template.array[byte] = checksum.data_id[0] >> 4 & 0xF0
        return page

    def _largest_count(self) -> int:
        width = sum(part.width for part in self._counter)
        kind = self.settings.checksum.kind if self.settings.checksum else ""
        top = (1 << width) - 1
        if len(self.settings.counter) == 1:
            counter = find_signal(self.source, self.settings.counter[0])
            top, codes = j1939.largest_count(self.source, counter), named_fault_codes(counter, False)
            while top in codes:
                top -= 1
        largest = self.settings.counter_max or E2E_COUNTER_MAX.get(kind, top)
        if largest >> width or width > 32:
            needs = f"a counter that reaches {largest}" if width <= 32 else "a counter of at most 32 bits"
            raise InputError(f'it needs {needs}. Name one with counter = "SIGNAL".')
        return largest

    def _protection(self, settings: ChecksumSettings, function: ChecksumFunction | None) -> Checksum:
        parts = fields(self.source, [find_signal(self.source, name) for name in settings.signal])
        width, kind = sum(part.width for part in parts), settings.kind
        if width > 32 or max(settings.initial, settings.final_xor, settings.polynomial >> 1) >> width:
            raise InputError(
                f"its checksum has {width} bits. It may have 32, and its parameters must fit in it."
            )
        if kind in E2E_COUNTER_MAX:
            size = 2 if kind == "e2e5" else 1
            first = int(occupied(parts).nonzero()[0][0])
            if width != 8 * size or occupied(parts)[first : first + size].min() != 0xFF:
                raise InputError(f"an {kind} checksum fills {size} whole byte(s). Name a signal that does.")
            if settings.data_id_mode == "nibble" and occupied(self._counter).max() != 0x0F:
                raise InputError("in nibble mode the counter must fill the low half of a byte.")
            byte = min(first, max(self.length - 8, 0))  # low byte first, whatever the DBC says
            parts = Table.of(
                Field, [Field(byte=byte, shift=8 * (first - byte), mask=(1 << width) - 1, width=width)]
            )
        if kind != "custom":
            return tabulated(settings, self.length, parts, self._counter)
        if not function:
            raise InputError(
                "its checksum is custom. Name the Python file that computes it with --checksum FILE."
            )
        self.user_checksum = UserChecksum(function, self.name, self.length, parts)
        return self.user_checksum.compiled


def _forms(tree: Sequence[Any]) -> Iterator[Form]:
    """Every page of one of cantools' signal trees."""
    plain = [node for node in tree if isinstance(node, str)]
    branches = [
        itertools.islice(_branch(name, pages), MAX_PAGES + 1)
        for node in tree
        if not isinstance(node, str)
        for name, pages in node.items()
    ]
    for picked in itertools.product(*branches):
        choice = {name: page for part, _ in picked for name, page in part.items()}
        yield choice, plain + [name for _, names in picked for name in names]


def _branch(multiplexer: str, pages: dict[int, list[Any]]) -> Iterator[Form]:
    for page, tree in sorted(pages.items()):
        for choice, names in _forms(tree):
            yield {multiplexer: page} | choice, [multiplexer, *names]
    if not pages:
        yield {}, [multiplexer]


def _start_value(message: can.Message, signal: can.Signal) -> float:
    if signal.raw_initial is None and (reserved := j1939.reserved(message, signal, False)):
        return reserved[-1]
    start = signal.raw_initial or 0
    if signal.is_float:
        return float(start)
    low = int(raw_range(signal)[0])
    return (round(start) - low) % (1 << signal.length) + low  # a signed one is often written as its bits
