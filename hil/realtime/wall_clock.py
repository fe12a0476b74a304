"""Wall-clock time: the bench ticks every millisecond, and whatever is on the bus answers."""

import contextlib
import dataclasses
import math
import signal
from time import perf_counter_ns
from typing import Any, Protocol

from hil.bus.adapters.adapter import Adapter, Wire
from hil.bus.adapters.buses import open_again, open_buses
from hil.bus.bus_settings import RigBuses
from hil.bus.layout import Layout
from hil.bus.port import port_report
from hil.ecu.node import Node
from hil.quantities import TICK_S
from hil.realtime.budget import LONGEST_STALL_TICKS, Pace, Stall
from hil.realtime.ecu_end import EcuEnd
from hil.realtime.ecu_watch import EcuWatch, answers
from hil.realtime.host import stop_requests
from hil.realtime.live_bus import LiveBus, names_by_id
from hil.realtime.paced_tick import Paced, catch_up, end_tick, linger, pack_due
from hil.recording.recording import RealTimeRecording, Recording
from hil.sim.tick import CONTROLLER_FAILED, NEVER_READY, RUNNING, Simulation

FLOODED_TICKS = 200
LOST_FRAMES_TO_STOP = 100
TICKS_PER_CHECK = 20
SEND_EARLY_NS = 15_000  # the adapter waits for the rest, or the calls on the way to it would add jitter
INTERRUPTED = "The run was interrupted"


@dataclasses.dataclass
class Driven:
    """What a clock has to say about a run."""

    invalidities: list[str] = dataclasses.field(default_factory=list)
    host: dict[str, Any] = dataclasses.field(default_factory=dict)
    counters: dict[str, int] = dataclasses.field(default_factory=dict)
    interrupted: bool = False
    stall: Stall | None = None  # that ended the run, so the record does not have it
    bitrates: dict[str, int] = dataclasses.field(default_factory=dict)  # by bus, of physical adapters
    data_bitrates: dict[str, int] = dataclasses.field(default_factory=dict)


class Caller(Protocol):
    """A test script, whose requests the loop answers once the tick's frames have gone."""

    def answer(self, is_over: bool) -> bool:
        """Whether it wants another tick. It may, even once the run is over."""


class RealTime:
    """The ECU is a built-in controller's node, whatever answers on the bus, or nobody."""

    recording = RealTimeRecording

    def __init__(self, bus: RigBuses, pace: Pace) -> None:
        self._live, self._pace = LiveBus(bus, pace.slowdown), pace

    def prepare(self, node: Node, layout: Layout, last: bool) -> None:
        """Refuses a run, if it must, before that has a folder. After the `last`, the bus is closed."""
        self._live.stays_alive = not last
        self._live.connect(layout, has_controller=bool(node.function))

    def drive(
        self, sim: Simulation, node: Node, layout: Layout, recording: Recording, caller: Caller | None = None
    ) -> Driven:
        with contextlib.ExitStack() as handles:
            if not self._live.stays_alive:
                handles.callback(self.close)
            if sim.has_playback:
                sim.playback.refill = 0
                handles.enter_context(sim.playback._references["feeder"].in_a_sidecar())
            wire = near = self._live.connect(layout, has_controller=bool(node.function))
            ecu = None
            if node.function:
                if self._live.settings.is_physical:  # a device has one handle, so the wire only gets a copy
                    near = handles.enter_context(open_buses(RigBuses(), layout))
                ecu = EcuEnd(node, handles.enter_context(open_again(near, layout)))
                ecu.adapter.claim(names_by_id(layout.messages[layout.from_controller]))
            return _Run(self._live, self._pace, sim, layout, recording, wire, near, ecu, caller).to_its_end()

    def close(self) -> None:
        self._live.close()


