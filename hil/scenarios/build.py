"""Turns a scenario into the memory that the tick works on."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hil.bus.layout import Layout
from hil.bus.loading import BUILT_IN_MAPS, load_layout
from hil.bus.port import Port, bench_port, port_report, set_bus_delay
from hil.channels import OF_THE_LOG, Channel, ChannelTable, is_measurement
from hil.diagnostics.a2l import A2l
from hil.ecu.controller import Controller, FurtherSignals
from hil.ecu.firmware import Firmware
from hil.ecu.loading import EXTERNAL, NONE, REFERENCE, load_controller
from hil.ecu.node import Node, new_node, start_node
from hil.errors import InputError, located
from hil.jit import Table
from hil.jit.reuse import PartCache
from hil.plant.plant import build_plant
from hil.plant.road import build_road
from hil.plant.sensors import build_sensing
from hil.plant.timed_commands import NEVER, TimedCommands, new_timed_commands
from hil.plant.tire_choice import check_tires
from hil.quantities import CHANNELS, PARTS, TICK_S, Derived, Role, Sensors, Signals, Truth, new_signals
from hil.recording.record import Record
from hil.scenarios.actions import fit_inbox
from hil.scenarios.drive_pace import found_pedals
from hil.scenarios.driving import build_driver, build_track
from hil.scenarios.inputs import last_step, logged_drive
from hil.scenarios.log_replay import LogReplay
from hil.scenarios.practice import Skill, practise
from hil.scenarios.scenario import Scenario
from hil.scenarios.stimuli import Stimuli
from hil.scenarios.wiring import wire
from hil.sim.driver import Track
from hil.sim.lockstep import NOBODY, run_ticks
from hil.sim.ring_buffer import THINNED_ROWS, BufferShape, RingBuffer, ring_buffer
from hil.sim.tick import RUNNING, Simulation
from hil.sim.watchdog import DEAD_TICKS, Watchdog, build_watchdog
from hil.tire.tire import build_tires
from hil.units import KPH
from hil.verdicts.judge import Judge
from hil.verdicts.monitors.sample import sampled_channels

_NO_FURTHER = FurtherSignals()
TICKS_PER_CALL = 100_000  # Ctrl-C is noticed only between calls
_CAR_ALONE: dict[str, Any] = {
    **{"hand_inputs": None, "command_timeout_ms": DEAD_TICKS, "controller": {}, "stimuli": {}},
    **dict.fromkeys(["record", "metrics", "criteria", "expectations", "plots"], ()),
}
_VALVES = {"inlet_valve", "outlet_valve"}
_COMMANDS_OF_MODE = {"valve": _VALVES, "torque": {"brake_torque_nm"}}  # pressure is the default


@dataclass
class Setup:
    """All that one run consists of."""

    scenario: Scenario
    layout: Layout
    channels: ChannelTable
    named: set[str]  # the channels that the scenario or the map asks for
    controller: Controller | str
    node: Node
    sim: Simulation
    judge: Judge
    stimuli: Stimuli
    replay: LogReplay | None = None

    @functools.cached_property
    def on_bus(self) -> list[str]:
        """The channels that a controller reads and writes. Without one, or a car, there are none."""
        is_closed = self.controller != NONE and not self.replay
        quantities = (*self.layout.sent, *self.layout.received) if is_closed else ()
        return [quantity.channel for quantity in quantities]

    @property
    def monitored(self) -> list[str]:
        """The channels of which the monitors read one row in `THINNED_ROWS`."""
        return sampled_channels(self.scenario.vehicle) if self.on_bus else []

    @property
    def incidental(self) -> set[str]:
        """The channels that the model works out, and that the scenario neither names nor judges."""
        computed = {name for name, q in CHANNELS.items() if q.group in (Truth, Sensors, *PARTS.values())}
        return computed - {*self.named, *self.judge.channels}

    @property
    def needs_further(self) -> bool:
        """Whether the tick has further channels to fill, apart from a controller's measurements."""
        has_signals = any(channel.role != Role.MEASUREMENT for channel in self.channels.further)
        return bool(has_signals or self.sim.derives or self.scenario.stimuli or self.scenario.scripted)

    @functools.cached_property
    def bus_report(self) -> dict[str, Any]:
        """Read it once the run is over."""
        return port_report(self.sim.port, self.layout)


