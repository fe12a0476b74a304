"""Checksums, written plainly over many frames at once, and the tables that the codec makes of them."""

import ctypes
import functools
import operator
import runpy
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hil.bus.codec import BY_FUNCTION, BY_SUM, BY_XOR, Checksum, Field, write_parts
from hil.bus.signal_map import ChecksumSettings
from hil.errors import InputError
from hil.jit import Table
from hil.settings import read_bytes

ChecksumFunction = Callable[[str, bytes], int]
"""Takes a message's name and its payload, with the counter set and the checksum's bits at 0."""

MAX_SOURCE_BYTES = 1_000_000

Column = NDArray[np.int64]
E2E_COUNTER_MAX = {"e2e1": 14, "e2e2": 15, "e2e5": 255, "e2e11": 14}


def crc(
    columns: list[Column | int], width: int, polynomial: int, initial: int, reflected: bool = False
) -> Column:
    """Bit by bit, without the final XOR. Each column is one byte of every frame."""
    register = np.array([initial])
    for column in columns:
        for bit in range(8) if reflected else range(7, -1, -1):
            feedback = (register >> width - 1 ^ column >> bit) & 1
            register = (register << 1 ^ feedback * polynomial) & (1 << width) - 1
    if reflected:
        return np.sum([(register >> bit & 1) << width - 1 - bit for bit in range(width)], axis=0)
    return register


def _plain(settings: ChecksumSettings, width: int, data: list[Column | int], count: Column) -> Column:
    kind = settings.kind
    if kind == "crc":
        columns = [*settings.prefix, *data, *settings.suffix]
        return crc(columns, width, settings.polynomial, settings.initial, settings.reflected)
    if kind in ("sum", "xor"):
        size = min(width, 8)  # a checksum of four bits adds nibbles
        pieces = [column >> shift & (1 << size) - 1 for column in data for shift in range(0, 8, size)]
        return functools.reduce(
            np.add if kind == "sum" else np.bitwise_xor, pieces, count * 0 + settings.initial
        )
    if kind == "e2e2":
        return crc([*data, np.resize(settings.data_id, 16)[count & 15]], 8, 0x2F, 0xFF) ^ 0xFF
    high, low = divmod(settings.data_id[0], 256)
    if kind == "e2e5":
        return crc([*data, low, high], 16, 0x1021, 0xFFFF)
    identity: dict[str, list[Column | int]] = {
        "both": [low, high],
        "alternating": [np.where(count & 1, high, low)],
        "low": [low],
        "nibble": [low, 0],
    }
    return crc([*identity[settings.data_id_mode], *data], 8, 0x1D, 0)


def occupied(parts: Table[Field], number: int = -1) -> NDArray[np.uint8]:
    """A payload that holds only that number in those fields; by default, all their bits."""
    data = Table(np.uint8, 64)
    write_parts(parts, data, number)
    return data.array


def tabulated(
    settings: ChecksumSettings, length: int, parts: Table[Field], counter: Table[Field]
) -> Checksum:
    """Finds what each value of each byte contributes, from frames in which all other bytes are 0."""
    width, own_bits = sum(part.width for part in parts), occupied(parts)
    position, value = np.divmod(np.arange(-(-length // 8) * 8 * 256), 256)
    columns = [np.where(position == byte, value & ~own_bits[byte], 0) for byte in range(length)]
    count = np.zeros_like(value)
    for bit in range(min(4, sum(part.width for part in counter))):  # a data id may depend on these
        place = occupied(counter, 1 << bit)
        count |= (columns[place.argmax()] & place.max() > 0) << bit
    data: list[Column | int] = [column for column, own in zip(columns, own_bits, strict=False) if own != 0xFF]
    results = np.broadcast_to(_plain(settings, width, data, count), value.shape)
    summed = settings.kind == "sum"
    return Checksum(
        fields=parts,
        method=BY_SUM if summed else BY_XOR,
        terms=_shared((results - results[0] if summed else results ^ results[0]).astype(np.uint32).tobytes()),
        start=results[0],
        final_xor=settings.final_xor,
        mask=(1 << width) - 1,
    )


@functools.lru_cache(maxsize=64)
def _shared(terms: bytes) -> Table[np.uint32]:
    """Messages that differ only in their data id use one table, which then stays in the processor's cache."""
    return Table(np.uint32, np.frombuffer(terms, np.uint32))


class UserChecksum:
    """Lets the codec call a Python function. An exception cannot cross compiled code, so it is kept."""

    def __init__(self, function: ChecksumFunction, name: str, length: int, parts: Table[Field]) -> None:
        self._function, self._name, self._length = function, name, length
        self._other_bits = ~int.from_bytes(occupied(parts)[:length].tobytes())
        self._callback = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_void_p)(self._call)
        self.failure: str | None = None
        self.compiled = Checksum(
            fields=parts,
            method=BY_FUNCTION,
            mask=(1 << sum(part.width for part in parts)) - 1,
            function=ctypes.cast(self._callback, ctypes.c_void_p).value,
        )
        blank = Table(np.uint8, 64)
        self._call(blank.address)
        if self.failure:
            raise InputError(self.failure)

    def _call(self, address: int) -> int:
        data = int.from_bytes(ctypes.string_at(address, self._length)) & self._other_bits
        try:
            return (
                operator.index(self._function(self._name, data.to_bytes(self._length))) & self.compiled.mask
            )
        except Exception as error:
            self.failure = (
                f"the checksum function failed on {self._name} with {error!r}. It must return an int."
            )
            return 0


def read_checksum(path: Path) -> ChecksumFunction:
    """Runs a Python file that the user has named, once for each content, for its function `checksum`."""
    return _checksum_in(path, read_bytes(path, MAX_SOURCE_BYTES))


@functools.lru_cache(maxsize=4)
def _checksum_in(path: Path, _content: bytes) -> ChecksumFunction:
    try:
        function = runpy.run_path(str(path)).get("checksum")
    except Exception as error:
        raise InputError(f"{path}: running it raised {error!r}. Correct the file.") from error
    if not callable(function):
        raise InputError(f"{path}: it has no function checksum(message: str, data: bytes) -> int. Add one.")
    return function
