"""Which adapter each bus is on, and at which bit rates."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import can
import pydantic

from hil.errors import InputError
from hil.settings import Settings, spelt_as, suggest

FROM_MAP = "map"  # as the interface: only then are the adapters that a map names opened
# With these, python-can's drivers tell apart two devices that number their channels alike.
_DEVICE_OPTIONS = ("serial", "app_name", "unique_hardware_id", "device", "device_id", "index", "address")


class BusSettings(Settings):
    """Which bus to open, in python-can's terms. Without an interface it is a private virtual bus."""

    interface: str | None = None
    channel: str | int | None = None
    bitrate: pydantic.PositiveInt | None = None
    options: dict[str, bool | int | float | str] = pydantic.Field(default_factory=dict)

    def __hash__(self) -> int:
        return hash((self.interface, self.channel, self.bitrate, *sorted(self.options)))

    @property
    def is_physical(self) -> bool:
        return self.interface not in (None, "virtual")

    @property
    def is_private(self) -> bool:
        return not self.is_physical and self.channel is None

    @property
    def data_bitrate(self) -> int | None:
        return int(self.options.get("data_bitrate", 0)) or None

    @property
    def rates(self) -> "BusSettings":
        """Its bit rates alone."""
        return BusSettings(
            bitrate=self.bitrate, options={"data_bitrate": self.data_bitrate} if self.data_bitrate else {}
        )

    @property
    def place(self) -> tuple[object, ...]:
        """Equal for two that would open the same channel."""
        channel = str(self.channel)
        if self.interface == "slcan" and "://" not in channel:
            channel = os.path.realpath(channel.partition("@")[0])
        return self.interface, channel, *map(self.options.get, _DEVICE_OPTIONS)

    @pydantic.field_validator("interface")
    @classmethod
    def _is_known_and_safe(cls, interface: str | None) -> str | None:
        if interface is None:
            return None
        if interface.lower() == "udp_multicast":
            raise ValueError("it would let the whole local network command the brakes. Use slcan on a pty")
        if interface.lower() not in can.VALID_INTERFACES:
            known = sorted(can.VALID_INTERFACES - {"udp_multicast"})
            raise ValueError(f"python-can has no such interface. {suggest(interface, known)}")
        return interface.lower()

    @pydantic.model_validator(mode="after")
    def _names_one_bus(self) -> Self:
        if self.interface is None and (self.channel is not None or self.options.keys() - {"data_bitrate"}):
            raise ValueError("a channel or bus option needs an interface. Add one, such as socketcan")
        if self.interface not in (None, "virtual") and self.channel in (None, ""):
            raise ValueError(f"interface {self.interface} needs a channel. Name the one that the ECU is on")
        if reserved := self.options.keys() & {"interface", "channel", "bitrate", "receive_own_messages"}:
            raise ValueError(f"{min(reserved)} cannot be given as a bus option. Leave it out")
        if type(rate := self.options.get("data_bitrate", 1)) is not int or rate <= 0:
            raise ValueError(f"data_bitrate = {rate}: give it in bit/s, such as 2000000")
        return self


class RigBuses(BusSettings):
    """What a rig was told. Its own fields are for the map's first bus, and `buses` for any, by name."""

    buses: dict[str, BusSettings] = pydantic.Field(default_factory=dict)

    __hash__ = BusSettings.__hash__

    @property
    def interfaces(self) -> list[str]:
        return list(dict.fromkeys(bus.interface for bus in (self, *self.buses.values()) if bus.interface))

    @property
    def is_physical(self) -> bool:
        return any(interface != "virtual" for interface in self.interfaces)

    @property
    def is_private(self) -> bool:
        return super().is_private and all(bus.is_private for bus in self.buses.values())

    def for_each(self, names: Sequence[str], rates: Sequence[BusSettings]) -> dict[str, BusSettings]:
        """The settings of a map's buses. `rates` are the map's own, which hold unless others are given."""
        given = by_known_name({name: bus.model_dump() for name, bus in self.buses.items()}, names)
        given[names[0]] = with_first(given.get(names[0], {}), self.model_dump(exclude={"buses"}), names[0])
        return {
            name: BusSettings(**overlaid(own.model_dump(), given.get(name, {})))
            for name, own in zip(names, rates, strict=True)
        }


def by_known_name(given: Mapping[str, dict[str, Any]], names: Sequence[str]) -> dict[str, dict[str, Any]]:
    for typed in given:
        if not spelt_as(typed, names):
            raise InputError(f"--bus {typed}: the map has no such bus. {suggest(typed, names)}")
    return {spelt_as(typed, names) or typed: fields for typed, fields in given.items()}


def with_first(named: Mapping[str, Any], first: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The first bus may be described by its name, and by the options for a single bus."""
    if named.get("interface") and first.get("interface"):
        raise InputError(f"--interface and --bus {name} both name an adapter for bus {name}. Keep one.")
    return overlaid(named, first)


def overlaid(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Fields of `BusSettings`. Another interface keeps the bit rates, but not the channel and the options."""
    changes = {key: value for key, value in changes.items() if value is not None}
    options = base.get("options", {})
    if base.get("interface") and changes.get("interface", base["interface"]) != base["interface"]:
        base = {"bitrate": base.get("bitrate")}
        options = {key: value for key, value in options.items() if key == "data_bitrate"}
    return {**base, **changes, "options": {**options, **changes.get("options", {})}}


def check_adapters(buses: Mapping[str, BusSettings]) -> None:
    """Either no bus can be reached from outside, or each has an adapter of its own."""
    reached = {name: bus for name, bus in buses.items() if not bus.is_private}
    for name, bus in buses.items():
        if reached and not bus.interface:
            raise InputError(
                f"Bus {name} has no adapter, and bus {next(iter(reached))} has one. Give it one with "
                f"--bus {name}=INTERFACE:CHANNEL, or name each in the map and give --interface {FROM_MAP}. "
                f"To leave it unconnected, give --bus {name}=virtual."
            )
    places: dict[object, str] = {}
    for name, bus in reached.items():
        if (other := places.setdefault(bus.place, name)) != name:
            raise InputError(
                f"Buses {other} and {name} are both on {bus.interface} {bus.channel}. Give each its own."
            )
