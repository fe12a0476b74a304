"""`hil check`: whether the files and the bus are fit for a run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from hil.bus.adapter import Adapter, BusSettings
from hil.bus.frame import FD
from hil.bus.layout import Layout
from hil.bus.load import DEFAULT_BITRATE, check_load, message_loads
from hil.bus.loading import load_layout
from hil.bus.survey import Heard, survey
from hil.errors import InputError
from hil.options import WiringOptions, check_keywords
from hil.settings import validate

MAX_LISTEN_S = 600


class Checked(NamedTuple):
    layout: Layout
    bitrate: int
    loads: dict[str, float]  # of each message, in the worst case; 1 is a full bus
    heard: list[Heard]
    faults: list[str]  # none if the bus is ready for a run


def bus_settings(options: Mapping[str, Any]) -> BusSettings:
    given = {key: options.get(key) for key in ("interface", "channel", "bitrate")}
    return validate(BusSettings, given | {"options": options.get("bus_options") or {}}, "bus")


def layout_files(options: Mapping[str, Any]) -> list[Any]:
    """The DBC, the map and the checksum, which may also be a function."""
    files = (options.get(key) or None for key in ("dbc", "map", "checksum"))
    return [Path(file) if isinstance(file, str | os.PathLike) else file for file in files]


def check(*, duration: float | None = None, **options: Unpack[WiringOptions]) -> Checked:
    """Raises if the map does not fit the DBC or the bus. With `interface` it listens, and sends nothing."""
    check_keywords(WiringOptions, options)
    bus = bus_settings(options)
    if duration is not None and not 0 < duration <= MAX_LISTEN_S:
        raise InputError(f"--duration {duration}: give more than 0 and at most {MAX_LISTEN_S} seconds.")
    dbc, map, checksum = layout_files(options)
    layout = load_layout(dbc, map, 1.0, checksum)  # nothing here depends on the wheel radius
    bitrate = bus.bitrate or DEFAULT_BITRATE
    check_load(layout, bitrate, bus.data_bitrate)
    heard, faults = _listen(layout, bus, duration) if bus.interface else ([], [])
    return Checked(layout, bitrate, message_loads(layout, bitrate, bus.data_bitrate), heard, faults)


def _listen(layout: Layout, bus: BusSettings, duration_s: float | None) -> tuple[list[Heard], list[str]]:
    periods_s = [message.period_ms / 1000 for message in layout.messages[layout.from_ecu]]
    duration_s = duration_s or max(2.0, 3 * max(periods_s, default=0))
    with Adapter(bus, fd=any(message.flags & FD for message in layout.messages)) as adapter:
        heard = survey(layout, adapter.listen(duration_s), duration_s)
    faults = [f"{message.name}: {message.status}" for message in heard if message.spoils_a_run]
    if errors := adapter.trouble.error_frames + adapter.trouble.garbled_frames:
        faults.append(f"{errors} error frames or garbled ones: check the bit rate and the termination")
    return heard, faults
