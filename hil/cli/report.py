"""hil report"""

from pathlib import Path
from typing import Annotated

import typer


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="The folder of a run or a suite.")],
) -> None:
    """Write a report again, or recover a run that was cut short."""
    from hil.recording.folder import read_summary
    from hil.reports.rebuild import rebuild_report
    from hil.reports.terminal import print_summary

    rebuild_report(run)
    print_summary(read_summary(run), run)
