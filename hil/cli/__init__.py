"""The `hil` command. Each command imports what it needs when it runs, so that help is quick."""

import contextlib
import io
import os
import sys
import traceback

import typer

from hil.cli.check import check
from hil.cli.doctor import doctor
from hil.cli.ecu import build_ecu, ecu, include
from hil.cli.init import init
from hil.cli.listing import list_names
from hil.cli.run import run, suite
from hil.cli.stored import compare, export, report, score
from hil.cli.sweep import explore, sweep, tune
from hil.cli.tire import app as tire
from hil.cli.validate import validate
from hil.cli.vehicle import export_fmu, vehicle
from hil.errors import INVALID_STATUS, HilError, exit_statuses
from hil.realtime.host import terminations_interrupt

BAD_INPUT = 2

app = typer.Typer(
    help="A hardware-in-the-loop test bench for ABS and ESC controllers.",
    epilog="Exit status: 0 pass, 1 fail, 2 bad input, 3 invalid (the run proves nothing).",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    run,
    suite,
    sweep,
    explore,
    tune,
    init,
    check,
    doctor,
    ecu,
    build_ecu,
    include,
    report,
    score,
    compare,
    export,
    export_fmu,
    vehicle,
    validate,
):
    app.command()(command)
app.command("list")(list_names)
app.add_typer(tire, name="tire")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"hil {version('hil')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    pass


def main() -> None:
    """Only a command that has come to its end gives status 0 or 1."""
    exit_statuses[os.getpid()] = INVALID_STATUS
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe's encoding lacks most characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with terminations_interrupt():
            _command()
    except SystemExit as end:
        exit_statuses[os.getpid()] = int(end.code or 0)
        raise


def _command() -> None:
    try:
        app()
    except HilError as error:
        _leave(BAD_INPUT, f"hil: {error}")
    except SystemExit as end:
        if end.code == BAD_INPUT or isinstance(end.__context__, typer.Exit):
            raise
        if isinstance(end.__context__, BrokenPipeError):
            sys.exit(INVALID_STATUS)
        _leave(INVALID_STATUS, f"hil: the command was ended early by {end.__context__ or end!r}.")
    except Exception:
        _leave(INVALID_STATUS, f"{traceback.format_exc()}hil: this is an internal error, not a verdict.")


def _leave(status: int, message: str) -> None:
    with contextlib.suppress(OSError):  # a closed pipe must not change the status
        print(message, file=sys.stderr)
    sys.exit(status)
