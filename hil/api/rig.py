"""A rig: a controller, a bus and a clock, on which any number of scenarios run."""

import contextlib
import functools
import itertools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from hil.api.bus import bus_settings
from hil.api.result import Result
from hil.api.rig_core import Order, RigCore
from hil.api.rig_flags import named_flags
from hil.api.running import Around, RunEnded, RunningScenario
from hil.api.script_hosts import Beside, InLockstep
from hil.ecu.exit_guard import exit_is_invalid
from hil.ecu.loading import EXTERNAL
from hil.errors import InputError
from hil.options import File, RigOptions
from hil.realtime.budget import invalid_only_for_timing
from hil.recording.folder import claim_folder, folder_name, write_summary
from hil.recording.summary import ChildRun, Summary, worst
from hil.reports.overview import finish_runs
from hil.scenarios.series import run_series, variants
from hil.scenarios.source import ScenarioSource, prepare
from hil.system import command_line

SESSION_ATTEMPTS = 4  # of each run in a suite or under pytest


def fastest_clock(options: Mapping[str, Any]) -> str:
    """Lockstep, unless these options of a rig name hardware or an external ECU."""
    is_external = str(options.get("controller")).lower() == EXTERNAL
    return "realtime" if is_external or bus_settings(options).is_physical else "lockstep"


class Rig(RigCore):
    """Use it in a `with` block: a real bus stays alive from the first run until the block ends."""

    def __init__(self, **options: Unpack[RigOptions]) -> None:
        super().__init__(**options)
        has_twin = self.bus.is_physical and self._has_code_in_files
        self._twin = functools.partial(RigCore, **options) if has_twin else None
        self._process: Beside | None = None  # it has the wire from the first script on
        self._is_busy = False
        if self.a2l:
            from hil.api.calibration import Calibrator  # it needs an extra

            self.calibrator = Calibrator(self.a2l)
        self.attempts = 1  # at a run that is invalid only because of timing

    def __exit__(self, *_: object) -> None:
        self._end_process()
        super().__exit__()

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

        self._end_process()
        try:
            with LiveView(live if callable(live) else None) as self._live:
                result = self.run_source(source, Path(out) if out else None, log)
                self._live.conclude(result.summary, result.folder, self.flags)
                return result
        finally:
            self._live = None

    @contextlib.contextmanager
    def start(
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
    ) -> Iterator[RunningScenario]:
        """For a `with` block, which is the script. After it, the scenario runs to its end and is judged."""
        __tracebackhide__ = True
        options = {"vehicle": vehicle, "tire": tire, "inputs": inputs, "duration_s": duration, "seed": seed}
        source = prepare(scenario, options, parameters, faults, set or {})
        self.interrupted = False
        self.check_named(source.repeats, source.label)
        if source.scenario.is_series:
            raise InputError(f"{source.label} is a series of runs, and a script drives one. Name its base.")
        if source.scenario.hand_inputs or source.scenario.scripted:
            raise InputError(f"{source.label} has actions of its own. Repeat it with `run`.")
        run, around = self._begin_script(Order(source, Path(out) if out else None, log, is_scripted=True))
        with self._in_progress(run, around):
            yield run

    @exit_is_invalid()
    def run_source(
        self, source: ScenarioSource, out: Path | None, log: bool, suite: Path | None = None
    ) -> Result:
        """`suite` is the folder above, whose reports share one copy of their script."""
        self.check_named(source.repeats, source.label)
        if source.scenario.scripted and not source.scenario.hand_inputs:
            raise InputError(f"{source.label}: its script's actions were not saved. Run the script again.")
        return (self._run_series if source.scenario.is_series else self._run_once)(source, out, log, suite)

    def check_named(self, named: Mapping[str, str], stored: File) -> None:
        """Code is never loaded unasked, so what a stored run named must be named again."""
        if missing := {option: value for option, value in named.items() if option not in self.named}:
            raise InputError(f"{stored} was run with {command_line(named_flags(missing))}. Give that again.")

    def _run_once(self, source: ScenarioSource, out: Path | None, log: bool, suite: Path | None) -> Result:
        earlier: list[str] = []
        while True:
            result = self._attempt(Order(source, out, log, suite, earlier))
            if self._live and suite:
                self._live.add_to_series(result.summary, result.folder, suite)
            is_last = len(earlier) + 1 >= self.attempts or self._live or self.interrupted
            if is_last or not invalid_only_for_timing(result.summary):
                return result
            out = result.folder
            aside = (
                out.absolute().with_name(f"{out.name}.attempt-{number}") for number in itertools.count(1)
            )
            earlier.append(out.rename(next(path for path in aside if not path.exists())).name)
            logging.getLogger("hil").warning(f"Repeating {out.name}. {result.summary.reasons[0]}")

    def _attempt(self, order: Order) -> Result:
        if self.a2l or self._process:  # a script that does nothing
            run, around = self._begin_script(order)
            with contextlib.suppress(KeyboardInterrupt, RunEnded), self._in_progress(run, around):
                pass
            return run.result
        self._check_idle()
        attempt = self.begin(order, has_script=False)
        with attempt.recording:
            driven = attempt.drive()
        return attempt.finish(driven)

    def _begin_script(self, order: Order) -> tuple[RunningScenario, Around | None]:
        """With what talks to the ECU before and after the run."""
        self._check_idle()
        around = functools.partial(self.calibrator.around, self.check(order.source)) if self.a2l else None
        return self._host(order._replace(holds=bool(around))), around

    def _host(self, order: Order) -> RunningScenario:
        if self.clock_name == "lockstep":
            return RunningScenario(InLockstep(self.begin(order)))
        if not (self._twin and (order.is_scripted or self._process or (self.a2l and not self._live))):
            return RunningScenario(Beside.thread(self.begin).begin(order))
        if not (self._process and self._process.is_alive):
            self._process = Beside.process(self._twin)
            self._process.warm_up(order)
            self._clock.close()  # a device has one handle
        return RunningScenario(self._process.begin(order))

    @contextlib.contextmanager
    def _in_progress(self, run: RunningScenario, around: Around | None) -> Iterator[None]:
        __tracebackhide__ = True
        self._is_busy = True
        try:
            with run.in_progress(around):
                yield
        except KeyboardInterrupt:
            self.interrupted = True
            raise
        finally:
            self._is_busy = False

    def _check_idle(self) -> None:
        if self._is_busy:
            raise InputError("a rig runs one scenario at a time. End the `with` block of the other first.")

    def _end_process(self) -> None:
        if self._process:
            self._process.close()
            self._process = None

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
            planned = len(variants(source))  # none for a procedure, which chooses its runs as it goes
            count = f"{len(runs)} of {planned}" if planned else f"{len(runs)} of its"
            summary = summary.replace(runs=runs, reasons=[f"The series was interrupted after {count} runs."])
        finish_runs(folder, summary, log=log, suite=suite)
        return Result(summary, folder)
