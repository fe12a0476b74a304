"""A loaded controller of any kind: its declarations, and a way to start its step function."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hil.ecu.interface import CODING, Parameter
from hil.errors import InputError
from hil.settings import suggest

MAX_PERIOD_MS = 1000
MAX_MEASUREMENTS = 500
MAX_STATE_BYTES = 100_000_000


class Memory(NamedTuple):
    """The four arguments of one node's step function, as bytes."""

    inputs: NDArray[np.uint8]
    outputs: NDArray[np.uint8]
    parameters: NDArray[np.uint8]
    state: NDArray[np.uint8]


class Started(NamedTuple):
    function: Any  # a ctypes pointer to the step function, which must outlive the node
    address: int
    explain: Callable[[int], str]  # what a non-zero status means
    context: int = 0  # a fifth argument


class Measurement(NamedTuple):
    """A number in a controller's memory that a run records."""

    offset: int
    dtype: np.dtype[Any]
    unit: str


class FurtherSignals(NamedTuple):
    """What a controller has beyond the bench's quantities. Signals are named as MESSAGE.SIGNAL."""

    reads: Sequence[str] = ()
    writes: Sequence[str] = ()
    measurements: Mapping[str, Measurement] = {}
    are_ports: bool = False  # as of an FMU: outputs are measured, and written only if they name a message
    units: Mapping[str, str] = {}  # of signals, where it states them


def returned(status: int) -> str:
    return f"returned status {status}"


@dataclass(frozen=True, eq=False)
class Controller:
    name: str
    files: tuple[Path, ...]  # what to hash, and to ship to a worker
    declared: Mapping[str, Parameter]  # in the order of the parameters record, variant coding included
    state: np.dtype[Any]
    period_ticks: int
    start: Callable[[Memory], Started] = field(repr=False)
    needs: Callable[[Mapping[str, float]], str | None] | None = None  # what it misses in a variant coding
    further: FurtherSignals = field(default_factory=FurtherSignals)

    def __post_init__(self) -> None:
        if not isinstance(self.period_ticks, int) or not 1 <= self.period_ticks <= MAX_PERIOD_MS:
            raise InputError(f"{self.name}: the period must be a whole number from 1 to {MAX_PERIOD_MS} ms.")
        if self.state.hasobject or self.state.itemsize > MAX_STATE_BYTES:
            raise InputError(f"{self.name}: the state must be numbers, {MAX_STATE_BYTES / 1e6:g} MB at most.")
        self._check_measurements()
        for name, (default, low, high, _) in self.parameters.items():
            if not (all(map(_is_number, (default, low, high))) and low <= default <= high):
                raise InputError(
                    f"{self.name}: parameter {name} has default {default!r} and bounds {low!r} to {high!r}. "
                    "Give finite numbers with low <= default <= high."
                )

    def _check_measurements(self) -> None:
        if len(self.further.measurements) > MAX_MEASUREMENTS:
            raise InputError(f"{self.name}: it has more than the limit of {MAX_MEASUREMENTS} measurements.")
        for name, (offset, dtype, _) in self.further.measurements.items():
            is_number = dtype.kind in "biu" or dtype in (np.float32, np.float64)
            is_inside = self.further.are_ports or offset + dtype.itemsize <= self.state.itemsize
            if not (name.isidentifier() and is_number and is_inside):
                raise InputError(
                    f"{self.name}: measurement {name!r} must be one number in the state, "
                    "under a name of letters, digits and _."
                )

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Those that a user can set and tune."""
        return {name: parameter for name, parameter in self.declared.items() if name not in CODING}

    @cached_property
    def parameters_dtype(self) -> np.dtype[Any]:
        return parameters_dtype(self.declared)

    def check(self, overrides: Mapping[str, float], source: object = None) -> None:
        """Refuses an override that is unknown or out of bounds."""
        for name, value in overrides.items():
            if name not in self.parameters:
                remedy = suggest(name, self.parameters) if self.parameters else "It declares none."
                raise InputError(f"{source or self.name}: the controller has no parameter {name}. {remedy}")
            _, low, high, _ = self.parameters[name]
            if not (_is_number(value) and low <= value <= high):
                raise InputError(
                    f"{source or self.name}: controller parameter {name} = {value!r}: "
                    f"it must be a number from {low:g} to {high:g}."
                )


def parameters_dtype(declared: Mapping[str, Parameter]) -> np.dtype[Any]:
    return np.dtype([(name, float) for name in declared or ["unused"]])


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)
