"""Reads a CAN database in the format that its suffix names. ARXML, KCD and SYM go to cantools whole."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from cantools.database.can import Message
from cantools.database.can.formats import kcd, sym
from cantools.database.can.internal_database import InternalDatabase

from hil.bus.database import EXTENDED_ID, Database
from hil.bus.database_arxml import UnreadMessage, load_arxml
from hil.bus.dbc import Dbc
from hil.errors import InputError
from hil.settings import read_bytes, suggest
from hil.text import as_text

MAX_BYTES = 20_000_000
MAX_ARXML_BYTES = 200_000_000
MAX_IDS_IN_RANGES = 20_000

_LOADERS: dict[str, Callable[[str], InternalDatabase]] = {
    ".arxml": load_arxml,
    ".kcd": functools.partial(kcd.load_string, strict=False),
    ".sym": functools.partial(sym.load_string, strict=False),
}
SUFFIXES = (".dbc", *_LOADERS)
_SYM_ID_RANGE = re.compile(r"^\s*ID\s*=\s*([\dA-F]+)h\s*-\s*([\dA-F]+)h", re.MULTILINE | re.IGNORECASE)
# cantools drops the first of these, and fails on the second.
_SYM_FD_MESSAGE = re.compile(r'^\["?([^]"\n]++)"?\](?:[^\n]*+\n(?!\[))+?Type *= *FD', re.MULTILINE)
_SYM_SWITCH = re.compile(r"^BRS *=.*", re.MULTILINE)


class LoadedWhole(Database):
    def __init__(self, path: Path, whole: InternalDatabase, network: str | None = None) -> None:
        self.whole = whole
        self.node_comments = {node.name: node.comment or "" for node in whole.nodes}
        self.comment = "\n".join(bus.comment or "" for bus in whole.buses if network in (None, bus.name))
        messages = [each for each in whole.messages if network in (None, each.bus_name)]
        self._namesakes: dict[str, list[Message]] = defaultdict(list)
        for message in messages:
            self._namesakes[message.name].append(message)
        names = {name: _number(first) for name, (first, *_) in self._namesakes.items()}
        super().__init__(path, names, dict.fromkeys(each.bus_name for each in messages if each.bus_name))

    def _load(self, name: str, strict: bool) -> Message:
        message, *others = self._namesakes[name]
        if strict and any(_content(other) != _content(message) for other in others):
            networks = dict.fromkeys(f'network = "{each.bus_name}"' for each in (message, *others))
            remedy = f"Add {' or '.join(networks)} to the map" if len(networks) > 1 else "Keep one"
            raise InputError(f"{self.path} has several messages called {name}. {remedy}.")
        if isinstance(message, UnreadMessage):
            raise InputError(f"{self.path}: cannot read {name}: {message.reason:.300}. Describe it in a DBC.")
        if message.is_container:
            raise InputError(f"{self.path}: {name} is a container of PDUs, which the bench cannot pack.")
        self._check_signal_count(name, len(message.signals))
        message.refresh(strict)
        return message


def _number(message: Message) -> int:
    return message.frame_id | EXTENDED_ID * message.is_extended_frame


def _content(message: Message) -> tuple[object, ...]:
    return _number(message), message.length, message.is_fd, message.cycle_time, repr(message.signals)


def read_database(path: Path, network: str | None = None) -> Database:
    """A file with any other suffix is a DBC. With `network`, only that one of the file's buses."""
    limit_bytes = MAX_ARXML_BYTES if path.suffix.lower() == ".arxml" else MAX_BYTES
    database = _parsed(path, read_bytes(path, limit_bytes))
    return only_network(database, network) if network else database


@functools.lru_cache(maxsize=16)
def only_network(database: Database, network: str) -> Database:
    if not (isinstance(database, LoadedWhole) and network in database.networks):
        remedy = suggest(network, database.networks) if database.networks else "Leave that key out."
        raise InputError(f"{database.path} has no network {network}. {remedy}")
    return LoadedWhole(database.path, database.whole, network)


@functools.lru_cache(maxsize=8)
def _parsed(path: Path, content: bytes) -> Database:
    text = as_text(content, path).replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a page or a mail
    suffix = path.suffix.lower()
    database = LoadedWhole(path, _whole(path, text, suffix)) if suffix in _LOADERS else Dbc(path, text)
    if not database.names:
        raise InputError(
            f"{path}: no CAN messages. Give a database with the suffix of its format: {', '.join(SUFFIXES)}."
        )
    return database


def _whole(path: Path, text: str, suffix: str) -> InternalDatabase:
    ranges, fd_names = [], set()
    if suffix == ".sym":
        ranges, fd_names = _SYM_ID_RANGE.findall(text), set(_SYM_FD_MESSAGE.findall(text))
        text = _SYM_SWITCH.sub("", text)
    if sum(abs(int(last, 16) - int(first, 16)) for first, last in ranges) > MAX_IDS_IN_RANGES:
        raise InputError(f"{path}: its ranges hold more than the limit of {MAX_IDS_IN_RANGES:,} ids.")
    try:
        whole = _LOADERS[suffix](text.lstrip() + "\n")
    except Exception as error:  # cantools lets KeyError and others through
        raise InputError(
            f"{path}: cannot read it as {suffix[1:].upper()}: {str(error).rstrip('.'):.300}. "
            "Correct it, or export it as a DBC."
        ) from error
    for message in whole.messages if suffix != ".arxml" else ():  # only ARXML says what unused bits hold
        message.unused_bit_pattern, message.is_fd = 0, message.name in fd_names
    return whole
