"""A DBC file, handed to cantools one message at a time, so that an error in one affects no other."""

import contextlib
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import cantools.database
from cantools.database.can import Message, Signal

from hil.bus import j1939
from hil.bus.database import EXTENDED_ID, Database
from hil.errors import InputError

MAX_MULTIPLEXER_VALUES = 10_000

_ATTRIBUTES = (
    '"(?:GenMsgCycleTime|GenMsgStartDelayTime|VFrameFormat|CANFD_BRS|GenSigStartValue'
    '|System(?:Message|Signal)LongSymbol)"'
)
# A string may span lines. One that a stray quote has left open ends with its signal or its statement.
_STRING = r'"(?:\\"|[^";]|;(?![ \t\r]*+\n\s*+(?:BA|BO|CM|SG|SIG|VAL)_))*+"?'
_LINE = re.compile(rf'//[^\n]*+|(^[ \t]*+SG_ [^\n]*+|(?:[^"\n/]++|/(?!/)|{_STRING})++)', re.MULTILINE)
_KEYWORD = re.compile(r"[A-Z]+_[A-Z_]*+(?![\w])|VERSION\b|FILTER\b")
_HEADER = re.compile(r"BO_\s+(\d+)\s+(\w+)(?:\s*:\s*\w+\s+(\w+))?")
_SIGNAL = re.compile(r"SG_\s+(\w+)")
_DEFINITION = re.compile(rf"BA_DEF_(?:DEF_|\s+[BS][OG]_)\s*{_ATTRIBUTES}")
_MESSAGE_DETAIL = re.compile(rf"BA_\s+{_ATTRIBUTES}\s+BO_\s+(\d+)()")
_SIGNAL_DETAIL = re.compile(rf"(?:BA_\s+{_ATTRIBUTES}\s+SG_|VAL_|SIG_VALTYPE_|SG_MUL_VAL_)\s+(\d+)\s+(\w+)")
_SIZES = re.compile(r"^(?:BO_|SG_)\s[^:\n]*:\s*([^\s|]+)(?:\s*\|\s*([^\s@]+))?", re.MULTILINE)
_RANGE = re.compile(r"\b(\d++)\s*-\s*(\d+)")
_LONG_NAME = re.compile(r'BA_\s+"SystemMessageLongSymbol"\s+BO_\s+(\d+)\s+"(\w+)"')
_COMMENT = re.compile(r'(CM_\s+(?:BO_\s+(\d+)|SG_\s+(\d+)\s+(\w+)))\s*"(.*)"', re.DOTALL)
_FILE_COMMENT = re.compile(r'CM_\s*"(.*)"', re.DOTALL)
_NODE_COMMENT = re.compile(r'CM_\s+BU_\s+(\w+)\s*"(.*)"', re.DOTALL)
_PROTOCOL = re.compile(r'(BA_|BA_DEF_DEF_)\s+"ProtocolType"\s+"([^"]*)"')
_ADDRESS = re.compile(r'BA_\s+"NmStationAddress"\s+BU_\s+(\w+)\s+(\d{1,3})\s*;')
_RECEIVERS = re.compile(r'(\]\s*"(?:\\"|[^"])*+")(?:(?!\bSG_\s).)*')
_NO_NODE = "Vector__XXX"


