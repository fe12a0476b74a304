"""`hil tune`: a better calibration for a controller, and the evidence that it is better."""

import importlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import tomli_w

from hil.ecu.controller import Controller
from hil.ecu.loading import REFERENCE
from hil.errors import InputError
from hil.options import BatchOptions, File, check_keywords
from hil.recording.folder import whole_or_not_at_all
from hil.recording.summary import worst
from hil.reports import formatting
from hil.reports.page import Listing
from hil.scenarios.source import ParameterFile
from hil.settings import dotted
from hil.tuning import axes
from hil.tuning.batch import open_batch
from hil.tuning.gain import Gain, Pair
from hil.tuning.job import job_of, lockstep_rig
from hil.tuning.plan import Conditions, Plan, range_text, sources_of
from hil.tuning.result import BatchResult, write_table
from hil.tuning.search import HELD_OUT_SAMPLES, Bounds, Calibration, Search, most_runs

PARAMETERS = "parameters.toml"
STOPS = ("abs-surfaces", "split-friction", "high-to-low", "low-to-high", "rough-road", "braking-in-a-turn")
MASS = "vehicle.mass_kg"
LOAD_SHARES = 0.95, 1.2  # of the car's mass
GENERATIONS = 60


@dataclass(frozen=True, repr=False)
class Tuning(BatchResult):
    gained: bool
    parameters: Calibration  # where nothing was gained, those that it started from

    @property
    def parameter_file(self) -> Path:
        return self.folder / PARAMETERS


def tune(
    *scenarios: File,
    vary: Iterable[str] | Mapping[str, Any] = (),
    generations: int = GENERATIONS,
    **options: Unpack[BatchOptions],
) -> Tuning:
    """The options are those of `hil tune`. `vary` holds names, or maps them to (low, high) or to None."""
    check_keywords(BatchOptions, options)
    conditions = Conditions.of(scenarios or STOPS, options, usual_samples=1)
    rig = lockstep_rig(options)
    plan = Plan(conditions if conditions.grid or conditions.random else _with_loads(conditions), rig)
    controller = plan.controller
    if not (isinstance(controller, Controller) and controller.parameters):
        name = getattr(controller, "name", controller)
        raise InputError(f"Controller {name} declares no parameters. Name one that does with --controller.")
    bounds = _bounds(controller, vary or _usually_varied(controller, are_stops=not scenarios))
    runs = _checked_size(plan, bounds, generations)
    start = {name: parameter.default for name, parameter in controller.parameters.items()}
    start |= next(iter(plan.sources.values())).scenario.controller

    job, config = job_of(plan, rig, options), {"bounds": bounds, "generations": generations}
    with open_batch("tune", plan, job, config, runs, options) as batch:
        search = Search(plan, batch)
        varied = search.with_effect(start, bounds)
        found = search.best(start, varied, generations) if varied else start
        held_out = search.new_conditions(HELD_OUT_SAMPLES)
        pairs = list(map(Pair, held_out, *search.run([start, found], held_out)))
        gain = Gain(pairs, plan.metric, plan.worse)

        kept, side = (found, "after") if gain.is_real else (start, "before")
        missed = [(pair.case, getattr(pair, side)) for pair in pairs if getattr(pair, side).verdict != "pass"]
        conclusion = "a better calibration" if gain.is_real else "nothing was gained"
        summary = batch.summary.replace(
            title=f"Tuning {controller.name}: {conclusion}",
            verdict=worst(["pass", *(outcome.verdict for _, outcome in missed)]),
            reasons=[f"{case.scenario}: {outcome.reason}" for case, outcome in missed[:3]],
            metrics={
                "gained": gain.is_real,
                "change_percent": gain.change_percent,
                "change_doubt_percent": gain.doubt_percent,
                "held_out_runs": len(pairs),
                "passed_before": len(pairs) - gain.missed_before,
                "passed_after": len(pairs) - gain.missed_after,
                "runs": search.runs,
                "broken_runs": search.broken,
            },
        )
        notes = [str(gain), *filter(None, [formatting.ground_truth(summary)])]
        if gain.missed_after > gain.missed_before:
            notes.append("A calibration that passes fewer runs is no gain, whatever its metric.")
        if idle := [name for name in bounds if name not in varied]:
            notes.append(f"Left alone, having no effect in these scenarios: {', '.join(idle)}.")
        if search.broken:
            notes.append(f"{search.broken:,} of {search.runs:,} runs broke off. {search.first_breakage}")
        holds = "Use it with" if gain.is_real else "The starting calibration is kept:"
        notes.append(f"{holds} --parameters {batch.folder / PARAMETERS}")
        listings = [gain.listing(), _parameter_listing(start, found, varied)]
        tuning = Tuning(summary, batch.folder, notes, listings, gain.is_real, kept)
        _write(tuning, plan, gain)
    return tuning


