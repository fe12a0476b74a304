"""What is kept of a run: its channels, and its summary as it starts and as it ends."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hil.ecu.loading import EXTERNAL
from hil.quantities import CHANNELS, COMMANDS, PARTS, SENSORS, Derived, Role
from hil.realtime.budget import NEAR_MISS, TimingBudget, doubt
from hil.realtime.wall_clock import Driven
from hil.recording.provenance import hashes, versions
from hil.recording.record import Record
from hil.recording.summary import Bus, Conduct, Summary
from hil.recording.timing import timing_of
from hil.scenarios.action_file import Taken
from hil.scenarios.build import Setup
from hil.scenarios.conduct import bus_counters, conduct_of, events
from hil.scenarios.inputs import drive_notes
from hil.scenarios.log_channels import OF_THE_CAR
from hil.scenarios.source import ScenarioSource
from hil.sim.course import cones_of
from hil.verdicts.stalls import missed_while_acting


def channels_to_record(setup: Setup, is_paced: bool) -> list[str]:
    """Everything, except what this run has no values for. What is named is always kept."""
    idle = {quantity.channel for quantity in (*SENSORS.values(), *COMMANDS.values())}
    idle -= {quantity.channel for quantity in (*setup.layout.sent, *setup.layout.received)}
    idle |= {name for name, quantity in CHANNELS.items() if quantity.role == Role.WALL_CLOCK and not is_paced}
    absent = [Derived, *(group for part, group in PARTS.items() if part not in setup.scenario.vehicle.parts)]
    idle |= {name for name, quantity in CHANNELS.items() if quantity.group in absent}
    if setup.replay:
        return [name for name in setup.channels if name not in OF_THE_CAR | (idle - setup.named)]
    return [name for name in setup.channels if name in setup.named or name not in idle]


def channels_to_judge(setup: Setup) -> list[str]:
    """All that the summary and the progress bar need of a run in lockstep, beside the monitors' rows."""
    needed = {*setup.judge.channels, "speed_mps", "command_age_ms", "command_timeout"}
    return [name for name in channels_to_record(setup, is_paced=False) if name in needed]


def provisional(
    source: ScenarioSource, setup: Setup, rig_config: Mapping[str, Any], rig_files: Iterable[Path]
) -> Summary:
    """It holds all that repeats the run, and says that the run did not finish."""
    scenario, course = source.scenario, source.scenario.driver.course
    car = (
        {"vehicle": source.parts["vehicle"]} if "vehicle" in source.parts else {}
    )  # its name, for the report
    return Summary(
        scenario=scenario.name,
        title=scenario.title,
        config=scenario.model_dump(mode="json") | {"rig": {**rig_config, **car}},
        seed=scenario.seed,
        notes=drive_notes(scenario),
        files=hashes([*source.files, *rig_files]),
        versions=versions(),
        channels=setup.channels.further,
        ground_truth=setup.layout.ground_truth,
        plots=[[setup.channels.find(name).name for name in plot] for plot in scenario.plots],
        cones=[cone[:2] for cone in cones_of(course, scenario.vehicle.width_m)] if course else [],
    )


def never_begun(summary: Summary, interruptions: list[str]) -> Summary:
    """The user ended the run before its start. The ECU had no time to answer, so nothing else is said."""
    reasons = interruptions or ["The run was ended before it began."]
    return summary.replace(
        verdict="invalid", reasons=reasons, criteria=[], findings=[], conduct=Conduct(incidents=reasons)
    )


def scored(
    summary: Summary,
    setup: Setup,
    record: Record,
    driven: Driven,
    budget: TimingBudget | None,
    loads: Mapping[str, float],
    actions: Iterable[Taken],
) -> Summary:
    """Only a run on the wall clock has a `budget`."""
    timing = timing_of(record, driven.host)
    if setup.controller == EXTERNAL:
        timing = timing.model_copy(
            update={"missed_while_acting": missed_while_acting(record, setup.scenario.vehicle)}
        )
    elif budget:
        budget = budget.without_defaults()
    breaches = budget.invalidities(timing) if budget else []
    conduct = conduct_of(setup, record, timing if budget else None, driven.invalidities + breaches, actions)
    near_miss = conduct.doubt == NEAR_MISS and NEAR_MISS
    of_timing = [*breaches, doubt(timing), near_miss, driven.stall and driven.stall.reason]
    conduct = conduct.model_copy(update={"of_timing": list(filter(None, of_timing))})
    return summary.replace(
        **setup.judge.score(record, setup.scenario, conduct)._asdict(),
        conduct=conduct,
        timing=driven.stall.added_to(timing) if driven.stall else timing,
        bus=Bus(
            counters=bus_counters(setup) | driven.counters,
            load_percent=100 * max(loads.values()),
            loads_percent={name: 100 * load for name, load in loads.items() if len(loads) > 1},
            bitrates=driven.bitrates,
            data_bitrates=driven.data_bitrates,
        ),
        events=events(setup, record),
    )
