"""The append-only files of a run in progress: its rows, its frames, and the rows that the monitors read.

They have no index and no trailer, so whatever reached them can be read after a crash. The rows come in
blocks: a head, and then all values of each channel that changes within the block.
"""

import bisect
import contextlib
import functools
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hil.bus.frame import Frame
from hil.recording.record import CHUNK_ROWS, Column, Record
from hil.sim.ring_buffer import RingBuffer

FORMAT_VERSION = 2
_CONTENTS, _ROWS, _FRAMES, _THINNED = "contents.json", "rows.bin", "frames.bin", "thinned.bin"
_IN_MEMORY_BYTES = 1 << 24  # a short record is read only once


def create_spool(spool: Path, channels: Sequence[str]) -> None:
    spool.mkdir()
    for name in (_ROWS, _FRAMES, _THINNED):
        (spool / name).touch()
    list_channels(spool, channels, channels)


def list_channels(spool: Path, written: Sequence[str], kept: Sequence[str]) -> None:
    """Only those that are kept belong to the record."""
    contents = {"format_version": FORMAT_VERSION, "written": written, "channels": kept}
    (spool / _CONTENTS).write_text(json.dumps(contents))


def is_spool(spool: Path) -> bool:
    return (spool / _CONTENTS).is_file()


def remove_spool(spool: Path) -> None:
    (spool / _CONTENTS).unlink()  # first, so that a kill cannot leave half a spool that looks whole
    shutil.rmtree(spool)


class SpoolWriter(contextlib.ExitStack):
    def __init__(self, spool: Path, buffer: RingBuffer, thinned: RingBuffer | None = None) -> None:
        super().__init__()
        self._buffer, self._thinned_buffer = buffer, thinned
        self._rows, self._frames, self._thinned = (
            self.enter_context((spool / name).open("ab", buffering=0)) for name in (_ROWS, _FRAMES, _THINNED)
        )

    def drain(self) -> None:
        """Appends what is new in the buffers. Raises `OSError` or `Overrun`."""
        buffer, thinned = self._buffer, self._thinned_buffer
        if len(new_rows := buffer.rows_since(buffer.row_ring.saved)):
            for part in _block(new_rows):
                _append(self._rows, part)
            buffer.row_ring.saved += len(new_rows)
        _append(self._frames, new_frames := buffer.frames_since(buffer.frame_ring.saved))
        buffer.frame_ring.saved += len(new_frames)
        if thinned:
            _append(self._thinned, new_rows := thinned.rows_since(thinned.row_ring.saved))
            thinned.row_ring.saved += len(new_rows)


@functools.cache
def _head(channels: int) -> np.dtype[np.void]:
    """A place counts the channels that change. One that does not has -1, and its first value throughout."""
    return np.dtype([("rows", "i8"), ("places", "i8", (channels,)), ("firsts", "f8", (channels,))])


def _block(rows: NDArray[np.float64]) -> tuple[NDArray[np.void], NDArray[np.uint64]]:
    bits = rows.view(np.uint64)  # so that NaN equals itself
    changes = (bits != bits[0]).any(axis=0)
    head = np.array([(len(rows), changes.cumsum() * changes - 1, rows[0])], _head(len(changes)))
    return head, bits.T[changes]


def _append(file: BinaryIO, array: NDArray[Any]) -> None:
    rest = array.reshape(-1).view(np.uint8).data
    while rest:  # a disk that is filling up takes a part, and raises at the next write
        rest = rest[file.write(rest) :]


def read_spool(spool: Path) -> Record:
    """Every block that is there in full."""
    contents = json.loads((spool / _CONTENTS).read_text())
    if contents["format_version"] == 1:
        return _read_version_1(spool, contents["channels"])
    blocks = _Blocks(spool / _ROWS, contents["written"])
    record = Record(contents["channels"], blocks.starts[-1], blocks.read)
    return (
        Record.of(record.window(0, record.rows))
        if 8 * record.rows * len(record) < _IN_MEMORY_BYTES
        else record
    )


class _Blocks:
    def __init__(self, path: Path, channels: Sequence[str]) -> None:
        self._path, self._head = path, _head(len(channels))
        self._numbers = {name: number for number, name in enumerate(channels)}
        self.starts, self._addresses = [0], [0]  # each block's first row and byte, and then the end
        size = path.stat().st_size
        with path.open("rb", buffering=0) as file:
            while file.tell() + self._head.itemsize <= size:
                rows, places, _ = self._read_head(file)
                if rows > 0 and (end := file.seek(8 * rows * int((places >= 0).sum()), os.SEEK_CUR)) <= size:
                    self.starts.append(self.starts[-1] + rows)
                    self._addresses.append(end)
                else:
                    break

    def _read_head(self, file: BinaryIO) -> tuple[int, NDArray[np.int64], Column]:
        return np.frombuffer(file.read(self._head.itemsize), self._head).item()  # type: ignore[return-value]

    def read(self, names: Sequence[str], start: int, stop: int) -> list[Column]:
        numbers = np.array([self._numbers[name] for name in names], int)
        columns = np.empty((len(names), max(stop - start, 0)))
        with self._path.open("rb", buffering=0) as file:
            for block in range(bisect.bisect(self.starts, start) - 1, bisect.bisect_left(self.starts, stop)):
                file.seek(self._addresses[block])
                (rows, places, firsts), row = self._read_head(file), self.starts[block]
                address = self._addresses[block] + self._head.itemsize + 8 * max(start - row, 0)
                parts = columns[:, max(row - start, 0) : row + rows - start]
                for part, place, first in zip(parts, places[numbers].tolist(), firsts[numbers], strict=True):
                    if place < 0:
                        part.fill(first)
                    else:
                        file.seek(address + 8 * rows * place)
                        file.readinto(part.data)
        columns.setflags(write=False)
        return list(columns)


def _read_version_1(spool: Path, channels: Sequence[str]) -> Record:
    """It has a file for each channel."""
    paths = {name: spool / f"{name}.f64" for name in channels}

    def read(names: Sequence[str], start: int, stop: int) -> list[Column]:
        return [np.fromfile(paths[name], count=stop - start, offset=8 * start) for name in names]

    return Record(channels, min(path.stat().st_size for path in paths.values()) // 8, read)


def spooled_frames(spool: Path) -> Iterator[NDArray[np.void]]:
    return _items(spool / _FRAMES, Frame.dtype)


def spooled_thinned(spool: Path, channels: int) -> Iterator[NDArray[np.float64]]:
    return _items(spool / _THINNED, np.dtype((float, (channels,))))


def _items(path: Path, dtype: np.dtype[Any]) -> Iterator[NDArray[Any]]:
    with path.open("rb") as file:
        while len(items := np.fromfile(file, dtype, CHUNK_ROWS)):
            yield items
