"""A condition such as "Cabin.Gear == 'D' and speed_mps > 5", in the tick and over a record alike.

It is true, false, or unknown where it depends on a channel that has no value.
"""

import math
from collections.abc import Callable, Mapping
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from hil.channels import Channel, known_channel
from hil.errors import InputError, located
from hil.jit import Struct, Table, entry, kernel
from hil.jit.words import quotient
from hil.quantities import Kind
from hil.sim.formula import (
    ADD,
    AND,
    AT_MOST,
    DIVIDE,
    EQUAL,
    LESS,
    MULTIPLY,
    OR,
    REMAINDER,
    SUBTRACT,
    ValueName,
    parse,
)

MAX_DURATION_S = 86_400
TRUE, FALSE, UNKNOWN = 1, 0, -1
ROUNDING = 1e-12  # relative: 0.1 + 0.2 == 0.3 holds


def _on_channels(text: str) -> str:
    for name in parse(text).names:
        known_channel(name)
    return text


Time = Annotated[float, Field(ge=0, le=MAX_DURATION_S)]
ConditionText = Annotated[str, AfterValidator(_on_channels)]
Find = Callable[[str], Channel]


class Operation(Struct):
    code: int
    left: int  # a column of the values or, as its complement, a register
    right: int
    register: int


class Condition(Struct):
    operations: Table[Operation]
    registers: Table[float]
    otherwise: float  # without any operation


def build_condition(text: str | None, find: Find, otherwise: bool = False) -> Condition:
    if text is None:
        return Condition(operations=Table(Operation, 0), registers=Table(float, 0), otherwise=otherwise)
    terms, operations, flags = parse(text)
    with located(text):
        for channel in map(find, flags):
            if channel.kind != Kind.FLAG:
                raise InputError(f"{channel.name} is no flag. Compare it with a value.")
        places = [find(term).column if isinstance(term, str) else ~n for n, term in enumerate(terms)]
        numbers = [find(t.channel).number(t.text) if isinstance(t, ValueName) else t for t in terms]
    return Condition(
        operations=Table.of(
            Operation,
            [
                Operation(code=code, left=places[a], right=places[b], register=n)
                for code, a, b, n in operations
            ],
        ),
        registers=Table.of(float, [0.0 if isinstance(number, str | None) else number for number in numbers]),
    )


@kernel
def holds(condition: Condition, values: Table[float]) -> bool:
    return _truth(condition, values) == 1.0


@kernel
def _truth(condition: Condition, values: Table[float]) -> float:
    """1, 0 or NaN."""
    result, registers = condition.otherwise, condition.registers
    for operation in condition.operations:
        left = values[operation.left] if operation.left >= 0 else registers[~operation.left]
        right = values[operation.right] if operation.right >= 0 else registers[~operation.right]
        code = operation.code
        result = _compare(code, left, right) if code <= EQUAL else _combine(code, left, right)
        registers[operation.register] = result
    return result


@kernel
def _compare(code: int, left: float, right: float) -> float:
    if math.isnan(left) or math.isnan(right):
        return math.nan
    if code == LESS:
        return 1.0 if left < right else 0.0
    if code == AT_MOST:
        return 1.0 if left <= right else 0.0
    return 1.0 if left == right or abs(left - right) < ROUNDING * abs(left) else 0.0


@kernel
def _combine(code: int, left: float, right: float) -> float:
    if code == AND:
        return 0.0 if left == 0.0 or right == 0.0 else left * right
    if code == OR:
        return 1.0 if left == 1.0 or right == 1.0 else left + right
    if code == ADD:
        return left + right
    if code == SUBTRACT:
        return left - right
    if code == MULTIPLY:
        return left * right
    if code == DIVIDE:
        return quotient(left, right)
    return left % right if code == REMAINDER else abs(left)


class _Stretch(Struct):
    condition: Condition
    columns: Table[int]
    samples: Table[float]  # one channel after the other
    values: Table[float]
    truths: Table[np.int8]


@entry
def _evaluate(stretch: _Stretch) -> None:
    rows = len(stretch.truths)
    for row in range(rows):
        for index in range(len(stretch.columns)):
            stretch.values[stretch.columns[index]] = stretch.samples[index * rows + row]
        truth = _truth(stretch.condition, stretch.values)
        stretch.truths[row] = np.int8(UNKNOWN if math.isnan(truth) else int(truth))


def truths(condition: Condition, samples: Mapping[int, NDArray[np.float64]]) -> NDArray[np.int8]:
    """TRUE, FALSE or UNKNOWN for each row. `samples` has the rows of each column that the condition reads."""
    block = np.array(list(samples.values()), float)
    found = np.zeros(block.shape[1], np.int8)
    _evaluate(
        _Stretch(
            condition=condition,
            columns=Table(int, np.array(list(samples), np.int64)),
            samples=Table(float, block),
            values=Table(float, max(samples) + 1),
            truths=Table(np.int8, found),
        )
    )
    return found
