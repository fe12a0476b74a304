"""A hint about which way a branch goes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import signature
from numba.extending import lower_builtin

from hil.jit.compiler import declare


def unlikely(condition: bool) -> bool:
    """The compiler then keeps the registers and the straight path for the other case."""
    return condition


declare(unlikely, lambda _given: signature(types.boolean, types.boolean))


@lower_builtin(unlikely, types.boolean)
def _expect_false(_context: Any, builder: Any, _call: Any, values: Any) -> Any:
    flag = values[0].type
    expect = builder.module.declare_intrinsic("llvm.expect", [flag], ir.FunctionType(flag, [flag, flag]))
    return builder.call(expect, [values[0], flag(0)])
