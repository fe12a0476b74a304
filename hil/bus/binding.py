"""One quantity on one signal: where its bits lie, how it is scaled, and which raw values mean a fault."""

import functools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from cantools.database import can

from hil import units
from hil.bus import j1939
from hil.bus.codec import Field, Signal
from hil.bus.signal_map import Link
from hil.errors import InputError
from hil.jit import Table
from hil.quantities import Commands, Kind, Quantity, Role
from hil.settings import nearest

MAX_INTEGER_BITS = 53  # what a float holds exactly
_FAULT = re.compile(
    r"fault|fail|err|invalid|unknown|undef|nodata|nosignal|notavail|unavail|notvalid|^sna$|^na$|init|reserv"
    r"|fehler|ung(ue|ü)ltig|nichtverf"
)
_NO_FAULT = re.compile(r"default|override|^(no|kein|without)(fault|fail|err|fehler)")


def names_a_fault(text: str) -> bool:
    """Of a text in a signal's table of values."""
    name = re.sub(r"[\W_]", "", text.lower())
    return bool(_FAULT.search(name) and not _NO_FAULT.search(name))


@dataclass(frozen=True)
class Binding:
    quantity: Quantity
    message: can.Message
    signal: can.Signal
    sign: can.Signal | None
    link: Link
    unit: str
    factor: float
    through_radius: bool  # a wheel speed that travels as a linear speed
    fault_codes: tuple[int, ...]

    @property
    def name(self) -> str:
        return f"{self.message.name}.{self.signal.name}"

    @property
    def is_command(self) -> bool:
        return self.quantity.group is Commands

    @property
    def is_magnitude(self) -> bool:
        return bool(self.sign) or (self.quantity.kind == Kind.WHEEL_SPEED and self.physical_range[0] >= 0)

    @functools.cached_property
    def valid_raw_range(self) -> tuple[float, float]:
        if self.link.modulus:
            return 0, self.link.modulus - 1
        if self.link.fault_codes is None:
            return valid_range(self.message, self.signal, bool(self.quantity.unit))
        return _within(*raw_range(self.signal), set(self.fault_codes))

    @property
    def physical_range(self) -> list[float]:
        return sorted(raw * self.signal.scale + self.signal.offset for raw in self.valid_raw_range)

    def compiled(self, number: int, wheel_radius_m: float) -> Signal:
        signal, link, (low, high) = self.signal, self.link, self.valid_raw_range
        inner_codes = [code for code in self.fault_codes if low < code < high]
        gain = link.gain * self.factor * (wheel_radius_m if self.through_radius else 1.0)
        rolls_over = self.quantity.kind == Kind.PULSES and not signal.is_float
        largest = raw_range(signal)[1] if link.modulus else high
        return Signal(
            **place(self.message, signal),
            slot=self.quantity.column,
            number=number,
            gain=gain,
            inverse_gain=1 / gain,
            bias=link.offset,
            scale=signal.scale,
            offset=signal.offset,
            low=low,
            high=high,
            top_bit=1 << signal.length - 1 if signal.is_signed and not signal.is_float else 0,
            fault_code=max(self.fault_codes, key=abs, default=-1 if signal.is_float else largest),  # -1: NaN
            has_fault_code=bool(self.fault_codes) or signal.is_float,
            takes_fault_code=self.is_command and j1939.applies(self.message) and bool(self.fault_codes),
            plain=not (signal.is_float or self.is_magnitude or rolls_over or inner_codes),
            is_float=signal.is_float,
            magnitude=self.is_magnitude,
            rolls_over=rolls_over,
            inner_codes=Table.of(float, inner_codes),
            sign=fields(self.message, [self.sign] if self.sign else []),
            positive=link.sign_values[0],
            negative=link.sign_values[1],
        )


def bind(quantity: Quantity, link: Link, message: can.Message) -> Binding:
    message_name, _, signal_name = link.signal.partition(".")
    signal = find_signal(message, signal_name)
    check_usable(message, signal)
    sign = find_signal(message, link.sign.removeprefix(f"{message_name}.")) if link.sign else None
    if sign and (max(link.sign_values) >> sign.length or len(set(link.sign_values)) < 2):
        raise InputError(f"sign_values must be two different values that fit in {sign.name}.")
    unit = (signal.unit or "") if link.unit is None else link.unit
    factor, through_radius = _conversion(quantity, signal, unit)
    codes = _fault_codes(quantity, message, signal, link)
    if link.modulus and (quantity.kind != Kind.PULSES or signal.is_float):
        raise InputError("only a pulse counter on an integer signal has a modulus. Leave it out.")
    if link.modulus and link.modulus > (
        most := min([raw_range(signal)[1] + 1, *(c for c in codes if c >= 0)])
    ):
        raise InputError(f"modulus = {link.modulus}: {signal.name} has only {most:g} valid values from 0 on.")
    if link.quality and quantity.role != Role.SENSOR:
        raise InputError("only a sensor has a quality. Leave it out.")
    return Binding(quantity, message, signal, sign, link, unit, factor, through_radius, codes)


def check_usable(message: can.Message, signal: can.Signal) -> None:
    name = f"{message.name}.{signal.name}"
    if abs(signal.scale) < 1e-100:
        raise InputError(f"{name} has the scale 0. Correct the DBC.")
    if signal.length > MAX_INTEGER_BITS and not signal.is_float:
        raise InputError(f"{name} has more than the limit of {MAX_INTEGER_BITS} bits. Shorten it in the DBC.")
    place(message, signal)


