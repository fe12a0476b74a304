"""hil report"""

from pathlib import Path
from typing import Annotated

import typer


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="The folder of a run or a suite.")],
) -> None:
    """Write a report again, or recover a run that was cut short."""
    from hil.results.folder import read_summary
    from hil.results.rebuild import rebuild_report
    from hil.results.terminal import print_summary

    rebuild_report(run)
    print_summary(read_summary(run), run)
