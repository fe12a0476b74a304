"""Controllers in a shared library, built against hil_controller.h."""

import ctypes
import itertools
from pathlib import Path
from typing import Any

import numpy as np

from hil.ecu.controller import MAX_STATE_BYTES, Controller, FurtherSignals, Measurement, Started
from hil.ecu.crash_guard import explain, guarded
from hil.ecu.interface import VERSION, Parameter
from hil.errors import InputError

HEADER = Path(__file__).with_name("hil_controller.h")


class _Parameter(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("default", ctypes.c_double),
        ("low", ctypes.c_double),
        ("high", ctypes.c_double),
        ("meaning", ctypes.c_char_p),
    )


class _Description(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_int32),
        ("period_ms", ctypes.c_int32),
        ("state_bytes", ctypes.c_size_t),
        ("parameters", ctypes.POINTER(_Parameter)),
        ("step", ctypes.c_void_p),
    )


class _Measurement(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("unit", ctypes.c_char_p),
        ("offset", ctypes.c_size_t),
        ("size", ctypes.c_size_t),
        ("is_float", ctypes.c_int32),
        ("is_signed", ctypes.c_int32),
    )


class _Further(ctypes.Structure):
    _fields_ = (
        ("reads", ctypes.POINTER(ctypes.c_char_p)),
        ("writes", ctypes.POINTER(ctypes.c_char_p)),
        ("measurements", ctypes.POINTER(_Measurement)),
    )


def load_library(path: Path) -> Controller:
    try:
        library = ctypes.CDLL(str(path))
        description = _Description.in_dll(library, "hil_controller")
    except OSError as error:
        raise InputError(f"{error}. Build it as a shared library for this machine.") from error
    except ValueError as error:
        raise InputError(
            f"{path}: it exports no hil_controller. Add HIL_CONTROLLER from {HEADER}."
        ) from error
    if description.version != VERSION:
        raise InputError(
            f"{path}: built for interface version {description.version}. Rebuild it with {HEADER}."
        )
    state = np.dtype((np.uint64, min(description.state_bytes, MAX_STATE_BYTES) // 8 + 1))
    started = Started(library, guarded(description.step), explain, context=description.step)
    return Controller(
        path.name,
        (path,),
        _parameters(description.parameters),
        state,
        description.period_ms,
        lambda _: started,
        further=_further(
            _Further.in_dll(library, "hil_further") if hasattr(library, "hil_further") else _Further()
        ),
    )


def _further(lists: _Further) -> FurtherSignals:
    reads, writes = (
        tuple(name.decode() for name in itertools.takewhile(bool, names or ()))
        for names in (lists.reads, lists.writes)
    )
    measurements = {}
    for row in itertools.takewhile(lambda row: row.name, lists.measurements or ()):
        kind = "V" if row.size not in (1, 2, 4, 8) else "f" if row.is_float else "i" if row.is_signed else "u"
        unit = (row.unit or b"").decode(errors="replace")
        measurements[row.name.decode()] = Measurement(row.offset, np.dtype(f"{kind}{row.size}"), unit)
    return FurtherSignals(reads, writes, measurements)


def _parameters(table: Any) -> dict[str, Parameter]:
    rows = itertools.takewhile(lambda row: row.name, table or ())
    return {
        row.name.decode(): Parameter(row.default, row.low, row.high, (row.meaning or b"").decode())
        for row in rows
    }
