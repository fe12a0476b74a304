"""The parts of the car and the road that a tuning or an exploration switches on by itself."""

import contextlib
from collections.abc import Mapping
from typing import Any

from hil.errors import InputError
from hil.scenarios.source import ScenarioSource
from hil.tuning.case import Case
from hil.tuning.plan import Plan

REAL_WORLD = {
    "road_class": "B",
    "grip_variation": 0.1,
    "vehicle.gear": "auto",
    "vehicle.suspension": True,
    "vehicle.hydraulics": "detailed",
}


class RealWorldPlan(Plan):
    """Each scenario has the plain car in one round of samples, and the real world in the next."""

    rounds = 2

    def case(self, point: int, sample: int) -> Case:
        case = super().case(point, sample)
        if (point + sample // self.points) % self.rounds == 0:
            return case
        return Case(case.scenario, {**fitting(REAL_WORLD, self.source(case)), **case.changes})


def fitting(parts: Mapping[str, Any], source: ScenarioSource) -> dict[str, Any]:
    """Without those that the user, the scenario or the car's file decides, or that the car cannot have."""
    with contextlib.suppress(InputError):  # the run itself will say what is wrong
        given = {*source.data, *(f"vehicle.{key}" for key in source.scenario.vehicle.model_fields_set)}
        free = {key: value for key, value in parts.items() if key not in given}
        if _accepts(source, free):
            return free
        return {key: value for key, value in free.items() if _accepts(source, {key: value})}
    return {}


def _accepts(source: ScenarioSource, changes: Mapping[str, Any]) -> bool:
    try:
        _ = source.changed(changes).scenario
    except InputError:
        return False
    return True