class Dbc(Database):
    def __init__(self, path: Path, text: str) -> None:
        self._definitions: list[str] = []
        self._details: dict[str, list[tuple[str, str]]] = defaultdict(list)
        blocks: list[tuple[re.Match[str], list[str]]] = []
        self.node_comments = {}
        long_names, protocols, addresses = {}, {}, {}
        for statement in _statements(text):
            if header := _HEADER.match(statement):
                blocks.append((header, [statement if header[3] else f"{statement} {_NO_NODE}"]))
            elif _SIGNAL.match(statement) and blocks:
                blocks[-1][1].append(statement)
            elif _DEFINITION.match(statement):
                self._definitions.append(statement)
            elif detail := _MESSAGE_DETAIL.match(statement) or _SIGNAL_DETAIL.match(statement):
                self._details[detail[1]].append((detail[2], statement))
                if long_name := _LONG_NAME.match(statement):
                    long_names[long_name[1]] = long_name[2]
            elif comment := _COMMENT.match(statement):
                words = comment[5].replace("\\", "").replace('"', "'")  # so that no comment can be a fault
                self._details[comment[2] or comment[3]].append((comment[4] or "", f'{comment[1]} "{words}";'))
            elif comment := _FILE_COMMENT.match(statement):
                self.comment += f"{comment[1]}\n"
            elif comment := _NODE_COMMENT.match(statement):
                self.node_comments[comment[1]] = comment[2]
            elif protocol := _PROTOCOL.match(statement):
                protocols[protocol[1]] = protocol[2]
            elif (address := _ADDRESS.match(statement)) and int(address[2]) < j1939.NULL_ADDRESS:
                addresses[address[1]] = int(address[2])
        declared = protocols.get("BA_", protocols.get("BA_DEF_DEF_", ""))
        self._is_j1939 = bool(re.search("J1939|11783", declared, re.IGNORECASE))
        self._blocks: dict[str, list[tuple[re.Match[str], list[str]]]] = {}
        for header, block in blocks:
            if header[2] != "VECTOR__INDEPENDENT_SIG_MSG":
                self._blocks.setdefault(long_names.get(header[1], header[2]), []).append((header, block))
        super().__init__(path, {name: int(found[0][0][1][:20]) for name, found in self._blocks.items()})
        for name, ((header, _), *_) in self._blocks.items():
            if header[3] in addresses:
                self._give_source(name, addresses[header[3]])

    def _give_source(self, name: str, address: int) -> None:
        """In J1939, a message that leaves its source open has the address of its sender."""
        number = self.names[name]
        with contextlib.suppress(Exception):  # a fault shows if the message is used
            is_open = number & EXTENDED_ID and j1939.has_no_source(number)
            if is_open and (self._is_j1939 or j1939.applies(self._load(name, strict=False))):
                self.names[name] = j1939.addressed(number, address)

    def _load(self, name: str, strict: bool) -> Message:
        (header, block), *others = self._blocks[name]
        if strict and any(other != block for _, other in others):
            raise InputError(f"{self.path} has several messages called {name}. Rename all but one.")
        self._check_signal_count(name, len(block) - 1)
        present = {"", *(found[1] for line in block if (found := _SIGNAL.match(line)))}
        details = [statement for signal, statement in self._details[header[1]] if signal in present]
        # The bench needs no receivers, and cantools drops a signal that has none.
        block = [_RECEIVERS.sub(rf"\1 {_NO_NODE} ", line) for line in block]
        text = "\n".join(['VERSION ""', *block, *self._definitions, *details, ""])
        if not strict:  # a long id often lacks its flag
            text = re.sub(rf"(_\s+){header[1]}\b", rf"\g<1>{self.names[name] | EXTENDED_ID}", text)
        message = _parsed(text, strict)
        if len(message.signals) < len(block) - 1:
            raise ValueError("one of its signals is incomplete")
        is_j1939 = message.is_extended_frame and (self._is_j1939 or j1939.applies(message))
        message.protocol = j1939.PROTOCOL if is_j1939 else None
        message.unused_bit_pattern = 0xFF * is_j1939
        message.frame_id = self.names[name] & ~EXTENDED_ID
        for signal in message.signals:
            if signal.raw_initial is None:  # nearly every file has the default 0, which thus says nothing
                signal.raw_initial = attribute(signal, "GenSigStartValue") or None
        return message

    def _receivers(self, message: Message) -> set[str]:
        lines = self._blocks[message.name][0][1][1:] if message.name in self._blocks else []
        return {node for line in lines for node in re.findall(r"\w+", line.rpartition('"')[2])}

    def _reason(self, error: Exception) -> str:
        return re.sub(r" at line \d+, column \d+", "", super()._reason(error))


def attribute(holder: Message | Signal, name: str, with_default: bool = True) -> Any:
    """Its own value, or else the file's default. One of an enumeration is given by its index."""
    if not holder.dbc or name not in holder.dbc.attribute_definitions:
        return None
    if name in holder.dbc.attributes:
        return holder.dbc.attributes[name].value
    definition = holder.dbc.attribute_definitions[name]
    default, choices = definition.default_value if with_default else None, definition.choices or []
    return choices.index(default) if default in choices else default


def _parsed(text: str, strict: bool) -> Message:
    """Refuses what cantools would spend minutes on."""
    ranges = [
        pair for line in re.findall(r"^SG_MUL_VAL_.*", text, re.MULTILINE) for pair in _RANGE.findall(line)
    ]
    if sum(abs(int(last) - int(first)) + 1 for first, last in ranges) > MAX_MULTIPLEXER_VALUES:
        raise ValueError(f"it lists more than the limit of {MAX_MULTIPLEXER_VALUES} multiplexer values")
    if not all(0 <= float(size) <= 512 for sizes in _SIZES.findall(text) for size in sizes if size):
        raise ValueError("a length or a start bit lies outside any CAN frame")
    database = cantools.database.Database(strict=strict)
    database.add_dbc_string(text)
    (message,) = database.messages
    return message


def _statements(text: str) -> list[str]:
    statements: list[list[str]] = []
    for line in filter(None, map(str.strip, _LINE.findall(text))):
        if _KEYWORD.match(line) or not statements:
            statements.append([])
        statements[-1].append(line)
    return [" ".join(lines) for lines in statements]
