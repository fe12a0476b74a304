"""`hil sweep`, `hil explore` and `hil tune`."""

import atexit
import gc
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

import hil
from hil.cli.flags import Json, print_json, stdout_kept_for, takes
from hil.cli.run import conclude
from hil.errors import InputError
from hil.options import BatchOptions, RigOptions, SweepOptions

if TYPE_CHECKING:
    from hil.tuning.result import BatchResult


@takes(SweepOptions)
def sweep(
    scenarios: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME", help="Scenarios or suites. Default: abs-stop. With --row, a sweep's folder."
        ),
    ] = None,
    row: Annotated[
        int | None, typer.Option(metavar="N", help="Repeat this row of a sweep as a full recorded run.")
    ] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Run a grid or Monte Carlo samples on every core. By default, stops on four roads from four speeds."""
    if row is None:
        _conclude(lambda: hil.sweep(*scenarios or [], **options), json)
    _repeat_row(scenarios or [], row, json, options)


@takes(BatchOptions)
def explore(
    folder: Annotated[
        str | None, typer.Argument(metavar="DIR", help="With --row, an exploration's folder.")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(metavar="N", help="The number of drives. Default: 10000.")
    ] = None,
    row: Annotated[
        int | None, typer.Option(metavar="N", help="Repeat this drive as a full recorded run.")
    ] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Search random drives for one that trips a monitor, and shrink it to a short scenario file."""
    if row is not None:
        _repeat_row([folder] if folder else [], row, json, options)
    if folder:
        raise InputError(f"{folder}: the drives are drawn at random. Name a folder only with --row.")
    _conclude(lambda: hil.explore(runs=runs, **options), json)


def _repeat_row(folders: list[str], row: int, as_json: bool, options: dict[str, Any]) -> None:
    if len(folders) != 1 or options.keys() - {*RigOptions.__annotations__, "out"}:
        raise InputError("--row takes a sweep's folder, and only --out and the options that name the rig.")
    with stdout_kept_for(as_json):
        result = hil.rerun(folders[0], row, **options)
    conclude(result, as_json)


@takes(SweepOptions)
def tune(
    scenarios: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME",
            help="Scenarios or suites. Default: stops on even, split and changing roads, and in a turn.",
        ),
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=LOW:HIGH]", help="Repeatable. Default: the declared parameters and bounds."
        ),
    ] = None,
    generations: Annotated[
        int | None, typer.Option(metavar="N", help="The length of the search. Default: 60.")
    ] = None,
    runs: Annotated[
        int | None,
        typer.Option(metavar="N", help="A short search, with this many runs. Default on a real ECU: 150."),
    ] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Optimise a controller's parameters. By default, those of the reference ABS."""
    named = (text.partition("=") for text in vary or [])
    bounds = {name.strip(): text if equals else None for name, equals, text in named}
    _conclude(
        lambda: hil.tune(*scenarios or [], vary=bounds, generations=generations, runs=runs, **options), json
    )


def _conclude(work: Callable[[], "BatchResult"], as_json: bool) -> NoReturn:
    from hil.recording.summary import EXIT_STATUS

    # Searching the imported modules for garbage would add a fifth to the start and the exit.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    try:
        with stdout_kept_for(as_json):
            result = work()
    except KeyboardInterrupt:
        raise typer.Exit(EXIT_STATUS["invalid"]) from None
    if as_json:
        print_json(result.summary.to_json())
    else:
        from hil.reports.terminal import STYLES, show, table, text

        for title, header, rows in result.listings:
            show(text((title, "bold")), table(rows, header), "")
        verdict = text((result.verdict.upper(), STYLES[result.verdict]))
        show(verdict + text(f"  {result.summary.title}"))
        show(*(text(f"  {line}") for line in [*result.summary.reasons, *result.notes]))
        show(text(f"Table: {result.table}"), text(f"Report: {result.report}"))
    raise typer.Exit(EXIT_STATUS[result.verdict])
