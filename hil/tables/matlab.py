"""A table in a MATLAB file: a vector for each column, with the units beside them as tire rigs write them."""

import io
import statistics
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from hil.errors import InputError
from hil.tables.table import Column, DataTable, Heading, normalised

_HDF5_VERSION = b"MATLAB 7.3"


class MatlabTable(DataTable):
    """Its columns are the vectors of the commonest length, also those within a struct."""

    def __init__(self, path: Path, content: bytes) -> None:
        variables = _variables(path, content)
        structs = list(_structs(variables))
        vectors = [(name, value) for struct in structs for name, value in struct.items() if _is_vector(value)]
        if not vectors:
            raise InputError(
                f"{path}: it holds no vectors of numbers. Save each column as a variable of its own, "
                "not as a matrix or a table."
            )
        units = {name: unit for struct in structs for name, unit in _units(struct)}
        channels = [(name, value) for name, value in vectors if normalised(name) in units] or vectors
        rows = statistics.mode(len(value) for _, value in channels)
        vectors = [(name, value) for name, value in vectors if len(value) == rows]
        super().__init__(path, content, [Heading(n, units.get(normalised(n), "")) for n, _ in vectors], rows)
        self._columns = [value for _, value in vectors]

    def at(self, place: int) -> Column:
        column = self._columns[place].astype(float)
        return np.where(np.isfinite(column), column, np.nan)

    def where(self, row: int, name: str) -> str:
        return f"{self.path}, element {row + 1} of {name}"


def _variables(path: Path, content: bytes) -> dict[str, Any]:
    if content.startswith(_HDF5_VERSION):
        raise InputError(
            f"{path}: a MAT-file of version 7.3, which hil does not read. "
            "Load it in MATLAB, and save it again with save(FILE, '-v7')."
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            found = scipy.io.loadmat(io.BytesIO(content), simplify_cells=True)
    except Exception as error:  # SciPy raises many kinds
        raise InputError(f"{path}: not a readable MAT-file ({error!s:.100}). Check the file.") from error
    return {name: value for name, value in found.items() if not name.startswith("__")}


def _structs(struct: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    yield struct
    for value in struct.values():
        for item in value if isinstance(value, list) else [value]:
            yield from _structs(item) if isinstance(item, Mapping) else ()


def _is_vector(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 1 and len(value) > 1 and value.dtype.kind in "fiu"


def _units(struct: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """From a struct such as `channel`, with the fields `name` and `units`."""
    fields = {key.lower().removesuffix("s"): value for key, value in struct.items()}
    if "name" in fields and "unit" in fields:
        names, units = (np.atleast_1d(np.array(fields[key], object)) for key in ("name", "unit"))
        for name, unit in zip(names, units, strict=True) if len(names) == len(units) else ():
            if isinstance(name, str) and isinstance(unit, str):
                yield normalised(name), unit.strip("[]() ")
