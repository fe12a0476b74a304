"""The one reader of users' tables of numbers, as spreadsheets, loggers and test rigs save them."""

from pathlib import Path

from hil.settings import read_bytes
from hil.tables.table import DataTable, normalised
from hil.tables.text import TextTable

__all__ = ["DataTable", "normalised", "read_table"]

MAX_BYTES = 500_000_000


def read_table(path: Path) -> DataTable:
    content = read_bytes(path, MAX_BYTES)
    if path.suffix.lower() != ".mat":
        return TextTable(path, content)
    from hil.tables.matlab import MatlabTable

    return MatlabTable(path, content)
