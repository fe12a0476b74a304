"""When each fault of a run was in force, and which signals it spoilt."""

import math
from collections.abc import Iterable, Iterator

from hil.bus.layout import Layout
from hil.channels import is_signal
from hil.quantities import SENSORS, TICK_S
from hil.recording.summary import FaultSpan
from hil.scenarios.action_file import Taken
from hil.scenarios.actions import controls_of
from hil.scenarios.build import Setup
from hil.scenarios.scenario import IGNITION
from hil.sim.actions import FIRST_FAULT
from hil.sim.faults import FRAME, WHEEL_KINDS, Injector


def fault_spans(setup: Setup, actions: Iterable[Taken]) -> list[FaultSpan]:
    layout = setup.layout
    scripted = [
        FaultSpan(
            kind=fault.kind,
            target=fault.target,
            amount=fault.amount if isinstance(fault.amount, float) else None,
            start_s=injector.started_s,
            end_s=injector.started_s + injector.for_s,
            channels=_spoilt(fault.kind, fault.target, injector, layout),
        )
        for fault, injector in zip(setup.scenario.faults, setup.sim.faults, strict=False)
        if math.isfinite(injector.started_s)
    ]
    carried = {name: _carried(name, layout) for name in setup.scenario.stimuli if name != IGNITION}
    stimuli = [
        FaultSpan(kind="stimulus", target=name, start_s=0, channels=channels)
        for name, channels in carried.items()
        if SENSORS[IGNITION].channel not in channels
    ]
    return [*scripted, *stimuli, *_switched(setup, actions)]


def _switched(setup: Setup, actions: Iterable[Taken]) -> Iterator[FaultSpan]:
    """Those that were switched by hand."""
    lasting: dict[int, FaultSpan] = {}
    for step, number, value in actions:
        if number in lasting:
            yield lasting.pop(number).model_copy(update={"end_s": step * TICK_S})
        if number >= FIRST_FAULT and value:
            kind, _, target = controls_of(setup.scenario, setup.layout)[number].name.partition(" on ")
            channels = _spoilt(kind, target, setup.sim.inbox.switches[number - FIRST_FAULT], setup.layout)
            lasting[number] = FaultSpan(
                kind=kind, target=target, amount=value, start_s=step * TICK_S, channels=channels
            )
    yield from lasting.values()


def _spoilt(kind: str, target: str, injector: Injector, layout: Layout) -> list[str]:
    if kind in WHEEL_KINDS:
        return []
    return _carried(layout.messages[injector.index].name if injector.effect == FRAME else target, layout)


def _carried(name: str, layout: Layout) -> list[str]:
    """The built-in channels that depend on that quantity, message or signal."""
    names = {name, name.lower()}
    if is_signal(name):
        signal, message = layout.channels.find(name).name, layout.messages[layout.message_index(name)]
        names = {message.name if signal.partition(".")[2] in message.guards else signal}
        names |= {sensor for sensor, quality, _ in layout.qualities if quality.name == signal}
    found = (b for b in layout.bindings if names & {b.name, b.message.name, b.quantity.name})
    return list(dict.fromkeys(binding.quantity.channel for binding in found))
