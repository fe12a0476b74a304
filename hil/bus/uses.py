"""Adds to a map's layout the further signals that one run watches, drives, reads and writes."""

import functools
from collections import defaultdict
from typing import NamedTuple

from hil.bus.layout import Layout
from hil.bus.named import NamedSignal, all_matching, find_named
from hil.bus.plan import MessagePlan
from hil.bus.signal_map import MessageSettings
from hil.channels import MAX_FURTHER_CHANNELS
from hil.errors import InputError, located
from hil.settings import nearest, spelt_as


class Uses(NamedTuple):
    """Under the names that were typed."""

    watched: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()  # also watched
    stimulated: tuple[str, ...] = ()
    read: tuple[str, ...] = ()  # by the controller
    written: tuple[str, ...] = ()
    offered: tuple[str, ...] = ()  # written, if the DBC has that signal and the bench does not send it
    asked: tuple[MessagePlan, ...] = ()  # in no DBC: the ECU is asked to send them


@functools.lru_cache(maxsize=16)
def with_uses(mapped: Layout, uses: Uses) -> Layout:
    """A message that the map does not send is taken to be the ECU's."""
    dbc, plans = mapped.dbc, {message.name: message for message in mapped.messages}
    offered = [name for name in uses.offered if _is_the_ecus(mapped, name)]
    stimulated = [_one_way(mapped, "stimuli", name, is_sent=True) for name in uses.stimulated]
    read = [_one_way(mapped, "the controller reads", name, is_sent=True) for name in uses.read]
    written = [
        _one_way(mapped, "the controller writes", name, is_sent=False) for name in (*uses.written, *offered)
    ]
    watched = [find_named(dbc, name) for name in uses.watched]
    matched = [each for pattern in uses.patterns for each in all_matching(dbc, pattern)]
    for plan in uses.asked:
        if plans.setdefault(plan.name, plan) is not plan:
            raise InputError(f"the map has a message called {plan.name}, as measurements are. Rename it.")
        matched = [each for each in matched if each.message.frame_id != plan.can_id]  # a DBC may list it
        matched += [NamedSignal(plan.source, each) for each in plan.asked]
    named = {each.name: each for each in (*stimulated, *watched, *read, *written, *matched)}
    if not named:
        return mapped
    if len(named) > MAX_FURTHER_CHANNELS:
        raise InputError(
            f"it names {len(named):,} signals, and the limit is {MAX_FURTHER_CHANNELS:,}. Record fewer."
        )
    for name in (*uses.stimulated, *uses.watched, *uses.read, *uses.written, *offered):
        if not spelt_as(name, named):  # the run also names its namesake on another bus
            raise InputError(f"{name}: {nearest(name, named)}")
    _check_single_writers(mapped, written)

    keys = {plan.key: plan for plan in plans.values()}
    for name, message in {each.message.name: each.message for each in named.values()}.items():
        if name not in plans:
            with located(name):
                plan = MessagePlan(message, "receive", [], MessageSettings(), None, dbc.bus_of(name))
                plans[name] = plan
                if keys.setdefault(plan.key, plan) is not plan:
                    raise InputError(f"it has the same id as {keys[plan.key].name}. Use only one of them.")
    driven = defaultdict(list)
    for each in (*stimulated, *written):
        driven[each.message.name].append(each.signal.name)
    driven |= {each.message.name: driven[each.message.name] for each in read}
    messages = tuple(plan.driving(driven[name]) if name in driven else plan for name, plan in plans.items())
    outbound = {plan.name: plan for plan in messages if plan.direction != "receive"}
    for each in (*watched, *read):
        if (sender := outbound.get(each.message.name)) and not sender.sends(each.signal.name):
            raise InputError(
                f"the bench does not send the multiplexer page of {each.name}. "
                "Give that signal a stimulus, or a value in the map."
            )
    layout = Layout(
        dbc,
        mapped.rates,
        mapped.files[1],
        messages,
        mapped.qualities,
        mapped.wheel_radius_m,
        list(named.values()),
    )
    layout.mapped = mapped
    return layout


def _is_the_ecus(mapped: Layout, name: str) -> bool:
    try:
        return bool(_one_way(mapped, "", name, is_sent=False))
    except InputError:
        return False


def _one_way(mapped: Layout, use: str, name: str, is_sent: bool) -> NamedSignal:
    with located(use):
        named = find_named(mapped.dbc, name)
        message = named.message.name
        if is_sent == any(plan.name == message for plan in mapped.messages[mapped.from_bench]):
            return named
        if not is_sent:
            raise InputError(f"{named.name} is sent by the bench, and a message has one sender.")
        is_the_ecus = any(plan.name == message for plan in mapped.messages)
        remedy = (
            "The ECU sends it." if is_the_ecus else f"If it should, add {message} to rest_bus in the map."
        )
        raise InputError(f"the bench does not send {named.name}. {remedy}")


def _check_single_writers(mapped: Layout, written: list[NamedSignal]) -> None:
    commands = {
        f"{binding.message.name}.{signal.name}": binding.quantity.name
        for binding in mapped.bindings
        for signal in filter(None, (binding.signal, binding.sign))
    }
    names = [each.name for each in written]
    for name in names:
        if name in commands:
            raise InputError(
                f"the controller writes {name}, which carries {commands[name]}. Set that output instead."
            )
        if names.count(name) > 1:
            raise InputError(f"the controller writes {name} twice. Keep one.")
