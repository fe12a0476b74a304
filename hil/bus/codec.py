"""Values to bits and back, as cantools does it, except that a value out of range saturates."""

from typing import Annotated

import numpy as np

from hil.jit import Struct, Table, call_c, kernel, unlikely
from hil.jit.words import (
    float32_bits,
    float32_from,
    float64_bits,
    float64_from,
    load_word,
    multiply_add,
    quotient,
    store_word,
    swap_bytes,
)

Bytes = Table[np.uint8]
BY_XOR, BY_SUM, BY_FUNCTION = range(3)


class Field(Struct):
    """Bits within the eight bytes from `byte` on."""

    byte: int
    big_endian: bool
    shift: int
    mask: int
    width: int


class Selector(Field):
    """A multiplexer, and its value on one page."""

    value: int


class Signal(Field):
    """quantity × gain + bias = raw × scale + offset"""

    slot: int  # the column of its value
    number: int  # among the layout's signals
    gain: float
    inverse_gain: float
    bias: float
    scale: float
    offset: float
    low: float  # the valid raw values
    high: float
    top_bit: int  # of a signed integer; otherwise 0
    fault_code: int
    has_fault_code: bool  # otherwise that is only its largest value
    takes_fault_code: bool  # a J1939 controller says "not available" with the value that has those bits
    plain: bool  # none of the fields below applies
    is_float: bool
    magnitude: bool
    rolls_over: bool
    inner_codes: Table[float]  # fault codes between `low` and `high`
    sign: Table[Field]
    positive: int
    negative: int


class Page(Struct):
    """One form of a message. A message without a multiplexer has one page."""

    signals: Table[Signal]  # the mapped ones, then those that a run drives
    taps: Table[Signal]  # those that a run names, which are read from every frame either way
    selectors: Table[Selector]
    template: Annotated[Table[np.uint8], 64]


class Checksum(Struct):
    """A built-in checksum is the XOR or the sum of one term for each byte: no look-up waits for another."""

    fields: Table[Field]
    method: int
    terms: Table[np.uint32]  # by position and value of the byte
    start: int
    final_xor: int
    mask: int
    function: int  # address of the user's own


@kernel
def read(field: Field, data: Bytes) -> int:
    word = load_word(data, field.byte)
    return ((swap_bytes(word) if field.big_endian else word) >> field.shift) & field.mask


@kernel
def write(field: Field, data: Bytes, raw: int) -> None:
    bits, place = (raw & field.mask) << field.shift, field.mask << field.shift
    if field.big_endian:
        bits, place = swap_bytes(bits), swap_bytes(place)
    store_word(data, field.byte, load_word(data, field.byte) & ~place | bits)


@kernel
def read_parts(parts: Table[Field], data: Bytes) -> int:
    """A number that may be spread over several fields, low bits first."""
    number = width = 0
    for part in parts:
        number |= read(part, data) << width
        width += part.width
    return number


@kernel
def write_parts(parts: Table[Field], data: Bytes, number: int) -> None:
    for part in parts:
        write(part, data, number)
        number >>= part.width


@kernel
def encode(signal: Signal, value: float, data: Bytes) -> bool:
    """Whether the value fits. One that does not goes as the nearest that does, and NaN as the fault code."""
    physical = multiply_add(value, signal.gain, signal.bias)
    raw = np.rint(quotient(physical - signal.offset, signal.scale))
    if unlikely(not (signal.plain and signal.low <= raw <= signal.high)):
        return _encode_any(signal, physical, data)
    write(signal, data, int(raw))
    return True


@kernel
def _encode_any(signal: Signal, physical: float, data: Bytes) -> bool:
    write_parts(signal.sign, data, signal.negative if physical < 0 else signal.positive)
    raw = quotient((abs(physical) if signal.magnitude else physical) - signal.offset, signal.scale)
    if not signal.is_float:
        raw = np.rint(raw)
    if signal.rolls_over:
        raw = signal.low + (raw - signal.low) % (signal.high - signal.low + 1)
    fitted = min(max(raw, signal.low), signal.high)
    for code in signal.inner_codes:  # ascending, so this steps over a run of them
        if fitted == code:
            fitted += 1
    if np.isnan(raw) or (signal.takes_fault_code and raw == signal.fault_code):
        bits = signal.fault_code
    elif signal.is_float:
        bits = float32_bits(fitted) if signal.width == 32 else float64_bits(fitted)
    else:
        bits = int(fitted)
    write(signal, data, bits)
    return signal.low <= raw <= signal.high


@kernel
def decode(signal: Signal, data: Bytes, values: Table[float]) -> bool:
    """Whether the signal is valid. A fault code leaves the value as it was."""
    bits = read(signal, data)
    raw, sign = float((bits ^ signal.top_bit) - signal.top_bit), 1.0
    if unlikely(not signal.plain):
        if signal.is_float:
            raw = float32_from(bits) if signal.width == 32 else float64_from(bits)
        for code in signal.inner_codes:
            if raw == code:
                return False
        if len(signal.sign) and read_parts(signal.sign, data) == signal.negative:
            sign = -1.0
    if unlikely(not signal.low <= raw <= signal.high):
        return False
    physical = sign * multiply_add(raw, signal.scale, signal.offset)
    values[signal.slot] = (physical - signal.bias) * signal.inverse_gain
    return True


@kernel
def tapped(signal: Signal, data: Bytes) -> float:
    """The value, even if it is a fault code."""
    bits = read(signal, data)
    raw = float((bits ^ signal.top_bit) - signal.top_bit)
    if signal.is_float:
        raw = float32_from(bits) if signal.width == 32 else float64_from(bits)
    return quotient(multiply_add(raw, signal.scale, signal.offset), signal.gain)


@kernel
def shows(page: Page, data: Bytes) -> bool:
    for selector in page.selectors:  # noqa: SIM110 (numba has no generator expressions)
        if read(selector, data) != selector.value:
            return False
    return True


@kernel
def checksum_of(checksum: Checksum, data: Bytes) -> int:
    """What the checksum's fields should hold. Their present contents make no difference."""
    if checksum.method == BY_FUNCTION:
        return call_c(checksum.function, (data,)) & checksum.mask
    xored = summed = checksum.start
    for first in range(0, len(checksum.terms) >> 8, 8):
        word = load_word(data, first)
        for byte in range(8):  # unrolled
            term = int(checksum.terms[(first + byte) << 8 | (word >> 8 * byte) & 0xFF])
            xored ^= term
            summed += term
    return ((summed if checksum.method == BY_SUM else xored) ^ checksum.final_xor) & checksum.mask
