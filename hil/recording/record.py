"""A run's signals by channel name, wherever they are kept."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from hil.settings import nearest, spelt_as

Column = NDArray[np.float64]
Reader = Callable[[Sequence[str], int, int], Sequence[Column]]  # channels, first row, row after the last

Found = TypeVar("Found")

CHUNK_ROWS = 16_384


class Record(Mapping[str, Column]):
    """One read-only array for each channel, with one row for each tick.

    A record on disk reads a column each time that it is asked for one, and keeps none.
    """

    def __init__(self, channels: Iterable[str], rows: int, read: Reader) -> None:
        self._channels = dict.fromkeys(channels)
        self._read = read
        self._in_memory: Mapping[str, Column] = {}
        self._found: dict[object, Any] = {}
        self.rows = rows
        self.float32: Set[str] = frozenset()  # the channels that have no more digits than that
        # The rows that the monitors read, in pieces, if the tick has set them aside.
        self.thinned: Callable[[], Iterable[NDArray[np.float64]]] | None = None

    @classmethod
    def of(cls, columns: Mapping[str, Column]) -> Self:
        rows = min(map(len, columns.values()), default=0)
        return cls(columns, rows, lambda names, start, stop: [columns[name][start:stop] for name in names])

    @classmethod
    def of_rows(cls, channels: Sequence[str], rows: NDArray[np.float64]) -> Self:
        (columns := rows.T).setflags(write=False)
        record = cls.of(by_name := dict(zip(channels, columns, strict=True)))
        record._in_memory = by_name
        return record

    def rounded(self, channels: Set[str]) -> "Record":
        """With those channels as they read back from float32."""

        def read(names: Sequence[str], start: int, stop: int) -> list[Column]:
            columns = zip(names, self._read(names, start, stop), strict=True)
            return [
                each.astype(np.float32).astype(float) if name in channels else each for name, each in columns
            ]

        record = Record(self, self.rows, read)
        record.float32 = channels
        return record

    def __getitem__(self, channel: str) -> Column:
        if channel in self._in_memory:
            return self._in_memory[channel]
        if not (name := channel if channel in self._channels else spelt_as(channel, self._channels)):
            raise KeyError(f"{channel} was not recorded. {nearest(channel, self._channels)}")
        (column,) = self._read((name,), 0, self.rows)
        column.setflags(write=False)
        return column

    def __contains__(self, channel: object) -> bool:
        return channel in self._channels

    def __iter__(self) -> Iterator[str]:
        return iter(self._channels)

    def __len__(self) -> int:
        return len(self._channels)

    def once(self, find: Callable[["Record"], Found]) -> Found:
        """What `find` gives for this record. It is called only the first time."""
        if find not in self._found:
            self._found[find] = find(self)
        return self._found[find]

    def window(self, start: int, stop: int, channels: Iterable[str] | None = None) -> dict[str, Column]:
        """Those rows of the given channels, or of all."""
        names = list(self if channels is None else channels)
        return dict(zip(names, self._read(names, start, min(stop, self.rows)), strict=True))

    def chunks(
        self, channels: Iterable[str] | None = None, rows: int = CHUNK_ROWS
    ) -> Iterator[dict[str, Column]]:
        """The record in pieces, so that memory does not grow with the length of a run."""
        names = list(self if channels is None else channels)
        for start in range(0, self.rows, rows):
            yield self.window(start, start + rows, names)
