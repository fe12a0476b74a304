"""atan, sin, cos and exp on lanes: exact in Python, polynomials within MAX_ERROR when compiled."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import overload
from numpy.polynomial import Chebyshev, Polynomial

from hil.jit.compiler import INLINED
from hil.jit.storage import WIDTH, Lanes
from hil.jit.vectors import FLAGS, LANES, VECTOR, any_lane, clamp, copysign, floor, minimum, primitive, where

MAX_ERROR = 2e-7  # absolute; relative for exp


def atan(x: Lanes) -> Lanes:
    return np.arctan(x)


def sin(x: Lanes) -> Lanes:
    return np.sin(x)


def cos(x: Lanes) -> Lanes:
    return np.cos(x)


def exp(x: Lanes) -> Lanes:
    """Within the bound for |x| <= 16, and constant beyond when compiled."""
    return np.exp(x)


def _fitted(
    exact: Callable[[Lanes], Lanes], degree: int, low: float, high: float
) -> Callable[[Lanes], Lanes]:
    """A near-minimax polynomial, compiled in Estrin's form because a step waits on latency."""
    fit = Chebyshev.interpolate(exact, degree, domain=[low, high]).convert(kind=Polynomial)

    def polynomial(x: Lanes) -> Lanes:
        return fit(x)

    def emit(builder: Any, power: Any) -> Any:
        terms = [ir.Constant(VECTOR, [float(coefficient)] * WIDTH) for coefficient in fit.coef]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            summed = [builder.fadd(a, builder.fmul(b, power, flags=FLAGS), flags=FLAGS) for a, b in pairs]
            terms = summed + terms[2 * len(summed) :]
            power = builder.fmul(power, power)
        return terms[0]

    primitive(polynomial, LANES, [LANES], emit)
    return polynomial


# The odd functions are x·p(x²), so that they are exactly odd and exactly 0 at 0.
_atan_over_x = _fitted(lambda square: np.arctan(np.sqrt(square)) / np.sqrt(square), 7, 0.0, 1.0)
_sin_over_turns = _fitted(lambda square: 2 * np.pi * np.sinc(2 * np.sqrt(square)), 4, 0.0, 1 / 16)
_exp_of_16th = _fitted(lambda x: np.exp(x / 16), 9, -16.0, 16.0)


def _compiled_as(function: Callable[[Lanes], Lanes]) -> Callable[[Callable[..., Any]], None]:
    def register(implementation: Callable[..., Any]) -> None:
        overload(function, jit_options=INLINED, strict=False)(lambda x: implementation)

    return register


@_compiled_as(atan)
def _atan(x: Lanes) -> Lanes:
    size = abs(x)
    if not any_lane(size > 1.0):
        return x * _atan_over_x(x * x)
    reduced = minimum(size, 1.0 / size)
    angle = reduced * _atan_over_x(reduced * reduced)
    return copysign(where(size > 1.0, math.pi / 2 - angle, angle), x)


@_compiled_as(sin)
def _sin(x: Lanes) -> Lanes:
    turns = x * (0.5 / math.pi)
    turns = turns - floor(turns + 0.5)
    folded = minimum(abs(turns), 0.5 - abs(turns))
    return copysign(folded, turns) * _sin_over_turns(folded * folded)


@_compiled_as(cos)
def _cos(x: Lanes) -> Lanes:
    turns = abs(x) * (0.5 / math.pi)
    folded = 0.25 - abs(turns - floor(turns + 0.5))
    return folded * _sin_over_turns(folded * folded)


@_compiled_as(exp)
def _exp(x: Lanes) -> Lanes:
    power = _exp_of_16th(clamp(x, -16.0, 16.0))
    for _ in range(4):
        power = power * power
    return power
