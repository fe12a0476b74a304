"""Compression for the files of a run: plain deflate, which every reader knows, on several cores."""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from isal import isal_zlib
from numpy.typing import NDArray

THREADS = 2  # each holds about 10 MB

Piece = TypeVar("Piece")
Packed = TypeVar("Packed")


def deflated(content: NDArray[Any]) -> bytes:
    """As small as zlib's quickest level, in less than half the time."""
    return isal_zlib.compress(content.data, 1)


def in_threads(pack: Callable[[Piece], Packed], pieces: Iterable[Piece]) -> Iterator[Packed]:
    """Like an executor's `map`, but it reads only a little ahead, so that memory does not grow."""
    pending: collections.deque[Future[Packed]] = collections.deque()
    with ThreadPoolExecutor(THREADS) as threads:
        for piece in pieces:
            pending.append(threads.submit(pack, piece))
            if len(pending) > THREADS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
