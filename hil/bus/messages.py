"""Between python-can's messages and the bytes of a `Frame`."""

from collections.abc import Iterator

import can

from hil.bus.frame import BITRATE_SWITCH, BUS_SHIFT, ERROR, EXTENDED, FD, PACKED, REMOTE


def packed(message: can.Message, bus: int = 0) -> bytes:
    length = message.dlc if message.is_remote_frame else min(len(message.data), 64)
    return PACKED.pack(
        0.0, message.arbitration_id, flags_of(message) | bus << BUS_SHIFT, length, message.data
    )


def unpacked(frames: bytes) -> Iterator[can.Message]:
    return (message_of(*fields) for fields in PACKED.iter_unpack(frames))


def flags_of(message: can.Message) -> int:
    return (
        EXTENDED * message.is_extended_id
        | FD * message.is_fd
        | BITRATE_SWITCH * message.bitrate_switch
        | ERROR * message.is_error_frame
        | REMOTE * message.is_remote_frame
    )


def message_of(time_s: float, can_id: int, flags: int, length: int, data: bytes) -> can.Message:
    return can.Message(
        timestamp=time_s,
        arbitration_id=can_id,
        is_extended_id=bool(flags & EXTENDED),
        is_fd=bool(flags & FD),
        bitrate_switch=bool(flags & BITRATE_SWITCH),
        is_error_frame=bool(flags & ERROR),
        is_remote_frame=bool(flags & REMOTE),
        dlc=length,
        data=bytearray(data[:length]),
    )


def frame_text(message: can.Message) -> str:
    return f"{message.arbitration_id:#x} [{message.data.hex(' ').upper()}]"
