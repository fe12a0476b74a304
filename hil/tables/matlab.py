"""A table in a MATLAB file: a vector for each column, with the units beside them as tire rigs write them."""

import importlib.util
import io
import itertools
import re
import statistics
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from hil.errors import InputError
from hil.tables.table import Column, DataTable, Heading, normalised

_HDF5_VERSION = b"MATLAB 7.3"
_UNIT_OF = re.compile(r"^units?|units?$", re.IGNORECASE)

Units = list[tuple[str, str]]  # each channel's name and unit


class MatlabTable(DataTable):
    """Its columns are the vectors of the commonest length, also those within a struct."""

    def __init__(self, path: Path, content: bytes) -> None:
        structs = list(_structs(_variables(path, content)))
        self._text = "\n".join(_texts(structs[0]))
        listed = [channels for struct in structs if (channels := _listed_channels(struct))]
        vectors = [vector for struct in structs for vector in _vectors(struct, listed)]
        if not vectors:
            raise InputError(
                f"{path}: it holds no vectors of numbers. Save each column as a variable of its own, "
                "not as a matrix or a table."
            )
        lengths = {name: len(value) for name, value in vectors}
        if twice := [name for name, value in vectors if len(value) != lengths[name]]:
            raise InputError(f"{path}: it holds {twice[0]} more than once. Save each run in its own file.")
        stated = itertools.chain(*listed, *map(_units_by_field, structs))
        units = {normalised(name): unit.strip("[]() ") for name, unit in stated}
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

    def text(self) -> str:
        return self._text


def _texts(value: Any) -> Iterator[str]:
    """Every name and string, however deep."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts(list(value.items()))
    elif isinstance(value, np.ndarray):
        yield from _texts(value.tolist()) if value.dtype.kind in "OU" else ()
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)


def _variables(path: Path, content: bytes) -> dict[str, Any]:
    is_hdf5 = content.startswith(_HDF5_VERSION)
    if is_hdf5 and not importlib.util.find_spec("pymatreader"):
        raise InputError(
            f'{path}: a MAT-file of version 7.3 needs an extra: `pip install "hil[mat]"`. '
            "Or save it again in MATLAB with save(FILE, '-v7')."
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            if is_hdf5:
                import pymatreader

                return pymatreader.read_mat(path)
            found = scipy.io.loadmat(io.BytesIO(content), simplify_cells=True)
    except Exception as error:  # the readers raise many kinds
        raise InputError(f"{path}: not a readable MAT-file ({error!s:.100}). Check the file.") from error
    return {name: value for name, value in found.items() if not name.startswith("__")}


def _structs(struct: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    yield struct
    for value in struct.values():
        for item in value if isinstance(value, list) else [value]:
            yield from _structs(item) if isinstance(item, Mapping) and not _as_channel(item) else ()


def _vectors(struct: Mapping[str, Any], listed: Sequence[Units]) -> Iterator[tuple[str, Any]]:
    """A matrix counts where a list of channels names its columns."""
    for name, value in struct.items():
        if channel := _as_channel(value):
            yield name, channel[0]
        elif _has_numbers(value, 1):
            yield name, value
        elif _has_numbers(value, 2):
            for channels in [channels for channels in listed if len(channels) == min(value.shape)][:1]:
                columns = value.T if value.shape[1] == len(channels) else value
                yield from zip((label for label, _ in channels), columns, strict=True)


def _has_numbers(value: Any, axes: int) -> bool:
    return (
        isinstance(value, np.ndarray) and value.ndim == axes and value.size > 1 and value.dtype.kind in "fiu"
    )


def _fields(struct: Any) -> dict[str, Any]:
    items = struct.items() if isinstance(struct, Mapping) else ()
    return {key.lower().removesuffix("s"): value for key, value in items}


def _as_channel(struct: Any) -> tuple[Any, str] | None:
    """A struct such as `FZ`, with the fields `data` and `unit`."""
    fields = _fields(struct)
    values, unit = fields.get("data", fields.get("value")), fields.get("unit")
    return (
        (values, unit if isinstance(unit, str) else "")
        if unit is not None and _has_numbers(values, 1)
        else None
    )


def _listed_channels(struct: Mapping[str, Any]) -> Units:
    """From a struct such as `channel`, with the fields `name` and `units`."""
    fields = _fields(struct)
    names, units = (np.atleast_1d(np.array(fields.get(key, []), object)) for key in ("name", "unit"))
    pairs = zip(names, units, strict=True) if len(names) == len(units) else ()
    return [(name, unit if isinstance(unit, str) else "") for name, unit in pairs if isinstance(name, str)]


def _units_by_field(struct: Mapping[str, Any]) -> Units:
    """From a struct `units` with a field for each channel, each channel's own struct, or `FZ_units`."""
    units = _fields(struct).get("unit")
    own = [(name, channel[1]) for name, value in struct.items() if (channel := _as_channel(value))]
    beside = [(_UNIT_OF.sub("", name), value) for name, value in struct.items() if _UNIT_OF.search(name)]
    pairs = [*beside, *(units.items() if isinstance(units, Mapping) else ()), *own]
    return [(name, unit) for name, unit in pairs if isinstance(unit, str) and unit]
