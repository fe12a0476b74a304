"""`hil run` and `hil suite` as functions."""

import concurrent.futures
import inspect
import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from hil.api.result import Result
from hil.api.rig import File, Rig
from hil.errors import InputError
from hil.recording.folder import claim_folder, folder_name, write_summary
from hil.recording.summary import ChildRun, Summary
from hil.reports.overview import finish_runs, suite_summary
from hil.scenarios.source import ScenarioSource, prepare
from hil.scenarios.suites import scenarios_in

_RIG_OPTIONS = inspect.signature(Rig).parameters.keys()


def run(scenario: File = "abs-stop", **options: Any) -> Result:
    """One scenario on a rig of its own. It takes the options of `Rig` and of `Rig.run`."""
    with Rig(**{key: options.pop(key) for key in _RIG_OPTIONS & options.keys()}) as rig:
        rig.keeps_bus = False
        return rig.run(scenario, **options)


def suite(
    *names: File,
    vehicle: File | None = None,
    tire: File | None = None,
    parameters: File | Mapping[str, float] | None = None,
    set: Mapping[str, Any] | None = None,
    duration: float | None = None,
    seed: int | None = None,
    out: File | None = None,
    log: bool = True,
    jobs: int = 1,
    progress: Callable[[Iterable[Result], int], Iterable[Result]] = lambda results, _: results,
    **rig_options: Any,
) -> Result:
    """Suites, scenarios, or folders of scenario files: by default the whole catalogue, in lockstep.

    In lockstep, `jobs` processes share the work (0: one for each core). They import the caller's main module.
    A controller that is a Python object, and not a file, runs in this process.
    """
    rig_options = {"clock": "lockstep", **rig_options}
    options = {"vehicle": vehicle, "tire": tire, "duration_s": duration, "seed": seed}
    work = _by_folder(
        prepare(each, options, parameters, changes=set) for each in scenarios_in(names or ["all"])
    )
    title = " ".join(Path(name).stem for name in names) or "all"
    with Rig(**rig_options) as rig:
        _check(work.values(), rig)
        folder = claim_folder(Path(out) if out else None, f"suite-{title}")
        write_summary(folder, Summary(scenario=title))
        jobs = min(jobs or os.cpu_count() or 1, len(work))
        is_named = all(isinstance(rig_options.get(code), File | None) for code in ("controller", "checksum"))
        if jobs > 1 and rig.clock_name == "lockstep" and is_named:
            results = _in_processes(work, folder, log, rig_options, jobs)
        else:
            results = _in_turn(work, folder, log, rig)
        done: dict[str, Summary] = {}
        cause = ""
        try:
            for result in progress(results, len(work)):
                done[result.folder.name] = result.summary
        except KeyboardInterrupt:
            pass
        except concurrent.futures.BrokenExecutor:
            cause = " One of its processes died, as when a controller exits."
    runs = [ChildRun(folder=name, summary=done[name]) for name in work if name in done]
    summary = suite_summary(title, runs)
    if len(done) < len(work):
        summary = summary.invalidated(f"The suite stopped after {len(done)} of {len(work)} scenarios.{cause}")
    finish_runs(folder, summary, log=log)
    return Result(summary, folder)


def _check(sources: Iterable[ScenarioSource], rig: Rig) -> None:
    """What suits the first scenario may not suit another, such as a map without a checksum to corrupt."""
    for number, source in enumerate(sources):
        try:
            rig.check(source)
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


def _in_turn(work: Mapping[str, ScenarioSource], folder: Path, log: bool, rig: Rig) -> Iterator[Result]:
    for name, source in work.items():
        if not rig.interrupted:
            yield rig.run_source(source, folder / name, log, suite=folder)


def _in_processes(
    work: Mapping[str, ScenarioSource], folder: Path, log: bool, rig_options: Mapping[str, Any], jobs: int
) -> Iterator[Result]:
    longest_first = sorted(work, key=lambda name: work[name].scenario.procedure != "fmvss126")
    pool = concurrent.futures.ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
    try:
        futures = [
            pool.submit(_run_alone, work[name], folder / name, log, rig_options) for name in longest_first
        ]
        yield from (future.result() for future in concurrent.futures.as_completed(futures))
    finally:
        pool.shutdown(cancel_futures=True)


def _run_alone(source: ScenarioSource, out: Path, log: bool, rig_options: Mapping[str, Any]) -> Result:
    with Rig(**rig_options) as rig:
        return rig.run_source(source, out, log, suite=out.parent)
