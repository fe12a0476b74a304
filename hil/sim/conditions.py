"""A condition such as "Cabin.Gear == 'D' and speed_mps > 5", in the tick and over a record alike.

It is true, false, or unknown where it depends on a channel that has no value.
"""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any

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
    UNLESS,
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
        channels = {n: find(term) for n, term in enumerate(terms) if isinstance(term, str)}
        numbers = [find(t.channel).number(t.text) if isinstance(t, ValueName) else t for t in terms]
        for channel in (channels[n] for n in flags if channels[n].kind != Kind.FLAG):
            raise InputError(f"{channel.name} is not a flag. Compare it with a value.")
        amounts = set(flags)  # the channels whose fault codes must not count as numbers
        for code, left, right, _ in operations:
            for n, other in ((left, right), (right, left)):
                is_with_a_number = code <= EQUAL and isinstance(number := numbers[other], int | float)
                if n in channels and is_with_a_number:
                    numbers[other] = _comparable(channels[n], number, code)  # type: ignore[arg-type]
                if not (is_with_a_number and code == EQUAL):
                    amounts.add(n)
    registers = [number if isinstance(number, int | float) else 0.0 for number in numbers]
    places = [channels[n].column if n in channels else ~n for n in range(len(terms))]
    program = []
    for n in amounts & channels.keys():
        for value in channels[n].fault_values:
            program.append(Operation(code=UNLESS, left=places[n], right=~len(registers), register=n))
            registers.append(value)
            places[n] = ~n
    program += [
        Operation(code=code, left=places[a], right=places[b], register=n) for code, a, b, n in operations
    ]
    return Condition(operations=Table.of(Operation, program), registers=Table.of(float, registers))


def _comparable(channel: Channel, number: float, code: int) -> float:
    low, high = channel.fits or (-math.inf, math.inf)
    if code == EQUAL and not low <= number <= high:
        raise InputError(f"{number:g} does not fit {channel.name}, whose bits hold {low:g} to {high:g}.")
    return channel.number(number)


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
    if code == UNLESS:
        return math.nan if left == right else left
    result = _calculate(code, left, right)
    decimal = quotient(np.rint(result * 1e9), 1e9)  # so that 13.8 - 13.5 <= 0.3 holds
    size = abs(left) + abs(right) if code in (ADD, SUBTRACT) else abs(result)
    return decimal if abs(decimal - result) < ROUNDING * size and decimal != 0.0 else result


@kernel
def _calculate(code: int, left: float, right: float) -> float:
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
    values: Table[float]
    samples: Table[float]  # one channel after the other
    truths: Table[np.int8]


@entry
def _evaluate(stretch: _Stretch, rows: int) -> None:
    for row in range(rows):
        for index in range(len(stretch.columns)):
            stretch.values[stretch.columns[index]] = stretch.samples[index * len(stretch.truths) + row]
        truth = _truth(stretch.condition, stretch.values)
        stretch.truths[row] = np.int8(UNKNOWN if math.isnan(truth) else int(truth))


class Evaluator:
    """A condition for Python to evaluate, on up to `rows` rows at a time."""

    def __init__(self, text: str, find: Find, rows: int) -> None:
        condition = build_condition(text, find)
        self.text = text
        self.channels = list({channel.name: channel for channel in map(find, parse(text).names)}.values())
        columns = [channel.column for channel in self.channels]
        self._samples, self._truths = np.zeros((len(columns), rows)), np.zeros(rows, np.int8)
        self._stretch = _Stretch(
            condition=condition,
            columns=Table.of(int, columns),
            values=Table(float, max(columns) + 1),
            samples=Table(float, self._samples),
            truths=Table(np.int8, self._truths),
        )

    def __call__(self, samples: Mapping[str, Any], rows: int) -> NDArray[np.int8]:
        """TRUE, FALSE or UNKNOWN for each row. A channel may have one number for all of them, or None."""
        for place, channel in zip(self._samples, self.channels, strict=True):
            place[:rows] = samples[channel.name]
        _evaluate(self._stretch, rows)
        return self._truths[:rows].copy()
