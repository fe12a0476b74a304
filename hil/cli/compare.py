"""hil compare"""

from pathlib import Path
from typing import Annotated

import typer

from hil.errors import InputError


def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="RUN_DIR", help="Folders of runs or suites.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The page to create. Default: runs/compare-TIME.html")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check one folder against it; exit 1 on a regression.")
    ] = None,
    save_baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Store one folder's results as a baseline.")
    ] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(metavar="PERCENT", help="What --save-baseline allows each metric. Default: 2"),
    ] = None,
) -> None:
    """Compare runs or suites, or check one against a baseline."""
    from hil.recording.summary import EXIT_STATUS
    from hil.reports import baseline as baselines
    from hil.reports import compare as comparisons
    from hil.reports import terminal

    if tolerance is not None and not save_baseline:
        raise InputError(
            "--tolerance goes with --save-baseline. A stored baseline has its own: edit the file."
        )
    if (baseline or save_baseline) and (folders[1:] or out or (baseline and save_baseline)):
        raise InputError(
            "--baseline and --save-baseline each take one folder, and no --out. Use one at a time."
        )
    if save_baseline:
        percent = baselines.TOLERANCE_PERCENT if tolerance is None else tolerance
        baselines.save_baseline(folders[0], save_baseline, percent)
        print(f"Baseline: {save_baseline}")
    elif baseline:
        outcome = baselines.check_baseline(folders[0], baseline)
        terminal.print_regressions(outcome)
        raise typer.Exit(EXIT_STATUS[outcome.verdict])
    else:
        comparison = comparisons.compare(folders)
        page = comparisons.write_comparison(comparison, out)
        terminal.print_comparison(comparison, page)
