"""A table in a text file."""

import contextlib
import csv
import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from hil.errors import InputError, located
from hil.tables.cells import CLOCK, NUMBER, SPREADSHEET_ERROR, decimal_mark, number_of, seconds_of
from hil.tables.header import header_of, sectioned_header
from hil.tables.table import Column, DataTable
from hil.text import as_text

MAX_LINES = 5_000_000
MAX_LINE_CHARACTERS = 20_000
SAMPLE_LINES = 500  # the header, the separator and the decimal mark are found within these
MAX_CELL_LINES = 20

_OPENS, _CLOSES = re.compile(r'(^|[\t;|,])"[^"]*$'), re.compile(r'[^"]*[^"\t;|,]"([\t;|,]|$)')


class TextTable(DataTable):
    """A column of clock times is in seconds."""

    def __init__(self, path: Path, content: bytes) -> None:
        self.path, self._lines = path, as_text(content, path).split("\n", MAX_LINES)
        if len(self._lines) > MAX_LINES or max(map(len, self._lines)) > MAX_LINE_CHARACTERS:
            limits = f"{MAX_LINES:,} lines or {MAX_LINE_CHARACTERS:,} characters in a line"
            raise InputError(
                f"{path}: over the limit of {limits}. Keep the rows and columns that are needed."
            )
        _join_broken_cells(self._lines)
        _uncomment_header(self._lines)
        headings, begin = sectioned_header(self._lines) or ([], 0)
        filled = (index for index in range(begin, len(self._lines)) if _is_filled(self._lines[index]))
        self._filled = np.fromiter(filled, np.int64)
        self._separator = _separator([self._lines[index] for index in self._filled[:SAMPLE_LINES]])
        sample = list(self._split(self._filled[:SAMPLE_LINES]))
        if not (headings and sample):
            with located(path):
                headings, start = header_of(sample, self._filled[:SAMPLE_LINES].tolist())
            self._filled, sample = self._filled[start:], sample[start:]
        self.preamble = "\n".join(self._lines[: self._filled[0] if self._filled.size else 0])
        self._width = len(headings)
        self._clocks = {
            place for row in sample[:2] for place, cell in enumerate(row) if CLOCK.fullmatch(cell)
        }
        headings = [each._replace(unit="s") if n in self._clocks else each for n, each in enumerate(headings)]
        super().__init__(path, content, headings, len(self._filled))
        self._decimal_mark = decimal_mark([cell for row in sample for cell in row])
        self._columns = self._read_quickly(sample)

    def at(self, place: int) -> Column:
        if place not in self._columns:
            plain = functools.partial(number_of, known_mark=self._decimal_mark)
            read, column = seconds_of if place in self._clocks else plain, np.empty(self.rows)
            for row, cells in enumerate(self._checked_rows()):
                try:
                    column[row] = read(cells[place] if place < len(cells) else "")
                except ValueError as error:
                    raise InputError(f"{self.where(row, self.headings[place].name)}: {error}") from error
            self._columns[place] = column
        return self._columns[place]

    def where(self, row: int, name: str) -> str:
        return f"{self.path}, line {self._filled[row] + 1}, column {name}"

    def text(self) -> str:
        return "\n".join(self._lines)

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

    def _read_quickly(self, sample: list[list[str]]) -> dict[int, Column]:
        """The plain columns of a regular table, parsed in C. The rest wait until they are asked for."""
        lines = [self._lines[index] for index in self._filled.tolist()]
        if self._decimal_mark != ".":
            if self._separator == "," or not self._decimal_mark or any("." in line for line in lines):
                return {}
            lines = [line.replace(",", ".") for line in lines]
        plain = [
            all(NUMBER.fullmatch(cell) or cell.lower() in ("", "nan") for cell in cells)
            for cells in zip(*sample, strict=False)
        ]
        if any(any(row[self._width :]) for row in sample):
            return {}
        fields = [(str(place), float if is_plain else "U1") for place, is_plain in enumerate(plain)]
        for attempt in (lines, _with_nan(lines, self._separator, len(fields))):
            with contextlib.suppress(ValueError):
                rows = np.loadtxt(attempt, fields, None, self._separator, quotechar='"', ndmin=1)
                columns = {place: rows[str(place)] for place, is_plain in enumerate(plain) if is_plain}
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


def _join_broken_cells(lines: list[str]) -> None:
    """A quoted cell may hold line breaks. Empty lines take the place of its rest, so that numbers stay."""
    odd = [index for index, line in enumerate(lines) if line.count('"') % 2]
    for first, last in itertools.pairwise(odd):
        if last - first < MAX_CELL_LINES and _OPENS.search(lines[first]) and _CLOSES.match(lines[last]):
            lines[first : last + 1] = [" ".join(lines[first : last + 1]), *[""] * (last - first)]


def _uncomment_header(lines: list[str]) -> None:
    """NumPy and gnuplot put the header in a comment, right above the numbers."""
    first = next((index for index, line in enumerate(lines) if _is_filled(line)), 0)
    if first and NUMBER.match(lines[first].lstrip()):
        lines[first - 1] = lines[first - 1].lstrip("# ")


def _is_filled(line: str) -> bool:
    start = line.lstrip(' \t,;|"')
    return start[:1] not in ("", "#") or bool(SPREADSHEET_ERROR.match(start))


def _with_nan(lines: list[str], separator: str | None, width: int) -> Iterator[str]:
    for line in lines:
        cells = [cell if cell not in ("", '""') else "nan" for cell in line.split(separator)]
        yield (separator or " ").join(cells + ["nan"] * (width - len(cells)))


def _separator(lines: list[str]) -> str | None:
    """None stands for runs of spaces. Title rows come first, so the later lines decide."""
    later, worded = lines[len(lines) // 2 :], [line for line in lines if re.search(r"[^\W\deE]", line)]
    for mark in "\t;|,":
        if 2 * sum(mark in line for line in later) > len(later) and any(
            mark in line for line in worded or later
        ):
            return mark
    return None
