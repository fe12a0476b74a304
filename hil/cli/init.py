"""`hil init`."""

from pathlib import Path
from typing import Annotated

import typer

from hil.errors import InputError

_STARTER = {
    "scenario.toml": ("hil.examples", "starter/scenario.toml"),
    "vehicle.toml": ("hil.examples", "starter/vehicle.toml"),
    "bench.dbc": ("hil.dbc", "bench.dbc"),
    "map.toml": ("hil.dbc", "pressure.toml"),
    "controller.py": ("hil.examples", "abs_python.py"),
    "controller.c": ("hil.examples", "abs_library.c"),
    "test_brakes.py": ("hil.examples", "starter/test_brakes.py"),
    "test_diagnostics.py": ("hil.examples", "starter/test_diagnostics.py"),
    ".github/workflows/brakes.yml": ("hil.examples", "starter/brakes.yml"),
}


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the files go.")] = Path("my-bench"),
) -> None:
    """Make a starter folder to edit.

    It holds a scenario, a vehicle, a DBC, its map, a controller in Python and in C, tests and a CI workflow.
    """
    from importlib.resources import files

    if taken := [name for name in _STARTER if (folder / name).exists()]:
        raise InputError(
            f"{folder / taken[0]}: already exists, and is never overwritten. Name another folder."
        )
    try:
        for name, (package, resource) in _STARTER.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes((files(package) / resource).read_bytes())
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Name another folder.") from error
    print(f"Made {folder} with {', '.join(_STARTER)}. In it, try:")
    print("  hil run scenario.toml --controller controller.py --map map.toml\n  pytest")
