"""From a database and a signal map to a layout."""

import contextlib
import functools
import importlib.resources
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from cantools.database.can import Message

from hil.bus.binding import Binding, bind
from hil.bus.bus_settings import BusSettings
from hil.bus.checksum import ChecksumFunction, read_checksum
from hil.bus.database import Database, Databases
from hil.bus.database_files import read_database
from hil.bus.layout import Layout, Quality
from hil.bus.named import find_named
from hil.bus.ordinary_range import AROUND_REST, check_range
from hil.bus.plan import Direction, MessagePlan
from hil.bus.signal_map import SENDABLE, BusMap, MessageSettings, SignalMap, read_map
from hil.channels import Channel
from hil.errors import InputError, located
from hil.quantities import COMMANDS
from hil.settings import without_bus
from hil.system import command_line

_FOLDER = Path(str(importlib.resources.files("hil.dbc")))
BENCH_DBC = _FOLDER / "bench.dbc"
BUILT_IN_MAPS = {mode: _FOLDER / f"{mode}.toml" for mode in ("pressure", "valve", "torque")}


class NeedsMapError(InputError):
    """The user's DBC is no edited copy of the bench's, and came without a map."""


def load_layout(
    dbc: Path | None,
    signal_map: Path | None,
    wheel_radius_m: float,
    checksum: ChecksumFunction | Path | None = None,
) -> Layout:
    """None stands for the bench's own file, or for the DBC that the map names for its first bus."""
    map_path = signal_map or BUILT_IN_MAPS["pressure"]
    settings = read_map(map_path)
    named = [bus.dbc or settings.dbc for bus in settings.by_bus.values()]
    paths = [map_path.parent / name if name else BENCH_DBC for name in named]
    dbcs = tuple(
        read_database(dbc if dbc and path == paths[0] else path, bus.network)
        for path, bus in zip(paths, settings.by_bus.values(), strict=True)
    )
    function = read_checksum(checksum) if isinstance(checksum, Path) else checksum
    try:
        databases, rates, messages, qualities = _merged(dbcs, settings, function)
        through_radius = any(binding.through_radius for message in messages for binding in message.bindings)
        return _layout(
            databases, rates, map_path, messages, qualities, wheel_radius_m if through_radius else 0.0
        )
    except InputError as error:
        if dbc and map_path in BUILT_IN_MAPS.values():
            edited_copy = len(settings.messages.keys() & dbcs[0].names) > len(settings.messages) / 2
            raise (InputError if edited_copy else NeedsMapError)(
                f"{dbc} does not fit the bench's own signal map, so it needs one of its own: "
                f"`{command_line(['hil', 'check', '--dbc', dbc, '--out', 'map.toml'])}` drafts it. "
                f"The first mismatch is at {error}"
            ) from error
        raise InputError(f"{map_path}: {error}") from error


_layout = functools.lru_cache(maxsize=16)(Layout)


@functools.lru_cache(maxsize=16)
def _merged(
    dbcs: tuple[Database, ...], settings: SignalMap, checksum: ChecksumFunction | None
) -> tuple[Databases, tuple[BusSettings, ...], tuple[MessagePlan, ...], tuple[Quality, ...]]:
    by_bus = dict(zip(settings.by_bus, dbcs, strict=True))
    databases, plans, qualities = Databases(by_bus), list[MessagePlan](), list[Quality]()
    for number, (name, bus) in enumerate(settings.by_bus.items()):
        with located(f"buses.{name}") if name in settings.buses else contextlib.nullcontext():
            if settings.buses and any(name in dbc.names for dbc in dbcs):
                raise InputError(
                    f"a message is called {name} too, so a fault could mean either. Rename the bus."
                )
            own_plans, own_qualities = _plans(databases, number, bus, checksum)
        plans += own_plans
        qualities += own_qualities
    rates = tuple(BusSettings(**bus.adapter).rates for bus in settings.by_bus.values())
    mapped = Databases(by_bus, (plan.name for plan in plans))
    return mapped, rates, tuple(sorted(plans, key=_order)), tuple(qualities)


def _order(plan: MessagePlan) -> tuple[bool, int, int]:
    return plan.direction == "receive", plan.period_ms, plan.key


