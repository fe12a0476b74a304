"""When each fault of a run was in force, and which signals it affected."""

import math
from collections.abc import Iterable, Iterator

from hil.bus.layout import Layout
from hil.bus.plan import MessagePlan
from hil.channels import is_signal
from hil.quantities import SENSORS, TICK_S
from hil.recording.summary import FaultSpan
from hil.scenarios.action_file import Taken
from hil.scenarios.actions import controls_of, signals_set
from hil.scenarios.build import Setup
from hil.scenarios.scenario import IGNITION
from hil.sim.actions import FIRST_FAULT
from hil.sim.faults import FRAME, FRAME_KINDS, WHEEL_KINDS, Injector


def fault_spans(setup: Setup, actions: Iterable[Taken]) -> list[FaultSpan]:
    return [*scripted_spans(setup), *_switched(setup, actions)]


def scripted_spans(setup: Setup) -> list[FaultSpan]:
    """Of the scenario's own faults."""
    return [
        span_of(setup, fault.kind, fault.target, fault.amount, injector, injector.started_s, injector.for_s)
        for fault, injector in zip(setup.scenario.faults, setup.sim.faults, strict=False)
        if math.isfinite(injector.started_s)
    ]


def stimulated(setup: Setup) -> list[str]:
    """The channels that stimuli or a script drive, other than the ignition."""
    driven = [*setup.scenario.stimuli]
    driven += signals_set(setup.sim, setup.scenario, setup.layout) if setup.scenario.scripted else ()
    names = (_spelt(name, "", setup.layout) for name in driven if name != IGNITION)
    groups = (_carried(name, setup.layout) for name in names)
    return [channel for group in groups if SENSORS[IGNITION].channel not in group for channel in group]


def _switched(setup: Setup, actions: Iterable[Taken]) -> Iterator[FaultSpan]:
    """Those that were switched by hand."""
    lasting: dict[int, FaultSpan] = {}
    controls = None  # most runs need none
    for step, number, value in actions:
        if number in lasting:
            yield lasting.pop(number).model_copy(update={"end_s": step * TICK_S})
        if number >= FIRST_FAULT and value:
            controls = controls or controls_of(setup.scenario, setup.layout)
            kind, _, target = controls[number].name.partition(" on ")
            injector = setup.sim.inbox.switches[number - FIRST_FAULT]
            lasting[number] = span_of(setup, kind, target, value, injector, step * TICK_S, math.inf)
    yield from lasting.values()


def span_of(
    setup: Setup, kind: str, target: str, amount: object, injector: Injector, start_s: float, for_s: float
) -> FaultSpan:
    layout, amount = setup.layout, amount if isinstance(amount, float) else None
    span = FaultSpan(kind=kind, target=target, amount=amount, start_s=start_s, end_s=start_s + for_s)
    if not (messages := struck_messages(layout, kind, target, injector)):
        return span
    delay_ms = setup.scenario.bus_delay_ms + ((amount or 0) if kind == "delayed" else 0)
    name = _spelt(target, kind, layout)
    is_a_part = is_signal(name) or any(binding.quantity.name == name for binding in layout.bindings)
    names = [name] if is_a_part and injector.effect != FRAME else [message.name for message in messages]
    channels = list(dict.fromkeys(channel for name in names for channel in _carried(name, layout)))
    lingers_ms = max(message.turn_ms for message in messages) + delay_ms
    is_of_the_sensor = injector.effect < FRAME and not injector.on_the_wire  # so it is in every copy
    spared = [] if is_of_the_sensor else _carried_elsewhere(channels, messages, layout)
    return span.model_copy(update={"channels": channels, "spared": spared, "lingers_s": lingers_ms / 1000})


def _carried_elsewhere(channels: list[str], messages: list[MessagePlan], layout: Layout) -> list[str]:
    struck = {message.name for message in messages}
    elsewhere = {b.quantity.channel for b in layout.bindings if b.message.name not in struck}
    return [channel for channel in channels if channel in elsewhere]


def struck_messages(layout: Layout, kind: str, target: str, injector: Injector) -> list[MessagePlan]:
    """A fault of the hardware has none."""
    if kind in WHEEL_KINDS:
        return []
    name, is_of_frames = _spelt(target, kind, layout), injector.effect == FRAME
    indices = (
        layout.fault_targets(name, injector.frame_fault) if is_of_frames else layout.message_indices(name)
    )
    return [layout.messages[index] for index in indices]


def _spelt(target: str, kind: str, layout: Layout) -> str:
    if is_signal(target):
        return layout.channels.find(target).name
    return target if kind in FRAME_KINDS else target.lower()


def _carried(name: str, layout: Layout) -> list[str]:
    """The channels that depend on that quantity, message or signal."""
    message = layout.messages[layout.message_index(name)]
    names = {message.name if name.partition(".")[2] in message.guards else name}
    names |= {sensor for sensor, quality, _ in layout.qualities if quality.name == name}
    bindings = [b for b in layout.bindings if names & {b.name, b.message.name, b.quantity.name}]
    names |= {binding.name for binding in bindings}
    named = (each.name for each in layout.named.values() if names & {each.name, each.message.name})
    return list(dict.fromkeys([*(binding.quantity.channel for binding in bindings), *named]))
