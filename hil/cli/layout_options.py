"""The options that describe the frames, shared by every command that builds a layout."""

from pathlib import Path
from typing import Annotated

import typer

DbcFile = Annotated[
    Path | None,
    typer.Option("--dbc", metavar="FILE", help="The DBC. Default: the map's, or the bench's own."),
]
MapFile = Annotated[
    Path | None,
    typer.Option(
        "--map", metavar="FILE", help="The signal map, which ties the bench's quantities to the DBC."
    ),
]
ChecksumFile = Annotated[
    Path | None,
    typer.Option(
        "--checksum", metavar="FILE", help="A Python file that computes the map's custom checksums."
    ),
]
