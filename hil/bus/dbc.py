"""A DBC file, handed to cantools one message at a time, so that a fault in one spoils no other."""

import copy
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import cantools.database
from cantools.database.can import Message

from hil.errors import InputError
from hil.settings import nearest, read_bytes, without_bus
from hil.text import as_text

MAX_DBC_BYTES = 20_000_000
MAX_SIGNALS_IN_MESSAGE = 2000
MAX_MULTIPLEXER_VALUES = 10_000

_ATTRIBUTES = (
    '"(?:GenMsgCycleTime|GenMsgStartDelayTime|VFrameFormat|CANFD_BRS|GenSigStartValue'
    '|System(?:Message|Signal)LongSymbol)"'
)
# A string may span lines. One that a stray quote has left open ends with its signal or its statement.
_STRING = r'"(?:\\"|[^";]|;(?![ \t\r]*+\n\s*+(?:BA|BO|CM|SG|SIG|VAL)_))*+"?'
_LINE = re.compile(rf'//[^\n]*+|(^[ \t]*+SG_ [^\n]*+|(?:[^"\n/]++|/(?!/)|{_STRING})++)', re.MULTILINE)
_KEYWORD = re.compile(r"[A-Z]+_[A-Z_]*+(?![\w])|VERSION\b|FILTER\b")
_HEADER = re.compile(r"BO_\s+(\d+)\s+(\w+)")
_SIGNAL = re.compile(r"SG_\s+(\w+)")
_DEFINITION = re.compile(rf"BA_DEF_(?:DEF_|\s+[BS][OG]_)\s*{_ATTRIBUTES}")
_MESSAGE_DETAIL = re.compile(rf"BA_\s+{_ATTRIBUTES}\s+BO_\s+(\d+)()")
_SIGNAL_DETAIL = re.compile(rf"(?:BA_\s+{_ATTRIBUTES}\s+SG_|VAL_|SIG_VALTYPE_|SG_MUL_VAL_)\s+(\d+)\s+(\w+)")
_SIZES = re.compile(r"^(?:BO_|SG_)\s[^:\n]*:\s*([^\s|]+)(?:\s*\|\s*([^\s@]+))?", re.MULTILINE)
_RANGE = re.compile(r"\b(\d++)\s*-\s*(\d+)")
_LONG_NAME = re.compile(r'BA_\s+"SystemMessageLongSymbol"\s+BO_\s+(\d+)\s+"(\w+)"')


class Dbc:
    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self._definitions: list[str] = []
        self._details: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._parsed: dict[str, Message] = {}
        blocks: list[tuple[str, str, list[str]]] = []
        long_names = {}
        for statement in _statements(text):
            if header := _HEADER.match(statement):
                blocks.append((header[1], header[2], [statement]))
            elif _SIGNAL.match(statement) and blocks:
                blocks[-1][2].append(statement)
            elif _DEFINITION.match(statement):
                self._definitions.append(statement)
            elif detail := _MESSAGE_DETAIL.match(statement) or _SIGNAL_DETAIL.match(statement):
                self._details[detail[1]].append((detail[2], statement))
                if long_name := _LONG_NAME.match(statement):
                    long_names[long_name[1]] = long_name[2]
        self._blocks: dict[str, list[tuple[str, list[str]]]] = {}
        for number, name, block in blocks:
            if name != "VECTOR__INDEPENDENT_SIG_MSG":
                self._blocks.setdefault(long_names.get(number, name), []).append((number, block))
        if not self._blocks:
            raise InputError(
                f"{path}: no messages (lines that start with BO_). Give a DBC file, as ANSI or UTF-8."
            )

    @functools.cached_property
    def names(self) -> dict[str, int]:
        """Each message's id, with bit 31 set if it is extended."""
        return {name: int(blocks[0][0][:20]) for name, blocks in self._blocks.items()}

    def message(self, name: str) -> Message:
        if name not in self._parsed:
            self._parsed[name] = self._parse(name)
        return self._parsed[name]

    def _parse(self, name: str) -> Message:
        if name not in self._blocks:
            raise InputError(f"{self.path} has no message {name}. {nearest(name, self._blocks)}")
        (number, block), *others = self._blocks[name]
        if any(other != block for _, other in others):
            raise InputError(f"{self.path} has several messages called {name}. Rename all but one.")
        if len(block) - 1 > MAX_SIGNALS_IN_MESSAGE:
            raise InputError(
                f"{self.path}: {name} has more than the limit of {MAX_SIGNALS_IN_MESSAGE} signals."
            )
        present = {"", *(signal[1] for line in block if (signal := _SIGNAL.match(line)))}
        details = [statement for signal, statement in self._details[number] if signal in present]
        text = "\n".join(['VERSION ""', *block, *self._definitions, *details, ""])
        try:
            return _checked(text)
        except Exception as error:  # cantools lets KeyError and others through
            reason = re.sub(r" at line \d+, column \d+", "", str(error)).rstrip(".")
            raise InputError(
                f"{self.path}: cannot read {name}: {reason:.300}. Correct that message."
            ) from error


