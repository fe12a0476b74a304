"""The append-only files of a run in progress: one of float64 for each channel, and one of frames.

They have no index and no trailer, so whatever reached them can be read after a crash.
"""

import contextlib
import hashlib
import json
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hil.bus.frame import Frame
from hil.recording.record import CHUNK_ROWS, Column, Record
from hil.sim.ring_buffer import RingBuffer

FORMAT_VERSION = 1
_CONTENTS = "contents.json"
_OTHER_FILES = 256
_FRAMES = "frames.bin"


def create_spool(spool: Path, channels: Sequence[str]) -> None:
    spool.mkdir()
    (spool / _FRAMES).touch()
    for channel in channels:
        _column_path(spool, channel).touch()
    list_channels(spool, channels)


def list_channels(spool: Path, channels: Sequence[str]) -> None:
    """Only these belong to the record."""
    (spool / _CONTENTS).write_text(json.dumps({"format_version": FORMAT_VERSION, "channels": channels}))


def is_spool(spool: Path) -> bool:
    return (spool / _CONTENTS).is_file()


def remove_spool(spool: Path) -> None:
    (spool / _CONTENTS).unlink()  # first, so that a kill cannot leave half a spool that looks whole
    shutil.rmtree(spool)


class SpoolWriter(contextlib.ExitStack):
    def __init__(self, spool: Path, channels: Sequence[str], buffer: RingBuffer) -> None:
        super().__init__()
        self._buffer = buffer
        paths = [spool / _FRAMES, *(_column_path(spool, channel) for channel in channels)]
        _allow_open_files(len(paths))
        self._frames, *self._columns = (self.enter_context(path.open("ab", buffering=0)) for path in paths)

    def drain(self) -> None:
        """Appends what is new in the buffer. Raises `OSError` or `Overrun`."""
        buffer = self._buffer
        new_rows = buffer.rows_since(buffer.row_ring.saved)
        for file, column in zip(self._columns, np.ascontiguousarray(new_rows.T), strict=True):
            _append(file, column)
        buffer.row_ring.saved += len(new_rows)
        new_frames = buffer.frames_since(buffer.frame_ring.saved)
        _append(self._frames, new_frames)
        buffer.frame_ring.saved += len(new_frames)


def _allow_open_files(count: int) -> None:
    """The usual limit is 256 or 1024, and a process may raise its own."""
    if sys.platform != "win32":
        import resource

        usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= usual < (wanted := count + _OTHER_FILES):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if most < 0 else min(wanted, most), most))


def _append(file: BinaryIO, array: NDArray[Any]) -> None:
    rest = array.reshape(-1).view(np.uint8).data
    while rest:  # a disk that is filling up takes a part, and raises at the next write
        rest = rest[file.write(rest) :]


def read_spool(spool: Path) -> Record:
    """Every row that is there in full."""
    channels = json.loads((spool / _CONTENTS).read_text())["channels"]

    def read(names: Sequence[str], start: int, stop: int) -> list[Column]:
        return [
            np.fromfile(_column_path(spool, name), count=stop - start, offset=8 * start) for name in names
        ]

    return Record(channels, min(_column_path(spool, name).stat().st_size for name in channels) // 8, read)


def spooled_frames(spool: Path) -> Iterator[NDArray[np.void]]:
    with (spool / _FRAMES).open("rb") as file:
        while content := file.read(CHUNK_ROWS * Frame.dtype.itemsize):
            yield np.frombuffer(content, Frame.dtype, len(content) // Frame.dtype.itemsize)


def _column_path(spool: Path, channel: str) -> Path:
    """Users' names are no file names: on Windows AUX.Volts is a device, and a.V is the same as a.v."""
    is_plain = re.fullmatch(r"[a-z0-9_]{1,64}", channel)
    return spool / f"{channel if is_plain else hashlib.sha256(channel.encode()).hexdigest()[:24]}.f64"
