"""Reads signals.mf4, which holds a record as one ASAM MDF 4 channel group of floats.

asammdf would unpack the whole file for each read. Here a channel is unpacked once, into a temporary file.
"""

import contextlib
import struct
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from hil.errors import InputError
from hil.recording.deflate import in_threads
from hil.recording.record import Column, Record

_HEADER, _FLOAT = 64, 4
_IN_MEMORY_BYTES = 1 << 20


class _Block(NamedTuple):
    kind: bytes
    links: Sequence[int]
    content: bytes


def read_mdf(path: Path) -> Record:
    with _readable(path):
        mdf = _Mdf(path)
    return Record(mdf.places, mdf.rows, mdf.read)


@contextlib.contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, OverflowError, struct.error, isal_zlib.error) as error:
        raise InputError(f"{path}: not a readable MDF file. Restore it, or repeat the run.") from error
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Check the file, and the room for temporary files."
        ) from error


class _Mdf:
    def __init__(self, path: Path) -> None:
        weakref.finalize(self, (opened := contextlib.ExitStack()).close)
        self._path, self._size, self._file = path, path.stat().st_size, opened.enter_context(path.open("rb"))
        self._unpacked = opened.enter_context(tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES))  # noqa: SIM115
        self._addresses: dict[str, int] = {}  # in that file
        _, group_link, self._data, *_ = self._block(self._block(_HEADER).links[0]).links
        group = self._block(group_link)
        self.rows, self._row_bytes = struct.unpack_from("<8xQ8xI", group.content)
        self.places: dict[str, slice] = {}  # within a row
        for channel in self._chain(group.links[1]):
            kind, place, bits = struct.unpack_from("<2xBxII", channel.content)
            if kind != _FLOAT or channel.links[4]:
                raise ValueError("a channel is no plain float")
            self.places[self._block(channel.links[2]).content.rstrip(b"\0").decode()] = slice(
                place, place + bits // 8
            )

    def read(self, names: Sequence[str], start: int, stop: int) -> list[Column]:
        columns = np.empty((len(names), max(stop - start, 0)))
        with _readable(self._path):
            if new := [name for name in dict.fromkeys(names) if name not in self._addresses]:
                self._unpack(new)
            for name, column in zip(names, columns, strict=True):
                self._unpacked.seek(self._addresses[name] + 8 * start)
                self._unpacked.readinto(column.data)
        return list(columns)

    def _unpack(self, names: Sequence[str]) -> None:
        addresses = {name: 8 * self.rows * place for place, name in enumerate(names, len(self._addresses))}

        def columns_of(block: _Block) -> list[Column]:
            parts = (
                np.ascontiguousarray(rows[:, self.places[name]])
                for rows in [self._rows(block)]
                for name in names
            )
            return [part.view(f"<f{part.shape[1]}").ravel().astype(float) for part in parts]

        if 8 * self.rows * (len(self._addresses) + len(names)) > _IN_MEMORY_BYTES:
            self._unpacked.rollover()  # a seek alone would let it grow in memory
        row = 0
        for columns in in_threads(columns_of, self._data_blocks(self._data)):
            for address, column in zip(addresses.values(), columns, strict=True):
                self._unpacked.seek(address + 8 * row)
                self._unpacked.write(column.data)
            row += len(columns[0])
        if row != self.rows:
            raise ValueError("rows are missing")
        self._addresses |= addresses

    def _rows(self, block: _Block) -> NDArray[Any]:
        """Their bytes."""
        is_transposed = block.kind == b"##DZ" and block.content[2]
        plain = np.frombuffer(
            isal_zlib.decompress(block.content[24:]) if block.kind == b"##DZ" else block.content, np.uint8
        )
        return plain.reshape(self._row_bytes, -1).T if is_transposed else plain.reshape(-1, self._row_bytes)

    def _data_blocks(self, link: int) -> Iterator[_Block]:
        if link and (block := self._block(link)).kind in (b"##DT", b"##DZ"):
            yield block
        elif link:
            for listed in self._chain(block.links[0] if block.kind == b"##HL" else link):
                yield from map(self._block, listed.links[1:])

    def _chain(self, link: int) -> Iterator[_Block]:
        """Blocks of which each links to the next."""
        seen = {0}
        while link not in seen:
            seen.add(link)
            yield (block := self._block(link))
            link = block.links[0]

    def _block(self, link: int) -> _Block:
        self._file.seek(link)
        kind, size, count = struct.unpack("<4s4xQQ", self._file.read(24))
        if not (kind.startswith(b"##") and 24 + 8 * count <= size <= self._size - link):
            raise ValueError("a block is damaged")
        links = struct.unpack(f"<{count}Q", self._file.read(8 * count))
        return _Block(kind, links, self._file.read(size - 24 - 8 * count))
