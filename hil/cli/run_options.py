"""The options that choose a controller and change a scenario, shared by every command that runs one."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from hil.errors import InputError

Clock = Annotated[
    str, typer.Option(metavar="realtime|lockstep", help="Wall clock, or simulated and repeatable.")
]
Controller = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FILE",
        help="reference, none, external, or your own file. Default: reference, or external on hardware.",
    ),
]
Parameters = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The controller's parameters, as `hil tune` writes them.")
]
Vehicle = Annotated[str | None, typer.Option(metavar="NAME|FILE", help="A preset or a vehicle file.")]
Tire = Annotated[str | None, typer.Option(metavar="NAME|FILE", help="default, a .tir file or a .toml file.")]
Changes = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Repeatable: speed_kph=120, road=snow, vehicle.mass_kg=1800."
    ),
]
Duration = Annotated[float | None, typer.Option(metavar="SECONDS", help="The longest that a run lasts.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="Seeds sensor noise and bias. Default: 0.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A new folder for the results. Default: one under runs/.")
]
Jobs = Annotated[
    int,
    typer.Option(
        metavar="N", help="Processes, in lockstep. Default: one for each core.", min=0, show_default=False
    ),
]
NoLog = Annotated[bool, typer.Option("--no-log", help="Keep only the summary.")]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON, and nothing else.")]


def changes_of(assignments: list[str] | None) -> dict[str, Any]:
    from hil.settings import value_of

    changes = {}
    for assignment in assignments or []:
        key, equals, text = assignment.partition("=")
        if not (equals and key.strip()):
            raise InputError(f"--set {assignment}: write it as KEY=VALUE, such as speed_kph=120.")
        changes[key] = value_of(text)
    return changes


@contextlib.contextmanager
def stdout_kept_for(json: bool) -> Iterator[None]:
    """With --json, whatever a controller prints, from Python, C or another process, goes to stderr."""
    with contextlib.ExitStack() as undo:
        if json:
            undo.callback(os.close, kept := os.dup(1))
            undo.callback(os.dup2, kept, 1)
            undo.callback(ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush, None)
            undo.enter_context(contextlib.redirect_stdout(sys.stderr))
            os.dup2(2, 1)
        yield
