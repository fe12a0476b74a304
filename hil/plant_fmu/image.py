"""Copies a struct and all that it refers to into one block, which works at any address."""

import bisect
import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np

from hil.jit import Struct
from hil.jit.pointers import WORD, StructType, TableType


class Image:
    """In `words`, each of the `pointers` holds the offset of its target in bytes."""

    def __init__(self, root: Struct) -> None:
        spans, pointers = set[tuple[int, int]](), set[int]()
        _walk(root.address, root._numba_type_, 1, spans, pointers)
        self._starts: list[int] = []
        self._offsets: list[int] = []
        block = bytearray()
        for start, end in _merged(spans):  # structs and tables may lie over the same memory
            self._starts.append(start)
            self._offsets.append(len(block))
            block += ctypes.string_at(start, end - start) + bytes((start - end) % WORD)
        self.words = np.frombuffer(block, np.uint64)
        self.pointers = sorted(map(self.word_at, pointers))
        for address in pointers:
            self.words[self.word_at(address)] = self._offset_of(_word(address))

    def word_at(self, address: int) -> int:
        """The index of the word that was copied from there."""
        return self._offset_of(address) // WORD

    def _offset_of(self, address: int) -> int:
        span = bisect.bisect_right(self._starts, address) - 1
        return self._offsets[span] + address - self._starts[span]


def _walk(address: int, kind: Any, count: int, spans: set[tuple[int, int]], pointers: set[int]) -> None:
    size = kind.size if isinstance(kind, StructType) else kind.bitwidth // 8
    spans.add((address, address + count * size))
    for member, offset, in_place in kind.members.values() if isinstance(kind, StructType) else ():
        if isinstance(member, StructType | TableType) and in_place is None:
            for field in range(address + offset, address + count * size, size):
                if target := _word(field):
                    pointers.add(field)
                    if isinstance(member, TableType):
                        _walk(target, member.item, _word(field + WORD), spans, pointers)
                    else:
                        _walk(target, member, 1, spans, pointers)


def _word(address: int) -> int:
    return ctypes.c_uint64.from_address(address).value


def _merged(spans: set[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    start, end = min(spans)
    for next_start, next_end in sorted(spans):
        if next_start > end:
            yield start, end
            start = next_start
        end = max(end, next_end)
    yield start, end
