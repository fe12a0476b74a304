"""Controllers in Python: a numba function is compiled to C's calling convention, the rest is called back."""

import ctypes
import functools
import inspect
import numbers
import re
import traceback
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError
from numba.extending import is_jitted

from hil.ecu.controller import (
    Controller,
    FurtherSignals,
    Measurement,
    Memory,
    Started,
    parameters_dtype,
    returned,
)
from hil.ecu.interface import (
    DEFAULT_PERIOD_MS,
    INPUTS,
    OUTPUTS,
    Parameter,
    Record,
    inputs_dtype,
    outputs_dtype,
)
from hil.errors import InputError
from hil.jit import c_function, kernel
from hil.quantities import WHEELS
from hil.settings import suggest
from hil.units import split_unit

Records = tuple[np.dtype[Any], ...]  # of the step function's arguments
RAISED = -(2**31)  # the status of a step that raised an exception
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int32)  # its arguments are known beforehand, so none is converted
_HERE = Path(__file__).parent
_SIGNATURE = "step(inputs, outputs, parameters, state)"
# For each: an example, and the record whose names are taken.
_DECLARATIONS = {
    "READS": ('{"esc_off": "Cabin.EscOff"}', INPUTS),
    "WRITES": ('{"mode": "EcuStatus.Mode"}', OUTPUTS),
    "MEASUREMENTS": ('{"speed_mps": "m/s"}', np.dtype([])),
}


def from_object(
    source: Any,
    name: str = "",
    files: tuple[Path, ...] = (),
    built_in: bool = False,
    afresh: Callable[[], Any] | None = None,
) -> Controller:
    """From a module, a class or an instance that has `step`, or from a step function.

    `afresh` gives a new `source` for each run. Compiled code needs none, because it cannot change a global.
    """
    name = name or getattr(source, "__name__", type(source).__name__)
    owner = _owner(source, name)
    step = getattr(owner, "step", owner)
    # A bare function's declarations stand beside it, and a class may leave its own to the module.
    beside = getattr(getattr(step, "py_func", step), "__globals__", {})
    module = vars(source) if inspect.ismodule(source) else beside

    def declared(key: str, default: Any) -> Any:
        return getattr(owner, key, module.get(key, default))

    parameters = _parameters(declared("PARAMETERS", {}), name)
    reads, writes, units = (_texts(declared(key, {}), key, name) for key in _DECLARATIONS)
    state = _state(declared("STATE", None), (), name)
    attributes = [key for key in units if key not in (state.names or ())]  # of a class, which are copied
    if attributes and (is_jitted(step) or inspect.ismodule(owner) or step is owner):
        raise InputError(
            f"{name}: MEASUREMENTS has {attributes[0]}, which is not a field of STATE. Add it there."
        )
    state = _state(declared("STATE", None), attributes, name)
    records = inputs_dtype(list(reads)), outputs_dtype(list(writes)), parameters_dtype(parameters), state
    count = _argument_count(step, inspect.isclass(owner), name)
    if is_jitted(step):
        start = _compiled(step, count, records, name, built_in)
    else:
        start = functools.partial(_called_back, afresh, owner, count, records, attributes, name)
    period_ms = declared("PERIOD_MS", DEFAULT_PERIOD_MS)
    missing = declared("missing_signals", None)
    needs = functools.partial(_ask, missing, name) if missing else None
    further = FurtherSignals(tuple(reads.values()), tuple(writes.values()), _measurements(units, state))
    return Controller(name, files, parameters, state, period_ms, start, needs, further)


def _ask(missing_signals: Any, name: str, coding: Mapping[str, float]) -> Any:
    try:
        return missing_signals(coding)
    except Exception as error:
        raise InputError(f"{name}: missing_signals {raised(error)}. Correct that function.") from error


def _owner(source: Any, name: str) -> Any:
    if callable(getattr(source, "step", None)) or (callable(source) and not inspect.isclass(source)):
        return source
    members = vars(source).values() if inspect.ismodule(source) else ()
    classes = [
        c for c in members if inspect.isclass(c) and c.__module__ == source.__name__ and hasattr(c, "step")
    ]
    if len(classes) != 1:
        raise InputError(f"{name}: define a function {_SIGNATURE}, or exactly one class with that method.")
    return classes[0]


def _parameters(declared: Any, name: str) -> dict[str, Parameter]:
    if not isinstance(declared, Mapping):
        raise InputError(
            f"{name}: PARAMETERS must be a dict of name: Parameter(default, low, high, meaning)."
        )
    for key, entry in declared.items():
        if not (str(key).isidentifier() and isinstance(entry, tuple) and len(entry) in (3, 4)):
            raise InputError(
                f"{name}: PARAMETERS[{key!r}] must be Parameter(default, low, high, meaning), "
                "under a name that is a Python identifier."
            )
    return {key: Parameter(*entry) for key, entry in declared.items()}


def _texts(declared: Any, key: str, name: str) -> Mapping[str, str]:
    example, record = _DECLARATIONS[key]
    if not isinstance(declared, Mapping) or not all(
        str(field).isidentifier() and isinstance(text, str) for field, text in declared.items()
    ):
        raise InputError(f"{name}: {key} must be a dict such as {example}.")
    for field in declared:
        if field in (record.names or ()) or (record.names and hasattr(np.record, field)):
            raise InputError(f"{name}: {key} has {field}, which is taken. Choose another name.")
    return declared


