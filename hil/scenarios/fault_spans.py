"""When each fault of a run was in force, and which signals it spoilt."""

import math

from hil.bus.layout import Layout
from hil.bus.message import INVALID_VALUE
from hil.quantities import SENSORS
from hil.recording.summary import FaultSpan
from hil.scenarios.build import Setup
from hil.sim.faults import FRAME, Injector


def fault_spans(setup: Setup) -> list[FaultSpan]:
    return [
        FaultSpan(
            kind=fault.kind,
            target=fault.target,
            amount=fault.amount,
            start_s=injector.started_s,
            end_s=injector.started_s + injector.for_s,
            channels=_spoilt(injector, setup.layout),
        )
        for fault, injector in zip(setup.scenario.faults, setup.sim.faults, strict=False)
        if math.isfinite(injector.started_s)
    ]


def _spoilt(injector: Injector, layout: Layout) -> list[str]:
    if injector.effect != FRAME:
        return [q.channel for q in SENSORS.values() if injector.effect < FRAME and q.column == injector.index]
    slots = int(injector.amount) if injector.frame_fault == INVALID_VALUE else -1
    carried = (binding.quantity for binding in layout.messages[injector.index].bindings)
    return list(dict.fromkeys(quantity.channel for quantity in carried if slots >> quantity.index & 1))
