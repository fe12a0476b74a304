"""Bytes eight at a time, the bits of a float, and arithmetic that rounds as Python does."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import signature
from numba.extending import lower_builtin

from hil.jit.bounds import check_index
from hil.jit.compiler import Function, declare
from hil.jit.pointers import TableType
from hil.jit.storage import WORD
from hil.jit.structs import Table

_INT, _FLOAT, _BYTES = types.int64, types.float64, TableType(types.uint8)
_I64, _I32 = ir.IntType(64), ir.IntType(32)
_UNFUSED = ["nsz"]  # numba adds its own fastmath flags to an instruction that has none


def _compiled_as(emit: Callable[..., Any], result: Any, *operands: Any) -> Callable[[Function], Function]:
    """`emit` takes an LLVM builder and the operands."""

    def register(function: Function) -> Function:
        declare(function, lambda _given: signature(result, *operands))
        lower_builtin(function, *operands)(lambda _context, builder, _call, values: emit(builder, *values))
        return function

    return register


def _word_pointer(builder: Any, data: Any, byte: Any) -> Any:
    for index in (byte, builder.add(byte, _I64(WORD - 1))):
        check_index(builder, index, builder.extract_value(data, 1), _BYTES.name)
    return builder.bitcast(builder.gep(builder.extract_value(data, 0), [byte]), _I64.as_pointer())


def _store(builder: Any, data: Any, byte: Any, word: Any) -> None:
    builder.store(word, _word_pointer(builder, data, byte), align=1)


@_compiled_as(lambda b, data, byte: b.load(_word_pointer(b, data, byte), align=1), _INT, _BYTES, _INT)
def load_word(data: Table[np.uint8], byte: int) -> int:
    """The eight bytes from `byte` on, little-endian."""
    return struct.unpack_from("<q", data.array.data, byte)[0]


@_compiled_as(_store, types.none, _BYTES, _INT, _INT)
def store_word(data: Table[np.uint8], byte: int, word: int) -> None:
    struct.pack_into("<Q", data.array.data, byte, word % 2**64)


@_compiled_as(ir.IRBuilder.bswap, _INT, _INT)
def swap_bytes(word: int) -> int:
    return int.from_bytes((word % 2**64).to_bytes(8, "big"), "little", signed=True)


@_compiled_as(lambda b, x: b.zext(b.bitcast(b.fptrunc(x, ir.FloatType()), _I32), _I64), _INT, _FLOAT)
def float32_bits(x: float) -> int:
    return struct.unpack("I", struct.pack("f", x))[0]


@_compiled_as(
    lambda b, x: b.fpext(b.bitcast(b.trunc(x, _I32), ir.FloatType()), ir.DoubleType()), _FLOAT, _INT
)
def float32_from(bits: int) -> float:
    return struct.unpack("f", struct.pack("I", bits))[0]


@_compiled_as(lambda b, x: b.bitcast(x, _I64), _INT, _FLOAT)
def float64_bits(x: float) -> int:
    return struct.unpack("q", struct.pack("d", x))[0]


@_compiled_as(lambda b, x: b.bitcast(x, ir.DoubleType()), _FLOAT, _INT)
def float64_from(bits: int) -> float:
    return struct.unpack("d", struct.pack("q", bits))[0]


def _multiply_add(builder: Any, x: Any, y: Any, z: Any) -> Any:
    return builder.fadd(builder.fmul(x, y, flags=_UNFUSED), z, flags=_UNFUSED)


@_compiled_as(_multiply_add, _FLOAT, _FLOAT, _FLOAT, _FLOAT)
def multiply_add(x: float, y: float, z: float) -> float:
    """Rounded twice, never fused."""
    return x * y + z


@_compiled_as(lambda b, x, y: b.fdiv(x, y, flags=_UNFUSED), _FLOAT, _FLOAT, _FLOAT)
def quotient(x: float, y: float) -> float:
    """Never a multiplication by the reciprocal."""
    return x / y
