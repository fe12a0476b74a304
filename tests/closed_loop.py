"""Runs a scenario in lockstep and in memory, with every channel recorded."""

from types import SimpleNamespace

import hil
from hil.recording.summary import Conduct
from hil.scenarios.conduct import conduct_of
from hil.scenarios.source import load_source


def simulate(scenario="abs-stop", changes=None, monitored=False, **rig_options):
    scenario = load_source(scenario).changed(changes or {}).scenario
    builder = hil.Rig(clock="lockstep", **rig_options).builder()
    setup = builder.build(scenario)
    record = builder.run_in_memory(setup, list(setup.channels))
    score = setup.judge.score(record, scenario, conduct_of(setup, record) if monitored else Conduct())
    return SimpleNamespace(
        record=record, sim=setup.sim, node=setup.node, scenario=scenario, **score._asdict()
    )
