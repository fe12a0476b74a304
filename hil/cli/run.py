"""`hil run` and `hil suite`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import hil
from hil.cli import bus_options as bus
from hil.cli import layout_options as layout
from hil.cli import run_options as option

if TYPE_CHECKING:
    from hil.api.result import Result


def run(
    scenario: Annotated[
        str,
        typer.Argument(metavar="SCENARIO", help="A built-in name, a TOML file, or a run folder to repeat."),
    ] = "abs-stop",
    clock: option.Clock = "realtime",
    controller: option.Controller = None,
    parameters: option.Parameters = None,
    vehicle: option.Vehicle = None,
    tire: option.Tire = None,
    changes: option.Changes = None,
    inputs: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="The driver's inputs, for replay.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Serve a page that shows the run, and lets you drive by hand.")
    ] = False,
    duration: option.Duration = None,
    seed: option.Seed = None,
    interface: bus.Interface = None,
    channel: bus.Channel = None,
    bitrate: bus.Bitrate = None,
    bus_option: bus.BusOption = None,
    slowdown: bus.Slowdown = None,
    ready_timeout: bus.ReadyTimeout = None,
    timing_budget: bus.TimingBudget = None,
    dbc: layout.DbcFile = None,
    signal_map: layout.MapFile = None,
    checksum: layout.ChecksumFile = None,
    out: option.Out = None,
    no_log: option.NoLog = False,
    json: option.Json = False,
) -> None:
    """Run one scenario. By default: an emergency stop from 100 km/h, in real time."""
    options = _api_options(locals())
    with option.stdout_kept_for(json):
        result = hil.run(options.pop("scenario"), **options)
    conclude(result, json)


def suite(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME",
            help="all (the default), braking, stability, traction, restraint, faults; scenarios; folders.",
        ),
    ] = None,
    clock: option.Clock = "lockstep",
    controller: option.Controller = None,
    parameters: option.Parameters = None,
    vehicle: option.Vehicle = None,
    tire: option.Tire = None,
    changes: option.Changes = None,
    duration: option.Duration = None,
    seed: option.Seed = None,
    interface: bus.Interface = None,
    channel: bus.Channel = None,
    bitrate: bus.Bitrate = None,
    bus_option: bus.BusOption = None,
    slowdown: bus.Slowdown = None,
    ready_timeout: bus.ReadyTimeout = None,
    timing_budget: bus.TimingBudget = None,
    dbc: layout.DbcFile = None,
    signal_map: layout.MapFile = None,
    checksum: layout.ChecksumFile = None,
    jobs: option.Jobs = 0,
    out: option.Out = None,
    no_log: option.NoLog = False,
    json: option.Json = False,
) -> None:
    """Run many scenarios, with a table, JUnit XML and an overview."""
    options = _api_options(locals())
    with option.stdout_kept_for(json):
        result = hil.suite(*options.pop("names") or [], progress=_progress, **options)
    conclude(result, json)


def _api_options(given: dict[str, Any]) -> dict[str, Any]:
    """The Python API has the same options, under the names that users type."""
    from hil.cli import import_can_quickly

    import_can_quickly()
    options = dict(given)
    del options["json"]
    settings = bus.bus_settings(
        given["interface"], given["channel"], given["bitrate"], options.pop("bus_option")
    )
    renamed = {
        "set": option.changes_of(options.pop("changes")),
        "map": options.pop("signal_map"),
        "log": not options.pop("no_log"),
        "bus_options": settings.options,
        "timing_budget": _budget(given["timing_budget"]),
    }
    return options | renamed


def _budget(text: str | None) -> Any:
    return option.changes_of(text.split(",")) if text and "=" in text else text


def _progress(results: Iterable["Result"], total: int) -> Iterable["Result"]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    # No refresh thread: it would compete with a paced loop for the interpreter.
    return track(
        results,
        "Suite",
        total,
        auto_refresh=False,
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


def conclude(result: "Result", as_json: bool) -> None:
    from hil.recording.summary import EXIT_STATUS
    from hil.reports.terminal import print_summary

    if as_json:
        print(result.summary.to_json())
    else:
        print_summary(result.summary, result.folder)
    raise typer.Exit(EXIT_STATUS[result.verdict])
