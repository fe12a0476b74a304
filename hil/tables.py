"""The one reader of users' tables of numbers, as spreadsheets, loggers and test rigs save them."""

import contextlib
import csv
import functools
import hashlib
import io
import itertools
import math
import re
import statistics
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hil.errors import InputError
from hil.settings import read_bytes, suggest

MAX_BYTES = 250_000_000
MAX_LINES = 5_000_000
MAX_LINE_CHARACTERS = 20_000
SAMPLE_LINES = 500  # the header, the separator and the decimal mark are found within these

Column = NDArray[np.float64]

_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,'’ \xa0\u202f]{0,40}([eE][-+]?\d+)?")
_GROUPED = r"[-+−]?[1-9]\d{0,2}([MARK'’ \xa0\u202f]\d{3})+"
_NAME_AND_UNIT = re.compile(r"([^\[(]*)[\[(]([^\[(]*)[\])]")
_UNIT = re.compile(r"[\[(].*[\])]|[-%°]|m?s|sec|k?n|n.?m|lbf?|deg|rad|bar|k?pa|psi|kph|k?m/[sh]|m?m", re.I)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?]|#+[\t,;])")  # any other # starts a comment
_NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "-"}


def normalised(name: str) -> str:
    """`Slip Angle` and `slip-angle` are both `slip_angle`."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


class DataTable(Mapping[str, Column]):
    """Columns by normalised name. A column that nobody asks for may hold anything."""

    def __init__(self, path: Path, content: bytes) -> None:
        self.path, self._content = path, content
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="replace").read()
        if "\0" in text[:1000]:
            raise InputError(f"{path}: not UTF-8 text. Save it as CSV in UTF-8.")
        self._lines = text.split("\n", MAX_LINES)
        if len(self._lines) > MAX_LINES or max(map(len, self._lines)) > MAX_LINE_CHARACTERS:
            limits = f"{MAX_LINES:,} lines or {MAX_LINE_CHARACTERS:,} characters in a line"
            raise InputError(
                f"{path}: over the limit of {limits}. Keep the rows and columns that are needed."
            )
        _uncomment_header(self._lines)
        filled = (index for index, line in enumerate(self._lines) if _is_filled(line))
        self._filled = np.fromiter(filled, np.int64)
        self._separator = _separator([self._lines[index] for index in self._filled[:SAMPLE_LINES]])
        sample = list(self._split(self._filled[:SAMPLE_LINES]))
        names, units, start = self._header(sample)
        self._filled, sample = self._filled[start:], sample[start:]
        self._width = len(names)
        self._names = names
        self._places = {name: place for place, name in enumerate(names) if name}
        self.units = {name: unit for name, unit in zip(names, units, strict=False) if name and unit}
        self.rows = len(self._filled)
        self._decimal_mark = _decimal_mark([cell for row in sample for cell in row])
        self._columns = self._read_quickly(sample)

    @functools.cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self._content).hexdigest()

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
        """The column, with NaN for each empty cell."""
        if name not in self._places:
            raise InputError(f"{self.path}: no column {name}. {suggest(name, self)}")
        if self._names.count(name) > 1:
            raise InputError(f"{self.path}: two columns are called {name}. Rename or drop one.")
        place = self._places[name]
        if place not in self._columns:
            cells = (row[place] if place < len(row) else "" for row in self._checked_rows())
            numbers = (self._number(cell, row, name) for row, cell in enumerate(cells))
            self._columns[place] = np.fromiter(numbers, float)
        return self._columns[place]

    def where(self, row: int, name: str) -> str:
        """The start of a message about one cell."""
        return f"{self.path}, line {self._filled[row] + 1}, column {name}"

    def _split(self, indices: Iterable[int]) -> Iterator[list[str]]:
        for index in indices:
            line = self._lines[index]
            if '"' not in line:
                cells = line.split(self._separator)
            else:
                try:
                    cells = next(csv.reader([line], delimiter=self._separator or " ", skipinitialspace=True))
                except csv.Error as error:
                    raise InputError(f"{self.path}, line {index + 1}: {error}. Correct it.") from error
            yield [cell.strip() for cell in cells]

    def _header(self, sample: list[list[str]]) -> tuple[list[str], list[str], int]:
        """Names, units and the first row of data. The header is the last full row of text above the data."""
        counts = [sum(bool(_NUMBER.fullmatch(cell)) for cell in row) for row in sample]
        if not any(counts):
            raise InputError(f"{self.path}: no rows of numbers. Give a header row, and the data below it.")
        usual = statistics.median_high(count for count in counts if count)
        first = next(index for index, count in enumerate(counts) if count >= usual)
        texts = [index for index in range(first) if not counts[index]]
        full = [index for index in texts if sum(map(bool, sample[index])) >= usual]
        if not texts:
            raise InputError(f"{self.path}: no header. Put a row of column names above the numbers.")
        header = last = texts[-1]
        if full and full[0] < last and any(_UNIT.fullmatch(cell) for cell in sample[last]):
            header = max(index for index in full if index < last)
        names, units = [], []
        for cell, unit in itertools.zip_longest(sample[header], sample[last] * (header < last), fillvalue=""):
            both = _NAME_AND_UNIT.fullmatch(cell)
            names.append(normalised(both[1] if both else cell))
            units.append((both[2] if both else unit).strip("[]() "))
        return names, units, last + 1

    def _read_quickly(self, sample: list[list[str]]) -> dict[int, Column]:
        """The plain columns of a regular table, parsed in C. The rest wait until they are asked for."""
        lines = [self._lines[index] for index in self._filled.tolist()]
        if self._decimal_mark != ".":
            if self._separator == "," or not self._decimal_mark or any("." in line for line in lines):
                return {}
            lines = [line.replace(",", ".") for line in lines]
        plain = [
            all(_NUMBER.fullmatch(cell) or cell.lower() in ("", "nan") for cell in cells)
            for cells in zip(*sample, strict=False)
        ]
        if any(any(row[self._width :]) for row in sample):
            return {}
        fields = [(str(place), float if is_plain else "U1") for place, is_plain in enumerate(plain)]
        for attempt in (lines, _with_nan(lines, self._separator)) if self._separator else (lines,):
            with contextlib.suppress(ValueError):
                rows = np.loadtxt(attempt, fields, None, self._separator, quotechar='"', ndmin=1)
                columns = {place: rows[str(place)].copy() for place, is_plain in enumerate(plain) if is_plain}
                if len(rows) == self.rows:  # else a stray quote has joined two lines
                    return {place: column for place, column in columns.items() if not np.isinf(column).any()}
        return {}

    def _checked_rows(self) -> Iterator[list[str]]:
        for index, row in zip(self._filled, self._split(self._filled), strict=True):
            if any(row[self._width :]):
                raise InputError(
                    f"{self.path}, line {index + 1}: {len(row)} cells under a header of {self._width}. "
                    "Name every column, and use semicolons between numbers with decimal commas."
                )
            yield row

    def _number(self, cell: str, row: int, name: str) -> float:
        if cell.lower() in _NO_VALUE:
            return math.nan
        mark = self._decimal_mark or "."
        whole, _, fraction = cell.partition(mark)
        if self._decimal_mark and _is_grouped(whole, ",."):
            whole = re.sub(r"[^-+−\d]", "", whole)
        with contextlib.suppress(ValueError):
            number = float((f"{whole}.{fraction}" if mark in cell else whole).replace("−", "-"))
            if math.isfinite(number) and "_" not in cell and (mark == "." or "." not in whole):
                return number
        unclear = _NUMBER.fullmatch(cell) and re.search("[.,]", cell)
        problem = "has an unclear decimal mark" if unclear else "is not a finite number"
        raise InputError(
            f"{self.where(row, name)}: {cell[:40]!r} {problem}. Write plain numbers, such as 1234{mark}5."
        )


def _uncomment_header(lines: list[str]) -> None:
    """NumPy and gnuplot put the header in a comment, right above the numbers."""
    first = next((index for index, line in enumerate(lines) if _is_filled(line)), 0)
    if first and _NUMBER.match(lines[first].lstrip()):
        lines[first - 1] = lines[first - 1].lstrip("# ")


def _is_filled(line: str) -> bool:
    start = line.lstrip(' \t,;|"')
    return start[:1] not in ("", "#") or bool(_SPREADSHEET_ERROR.match(start))


def _with_nan(lines: list[str], separator: str) -> Iterator[str]:
    for line in lines:
        has_gap = separator * 2 in line or separator in (line[0], line[-1])
        yield separator.join(cell or "nan" for cell in line.split(separator)) if has_gap else line


def _is_grouped(cell: str, marks: str) -> bool:
    return bool(re.fullmatch(_GROUPED.replace("MARK", marks), cell))


def _separator(lines: list[str]) -> str | None:
    """None stands for runs of spaces. Title rows come first, so the later lines decide."""
    later, worded = lines[len(lines) // 2 :], [line for line in lines if re.search(r"[^\W\deE]", line)]
    for mark in "\t;|,":
        if 2 * sum(mark in line for line in later) > len(later) and any(
            mark in line for line in worded or later
        ):
            return mark
    return None


def _decimal_mark(cells: list[str]) -> str:
    """Empty where the only evidence is like 1,234."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    for mark, other in (".,", ",."):
        if any(cell.rfind(mark) > cell.rfind(other) and not _is_grouped(cell, mark) for cell in numbers):
            return mark
    return "" if any("," in cell for cell in numbers) else "."


def read_table(path: Path) -> DataTable:
    return DataTable(path, read_bytes(path, MAX_BYTES))
