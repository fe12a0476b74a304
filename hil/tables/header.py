"""Finds the names and the units of a text table among all that stands above its numbers."""

import itertools
import re
import statistics
from collections.abc import Sequence

from hil.errors import InputError
from hil.tables.cells import NO_VALUE, SPREADSHEET_ERROR, is_value
from hil.tables.table import Heading

CLOCK_DIGITS = "hhmmss"  # the unit of a time of day that is written as one number

_NAME_AND_UNIT = re.compile(r"(.*?)[\[(]([^\[(]*)[\])]")
_UNIT = re.compile(
    r"[\[(].*[\])]|[-%°g]|m?s|sec(onds?)?|k?n|n.?m|lb[fs]?|(deg|rad|°)(/s)?|bar|[km]?pa|psi|rpm"
    r"|km?p?h|mph|knots?|kts|k?m/[sh](\^?2|²)?|[mck]?m|ft|in|(degree|newton|pound|met(er|re))s?",
    re.I,
)
_SECTION = re.compile(r"\[([a-z ]+)\]\s*", re.I)
_SECTION_LINES = 5000


def header_of(sample: Sequence[list[str]], lines: Sequence[int]) -> tuple[list[Heading], int]:
    """The headings, and the first row of data. `lines` has the number of each row's line."""
    places = [{place for place, cell in enumerate(row) if is_value(cell)} for row in sample]
    if not (numeric := list(filter(None, places))):
        raise InputError("no rows of numbers. Give a header row, and the data below it.")
    # A title may hold numbers too, but it has words where the last rows have numbers.
    of_data = set().union(*numeric[-3:])
    is_worded = [any(_is_word(row[place]) for place in of_data if place < len(row)) for row in sample]
    counts = [0 if worded else len(found) for found, worded in zip(places, is_worded, strict=True)]
    counts = counts if any(counts) else list(map(len, places))
    usual = statistics.median_high(filter(None, counts))
    first = next(index for index, count in enumerate(counts) if count >= usual)
    texts = [index for index in range(first) if not places[index] or _is_of_units(sample[index])]
    if not texts:
        raise InputError("no header. Put a row of column names above the numbers.")
    last = texts[-1]
    full = [index for index in texts[:-1] if sum(map(bool, sample[index])) >= usual]
    if not (full and _is_of_units(sample[last])):
        return [_heading(cell) for cell in sample[last]], last + 1
    headings = itertools.starmap(
        _heading, itertools.zip_longest(sample[full[-1]], sample[last], fillvalue="")
    )
    return list(headings), last + 1 + _numbers_the_columns(sample[last + 1], lines[last : last + 3])


def _is_word(cell: str) -> bool:
    return not (is_value(cell) or cell.lower() in NO_VALUE or SPREADSHEET_ERROR.match(cell))


def _is_of_units(row: list[str]) -> bool:
    """The only unit that is a number is 1."""
    return any(map(_UNIT.fullmatch, row)) and all(cell == "1" for cell in row if is_value(cell))


def _numbers_the_columns(row: list[str], lines: Sequence[int]) -> bool:
    """Some loggers end their header with 1, 2, 3, above the empty line that sets off the data."""
    cells = list(filter(None, row))
    is_set_off = len(lines) == 3 and lines[0] + 1 == lines[1] < lines[2] - 1
    return is_set_off and cells == [str(number + 1) for number in range(len(cells))]


def _heading(cell: str, unit: str = "") -> Heading:
    if both := _NAME_AND_UNIT.fullmatch(cell):
        cell, unit = both.groups()
    return Heading(cell.strip(), unit.strip("[]() "))


def sectioned_header(lines: Sequence[str]) -> tuple[list[Heading], int] | None:
    """The headings of a file in sections, as a VBOX writes it, and the line on which its data begin."""
    sections: dict[str, list[str]] = {}
    section: list[str] = []
    for number, line in enumerate(lines[:_SECTION_LINES], 1):
        if not (found := _SECTION.fullmatch(line)):
            section.append(line.strip())
        elif found[1].lower() != "data":
            section = sections[found[1].lower()] = []
        elif "column names" in sections:
            return _of_sections(sections), number
    return None


def _of_sections(sections: dict[str, list[str]]) -> list[Heading]:
    """A standard channel has its unit at the end of its long name. The list of units is for the last ones."""
    labels = " ".join(sections["column names"]).split()
    long_names = list(filter(None, sections.get("header", [])))
    listed = sections.get("channel units", [])
    listed = listed[:-1] if listed[-1:] == [""] else listed  # any other empty line is a channel's
    while len(listed) > len(labels) and not listed[-1]:
        listed = listed[:-1]
    units = [""] * len(labels)
    if len(listed) <= len(labels):
        units[len(labels) - len(listed) :] = ("" if unit == "(null)" else unit for unit in listed)
    for place, long_name in enumerate(long_names if len(long_names) == len(labels) else ()):
        *name, word = long_name.split()
        units[place] = word if name and _UNIT.fullmatch(word) else units[place]
    return [
        Heading(label, CLOCK_DIGITS if label.lower() == "time" else unit)
        for label, unit in zip(labels, units, strict=True)
    ]
