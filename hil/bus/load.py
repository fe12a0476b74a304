"""How much of each bus a layout takes when every frame has as many stuff bits as it can."""

from typing import NamedTuple

from hil.bus.adapters.link import Rates, link_of
from hil.bus.bus_settings import BusSettings, RigBuses
from hil.bus.layout import Layout
from hil.errors import InputError
from hil.settings import without_bus


class Load(NamedTuple):
    """Of one bus in the worst case, both ways together, where 1 is a full bus."""

    settings: BusSettings
    rates: Rates  # on its wire
    messages: dict[str, float]

    @property
    def bitrate(self) -> int:
        return self.rates.bitrate

    @property
    def whole(self) -> float:
        return sum(self.messages.values())


def bus_loads(layout: Layout, given: RigBuses) -> dict[str, Load]:
    buses = given.for_each(layout.bus_names, layout.rates)
    loads = {name: Load(bus, link_of(bus).rates, {}) for name, bus in buses.items()}
    for m in layout.messages:
        if m.asked or not m.is_only_heard or m in layout.mapped.messages:  # listening adds no frame
            load = loads[layout.bus_names[m.bus]]
            load.messages[m.name] = m.frames_per_s * load.rates.frame_time_s(m.length, m.flags)
    return loads


def check_load(layout: Layout, given: RigBuses, any_bus: bool = False) -> dict[str, Load]:
    """The loads, unless one cannot fit. A virtual bus without a bit rate has no limit, unless `any_bus`."""
    loads = bus_loads(layout, given)
    for number, load in enumerate(loads.values()):
        if load.whole > 1 and (any_bus or load.settings.bitrate or load.settings.is_physical):
            heaviest = max(load.messages, key=load.messages.__getitem__)
            where = layout.on_bus(number)
            raise InputError(
                f"{layout.files[1]}: its messages{where} need up to {load.whole:.0%} of a bus at "
                f"{load.bitrate} bit/s. Raise {'its bitrate' if where else '--bitrate'}, or lengthen "
                f"periods: messages.{without_bus(heaviest)} takes {load.messages[heaviest]:.0%}."
            )
    return loads
