"""hil export-fmu"""

from pathlib import Path
from typing import Annotated, Any

import typer

import hil
from hil.cli.flags import takes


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
