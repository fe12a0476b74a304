"""`hil sweep` and `hil tune`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

import hil
from hil.cli import layout_options as layout
from hil.cli import run_options as option
from hil.errors import InputError

if TYPE_CHECKING:
    from hil.tuning.result import BatchResult

Grid = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUES",
        help="Repeatable, with the keys of --set: road=dry,wet,snow or speed_kph=LOW:HIGH:COUNT.",
    ),
]
Random = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=SPREAD",
        help="Repeatable: vehicle.mass_kg=1200:1800 (even), road.peak_mu=0.8+-0.05 (normal) or road=dry,wet.",
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler, such as tcp://HOST:8786.")
]


def sweep(
    scenarios: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME", help="Scenarios or suites. Default: abs-stop. With --row, a sweep's folder."
        ),
    ] = None,
    grid: Grid = None,
    random: Random = None,
    samples: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Seeds and draws at each grid point. Default: 1, or 1000 with --random."
        ),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Maps and ranks the runs. Default: the scenario's first."),
    ] = None,
    row: Annotated[
        int | None, typer.Option(metavar="N", help="Repeat this row of a sweep as a full recorded run.")
    ] = None,
    controller: option.Controller = None,
    parameters: option.Parameters = None,
    vehicle: option.Vehicle = None,
    tire: option.Tire = None,
    changes: option.Changes = None,
    seed: option.Seed = None,
    dbc: layout.DbcFile = None,
    signal_map: layout.MapFile = None,
    checksum: layout.ChecksumFile = None,
    jobs: option.Jobs = 0,
    scheduler: Scheduler = None,
    out: option.Out = None,
    json: option.Json = False,
) -> None:
    """Run a grid or Monte Carlo samples on every core. By default, stops on four roads from four speeds."""
    options = _api_options(locals())
    if row is None:
        _conclude(lambda: hil.sweep(*scenarios or [], **options), json)
    from hil.cli.run import conclude

    if (
        not scenarios
        or scenarios[1:]
        or options.keys() - {"row", "controller", "dbc", "map", "checksum", "out"}
    ):
        raise InputError(
            "--row takes a sweep's folder, and only --controller, --dbc, --map, --checksum and --out."
        )
    with option.stdout_kept_for(json):
        result = hil.rerun(scenarios[0], **options)
    conclude(result, json)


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
    grid: Grid = None,
    random: Random = None,
    samples: Annotated[
        int | None, typer.Option(metavar="N", help="Runs of each scenario for each candidate. Default: 1.")
    ] = None,
    generations: Annotated[
        int | None, typer.Option(metavar="N", help="The length of the search. Default: 60.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="What to improve. Default: the first scenario's first.")
    ] = None,
    controller: option.Controller = None,
    parameters: option.Parameters = None,
    vehicle: option.Vehicle = None,
    tire: option.Tire = None,
    changes: option.Changes = None,
    seed: option.Seed = None,
    dbc: layout.DbcFile = None,
    signal_map: layout.MapFile = None,
    checksum: layout.ChecksumFile = None,
    jobs: option.Jobs = 0,
    scheduler: Scheduler = None,
    out: option.Out = None,
    json: option.Json = False,
) -> None:
    """Optimise a controller's parameters. By default, those of the reference ABS."""
    options = _api_options(locals())
    named = (text.partition("=") for text in options.pop("vary", []))
    bounds = {name.strip(): text if equals else None for name, equals, text in named}
    _conclude(lambda: hil.tune(*scenarios or [], vary=bounds, **options), json)


def _api_options(given: dict[str, Any]) -> dict[str, Any]:
    """Those that were given, under the names of the Python API."""
    from hil.cli import import_can_quickly

    import_can_quickly()
    options = {key: value for key, value in given.items() if key not in ("scenarios", "json")}
    options |= {key: _by_key(key, given[key]) for key in ("grid", "random")}
    options |= {"set": option.changes_of(options.pop("changes")), "map": options.pop("signal_map")}
    options["jobs"] = given["jobs"] or None
    return {key: value for key, value in options.items() if value not in (None, {})}


def _by_key(name: str, assignments: list[str] | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for assignment in assignments or []:
        key, equals, text = map(str.strip, assignment.partition("="))
        if not (key and equals) or key in values:
            raise InputError(
                f"--{name} {assignment}: give each key once, as KEY=VALUES, such as road=dry,wet."
            )
        values[key] = text
    return values


def _conclude(work: Callable[[], "BatchResult"], as_json: bool) -> NoReturn:
    from hil.recording.summary import EXIT_STATUS

    try:
        with option.stdout_kept_for(as_json):
            result = work()
    except KeyboardInterrupt:
        raise typer.Exit(EXIT_STATUS["invalid"]) from None
    if as_json:
        print(result.summary.to_json())
    else:
        from hil.reports.terminal import STYLES, show, table, text

        for title, header, rows in result.listings:
            show(text((title, "bold")), table(rows, header), "")
        verdict = text((result.verdict.upper(), STYLES[result.verdict]))
        show(verdict + text(f"  {result.summary.title}"))
        show(*(text(f"  {line}") for line in [*result.summary.reasons, *result.notes]))
        show(text(f"Table: {result.table}"), text(f"Report: {result.report}"))
    raise typer.Exit(EXIT_STATUS[result.verdict])
