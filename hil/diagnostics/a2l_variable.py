"""One number in an ECU's memory, as a CHARACTERISTIC or a MEASUREMENT of an A2L file describes it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from string import digits
from typing import Any, NamedTuple

import numpy as np

from hil.diagnostics.a2l_blocks import Block
from hil.errors import InputError

_TYPES = {
    **{"UBYTE": "u1", "UWORD": "u2", "ULONG": "u4", "A_UINT64": "u8", "FLOAT32_IEEE": "f4"},
    **{"SBYTE": "i1", "SWORD": "i2", "SLONG": "i4", "A_INT64": "i8", "FLOAT64_IEEE": "f8"},
}
_BYTE_ORDERS = {"MSB_LAST": "<", "MSB_FIRST": ">"}
_UNSUPPORTED = ("VIRTUAL", "VIRTUAL_CHARACTERISTIC", "DEPENDENT_CHARACTERISTIC", "BIT_OPERATION")

Definitions = Mapping[str, Mapping[str, Block]]  # by kind, then by name


class Conversion(NamedTuple):
    """raw = (b·physical + c) / (e·physical + f), with the letters of RAT_FUNC."""

    b: float = 1.0
    c: float = 0.0
    e: float = 0.0
    f: float = 1.0
    unit: str = ""
    value_names: tuple[tuple[float, str], ...] = ()

    def raw(self, physical: float) -> float:
        return _quotient(self.b * physical + self.c, self.e * physical + self.f)

    def physical(self, raw: float) -> float:
        return _quotient(self.f * raw - self.c, self.b - self.e * raw)


@dataclass(frozen=True)
class EcuVariable:
    name: str
    meaning: str
    address: int
    extension: int
    dtype: np.dtype[Any]
    mask: int  # the bits that are its own
    conversion: Conversion
    low: float
    high: float

    @property
    def size(self) -> int:
        return self.dtype.itemsize

    @property
    def is_masked(self) -> bool:
        return self.mask.bit_count() < 8 * self.size

    def decoded(self, content: bytes) -> float:
        """A float32 gives its shortest decimal, so that 0.11 stays 0.11."""
        return self.conversion.physical(float(str(np.frombuffer(content, self.dtype)[0])))

    def encoded(self, value: float) -> bytes:
        """The nearest that the ECU can hold within the limits."""
        if not self.low <= value <= self.high:
            raise InputError(f"the A2L file allows {self.low:g} to {self.high:g}, and not {value:g}.")
        raw, is_float = self.conversion.raw(value), self.dtype.kind == "f"
        holds = np.finfo(self.dtype) if is_float else np.iinfo(self.dtype)
        if float(holds.min) - 0.5 < raw < float(holds.max) + 0.5:
            if is_float:
                near = self.dtype.type(raw)
                around = [near, np.nextafter(near, holds.min), np.nextafter(near, holds.max)]
            else:
                around = sorted({math.floor(raw), math.ceil(raw)}, key=lambda whole: abs(whole - raw))
            slack = 1e-12 * abs(value)  # 3 steps of 0.1 are a little more than 0.3
            for content in (np.array(n, self.dtype).tobytes() for n in around if holds.min <= n <= holds.max):
                if self.low - slack <= self.decoded(content) <= self.high + slack:
                    return content
        raise InputError(f"{value:g} does not fit its type in the A2L file, {self.dtype.name}.")


def read_characteristic(name: str, block: Block, definitions: Definitions, byte_order: str) -> EcuVariable:
    if block.word(2) != "VALUE":
        raise unsupported(f"a {block.word(2)}")
    layout = _defined(block, 4, "RECORD_LAYOUT", definitions)
    keywords = [word for word in layout.words[1:] if not word.startswith(("ALIGNMENT_", "STATIC_", *digits))]
    if layout.word("FNC_VALUES", 3) != "DIRECT" or keywords[4:]:  # then it holds more than the value
        raise unsupported(f"the record layout {layout.name}")
    variable = _variable(name, block, block.whole(3), layout.word("FNC_VALUES", 1), definitions, byte_order)
    if variable.is_masked:
        raise unsupported("a BIT_MASK on a parameter")
    if block.has("READ_ONLY"):
        raise InputError("the A2L file marks it READ_ONLY.")
    return variable


def read_measurement(name: str, block: Block, definitions: Definitions, byte_order: str) -> EcuVariable:
    if not block.has("ECU_ADDRESS"):
        raise unsupported("a measurement without an ECU_ADDRESS")
    variable = _variable(name, block, block.whole("ECU_ADDRESS"), block.word(2), definitions, byte_order)
    if variable.conversion.e:
        raise unsupported("a measurement whose conversion is not linear")
    if "0" in f"{variable.mask:b}".strip("0") or (variable.is_masked and variable.dtype.kind == "f"):
        raise unsupported(f"the BIT_MASK {variable.mask:#x}")
    return variable


def unsupported(what: str) -> InputError:
    return InputError(f"hil does not support {what}.")


def _variable(
    name: str, block: Block, address: int, data_type: str, definitions: Definitions, byte_order: str
) -> EcuVariable:
    is_parameter = block.kind == "CHARACTERISTIC"
    for keyword in filter(block.has, _UNSUPPORTED):
        raise unsupported(keyword)
    if block.has("ADDRESS_TYPE") and block.word("ADDRESS_TYPE") != "DIRECT":
        raise unsupported("a pointer")
    for keyword in filter(block.has, ("ARRAY_SIZE", "MATRIX_DIM")):
        sizes = " ".join(block.words[block.words.index(keyword) + 1 :]).replace("0x", "").split()
        if next((size for size in sizes if size.lstrip("0") != "1"), "x")[0].isdigit():
            raise unsupported("an array")
    byte_order = block.word("BYTE_ORDER") if block.has("BYTE_ORDER") else byte_order
    for word, known in ((data_type, _TYPES), (byte_order, _BYTE_ORDERS)):
        if word not in known:
            raise unsupported(f"{word:.40}")
    dtype = np.dtype(_BYTE_ORDERS[byte_order] + _TYPES[data_type])
    every_bit = (1 << 8 * dtype.itemsize) - 1
    low, high = (block.number(place + is_parameter) for place in (6, 7))
    if is_parameter and low > high:
        raise block.damaged(f"{block.name} has a lower limit above its upper limit")
    return EcuVariable(
        name=name,
        meaning=block.text(1),
        address=address,
        extension=block.whole("ECU_ADDRESS_EXTENSION", 0, bits=8),
        dtype=dtype,
        mask=block.whole("BIT_MASK", 0, bits=64) & every_bit or every_bit,
        conversion=_conversion(block, 6 if is_parameter else 3, definitions),
        low=low,
        high=high,
    )


def _conversion(block: Block, place: int, definitions: Definitions) -> Conversion:
    own = {"unit": block.text("PHYS_UNIT")} if block.has("PHYS_UNIT") else {}
    if block.word(place) == "NO_COMPU_METHOD":
        return Conversion(unit=own.get("unit", ""))
    method = _defined(block, place, "COMPU_METHOD", definitions)
    conversion = Conversion(unit=own.get("unit", method.text(4)))
    match method.word(2):
        case "IDENTICAL":
            pass
        case "LINEAR":
            scale, offset = (method.number("COEFFS_LINEAR", n) for n in range(2))
            conversion = conversion._replace(c=-offset, f=scale)
        case "RAT_FUNC":
            a, b, c, d, e, f = (method.number("COEFFS", n) for n in range(6))
            if a or d:
                raise unsupported(f"the conversion {method.name}, which is quadratic")
            conversion = conversion._replace(b=b, c=c, e=e, f=f)
        case "TAB_VERB":
            if table := definitions["COMPU_VTAB"].get(method.word("COMPU_TAB_REF")):
                rows = range(4, 4 + 2 * table.whole(3), 2)
                names = tuple((table.number(row), table.text(row + 1)) for row in rows)
                conversion = conversion._replace(value_names=names)
        case kind:
            raise unsupported(f"the conversion {method.name}, of the kind {kind:.40}")
    if not 0 < abs(conversion.b * conversion.f - conversion.c * conversion.e) < math.inf:
        raise method.damaged(f"{method.name} gives the same for every value")
    return conversion


def _defined(block: Block, place: int, kind: str, definitions: Definitions) -> Block:
    if (name := block.word(place)) not in definitions[kind]:
        raise block.damaged(f"{block.name} names the {kind} {name:.60}, which the file lacks")
    return definitions[kind][name]


def _quotient(above: float, below: float) -> float:
    return above / below if below else math.inf
