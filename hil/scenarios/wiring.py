"""Looks up all that a scenario and its controller name, and builds the parts that depend on those names."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hil.bus.codec import Signal
from hil.bus.layout import Layout
from hil.bus.uses import Uses, with_uses
from hil.channels import (
    MEASURED,
    ChannelTable,
    is_measurement,
    is_signal,
    matching,
    of_the_log,
    unlogged_name,
)
from hil.diagnostics.a2l import A2l
from hil.diagnostics.daq import daq_plans
from hil.ecu.controller import FurtherSignals
from hil.ecu.node import measurements
from hil.errors import InputError
from hil.jit import Table
from hil.scenarios.log_channels import answers, check_open_loop, twins
from hil.scenarios.scenario import Stimulus
from hil.scenarios.stimuli import Stimuli, build_stimuli
from hil.settings import nearest, spelt_as
from hil.sim.conditions import Condition, build_condition
from hil.sim.faults import Fault, Injector, build_injector
from hil.sim.formula import parse
from hil.verdicts.judge import Judge, Judging


class Wiring(NamedTuple):
    layout: Layout
    channels: ChannelTable
    named: set[str]  # the channels that the scenario or the map asks for
    probes: Table[Signal]
    stimuli: Stimuli
    faults: Table[Injector]
    end_when: Condition
    judge: Judge


def wire(
    mapped: Layout,
    further: FurtherSignals,
    a2l: A2l | None,
    judging: Judging,
    record: Sequence[str],
    stimuli: Mapping[str, Stimulus],
    faults: Sequence[Fault],
    end_when: str | None,
    has_log: bool = False,
    in_drive: Sequence[str] = (),
) -> Wiring:
    conditions = filter(None, [end_when, *(fault.when for fault in faults)])
    names = [
        *judging.channel_names,
        *(name for text in conditions for name in parse(text).names),
        *(name for name in record if not _is_pattern(name)),
    ]
    patterns = list(filter(_is_pattern, record))
    targets = [fault.target for fault in faults if is_signal(fault.target)]
    measured_names = [MEASURED + name for name in further.measurements]
    has_such_a_message = not a2l and bool(spelt_as(MEASURED.rstrip("."), mapped.dbc.names))

    def is_of_the_dbc(name: str) -> bool:
        if is_measurement(name):
            return has_such_a_message and not spelt_as(name, measured_names)
        return is_signal(name)

    def untwinned(name: str) -> str:
        return unlogged_name(name) if has_log else name

    compared = answers(mapped) if has_log else []
    uses = Uses(
        watched=(*filter(is_of_the_dbc, map(untwinned, names)), *targets, *compared),
        patterns=tuple(filter(is_of_the_dbc, map(untwinned, patterns))),
        stimulated=tuple(filter(is_signal, stimuli)),
        read=tuple(further.reads),
        written=() if further.are_ports else tuple(further.writes),
        offered=tuple(further.writes) if further.are_ports else (),
        asked=daq_plans(a2l, names, patterns) if a2l else (),
    )
    layout = with_uses(mapped, uses)
    measured, probes = measurements(further, layout.columns)
    logged = twins(layout, uses.watched, layout.columns + len(measured)) if has_log else []
    logged += [
        of_the_log(name, column) for column, name in enumerate(in_drive, layout.columns + len(measured))
    ]
    channels = ChannelTable([*measured, *layout.channels.further, *logged])
    named = {channels.find(name).name for name in (*names, *in_drive, *targets, *layout.ground_truth)}
    if has_log:
        check_open_loop(channels.find(name).name for name in names)
    for pattern in patterns:
        if not (found := matching(pattern, channels)):
            raise InputError(f"record: no channel matches {pattern}. {nearest(pattern, channels)}")
        named.update(found)
    return Wiring(
        layout,
        channels,
        named,
        probes,
        build_stimuli(stimuli, layout),
        Table.of(Injector, [build_injector(fault, layout, channels.find) for fault in faults]),
        build_condition(end_when, channels.find),
        Judge(judging, channels),
    )


def _is_pattern(name: str) -> bool:
    return any(mark in name for mark in "*?[")
