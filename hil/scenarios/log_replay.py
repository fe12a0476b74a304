"""Puts a bus log in the place of a simulation's car, and says afterwards how that went."""

import math
from collections.abc import Iterator

import numpy as np

from hil.bus.frame import BUS_SHIFT, FD, Frame
from hil.bus.layout import Layout
from hil.bus.log_file import Frames, keys_of
from hil.bus.plan import MessagePlan
from hil.bus.port import Port, Timeout, bench_port, port_report, unpack
from hil.channels import ChannelTable, unlogged_name
from hil.diagnostics.a2l import EXTENDED_ID, A2l
from hil.errors import InputError
from hil.jit import Struct, Table, entry
from hil.plant.timed_commands import NEVER
from hil.quantities import CHANNELS, COMMANDS, SENSORS, TICK_S, Role, new_signals
from hil.recording.feeder import Feeder
from hil.recording.summary import Event
from hil.scenarios.log_part import log_part
from hil.scenarios.log_selection import describe
from hil.scenarios.scenario import Scenario
from hil.sim.playback import Opening, Playback, Twin, is_off
from hil.sim.tick import Simulation

LONGEST_LAP_TICKS = 5000
LONGEST_ANCHOR_TICKS = 20
LEAST_GAP_TICKS = 100
LEAST_HOLE_TICKS = 10


