"""The signals of a DBC that a run names as MESSAGE.SIGNAL. They pass the codec in the DBC's own units."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from cantools.database import can

from hil.bus.binding import (
    Binding,
    as_raw,
    check_usable,
    fault_codes,
    find_signal,
    named_fault_codes,
    place,
    raw_range,
    valid_range,
)
from hil.bus.codec import Field, Signal
from hil.bus.database import Databases
from hil.channels import matching
from hil.errors import InputError
from hil.jit import Table
from hil.quantities import Kind
from hil.settings import meant_by, nearest, spelt_as

_MOST_DECIMALS = 9


@dataclass(frozen=True, eq=False)
class NamedSignal:
    message: can.Message
    signal: can.Signal

    @property
    def name(self) -> str:
        return f"{self.message.name}.{self.signal.name}"

    @property
    def value_names(self) -> dict[float, str]:
        choices = self.signal.choices.items() if self.signal.choices else ()
        return {self.physical(as_raw(self.signal, code)): str(name) for code, name in choices}

    @property
    def physical_range(self) -> tuple[float, float]:
        low, high = sorted(map(self.physical, raw_range(self.signal)))
        return low, high

    @property
    def fault_values(self) -> tuple[float, ...]:
        return tuple(
            map(self.physical, sorted(fault_codes(self.message, self.signal, bool(self.signal.unit))))
        )

    def kind(self, binding: Binding | None) -> Kind:
        """A signal is still a measured value if its value table names only faults, such as "Invalid"."""
        signal = self.signal
        ends_at_1 = (signal.minimum, signal.maximum, signal.scale) == (0, 1, 1) and not signal.is_float
        if signal.length == 1 or ends_at_1 or (binding and binding.quantity.kind == Kind.FLAG):
            return Kind.FLAG
        named = {as_raw(signal, code) for code in signal.choices or ()}
        is_measured = bool(signal.unit) or signal.scale != 1
        return (
            Kind.CHOICE
            if named - (named_fault_codes(signal, True) if is_measured else set())
            else Kind.AMOUNT
        )

    def physical(self, raw: float) -> float:
        gain, scale, offset = self._whole_terms()
        return (raw * scale + offset) / gain

    def check_fits(self, value: float, exactly: bool) -> None:
        low, high = self.physical_range
        step = 0 if self.signal.is_float else abs(self.signal.scale)
        if not low - step / 4 <= value <= high + step / 4:
            raise InputError(f"{value:g} does not fit {self.name}, whose bits hold {low:g} to {high:g}.")
        if exactly and step and abs((steps := (value - low) / step) - round(steps)) > 1e-6:
            raise InputError(
                f"{value:g} does not fit {self.name}, which goes from {low:g} in steps of {step:g}."
            )

    def compiled(self, slot: int, number: int, valid_only: bool = False) -> Signal:
        """With `valid_only`, a value out of range stops short of the fault codes."""
        signal, (low, high), (gain, scale, offset) = self.signal, raw_range(self.signal), self._whole_terms()
        codes = fault_codes(self.message, signal, bool(signal.unit))
        fault_code = max(codes, key=abs, default=-1 if signal.is_float else high)
        if valid_only:
            low, high = valid_range(self.message, signal, bool(signal.unit))
        return Signal(
            **place(self.message, signal),
            slot=slot,
            number=number,
            gain=gain,
            inverse_gain=1 / gain,
            scale=scale,
            offset=offset,
            low=low,
            high=high,
            top_bit=1 << signal.length - 1 if signal.is_signed and not signal.is_float else 0,
            fault_code=fault_code,
            has_fault_code=bool(codes) or signal.is_float,
            plain=not signal.is_float,
            is_float=signal.is_float,
            inner_codes=Table(float, 0),
            sign=Table(Field, 0),
        )

    def _whole_terms(self) -> tuple[float, float, float]:
        """A power of ten, and scale and offset times that: 123 steps of 0.1 are then exactly 12.3."""
        terms = [Decimal(repr(term)) for term in (self.signal.scale, self.signal.offset)]
        decimals = max(-int(term.normalize().as_tuple().exponent) for term in terms)
        gain = 10**decimals if 0 < decimals <= _MOST_DECIMALS and not self.signal.is_float else 1
        return float(gain), float(terms[0] * gain), float(terms[1] * gain)


def find_named(dbc: Databases, typed: str) -> NamedSignal:
    """In any letter case."""
    message_name, dot, signal_name = typed.partition(".")
    if not dot:
        raise InputError(f"{typed}: write a signal as MESSAGE.SIGNAL.")
    meant = meant_by(message_name, dbc.names_for(message_name))
    if len(meant) > 1:
        raise InputError(f"{typed}: {nearest(typed, [f'{name}.{signal_name}' for name in meant])}")
    if not meant:
        raise InputError(
            f"{typed}: {dbc.path} has no message {message_name}. {nearest(message_name, dbc.names)}"
        )
    message = dbc.message(known := meant[0])
    names = [f"{known}.{signal.name}" for signal in message.signals]
    if not (name := spelt_as(f"{known}.{signal_name}", names)):
        raise InputError(f"{dbc.path} has no signal {typed}. {nearest(typed, names)}")
    return _usable(message, name.partition(".")[2])


def all_matching(dbc: Databases, pattern: str) -> Iterator[NamedSignal]:
    """Without those that the codec cannot hold, such as a text of 64 bits."""
    message_pattern, _, signal_pattern = pattern.partition(".")
    if not (messages := list(map(dbc.message, matching(message_pattern, dbc.names_for(pattern))))):
        raise InputError(f"{pattern}: {dbc.path} has no such message. {nearest(message_pattern, dbc.names)}")
    for message in messages:
        for name in matching(signal_pattern, (signal.name for signal in message.signals)):
            with contextlib.suppress(InputError):
                yield _usable(message, name)


def _usable(message: can.Message, name: str) -> NamedSignal:
    check_usable(message, signal := find_signal(message, name))
    return NamedSignal(message, signal)
