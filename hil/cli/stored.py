"""The commands on stored runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

import hil
from hil.cli.flags import Json, takes
from hil.cli.run import conclude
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
        typer.Option(metavar="PERCENT", help="The tolerance that --save-baseline stores. Default: 2"),
    ] = None,
) -> None:
    """Compare runs or suites, or check one against a baseline."""
    from hil.recording.summary import EXIT_STATUS
    from hil.reports import terminal
    from hil.reports.compare import write_comparison

    if tolerance is not None and not save_baseline:
        raise InputError(
            "--tolerance goes with --save-baseline. A stored baseline has its own: edit the file."
        )
    if (baseline or save_baseline) and (folders[1:] or out or (baseline and save_baseline)):
        raise InputError(
            "--baseline and --save-baseline each take one folder, and no --out. Use one at a time."
        )
    if save_baseline:
        hil.save_baseline(folders[0], save_baseline, **{} if tolerance is None else {"tolerance": tolerance})
        print(f"Baseline: {save_baseline}")
    elif baseline:
        outcome = hil.check_baseline(folders[0], baseline)
        terminal.print_regressions(outcome)
        raise typer.Exit(EXIT_STATUS[outcome.verdict])
    else:
        comparison = hil.compare(*folders)
        terminal.print_comparison(comparison, write_comparison(comparison, out))


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="A run folder, finished or cut short.")],
    out: Annotated[Path, typer.Argument(metavar="OUT.csv", help="The file to create.")],
    channel: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only these, such as 'slip_*'. Repeatable.")
    ] = None,
) -> None:
    """Write a run's signals as CSV, one row for each tick."""
    print(f"Wrote {hil.export(run, out, channels=channel or ())} rows to {out}")


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="The folder of a run or a suite.")],
) -> None:
    """Write a report again, or recover a run that was cut short."""
    from hil.reports.terminal import print_summary

    hil.report(run)
    print_summary(hil.open_run(run).summary, run)


@takes("set", "out")
def score(
    run: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="The folder of a run, a series or a suite.")],
    criteria: Annotated[
        str | None,
        typer.Argument(metavar="SCENARIO", help="Its criteria and expectations replace those of the run."),
    ] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Judge a stored run again, against new criteria."""
    conclude(hil.score(run, criteria, **options), json)
