"""Runs a scenario in lockstep and in memory, with every channel recorded."""

from types import SimpleNamespace

import hil
from hil.quantities import CHANNELS
from hil.scenarios.assembly import assemble, run_in_memory
from hil.scenarios.recipe import load_recipe
from hil.scenarios.verdict import score


def simulate(scenario="abs-stop", changes=None, **rig_options):
    scenario = load_recipe(scenario).changed(changes or {}).scenario
    layout, controller, node = hil.Rig(clock="lockstep", **rig_options).wire(scenario)
    bench = assemble(scenario, layout, controller != "none")
    record = run_in_memory(bench, node, list(CHANNELS))
    return SimpleNamespace(record=record, bench=bench, scenario=scenario, **score(record, scenario)._asdict())
