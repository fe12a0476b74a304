"""The channels of one run: the built-in quantities, then the DBC signals and measurements that it names."""

import fnmatch
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from hil.errors import InputError
from hil.quantities import CHANNELS, Kind, Role
from hil.settings import nearest, spelt_as, without_bus

MEASURED = "controller."  # in front of the name of a controller's measurement
LOGGED = "logged_"  # in front of the message, for a signal as a bus log has it
OF_THE_LOG = "measured_"  # in front of a built-in channel, for its value in a logged drive
MAX_FURTHER_CHANNELS = 2000


@dataclass(frozen=True)
class Channel:
    name: str
    column: int  # in `Signals.values`
    unit: str = ""
    meaning: str = ""
    kind: Kind = Kind.AMOUNT
    role: Role = Role.TRUTH
    value_names: dict[float, str] = field(default_factory=dict)
    carries: str = ""  # the built-in channel that a map puts on this signal
    timeout_s: float | None = 0.0  # for so long a received value counts; None is for ever
    fault_values: tuple[float, ...] = ()  # they mean that it has no amount, and is neither true nor false
    fits: tuple[float, float] | None = None  # the least and the most that its bits hold
    is_float32: bool = False
    resolution: float = 0.0  # of one that is compared

    @property
    def steps(self) -> bool:
        """Whether nothing lies between two of its values."""
        return self.kind in (Kind.FLAG, Kind.CHOICE)

    def number(self, value: float | str) -> float:
        """A number as it is, or the one that the value table has under that name."""
        if not isinstance(value, str):
            return float(np.float32(value)) if self.is_float32 and abs(value) < 1e38 else value
        if not self.value_names:
            raise InputError(
                f"{self.name} has no value table, so {value!r:.60} means nothing. Give a number."
            )
        names = self.value_names.values()
        if not (name := spelt_as(value, names)):
            raise InputError(f"{self.name} has no value {value!r:.60}. {nearest(value, names)}")
        number, *others = (number for number, each in self.value_names.items() if each == name)
        if others:
            raise InputError(
                f"{self.name} has several values called {name!r}. Give a number, such as {number:g}."
            )
        return number


_BUILT_IN = {
    q.channel: Channel(q.channel, q.column, q.unit, q.meaning, q.kind, q.role) for q in CHANNELS.values()
}


class ChannelTable(Mapping[str, Channel]):
    def __init__(self, further: Iterable[Channel] = ()) -> None:
        self.further = list(further)
        self._channels = _BUILT_IN | {channel.name: channel for channel in self.further}

    def __getitem__(self, name: str) -> Channel:
        return self._channels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._channels)

    def __len__(self) -> int:
        return len(self._channels)

    def find(self, typed: str) -> Channel:
        """In any letter case."""
        if name := spelt_as(typed, self._channels):
            return self._channels[name]
        if typed.startswith(OF_THE_LOG):
            raise InputError(
                f"the log gives no {typed.removeprefix(OF_THE_LOG)} to compare with. "
                "A run without this metric says how the log's columns were read."
            )
        if not is_measurement(typed):
            raise InputError(f"there is no channel {typed}. {nearest(typed, self)}")
        measured = [channel.name for channel in self.further if channel.role == Role.MEASUREMENT]
        remedy = nearest(typed, measured) if measured else "This run's controller declares no measurements."
        raise InputError(f"there is no channel {typed}. {remedy}")


def of_the_log(name: str, column: int) -> Channel:
    meaning = f"{name} as the logged drive has it"
    return replace(_BUILT_IN[name], name=OF_THE_LOG + name, column=column, meaning=meaning)


def compared_with_log(further: Iterable[Channel]) -> list[str]:
    """The built-in channels that a logged drive has measured."""
    names = (each.name.removeprefix(OF_THE_LOG) for each in further if each.name.startswith(OF_THE_LOG))
    return [name for name in names if name in CHANNELS]


def is_measurement(name: str) -> bool:
    return name.lower().startswith(MEASURED)


def logged_name(name: str) -> str:
    bus, colon, rest = name.rpartition(":")
    return bus + colon + LOGGED + rest


def unlogged_name(name: str) -> str:
    bus, colon, rest = name.rpartition(":")
    return bus + colon + rest[len(LOGGED) * rest.lower().startswith(LOGGED) :]


def is_signal(name: str) -> bool:
    """Whether it is written as MESSAGE.SIGNAL, as a measurement is too."""
    return "." in name


def known_channel(name: str) -> str:
    """As far as a file alone can tell: signals and measurements are looked up when the run is built."""
    if name.count(".") == 1:
        return name
    if name.lower().removeprefix(OF_THE_LOG) not in CHANNELS:
        raise ValueError(
            f"there is no channel {name}. A DBC's signal is MESSAGE.SIGNAL. {nearest(name, CHANNELS)}"
        )
    return name.lower()


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """`*` and `?` stand for any text and any character. Letter case does not matter, nor a bus left out."""
    shown, fits = str if ":" in pattern else without_bus, re.compile(fnmatch.translate(pattern.lower())).match
    start = re.split(r"[*?[]", pattern.lower())[0]  # a quick first test, as a DBC may have thousands of names
    return [name for name in names if start in name.lower() and fits(shown(name).lower())]
