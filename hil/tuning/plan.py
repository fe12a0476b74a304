"""Which runs a job holds: each scenario at each point of a grid, sampled with seeds and random settings."""

import contextlib
import hashlib
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import pydantic_core
from pydantic import Field

from hil.api.rig import Rig
from hil.errors import InputError
from hil.options import File
from hil.recording.record import Record
from hil.reports.baseline import usually_better
from hil.scenarios.idle_keys import idle_keys
from hil.scenarios.inputs import drive_notes
from hil.scenarios.scenario import Scenario
from hil.scenarios.series import variants
from hil.scenarios.source import ScenarioSource, prepared_base
from hil.scenarios.suites import scenarios_in
from hil.settings import Settings, dotted, validate
from hil.tuning.axes import MAX_RUNS, distribution, grid_values
from hil.tuning.case import Case
from hil.verdicts.metrics.registry import known_metric, measure

SAMPLES_WITH_EACH_PART = 64


class Conditions(Settings):
    """What the user asked for, as it is stored with the results."""

    scenarios: list[str] = Field(min_length=1)
    grid: dict[str, Any]
    random: dict[str, Any]
    samples: int = Field(ge=1)
    vehicle: str | None
    tire: str | None
    parameters: str | dict[str, float] | None
    set: dict[str, Any]
    seed: int | None
    metric: str | None

    @classmethod
    def of(cls, scenarios: Sequence[File], options: Mapping[str, Any], usual_samples: int) -> Self:
        """In plain JSON values from the start, so that the stored copy makes the very same runs."""
        given: dict[str, Any] = {key: options.get(key) for key in cls.model_fields} | {"scenarios": scenarios}
        given |= {key: given[key] or {} for key in ("grid", "random", "set")}
        given["samples"] = usual_samples if given["samples"] is None else given["samples"]
        given["random"] = {key: range_text(value) for key, value in given["random"].items()}
        try:
            plain = pydantic_core.to_jsonable_python(given, fallback=_plain)
        except (TypeError, ValueError) as error:
            raise InputError(f"A setting is not a number, a text, a list or a table: {error}.") from error
        return validate(cls, plain, "options")


def range_text(given: Any) -> Any:
    """In Python a range may also be a pair."""
    return ":".join(map(str, given)) if isinstance(given, tuple) else given


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value)


