"""A controller on its own handle of a python-can bus: beside the bench, or by itself."""

import contextlib
from collections.abc import Callable

from hil.bus.adapters.adapter import Wire
from hil.bus.bus_settings import RigBuses
from hil.bus.layout import Layout
from hil.ecu.exit_guard import exit_is_invalid
from hil.ecu.node import Node, failure
from hil.quantities import SENSORS, TICK_S
from hil.realtime.host import realtime_thread, stop_requests
from hil.realtime.live_bus import open_adapter
from hil.realtime.paced_tick import Listening, answer
from hil.realtime.pacer import Pacer

SLEEP_AFTER_TICKS = 1000


class EcuEnd:
    def __init__(self, node: Node, adapter: Wire) -> None:
        self.node, self.adapter = node, adapter
        self._listening = Listening(node=node, inbox=adapter.inbox)
        answer(self._listening, 0, 0, False)  # loads its machine code

    def step(self, tick: int, awake: bool = True) -> bool:
        """Reads, steps and answers. False once the controller has failed."""
        outgoing: int = answer(self._listening, self.adapter.drain(), tick, awake)
        if outgoing >= 0:  # with none too, since part of a burst may be waiting
            self.adapter.load(self.node.port.outbox, outgoing)
            self.adapter.send()
        return outgoing >= 0


@exit_is_invalid()
def serve(
    power_on: Callable[[], Node],
    bus: RigBuses,
    layout: Layout,
    slowdown: float,
    say: Callable[[str], None],
) -> str | None:
    """Acts as an ECU until Ctrl-C or SIGTERM, or returns why it could not go on.

    It is silent until it hears the bench with the ignition on, and starts afresh each time.
    Firmware has a board for that, which also keeps its memory.
    """
    node, awake, tick = power_on(), False, 0
    has_ignition = SENSORS["ignition"] in layout.sent
    with contextlib.ExitStack() as stack:
        adapter = stack.enter_context(open_adapter(bus, layout, layout.messages[layout.from_controller]))
        ecu = EcuEnd(node, adapter)
        stops = stack.enter_context(stop_requests())
        grants = stack.enter_context(realtime_thread(exclusive=False))
        adapter.discard_waiting()
        say(f"Waiting for the bench on {adapter.name}. Ctrl-C stops.")
        pacer = Pacer(TICK_S * slowdown, privileged=grants.realtime_priority)
        while not (stops or adapter.trouble.failure or adapter.trouble.clash):
            tick += pacer.steps_due(pacer.wait())
            if not ecu.step(tick, awake or node.is_firmware):
                return failure(ecu.node)
            heard = tick - ecu.node.port.stamps.array.max() < SLEEP_AFTER_TICKS
            if awake != (heard and (ecu.node.heard.ignition > 0.5 or not has_ignition)):
                awake = not awake
                if awake and not node.is_firmware:
                    ecu = EcuEnd(_having_heard(power_on(), ecu.node), adapter)
                say("Running." if awake else "Asleep.")
    return adapter.trouble.failure or adapter.trouble.clash or None


def _having_heard(node: Node, listener: Node) -> Node:
    node.port.values.array[:] = listener.port.values.array
    node.port.stamps.array[:] = listener.port.stamps.array
    return node
