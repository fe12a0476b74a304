"""Controllers in a shared library, built against hil_controller.h."""

import ctypes
import itertools
import logging
from pathlib import Path
from typing import Any

import numpy as np

from hil.ecu.controller import MAX_STATE_BYTES, Controller, FurtherSignals, Measurement, Memory, Started
from hil.ecu.crash_guard import explain, guard_address
from hil.ecu.firmware import FIRMWARE_HEADER, load_firmware
from hil.ecu.interface import VERSION, Parameter
from hil.ecu.shared_library import STUCK_REMEDY, SharedLibrary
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


class _Starter:
    def __init__(self, library: SharedLibrary) -> None:
        self._library, self._is_stuck = library, False

    def start(self, _memory: Memory) -> Started:
        if not (self._is_stuck or self._library.renew()):
            self._is_stuck = True
            logging.getLogger("hil").warning(f"{self._library.path.name} {STUCK_REMEDY}")
        step = _Description.in_dll(self._library.code, "hil_controller").step
        return Started(self._library.code, guard_address(), explain, context=step)


def load_library(path: Path) -> Controller:
    """A control law or whole firmware, by what it exports."""
    library = SharedLibrary(path)
    is_law, is_firmware = (hasattr(library.code, name) for name in ("hil_controller", "hil_firmware"))
    if is_law and is_firmware:
        raise InputError(f"{path}: it exports both hil_controller and hil_firmware. Keep one.")
    if is_firmware:
        return load_firmware(library)
    if not is_law:
        raise InputError(
            f"{path}: it exports no hil_controller. Add HIL_CONTROLLER from {HEADER}, "
            f"or for whole firmware HIL_FIRMWARE from {FIRMWARE_HEADER.name}."
        )
    description = _Description.in_dll(library.code, "hil_controller")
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
        _Starter(library).start,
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
