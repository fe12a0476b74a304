"""From a DBC and a signal map to a layout."""

import functools
import importlib.resources
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hil.bus.binding import Binding, bind
from hil.bus.checksum import ChecksumFunction, read_checksum
from hil.bus.dbc import Dbc, read_dbc
from hil.bus.layout import Layout, Quality
from hil.bus.named import find_named
from hil.bus.plan import Direction, MessagePlan
from hil.bus.signal_map import SENDABLE, MessageSettings, SignalMap, read_map
from hil.channels import Channel
from hil.errors import InputError, located
from hil.quantities import COMMANDS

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
    """None stands for the bench's own file, or for the DBC that the map names."""
    map_path = signal_map or BUILT_IN_MAPS["pressure"]
    settings = read_map(map_path)
    database = read_dbc(dbc or (map_path.parent / settings.dbc if settings.dbc else BENCH_DBC))
    function = read_checksum(checksum) if isinstance(checksum, Path) else checksum
    try:
        messages, qualities = _plans(database, settings, function)
        through_radius = any(binding.through_radius for message in messages for binding in message.bindings)
        return _layout(database, map_path, messages, qualities, wheel_radius_m if through_radius else 0.0)
    except InputError as error:
        if dbc and map_path in BUILT_IN_MAPS.values():
            edited_copy = len(settings.messages.keys() & database.names) > len(settings.messages) / 2
            raise (InputError if edited_copy else NeedsMapError)(
                f"{dbc} does not fit the bench's own signal map, so it needs one of its own: "
                f"`hil check --dbc {dbc} --out map.toml` drafts it. The first misfit is at {error}"
            ) from error
        raise InputError(f"{map_path}: {error}") from error


_layout = functools.lru_cache(maxsize=16)(Layout)


@functools.lru_cache(maxsize=16)
def _plans(
    dbc: Dbc, settings: SignalMap, checksum: ChecksumFunction | None
) -> tuple[tuple[MessagePlan, ...], tuple[Quality, ...]]:
    used: dict[str, tuple[Direction, list[Binding]]] = {}
    sent = [("send", SENDABLE[name], link) for name, links in settings.send.items() for link in links]
    received = [("receive", COMMANDS[name], link) for name, link in settings.receive.items()]
    for table, quantity, link in sent + received:
        with located(f"{table}.{quantity.name}"):
            message = dbc.message(link.signal.partition(".")[0])
            direction, bindings = used.setdefault(
                message.name, ("send" if table == "send" else "receive", [])
            )
            if direction != table:
                raise InputError(f"{message.name} is also under [send], and a message has one sender.")
            bindings.append(bind(quantity, link, message))
    for name in settings.rest_bus:
        with located("rest_bus"):
            if used.setdefault(dbc.message(name).name, ("rest-bus", []))[0] == "receive":
                raise InputError(f"{name} is also under [receive], and a message has one sender.")
    for name in settings.from_ecu:
        with located("from_ecu"):
            if used.setdefault(dbc.message(name).name, ("receive", []))[0] != "receive":
                raise InputError(f"the bench sends {name}, and a message has one sender.")
    qualities, sound = _qualities(dbc, used)
    for name in settings.messages.keys() - used.keys():
        with located(f"messages.{name}"):
            raise InputError(
                f"nothing maps {dbc.message(name).name}. To send it anyway, add it to rest_bus; "
                "if the ECU sends it, to from_ecu."
            )
    plans: dict[int, MessagePlan] = {}
    for name, (direction, bindings) in used.items():
        with located(f"messages.{name}"):
            own = settings.messages.get(name, MessageSettings())
            own = own.model_copy(update={"values": own.values | sound.get(name, {})})
            plan = MessagePlan(dbc.message(name), direction, bindings, own, checksum)
            if plans.setdefault(plan.key, plan) is not plan:
                raise InputError(f"it has the same id as {plans[plan.key].name}. Use only one of them.")
    ordered = sorted(plans.values(), key=lambda plan: (plan.direction == "receive", plan.period_ms, plan.key))
    _spread([plan for plan in ordered if plan.direction != "receive"])
    return tuple(ordered), qualities


def _qualities(
    dbc: Dbc, used: Mapping[str, tuple[Direction, list[Binding]]]
) -> tuple[tuple[Quality, ...], dict[str, dict[str, float]]]:
    """Also what each says of a sound sensor, by message and signal."""
    qualities, sound = [], dict[str, dict[str, float]]()
    for binding in (binding for _, bindings in used.values() for binding in bindings):
        if (name := binding.link.quality) and (values := binding.link.quality_values):
            with located(f"send.{binding.quantity.name}.quality"):
                named = find_named(dbc, name if "." in name else f"{binding.message.name}.{name}")
                if used.get(named.message.name, ("receive",))[0] == "receive":
                    raise InputError(f"the bench does not send {named.message.name}. Add it to rest_bus.")
                if_sound, if_faulty = map(
                    Channel(named.name, 0, value_names=named.value_names).number, values
                )
                for value in (if_sound, if_faulty):
                    named.check_fits(value, exactly=True)
                if if_sound == if_faulty:
                    raise InputError("quality_values must be two different values.")
            qualities.append(Quality(binding.quantity.name, named, if_faulty))
            sound.setdefault(named.message.name, {})[named.signal.name] = if_sound
    return tuple(qualities), sound


def _spread(messages: list[MessagePlan]) -> None:
    """Gives each message without a phase the least busy ticks, so that no queue builds up."""
    frames = np.zeros(max([6000, *(message.period_ms for message in messages)]))
    for message in sorted(messages, key=lambda message: message.phase_ms is None):
        period = message.period_ms
        if message.phase_ms is None:
            turns = frames[: len(frames) // period * period].reshape(-1, period)
            message.phase_ms = int((turns.max(axis=0) + turns.mean(axis=0)).argmin())
        frames[message.phase_ms % period :: period] += 1
