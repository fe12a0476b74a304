"""Whole firmware in a shared library, built against hil_firmware.h."""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hil.bus.codec import Bytes
from hil.bus.frame import Frame
from hil.bus.port import Port
from hil.ecu import board
from hil.ecu.board import Board, FirmwareFrame
from hil.ecu.controller import MAX_STATE_BYTES, Controller, Memory, Started
from hil.ecu.crash_guard import explain, guard_address
from hil.ecu.shared_library import STUCK_REMEDY, SharedLibrary
from hil.errors import InputError
from hil.jit import Table

FIRMWARE_HEADER = Path(__file__).with_name("hil_firmware.h")
VERSION = 1
_FUNCTIONS = ("power_on", "receive", "step", "send")
_LOAD = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)
_BAD_FRAMES = {
    board.BAD_FLAGS: "No CAN frame has those flags together.",
    board.BAD_ID: "An id has 11 bits, or 29 with HIL_EXTENDED.",
    board.BAD_LENGTH: "A frame has up to 8 bytes, or with HIL_FD also 12, 16, 20, 24, 32, 48 or 64.",
    board.BAD_BUS: "The signal map has no such bus. The first is 0.",
    board.CLASH: "The bench sends that id. Take its message out of the map, or use another id.",
}


class _Description(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_int32),
        ("kept_bytes", ctypes.c_size_t),
        *((name, ctypes.c_void_p) for name in _FUNCTIONS),
    )


class _Flash:
    """The library, which a board loads afresh at each power-on. So it serves one board at a time."""

    def __init__(self, library: SharedLibrary) -> None:
        self._library, self._load = library, _LOAD(self._load_afresh)
        self.code = Table(int, board.LOADS + 1, holds_state=False)
        self.error: BaseException | None = None

    def start(self, _memory: Memory) -> Started:
        self._library.check_unchanged()
        return Started(self._load, ctypes.cast(self._load, ctypes.c_void_p).value or 0, explain)

    def _load_afresh(self, _board: int) -> int:
        self.code[board.LOADS] += 1
        try:
            if not self._library.renew():
                raise InputError(f"it {STUCK_REMEDY}")
            description = _Description.in_dll(self._library.code, "hil_firmware")
            self.code.array[: board.LOADS] = [getattr(description, name) for name in _FUNCTIONS]
        except BaseException as error:  # compiled code has called, and can take no exception
            self.error = error
            return 1
        return 0


@dataclass(frozen=True, eq=False)
class Firmware(Controller):
    """Its state is the memory that it keeps, and it starts as a function that loads its code."""

    flash: _Flash = field(kw_only=True, repr=False)

    def check(self, overrides: Mapping[str, float], source: object = None) -> None:
        if overrides:
            raise InputError(
                f"{source or self.name}: controller.{min(overrides)}: whole firmware "
                "declares no parameters. Name its A2L file with --a2l."
            )

    def new_board(self, port: Port, buses: int, kept: Bytes) -> Board:
        port.outbox = Table(Frame, board.FRAMES_PER_STEP, holds_state=False)
        return Board(
            port=port,
            buses=buses,
            kept=kept,
            frame=FirmwareFrame(),
            code=self.flash.code,
            guard=guard_address(),
        )

    def cause(self, failed: Board) -> str:
        if failed.failure == board.RETURNED:
            return explain(failed.status)
        if failed.failure == board.NOT_LOADED:
            if isinstance(self.flash.error, KeyboardInterrupt):
                raise self.flash.error
            return f"could not be powered on: {self.flash.error}"
        if failed.failure == board.TAKEN:
            return "was taken over by another run in this process. Give each run its own copy of the file."
        if failed.failure == board.FLOOD:
            return f"sent more than the limit of {board.FRAMES_PER_STEP} frames in one step"
        can_id, flags, bus, length = board.head_of(failed.frame)
        return (
            f"sent a bad frame: id 0x{can_id:X}, flags 0x{flags:X}, bus {bus}, length {length}. "
            + _BAD_FRAMES[failed.failure]
        )


def load_firmware(library: SharedLibrary) -> Firmware:
    path, description = library.path, _Description.in_dll(library.code, "hil_firmware")
    if description.version != VERSION:
        raise InputError(
            f"{path}: built for firmware interface version {description.version}. "
            f"Rebuild it with {FIRMWARE_HEADER}."
        )
    if missing := [name for name in _FUNCTIONS if not getattr(description, name)]:
        raise InputError(f"{path}: its {missing[0]} function is NULL. Give HIL_FIRMWARE all four.")
    if description.kept_bytes > MAX_STATE_BYTES:
        raise InputError(f"{path}: it keeps more than the limit of {MAX_STATE_BYTES / 1e6:g} MB.")
    flash, kept = _Flash(library), np.dtype((np.uint8, (description.kept_bytes,)))
    return Firmware(path.name, (path,), {}, kept, 1, flash.start, flash=flash)
