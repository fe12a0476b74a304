"""`hil run` and `hil suite` as functions."""

import contextlib
import functools
import pickle
from collections.abc import Callable, Generator, Iterable, Mapping
from pathlib import Path
from typing import Any, Unpack

from hil.api.progress import progress_bar
from hil.api.result import Result
from hil.api.rig import SESSION_ATTEMPTS, Rig, fastest_clock
from hil.api.rig_core import has_code_in_files
from hil.api.worker import Crash
from hil.api.workers import as_finished, local_workers, process_count
from hil.errors import InputError
from hil.options import File, RecordedOptions, RigOptions, RunOptions, check_keywords, part
from hil.recording.folder import SUMMARY, claim_folder, folder_name, read_summary, write_summary
from hil.recording.summary import ChildRun, Summary
from hil.reports.overview import finish_runs, suite_summary
from hil.scenarios.source import ScenarioSource, prepare
from hil.scenarios.suites import scenarios_in


def run(scenario: File = "abs-stop", **options: Unpack[RunOptions]) -> Result:
    """One scenario on a rig of its own. It takes the options of `Rig` and of `Rig.run`."""
    check_keywords(RunOptions, options)
    rest: dict[str, Any] = {
        key: value for key, value in options.items() if key not in RigOptions.__annotations__
    }
    with Rig(**part(RigOptions, options)) as rig:
        rig.keeps_bus = False
        return rig.run(scenario, **rest)


def suite(*names: File, jobs: int = 1, **options: Unpack[RecordedOptions]) -> Result:
    """Suites, scenarios, or folders of scenario files: by default the whole catalogue.

    It runs in lockstep where it can. Then `jobs` processes share the work (0: one for each core).
    A controller that is a Python object, and not a file, runs in this process.
    """
    check_keywords(RecordedOptions, options)
    rig_options = {"clock": fastest_clock(options), **part(RigOptions, options)}
    out, log = options.get("out"), options.get("log", True)
    settings = {key: options.get(key.removesuffix("_s")) for key in ("vehicle", "tire", "duration_s", "seed")}
    work = _by_folder(
        prepare(each, settings, options.get("parameters"), changes=options.get("set"))
        for each in scenarios_in(names or ["all"])
    )
    jobs = min(process_count(jobs), len(work))
    title = " ".join(Path(name).stem for name in names) or "all"
    with Rig(**rig_options) as rig:
        rig.attempts = SESSION_ATTEMPTS
        rig.keep_parts()
        _check(work.values(), rig)
        folder = claim_folder(Path(out) if out else None, f"suite-{title}")
        write_summary(folder, Summary(scenario=title))
        if jobs > 1 and rig.clock_name == "lockstep" and has_code_in_files(rig_options):
            results = _in_processes(work, folder, log, rig_options, jobs)
        else:
            results = _in_turn(work, folder, log, rig)
        done: dict[str, Summary] = {}
        bar = progress_bar("suite", len(work), threaded=False)
        with contextlib.suppress(KeyboardInterrupt), bar as advance, contextlib.closing(results):
            for result in results:
                done[result.folder.name] = result.summary
                advance(1)
    runs = [ChildRun(folder=name, summary=done[name]) for name in work if name in done]
    summary = suite_summary(title, runs)
    if len(done) < len(work):
        summary = summary.invalidated(f"The suite stopped after {len(done)} of {len(work)} scenarios.")
    finish_runs(folder, summary, log=log)
    return Result(summary, folder)


def _check(sources: Iterable[ScenarioSource], rig: Rig) -> None:
    """What suits the first scenario may not suit another, such as a map without a checksum to corrupt."""
    for number, source in enumerate(sources):
        try:
            rig.check(source, practises=False)  # the workers share that work
        except InputError as error:
            if not number:
                raise
            problem = str(error).removeprefix(f"{source.label}: ")
            remedy = "To leave it out, name the suites or scenarios to run; `hil list` shows them."
            raise InputError(f"{source.label}: {problem} {remedy}") from error


def _by_folder(sources: Iterable[ScenarioSource]) -> dict[str, ScenarioSource]:
    found: dict[str, ScenarioSource] = {}
    for source in sources:
        name = folder_name(source.scenario.name)
        while name in found:
            name += f"-{len(found) + 1}"
        found[name] = source
    return found


def _in_turn(
    work: Mapping[str, ScenarioSource], folder: Path, log: bool, rig: Rig
) -> Generator[Result, None, None]:
    for name, source in work.items():
        if not rig.interrupted:
            yield rig.run_source(source, folder / name, log, suite=folder)


def _in_processes(
    work: Mapping[str, ScenarioSource], folder: Path, log: bool, rig_options: Mapping[str, Any], jobs: int
) -> Generator[Result, None, None]:
    longest_first = sorted(work, key=lambda name: work[name].scenario.procedure != "fmvss126")
    job = pickle.dumps(functools.partial(_runner, rig_options, folder, log))
    with local_workers(job, jobs, limits_time=False) as (workers, threads):
        names = {threads.submit(workers.ask, (name, work[name])): name for name in longest_first}
        for future in as_finished(names):
            name, (answer, _) = names[future], future.result()
            yield _crashed(work[name], folder / name, answer) if isinstance(answer, Crash) else answer


def _runner(rig_options: Mapping[str, Any], folder: Path, log: bool, _spare: Path) -> Callable[[Any], Result]:
    rig = Rig(**rig_options)
    rig.keep_parts()
    return lambda named: rig.run_source(named[1], folder / named[0], log, suite=folder)


def _crashed(source: ScenarioSource, folder: Path, cause: Crash) -> Result:
    """What it had recorded is left for `hil report`."""
    folder.mkdir(exist_ok=True)
    started = read_summary(folder) if (folder / SUMMARY).is_file() else Summary(scenario=source.scenario.name)
    write_summary(folder, summary := started.replace(verdict="invalid", reasons=[str(cause)]))
    return Result(summary, folder)
