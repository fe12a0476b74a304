"""The buses that real-time runs share. Between two runs they stay alive, with the car parked."""

import contextlib
import threading
from collections.abc import Iterable, Iterator

import numpy as np

from hil.bus.adapters.adapter import Wire
from hil.bus.adapters.buses import open_buses
from hil.bus.bus_settings import BusSettings, RigBuses
from hil.bus.layout import Layout
from hil.bus.plan import MessagePlan
from hil.bus.port import Port, bench_port, continue_counters
from hil.errors import InputError
from hil.quantities import TICK_S, new_signals
from hil.realtime.host import Grants, realtime_thread
from hil.realtime.paced_tick import pack_due
from hil.realtime.pacer import Pacer

PARKED_NS = 120_000_000  # the least after a run, on the wall clock
SLOW_PARKING_TICKS = 2000  # with a driver that is this far behind, the parking ends


def open_adapter(bus: RigBuses, layout: Layout, ours: Iterable[MessagePlan]) -> Wire:
    """The buses, on which nobody else sends `ours`."""
    with contextlib.ExitStack() as on_refusal:
        adapter = on_refusal.enter_context(open_buses(bus, layout))
        adapter.claim(names_by_id(ours))
        if not bus.is_private:
            adapter.listen_first()
        on_refusal.pop_all()
    return adapter


def names_by_id(messages: Iterable[MessagePlan]) -> dict[tuple[int, int, bool], str]:
    return {message.identity: message.name for message in messages}


class LiveBus:
    """Opens its bus for the first run, and keeps it until it is closed.

    Parked means that every quantity is zero: at rest, pedals released and ignition off. A thread sends that
    while no run has the bus, and it is the last that the ECU hears however a run ends.
    """

    def __init__(self, settings: RigBuses, slowdown: float) -> None:
        self.settings = settings
        self.pacer = Pacer(TICK_S * slowdown)
        self.stays_alive = True  # after the next run
        self._adapter: Wire | None = None
        self._buses: list[tuple[str, BusSettings]] = []  # as they were opened
        self._parked: Port | None = None
        self._parked_ticks = 0
        self._keeper: threading.Thread | None = None
        self._turn = threading.Lock()  # held by the thread that paces the bus
        self._idle = threading.Event()
        self._closed = False

    def close(self) -> None:
        self._closed = True
        self._idle.set()
        if self._keeper:
            self._keeper.join()
        if self._adapter:
            self._adapter.close()
        self._adapter = self._parked = self._keeper = None
        self._closed = False

    def connect(self, layout: Layout, has_controller: bool) -> Wire:
        """Opens the bus if need be, or refuses it. No real ECU may be on a wire beside a built-in one."""
        both_ends = has_controller and self.settings.is_physical
        ours = layout.messages[: (layout.from_controller if both_ends else layout.from_bench).stop]
        buses = list(self.settings.for_each(layout.bus_names, layout.rates).items())
        if self._adapter and buses != self._buses:
            raise InputError(
                f"{layout.files[1]}: its buses have changed while they were open. Use a new rig."
            )
        self._adapter, self._buses = self._adapter or open_adapter(self.settings, layout, ours), buses
        self._adapter.claim(names_by_id(ours))
        return self._adapter

    @contextlib.contextmanager
    def driven_by(self, port: Port, layout: Layout) -> Iterator[Grants]:
        """Hands the bus and the pacer to the calling thread, with no gap in frames or counters."""
        assert self._adapter
        pack_due(_parked_port(layout), 0)  # loads its machine code while nothing waits for it
        if self.stays_alive and not (self._keeper or self.settings.is_private):
            self._start_keeper()
        with realtime_thread() as grants, self._taking_turn():
            self.pacer.privileged = grants.realtime_priority
            if self._parked:
                _continue(port, self._parked)
            else:
                self._adapter.discard_waiting()
                self.pacer.restart()
            try:
                yield grants
            finally:
                if not self.settings.is_private:
                    self._parked, self._parked_ticks = _continue(_parked_port(layout), port), 0
                    mapped_ms = [m.sent_turn_ms for m in layout.messages if m.direction == "send"]
                    ticks = max([PARKED_NS // self.pacer.period_ns, *(ms + 1 for ms in mapped_ms)])
                    for tick in range(ticks):
                        if self._parked_ticks - tick < SLOW_PARKING_TICKS:
                            self._parked_tick()

    @contextlib.contextmanager
    def _taking_turn(self) -> Iterator[None]:
        self._idle.clear()
        with self._turn:
            try:
                yield
            finally:
                self._idle.set()

    def _start_keeper(self) -> None:
        favoured = threading.Event()

        def keep_alive() -> None:
            with realtime_thread(exclusive=False):
                favoured.set()
                while self._idle.wait() and not self._closed:
                    with self._turn:
                        self._parked_tick()

        self._keeper = threading.Thread(target=keep_alive, name="hil bus", daemon=True)
        self._keeper.start()
        favoured.wait()

    def _parked_tick(self) -> None:
        adapter, port = self._adapter, self._parked
        self._parked_ticks += self.pacer.steps_due(self.pacer.wait())
        if adapter and port and not adapter.trouble.clash:
            adapter.send()
            adapter.receive()
            adapter.load(port.outbox, pack_due(port, self._parked_ticks))


def _parked_port(layout: Layout) -> Port:
    layout = layout.mapped
    return bench_port(layout, new_signals(layout.columns), new_signals(layout.columns))


def _continue(port: Port, previous: Port) -> Port:
    """A new port, whose next tick is 1, takes the counters and rhythm of one with the same messages."""
    new, old = port.sending.array, previous.sending.array
    if np.array_equal(new["key"], old["key"]):
        continue_counters(port, previous)
        new["phase_ticks"] = (old["due_tick"] - previous.tick) % new["period_ticks"]
    return port
