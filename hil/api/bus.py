"""`hil check`: whether the files and the bus are fit for a run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from can.util import cast_from_string

from hil.bus.adapters.buses import open_buses
from hil.bus.bus_settings import FROM_MAP, BusSettings, RigBuses, by_known_name, overlaid, with_first
from hil.bus.layout import Layout
from hil.bus.load import Load, check_load
from hil.bus.loading import load_layout
from hil.bus.ordinary_range import check_range
from hil.bus.signal_map import read_map
from hil.bus.survey import Heard, survey
from hil.errors import InputError, located
from hil.options import WiringOptions, check_keywords
from hil.settings import validate

MAX_LISTEN_S = 600


class Checked(NamedTuple):
    layout: Layout
    bitrate: int  # of the first bus
    loads: dict[str, float]  # of each message, in the worst case; 1 is a full bus
    heard: list[Heard]
    faults: list[str]  # none if every bus is ready for a run
    buses: dict[str, Load]


def bus_settings(options: Mapping[str, Any]) -> RigBuses:
    first: dict[str, Any] = {key: options.get(key) for key in ("interface", "channel", "bitrate")}
    first["options"] = options.get("bus_options") or {}
    if not isinstance(named := options.get("buses") or {}, Mapping):
        raise InputError('buses: give a dict by name, such as {"private": "socketcan:can1"}.')
    named = {name: _adapter(name, given) for name, given in named.items()}
    if str(first["interface"]).lower() == FROM_MAP:
        first, named = {}, _over_the_map(layout_files(options)[1], first | {"interface": None}, named)
    buses = {name: validate(BusSettings, fields, f"bus {name}") for name, fields in named.items()}
    return validate(RigBuses, first | {"buses": buses}, "bus")


def _adapter(name: str, given: object) -> dict[str, Any]:
    """From INTERFACE:CHANNEL,KEY=VALUE, or from the keys that a map has for an adapter."""
    given = _parsed(name, given) if isinstance(given, str) else given
    if not (isinstance(given, Mapping) and isinstance(given.get("options", {}), Mapping)):
        raise InputError(
            f'buses.{name}: give "INTERFACE:CHANNEL", or a dict with the keys of a map\'s adapter.'
        )
    fields = dict(given)
    rate = {"data_bitrate": fields.pop("data_bitrate")} if "data_bitrate" in fields else {}
    return fields | {"options": {**fields.get("options", {}), **rate}}


def _parsed(name: str, text: str) -> dict[str, Any]:
    parts, fields = text.split(","), dict[str, Any](options={})
    if "=" not in parts[0].partition(":")[0]:
        interface, _, channel = map(str.strip, parts.pop(0).partition(":"))
        fields |= {"interface": interface, "channel": channel or None}
    for key, equals, value in (map(str.strip, part.partition("=")) for part in parts):
        if not (key and equals):
            raise InputError(f"--bus {name}: write {key or 'an option'} as KEY=VALUE, as in bitrate=500000.")
        table = fields if key in ("interface", "channel", "bitrate") else fields["options"]
        table[key] = value if key == "channel" else cast_from_string(value)
    return fields


def _over_the_map(
    path: Path | None, first: Mapping[str, Any], named: Mapping[str, dict[str, Any]]
) -> dict[str, dict[str, Any]]:
    """The map's adapters, with whatever else is given."""
    if not path:
        raise InputError(f"--interface {FROM_MAP} opens the adapters that a map names. Give --map too.")
    by_bus = read_map(path).by_bus
    given, first_name = by_known_name(named, list(by_bus)), next(iter(by_bus))
    given[first_name] = with_first(given.get(first_name, {}), first, first_name)
    buses = {name: overlaid(bus.adapter, given.get(name, {})) for name, bus in by_bus.items()}
    for name, fields in buses.items():
        if not fields.get("interface"):
            raise InputError(
                f"{path} names no adapter for bus {name}. Give it an interface and a channel there, "
                f"or add --bus {name}=INTERFACE:CHANNEL."
            )
    return buses


def layout_files(options: Mapping[str, Any]) -> list[Any]:
    """The DBC, the map and the checksum, which may also be a function."""
    files = (options.get(key) or None for key in ("dbc", "map", "checksum"))
    return [Path(file) if isinstance(file, str | os.PathLike) else file for file in files]


def check(*, duration: float | None = None, listen: bool = True, **options: Unpack[WiringOptions]) -> Checked:
    """Raises if the map does not fit the DBC or a bus. With adapters it listens, and sends nothing."""
    check_keywords(WiringOptions, options)
    bus = bus_settings(options)
    if duration is not None and not 0 < duration <= MAX_LISTEN_S:
        raise InputError(f"--duration {duration}: give more than 0 and at most {MAX_LISTEN_S} seconds.")
    dbc, map, checksum = layout_files(options)
    layout = load_layout(dbc, map, 1.0, checksum)  # nothing here depends on the wheel radius
    for binding in layout.bindings:  # a run asks less, and is invalid if it leaves a signal's range
        with located(layout.files[1]):
            check_range(binding)
    buses = check_load(layout, bus, any_bus=True)
    heard, faults = _listen(layout, bus, duration) if listen and bus.interfaces else ([], [])
    loads = {name: load for each in buses.values() for name, load in each.messages.items()}
    return Checked(layout, buses[layout.bus_names[0]].bitrate, loads, heard, faults, buses)


def _listen(layout: Layout, bus: RigBuses, duration_s: float | None) -> tuple[list[Heard], list[str]]:
    periods_s = [message.period_ms / 1000 for message in layout.messages[layout.from_ecu]]
    duration_s = duration_s or max(2.0, 3 * max(periods_s, default=0))
    with open_buses(bus, layout) as wire:
        heard = survey(layout, wire.listen(duration_s), duration_s)
    faults = [f"{message.name}: {message.status}" for message in heard if message.spoils_a_run]
    faults += [
        f"{errors} error frames or garbled ones{layout.on_bus(a.number)}: "
        "check the bit rate and the termination"
        for a in wire.adapters
        if (errors := a.trouble.error_frames + a.trouble.garbled_frames)
    ]
    return heard, faults
