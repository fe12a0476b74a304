"""The adapters of a map's buses, which a paced loop uses as it would use one."""

import contextlib
from collections.abc import Mapping, Sequence
from time import perf_counter_ns

import can

from hil.bus.adapters.adapter import Adapter, Trouble, Wire
from hil.bus.bus_settings import BusSettings, RigBuses, check_adapters
from hil.bus.frame import FD, Frame
from hil.bus.layout import Layout
from hil.jit import Table

SLOTS_NS = 50_000  # from the first bus's turn to send until the last one's


class Adapters(Wire):
    def __init__(self, adapters: Sequence[Adapter]) -> None:
        self.adapters = adapters
        self.name = " and ".join(adapter.name for adapter in adapters)
        self.inbox = Table(Frame, sum(len(adapter.inbox) for adapter in adapters))
        self.backlog = False
        is_physical = any(adapter.settings.is_physical for adapter in adapters)
        self._slot_ns = SLOTS_NS // (len(adapters) - 1) * is_physical

    @property
    def trouble(self) -> Trouble:
        """The sum of the counts, and the first failure and clash."""
        whole = Trouble()
        for trouble in (adapter.trouble for adapter in self.adapters):
            whole.lost_frames += trouble.lost_frames
            whole.error_frames += trouble.error_frames
            whole.garbled_frames += trouble.garbled_frames
            whole.clash, whole.failure = whole.clash or trouble.clash, whole.failure or trouble.failure
        return whole

    def close(self) -> None:
        for adapter in self.adapters:
            adapter.close()

    def load(self, frames: Table[Frame], count: int) -> None:
        for adapter in self.adapters:
            adapter.load(frames, count)

    def send(self, at_ns: int = 0) -> int:
        """Each bus has its own slot, or it would inherit the jitter of the driver before it."""
        start_ns, latest_ns = max(at_ns, perf_counter_ns()), 0
        for adapter in self.adapters:
            offset_ns = adapter.number * self._slot_ns
            latest_ns = max(latest_ns, adapter.send(start_ns + offset_ns) - offset_ns)
        return latest_ns

    def receive(self) -> list[can.Message]:
        messages = [message for adapter in self.adapters for message in adapter.receive()]
        self.backlog = any(adapter.backlog for adapter in self.adapters)
        return messages


def open_buses(given: RigBuses, layout: Layout) -> Wire:
    return _open(given.for_each(layout.bus_names, layout.rates), layout)


def open_again(wire: Wire, layout: Layout) -> Wire:
    """Another handle on the same virtual buses."""
    return _open({name: a.settings for name, a in zip(layout.bus_names, wire.adapters, strict=True)}, layout)


def _open(buses: Mapping[str, BusSettings], layout: Layout) -> Wire:
    check_adapters(buses)
    with contextlib.ExitStack() as on_refusal:
        adapters = []
        for number, (name, bus) in enumerate(buses.items()):
            fd = any(message.flags & FD for message in layout.messages if message.bus == number)
            adapter = Adapter(bus, fd=fd, number=number, label=name if len(buses) > 1 else "")
            adapters.append(on_refusal.enter_context(adapter))
        on_refusal.pop_all()
    return Adapters(adapters) if adapters[1:] else adapters[0]
