"""`hil tune`: a better calibration for a controller, and the evidence that it is better."""

import importlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack, cast

import tomli_w

from hil.api.rig import Rig
from hil.channels import MEASURED
from hil.diagnostics.a2l import A2l
from hil.ecu.controller import Controller
from hil.ecu.loading import REFERENCE
from hil.errors import InputError
from hil.options import File, SweepOptions, check_keywords
from hil.quantities import TICK_S
from hil.recording.folder import whole_or_not_at_all
from hil.recording.summary import worst
from hil.reports import formatting
from hil.reports.page import Listing
from hil.scenarios.source import ParameterFile
from hil.settings import dotted
from hil.system import command_line
from hil.tuning import axes
from hil.tuning.batch import open_batch
from hil.tuning.case import Case
from hil.tuning.gain import Gain, Pair
from hil.tuning.in_turn import job_rig, runs_in_turn
from hil.tuning.parts import REAL_WORLD, RealWorldPlan
from hil.tuning.plan import Conditions, Plan, range_text, sources_of
from hil.tuning.result import BatchResult, write_table
from hil.tuning.search import HELD_OUT_SAMPLES, Bounds, Calibration, Search, most_runs
from hil.tuning.short_search import USUAL_RUNS, ShortSearch, check_budget, held_out_samples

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
    generations: int | None = None,
    runs: int | None = None,
    **options: Unpack[SweepOptions],
) -> Tuning:
    """The options are those of `hil tune`. `vary` holds names, or maps them to (low, high) or to None."""
    check_keywords(SweepOptions, options)
    conditions = Conditions.of(scenarios or STOPS, options, usual_samples=1)
    rig = job_rig(options)
    if conditions.grid:  # it lists the very conditions that the user wants
        plan = Plan(conditions, rig)
    else:
        plan = RealWorldPlan(conditions if conditions.random else _with_loads(conditions), rig)
    tunable = _tunable(plan, rig)
    bounds = _bounds(tunable, vary or _usually_varied(tunable, are_stops=not scenarios))
    if generations is None and runs is None:
        generations, runs = (None, USUAL_RUNS) if runs_in_turn(rig) else (GENERATIONS, None)
    most = _checked_size(plan, bounds, generations, runs)

    config = {"bounds": bounds, "generations": generations, "runs": runs}
    with open_batch("tune", plan, rig, config, most, options) as batch:
        search = ShortSearch(plan, batch)
        start = _start(tunable, bounds, plan, rig, search)
        if runs:
            varied, samples = bounds, held_out_samples(plan, runs)
            found = search.best_within(start, bounds, runs - search.runs - 2 * samples * plan.points)
        else:
            varied, samples = search.with_effect(start, bounds), HELD_OUT_SAMPLES
            found = search.best(start, varied, generations or 0) if varied else start
        held_out = search.new_conditions(samples)
        titles = [case.scenario + ", real world" * bool(_parts_in([case], plan)) for case in held_out]
        pairs = list(map(Pair, held_out, *search.run([start, found], held_out), titles))
        gain = Gain(pairs, plan.metric, plan.worse)

        kept, side = (found, "after") if gain.is_real else (start, "before")
        missed = [
            (pair.title, getattr(pair, side)) for pair in pairs if getattr(pair, side).verdict != "pass"
        ]
        reasons = [f"{title}: {outcome.reason}" for title, outcome in missed]
        conclusion = "a better calibration" if gain.is_real else "nothing was gained"
        summary = batch.summary.replace(
            title=f"Tuning {tunable.name}: {conclusion}",
            verdict=worst(["pass", *(outcome.verdict for _, outcome in missed)]),
            reasons=reasons if len(reasons) <= 4 else [*reasons[:3], f"And {len(reasons) - 3} more runs."],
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
        if parts := _parts_in(held_out, plan):
            settings = ", ".join(f"{key}={json.dumps(REAL_WORLD[key])}" for key in parts)
            notes.append(f"Half of the runs had real-world settings: {settings}.")
        if gain.missed_after > gain.missed_before:
            notes.append("A calibration that passes fewer runs is not an improvement, whatever its metric.")
        if idle := [name for name in bounds if name not in varied]:
            notes.append(f"Not tuned, because they have no effect here: {', '.join(idle)}.")
        if search.broken:
            notes.append(f"{search.broken:,} of {search.runs:,} runs did not finish. {search.first_breakage}")
        holds = "Use it with" if gain.is_real else "The starting calibration is kept:"
        notes.append(f"{holds} {command_line(['--parameters', batch.folder / PARAMETERS])}")
        listings = [gain.listing(), _parameter_listing(start, found, varied, gain.is_real)]
        tuning = Tuning(summary, batch.folder, notes, listings, gain.is_real, kept)
        _write(tuning, plan, gain)
        tuning.save([gain.figure()], plan, rig)
    return tuning


def _with_loads(conditions: Conditions) -> Conditions:
    source = next(iter(sources_of(conditions).values()))
    payload_kg = float(source.data.get("vehicle", {}).get("payload_kg", 0))  # it is added to any mass
    mass_kg = source.scenario.vehicle.mass_kg - payload_kg
    loads = ":".join(f"{share * mass_kg:.4g}" for share in LOAD_SHARES)
    fixed = {key: value for key, value in dotted(conditions.set).items() if key.lower() != MASS}
    return conditions.model_copy(update={"random": {MASS: loads}, "set": fixed})


def _parts_in(cases: Sequence[Case], plan: Plan) -> list[str]:
    """The keys that the tuner has added by itself."""
    return [key for key in REAL_WORLD if key not in plan.keys and any(key in case.changes for case in cases)]


def _tunable(plan: Plan, rig: Rig) -> Controller | A2l:
    controller = plan.controller
    if rig.a2l or (isinstance(controller, Controller) and controller.parameters):
        return rig.a2l or cast(Controller, controller)
    raise InputError(
        f"Controller {getattr(controller, 'name', controller)} declares no parameters. "
        "Name one that does with --controller, or the ECU's A2L file with --a2l."
    )


def _usually_varied(tunable: Controller | A2l, are_stops: bool) -> list[str]:
    """Stops would teach the reference's ESC and traction control only to stay out of the way."""
    if are_stops and tunable.name == REFERENCE:
        groups = importlib.import_module("hil.controllers.calibration")
        return [*groups.ABS, *groups.DISTRIBUTION]
    return [name for name, parameter in tunable.parameters.items() if parameter.low < parameter.high]


def _bounds(tunable: Controller | A2l, vary: Iterable[str] | Mapping[str, Any]) -> Bounds:
    bounds = {}
    named = vary if isinstance(vary, Mapping) else dict.fromkeys([vary] if isinstance(vary, str) else vary)
    for key, given in named.items():
        name = key.removeprefix(MEASURED)
        name = tunable.parameter(name).name if isinstance(tunable, A2l) else name
        declared = (known.low, known.high) if (known := tunable.parameters.get(name)) else (0, 0)
        if not known:
            tunable.check({name: 0}, "--vary")
        text = range_text(declared if given is None else tuple(given) if isinstance(given, list) else given)
        bounds[name] = axes.bounds(str(text), f"--vary {name}")
        for bound in bounds[name]:
            tunable.check({name: bound}, "--vary")
    if not bounds:
        raise InputError(f"{tunable.name} has no parameter that can be varied.")
    return bounds


def _start(tunable: Controller | A2l, bounds: Bounds, plan: Plan, rig: Rig, search: Search) -> Calibration:
    """An ECU's own values are read in a run of one tick, so that the journal keeps them."""
    given = next(iter(plan.sources.values())).scenario.controller
    if isinstance(tunable, Controller):
        return {name: parameter.default for name, parameter in tunable.parameters.items()} | given
    rig.calibrator.asked = dict.fromkeys(bounds)
    ((outcome,),) = search.run([{}], [Case(plan.row(1).scenario, {"duration_s": TICK_S, "faults": []})])
    rig.calibrator.asked, search.broken, search.first_breakage = {}, 0, ""
    own = {name: outcome.metrics.get(MEASURED + name) for name in bounds}
    if None in own.values():
        raise InputError(f"The ECU's values could not be read. {outcome.reason}")
    start = cast(dict[str, float], own) | {tunable.parameter(name).name: given[name] for name in given}
    tunable.check(start, "The ECU's own calibration")
    return start


def _checked_size(plan: Plan, bounds: Bounds, generations: int | None, runs: int | None) -> int:
    for key in plan.keys:
        if key.lower() == "seed" or key.lower().startswith("controller"):
            raise InputError(f"{key}: the tuner chooses it. Use --seed, --samples or --vary.")
    if runs is not None:
        if generations is not None or plan.conditions.samples > 1:
            raise InputError(f"--runs {runs} sets the whole length. Leave out --generations and --samples.")
        check_budget(plan, bounds, runs)
        return runs
    if not generations or generations < 1:
        raise InputError(f"--generations {generations}: it must be 1 or more.")
    if (runs := most_runs(plan, bounds, generations)) > axes.MAX_RUNS:
        raise InputError(
            f"{generations:,} generations of {plan.runs:,} conditions are {runs:,} runs, more than the limit "
            f"of {axes.MAX_RUNS:,}. Use fewer --generations, --samples or --grid values."
        )
    return runs


def _parameter_listing(start: Calibration, found: Calibration, bounds: Bounds, is_kept: bool) -> Listing:
    columns = (
        {"Before": start, "After": found} if is_kept else {"Before": start, "After": start, "Rejected": found}
    )
    rows = [
        [name, *(formatting.number(values[name]) for values in columns.values()), f"{low:g} to {high:g}"]
        for name, (low, high) in bounds.items()
    ]
    return Listing(
        f"Parameters: {PARAMETERS} has the values in the column After", ["Name", *columns, "Bounds"], rows
    )


def _write(tuning: Tuning, plan: Plan, gain: Gain) -> None:
    with whole_or_not_at_all(tuning.parameter_file) as path:
        content = ParameterFile(controller=dict(tuning.parameters)).model_dump()
        path.write_text(tomli_w.dumps(content), encoding="utf-8")
    rows = ((side, pair.case, getattr(pair, side)) for pair in gain.pairs for side in ("before", "after"))
    keys = [*plan.row(1).changes, *_parts_in([pair.case for pair in gain.pairs], plan)]
    write_table(tuning.folder, "calibration", keys, plan.metrics, rows)
