"""One step of an FMU, compiled: the tick calls the FMU's C functions with no Python in between.

FMI 3 only appends arguments to those of FMI 2, and a C function ignores a surplus, so one call serves both.
"""

import functools
import math
from typing import Annotated, Any

import numba
import numpy as np

from hil.jit import Struct, Table, c_function, call_c, kernel

WARNING, DISCARD, ERROR, FATAL, PENDING, ASKED_TO_END = range(1, 7)  # FMI's statuses, and one of ours
SETTING, STEPPING, GETTING = range(1, 4)


class Transfer(Struct):
    """One variable of the FMU: a number, or an array of four."""

    function: int  # its getter or setter
    reference: Annotated[Table[np.uint32], 1]
    first: int  # its place among the controller's inputs or outputs
    count: int
    factor: float  # how many of its unit make one of the bench's
    is_float: bool
    size: int  # in bytes
    low: float  # the range of an integer or a Boolean
    high: float


class Exchange(Struct):
    instance: int
    do_step: int
    step_s: float
    steps_per_period: int
    steps: int
    inputs: Table[Transfer]
    outputs: Table[Transfer]
    doubles: Table[float]  # three views of the values that are being passed
    singles: Table[np.float32]
    raw: Table[np.uint8]
    terminate: Annotated[Table[np.uint8], 1]
    unused: Annotated[Table[float], 1]
    doing: int  # stays set after a failure
    status: int


def _step(inputs: Any, outputs: Any, _parameters: Any, fmu: Exchange) -> int:
    fmu.status = FATAL  # unless it comes back
    fmu.status = _exchange(inputs, outputs, fmu)
    return fmu.status


@kernel
def _exchange(inputs: Any, outputs: Any, fmu: Exchange) -> int:
    fmu.doing = SETTING
    for link in fmu.inputs:
        for index in range(link.count):
            _write(fmu, link, index, inputs[link.first + index] * link.factor)
        status = _transfer(fmu, link)
        if status > WARNING:
            return status

    fmu.doing = STEPPING
    for _ in range(fmu.steps_per_period):
        time_s, unused = fmu.steps * fmu.step_s, fmu.unused
        status = call_c(
            fmu.do_step, (fmu.instance, time_s, fmu.step_s, 1, unused, fmu.terminate, unused, unused)
        )
        if status > WARNING:
            return status
        if fmu.terminate[0]:
            return ASKED_TO_END
        fmu.steps += 1

    fmu.doing = GETTING
    for link in fmu.outputs:
        status = _transfer(fmu, link)
        if status > WARNING:
            return status
        for index in range(link.count):
            outputs[link.first + index] = _read(fmu, link, index) / link.factor
    fmu.doing = 0
    return 0


@kernel
def _transfer(fmu: Exchange, link: Transfer) -> int:
    return call_c(link.function, (fmu.instance, link.reference, 1, fmu.raw, link.count))


@kernel
def _write(fmu: Exchange, link: Transfer, index: int, value: float) -> None:
    if not link.is_float:
        whole = math.floor(min(max(value, link.low), link.high) + 0.5)
        for byte in range(link.size):  # little-endian
            fmu.raw[index * link.size + byte] = np.uint8(whole >> 8 * byte & 0xFF)
    elif link.size == 4:
        fmu.singles[index] = np.float32(value)
    else:
        fmu.doubles[index] = value


@kernel
def _read(fmu: Exchange, link: Transfer, index: int) -> float:
    if link.is_float:
        return float(fmu.singles[index]) if link.size == 4 else fmu.doubles[index]
    whole, spare_bits = 0, 64 - 8 * link.size
    for byte in range(link.size):
        whole |= int(np.int64(fmu.raw[index * link.size + byte])) << 8 * byte
    return float(whole << spare_bits >> spare_bits if link.low < 0 else whole)


@functools.cache
def compiled_step() -> Any:
    numbers = numba.types.CPointer(numba.float64)
    return c_function(_step, numba.int32(numbers, numbers, numbers, Exchange._numba_type_), cached_as=_step)
