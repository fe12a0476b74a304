"""A rig: a controller, a bus and a clock, on which any number of scenarios run."""

import functools
import itertools
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from hil.api.bus import bus_settings, layout_files
from hil.api.lockstep_clock import Lockstep
from hil.api.result import Result
from hil.api.summaries import channels_to_record, provisional, scored
from hil.bus.load import DEFAULT_BITRATE, bus_load, check_load
from hil.ecu.controller import Controller
from hil.ecu.exit_guard import exit_is_invalid
from hil.ecu.loading import EXTERNAL, NONE, REFERENCE, load_controller
from hil.errors import InputError
from hil.options import File, RigOptions, check_keywords
from hil.realtime.budget import Pace, only_timing_spoilt
from hil.realtime.wall_clock import RealTime
from hil.recording.folder import claim_folder, folder_name, write_summary
from hil.recording.summary import ChildRun, Event, Summary, worst
from hil.reports.overview import finish_runs
from hil.reports.report import write_report
from hil.scenarios.actions import keep_actions, taken_actions
from hil.scenarios.build import Builder, Setup
from hil.scenarios.scenario import Scenario
from hil.scenarios.series import run_series, variants
from hil.scenarios.source import ScenarioSource, prepare
from hil.settings import suggest, validate

if TYPE_CHECKING:
    from hil.live.view import LiveView

CLOCKS = ("realtime", "lockstep")
SESSION_ATTEMPTS = 4  # of each run in a suite or under pytest


def fastest_clock(options: Mapping[str, Any]) -> str:
    """Lockstep, unless these options of a rig name hardware or an external ECU."""
    is_external = str(options.get("controller")).lower() == EXTERNAL
    return "realtime" if is_external or bus_settings(options).is_physical else "lockstep"


