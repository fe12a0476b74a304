"""can.blf: every frame sent and received, on the bench's clock. A frame's channel is its bus.

python-can writes the file's header. It would take 5 µs for each frame, so these are laid out here.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from can.io import blf
from can.util import len2dlc
from numpy.typing import NDArray

from hil.bus.frame import BITRATE_SWITCH, BUS_SHIFT, ERROR, EXTENDED, FD, RECEIVED, REMOTE
from hil.recording.deflate import deflated, in_threads

_CONTAINER_BYTES = 128 * 1024
_CONTAINER_HEADER_BYTES = blf.OBJ_HEADER_BASE_STRUCT.size + blf.LOG_CONTAINER_STRUCT.size
_DLC = np.array([len2dlc(length) for length in range(65)])

_HEADER = [
    *[("signature", "S4"), ("header_bytes", "<u2"), ("version", "<u2"), ("bytes", "<u4"), ("type", "<u4")],
    *[("time_unit", "<u4"), ("", "V4"), ("time_ns", "<u8"), ("channel", "<u2")],
]
_ADDRESS = [("flags", "u1"), ("dlc", "u1"), ("id", "<u4")]
_FD = [("", "V5"), ("fd_flags", "u1"), ("length", "u1"), ("", "V5"), ("data", "u1", 64), ("", "V4")]
_ERROR = [("", "V8"), ("dlc", "u1"), ("", "V5"), ("id", "<u4"), ("", "V4"), ("data", "u1", 8)]
_OBJECTS = {
    blf.CAN_MESSAGE: np.dtype([*_HEADER, *_ADDRESS, ("data", "u1", 8)]),
    blf.CAN_FD_MESSAGE: np.dtype([*_HEADER, *_ADDRESS, *_FD]),
    blf.CAN_ERROR_EXT: np.dtype([*_HEADER, *_ERROR]),
}
_FIRST_BYTES = np.tri(65, 64, -1, np.uint8)  # by length


def write_blf(path: Path, chunks: Iterable[NDArray[np.void]], started: datetime) -> None:
    # The header has milliseconds and no time zone. CANoe takes it for local time, and python-can for UTC.
    origin_s = round(started.replace(tzinfo=UTC).timestamp(), 3)
    with blf.BLFWriter(path) as writer:
        writer.start_timestamp = writer.stop_timestamp = origin_s
        for frames, containers in in_threads(lambda each: (each, _containers(each)), filter(len, chunks)):
            writer.object_count += len(frames)
            writer.stop_timestamp = origin_s + frames["time_s"][-1]
            for container, plain_bytes in containers:
                writer.file.write(container)
                writer.uncompressed_size += _CONTAINER_HEADER_BYTES + plain_bytes


def _containers(frames: NDArray[np.void]) -> list[tuple[bytes, int]]:
    """Each with the size of what it holds. An object may lie across two."""
    objects, containers = _in_order(frames), []
    for start in range(0, len(objects), _CONTAINER_BYTES):
        packed = deflated(plain := objects[start : start + _CONTAINER_BYTES])
        size = _CONTAINER_HEADER_BYTES + len(packed)
        base = blf.OBJ_HEADER_BASE_STRUCT
        header = base.pack(b"LOBJ", base.size, 1, size, blf.LOG_CONTAINER)
        header += blf.LOG_CONTAINER_STRUCT.pack(blf.ZLIB_DEFLATE, len(plain))
        containers.append((header + packed + bytes(size % 4), len(plain)))
    return containers


def _in_order(frames: NDArray[np.void]) -> NDArray[np.uint8]:
    """The objects of all kinds, one after the other."""
    flags = frames["flags"]
    kinds = np.select(
        [flags & ERROR > 0, flags & FD > 0], [blf.CAN_ERROR_EXT, blf.CAN_FD_MESSAGE], blf.CAN_MESSAGE
    )
    if (kinds == kinds[0]).all():
        return _objects(kinds[0], frames).view(np.uint8)
    words = np.zeros((len(frames), _OBJECTS[blf.CAN_FD_MESSAGE].itemsize // 8), np.uint64)
    is_used = np.zeros(words.shape, bool)
    for kind, dtype in _OBJECTS.items():
        rows, width = kinds == kind, dtype.itemsize // 8
        words[rows, :width] = _objects(kind, frames[rows]).view(np.uint64).reshape(-1, width)
        is_used[rows, :width] = True
    return words[is_used].view(np.uint8)


def _objects(kind: int, frames: NDArray[np.void]) -> NDArray[np.void]:
    dtype, flags, length = _OBJECTS[kind], frames["flags"].copy(), frames["length"].copy()
    is_remote, (width,) = flags & REMOTE > 0, dtype["data"].shape
    filled = np.where(is_remote, 0, length)
    fields = {
        **{"signature": b"LOBJ", "header_bytes": 32, "version": 1, "bytes": dtype.itemsize, "type": kind},
        "time_unit": blf.TIME_ONE_NANS,
        "time_ns": np.rint(1e9 * frames["time_s"].clip(min=0)),
        "channel": 1 + (flags >> BUS_SHIFT),
        "flags": blf.REMOTE_FLAG * is_remote | blf.DIR * (flags & RECEIVED == 0),
        "dlc": length if kind == blf.CAN_MESSAGE else _DLC[length],
        "id": frames["can_id"] | blf.CAN_MSG_EXT * (flags & EXTENDED > 0),
        "fd_flags": blf.EDL | blf.BRS * (flags & BITRATE_SWITCH > 0),
        "length": filled,
        "data": frames["data"][:, :width] * _FIRST_BYTES[:, :width].take(filled, axis=0),
    }
    objects = np.zeros(len(frames), dtype)
    for name in fields.keys() & set(dtype.names or ()):
        objects[name] = fields[name]
    return objects
