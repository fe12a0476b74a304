"""`hil run` and `hil suite`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import hil
from hil.cli.flags import Json, print_json, stdout_kept_for, takes
from hil.imports import kept_for_good
from hil.options import RecordedOptions, RunOptions

if TYPE_CHECKING:
    from hil.api.result import Result


@takes(RunOptions)
def run(
    scenario: Annotated[
        str,
        typer.Argument(metavar="SCENARIO", help="A built-in name, a TOML file, or a run folder to repeat."),
    ] = "abs-stop",
    json: Json = False,
    **options: Any,
) -> None:
    """Run one scenario. By default: an emergency stop from 100 km/h, in real time."""
    with kept_for_good():
        run_scenario = hil.run  # its first use imports it
    with stdout_kept_for(json):
        result = run_scenario(scenario, **options)
    conclude(result, json)


@takes(RecordedOptions, "jobs")
def suite(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME",
            help="Suites, scenarios or folders. `hil list` names them. Default: all.",
        ),
    ] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Run many scenarios, with a table, JUnit XML and an overview."""
    with kept_for_good():
        run_suite = hil.suite
    with stdout_kept_for(json):
        result = run_suite(*names or [], jobs=options.pop("jobs", 0), **options)
    conclude(result, json)


def conclude(result: "Result", as_json: bool) -> None:
    from hil.recording.summary import EXIT_STATUS
    from hil.reports.terminal import print_summary

    if as_json:
        print_json(result.summary.to_json())
    else:
        print_summary(result.summary, result.folder)
    raise typer.Exit(EXIT_STATUS[result.verdict])
