"""What whole firmware runs on: its power supply, its 1 ms timer and its CAN controller."""

from typing import Annotated

import numpy as np

from hil.bus.codec import Bytes
from hil.bus.frame import BITRATE_SWITCH, BUS_SHIFT, ERROR, EXTENDED, FD, REMOTE, Frame
from hil.bus.message import key_of
from hil.bus.port import Port
from hil.jit import Struct, Table, call_c, kernel
from hil.jit.words import load_word, store_word
from hil.quantities import SENSORS

FRAMES_PER_STEP, RESET = 64, 2**31 - 1  # as in hil_firmware.h
POWER_ON, RECEIVE, STEP, SEND, LOADS = range(5)  # the words of `Board.code`
RETURNED, NOT_LOADED, TAKEN, FLOOD, BAD_FLAGS, BAD_ID, BAD_LENGTH, BAD_BUS, CLASH = range(1, 10)
_FLAGS = EXTENDED | FD | BITRATE_SWITCH | REMOTE
_IGNITION = SENSORS["ignition"].column


class FirmwareFrame(Struct):
    """hil_frame"""

    head: int  # from the lowest bit: 32 of id, and 8 each of flags, bus and length
    data: Annotated[Table[np.uint8], 64]


class Board(Struct):
    port: Port  # it decodes the ignition, and holds the outbox
    buses: int
    kept: Bytes
    frame: FirmwareFrame  # the one on its way in or out
    code: Table[int]  # the library's functions, and how often it has been loaded
    load: int  # a function that loads the library afresh
    guard: int  # the crash guard
    loads: int  # `code[LOADS]` at power-on, and 0 while the firmware does not run
    resets: bool  # at the end of this millisecond
    failure: int
    status: int  # of the call that failed


@kernel
def deliver(board: Board, frame: Frame) -> None:
    """Call it once the port has unpacked the frame."""
    if frame.flags & ERROR or not _is_running(board) or board.resets:
        return
    passed = board.frame
    passed.head = frame.can_id | (frame.flags & _FLAGS) << 32 | (frame.flags >> BUS_SHIFT) << 40
    passed.head |= frame.length << 48
    for byte in range(0, 64, 8):
        store_word(passed.data, byte, load_word(frame.data, byte) if byte < frame.length else 0)
    _check(board, _call(board, RECEIVE, passed))


@kernel
def step_board(board: Board) -> bool:
    """One millisecond, which fills the port's outbox. False once the firmware has failed."""
    board.port.outgoing = 0
    if _is_running(board):
        if not board.resets:
            _check(board, _call(board, STEP, board.frame))
        while not board.failure and _take_frame(board):
            pass
        if board.resets:
            board.loads = 0
    return not board.failure


@kernel
def _is_running(board: Board) -> bool:
    """Powers it on or off as need be. It has power unless the last valid ignition was off."""
    if board.failure or (board.port.values[_IGNITION] <= 0.5 and board.port.stamps[_IGNITION] >= 0):
        board.loads = 0
        return False
    if not board.loads:
        if call_c(board.load, (board,)):
            board.failure = NOT_LOADED
            return False
        board.loads, board.resets = board.code[LOADS], False
        _check(board, _call(board, POWER_ON, board.kept))
    elif board.loads != board.code[LOADS]:
        board.failure = TAKEN
    return not board.failure


@kernel
def _call(board: Board, which: int, argument: FirmwareFrame | Bytes) -> int:
    return call_c(board.guard, (argument, argument, argument, argument, board.code[which]))


@kernel
def _check(board: Board, status: int) -> None:
    if status == RESET:
        board.resets = True
    elif status:
        board.failure, board.status = RETURNED, status


@kernel
def _take_frame(board: Board) -> bool:
    passed, port = board.frame, board.port
    passed.head = 0
    for byte in range(0, 64, 8):
        store_word(passed.data, byte, 0)
    status = _call(board, SEND, passed)
    if status != 1:
        _check(board, status)
    elif port.outgoing == FRAMES_PER_STEP:
        board.failure = FLOOD
    else:
        frame = port.outbox[port.outgoing]
        frame.can_id, flags, bus, frame.length = head_of(passed)
        frame.flags = flags | bus << BUS_SHIFT
        for byte in range(0, 64, 8):
            store_word(frame.data, byte, load_word(passed.data, byte))
        board.failure = _fault_of(board, frame, flags, bus)
        port.outgoing += 1
    return status == 1


@kernel
def head_of(frame: FirmwareFrame) -> tuple[int, int, int, int]:
    """Its id, flags, bus and length."""
    head = frame.head
    return head & 0xFFFF_FFFF, head >> 32 & 0xFF, head >> 40 & 0xFF, head >> 48 & 0xFF


@kernel
def _fault_of(board: Board, frame: Frame, flags: int, bus: int) -> int:
    length = frame.length
    if flags & ~_FLAGS or flags & (REMOTE if flags & FD else BITRATE_SWITCH):
        return BAD_FLAGS
    if frame.can_id >> (29 if flags & EXTENDED else 11):
        return BAD_ID
    if length > 8 and not (flags & FD and length <= 64 and length % (4 if length <= 24 else 16) == 0):
        return BAD_LENGTH
    if bus >= board.buses:
        return BAD_BUS
    key = key_of(frame.can_id, frame.flags)
    for message in board.port.receiving:
        if message.key == key:
            return CLASH
    return 0
