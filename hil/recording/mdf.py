"""Reads signals.mf4, which holds a record as one ASAM MDF 4 channel group of floats.

asammdf would unpack the whole file for each read. Here a read unpacks only the blocks that it needs. Criteria
read the same few channels again and again, so those are unpacked once, into a temporary file.
"""

import bisect
import contextlib
import functools
import struct
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from isal import isal_zlib

from hil.errors import InputError
from hil.recording.deflate import in_threads
from hil.recording.record import Column, Record

_HEADER, _FLOAT = 64, 4
_IN_MEMORY_BYTES, _FEW_CHANNELS = 1 << 20, 12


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
    except (ValueError, LookupError, TypeError, ArithmeticError, struct.error, isal_zlib.IsalError) as error:  # type: ignore[misc]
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
        _, group_link, data_link, *_ = self._block(self._block(_HEADER).links[0]).links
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
        self._links, self._starts = list(self._data_links(data_link)), [0]  # each block's first row
        for block in map(self._block, self._links):
            size = (
                struct.unpack_from("<8xQ", block.content)[0] if block.kind == b"##DZ" else len(block.content)
            )
            self._starts.append(self._starts[-1] + size // self._row_bytes)
        if self._starts[-1] != self.rows:
            raise ValueError("rows are missing")

    def read(self, names: Sequence[str], start: int, stop: int) -> list[Column]:
        columns = np.empty((len(names), max(stop - start, 0)))
        with _readable(self._path):
            if len(names) > _FEW_CHANNELS:
                for row, values in self._pieces(names, start, stop):
                    low, high = max(row, start), min(row + values.shape[1], stop)
                    columns[:, low - start : high - start] = values[:, low - row : high - row]
                return list(columns)
            if new := [name for name in dict.fromkeys(names) if name not in self._addresses]:
                self._keep(new)
            for name, column in zip(names, columns, strict=True):
                self._unpacked.seek(self._addresses[name] + 8 * start)
                self._unpacked.readinto(column.data)
        return list(columns)

    def _keep(self, names: Sequence[str]) -> None:
        addresses = {name: 8 * self.rows * place for place, name in enumerate(names, len(self._addresses))}
        if 8 * self.rows * (len(self._addresses) + len(names)) > _IN_MEMORY_BYTES:
            self._unpacked.rollover()  # a seek alone would let it grow in memory
        for row, values in self._pieces(names, 0, self.rows):
            for address, column in zip(addresses.values(), values, strict=True):
                self._unpacked.seek(address + 8 * row)
                self._unpacked.write(column.data)
        self._addresses |= addresses

    def _pieces(self, names: Sequence[str], start: int, stop: int) -> Iterator[tuple[int, Column]]:
        """Of each block with some of those rows: its first row, and its values by channel."""
        span = slice(bisect.bisect(self._starts, start) - 1, bisect.bisect_left(self._starts, stop))
        values = in_threads(functools.partial(self._values, names), map(self._block, self._links[span]))
        return zip(self._starts[span], values, strict=True)

    def _values(self, names: Sequence[str], block: _Block) -> Column:
        is_deflated = block.kind == b"##DZ"
        plain = np.frombuffer(
            isal_zlib.decompress(block.content[24:]) if is_deflated else block.content, np.uint8
        )
        is_transposed = is_deflated and block.content[2]
        rows = plain.reshape(self._row_bytes, -1).T if is_transposed else plain.reshape(-1, self._row_bytes)
        parts = (np.ascontiguousarray(rows[:, self.places[name]]) for name in names)
        return np.array([part.view(f"<f{part.shape[1]}").ravel() for part in parts], float)

    def _data_links(self, link: int) -> Iterator[int]:
        if link and (block := self._block(link)).kind in (b"##DT", b"##DZ"):
            yield link
        elif link:
            for listed in self._chain(block.links[0] if block.kind == b"##HL" else link):
                yield from listed.links[1:]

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
