"""The options that name a bus, shared by every command that opens one."""

from typing import TYPE_CHECKING, Annotated

import typer

from hil.errors import InputError

if TYPE_CHECKING:
    from hil.bus.adapter import BusSettings

Interface = Annotated[
    str | None,
    typer.Option(help="A python-can interface: socketcan, slcan, pcan, ... Default: a private virtual bus."),
]
Channel = Annotated[str | None, typer.Option(help="Its channel: can0, /dev/ttyACM0, PCAN_USBBUS1, ...")]
Bitrate = Annotated[int | None, typer.Option(help="Bit rate of the bus, in bit/s.")]
BusOption = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="A further python-can option, such as data_bitrate=2000000."),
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
