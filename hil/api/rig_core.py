"""A controller, a bus and a clock, and one attempt at a run on them: from its building to its verdict."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack

from hil.api.bus import bus_settings, layout_files
from hil.api.lockstep_clock import Lockstep
from hil.api.result import Result
from hil.api.rig_flags import named_options, rig_flags
from hil.api.summaries import channels_to_judge, channels_to_record, never_begun, provisional, scored
from hil.bus.load import bus_loads, check_load
from hil.diagnostics.a2l import A2l
from hil.ecu.controller import Controller
from hil.ecu.exit_guard import exit_is_invalid
from hil.ecu.loading import EXTERNAL, NONE, REFERENCE, load_controller
from hil.errors import InputError
from hil.options import File, RigOptions, check_keywords
from hil.quantities import TICK_S
from hil.realtime.budget import Pace
from hil.realtime.wall_clock import INTERRUPTED, Driven, RealTime
from hil.recording.recording import Recording
from hil.recording.summary import Event, Summary
from hil.reports.report import write_report
from hil.scenarios.actions import ended_by_hand, keep_actions, taken_actions
from hil.scenarios.build import Builder, Setup, without_controller
from hil.scenarios.practice import untrained
from hil.scenarios.scenario import Scenario
from hil.scenarios.script import Script
from hil.scenarios.script_channels import within_reach
from hil.scenarios.series import variants
from hil.scenarios.source import ScenarioSource
from hil.settings import suggest, validate

if TYPE_CHECKING:
    from hil.live.view import LiveView

CLOCKS = ("realtime", "lockstep")


def has_code_in_files(options: Mapping[str, Any]) -> bool:
    """Whether another process can make the same rig from these options."""
    return all(isinstance(options.get(code), File | None) for code in ("controller", "checksum"))


class Order(NamedTuple):
    """What a rig is asked to run."""

    source: ScenarioSource
    out: Path | None
    log: bool
    suite: Path | None = None  # the folder above, whose reports share one copy of their script
    earlier: Sequence[str] = ()  # the folders of earlier attempts
    is_scripted: bool = False  # by the user
    holds: bool = False  # see `Script`


class Attempt(NamedTuple):
    setup: Setup
    recording: Recording
    script: Script | None
    drive: Callable[..., Driven]
    finish: Callable[[Driven], Result]


class RigCore:
    def __init__(self, **options: Unpack[RigOptions]) -> None:
        check_keywords(RigOptions, options)
        clock, controller = options.get("clock", "realtime"), options.get("controller")
        if clock.lower() not in CLOCKS:
            raise InputError(f"clock {clock}: there is no such clock. {suggest(clock, CLOCKS)}")
        self.bus = bus_settings(options)
        self._dbc, self._map, self._checksum = layout_files(options)

        self.controller: Controller | str | None = EXTERNAL if self.bus.is_physical else None
        if isinstance(controller, str) and controller.lower() in (NONE, EXTERNAL):
            self.controller = controller.lower()
        elif controller is not None:
            self.controller = load_controller(controller)
        self.clock_name = clock.lower()
        if self.clock_name == "lockstep" and self.controller == EXTERNAL:
            raise InputError(
                "An external ECU cannot run in lockstep. Use --clock realtime, or name its code."
            )
        if self.clock_name == "lockstep" and self.bus.is_physical:
            raise InputError("lockstep opens no bus, so it cannot use a real adapter. Use --clock realtime.")
        self.a2l = A2l(Path(a2l)) if (a2l := options.get("a2l")) else None
        name = self.controller.name if isinstance(self.controller, Controller) else self.controller
        self._named = named_options(options, name)
        self.named = {option: value for option, value in self._named.items() if value != REFERENCE}
        self._has_code_in_files = has_code_in_files(options)
        pace = {key: options.get(key.removesuffix("_s")) for key in Pace.model_fields}
        self._pace = validate(Pace, {key: value for key, value in pace.items() if value is not None}, "clock")
        self._clock = Lockstep() if self.clock_name == "lockstep" else RealTime(self.bus, self._pace)
        self._live: LiveView | None = None
        self._kept_builder: Builder | None = None
        self.interrupted = False
        self.keeps_bus = True  # otherwise it is closed as a run ends, before the files are written

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clock.close()

    @property
    def flags(self) -> list[str] | None:
        """The options that make this rig, apart from its clock. None if its code is a Python object."""
        checksum = {"checksum": str(self._checksum)} if self._checksum else {}
        return rig_flags(self._named | checksum, self.bus, self._pace) if self._has_code_in_files else None

    def builder(self) -> Builder:
        return Builder(self.controller, self._dbc, self._map, self._checksum, self.a2l)

    def keep_parts(self) -> None:
        """Later runs share their files and memory. Not in real time, where the bus outlives its run."""
        self._kept_builder = self.builder() if self.clock_name == "lockstep" else None

    def check(self, source: ScenarioSource, practises: bool = True) -> Setup:
        """Refuses now whatever a run of it would refuse later. Returns its first run."""
        first, *others = variants(source).values() or [source]
        setup = self._build(first.scenario, practises)
        for other in others:
            self._build(other.scenario, practises)
        return setup

    @exit_is_invalid()
    def _build(self, scenario: Scenario, practises: bool = True) -> Setup:
        if scenario.manual and not (self._live or scenario.hand_inputs):
            raise InputError(f"{scenario.name} is driven by hand. Give --live to `hil run`.")
        skill = None if practises else untrained(scenario, without_controller)
        setup = (self._kept_builder or self.builder()).build(scenario, skill)
        check_load(setup.layout, self.bus)
        if setup.replay and self._live:
            raise InputError("--live shows a car, and a bus log is played without one. Leave it out.")
        if setup.replay and self.bus.is_physical:
            setup.replay.check_fits_a_wire()
        return setup

    def _provisional(self, source: ScenarioSource, setup: Setup) -> Summary:
        controller = setup.controller
        name, files = (controller, ()) if isinstance(controller, str) else (controller.name, controller.files)
        config = {"clock": self.clock_name, "controller": name, **self.bus.model_dump(), "named": self.named}
        config |= self._pace.model_dump() if self.clock_name == "realtime" else {}
        a2l_files = self.a2l.files if self.a2l else []
        return provisional(source, setup, config, [*setup.layout.files, *files, *a2l_files])

    def begin(self, order: Order, has_script: bool = True) -> Attempt:
        source, narrow = order.source, None
        setup = self._build(source.scenario)
        if order.is_scripted:
            narrow, source = (
                {*setup.named, *(c.name for c in setup.channels.further)},
                within_reach(source, setup.layout.mapped),
            )
            setup = self._build(source.scenario)
        is_paced, layout, sim = self.clock_name == "realtime", setup.layout, setup.sim
        sim.watchdog.start_ticks = max(round(self._pace.ready_timeout_s / TICK_S), sim.watchdog.start_ticks)
        script = Script(setup, order.holds, pauses=not is_paced) if has_script else None
        summary, is_plain = self._provisional(source, setup), not (is_paced or script)
        channels = (
            channels_to_judge(setup) if is_plain and not order.log else channels_to_record(setup, is_paced)
        )
        rounded = setup.incidental if order.suite and order.log else set()
        self._clock.prepare(setup.node, layout, last=not (self.keeps_bus or order.suite))
        memory = self._live.memory() if self._live else None
        recording = self._clock.recording(
            order.out,
            channels,
            summary,
            log=order.log,
            is_alone=not (order.suite or narrow),
            memory=memory,
            monitored=setup.monitored if is_plain and not rounded else (),
            float32=rounded,
        )
        if self._live:
            self._live.show(setup, summary, recording)
        if not setup.scenario.end_when:
            recording.ticks = sim.last_step

        def finish(driven: Driven) -> Result:
            driven.invalidities += filter(None, [script.cause] if script else [])
            if self._live:
                self._live.end_run(driven, setup.scenario)
            if not script:
                return self._finish(order, summary, setup, recording, driven)
            as_run, judged = script.as_scenario(order.source, narrow)
            recording.keep_only(channels_to_record(judged, is_paced))
            noted = self._provisional(as_run, judged).replace(events=script.notes)
            return self._finish(order, noted, judged, recording, driven)

        drive = functools.partial(self._clock.drive, sim, setup.node, layout, recording)
        return Attempt(setup, recording, script, drive, finish)

    def _finish(
        self, order: Order, summary: Summary, setup: Setup, recording: Recording, driven: Driven
    ) -> Result:
        budget = self._pace.timing_budget if self.clock_name == "realtime" else None
        scenario, layout, sim, notes = setup.scenario, setup.layout, setup.sim, summary.events
        self.interrupted |= driven.interrupted
        actions = taken_actions(sim, scenario, layout, recording.folder)
        loads = {name: load.whole for name, load in bus_loads(layout, self.bus).items()}
        summary = scored(summary, setup, recording.record(), driven, budget, loads, actions)
        if order.earlier:
            text = f"This run was repeated, because of the host's timing in {', '.join(order.earlier)}"
            notes = [Event(time_s=0, text=text), *notes]
        events = sorted([*notes, *summary.events], key=lambda event: event.time_s)
        summary = summary.replace(earlier_attempts=list(order.earlier), events=events)
        if sim.has_inbox:
            summary = keep_actions(summary, sim, scenario, layout, recording.folder)
        interruptions = [cause for cause in driven.invalidities if cause.startswith(INTERRUPTED)]
        if not sim.step and (interruptions or driven.interrupted or ended_by_hand(sim)):
            summary = never_begun(summary, interruptions)
        report = functools.partial(write_report, suite=order.suite)
        return Result(recording.finish(summary, report), recording.folder)
