"""The messages of a CAN database, whatever its format. An error in one message affects no other."""

import abc
import copy
import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from cantools.database.can import Message

from hil.errors import InputError
from hil.settings import nearest, without_bus

MAX_SIGNALS_IN_MESSAGE = 2000
EXTENDED_ID = 1 << 31


class WiderComments(NamedTuple):
    """Those that cover a message, besides its own."""

    senders: str
    receivers: str
    file: str


class Database(abc.ABC):
    comment = ""  # on the file as a whole
    node_comments: dict[str, str]

    def __init__(self, path: Path, names: dict[str, int], networks: Iterable[str] = ()) -> None:
        self.path = path
        self.names = names  # each message's id, with bit 31 set if it is extended
        self.networks = list(networks)  # the buses that the file describes
        self._loaded: dict[tuple[str, bool], Message] = {}

    def message(self, name: str, strict: bool = True) -> Message:
        """One that is not `strict` is only for looking at. Its signals may overlap, and its id be wrong."""
        if name not in self.names:
            raise InputError(f"{self.path} has no message {name}. {nearest(name, self.names)}")
        if (name, strict) not in self._loaded:
            try:
                self._loaded[name, strict] = _checked(self._load(name, strict))
            except InputError:
                raise
            except Exception as error:  # cantools lets KeyError and others through
                raise InputError(
                    f"{self.path}: cannot read {name}: {self._reason(error):.300}. Correct that message."
                ) from error
        return self._loaded[name, strict]

    def comments_around(self, message: Message) -> WiderComments:
        senders, receivers = (
            "\n".join(comment for node, comment in self.node_comments.items() if node in nodes)
            for nodes in (message.senders, self._receivers(message))
        )
        return WiderComments(senders, receivers, self.comment)

    def _receivers(self, message: Message) -> set[str]:
        return message.receivers

    @abc.abstractmethod
    def _load(self, name: str, strict: bool) -> Message: ...

    def _reason(self, error: Exception) -> str:
        return str(error).rstrip(".")

    def _check_signal_count(self, name: str, count: int) -> None:
        if count > MAX_SIGNALS_IN_MESSAGE:
            raise InputError(
                f"{self.path}: {name} has more than the limit of {MAX_SIGNALS_IN_MESSAGE} signals."
            )


def _checked(message: Message) -> Message:
    """Refuses what cantools would accept and later fail on."""
    for signal in message.signals:
        numbers = [signal.scale, signal.offset, signal.raw_initial or 0, *(signal.choices or ())]
        if not all(abs(number) < 1e100 for number in numbers):
            raise ValueError(f"the scale, offset or a value of {signal.name} is too large")
        if signal.is_float and (signal.length not in (32, 64) or signal.is_multiplexer):
            raise ValueError(f"the float {signal.name} must have 32 or 64 bits, and cannot be a multiplexer")
    return message


class Databases:
    """The database of each bus, as one. With several buses, a message's name is BUS:MESSAGE."""

    def __init__(self, by_bus: Mapping[str, Database], mapped: Iterable[str] = ()) -> None:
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