@dataclass
class Builder:
    """It reuses the memory of its last run, so it serves one run at a time, and reads each file once."""

    controller: Controller | str | None = NONE  # None stands for the scenario's usual one
    dbc: Path | None = None
    signal_map: Path | None = None
    checksum: Any = None
    a2l: A2l | None = None
    _reuse: PartCache = field(default_factory=PartCache, init=False)

    def build(self, scenario: Scenario, skill: Skill | None = None) -> Setup:
        """Refuses whatever does not fit together."""
        check_tires(scenario.vehicle, scenario.tire, scenario.rear_tire, scenario.speed_kph)
        reuse, car, mapped = self._reuse, scenario.geared_vehicle, self._layout(scenario)
        controller = self._controller(scenario, mapped)
        further = controller.further if isinstance(controller, Controller) else _NO_FURTHER
        keys = scenario.judging, scenario.record, scenario.stimuli, scenario.faults, scenario.end_when
        measured = logged_drive(scenario).measured(car.wheel_radius_m)
        with located(scenario.name):
            layout, channels, named, probes, stimuli, faults, end_when, judge = reuse(
                wire, mapped, further, self.a2l, *keys, bool(scenario.log), tuple(measured)
            )
        node, columns = NOBODY, max([layout.columns, *(each.column + 1 for each in channels.further)])
        if isinstance(controller, Controller):
            parameters = {} if self.a2l else scenario.controller  # XCP sets them
            node = start_node(reuse(new_node, controller, layout), car, parameters)
        signals, timed, port, watchdog, has_valves = reuse(
            _harness, layout, columns, controller != NONE, scenario.command_timeout_ms
        )
        watchdog.ignition_column, watchdog.ignition_on = stimuli.ignition_column, stimuli.ignition_on
        if scenario.bus_delay_ms:
            set_bus_delay(port, scenario.bus_delay_ms)
        plant = build_plant(
            car,
            reuse(build_tires, scenario.tire, scenario.rear_tire, car.rolling_resistance),
            build_road(scenario, car.wheel_radius_m, scenario.seed, reuse),
            signals,
            speed_mps=0.0 if scenario.drive_off else scenario.speed_kph * KPH,
            has_valves=has_valves,
            timed=timed,
            reuse=reuse,
        )
        sim = Simulation(
            signals=signals,
            plant=plant,
            sensing=build_sensing(scenario.sensors, signals.truth, scenario.seed),
            driver=build_driver(
                scenario,
                plant,
                skill or practise(scenario, without_controller),
                found_pedals(scenario, _alone),
                reuse,
            ),
            faults=faults,
            port=port,
            watchdog=watchdog,
            has_ecu=controller != NONE,
            awaits_ecu=node.is_firmware and bool(layout.received) and not stimuli.starts_off,
            entry_mps=scenario.speed_kph * KPH,
            end_when=end_when,
            end_after_ticks=round(scenario.end_after_s / TICK_S),
            last_step=last_step(scenario),
        )
        sim.derives = not named.isdisjoint(Derived.__annotations__)
        if sim.derives or channels.further or scenario.stimuli or scenario.scripted:
            sim.has_further = True
            sim.stimuli = stimuli.tracks
            sim.starts_off = stimuli.starts_off
            sim.probes = probes
            sim.probed = node.measured if len(probes) else Table(np.uint8, 0)
        if measured:
            tracks = (build_track(points, channels[OF_THE_LOG + n].column) for n, points in measured.items())
            sim.stimuli = Table.of(Track, [*stimuli.tracks, *tracks])
        if scenario.hand_inputs:
            fit_inbox(sim, scenario, layout)
        replay = LogReplay(scenario, sim, layout, channels, self.a2l) if scenario.log else None
        return Setup(scenario, layout, channels, named, controller, node, sim, judge, stimuli, replay)

    def run_in_memory(self, setup: Setup, channels: Sequence[str]) -> Record:
        """The record lasts until the next run."""
        sim, monitored = setup.sim, setup.monitored
        sim.has_further = setup.needs_further or self._reuse(_has_measurement, *channels, *setup.named)
        rows = sim.last_step + sim.end_after_ticks + 1
        buffer, thinned = self._reuse(_buffers, rows, setup.channels.further, tuple(channels), monitored)
        while run_ticks(sim, setup.node, buffer, TICKS_PER_CALL, thinned) == RUNNING:
            pass
        record = Record.of_rows(channels, buffer.all_rows())
        record.thinned = (lambda: [thinned.all_rows()]) if monitored else None
        return record

    def _layout(self, scenario: Scenario) -> Layout:
        signal_map = self.signal_map or BUILT_IN_MAPS[scenario.brake_mode]
        layout = self._reuse(
            load_layout, self.dbc, signal_map, scenario.vehicle.wheel_radius_m, self.checksum
        )
        self._reuse(_check_commands, layout, scenario.brake_mode, scenario.command_timeout_ms)
        for checksum in layout.user_checksums:
            checksum.failure = None  # that was another run's
        return layout

    def _controller(self, scenario: Scenario, layout: Layout) -> Controller | str:
        controller = self.controller
        if controller is None:
            controller = NONE if scenario.open_loop or not layout.received else load_controller(REFERENCE)
        if scenario.log and controller == NONE:
            raise InputError(
                f"{scenario.name}: a bus log needs an ECU to answer it. Name another --controller."
            )
        if self.a2l:
            if not (controller == EXTERNAL or isinstance(controller, Firmware)):
                raise InputError("--a2l needs an ECU that speaks XCP. Name its bus, or whole firmware.")
            self.a2l.check_ids(layout)
            self.a2l.check(scenario.controller)
        elif scenario.controller and not isinstance(controller, Controller):
            raise InputError(
                f"controller.{min(scenario.controller)}: controller {controller} takes no parameters."
                + " Name its A2L file with --a2l." * (controller == EXTERNAL)
            )
        return controller


