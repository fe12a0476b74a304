"""`hil vehicle`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hil.plant.capability import Braking, Cornering, braking, cornering
from hil.plant.vehicle import Vehicle
from hil.plant.vehicle_file import vehicle_data
from hil.scenarios.source import ScenarioSource
from hil.tire.checks import check_can_run
from hil.tire.surface import SURFACES
from hil.units import KPH


class Capability(NamedTuple):
    vehicle: Vehicle
    estimated: list[str]  # the parameters that were scaled from the default car
    cornering: Cornering
    speed_kph: float
    roads: dict[str, Braking]


def vehicle(
    name: str | Path = "default", *, tire: str | Path | None = None, set: Mapping[str, Any] | None = None
) -> Capability:
    """What a preset or a vehicle file can do, from closed forms."""
    name, changes = str(name), set or {}
    chosen = {"vehicle": name, "tire": str(tire)} if tire else {"vehicle": name}
    scenario = ScenarioSource(name, {"name": name}, chosen).changed(changes).scenario
    car, tires = scenario.vehicle, (scenario.tire, scenario.rear_tire)
    for each in tires:
        check_can_run(each, str(tire or name))
    own_road = next((key for key, road in SURFACES.items() if road == scenario.road), "your road")
    roads = {key: SURFACES[key] for key in ("dry", "wet", "snow", "ice")} | {own_road: scenario.road}
    return Capability(
        car,
        [key for key in vehicle_data(name).estimated if f"vehicle.{key}" not in changes],
        cornering(car, tires),
        scenario.speed_kph,
        {key: braking(car, tires, road, scenario.speed_kph * KPH) for key, road in roads.items()},
    )
