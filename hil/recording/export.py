"""A run's signals as CSV."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydantic_core

from hil.channels import matching
from hil.errors import InputError
from hil.recording.folder import new_file, open_record
from hil.recording.record import Record
from hil.settings import nearest

_CHUNK_ROWS = 4096


def export(folder: str | Path, out: str | Path, *, channels: Sequence[str] = ()) -> int:
    """Writes the time and the `channels` (names or patterns; by default all). Returns the number of rows."""
    folder, out, channels = Path(folder), Path(out), [channels] if isinstance(channels, str) else channels
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out}: export writes CSV. End the name in .csv.")
    record = open_record(folder)
    names = list(
        dict.fromkeys(["time_s", *(n for p in channels or "*" for n in _matching(record, p, folder))])
    )
    with new_file(out) as path, path.open("wb") as file:
        file.write(",".join(names).encode() + b"\n")
        for chunk in record.chunks(names, _CHUNK_ROWS):
            # A JSON encoder prints the shortest digits that read back exactly, many times faster than repr.
            text = pydantic_core.to_json(np.column_stack(list(chunk.values())).tolist())
            file.write(text[2:-2].replace(b"],[", b"\n") + b"\n")
    return record.rows


def _matching(record: Record, pattern: str, folder: Path) -> list[str]:
    if names := matching(pattern, record):
        return names
    raise InputError(f"{folder}: no channel matches {pattern}. {nearest(pattern, record)}")
