"""`hil ecu`, `hil build-ecu` and `hil include`: the other end of the cable."""

import functools
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from hil.cli.flags import takes
from hil.errors import InputError
from hil.imports import import_can_quickly
from hil.options import WiringOptions


@takes("parameters", "vehicle", "set", WiringOptions, "slowdown")
def ecu(
    controller: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="reference, or your own file.")
    ] = "reference",
    **options: Any,
) -> None:
    """Run a controller by itself on a bus, as an ECU.

    It runs until Ctrl-C. Give it the same vehicle, map and slowdown as the bench.
    """
    from hil.api.bus import bus_settings, layout_files
    from hil.ecu.loading import load_controller
    from hil.ecu.node import Node, new_node, start_node
    from hil.realtime.budget import Pace
    from hil.realtime.ecu_end import serve
    from hil.recording.summary import EXIT_STATUS
    from hil.scenarios.build import Builder
    from hil.scenarios.source import prepare
    from hil.settings import validate

    settings = bus_settings(options)
    if not settings.is_physical:
        raise InputError(
            "no other process can reach a virtual bus. Name a bus with --interface and --channel."
        )
    pace = validate(Pace, {"slowdown": options.get("slowdown", 1)}, "command line")
    car = {"vehicle": options.get("vehicle")}
    scenario = prepare("cruise", car, options.get("parameters"), changes=options.get("set")).scenario
    setup = Builder(code := load_controller(controller), *layout_files(options)).build(scenario)

    def power_on() -> Node:
        return start_node(new_node(code, setup.layout), scenario.vehicle, scenario.controller)

    if cause := serve(power_on, settings, setup.layout, pace.slowdown, functools.partial(print, flush=True)):
        print(f"hil: {cause}", file=sys.stderr)
        raise typer.Exit(EXIT_STATUS["invalid"])


def build_ecu(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new folder gets the example's sources first.")
    ] = Path("c_ecu"),
) -> None:
    """Build the example ECU in C, a template for your firmware, as a process and as a library."""
    import_can_quickly()
    from hil.controllers import c_ecu  # type: ignore[import-not-found]  # mypy knows it as controllers

    program = c_ecu.build_ecu(folder)
    print(*filter(Path.exists, map(program.with_name, ("ecu", "ecu.so", "ecu.a2l"))), sep="\n")


def include() -> None:
    """Print the folder of hil_controller.h and hil_firmware.h, for cc -I."""
    print(Path(__file__).parents[1] / "ecu")
