"""Controllers in a shared library, built against hil_controller.h."""

import _ctypes
import contextlib
import ctypes
import itertools
import logging
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from hil.ecu.controller import MAX_STATE_BYTES, Controller, FurtherSignals, Measurement, Memory, Started
from hil.ecu.crash_guard import explain, guarded
from hil.ecu.interface import VERSION, Parameter
from hil.errors import InputError

HEADER = Path(__file__).with_name("hil_controller.h")
_unload = getattr(_ctypes, "FreeLibrary" if sys.platform == "win32" else "dlclose")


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


class _Library:
    """It is loaded again for each run, which sets its static variables as at power-on."""

    def __init__(self, path: Path) -> None:
        self._path, self._built_ns = path, path.stat().st_mtime_ns
        self._has_run = self._is_stuck = False
        self.code = self._load()

    def start(self, _memory: Memory) -> Started:
        if self._has_run and not self._is_stuck:
            if not self._path.is_file() or self._path.stat().st_mtime_ns != self._built_ns:
                raise rebuilt(self._path)
            _unload(self.code._handle)
            self._warn_if_stuck()
            self.code = self._load()
        self._has_run = True
        step = _Description.in_dll(self.code, "hil_controller").step
        return Started(self.code, guarded(step), explain, context=step)

    def _load(self) -> ctypes.CDLL:
        try:
            return ctypes.CDLL(str(self._path))
        except OSError as error:
            raise InputError(f"{error}. Build it as a shared library for this machine.") from error

    def _warn_if_stuck(self) -> None:
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                _ctypes.dlopen(str(self._path), os.RTLD_NOLOAD)
                self._is_stuck = True
                logging.getLogger("hil").warning(
                    f"{self._path.name} cannot be unloaded, so its static variables carry over. "
                    "If it is C++, build it with -fno-gnu-unique."
                )


def rebuilt(path: Path) -> InputError:
    return InputError(f"{path}: rebuilt since this process loaded it. Restart Python, or rename the file.")


def load_library(path: Path) -> Controller:
    library = _Library(path)
    try:
        description = _Description.in_dll(library.code, "hil_controller")
    except ValueError as error:
        raise InputError(
            f"{path}: it exports no hil_controller. Add HIL_CONTROLLER from {HEADER}."
        ) from error
    if description.version != VERSION:
        raise InputError(
            f"{path}: built for interface version {description.version}. Rebuild it with {HEADER}."
        )
    state = np.dtype((np.uint64, min(description.state_bytes, MAX_STATE_BYTES) // 8 + 1))
    return Controller(
        path.name,
        (path,),
        _parameters(description.parameters),
        state,
        description.period_ms,
        library.start,
        further=_further(
            _Further.in_dll(library.code, "hil_further")
            if hasattr(library.code, "hil_further")
            else _Further()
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
