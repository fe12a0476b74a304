"""`hil ecu` and `hil build-ecu`: the other end of the cable."""

import functools
import sys
from pathlib import Path
from typing import Annotated

import typer

from hil.cli import bus_options as bus
from hil.cli import layout_options as layout
from hil.cli import run_options as option
from hil.errors import InputError


def ecu(
    controller: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="reference, or your own file.")
    ] = "reference",
    parameters: option.Parameters = None,
    vehicle: option.Vehicle = None,
    changes: option.Changes = None,
    interface: bus.Interface = None,
    channel: bus.Channel = None,
    bitrate: bus.Bitrate = None,
    bus_option: bus.BusOption = None,
    slowdown: bus.Slowdown = None,
    dbc: layout.DbcFile = None,
    signal_map: layout.MapFile = None,
    checksum: layout.ChecksumFile = None,
) -> None:
    """Run a controller by itself on a bus, as an ECU.

    It runs until Ctrl-C. Give it the same vehicle, map and slowdown as the bench.
    """
    from hil.cli import import_can_quickly

    import_can_quickly()
    from hil.ecu.loading import load_controller
    from hil.ecu.node import Node, new_node, start_node
    from hil.realtime.budget import Pace
    from hil.realtime.ecu_end import serve
    from hil.recording.summary import EXIT_STATUS
    from hil.scenarios.build import Builder
    from hil.scenarios.source import prepare
    from hil.settings import validate

    settings = bus.bus_settings(interface, channel, bitrate, bus_option)
    if not settings.is_physical:
        raise InputError(
            "no other process can reach a virtual bus. Name a bus with --interface and --channel."
        )
    pace = validate(Pace, {} if slowdown is None else {"slowdown": slowdown}, "command line")
    scenario = prepare(
        "cruise", {"vehicle": vehicle}, parameters, changes=option.changes_of(changes)
    ).scenario
    setup = Builder(code := load_controller(controller), dbc, signal_map, checksum).build(scenario)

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
    """Build the example ECU in C, a template for your firmware."""
    from hil.cli import import_can_quickly

    import_can_quickly()
    from hil.controllers import c_ecu  # type: ignore[import-not-found]  # mypy knows it as controllers

    print(c_ecu.build_ecu(folder))