class Plan:
    """Refuses at once what a run would refuse for any one value of a setting."""

    rounds = 1  # of samples at every point, until each kind of condition has come up

    def __init__(self, conditions: Conditions, rig: Rig) -> None:
        self.conditions = conditions
        self.grid = {key: grid_values(key, given) for key, given in conditions.grid.items()}
        self.random = {key: distribution(key, given) for key, given in conditions.random.items()}
        self.keys = sorted([*self.grid, *self.random], key=lambda key: key.count("."))  # road, road.peak_mu
        spelt = [key.lower() for key in self.keys]
        for key in spelt:
            if spelt.count(key) > 1:
                raise InputError(f"{key}: it is varied twice. Give it once, to --grid or to --random.")
            for fixed in map(str.lower, dotted(conditions.set)):
                if fixed == key or (
                    fixed.startswith(f"{key}.") and key != "vehicle"
                ):  # a car keeps its changes
                    raise InputError(f"{key}: varying it undoes --set {fixed}. Give that to --grid instead.")
            if key in ("vehicle", "tire") and getattr(conditions, key):
                raise InputError(f"{key}: varying it undoes --{key}. Leave one out.")
        self.seeds_itself = "seed" not in spelt

        self.sources = sources_of(conditions)
        self.metric = self._choose_metric(conditions.metric)
        self._scenarios = list(self.sources)
        sizes = {"scenarios": len(self.sources)} | {key: len(values) for key, values in self.grid.items()}
        self.points = math.prod(sizes.values())
        self.runs = self.points * conditions.samples
        if self.runs > MAX_RUNS:
            sizes["samples"] = conditions.samples
            factors = " × ".join(f"{size:,} ({name})" for name, size in sizes.items() if size > 1)
            raise InputError(f"{factors} is more than the limit of {MAX_RUNS:,} runs. Use fewer values.")
        for key in self.random:
            self._find_whole_numbers(key)
        self.checked = [self.source(case) for case in self._extreme_cases()]
        for source in self.checked:
            if source.scenario.manual or source.scenario.hand_inputs:
                raise InputError(f"{source.label}: it is driven by hand. Name a scenario that drives itself.")
            if source.scenario.is_series:
                raise InputError(f"{source.label}: a row is a single run. Vary neither runs nor procedure.")
            setup = rig.check(source)
        self._check_parts()
        drive_notes(setup.scenario)
        self.layout, self.controller, self.channels = setup.layout, setup.controller, setup.channels.further

    def case(self, point: int, sample: int) -> Case:
        """A sample has the same seed and random settings at every point, so that points compare fairly."""
        values = {}
        for key, options in reversed(self.grid.items()):
            point, index = divmod(point, len(options))
            values[key] = options[index]
        scenario = self._scenarios[point]
        seed = self.sources[scenario].scenario.seed + sample
        values |= {key: spread.draw(_share(key, seed)) for key, spread in self.random.items()}
        changes = {key: values[key] for key in self.keys}
        return Case(scenario, changes | {"seed": seed} if self.seeds_itself else changes)

    def row(self, number: int) -> Case:
        """Rows count from 1."""
        return self.case(*divmod(number - 1, self.conditions.samples))

    def source(self, case: Case) -> ScenarioSource:
        return self.sources[case.scenario].changed(case.changes)

    @property
    def metrics(self) -> list[str]:
        found = (name for source in self.checked for name in metrics_of(source.scenario))
        return list(dict.fromkeys([self.metric, *found]))

    @property
    def worse(self) -> int:
        return self.worse_of(self.metric)

    def worse_of(self, metric: str) -> int:
        """1 if more of the metric is worse, and -1 if less is."""
        limits = [c for r in self.sources.values() for c in r.scenario.criteria if c.metric == metric]
        has_floor = any(limit.max is None for limit in limits)
        return -1 if has_floor or usually_better(metric) == "higher" else 1

    def _choose_metric(self, wanted: str | None) -> str:
        """One that no scenario measures is added to all."""
        measured = [name for source in self.sources.values() for name in metrics_of(source.scenario)]
        try:
            metric = known_metric(wanted or next(iter(measured), "final.speed_mps"))
        except ValueError as error:
            raise InputError(f"--metric {wanted}: {error}") from error
        if metric not in measured:
            for name, source in self.sources.items():
                self.sources[name] = source.changed({"metrics": [metric, *source.scenario.metrics]})
        return metric

    def _check_parts(self) -> None:
        runs = [source.scenario for source in self.checked]
        if idle_keys([*self.keys, *dotted(self.conditions.set)], runs):
            runs += self._with_own_parts()
        for problem in idle_keys(self.keys, runs):
            raise InputError(problem)
        for note in idle_keys(dotted(self.conditions.set), runs):
            logging.getLogger("hil").warning(note)

    def _with_own_parts(self) -> Iterator[Scenario]:
        """An exploration and a tuning switch parts on by themselves, in some of their samples."""
        for sample in range(SAMPLES_WITH_EACH_PART):
            with contextlib.suppress(InputError):  # each point comes twice, a round apart
                point = sample // 2 % self.points
                yield self.source(self.case(point, sample * self.points)).scenario

    def _find_whole_numbers(self, key: str) -> None:
        spread, (scenario, changes) = self.random[key], self.case(0, 0)
        if not spread.is_choice:
            try:
                _ = self.source(Case(scenario, {**changes, key: spread.draw(1 / math.pi)})).scenario
            except InputError as error:
                if f"{key.lower()} = " in str(error) and "valid integer" in str(error):
                    self.random[key] = spread.whole()

    def _extreme_cases(self) -> Iterator[Case]:
        values = {**self.grid, **{key: spread.extremes for key, spread in self.random.items()}}
        for index in range(len(self.sources)):
            scenario, first = self.case(index * self.points // len(self.sources), 0)
            yield Case(scenario, first)
            for key, options in values.items():
                are_numbers = all(
                    type(option) is int or (type(option) is float and math.isfinite(option))
                    for option in options
                )
                for option in {*options[:2], min(options), max(options)} if are_numbers else options:
                    yield Case(scenario, {**first, key: option})


def _share(key: str, seed: int) -> float:
    """Evenly spread from 0 to 1. A hash can be drawn in any order, and is not changed by other keys."""
    return int.from_bytes(hashlib.blake2b(f"{key} {seed}".encode(), digest_size=6).digest()) / 2**48


def sources_of(conditions: Conditions) -> dict[str, ScenarioSource]:
    """By name. Each run of a series counts as a scenario."""
    options = {"vehicle": conditions.vehicle, "tire": conditions.tire, "seed": conditions.seed}
    sources: dict[str, ScenarioSource] = {}
    for file in scenarios_in(conditions.scenarios):
        source = prepared_base(file, options, conditions.parameters, changes=conditions.set)
        name = source.scenario.name
        if source.scenario.procedure:
            if str(file) in conditions.scenarios:
                raise InputError(f"{file}: its runs depend on each other. Name a scenario of single runs.")
            logging.getLogger("hil").warning(f"{name} is left out: its runs depend on each other.")
            continue
        runs = {f"{name}/{run}": variant for run, variant in variants(source).items()} or {name: source}
        if runs.keys() & sources.keys():
            raise InputError(f"{file}: another scenario is also called {name}. Rename one.")
        sources |= runs
    if not sources:
        raise InputError(f"{', '.join(conditions.scenarios)}: no scenario is left. Name one of single runs.")
    return sources


def metrics_of(scenario: Scenario) -> Mapping[str, float | None]:
    """Those that it names, and those that come with them."""
    return measure(Record.of({}), scenario, scenario.judging.metric_names)
