"""What every table offers, whatever its file."""

import abc
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hil.errors import InputError
from hil.settings import suggest

Column = NDArray[np.float64]


def normalised(name: str) -> str:
    """`Slip Angle` and `slip-angle` are both `slip_angle`."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


class Heading(NamedTuple):
    label: str  # as the file has it
    unit: str = ""

    @property
    def name(self) -> str:
        return normalised(self.label)


class DataTable(Mapping[str, Column]):
    """Columns by normalised name. A column that nobody asks for may hold anything."""

    preamble = ""  # the text above the first row

    def __init__(self, path: Path, content: bytes, headings: Sequence[Heading], rows: int) -> None:
        self.path, self.headings, self.rows = path, headings, rows
        self.sha256 = hashlib.sha256(content).hexdigest()
        self._names = [heading.name for heading in headings]
        self._places = {name: place for place, name in enumerate(self._names) if name}
        self.units = {name: unit for name, place in self._places.items() if (unit := headings[place].unit)}

    @abc.abstractmethod
    def at(self, place: int) -> Column:
        """The column under that heading, with NaN for each empty cell."""

    @abc.abstractmethod
    def where(self, row: int, name: str) -> str:
        """The start of a message about one cell."""

    @abc.abstractmethod
    def text(self) -> str:
        """All the words of the file, wherever they stand."""

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> Column:
        """A finite number for every row, or an `InputError`."""
        column = self.with_gaps(name)
        if (gaps := np.isnan(column)).any():
            raise InputError(f"{self.where(int(gaps.argmax()), name)}: no value. Fill it in or drop the row.")
        return column

    def with_gaps(self, name: str) -> Column:
        if name not in self._places:
            raise InputError(f"{self.path}: no column {name}. {suggest(name, self)}")
        if self._names.count(name) > 1:
            raise InputError(f"{self.path}: two columns are called {name}. Rename or drop one.")
        return self.at(self._places[name])