def _with_loads(conditions: Conditions) -> Conditions:
    source = next(iter(sources_of(conditions).values()))
    payload_kg = float(source.data.get("vehicle", {}).get("payload_kg", 0))  # it is added to any mass
    mass_kg = source.scenario.vehicle.mass_kg - payload_kg
    loads = ":".join(f"{share * mass_kg:.4g}" for share in LOAD_SHARES)
    fixed = {key: value for key, value in dotted(conditions.set).items() if key.lower() != MASS}
    return conditions.model_copy(update={"random": {MASS: loads}, "set": fixed})


def _usually_varied(controller: Controller, are_stops: bool) -> list[str]:
    """Stops would teach the reference's ESC and traction control only to stay out of the way."""
    if are_stops and controller.name == REFERENCE:
        groups = importlib.import_module("hil.controllers.calibration")
        return [*groups.ABS, *groups.DISTRIBUTION]
    return [name for name, parameter in controller.parameters.items() if parameter.low < parameter.high]


def _bounds(controller: Controller, vary: Iterable[str] | Mapping[str, Any]) -> Bounds:
    bounds = {}
    named = vary if isinstance(vary, Mapping) else dict.fromkeys([vary] if isinstance(vary, str) else vary)
    for key, given in named.items():
        name = key.removeprefix("controller.")
        declared = controller.parameters.get(name, (0, 0, 0))[1:3]
        controller.check({name: declared[0]}, "--vary")
        text = range_text(declared if given is None else tuple(given) if isinstance(given, list) else given)
        bounds[name] = axes.bounds(str(text), f"--vary {name}")
        for bound in bounds[name]:
            controller.check({name: bound}, "--vary")
    return bounds


def _checked_size(plan: Plan, bounds: Bounds, generations: int) -> int:
    for key in plan.keys:
        if key.lower() == "seed" or key.lower().startswith("controller"):
            raise InputError(f"{key}: the tuner chooses it. Use --seed, --samples or --vary.")
    if generations < 1:
        raise InputError(f"--generations {generations}: it must be 1 or more.")
    if (runs := most_runs(plan, bounds, generations)) > axes.MAX_RUNS:
        raise InputError(
            f"{generations:,} generations of {plan.runs:,} conditions are {runs:,} runs, more than the limit "
            f"of {axes.MAX_RUNS:,}. Use fewer --generations, --samples or --grid values."
        )
    return runs


def _parameter_listing(start: Calibration, found: Calibration, bounds: Bounds) -> Listing:
    rows = [
        [name, *map(formatting.number, (start[name], found[name])), f"{low:g} to {high:g}"]
        for name, (low, high) in bounds.items()
    ]
    return Listing("Parameters", ["Name", "Before", "After", "Bounds"], rows)


def _write(tuning: Tuning, plan: Plan, gain: Gain) -> None:
    with whole_or_not_at_all(tuning.parameter_file) as path:
        content = ParameterFile(controller=dict(tuning.parameters)).model_dump()
        path.write_text(tomli_w.dumps(content), encoding="utf-8")
    rows = ((side, pair.case, getattr(pair, side)) for pair in gain.pairs for side in ("before", "after"))
    write_table(tuning.folder, "calibration", list(plan.row(1).changes), plan.metrics, rows)
    tuning.save([gain.figure()])
