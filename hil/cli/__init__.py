"""The `hil` command. Each command imports what it needs when it runs, so that help is quick."""

import importlib
import sys

import typer

from hil.cli.check import check
from hil.cli.compare import compare
from hil.cli.doctor import doctor
from hil.cli.ecu import build_ecu, ecu
from hil.cli.export import export
from hil.cli.export_fmu import export_fmu
from hil.cli.include import include
from hil.cli.init import init
from hil.cli.listing import list_names
from hil.cli.report import report
from hil.cli.run import run, suite
from hil.cli.sweep import sweep, tune
from hil.cli.tire import app as tire
from hil.cli.validate import validate
from hil.cli.vehicle import vehicle
from hil.errors import HilError

BAD_INPUT = 2

app = typer.Typer(
    help="A hardware-in-the-loop test bench for ABS and ESC controllers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run)
app.command()(suite)
app.command()(sweep)
app.command()(tune)
app.command()(check)
app.command()(doctor)
app.command()(ecu)
app.command()(build_ecu)
app.command()(export)
app.command()(export_fmu)
app.command()(report)
app.command()(compare)
app.command()(include)
app.command()(vehicle)
app.command()(validate)
app.add_typer(tire, name="tire")
app.command()(init)
app.command("list")(list_names)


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


def import_can_quickly() -> None:
    """Imports python-can without its MDF logger, which hil does not use and which loads pandas."""
    if "asammdf" not in sys.modules:
        sys.modules["asammdf"] = None  # type: ignore[assignment]
        importlib.import_module("can")
        del sys.modules["asammdf"]


def main() -> None:
    try:
        app()
    except HilError as error:
        print(f"hil: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
