"""A DBC and a signal map, checked and turned into the tables that both ends of the bus share."""

import functools
import importlib.resources
from pathlib import Path

import numpy as np

from hil.bus.binding import Binding, bind
from hil.bus.checksum import ChecksumFunction, read_checksum
from hil.bus.dbc import Dbc, read_dbc
from hil.bus.message import FROZEN_COUNTER, INVALID_VALUE, MAX_DELAY_TICKS, WRONG_CHECKSUM, Message
from hil.bus.plan import Direction, MessagePlan
from hil.bus.signal_map import MessageSettings, SignalMap, read_map
from hil.errors import InputError, located
from hil.jit import Table
from hil.quantities import COMMANDS, SENSORS, Commands, Sensors
from hil.settings import suggest

_FOLDER = Path(str(importlib.resources.files("hil.dbc")))
BENCH_DBC = _FOLDER / "bench.dbc"
BUILT_IN_MAPS = {mode: _FOLDER / f"{mode}.toml" for mode in ("pressure", "valve", "torque")}


class NeedsMapError(InputError):
    """The user's DBC is no edited copy of the bench's, and came without a map."""


class Layout:
    """Messages are in order of period: first all that the bench sends, then all that it receives."""

    def __init__(
        self, messages: tuple[MessagePlan, ...], files: tuple[Path, Path], wheel_radius_m: float
    ) -> None:
        self.messages = messages
        self.files = files  # the DBC and the map
        self.bindings = tuple(binding for message in messages for binding in message.bindings)
        quantities = sorted(
            {binding.quantity for binding in self.bindings}, key=lambda quantity: quantity.column
        )
        self.sent = tuple(quantity for quantity in quantities if quantity.group is Sensors)
        self.received = tuple(quantity for quantity in quantities if quantity.group is Commands)
        outbound = sum(message.direction != "receive" for message in messages)
        self.from_bench, self.from_ecu = slice(0, outbound), slice(outbound, len(messages))
        self.signals = {b.name: b.compiled(number, wheel_radius_m) for number, b in enumerate(self.bindings)}
        self.table = Table.of(Message, [message.compiled(self.signals) for message in messages])
        self.user_checksums = [message.user_checksum for message in messages if message.user_checksum]
        self.held_frames = 0
        for row in self.table:  # room for the longest delay, even if the ECU sends twice as often as stated
            row.first_slot, row.slots = self.held_frames, 2 * MAX_DELAY_TICKS // row.period_ticks + 8
            self.held_frames += row.slots
        self._targets = {message.name: (index, -1) for index, message in enumerate(messages)}
        for index, message in enumerate(messages):
            for binding in message.bindings:
                self._targets.setdefault(binding.quantity.name, (index, 1 << binding.quantity.index))

    @property
    def checksum_failure(self) -> str | None:
        """Why the user's checksum function has failed, if it has. The run then proves nothing."""
        return next((checksum.failure for checksum in self.user_checksums if checksum.failure), None)

    def sends_only_magnitude(self, sensor: str) -> bool:
        carriers = (binding for binding in self.bindings if binding.quantity == SENSORS[sensor])
        return all(self.signals[binding.name].magnitude and not binding.sign for binding in carriers)

    def fault_target(self, name: str, kind: int) -> tuple[int, int]:
        """For `set_message_fault`: the index of the message with that name, or of the first that carries that
        quantity, and the amount that switches the fault on. A delay brings its own amount.
        """
        if name not in self._targets:
            remedy = suggest(name, self._targets)
            raise InputError(f"{self.files[1]} maps no message or quantity {name}. {remedy}")
        index, slots = self._targets[name]
        message = self.messages[index]
        needs = {
            WRONG_CHECKSUM: ("checksum", message.settings.checksum),
            FROZEN_COUNTER: ("counter", message.settings.counter),
            INVALID_VALUE: ("mapped signal", message.bindings),
        }
        if kind in needs and not needs[kind][1]:
            raise InputError(
                f"{self.files[1]}: {message.name} has no {needs[kind][0]} for a fault to spoil. "
                "Give it one, or leave that fault out."
            )
        return index, slots if kind == INVALID_VALUE else 1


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
        messages = _plans(database, settings, function)
        through_radius = any(binding.through_radius for message in messages for binding in message.bindings)
        return _layout(messages, (database.path, map_path), wheel_radius_m if through_radius else 0.0)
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
def _plans(dbc: Dbc, settings: SignalMap, checksum: ChecksumFunction | None) -> tuple[MessagePlan, ...]:
    used: dict[str, tuple[Direction, list[Binding]]] = {}
    sent = [("send", SENSORS[name], link) for name, links in settings.send.items() for link in links]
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
    for name in settings.messages.keys() - used.keys():
        with located(f"messages.{name}"):
            raise InputError(f"nothing maps {dbc.message(name).name}. To send it anyway, add it to rest_bus.")
    plans: dict[int, MessagePlan] = {}
    for name, (direction, bindings) in used.items():
        with located(f"messages.{name}"):
            own = settings.messages.get(name, MessageSettings())
            plan = MessagePlan(dbc.message(name), direction, bindings, own, checksum)
            if plans.setdefault(plan.key, plan) is not plan:
                raise InputError(f"it has the same id as {plans[plan.key].name}. Use only one of them.")
    ordered = sorted(plans.values(), key=lambda plan: (plan.direction == "receive", plan.period_ms, plan.key))
    _spread([plan for plan in ordered if plan.direction != "receive"])
    return tuple(ordered)


def _spread(messages: list[MessagePlan]) -> None:
    """Gives each message without a phase the least busy ticks, so that no queue builds up."""
    frames = np.zeros(max([6000, *(message.period_ms for message in messages)]))
    for message in sorted(messages, key=lambda message: message.phase_ms is None):
        period = message.period_ms
        if message.phase_ms is None:
            turns = frames[: len(frames) // period * period].reshape(-1, period)
            message.phase_ms = int((turns.max(axis=0) + turns.mean(axis=0)).argmin())
        frames[message.phase_ms % period :: period] += 1
