"""The channels of a log replay: every answer has a twin from the log, and the car has none."""

import dataclasses
from collections.abc import Iterable

from hil.bus.layout import Layout
from hil.bus.named import all_matching
from hil.channels import Channel, logged_name
from hil.errors import InputError
from hil.quantities import CHANNELS, Role

OF_THE_CAR = {name for name, q in CHANNELS.items() if q.role in (Role.TRUTH, Role.DRIVER)} - {"time_s"}


def answers(mapped: Layout) -> list[str]:
    """The signals of the messages that the map receives, without counters and checksums."""
    return [
        each.name
        for message in mapped.messages[mapped.from_ecu]
        for each in all_matching(mapped.dbc, f"{message.name}.*")
        if each.signal.name not in message.guards
    ]


def twins(layout: Layout, names: Iterable[str], first_column: int) -> list[Channel]:
    """Of those among the names that the ECU sends."""
    found: list[Channel] = []
    for name in dict.fromkeys(layout.channels.find(typed).name for typed in names):
        channel, signal = layout.channels[name], layout.named[name].signal
        guards = layout.messages[layout.message_index(name)].guards
        if channel.role == Role.RECEIVED and not (signal.is_multiplexer or signal.name in guards):
            twin = dataclasses.replace(
                channel,
                name=logged_name(name),
                column=first_column + len(found),
                meaning="As the log has it",
                role=Role.LOGGED,
                carries="",
                resolution=0 if signal.is_float else abs(signal.scale),
            )
            found.append(twin)
    if not found:
        raise InputError(f"{layout.files[1]} receives nothing, so a log replay has nothing to judge.")
    return found


def check_open_loop(names: Iterable[str]) -> None:
    for name in sorted(OF_THE_CAR.intersection(names)):
        sensor = f"sensor_{name}"
        remedy = f"Use {sensor}" if sensor in CHANNELS else "Use sensor_ and command_ channels, or signals"
        raise InputError(f"a log is played without a car, so nothing can use {name}. {remedy}.")