class LogReplay:
    def __init__(
        self, scenario: Scenario, sim: Simulation, layout: Layout, channels: ChannelTable, a2l: A2l | None
    ) -> None:
        assert scenario.inputs and scenario.log
        xcp_ids = [each & ~EXTENDED_ID for each in (a2l.link.command_id, a2l.link.reply_id)] if a2l else []
        settings = scenario.log.model_copy(update={"leave_out": (*scenario.log.leave_out, *xcp_ids)})
        part = log_part(scenario.inputs, layout.mapped, settings, scenario.duration_s)
        self.part, self._layout, self.feeder = part, layout, Feeder(part.frames)
        self.feeder.fill()
        sent = layout.messages[layout.from_bench]
        sensed = [
            Timeout(slot=binding.quantity.column, ticks=round((message.timeout_s or 1e9) / TICK_S))
            for message in sent
            for binding in message.bindings
        ]
        twins = [
            Twin(column=channels[unlogged_name(each.name)].column, logged_column=each.column)
            for each in channels.further
            if each.role == Role.LOGGED
        ]
        shortest_ms = min((m.period_ms for m in sent if m.key in part.selection.played), default=0)
        self._playback = playback = Playback(
            ring=self.feeder.ring,
            frames=self.feeder.frames,
            count=part.frames.count,
            refill=self.feeder.refill,
            keys=Table(int, np.array(part.selection.played, np.int64)),
            logged=_listener(layout),
            watched=Table.of(int, self._watched()),
            twins=Table.of(Twin, twins),
            sensed=Table.of(Timeout, sensed),
            gap_ticks=LEAST_GAP_TICKS + 2 * shortest_ms,
            hole_ticks=LEAST_HOLE_TICKS + 2 * shortest_ms,
            scratch=Frame(),
        )
        playback._references["feeder"] = self.feeder
        sim.starts_off = self._starts_cold()
        sim.awaits_ecu &= not sim.starts_off
        self._plan_lead_in(sim.port)
        sim.signals.values.array[[timeout.slot for timeout in sensed]] = math.nan
        sim.signals.sensors.ignition = math.nan
        sim.watchdog.ignition_column, sim.watchdog.ignition_on = CHANNELS["ignition_off"].column, 0.0
        sim.has_playback, sim.playback, sim.last_step = True, playback, part.last_tick

    def _watched(self) -> list[int]:
        """The commands that show an ECU to be alive, as far as the log has their messages."""
        received = self._layout.messages[self._layout.from_ecu]
        commands = [
            b.quantity for plan in received if any(map(plan.has_key, self.part.keys)) for b in plan.bindings
        ]
        brakes = [quantity for quantity in commands if quantity.role == Role.BRAKE]
        return [quantity.column for quantity in brakes or commands]

    def _first(self, plan: MessagePlan) -> Frames:
        return self.part.opening[(keys_of(self.part.opening) ^ plan.key) & ~plan.free_bits == 0]

    def _starts_cold(self) -> bool:
        """Whether the log begins with the ignition off, or with an ECU that is not ready."""
        layout, port = self._layout.mapped, _listener(self._layout.mapped)
        port.receiving = port.messages
        port.values.array[:] = math.nan
        for plan in layout.messages:
            frames = self._first(plan)[: plan.turn_ms // plan.period_ms]
            in_time = frames[frames["time_s"] <= plan.turn_ms + LEAST_GAP_TICKS]
            _hear(_Heard(port=port, frames=Table(Frame, in_time)))
        ignition, ready = (port.values[each.column] for each in (SENSORS["ignition"], COMMANDS["ecu_ready"]))
        return bool(is_off(ignition) or ready < 0.5 or np.isnan(port.values.array[self._watched()]).any())

    def _plan_lead_in(self, port: Port) -> None:
        playback, layout, openings, cycles = self._playback, self._layout, [], []
        for plan, message in zip(layout.messages[layout.from_bench], port.sending, strict=True):
            if len(frames := self._first(plan)[: plan.turn_ms // plan.period_ms]):
                first_tick = int(frames["time_s"][0]) % message.period_ticks
                openings.append(Opening(message=message, frames=Table(Frame, frames), first_tick=first_tick))
                cycles.append(message.period_ticks * math.lcm(message.counter_max + 1, len(frames)))
        playback.openings = Table.of(Opening, openings)
        playback.anchor, playback.anchor_ticks, playback.clock = port.messages[0], 1, -1
        for plan in layout.messages[layout.from_controller]:
            is_longer = (
                plan.period_is_stated and playback.anchor_ticks < plan.period_ms <= LONGEST_ANCHOR_TICKS
            )
            if is_longer and len(frames := self._first(plan)):
                playback.anchor = port.messages[layout.message_index(plan.name)]
                playback.anchor_ticks, playback.anchor_tick = plan.period_ms, int(frames["time_s"][0])
                playback.clock = -1 - ((plan.phase_ms or 0) - 1 - playback.anchor_tick) % plan.period_ms
        playback.lap_ticks = max(playback.anchor_ticks, 2)
        # A counter that does not fit jumps between two laps, but never after the last.
        for cycle in sorted(cycles):
            if (ticks := math.lcm(playback.lap_ticks, cycle)) <= LONGEST_LAP_TICKS:
                playback.lap_ticks = ticks

    def check_fits_a_wire(self) -> None:
        """An adapter is opened for CAN FD only where the map needs that."""
        needed = {flags >> BUS_SHIFT for flags in self.part.played_flags if flags & FD}
        for bus in needed - {plan.bus for plan in self._layout.messages if plan.flags & FD}:
            raise InputError(
                f"The log has CAN FD frames for the bus {self._layout.bus_names[bus]}, and the map none. "
                "Add one of their messages to the map's rest_bus, or their ids to log.leave_out."
            )

    def incidents(self) -> Iterator[str]:
        if self._playback.has_run_dry:
            yield "The log's frames did not arrive in time from their temporary file. Check the disk."
        layout = self._layout
        counts = port_report(self._playback.logged, layout)["messages"]
        for plan in layout.messages[layout.from_ecu]:
            heard = counts[plan.name]
            for kind in ("bad_checksum", "short"):
                if plan.bindings and 2 * heard.get(kind, 0) > heard["frames"]:
                    yield (
                        f"The log's {plan.name} cannot be read ({kind.replace('_', ' ')}: {heard[kind]} of "
                        f"{heard['frames']} frames). Check that the DBC and the map belong to this log."
                    )
        if key := self._playback.clash:
            name = describe([key - 1], self._layout)
            yield f"The ECU sends {name}, which the log plays too. Add it to log.leave_out."

    @property
    def doubt(self) -> str:
        """A logger that lost frames and a bus that fell silent look the same."""
        if not (tick := self._playback.gap_tick):
            return ""
        return (
            f"The log has a gap after {(tick - 1) * TICK_S:.3f} s with the ignition on, so the failure may "
            "not be the ECU's. Play the parts before and after it, with --duration and log.from_s."
        )

    def lacks(self, name: str) -> bool:
        """Whether the log had no value for that answer."""
        return self._playback.logged.stamps[self._layout.channels[name].column] < 0

    def events(self) -> list[Event]:
        events = [Event(time_s=0, text=note) for note in self.part.selection.notes]
        if tick := self._playback.gap_tick:
            events.append(Event(time_s=(tick - 1) * TICK_S, text="The log's first gap with the ignition on"))
        return events


def _listener(layout: Layout) -> Port:
    return bench_port(layout, new_signals(layout.columns), new_signals(layout.columns, NEVER))


class _Heard(Struct):
    port: Port
    frames: Table[Frame]


@entry
def _hear(heard: _Heard) -> None:
    for frame in heard.frames:
        unpack(heard.port, frame, 0)
