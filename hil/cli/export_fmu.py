"""hil export-fmu"""

from pathlib import Path
from typing import Annotated

import typer

import hil
from hil.cli import run_options as option


def export_fmu(
    out: Annotated[Path, typer.Argument(metavar="OUT.fmu", help="The file to create.")],
    scenario: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="Gives the car, the road and the entry speed.")
    ] = "abs-stop",
    vehicle: option.Vehicle = None,
    tire: option.Tire = None,
    changes: option.Changes = None,
    seed: option.Seed = None,
) -> None:
    """Write the car as a co-simulation FMU for other simulators."""
    hil.export_fmu(out, scenario, vehicle=vehicle, tire=tire, set=option.changes_of(changes), seed=seed)
    print(f"Wrote {out}")