class Databases:
    """The DBC of each bus, as one. With several buses, a message's name is BUS:MESSAGE."""

    def __init__(self, by_bus: Mapping[str, Dbc], mapped: Iterable[str] = ()) -> None:
        self.bus_names = tuple(by_bus)
        self.paths = [dbc.path for dbc in by_bus.values()]
        self.path = " with ".join(map(str, dict.fromkeys(self.paths)))  # for error messages
        self._dbcs, self._mapped = list(by_bus.values()), set(mapped)
        self._prefixes = [f"{bus}:" * (len(by_bus) > 1) for bus in by_bus]
        self._messages: dict[str, Message] = {}

    @functools.cached_property
    def names(self) -> dict[str, int]:
        """Each message's id, with bit 31 set if it is extended."""
        pairs = zip(self._prefixes, self._dbcs, strict=True)
        return {prefix + name: number for prefix, dbc in pairs for name, number in dbc.names.items()}

    def names_for(self, typed: str) -> list[str]:
        """A name without its bus means a message of the map, before a namesake that the map leaves out."""
        taken = set() if ":" in typed else set(map(without_bus, self._mapped))
        return [name for name in self.names if name in self._mapped or without_bus(name) not in taken]

    def full_name(self, bus: int, name: str) -> str:
        return self._prefixes[bus] + name

    def bus_of(self, full_name: str) -> int:
        return next(bus for bus, prefix in enumerate(self._prefixes) if full_name.startswith(prefix))

    def message(self, full_name: str) -> Message:
        if full_name not in self._messages:
            bus = self.bus_of(full_name)
            message = copy.copy(self._dbcs[bus].message(full_name.removeprefix(self._prefixes[bus])))
            message.name, self._messages[full_name] = full_name, message
        return self._messages[full_name]


def _checked(text: str) -> Message:
    """Refuses what cantools would spend minutes on, or accept and later fail on."""
    ranges = [
        pair for line in re.findall(r"^SG_MUL_VAL_.*", text, re.MULTILINE) for pair in _RANGE.findall(line)
    ]
    if sum(abs(int(last) - int(first)) + 1 for first, last in ranges) > MAX_MULTIPLEXER_VALUES:
        raise ValueError(f"it lists more than the limit of {MAX_MULTIPLEXER_VALUES} multiplexer values")
    if not all(0 <= float(size) <= 512 for sizes in _SIZES.findall(text) for size in sizes if size):
        raise ValueError("a length or a start bit lies outside any CAN frame")
    database = cantools.database.Database()
    database.add_dbc_string(text)
    (message,) = database.messages
    for signal in message.signals:
        numbers = [signal.scale, signal.offset, signal.raw_initial or 0, *(signal.choices or ())]
        if not all(abs(number) < 1e100 for number in numbers):
            raise ValueError(f"the scale, offset or a value of {signal.name} is too large")
        if signal.is_float and (signal.length not in (32, 64) or signal.is_multiplexer):
            raise ValueError(f"the float {signal.name} must have 32 or 64 bits, and cannot be a multiplexer")
    return message


def _statements(text: str) -> list[str]:
    statements: list[list[str]] = []
    for line in filter(None, map(str.strip, _LINE.findall(text))):
        if _KEYWORD.match(line) or not statements:
            statements.append([])
        statements[-1].append(line)
    return [" ".join(lines) for lines in statements]


def read_dbc(path: Path) -> Dbc:
    return _indexed(path, read_bytes(path, MAX_DBC_BYTES))


@functools.lru_cache(maxsize=8)
def _indexed(path: Path, content: bytes) -> Dbc:
    return Dbc(path, as_text(content, path))