class Rig:
    """Use it in a `with` block: a real bus stays alive from the first run until the block ends."""

    def __init__(self, **options: Unpack[RigOptions]) -> None:
        check_keywords(RigOptions, options)
        clock, controller = options.get("clock", "realtime"), options.get("controller")
        if clock.lower() not in CLOCKS:
            raise InputError(f"clock {clock}: there is no such clock. {suggest(clock, CLOCKS)}")
        self.bus = bus_settings(options)
        self._bitrates = self.bus.bitrate or DEFAULT_BITRATE, self.bus.data_bitrate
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
            raise InputError(
                f"lockstep opens no bus, so it cannot use {self.bus.interface}. Use --clock realtime."
            )
        named = {"controller": getattr(self.controller, "name", self.controller)}
        named |= {key: options.get(key) for key in ("dbc", "map")}
        self.named = {option: str(value) for option, value in named.items() if value not in (None, REFERENCE)}
        pace = {key: options.get(key.removesuffix("_s")) for key in Pace.model_fields}
        self._pace = validate(Pace, {key: value for key, value in pace.items() if value is not None}, "clock")
        self._clock = Lockstep() if self.clock_name == "lockstep" else RealTime(self.bus, self._pace)
        self._live: LiveView | None = None
        self.interrupted = False
        self.attempts = 1  # at a run that only timing spoils
        self.keeps_bus = True  # otherwise it is closed as a run ends, before the files are written

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clock.close()

    def run(
        self,
        scenario: File = "abs-stop",
        *,
        vehicle: File | None = None,
        tire: File | None = None,
        inputs: File | None = None,
        parameters: File | Mapping[str, float] | None = None,
        faults: Sequence[Any] = (),
        set: Mapping[str, Any] | None = None,
        duration: float | None = None,
        seed: int | None = None,
        out: File | None = None,
        log: bool = True,
        live: bool | Callable[[str], object] = False,
    ) -> Result:
        """The options are those of `hil run`. `faults` are added to the scenario's own.

        `live` may be a function, such as `webbrowser.open`, which is given the page's address.
        """
        options = {"vehicle": vehicle, "tire": tire, "inputs": inputs, "duration_s": duration, "seed": seed}
        source = prepare(scenario, options, parameters, faults, set or {})
        self.interrupted = False
        if not live:
            return self.run_source(source, Path(out) if out else None, log)
        if self.clock_name == "lockstep":
            raise InputError("--live runs in real time, so it cannot use --clock lockstep. Leave one out.")
        from hil.live.view import LiveView

        try:
            with LiveView(live if callable(live) else None) as self._live:
                result = self.run_source(source, Path(out) if out else None, log)
                self._live.conclude(result.summary, result.folder)
                return result
        finally:
            self._live = None

    @exit_is_invalid()
    def run_source(
        self, source: ScenarioSource, out: Path | None, log: bool, suite: Path | None = None
    ) -> Result:
        """`suite` is the folder above, whose reports share one copy of their script."""
        self.check_named(source.repeats, source.label)
        return (self._run_series if source.scenario.is_series else self._run_once)(source, out, log, suite)

    def check_named(self, named: Mapping[str, str], stored: File) -> None:
        """Code is never loaded unasked, so what a stored run named must be named again."""
        for option in named.keys() - self.named.keys():
            raise InputError(f"{stored} was run with --{option} {named[option]}. Give that again.")

    def builder(self) -> Builder:
        return Builder(self.controller, self._dbc, self._map, self._checksum)

    def check(self, source: ScenarioSource) -> Setup:
        """Refuses now whatever a run of it would refuse later. Returns its first run."""
        first, *others = variants(source).values() or [source]
        setup = self._build(first.scenario)
        for other in others:
            self._build(other.scenario)
        return setup

    @exit_is_invalid()
    def _build(self, scenario: Scenario) -> Setup:
        if scenario.manual and not (self._live or scenario.hand_inputs):
            raise InputError(f"{scenario.name} is driven by hand. Give --live to `hil run`.")
        setup = self.builder().build(scenario)
        if self.bus.bitrate or self.bus.is_physical:
            check_load(setup.layout, *self._bitrates)
        return setup

    def _provisional(self, source: ScenarioSource, setup: Setup) -> Summary:
        controller = setup.controller
        name, files = (controller, ()) if isinstance(controller, str) else (controller.name, controller.files)
        config = {"clock": self.clock_name, "controller": name, **self.bus.model_dump(), "named": self.named}
        config |= self._pace.model_dump() if self.clock_name == "realtime" else {}
        return provisional(source, setup, config, [*setup.layout.files, *files])

    def _run_once(self, source: ScenarioSource, out: Path | None, log: bool, suite: Path | None) -> Result:
        spoilt: list[str] = []
        while True:
            result = self._attempt(source, out, log, suite, spoilt)
            is_last = len(spoilt) + 1 >= self.attempts or self._live or self.interrupted
            if is_last or not only_timing_spoilt(result.summary):
                return result
            out = result.folder
            aside = (out.absolute().with_name(f"{out.name}.spoilt-{number}") for number in itertools.count(1))
            spoilt.append(out.rename(next(path for path in aside if not path.exists())).name)
            logging.getLogger("hil").warning(f"Repeating {out.name}. {result.summary.reasons[0]}")

    def _attempt(
        self, source: ScenarioSource, out: Path | None, log: bool, suite: Path | None, spoilt: list[str]
    ) -> Result:
        setup = self._build(source.scenario)
        budget = self._pace.timing_budget if self.clock_name == "realtime" else None
        scenario, layout, sim = setup.scenario, setup.layout, setup.sim
        summary, channels = self._provisional(source, setup), channels_to_record(setup, bool(budget))
        self._clock.prepare(setup.node, layout, last=not (self.keeps_bus or suite))
        memory = self._live.memory() if self._live else None
        recording = self._clock.recording(out, channels, summary, log=log, is_alone=not suite, memory=memory)
        if self._live:
            self._live.show(setup, summary, recording)
        if not scenario.end_when:
            recording.ticks = sim.last_step
        with recording:
            driven = self._clock.drive(sim, setup.node, layout, recording)
        if self._live:
            self._live.end_run(driven, scenario)
        self.interrupted |= driven.interrupted

        actions = taken_actions(sim, scenario, layout, recording.folder)
        load = bus_load(layout, *self._bitrates)
        summary = scored(summary, setup, recording.record(), driven, budget, load, actions)
        if spoilt:
            note = Event(time_s=0, text=f"This run was repeated, because timing spoilt {', '.join(spoilt)}")
            summary = summary.replace(spoilt_attempts=spoilt, events=[note, *summary.events])
        if sim.has_inbox:
            summary = keep_actions(summary, sim, scenario, layout, recording.folder)
        return Result(
            recording.finish(summary, functools.partial(write_report, suite=suite)), recording.folder
        )

    def _run_series(self, source: ScenarioSource, out: Path | None, log: bool, suite: Path | None) -> Result:
        summary = self._provisional(source, self.check(source))
        folder = claim_folder(out, summary.scenario)
        write_summary(folder, summary)
        runs: list[ChildRun] = []

        def run_one(name: str, variant: ScenarioSource) -> Summary:
            if self.interrupted:
                raise KeyboardInterrupt
            result = self._run_once(variant, folder / folder_name(name), log, suite or folder)
            runs.append(ChildRun(folder=result.folder.name, summary=result.summary))
            return result.summary

        try:
            whole = run_series(source, run_one)
            verdict = worst([whole.verdict, *(run.summary.verdict for run in runs)])
            summary = summary.replace(**whole._replace(verdict=verdict)._asdict(), runs=runs)
        except KeyboardInterrupt:
            self.interrupted = True
            summary = summary.replace(runs=runs, reasons=["The series was interrupted."])
        finish_runs(folder, summary, log=log)
        return Result(summary, folder)
