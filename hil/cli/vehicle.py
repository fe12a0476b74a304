"""`hil vehicle` and `hil export-fmu`: the car by itself."""

import json as json_format
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import hil
from hil.cli.flags import Json, takes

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


@takes("tire", "set")
def vehicle(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME|FILE", help="A vehicle file, or compact, saloon, van or ev, also with -laden."
        ),
    ] = "default",
    json: Json = False,
    **options: Any,
) -> None:
    """Summarise a car: balance, lock order and ideal stops."""
    from hil.reports.terminal import show, table, text

    car, estimated, turn, speed_kph, stops = hil.vehicle(name, **options)
    if json:
        summary = {"vehicle": car.model_dump(), "estimated": estimated, **turn._asdict()}
        braked = {"speed_kph": speed_kph, "roads": {key: stop._asdict() for key, stop in stops.items()}}
        print(json_format.dumps(summary | braked, indent=2))
        return
    estimates = [("Estimated", f"{key} = {round(getattr(car, key), 2):g}") for key in estimated]
    show(
        table(_car_rows(car, turn) + estimates),
        text(f"\nFrom {speed_kph:g} km/h on a level road, without drag or pressure build-up:"),
        table((_braking_row(key, stop) for key, stop in stops.items()), _BRAKING_HEADER),
    )


@takes("vehicle", "tire", "set", "seed")
def export_fmu(
    out: Annotated[Path, typer.Argument(metavar="OUT.fmu", help="The file to create.")],
    scenario: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="Gives the car, the road and the entry speed.")
    ] = "abs-stop",
    **options: Any,
) -> None:
    """Write the car as a co-simulation FMU for other simulators."""
    hil.export_fmu(out, scenario, **options)
    print(f"Wrote {out}")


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
        *(_driveline_rows(car) if car.gear else []),
    ]


def _driveline_rows(car: "Vehicle") -> list[tuple[str, str]]:
    train = car.powertrain
    ratios = ", ".join(f"{ratio:.3g}" for ratio in train.ratios)
    return [
        (
            "Motor" if car.electric else "Engine",
            f"{train.inertia_kgm2:.2g} kg·m², behind the ratios {ratios}",
        ),
        ("Half-shafts", f"{train.shaft_nm_per_rad:.0f} N·m/rad, {train.shaft_nms_per_rad:.0f} N·m·s/rad"),
    ]


def _braking_row(road: str, stop: "Braking") -> tuple[str, ...]:
    pressures = (f"{bar:.0f} bar" if bar else "never" for bar in (stop.lock_front_bar, stop.lock_rear_bar))
    distances = (f"{distance_m:.1f} m" for distance_m in (stop.ideal_m, stop.first_lock_m, stop.locked_m))
    return road, stop.locks_first, *pressures, *distances