def without_controller(scenario: Scenario, channels: Sequence[str], skill: Skill | None = None) -> Record:
    """A measurement of the car itself, which needs no ECU and so no wall clock."""
    builder = Builder()
    return builder.run_in_memory(builder.build(scenario.model_copy(update=_CAR_ALONE), skill), channels)


def _alone(scenario: Scenario) -> Simulation:
    return Builder().build(scenario.model_copy(update=_CAR_ALONE)).sim


def _has_measurement(*names: str) -> bool:
    return any(map(is_measurement, names))


def _buffers(rows: int, further: list[Channel], *names: Sequence[str]) -> tuple[RingBuffer, RingBuffer]:
    """For the channels to record, and for the monitors', which are many but need few rows."""
    table = ChannelTable(further)
    columns, monitored = ([table[name].column for name in each] for each in names)
    whole = ring_buffer(BufferShape(columns, rows))
    whole.by_column = True
    return whole, ring_buffer(BufferShape(monitored, rows // THINNED_ROWS + 1))


def _check_commands(layout: Layout, brake_mode: str, timeout_ms: int) -> None:
    fields = _COMMANDS_OF_MODE.get(brake_mode)
    if fields and not any(quantity.field in fields for quantity in layout.received):
        raise InputError(
            f"{layout.files[1]}: it receives no commands for brake_mode = {brake_mode}. "
            "A map decides the mode, so leave out one of the two."
        )
    for message in layout.messages[layout.from_ecu]:
        roles = {binding.quantity.role for binding in message.bindings}
        if message.period_ms >= timeout_ms and roles & {Role.BRAKE, Role.VALVE, Role.DRIVE}:
            raise InputError(
                f"{layout.files[1]}: {message.name} comes every {message.period_ms} ms, so its commands "
                "would time out. Shorten its period, or raise command_timeout_ms."
            )


class _Harness(NamedTuple):
    """What joins a car to the bus."""

    signals: Signals
    timed: TimedCommands
    port: Port
    watchdog: Watchdog
    has_valves: bool


def _harness(layout: Layout, columns: int, has_ecu: bool, timeout_ms: int) -> _Harness:
    signals, stamps = new_signals(columns), new_signals(columns, NEVER)
    timed = new_timed_commands(signals.commands, stamps.commands)
    for message in layout.messages[layout.from_ecu]:
        timed.periods_ms.words[[binding.quantity.index for binding in message.bindings]] = message.turn_ms
    return _Harness(
        signals,
        timed,
        bench_port(layout, signals, stamps),
        build_watchdog(timed, layout, has_ecu, timeout_ms),
        any(quantity.field in _VALVES for quantity in layout.received),
    )