@dataclasses.dataclass
class _Run:
    live: LiveBus
    pace: Pace
    sim: Simulation
    layout: Layout
    recording: Recording
    wire: Wire
    near: Wire  # where the commands come from
    ecu: EcuEnd | None
    caller: Caller | None
    awaits_ecu: bool = False  # as it was at the last check
    flooded_from: int = FLOODED_TICKS
    watch: EcuWatch | None = None  # of an external ECU
    stall: Stall | None = None

    def to_its_end(self) -> Driven:
        sim, wire = self.sim, self.wire
        speeds = (m for m in self.layout.messages for b in m.bindings if b.quantity.wheel)
        paced = Paced(
            sim=sim,
            buffer=self.recording.buffer,
            inbox=self.near.inbox,
            period_ns=self.live.pacer.period_ns,
            obeys=sim.has_ecu and len(sim.port.receiving) > 0,
            answers_at_once=bool(self.ecu),
            wheel_speed_key=next((message.key for message in speeds if message.direction == "send"), -1),
            wheel_speed_s=math.nan,
        )
        sim.awaits_ecu |= paced.obeys and not (self.ecu or sim.starts_off)
        self.awaits_ecu = sim.awaits_ecu
        self.watch = EcuWatch(sim, wire) if paced.obeys and not self.ecu else None
        catch_up(paced, 0, 0, 0, 0, 0)  # these load their machine code
        end_tick(paced, 0, 0)
        if self.caller:
            linger(paced, 0, 0)
        with stop_requests() as stops, self.live.driven_by(sim.port, self.layout) as grants:
            if grants.pinned_cpu is not None:
                self.recording.avoid_cpu(grants.pinned_cpu)
            for adapter in wire.adapters:
                adapter.start_counting()
            cause = self._tick_until_ended(paced, stops)
            if self.watch:
                self.watch.end()
            trouble, lost = dataclasses.replace(wire.trouble), list(map(_lost, wire.adapters))
            self._linger(paced)
        causes = [trouble.failure, trouble.clash, *lost, cause]
        counters = {name: count for name, count in vars(trouble).items() if isinstance(count, int)}
        physical = {self.layout.bus_names[a.number]: a for a in wire.adapters if a.settings.is_physical}
        return Driven(
            invalidities=list(filter(None, causes)),
            host=dataclasses.asdict(grants),
            counters=counters,
            interrupted=bool(stops),
            stall=self.stall,
            bitrates={name: adapter.rates.bitrate for name, adapter in physical.items()},
            data_bitrates={
                name: adapter.rates.data_bitrate for name, adapter in physical.items() if adapter.fd
            },
        )

    def _tick_until_ended(self, paced: Paced, stops: list[signal.Signals]) -> str | None:
        sim, pacer, ecu = self.sim, self.live.pacer, self.ecu
        next_check = 0
        while not stops:
            deadline_ns = pacer.deadline_ns
            woke_ns = pacer.wait(SEND_EARLY_NS)
            sent_ns = self.wire.send(woke_ns)
            steps = pacer.steps_due(woke_ns)
            if steps > LONGEST_STALL_TICKS:
                self.stall = Stall(steps - 1, woke_ns - deadline_ns, has_controller=bool(ecu))
                return self.stall.reason
            if self.caller and not self.caller.answer(False):
                return None
            while ecu and steps > 1 and sim.status == RUNNING:  # it gets every tick, so it sees no stall
                self._exchange(paced, 1, deadline_ns, woke_ns, sent_ns, is_overtaken=True)
                steps, deadline_ns, woke_ns = steps - 1, deadline_ns + pacer.period_ns, perf_counter_ns()
                sent_ns = self.wire.send()
            if sim.status == RUNNING:
                self._exchange(paced, steps, deadline_ns, woke_ns, sent_ns)
            if sim.status != RUNNING:
                return self._await_ecu() if sim.status == NEVER_READY else None
            tick = sim.tick
            if not (self.near.backlog and paced.obeys):
                self.flooded_from = tick + FLOODED_TICKS
            if tick >= next_check or self.awaits_ecu:
                next_check = tick + TICKS_PER_CHECK
                if (cause := self._reason_to_stop()) is not None:
                    return cause
        return f"{INTERRUPTED} by {stops[0].name}."

    def _exchange(
        self,
        paced: Paced,
        steps: int,
        deadline_ns: int,
        woke_ns: int,
        sent_ns: int,
        is_overtaken: bool = False,
    ) -> None:
        """A tick, from its send on. A bus that only gets a copy gets no frames of a late tick."""
        sim, port, wire, near = self.sim, self.sim.port, self.wire, self.near
        if copied := near is not wire:
            wire.receive()
            near.send()
        if self.ecu and not self.ecu.step(sim.tick):
            sim.status = CONTROLLER_FAILED
            return
        received = near.drain()
        woke_ns, sent_ns, drained_ns = (t - deadline_ns for t in (woke_ns, sent_ns, perf_counter_ns()))
        catch_up(paced, received, steps, woke_ns, sent_ns, drained_ns)
        outgoing = pack_due(port, sim.tick)
        near.load(port.outbox, outgoing)
        if copied and not is_overtaken:
            wire.load(port.outbox, outgoing)
        end_tick(paced, woke_ns, perf_counter_ns() - deadline_ns)

    def _linger(self, paced: Paced) -> None:
        sim, pacer, wire, near = self.sim, self.live.pacer, self.wire, self.near
        while self.caller and not (wire.trouble.failure or wire.trouble.clash) and self.caller.answer(True):
            steps = pacer.steps_due(pacer.wait())
            near.send()
            if self.ecu:
                self.ecu.step(sim.tick)
            linger(paced, near.drain(), steps)
            near.load(sim.port.outbox, pack_due(sim.port, sim.tick))

    def _reason_to_stop(self) -> str | None:
        """An empty reason is one that the adapter or the recording gives by itself."""
        if self.watch:
            self.watch.review()
        sim, trouble = self.sim, self.wire.trouble
        if trouble.failure or trouble.clash or self.recording.failure:
            return ""
        if self.ecu and self.ecu.adapter.trouble.clash:
            return f"{self.ecu.adapter.trouble.clash} If it is the ECU under test, use --controller external."
        if sim.tick >= self.flooded_from:
            where = "".join(f" on bus {a.label}" for a in self.near.adapters if a.backlog and a.label)
            return (
                f"Frames arrived{where} faster than the bench can read them, so commands were stale. "
                "Find the node that floods the bus."
            )
        if self.awaits_ecu:
            return self._await_ecu()
        return "" if trouble.lost_frames >= LOST_FRAMES_TO_STOP else None

    def _await_ecu(self) -> str | None:
        sim, dog, timeout_s = self.sim, self.sim.watchdog, self.pace.ready_timeout_s
        self.awaits_ecu = sim.awaits_ecu
        if sim.awaits_ecu and sim.tick * TICK_S >= timeout_s and not dog.ready_ticks:
            why = "It answers, but ecu_ready stays 0." if answers(sim) else self._why_no_command()
            return f"The ECU was not ready within {timeout_s:g} s. {why}"
        return None

    def _why_no_command(self) -> str:
        report = port_report(self.sim.port, self.layout)
        if self.live.settings.is_private:
            return "No ECU can reach a private virtual bus. Name a bus with --interface and --channel."
        if not report["frames_received"] + report["foreign_frames"] - self.wire.trouble.error_frames:
            return f"Nothing was heard on {self.wire.name}. Check its power, the wiring and the bitrate."
        heard = {m.name: report["messages"][m.name] for m in self.layout.messages[self.layout.from_ecu]}
        found = [
            f"{name}: " + ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in counts.items())
            for name, counts in heard.items()
        ]
        found += [f"{name}: {count} fault codes" for name, count in report["fault_codes"].items()]
        return (
            f"No steady, valid command came ({'; '.join(found)}; {report['foreign_frames']} other frames). "
            "Check the signal map against the ECU with `hil check`."
        )


def _lost(adapter: Adapter) -> str:
    if not (trouble := adapter.trouble).lost_frames:
        return ""
    where = f" on bus {adapter.label}" * bool(adapter.label)
    return (
        f"{trouble.lost_frames} frames could not be sent{where} ({trouble.send_error}). That happens when "
        "no node acknowledges them: check the ECU's power, the bitrate and the termination."
    )
