"""hil export"""

from pathlib import Path
from typing import Annotated

import typer


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="A run folder, finished or cut short.")],
    out: Annotated[Path, typer.Argument(metavar="OUT.csv", help="The file to create.")],
    channel: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only these, such as 'slip_*'. Repeatable.")
    ] = None,
) -> None:
    """Write a run's signals as CSV, one row for each tick."""
    from hil.recording.export import export_csv

    print(f"Wrote {export_csv(run, out, channel or ())} rows to {out}")
