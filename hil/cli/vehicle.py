"""hil vehicle"""

import json as json_format
from typing import TYPE_CHECKING, Annotated

import typer

from hil.cli import run_options as option

if TYPE_CHECKING:
    from hil.plant.capability import Braking, Cornering
    from hil.plant.vehicle import Vehicle

_BRAKING_HEADER = (
    "Road",
    "Locks first",
    "Front locks",
    "Rear locks",
    "Ideal stop",
    "At first lock",
    "All locked",
)


def vehicle(
    name: Annotated[
        str,
        typer.Argument(
            metavar="[NAME|FILE]", help="A vehicle file, or compact, saloon, van or ev, also with -laden."
        ),
    ] = "default",
    tire: option.Tire = None,
    changes: option.Changes = None,
    json: option.Json = False,
) -> None:
    """Summarise a car: understeer, lock pressures and order, and ideal stopping distances."""
    from hil.plant.capability import braking, cornering
    from hil.plant.vehicle_file import vehicle_data
    from hil.quantities import KPH
    from hil.results.terminal import show, table, text
    from hil.scenarios.recipe import Recipe
    from hil.tire.checks import check_can_run
    from hil.tire.surface import SURFACES

    chosen = {"vehicle": name, "tire": tire} if tire else {"vehicle": name}
    changed = option.changes_of(changes)
    scenario = Recipe(name, {"name": name}, chosen).changed(changed).scenario
    car, tires = scenario.vehicle, (scenario.tire, scenario.rear_tire)
    for each in tires:
        check_can_run(each, tire or name)
    own_road = next((key for key, road in SURFACES.items() if road == scenario.road), "your road")
    roads = {key: SURFACES[key] for key in ("dry", "wet", "snow", "ice")} | {own_road: scenario.road}
    turn = cornering(car, tires)
    stops = {key: braking(car, tires, road, scenario.speed_kph * KPH) for key, road in roads.items()}
    estimated = [key for key in vehicle_data(name).estimated if f"vehicle.{key}" not in changed]
    if json:
        summary = {"vehicle": car.model_dump(), "estimated": estimated, **turn._asdict()}
        braked = {
            "speed_kph": scenario.speed_kph,
            "roads": {key: stop._asdict() for key, stop in stops.items()},
        }
        print(json_format.dumps(summary | braked, indent=2))
        return
    estimates = [("Estimated", f"{key} = {round(getattr(car, key), 2):g}") for key in estimated]
    show(
        table(_car_rows(car, turn) + estimates),
        text(f"\nFrom {scenario.speed_kph:g} km/h on a level road, without drag or pressure build-up:"),
        table((_braking_row(key, stop) for key, stop in stops.items()), _BRAKING_HEADER),
    )


def _car_rows(car: "Vehicle", turn: "Cornering") -> list[tuple[str, str]]:
    balance = "neutral"
    if turn.characteristic_speed_kph:
        balance = f"characteristic speed {turn.characteristic_speed_kph:.0f} km/h"
    elif turn.critical_speed_kph:
        balance = f"OVERSTEERS, unstable above {turn.critical_speed_kph:.0f} km/h"
    stiffness = turn.stiffness_front_n_per_rad / 1000, turn.stiffness_rear_n_per_rad / 1000
    return [
        ("Car", f"{car.mass_kg:.0f} kg, {car.weight_share_front:.0%} on the front, {car.drive}-wheel drive"),
        ("Axle cornering stiffness", "{:.0f} kN/rad front, {:.0f} kN/rad rear".format(*stiffness)),
        ("Understeer gradient", f"{turn.understeer_deg_per_g:.2f} °/g at the road wheels; {balance}"),
        ("Tips over at", f"{turn.tipping_g:.2f} g"),
    ]


def _braking_row(road: str, stop: "Braking") -> tuple[str, ...]:
    pressures = (f"{bar:.0f} bar" if bar else "never" for bar in (stop.lock_front_bar, stop.lock_rear_bar))
    distances = (f"{distance_m:.1f} m" for distance_m in (stop.ideal_m, stop.first_lock_m, stop.locked_m))
    return road, stop.locks_first, *pressures, *distances
