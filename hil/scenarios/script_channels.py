"""Which channels a script can read and set."""

import contextlib

from hil.bus.layout import Layout
from hil.bus.named import all_matching
from hil.bus.uses import Uses, with_uses
from hil.channels import Channel, is_signal
from hil.errors import InputError, located
from hil.quantities import CHANNELS, SENSORS, Commands, Role
from hil.scenarios.build import Setup
from hil.scenarios.log_channels import check_open_loop
from hil.scenarios.scenario import IGNITION
from hil.scenarios.source import ScenarioSource
from hil.settings import spelt_as

SIGNALS_IN_REACH = 500


def within_reach(source: ScenarioSource, mapped: Layout) -> ScenarioSource:
    """With every channel that a script may come to name: those of the map's messages first."""
    patterns, count = [], 0
    for name in dict.fromkeys([*(message.name for message in mapped.messages), *mapped.dbc.names_for("*")]):
        with contextlib.suppress(InputError):  # a message that cannot be decoded is refused once it is named
            more = len(list(all_matching(mapped.dbc, f"{name}.*")))
            if (count := count + more) > SIGNALS_IN_REACH:
                break
            patterns += [f"{name}.*"] * bool(more)
    usable = _usable(mapped, (), tuple(patterns))
    return source.changed({"scripted": True, "record": [*source.scenario.record, "*", *usable]})


def _usable(mapped: Layout, known: tuple[str, ...], patterns: tuple[str, ...]) -> tuple[str, ...]:
    """`known`, and the patterns that go with them. Nearly all do, so they are tried together first."""
    with contextlib.suppress(InputError):
        with_uses(mapped, Uses(patterns=known + patterns))
        return known + patterns
    if not (half := len(patterns) // 2):
        return known
    return _usable(mapped, _usable(mapped, known, patterns[:half]), patterns[half:])


def find_channel(setup: Setup, name: str) -> Channel:
    """Refuses one that has no value in this run."""
    check_open_loop([name.lower()] if setup.replay else ())
    if is_signal(name) and not spelt_as(name, setup.channels) and not name.lower().startswith("controller."):
        with_uses(setup.layout.mapped, Uses(watched=(name,)))
        raise InputError(
            f"{name} is beyond the first {SIGNALS_IN_REACH} signals of the DBC. "
            f'Name it as the run starts, with set={{"record": ["{name}"]}}.'
        )
    channel = setup.channels.find(name)
    quantity = CHANNELS.get(channel.name)
    if quantity and quantity.group is Commands and quantity not in setup.layout.received:
        raise InputError(f"{setup.layout.files[1]} does not receive {quantity.name}, so it has no value.")
    return channel


def signal_control(layout: Layout, channel: Channel, value: float | str) -> tuple[str, float]:
    """The control that sets it, and the value for that."""
    name = channel.name
    if channel.role == Role.MEASUREMENT:
        raise InputError(f"{name} is inside the controller, so it cannot be set.")
    with_uses(layout.mapped, Uses(stimulated=(name,)))  # refuses what the bench does not decide
    if not layout.messages[layout.message_index(name)].sends(name.partition(".")[2]):
        raise InputError(f"the bench does not send the multiplexer page of {name}. Give it a stimulus.")
    with located(name):
        number = float(channel.number(value))
    layout.named[name].check_fits(number, exactly=channel.steps)
    if channel.carries != SENSORS[IGNITION].channel:
        low, high = channel.fits or (number, number)
        return name, min(max(number, low), high)
    link = next(binding.link for binding in layout.bindings if binding.name == name)
    if number not in (link.offset, link.gain + link.offset):
        raise InputError(f"{name} carries the ignition, which is on or off. For other states, use stimuli.")
    return IGNITION, float(number != link.offset)
