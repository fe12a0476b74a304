"""What compiled code is written with: kernels, structs with named fields, and one vector lane for each wheel.

A kernel is also ordinary Python. Called from Python it runs on NumPy with exact mathematical functions,
which is how tests bound the error of the compiled ones.
"""

from hil.jit.compiler import c_function, entry, kernel
from hil.jit.functions import atan, cos, exp, sin
from hil.jit.lanes import (
    Lanes,
    Mask,
    any_lane,
    clamp,
    copysign,
    floor,
    lanes,
    maximum,
    minimum,
    splat,
    sqrt,
    total,
    where,
)
from hil.jit.pointers import call_c
from hil.jit.structs import Struct, Table

__all__ = [
    "Lanes",
    "Mask",
    "Struct",
    "Table",
    "any_lane",
    "atan",
    "c_function",
    "call_c",
    "clamp",
    "copysign",
    "cos",
    "entry",
    "exp",
    "floor",
    "kernel",
    "lanes",
    "maximum",
    "minimum",
    "sin",
    "splat",
    "sqrt",
    "total",
    "where",
]