def _plans(
    dbc: Databases, bus: int, settings: BusMap, checksum: ChecksumFunction | None
) -> tuple[list[MessagePlan], list[Quality]]:
    """Of one bus, whose part of the map names messages without it."""

    def find(name: str) -> Message:
        return dbc.message(dbc.full_name(bus, name))

    used: dict[str, tuple[Direction, list[Binding]]] = {}
    sent = [("send", SENDABLE[name], link) for name, links in settings.send.items() for link in links]
    received = [("receive", COMMANDS[name], link) for name, link in settings.receive.items()]
    for table, quantity, link in sent + received:
        with located(f"{table}.{quantity.name}"):
            message = find(name := link.signal.partition(".")[0])
            if link.optional and link.signal not in (f"{name}.{each.name}" for each in message.signals):
                continue
            direction, bindings = used.setdefault(name, ("send" if table == "send" else "receive", []))
            if direction != table:
                raise InputError(f"{message.name} is also under [send], and a message has one sender.")
            bindings.append(bind(quantity, link, message))
            check_range(bindings[-1], AROUND_REST)
    for name in settings.rest_bus:
        with located("rest_bus"):
            find(name)
            if used.setdefault(name, ("rest-bus", []))[0] == "receive":
                raise InputError(f"{name} is also under [receive], and a message has one sender.")
    for name in settings.from_ecu:
        with located("from_ecu"):
            find(name)
            if used.setdefault(name, ("receive", []))[0] != "receive":
                raise InputError(f"the bench sends {name}, and a message has one sender.")
    qualities, sound = _qualities(dbc, bus, used)
    for name in settings.messages.keys() - used.keys():
        with located(f"messages.{name}"):
            raise InputError(
                f"nothing maps {find(name).name}. To send it anyway, add it to rest_bus; "
                "if the ECU sends it, to from_ecu."
            )
    plans: list[MessagePlan] = []
    for name, (direction, bindings) in used.items():
        with located(f"messages.{name}"):
            own = settings.messages.get(name, MessageSettings())
            own = own.model_copy(update={"values": own.values | sound.get(name, {})})
            plan = MessagePlan(find(name), direction, bindings, own, checksum, bus)
            if twin := next(filter(plan.shares_an_id_with, plans), None):
                remedy = "Give each its own source_address" if plan.free_bits else "Use only one of them"
                raise InputError(f"it has the same id as {twin.name}. {remedy}.")
            plans.append(plan)
    ordered = sorted(plans, key=_order)
    _spread([plan for plan in ordered if plan.direction != "receive"])
    return ordered, qualities


def _qualities(
    dbc: Databases, bus: int, used: Mapping[str, tuple[Direction, list[Binding]]]
) -> tuple[list[Quality], dict[str, dict[str, float]]]:
    """Also what each says of a sound sensor, by message and signal."""
    qualities, sound = [], dict[str, dict[str, float]]()
    for binding in (binding for _, bindings in used.values() for binding in bindings):
        if (name := binding.link.quality) and (values := binding.link.quality_values):
            with located(f"send.{binding.quantity.name}.quality"):
                typed = dbc.full_name(bus, name) if "." in name else f"{binding.message.name}.{name}"
                named = find_named(dbc, typed)
                if used.get(message := without_bus(named.message.name), ("receive",))[0] == "receive":
                    raise InputError(f"the bench does not send {named.message.name}. Add it to rest_bus.")
                if_sound, if_faulty = map(
                    Channel(named.name, 0, value_names=named.value_names).number, values
                )
                for value in (if_sound, if_faulty):
                    named.check_fits(value, exactly=True)
                if if_sound == if_faulty:
                    raise InputError("quality_values must be two different values.")
            qualities.append(Quality(binding.quantity.name, named, if_faulty))
            sound.setdefault(message, {})[named.signal.name] = if_sound
    return qualities, sound


def _spread(messages: list[MessagePlan]) -> None:
    """Gives each message without a phase the least busy ticks, so that no queue builds up."""
    frames = np.zeros(max([6000, *(message.period_ms for message in messages)]))
    for message in sorted(messages, key=lambda message: message.phase_ms is None):
        period = message.period_ms
        if message.phase_ms is None:
            turns = frames[: len(frames) // period * period].reshape(-1, period)
            message.phase_ms = int((turns.max(axis=0) + turns.mean(axis=0)).argmin())
        frames[message.phase_ms % period :: period] += 1
