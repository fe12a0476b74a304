"""Four numbers, one for each wheel, that compiled code holds in vector registers.

Lanes are values: they can be indexed but not changed in place. A scalar operand applies to every lane.
"""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import signature
from numba.extending import lower_builtin, lower_cast, models, register_model

from hil.jit.bounds import check_index
from hil.jit.compiler import OPTIONS, declare, kernel
from hil.jit.storage import WIDTH, Lanes, Mask

VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
FLAGS = sorted(OPTIONS["fastmath"])


def lanes(fl: float, fr: float, rl: float, rr: float) -> Lanes:
    return np.array([fl, fr, rl, rr], dtype=np.float64)


def splat(value: float) -> Lanes:
    return np.full(WIDTH, value, dtype=np.float64)


def where(mask: Mask, chosen: Lanes | float, otherwise: Lanes | float) -> Lanes:
    return np.where(mask, chosen, otherwise)


def minimum(a: Lanes | float, b: Lanes | float) -> Lanes:
    return np.fmin(a, b)


def maximum(a: Lanes | float, b: Lanes | float) -> Lanes:
    return np.fmax(a, b)


def copysign(magnitude: Lanes | float, sign: Lanes) -> Lanes:
    return np.copysign(magnitude, sign)


def sqrt(x: Lanes) -> Lanes:
    return np.sqrt(x)


def floor(x: Lanes) -> Lanes:
    return np.floor(x)


def any_lane(mask: Mask) -> bool:
    return bool(np.any(mask))


@kernel
def clamp(x: Lanes, low: Lanes | float, high: Lanes | float) -> Lanes:
    return minimum(maximum(x, low), high)


@kernel
def total(x: Lanes) -> float:
    """Summed axle by axle, so that a mirrored car rounds the same way."""
    return (x[0] + x[1]) + (x[2] + x[3])


class VectorType(types.Type):
    """numba's view of lanes and of masks."""


LANES, MASK = VectorType("Lanes"), VectorType("Mask")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, VECTOR if vector == LANES else ir.VectorType(ir.IntType(1), WIDTH))


def _pack(builder: Any, *scalars: Any) -> Any:
    vector = ir.Constant(VECTOR, ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, cgutils.int32_t(lane))
    return vector


@lower_cast(types.Number, LANES)
def _broadcast(context: Any, builder: Any, scalar_type: Any, _: Any, scalar: Any) -> Any:
    return _pack(builder, *[context.cast(builder, scalar, scalar_type, types.float64)] * WIDTH)


def primitive(
    function: Callable[..., Any], result: Any, operands: list[Any], emit: Callable[..., Any]
) -> None:
    """Teaches numba a function on lanes. `emit` takes an LLVM builder and the operands."""
    scalars_only = not {LANES, MASK} & set(operands)

    def typer(given: Any) -> Any:
        fits = len(given) == len(operands) and all(
            got == wanted or (wanted != MASK and isinstance(got, types.Number))
            for got, wanted in zip(given, operands, strict=True)
        )
        ours = scalars_only or any(isinstance(got, VectorType) for got in given)
        return signature(result, *map(types.unliteral, given)) if fits and ours else None

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        casts = zip(values, call.args, operands, strict=True)
        return emit(builder, *(context.cast(builder, *cast) for cast in casts))

    declare(function, typer)
    choices = [[LANES, types.Number] if o == LANES else [o if o == MASK else types.Number] for o in operands]
    for given in itertools.product(*choices):
        if scalars_only or {LANES, MASK} & set(given):
            lower_builtin(function, *given)(lower)


def llvm(name: str, builder: Any, *operands: Any) -> Any:
    function_type = ir.FunctionType(VECTOR, [VECTOR] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, operands)


def _arithmetic(instruction: str, builder: Any, *operands: Any) -> Any:
    return getattr(builder, instruction)(*operands, flags=FLAGS)


def _compare(relation: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.fcmp_ordered(relation, a, b)


def _lane(builder: Any, vector: Any, index: Any) -> Any:
    check_index(builder, index, index.type(WIDTH), LANES.name)
    return builder.extract_element(vector, index)


def _any(builder: Any, mask: Any) -> Any:
    return builder.icmp_unsigned("!=", builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _operator in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        primitive(_operator, LANES, [LANES, LANES], functools.partial(_arithmetic, _instruction))
for _name, _relation in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    primitive(getattr(operator, _name), MASK, [LANES, LANES], functools.partial(_compare, _relation))
primitive(operator.neg, LANES, [LANES], functools.partial(_arithmetic, "fneg"))
primitive(operator.and_, MASK, [MASK, MASK], ir.IRBuilder.and_)
primitive(operator.or_, MASK, [MASK, MASK], ir.IRBuilder.or_)
primitive(operator.getitem, types.float64, [LANES, types.int64], _lane)
primitive(abs, LANES, [LANES], functools.partial(llvm, "fabs"))
primitive(sqrt, LANES, [LANES], functools.partial(llvm, "sqrt"))
primitive(floor, LANES, [LANES], functools.partial(llvm, "floor"))
primitive(minimum, LANES, [LANES, LANES], functools.partial(llvm, "minnum"))
primitive(maximum, LANES, [LANES, LANES], functools.partial(llvm, "maxnum"))
primitive(copysign, LANES, [LANES, LANES], functools.partial(llvm, "copysign"))
primitive(where, LANES, [MASK, LANES, LANES], ir.IRBuilder.select)
primitive(any_lane, types.boolean, [MASK], _any)
primitive(lanes, LANES, [types.float64] * WIDTH, _pack)
primitive(splat, LANES, [types.float64], lambda builder, scalar: _pack(builder, *[scalar] * WIDTH))
