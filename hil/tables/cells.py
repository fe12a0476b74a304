"""How the cells of a text table spell numbers, times and the lack of a value."""

import contextlib
import math
import re

NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,'’ \xa0\u202f]{0,40}([eE][-+]?\d+)?")
# A time of day or a stopwatch's reading. Its date and its zone do not change the time between two rows.
CLOCK = re.compile(
    r"(?:\w{1,9}[-/. ] ?\w{1,9}[-/., ] ?\d{1,4},?[T ]+)?(?:(\d{1,2}):)?(\d{1,3}):([0-5]\d(?:[.,]\d+)?)"
    r" ?(?:([AP])M)? ?(?:Z|UTC|[-+]\d\d:?\d\d)?",
    re.I,
)
SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?]|#+[\t,;])")  # any other # starts a comment
NO_VALUE = {"", "nan", "-nan", "-nan(ind)", "na", "n/a", "#n/a", "null", "-"}
_GROUPED = r"[-+−]?[1-9]\d{0,2}([MARK'’ \xa0\u202f]\d{3})+"


def is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or CLOCK.fullmatch(cell))


def decimal_mark(cells: list[str]) -> str:
    """Empty where the only evidence is like 1,234."""
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    for mark, other in (".,", ",."):
        if any(cell.rfind(mark) > cell.rfind(other) and not _is_grouped(cell, mark) for cell in numbers):
            return mark
    return "" if any("," in cell for cell in numbers) else "."


def number_of(cell: str, known_mark: str) -> float:
    if cell.lower() in NO_VALUE:
        return math.nan
    mark = known_mark or "."
    whole, _, fraction = cell.partition(mark)
    if known_mark and _is_grouped(whole, ",."):
        whole = re.sub(r"[^-+−\d]", "", whole)
    with contextlib.suppress(ValueError):
        number = float((f"{whole}.{fraction}" if mark in cell else whole).replace("−", "-"))
        if math.isfinite(number) and "_" not in cell and (mark == "." or "." not in whole):
            return number
    unclear = NUMBER.fullmatch(cell) and re.search("[.,]", cell)
    problem = "has an unclear decimal mark" if unclear else "is not a finite number"
    raise ValueError(f"{cell[:40]!r} {problem}. Write plain numbers, such as 1234{mark}5.")


def seconds_of(cell: str) -> float:
    if cell.lower() in NO_VALUE:
        return math.nan
    if not (found := CLOCK.fullmatch(cell)):
        raise ValueError(f"{cell[:40]!r} is not a time. Write it like the others, such as 14:05:30.25.")
    hours, half = int(found[1] or 0), (found[4] or "").upper()
    hours = hours % 12 + 12 * (half == "P") if half else hours
    return 3600 * hours + 60 * int(found[2]) + float(found[3].replace(",", "."))


def _is_grouped(cell: str, marks: str) -> bool:
    return bool(re.fullmatch(_GROUPED.replace("MARK", marks), cell))