def _measurements(units: Mapping[str, str], state: np.dtype[Any]) -> dict[str, Measurement]:
    """A field with a number for each wheel makes four: `limit_bar` gives `limit_fl_bar` and so on."""
    found, fields = {}, dict(state.fields or {})
    for field, unit in units.items():
        kind, offset = fields[field][:2]
        if kind.shape != (len(WHEELS),):
            found[field] = Measurement(offset, kind, unit)
            continue
        stem = split_unit(field)[0]
        for number, wheel in enumerate(WHEELS):
            place = offset + number * kind.base.itemsize
            found[f"{stem}_{wheel}{field.removeprefix(stem)}"] = Measurement(place, kind.base, unit)
    return found


def _state(declared: Any, attributes: Collection[str], name: str) -> np.dtype[Any]:
    try:
        fields = dict(declared or {"unused": float}) | dict.fromkeys(attributes, float)
        return np.dtype(list(fields.items()), align=True)
    except (TypeError, ValueError) as error:
        raise InputError(f'{name}: STATE must be a dict such as {{"speed_mps": float}}: {error}.') from error


def _argument_count(step: Any, unbound: bool, name: str) -> int:
    """A step function may leave out its last arguments."""
    signature = inspect.signature(getattr(step, "py_func", step))
    for count in (4, 3, 2):
        try:
            signature.bind(*range(count + unbound))
        except TypeError:
            continue
        return count
    raise InputError(f"{name}: step{signature} has the wrong arguments. Write {_SIGNATURE}.")


def _compiled(
    step: Any, count: int, records: Records, name: str, built_in: bool
) -> Callable[[Memory], Started]:
    if built_in:
        function = c_function(
            step.py_func, numba.int32(*map(numba.from_dtype, records)), cached_as=step.py_func
        )
        return functools.partial(_started, function, step, records, count)
    _compile_guarded(step, records, count, name)  # so that its errors show now
    return functools.partial(_start_guarded, step, records, count, name)  # this can be pickled for a worker


def _start_guarded(step: Any, records: Records, count: int, name: str, memory: Memory) -> Started:
    return _started(*_compile_guarded(step, records, count, name), records, count, memory)


def _started(function: Any, step: Any, records: Records, count: int, memory: Memory) -> Started:
    def explain(status: int) -> str:
        if status != RAISED:
            return returned(status)
        try:  # compiled code cannot hand over its exception, so the step is repeated from Python
            step(*_arguments(records, memory)[:count])
        except Exception as error:
            return raised(error)
        return "raised an exception"

    return Started(function, function.address, explain)


@kernel
def _or_zero(status: int | None) -> int:
    """numba drops the branch that cannot be typed only where an argument decides it."""
    if status is None:
        return 0
    return status


@functools.lru_cache(maxsize=32)
def _compile_guarded(step: Any, dtypes: Records, count: int, name: str) -> tuple[Any, Any]:
    records = tuple(map(numba.from_dtype, dtypes))
    checked = numba.jit(**{**step.targetoptions, "nopython": True, "boundscheck": True})(step.py_func)

    def guarded(inputs: Record, outputs: Record, parameters: Record, state: Record) -> int:
        try:
            status = checked(*(inputs, outputs, parameters, state)[:count])
        except Exception:
            return RAISED
        return _or_zero(status)

    try:
        checked.compile(records[:count])
        return c_function(guarded, numba.int32(*records)), checked
    except KeyError as error:
        remedy = suggest(str(error.args[0]), [field for record in records for field in record.fields])
        raise InputError(f"{name}: step uses a field {error} that its record lacks. {remedy}") from error
    except NumbaError as error:
        report = re.sub(r"Record\(.*\)", "Record", str(error)).partition("\nDuring:")[0].strip()
        raise InputError(
            f"{name}: numba cannot compile step. Correct it, or drop @njit.\n{report}"
        ) from error


def _called_back(
    afresh: Callable[[], Any] | None,
    owner: Any,
    count: int,
    records: Records,
    attributes: list[str],
    name: str,
    memory: Memory,
) -> Started:
    owner = _owner(afresh(), name) if afresh else owner
    try:
        instance: Any = owner() if inspect.isclass(owner) else owner
    except Exception as error:
        raise InputError(f"{name}: {owner.__name__}() {raised(error)}. Correct the class.") from error
    arguments = _arguments(records, memory)
    step, state = functools.partial(getattr(instance, "step", instance), *arguments[:count]), arguments[-1]
    errors: list[BaseException] = []

    def guarded() -> int:
        try:
            status = step()
            for attribute in attributes:
                if not isinstance(value := getattr(instance, attribute), numbers.Real | np.bool_):
                    raise TypeError(f"the measurement {attribute} must be one number, not {value!r:.60}")
                state[attribute] = value
            if status is None or (isinstance(status, numbers.Integral) and abs(int(status)) < 2**31):
                return int(status or 0)
            raise TypeError(f"step must set its outputs and return None or a status, not {status!r:.60}")
        except BaseException as error:
            errors.append(error)
            return RAISED

    def explain(status: int) -> str:
        if errors and isinstance(errors[-1], KeyboardInterrupt):
            raise errors[-1]
        return raised(errors[-1]) if status == RAISED else returned(status)

    function = _CALLBACK(guarded)
    return Started(function, ctypes.cast(function, ctypes.c_void_p).value or 0, explain)


def _arguments(records: Records, memory: Memory) -> list[Record]:
    return [np.recarray(1, dtype, block.data)[0] for dtype, block in zip(records, memory, strict=True)]


def raised(error: BaseException) -> str:
    """Names the innermost line that is the user's own."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).parent != _HERE
    ]
    own = [frame for frame in frames if Path(frame.filename).parent == Path(frames[0].filename).parent]
    place = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
    return f"raised {type(error).__name__}{place}: {error}".rstrip(": .")
