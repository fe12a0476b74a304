"""Which frames of a bus log are played, on which bus, and which are the ECU's own answers."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hil.bus.database import EXTENDED_ID
from hil.bus.frame import BUS_BITS, BUS_SHIFT, ERROR, EXTENDED, REMOTE
from hil.bus.layout import Layout
from hil.bus.log_file import BusLog
from hil.bus.message import key_of
from hil.errors import InputError
from hil.scenarios.log_settings import LogSettings
from hil.settings import nearest, spelt_as, suggest

_NO_NODE = {"Vector__XXX", "XXX"}
_MOST_LISTED = 12


class Selection(NamedTuple):
    buses: dict[int, int]  # by the log's channel
    played: list[int]  # keys, in rising order
    answers: list[int]
    notes: list[str]


def select(log: BusLog, layout: Layout, settings: LogSettings) -> Selection:
    buses = _buses(log, layout, dict(settings.channels))
    counts = {_on(key, buses[_bus(key)]): n for key, n in log.counts.items() if _bus(key) in buses}
    errors = sum(count for key, count in counts.items() if key >> 32 & ERROR)
    keys = sorted(key for key in counts if not key >> 32 & ERROR)
    sent, received = ({m.key for m in layout.messages[part]} for part in (layout.from_bench, layout.from_ecu))
    received.update(
        key for m in layout.messages[layout.from_ecu] if m.free_bits for key in keys if m.has_key(key)
    )
    if sent.isdisjoint(keys):
        raise _none_of_the_map(log, layout)
    listed, wanted = (set(_matching(keys, items, layout)) for items in (settings.leave_out, settings.play))
    if both := wanted & (received | listed):
        raise InputError(f"log.play: {describe(both, layout)} is the ECU's own, or in log.leave_out.")
    own = set(_of_the_same_node(keys, layout)) - sent - received - wanted - listed
    diagnostic = set(filter(_is_diagnostic, keys)) - sent - received - wanted - listed - own
    answers = received | own | listed
    lists = {
        "Not played, as the DBC names the ECU as their sender": own,
        "Not played, as they are diagnostic ids": diagnostic,
        "The map sends these, and the log lacks them": sent - {*keys},
    }
    notes = [f"{why}: {describe(which, layout)}" for why, which in lists.items() if which]
    notes += [f"The log has {errors:,} error frames, which cannot be played"] * bool(errors)
    played = [key for key in keys if key not in answers and key not in diagnostic]
    return Selection(buses, played, sorted(answers), notes)


def describe(keys: Iterable[int], layout: Layout) -> str:
    names = {message.key: message.name for message in layout.messages}
    words = [names.get(key) or f"{_id(key):#x}{layout.on_bus(_bus(key))}" for key in sorted(keys)]
    return ", ".join(words[:_MOST_LISTED]) + ", ..." * (len(words) > _MOST_LISTED)


def _id(key: int) -> int:
    return key & 0xFFFF_FFFF


def _bus(key: int) -> int:
    return key >> 32 + BUS_SHIFT


def _on(key: int, bus: int) -> int:
    return key & ~(BUS_BITS << 32) | bus << 32 + BUS_SHIFT


def _buses(log: BusLog, layout: Layout, given: dict[str, str]) -> dict[int, int]:
    """A bus that is not given takes the one channel that has its messages."""
    buses: dict[int, int] = {}

    def take(channel: int, bus: int) -> None:
        if buses.setdefault(channel, bus) != bus:
            raise InputError(
                f"log.channels: the channel {log.channels[channel]} fits two buses. Give each its own."
            )

    for name, typed in given.items():
        if not (known := spelt_as(typed, log.channels)):
            raise InputError(f"log.channels.{name}: it has no channel {typed}. {suggest('', log.channels)}")
        take(log.channels.index(known), layout.bus_number(name))
    for bus, name in enumerate(layout.bus_names):
        if bus in buses.values():
            continue
        keys = [message.key for message in layout.messages if message.bus == bus]
        found = {
            n: [_on(key, n) in log.counts for key in keys] for n in range(len(log.channels)) if n not in buses
        }
        some = [channel for channel, has in found.items() if any(has)]
        if len(fitting := [channel for channel in some if all(found[channel])] or some) > 1:
            names = [log.channels[channel] for channel in fitting]
            raise InputError(
                f"its channels {' and '.join(names)} each have messages of the bus {name}. "
                f"Choose one, as with --set log.channels.{name}={names[0]}"
            )
        for channel in fitting:
            take(channel, bus)
    return buses


def _none_of_the_map(log: BusLog, layout: Layout) -> InputError:
    sent = ", ".join(f"{m.name} ({m.can_id:#x})" for m in layout.messages[layout.from_bench][:_MOST_LISTED])
    return InputError(
        f"it has none of the messages that {layout.files[1].name} sends: {sent}. Its ids are "
        f"{describe({_on(key, 0) for key in log.counts}, layout)}. Check --map, --dbc and log.channels."
    )


def _key_in_the_dbc(layout: Layout, name: str) -> int:
    number = layout.dbc.names[name]
    flags = EXTENDED * (number >= EXTENDED_ID) | layout.dbc.bus_of(name) << BUS_SHIFT
    return key_of(number & ~EXTENDED_ID, flags)


def _matching(keys: list[int], items: Iterable[int | str], layout: Layout) -> Iterator[int]:
    for item in items:
        if isinstance(item, int):
            yield from (key for key in keys if _id(key) == item)
        elif name := spelt_as(item, layout.dbc.names):
            yield from {_key_in_the_dbc(layout, name)}.intersection(keys)
        else:
            raise InputError(
                f"log: {layout.dbc.path} has no message {item}. {nearest(item, layout.dbc.names)}"
            )


def _of_the_same_node(keys: list[int], layout: Layout) -> Iterator[int]:
    nodes = {node for message in layout.messages[layout.from_ecu] for node in message.source.senders}
    present = set(keys)
    for name in layout.dbc.names:
        if (key := _key_in_the_dbc(layout, name)) in present:
            with contextlib.suppress(InputError):  # a message that cannot be read names no sender
                if (nodes - _NO_NODE).intersection(layout.dbc.message(name).senders):
                    yield key


def _is_diagnostic(key: int) -> bool:
    """The ids of ISO 15765-4. A request that is played could reset the ECU, or write to it."""
    if key >> 32 & REMOTE:
        return False
    return _id(key) >> 16 in (0x18DA, 0x18DB) if key >> 32 & EXTENDED else 0x7DF <= _id(key) <= 0x7EF
