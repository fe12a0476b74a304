"""The options that name a bus and set its pace, shared by every command that opens one."""

from typing import TYPE_CHECKING, Annotated

import typer

from hil.errors import InputError

if TYPE_CHECKING:
    from hil.bus.adapter import BusSettings

Interface = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A python-can interface: socketcan, slcan, pcan, ... Default: a private virtual bus.",
    ),
]
Channel = Annotated[
    str | None, typer.Option(metavar="NAME", help="Its channel: can0, /dev/ttyACM0, PCAN_USBBUS1, ...")
]
Bitrate = Annotated[int | None, typer.Option(metavar="N", help="Bit rate of the bus, in bit/s.")]
BusOption = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="A further python-can option, such as data_bitrate=2000000."),
]
Slowdown = Annotated[
    float | None, typer.Option(metavar="FACTOR", help="Slows the clock: at 10, a tick takes 10 ms.")
]
ReadyTimeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="How long an ECU may take to start. Default: 5.")
]
TimingBudget = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|LIMITS", help="default, strict, or limits: missed_percent=1,longest_miss_run=5."
    ),
]


def bus_settings(
    interface: str | None, channel: str | None, bitrate: int | None, options: list[str] | None
) -> "BusSettings":
    from can.util import cast_from_string

    from hil.bus.adapter import BusSettings
    from hil.settings import validate

    further = {}
    for option in options or []:
        key, equals, value = option.partition("=")
        if not equals:
            raise InputError(f"--bus-option {option}: write it as KEY=VALUE.")
        further[key.strip()] = cast_from_string(value.strip())
    given = {"interface": interface, "channel": channel, "bitrate": bitrate, "options": further}
    return validate(BusSettings, given, "command line")
