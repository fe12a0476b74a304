"""What is kept of a run: its channels, and its summary as it starts and as it ends."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hil.bus.layout import Layout
from hil.loop.clock import Driven
from hil.loop.tick import Bench
from hil.quantities import CHANNELS, COMMANDS, SENSORS
from hil.results.provenance import hashes, versions
from hil.results.record import Record
from hil.results.summary import Bus, Summary
from hil.results.timing import timing_of
from hil.scenarios.course import cones_of
from hil.scenarios.outcome import WALL_CLOCK_CHANNELS, bus_counters, events
from hil.scenarios.recipe import Recipe
from hil.scenarios.scenario import Scenario
from hil.scenarios.verdict import channels_to_score, score


def channels_to_record(scenario: Scenario, layout: Layout, is_paced: bool) -> list[str]:
    """Everything, except signals that are not on this bus and a wall clock's figures where there is none."""
    idle = {quantity.channel for quantity in (*SENSORS.values(), *COMMANDS.values())}
    idle -= {quantity.channel for quantity in (*layout.sent, *layout.received)}
    idle |= set() if is_paced else WALL_CLOCK_CHANNELS
    idle -= {*channels_to_score(scenario), *(name for plot in scenario.plots for name in plot)}
    return [name for name in CHANNELS if name not in idle]


def provisional(recipe: Recipe, rig_config: Mapping[str, Any], rig_files: Iterable[Path]) -> Summary:
    """It holds all that repeats the run, and says that the run did not finish."""
    scenario, course = recipe.scenario, recipe.scenario.driver.course
    return Summary(
        scenario=scenario.name,
        title=scenario.title,
        config=scenario.model_dump(mode="json") | {"rig": rig_config},
        seed=scenario.seed,
        files=hashes([*recipe.files, *rig_files]),
        versions=versions(),
        plots=[list(plot) for plot in scenario.plots],
        cones=[cone[:2] for cone in cones_of(course, scenario.vehicle.width_m)] if course else [],
    )


def scored(
    summary: Summary,
    record: Record,
    scenario: Scenario,
    bench: Bench,
    layout: Layout,
    driven: Driven,
    load: float,
) -> Summary:
    return summary.replace(
        **score(record, scenario)._asdict(),
        timing=timing_of(record, driven.host),
        bus=Bus(counters=bus_counters(bench, layout) | driven.counters, load_percent=100 * load),
        events=events(bench, layout, scenario, record),
    )


def invalidated(summary: Summary, causes: Sequence[str], record: Record) -> Summary:
    if causes and not record.rows:  # it never started, so its criteria have nothing to add
        summary = summary.replace(criteria=[], reasons=[])
    for cause in reversed(causes):
        summary = summary.invalidated(cause)
    return summary
