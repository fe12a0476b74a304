"""A rig: a controller, a bus and a clock, on which any number of scenarios run."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hil.bus.adapter import BusSettings
from hil.bus.layout import Layout
from hil.bus.load import DEFAULT_BITRATE, bus_load, check_load
from hil.ecu.controller import Controller
from hil.ecu.loading import REFERENCE, load_controller
from hil.ecu.node import Node, new_node
from hil.errors import InputError
from hil.jit.spares import Supply, anew
from hil.loop.budget import Pace
from hil.loop.clock import Clock, Lockstep
from hil.loop.lockstep import NOBODY
from hil.loop.realtime import RealTime
from hil.results.folder import claim_folder, folder_name, write_summary
from hil.results.overview import finish_runs
from hil.results.summary import ChildRun, Summary, worst
from hil.scenarios.assembly import assemble, layout_for
from hil.scenarios.by_hand import keep_moves
from hil.scenarios.outcome import invalidities
from hil.scenarios.recipe import Recipe, prepare
from hil.scenarios.result import Result
from hil.scenarios.scenario import Scenario
from hil.scenarios.series import run_series, variants
from hil.scenarios.summaries import channels_to_record, invalidated, provisional, scored
from hil.settings import suggest, validate

if TYPE_CHECKING:
    from hil.live.view import LiveView

NONE, EXTERNAL = "none", "external"
CLOCKS = ("realtime", "lockstep")

File = str | Path


class Rig:
    """Use it in a `with` block: a real bus stays alive from the first run until the block ends."""

    def __init__(
        self,
        *,
        clock: str = "realtime",
        controller: Any = None,
        interface: str | None = None,
        channel: str | int | None = None,
        bitrate: int | None = None,
        bus_options: Mapping[str, Any] | None = None,
        dbc: File | None = None,
        map: File | None = None,
        checksum: Any = None,
        slowdown: float | None = None,
        ready_timeout: float | None = None,
        timing_budget: str | Mapping[str, float] | None = None,
    ) -> None:
        if clock.lower() not in CLOCKS:
            raise InputError(f"clock {clock}: there is no such clock. {suggest(clock, CLOCKS)}")
        bus = {"interface": interface, "channel": channel, "bitrate": bitrate, "options": bus_options or {}}
        self.bus = validate(BusSettings, bus, "bus")
        self._bitrates = self.bus.bitrate or DEFAULT_BITRATE, self.bus.data_bitrate
        self._dbc, self._map = (Path(file) if file else None for file in (dbc, map))
        self._checksum = Path(checksum) if isinstance(checksum, str) else checksum

        self.controller: Controller | str | None = EXTERNAL if self.bus.is_physical else None
        if isinstance(controller, str) and controller.lower() in (NONE, EXTERNAL):
            self.controller = controller.lower()
        elif controller is not None:
            self.controller = load_controller(controller)
        self.clock_name = "realtime" if self.controller == EXTERNAL else clock.lower()
        if self.clock_name == "lockstep" and self.bus.is_physical:
            raise InputError(f"lockstep opens no bus, so it cannot use {interface}. Use --clock realtime.")
        named = {"controller": getattr(self.controller, "name", self.controller), "dbc": dbc, "map": map}
        self.named = {option: str(value) for option, value in named.items() if value not in (None, REFERENCE)}
        pace = {"slowdown": slowdown, "ready_timeout_s": ready_timeout, "timing_budget": timing_budget}
        self._pace = validate(Pace, {key: value for key, value in pace.items() if value is not None}, "clock")
        self._clock: Clock = Lockstep() if self.clock_name == "lockstep" else RealTime(self.bus, self._pace)
        self._live: LiveView | None = None
        self.interrupted = False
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
        recipe = prepare(scenario, options, parameters, faults, set or {})
        self.interrupted = False
        if not live:
            return self.run_recipe(recipe, Path(out) if out else None, log)
        if self.clock_name == "lockstep":
            raise InputError("--live runs in real time, so it cannot use --clock lockstep. Leave one out.")
        from hil.live.view import LiveView

        try:
            with LiveView(live if callable(live) else None) as self._live:
                result = self.run_recipe(recipe, Path(out) if out else None, log)
                self._live.conclude(result)
                return result
        finally:
            self._live = None

    def run_recipe(self, recipe: Recipe, out: Path | None, log: bool, suite: Path | None = None) -> Result:
        """`suite` is the folder above, whose reports share one copy of their script."""
        for option in recipe.repeats.keys() - self.named.keys():
            raise InputError(
                f"{recipe.source} was run with --{option} {recipe.repeats[option]}. Give that again."
            )
        return (self._run_series if recipe.scenario.is_series else self._run_once)(recipe, out, log, suite)

    def check(self, recipe: Recipe) -> None:
        """Refuses now whatever a run of it would refuse later."""
        for each in variants(recipe).values() or [recipe]:
            assemble(each.scenario, self.wire(each.scenario)[0], has_ecu=True)

    def wire(self, scenario: Scenario, supply: Supply = anew) -> tuple[Layout, Controller | str, Node]:
        """The frames and the controller for a scenario, or an error if they do not fit it."""
        if scenario.manual and not (self._live or scenario.hand_inputs):
            raise InputError(f"{scenario.name} is driven by hand. Give --live to `hil run`.")
        layout = layout_for(scenario, self._dbc, self._map, self._checksum, supply)
        if self.bus.bitrate or self.bus.is_physical:
            check_load(layout, *self._bitrates)
        controller = self.controller
        if controller is None:
            controller = NONE if scenario.open_loop or not layout.received else load_controller(REFERENCE)
        if isinstance(controller, Controller):
            node = new_node(controller, layout, scenario.vehicle, scenario.controller, supply)
            return layout, controller, node
        if scenario.controller:
            raise InputError(
                f"controller.{min(scenario.controller)}: controller {controller} takes no parameters."
            )
        return layout, controller, NOBODY

    def _provisional(self, recipe: Recipe, layout: Layout, controller: Controller | str) -> Summary:
        name, files = (controller, ()) if isinstance(controller, str) else (controller.name, controller.files)
        config = {"clock": self.clock_name, "controller": name, **self.bus.model_dump(), "named": self.named}
        config |= self._pace.model_dump() if self.clock_name == "realtime" else {}
        return provisional(recipe, config, [*layout.files, *files])

    def _run_once(self, recipe: Recipe, out: Path | None, log: bool, suite: Path | None) -> Result:
        scenario = recipe.scenario
        layout, controller, node = self.wire(scenario)
        has_ecu, is_paced = controller != NONE, self.clock_name == "realtime"
        bench = assemble(scenario, layout, has_ecu)
        summary = self._provisional(recipe, layout, controller)
        channels = channels_to_record(scenario, layout, is_paced)
        self._clock.prepare(node, layout, last=not (self.keeps_bus or suite))
        memory = self._live.memory() if self._live else None
        recording = self._clock.recording(out, channels, summary, log=log, suite=suite, memory=memory)
        if self._live:
            self._live.show(bench, scenario, layout, summary, recording)
        if not scenario.end_when:
            recording.ticks = bench.last_step
        with recording:
            driven = self._clock.drive(bench, node, layout, recording)
        if self._live:
            self._live.end_run(driven, scenario)
        self.interrupted |= driven.interrupted

        record = recording.record()
        summary = scored(summary, record, scenario, bench, layout, driven, bus_load(layout, *self._bitrates))
        causes = [
            *driven.invalidities,
            *filter(None, [self._pace.timing_budget.invalidity(summary, has_ecu)]),
            *invalidities(bench, node, layout, scenario, is_paced),
        ]
        summary = invalidated(summary, causes, record)
        if bench.by_hand:
            summary = keep_moves(summary, bench, scenario, layout, recording.folder)
        return Result(recording.finish(summary), recording.folder)

    def _run_series(self, recipe: Recipe, out: Path | None, log: bool, suite: Path | None) -> Result:
        self.check(recipe)
        summary = self._provisional(recipe, *self.wire(recipe.scenario)[:2])
        folder = claim_folder(out, summary.scenario)
        write_summary(folder, summary)
        runs: list[ChildRun] = []

        def run_one(name: str, variant: Recipe) -> Summary:
            if self.interrupted:
                raise KeyboardInterrupt
            result = self._run_once(variant, folder / folder_name(name), log, suite or folder)
            runs.append(ChildRun(folder=result.folder.name, summary=result.summary))
            return result.summary

        try:
            whole = run_series(recipe, run_one)
            verdict = worst([whole.verdict, *(run.summary.verdict for run in runs)])
            summary = summary.replace(**whole._replace(verdict=verdict)._asdict(), runs=runs)
        except KeyboardInterrupt:
            self.interrupted = True
            summary = summary.replace(runs=runs, reasons=["The series was interrupted."])
        finish_runs(folder, summary, log=log)
        return Result(summary, folder)
