"""Memory that Python and compiled code share under the same field names.

Compiled code sees a struct as one pointer, so passing it costs nothing and counts no references.
A process that only reads or writes that memory never imports numba.
"""

import ctypes
import functools
import operator
import typing
from collections.abc import Iterator
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hil.jit.storage import WIDTH, WORD, Lanes

Item = TypeVar("Item")
_START = ctypes.c_char * 0  # finds an address in a third of the time that NumPy takes


class Struct:
    """Subclass it with annotated fields, which start at zero.

    A field is a `float`, `int`, `bool` or `Lanes`; `Annotated[Table[np.uint8], N]` for N items held in
    place; or a reference to another `Struct` or to a `Table`, which Python must set before it is used.
    """

    dtype: ClassVar[np.dtype[np.void]]
    _numba_type_: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        fields, offset = {}, 0
        for name, hint in typing.get_type_hints(cls, include_extras=True).items():
            if typing.get_origin(hint) is not ClassVar:
                field = fields[name] = _field(name, hint, offset)
                setattr(cls, name, field.access)
                offset += -(-field.dtype.itemsize // WORD) * WORD
        layout = {
            "names": list(fields),
            "formats": [field.dtype for field in fields.values()],
            "offsets": [field.offset for field in fields.values()],
            "itemsize": offset,
        }
        cls.dtype = np.dtype(layout)  # type: ignore[call-overload]
        cls._numba_type_ = _TypeOnFirstUse(fields)

    def __init__(self, memory: NDArray[Any] | None = None, /, **fields: Any) -> None:
        """Lies over `memory` if that is given."""
        self.words: NDArray[np.float64] = (
            np.zeros(self.dtype.itemsize // WORD) if memory is None else memory.view(np.float64)
        )
        self._floats = self.words.data
        self.address: int = ctypes.addressof(_START.from_buffer(self._floats))
        self._ints = self._floats.cast("B").cast("q")
        self._references: dict[str, Any] = {}
        for name, value in fields.items():
            getattr(type(self), name).fset(self, value)


class Table(Generic[Item]):
    """A run of structs or of numbers whose length is known only at load. Indices are not checked."""

    def __init__(self, item: type[Item], array: NDArray[Any] | int, holds_state: bool = True) -> None:
        """Lies over a contiguous `array` of any shape, or over that many new items.

        One that is constant, or always written before it is read, holds no state for `Spares` to reset.
        """
        self.holds_state = holds_state
        self._struct: Any = item if issubclass(item, Struct) else None
        dtype = self._struct.dtype if self._struct else np.dtype(item)
        self.array: NDArray[Any] = np.zeros(array, dtype) if isinstance(array, int) else array.reshape(-1)
        if self.array.dtype != dtype or not self.array.flags.c_contiguous:
            raise TypeError(f"a table of {item.__name__} needs a contiguous array of {dtype}")
        self.address: int = self.array.ctypes.data
        self._structs: dict[int, Any] = {}

    @classmethod
    def of(cls, item: type[Item], items: typing.Sequence[Any]) -> "Table[Item]":
        """A table of copies of `items`."""
        table = cls(item, len(items))
        for index, value in enumerate(items):
            table[index] = value
        return table

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Item]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Item:
        if not self._struct:
            return self.array[index].item()
        if index not in self._structs:
            self._structs[index] = self._struct(self.array[index, np.newaxis])
        return self._structs[index]

    def __setitem__(self, index: int, value: Item) -> None:
        if isinstance(value, Struct):
            target = typing.cast(Struct, self[index])
            target.words[:] = value.words
            target._references.update(value._references)
        else:
            self.array[index] = value


class _Field(NamedTuple):
    dtype: np.dtype[Any]
    hint: Any
    offset: int
    access: property
    length_in_place: int | None = None


class _TypeOnFirstUse:
    """Puts numba's type in its own place, so that later calls of an entry find a plain attribute."""

    def __init__(self, fields: dict[str, _Field]) -> None:
        self._fields = fields

    def __get__(self, _struct: Struct | None, cls: type[Struct]) -> Any:
        from hil.jit.pointers import Member, StructType, numba_type

        members = tuple(
            (name, Member(numba_type(field.hint), field.offset, field.length_in_place))
            for name, field in self._fields.items()
        )
        cls._numba_type_ = StructType(f"{cls.__module__}.{cls.__qualname__}", cls.dtype.itemsize, members)
        return cls._numba_type_


def _field(name: str, hint: Any, offset: int) -> _Field:
    """How one annotated field is stored, and reached from Python."""
    word = offset // WORD
    hint, note = typing.get_args(hint)[:2] if typing.get_origin(hint) is typing.Annotated else (hint, None)
    if hint in (float, int, bool):
        words = operator.attrgetter("_floats" if hint is float else "_ints")

        def set_number(struct: Struct, value: Any) -> None:
            words(struct)[word] = hint(value)

        access = property(lambda struct: hint(words(struct)[word]), set_number)
        return _Field(np.dtype(hint), hint, offset, access)
    if hint == Lanes:
        return _Field(np.dtype((float, WIDTH)), hint, offset, _lanes_access(word))
    if typing.get_origin(hint) is not Table:
        return _Field(np.dtype(np.int64), hint, offset, _reference_access(name, word))
    (item,) = typing.get_args(hint)
    if not isinstance(note, int):
        return _Field(np.dtype((np.int64, 2)), hint, offset, _reference_access(name, word))
    access = property(functools.partial(_table_in_place, item, word, note))
    return _Field(np.dtype((item, note)), hint, offset, access, note)


def _lanes_access(word: int) -> property:
    def get(struct: Struct) -> Lanes:
        value = struct.words[word : word + WIDTH].copy()
        value.flags.writeable = False  # as in compiled code, lanes are assigned whole
        return value

    def set_(struct: Struct, value: Lanes) -> None:
        struct.words[word : word + WIDTH] = value

    return property(get, set_)


def _reference_access(name: str, word: int) -> property:
    def set_(struct: Struct, target: Struct | Table[Any]) -> None:
        struct._references[name] = target
        struct._ints[word] = target.address
        if isinstance(target, Table):
            struct._ints[word + 1] = len(target)

    return property(lambda struct: struct._references[name], set_)


def _table_in_place(item: type[Item], word: int, length: int, struct: Struct) -> Table[Item]:
    return Table(item, struct.words[word:].view(item)[:length])
