"""The tables that both ends of the bus share."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hil.bus.bus_settings import BusSettings
from hil.bus.database import Databases
from hil.bus.message import FROZEN_COUNTER, INVALID_VALUE, MAX_DELAY_TICKS, WRONG_CHECKSUM, Message
from hil.bus.named import NamedSignal
from hil.bus.plan import MessagePlan
from hil.channels import Channel, ChannelTable, is_signal
from hil.errors import InputError
from hil.jit import Table
from hil.quantities import CHANNELS, GROUND_TRUTH, SENSORS, Commands, Kind, Role, Sensors
from hil.settings import nearest, spelt_as, suggest, without_bus


class Quality(NamedTuple):
    """A signal that says whether a sensor is sound."""

    sensor: str
    signal: NamedSignal
    if_faulty: float


class Layout:
    """Messages are in order of period: all that the bench sends, all that a controller does, then the rest.

    A named signal has a column for its value on the wire, and another for what drives it.
    """

    def __init__(
        self,
        dbc: Databases,
        rates: tuple[BusSettings, ...],
        map_path: Path,
        messages: tuple[MessagePlan, ...],
        qualities: tuple[Quality, ...],
        wheel_radius_m: float,
        named: Sequence[NamedSignal] = (),
    ) -> None:
        self.dbc = dbc
        first_dbc, *further_dbcs = dict.fromkeys(dbc.paths)
        self.files = first_dbc, map_path, *further_dbcs
        self.bus_names = dbc.bus_names  # by number
        self.rates = rates  # the bit rates that the map gives each bus
        self.qualities = qualities
        self.wheel_radius_m = wheel_radius_m
        self.messages = messages = tuple(sorted(messages, key=lambda message: message.is_only_heard))
        self.mapped = self  # as the map alone has it
        self.bindings = tuple(binding for message in messages for binding in message.bindings)
        quantities = sorted(
            {binding.quantity for binding in self.bindings}, key=lambda quantity: quantity.column
        )
        self.sent = tuple(quantity for quantity in quantities if quantity.group is Sensors)
        self.received = tuple(quantity for quantity in quantities if quantity.group is Commands)
        self.ground_truth = [quantity.channel for quantity in quantities if quantity.channel in GROUND_TRUTH]
        outbound = sum(message.direction != "receive" for message in messages)
        self.from_bench, self.from_ecu = slice(0, outbound), slice(outbound, len(messages))
        self.from_controller = slice(outbound, sum(not message.is_only_heard for message in messages))
        self.user_checksums = [message.user_checksum for message in messages if message.user_checksum]

        self._indices = {message.name: index for index, message in enumerate(messages)}
        self._carriers = {binding.name: binding for binding in self.bindings}
        self.named = {each.name: each for each in (*named, *(quality.signal for quality in qualities))}
        self.channels = ChannelTable(map(self._channel, self.named.values(), range(len(self.named))))
        self.columns = len(CHANNELS) + 2 * len(self.named)
        self.signals = {b.name: b.compiled(number, wheel_radius_m) for number, b in enumerate(self.bindings)}
        self.table = Table.of(Message, list(map(self._compiled, messages)))
        self.held_frames = 0
        for row in self.table:  # room for the longest delay, even if the ECU sends twice as often as stated
            row.first_slot, row.slots = self.held_frames, 2 * MAX_DELAY_TICKS // row.period_ticks + 8
            self.held_frames += row.slots

    def _channel(self, named: NamedSignal, number: int) -> Channel:
        message, binding = self.messages[self._indices[named.message.name]], self._carriers.get(named.name)
        is_received, kind = message.direction == "receive", named.kind(binding)
        return Channel(
            name=named.name,
            column=len(CHANNELS) + number,
            unit=named.signal.unit or "",
            meaning=f"As the {'ECU' if is_received else 'bench'} sent it",
            kind=kind,
            role=Role.RECEIVED if is_received else Role.SENT,
            value_names=named.value_names,
            carries=binding.quantity.channel if binding else "",
            timeout_s=message.timeout_s if is_received else 0.0,
            fault_values=named.fault_values if kind != Kind.CHOICE else (),
            fits=named.physical_range,
            is_float32=named.signal.is_float and named.signal.length == 32,
        )

    def _compiled(self, message: MessagePlan) -> Message:
        signals = [(binding.signal.name, self.signals[binding.name]) for binding in message.bindings]
        taps = {}
        for name, named in self.named.items():
            if named.message.name == message.name:
                taps[named.signal.name] = named.compiled(
                    self.channels[name].column, self.number(name), valid_only=True
                )
                if named.signal.name in message.driven:
                    signals.append(
                        (named.signal.name, named.compiled(self.source_column(name), self.number(name)))
                    )
        return message.compiled(signals, taps)

    def on_bus(self, number: int) -> str:
        """Words that say which bus is meant, where there is a choice."""
        return f" on bus {self.bus_names[number]}" * (len(self.bus_names) > 1)

    def bus_number(self, name: str | None) -> int:
        """None is the first bus."""
        if name is None:
            return 0
        if not (known := spelt_as(name, self.bus_names)):
            raise InputError(f"{self.files[1]} has no bus {name}. {suggest(name, self.bus_names)}")
        return self.bus_names.index(known)

    def number(self, name: str) -> int:
        """Of a named signal, among the layout's signals."""
        return len(self.bindings) + self.channels.find(name).column - len(CHANNELS)

    def source_column(self, name: str) -> int:
        return self.channels.find(name).column + len(self.named)

    def start_value(self, name: str) -> float:
        """What a named signal is sent with if nothing drives it."""
        named = self.named[name]
        return named.physical(self.messages[self.message_index(name)].start_values[named.signal.name])

    @property
    def checksum_failure(self) -> str | None:
        """Why the user's checksum function has failed, if it has. The run then proves nothing."""
        return next((checksum.failure for checksum in self.user_checksums if checksum.failure), None)

    def check_shows(self, name: str, its_sign: bool = False) -> None:
        """Refuses a sensor or a named signal whose wrong value no ECU could see."""
        message = self.messages[self.message_index(name)]
        carriers = [binding for binding in self.bindings if binding.quantity == SENSORS.get(name)]
        checksum = message.settings.checksum
        if checksum and name.partition(".")[2] in checksum.signal:
            raise InputError(f"{name} is a checksum, which the bench keeps right. Inject a wrong_checksum.")
        if carriers and all(
            b.signal.name in self.messages[self._indices[b.message.name]].driven for b in carriers
        ):
            raise InputError(
                f"a stimulus replaces {name}, so no ECU could see its fault. "
                f"Aim the fault at {carriers[0].name}."
            )
        if is_signal(name):
            has_sign = self.named[name].physical_range[0] < 0
        else:
            has_sign = any(binding.sign or not self.signals[binding.name].magnitude for binding in carriers)
        if its_sign and not has_sign:
            raise InputError(
                f"{self.files[1]}: {name} is sent without its sign, so no ECU could see it reversed. "
                "Map a sign for it, or leave that fault out."
            )

    def message_index(self, name: str) -> int:
        """Of that message, or of the first that carries that quantity or named signal."""
        return self.message_indices(name)[0]

    def message_indices(self, name: str) -> list[int]:
        """A bus stands for all its messages, and a quantity for the first that carries it on each bus."""
        if is_signal(name):
            return [self._indices[self.named[self.channels.find(name).name].message.name]]
        if name in self._indices:
            return [self._indices[name]]
        if named := [index for full, index in self._indices.items() if without_bus(full) == name]:
            if len(named) > 1:
                raise InputError(f"{name}: {nearest(name, self._indices)}")
            return named
        if carriers := [self._indices[b.message.name] for b in self.bindings if b.quantity.name == name]:
            return sorted({self.messages[index].bus: index for index in reversed(carriers)}.values())
        if name not in self.bus_names:
            remedy = nearest(
                name, [*self._indices, *(b.quantity.name for b in self.bindings), *self.bus_names]
            )
            raise InputError(f"{self.files[1]} maps no message or quantity {name}. {remedy}")
        if indices := [index for index, m in enumerate(self.messages) if self.bus_names[m.bus] == name]:
            return indices
        raise InputError(f"{self.files[1]} maps no message on bus {name}.")

    def fault_targets(self, name: str, kind: int) -> dict[int, list[int]]:
        """By the index of each message that can have that fault: the numbers of the signals meant."""
        targets, lacking = {}, ""
        for index in (indices := self.message_indices(name)):
            message = self.messages[index]
            carriers = [binding for binding in message.bindings if binding.quantity.name == name]
            meant = carriers if carriers and name != message.name else message.bindings
            numbers = [self.number(name)] if is_signal(name) else [self.signals[b.name].number for b in meant]
            needs = {
                WRONG_CHECKSUM: ("checksum", message.settings.checksum),
                FROZEN_COUNTER: ("counter", message.settings.counter),
                INVALID_VALUE: ("mapped signal", numbers),
            }
            if kind in needs and not needs[kind][1]:
                lacking = needs[kind][0]
            else:
                targets[index] = numbers
        if not targets:
            subject = name if indices[1:] else message.name
            raise InputError(
                f"{self.files[1]}: {subject} has no {lacking} for that fault to change. "
                "Give it one, or leave that fault out."
            )
        return targets