def find_signal(message: can.Message, name: str) -> can.Signal:
    found = [signal for signal in message.signals if signal.name == name]
    if len(found) > 1:
        raise InputError(f"{message.name} has several signals called {name}. Rename all but one in the DBC.")
    if not found:
        raise InputError(
            f"{message.name} has no signal {name}. {nearest(name, [s.name for s in message.signals])}"
        )
    return found[0]


def raw_range(signal: can.Signal) -> tuple[float, float]:
    """What the bits can hold. The range that a DBC states is too often wrong to be used."""
    if signal.is_float:
        largest = float(np.finfo(np.float32 if signal.length == 32 else np.float64).max)
        return -largest, largest
    low = -(1 << signal.length - 1) if signal.is_signed else 0
    return low, low + (1 << signal.length) - 1


def place(message: can.Message, signal: can.Signal) -> dict[str, Any]:
    """The members of a Field. All signals of a classic frame share one word, which the processor forwards."""
    byte = min(signal.start // 8, max(message.length - 8, 0))
    big_endian = signal.byte_order == "big_endian"
    start = signal.start - 8 * byte
    shift = 56 - start // 8 * 8 + start % 8 + 1 - signal.length if big_endian else start
    if not 0 <= shift <= 64 - signal.length:
        raise InputError(
            f"{message.name}.{signal.name} touches more than 8 bytes. Start it on a byte boundary."
        )
    mask = (1 << signal.length) - 1 if signal.length < 64 else -1
    return {"byte": byte, "big_endian": big_endian, "shift": shift, "mask": mask, "width": signal.length}


def fields(message: can.Message, signals: list[can.Signal]) -> Table[Field]:
    return Table.of(Field, [Field(**place(message, signal)) for signal in signals])


def _conversion(quantity: Quantity, signal: can.Signal, unit: str) -> tuple[float, bool]:
    is_wheel_speed = quantity.kind == Kind.WHEEL_SPEED
    if quantity.kind in (Kind.FLAG, Kind.PULSES):
        return 1.0, False
    if factor := units.factor(quantity.unit, unit):
        return factor, False
    if is_wheel_speed and (factor := units.factor("m/s", unit)):
        return factor, True
    if not quantity.unit and (
        signal.maximum == 1 or 1 <= raw_range(signal)[1] * signal.scale + signal.offset < 2
    ):
        return 1.0, False  # a duty that ends at 1 is no percentage
    known = units.units_like(quantity.unit) + (units.units_like("m/s") if is_wheel_speed else [])
    found = f'is in "{unit}", which is not a known unit for {quantity.name}' if unit else "has no unit"
    raise InputError(
        f'{signal.name} {found}. Give one in the map, as in {{ signal = "...", unit = "{known[0]}" }}: '
        f"{', '.join(known)}."
    )


def as_raw(signal: can.Signal, code: int) -> int:
    """A DBC often writes a signed value as its bits."""
    return code - (1 << signal.length) if signal.is_signed and code > raw_range(signal)[1] else code


def fault_codes(message: can.Message, signal: can.Signal, is_measured: bool) -> set[int]:
    """Those that the database names, and those that J1939 reserves, unless one of them is a named state."""
    states = set() if is_measured else set(signal.choices or ())
    named = named_fault_codes(signal, is_measured)
    return named | j1939.fault_codes(message, signal, is_measured) - states


def valid_range(message: can.Message, signal: can.Signal, is_measured: bool) -> tuple[float, float]:
    """The raw values short of the fault codes at either end."""
    low, high = raw_range(signal)
    if signal.length > 8 and (reserved := j1939.reserved(message, signal, is_measured)):
        high = reserved.start - 1
    return _within(low, high, fault_codes(message, signal, is_measured))


def _within(low: float, high: float, codes: set[int]) -> tuple[float, float]:
    while low < high and (low in codes or high in codes):
        low, high = low + (low in codes), high - (high in codes)
    return low, high


def named_fault_codes(signal: can.Signal, is_measured: bool) -> set[int]:
    """The raw values that the DBC names as faults, or names and puts outside its range."""
    low, high = raw_range(signal)

    def is_fault(raw: int, name: str) -> bool:
        physical, margin = raw * signal.scale + signal.offset, abs(signal.scale) / 2
        if not is_measured and physical in (0, 1):  # a lamp's 1 may well be called "fault"
            return False
        beyond = signal.maximum is not None and physical - margin > signal.maximum
        return beyond or names_a_fault(name)

    named = [(as_raw(signal, code), str(name)) for code, name in (signal.choices or {}).items()]
    if signal.raw_invalid is not None:
        named.append((as_raw(signal, int(signal.raw_invalid)), "invalid"))
    return {raw for raw, name in named if not signal.is_float and low <= raw <= high and is_fault(raw, name)}


def _fault_codes(quantity: Quantity, message: can.Message, signal: can.Signal, link: Link) -> tuple[int, ...]:
    """The map's, or else the DBC's."""
    low, high = raw_range(signal)
    if link.fault_codes is None or signal.is_float:
        codes = fault_codes(message, signal, is_measured=bool(quantity.unit))
    else:
        codes = {as_raw(signal, code) for code in link.fault_codes}
    if not all(low <= code <= high for code in codes) or len(codes) > high - low:
        raise InputError(
            f"fault_codes must be raw values from {low} to {high}, and leave some that are valid."
        )
    return tuple(sorted(codes))
