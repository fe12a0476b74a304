"""What the adapters are owed while an external ECU is off, and as it comes on."""

from hil.bus.adapters.adapter import Wire
from hil.sim.tick import Simulation
from hil.sim.watchdog import READY_TICKS

FRESH_TICKS = READY_TICKS * 3 // 4  # the ECU gets at least so many before a run, after the last stale frame


def answers(sim: Simulation) -> bool:
    """Whether every watched command is fresh."""
    return all(sim.watchdog.stamps[index] >= sim.plant.timed.fresh_from for index in sim.watchdog.watched)


class EcuWatch:
    """An ECU that is off acknowledges nothing, so frames are lost or pile up, and errors are normal."""

    def __init__(self, sim: Simulation, wire: Wire) -> None:
        self._sim, self._wire = sim, wire
        self._frames_heard = 0
        self._was_awaited, self._was_off = sim.awaits_ecu, sim.starts_off
        self._lost_while_on = [0] * len(wire.adapters)
        self._lost_while_off = [0] * len(wire.adapters)

    def review(self) -> None:
        """In each tick until the ECU is ready, and then at least every `QUIET_TICKS`."""
        sim, dog, adapters = self._sim, self._sim.watchdog, self._wire.adapters
        heard = int(sim.port.receiving.array["frames"].sum()) if sim.awaits_ecu else 0
        if heard > self._frames_heard or answers(sim):
            for adapter in adapters:  # it may only listen on some
                adapter.held_back.note_node()
                if sim.awaits_ecu and adapter.held_back.ticks:  # it has just come on
                    adapter.trouble.lost_frames = 0
                if sim.awaits_ecu or self._was_off:
                    adapter.drop_stale()
        elif sim.signals.health.ignition_off:  # or "ignition on" would wait behind all that came before it
            for adapter in adapters:
                adapter.drop_stale()
        self._frames_heard = heard
        if sim.awaits_ecu and any(adapter.held_back.ticks for adapter in adapters):
            dog.ready_ticks = min(dog.ready_ticks, READY_TICKS - FRESH_TICKS)
        if self._was_awaited and not sim.awaits_ecu:
            self._discount_error_frames()
            for adapter in adapters:
                adapter.start_counting()
        self._was_awaited = sim.awaits_ecu
        self._excuse_ignition_off()

    def end(self) -> None:
        """If the ECU never came on, nothing shows that it was on the bus at all."""
        self.review()
        self._discount_error_frames()
        if not self._sim.watchdog.heard_tick:
            for adapter in self._wire.adapters:
                adapter.trouble.lost_frames += self._lost_while_off[adapter.number]

    def _discount_error_frames(self) -> None:
        """The port takes them for another node's frames."""
        self._sim.port.foreign -= min(self._wire.trouble.error_frames, self._sim.port.foreign)

    def _excuse_ignition_off(self) -> None:
        is_off = self._sim.watchdog.off_tick >= self._sim.watchdog.heard_tick
        for adapter in self._wire.adapters:
            trouble, number = adapter.trouble, adapter.number
            if is_off or self._was_off:
                self._lost_while_off[number] += max(trouble.lost_frames - self._lost_while_on[number], 0)
                trouble.lost_frames = self._lost_while_on[number]
            elif not self._was_awaited:
                self._lost_while_on[number] = trouble.lost_frames
        self._was_off = is_off
