"""Memory that Python and compiled code share under the same field names.

Compiled code sees a struct as one pointer, so passing it costs nothing and counts no references.
A process that only reads or writes that memory never imports numba.
"""

import ctypes
import functools
import typing
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hil.jit.storage import WIDTH, WORD, Lanes

Item = TypeVar("Item")
_START = ctypes.c_char * 0  # finds an address in a third of the time that NumPy takes


class _OnlyFields(type):
    """Gives instances no `__dict__`, so that a misspelt field is an error and the check costs nothing."""

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> "_OnlyFields":
        return super().__new__(cls, name, bases, {"__slots__": (), **namespace})


class Struct(metaclass=_OnlyFields):
    """Subclass it with annotated fields, which start at zero.

    A field is a `float`, `int`, `bool` or `Lanes`; `Annotated[Table[np.uint8], N]` for N items held in
    place; or a reference to another `Struct` or to a `Table`, which Python must set before it is used.
    """

    __slots__ = ("_floats", "_ints", "_references", "address", "words")
    dtype: ClassVar[np.dtype[np.void]]
    _numba_type_: ClassVar[Any]
    _float_words: ClassVar[dict[str, int]]

    def __init_subclass__(cls) -> None:
        fields, offset = {}, 0
        for name, hint in typing.get_type_hints(cls, include_extras=True).items():
            if typing.get_origin(hint) is not ClassVar:
                if name in (*Struct.__slots__, *Struct.__annotations__):
                    raise TypeError(f"{cls.__name__} cannot have a field {name}: Struct uses that name")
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
        cls._float_words = {name: each.offset // WORD for name, each in fields.items() if each.hint is float}

    def __init__(self, memory: NDArray[Any] | None = None, /, **fields: Any) -> None:
        """Lies over `memory` if that is given."""
        size = self.dtype.itemsize
        if memory is None:
            self.words: NDArray[np.float64] = np.zeros(size // WORD)
        elif memory.nbytes == size and memory.flags.c_contiguous:
            self.words = memory.ravel().view(np.float64)
        else:
            given = memory.nbytes if memory.flags.c_contiguous else "memory with gaps"
            raise ValueError(f"{type(self).__name__} needs {size} contiguous bytes, not {given}")
        self._floats = floats = self.words.data
        self.address: int = ctypes.addressof(_START.from_buffer(floats))
        self._ints = floats.cast("B").cast("q")
        self._references: dict[str, Any] = {}
        cls, float_words = type(self), self._float_words
        for name, value in fields.items():
            if name in float_words:  # most are, and a sweep sets hundreds for each run
                floats[float_words[name]] = value
            else:
                getattr(cls, name).fset(self, value)


class Table(Generic[Item]):
    """A run of structs or of numbers whose length is known only at load.

    Compiled code takes no negative index, and checks indices only under NUMBA_BOUNDSCHECK=1.
    """

    def __init__(self, item: type[Item], array: NDArray[Any] | int, holds_state: bool = True) -> None:
        """Lies over a contiguous `array` of any shape, or over that many new items.

        One that is constant, or always written before it is read, holds no state for `PartCache` to reset.
        """
        self.holds_state = holds_state
        self._struct: Any = item if issubclass(item, Struct) else None
        dtype = self._struct.dtype if self._struct else np.dtype(item)
        self._item: type = self._struct or dtype.type  # the same for `int` and `np.int64`
        if isinstance(array, int):
            self.array: NDArray[Any] = np.zeros(array, dtype)
        elif array.dtype == dtype and array.flags.c_contiguous:
            self.array = array.ravel()
        else:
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
        if not self._struct:
            self.array[index] = value
        elif type(value) is self._struct:
            target, source = typing.cast("tuple[Struct, Struct]", (self[index], value))
            target.words[:] = source.words
            target._references.update(source._references)
        else:
            raise TypeError(f"a {_kind(self)} cannot hold {_kind(value)}")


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
        return _Field(np.dtype(hint), hint, offset, _number_access(hint, word))
    if hint == Lanes:
        return _Field(np.dtype((float, WIDTH)), hint, offset, _lanes_access(word))
    if typing.get_origin(hint) is not Table:
        return _Field(np.dtype(np.int64), hint, offset, _struct_access(name, word, hint))
    (item,) = typing.get_args(hint)
    if not isinstance(note, int):
        return _Field(np.dtype((np.int64, 2)), hint, offset, _table_access(name, word, item))
    access = property(functools.partial(_table_in_place, item, word, note))
    return _Field(np.dtype((item, note)), hint, offset, access, note)


def _number_access(kind: type, word: int) -> property:
    is_float = kind is float

    def get(struct: Struct) -> Any:
        return struct._floats[word] if is_float else kind(struct._ints[word])

    def set_(struct: Struct, value: Any) -> None:
        (struct._floats if is_float else struct._ints)[word] = kind(value)

    return property(get, set_)


def _lanes_access(word: int) -> property:
    def get(struct: Struct) -> Lanes:
        value = struct.words[word : word + WIDTH].copy()
        value.flags.writeable = False  # as in compiled code, lanes are assigned whole
        return value

    def set_(struct: Struct, value: Lanes) -> None:
        struct.words[word : word + WIDTH] = value

    return property(get, set_)


def _struct_access(name: str, word: int, wanted: type[Struct]) -> property:
    def set_(struct: Struct, target: Struct) -> None:
        if not isinstance(target, wanted):  # a subclass begins with the same fields
            raise TypeError(f"{_kind(struct)}.{name} needs {wanted.__name__}, not {_kind(target)}")
        struct._references[name] = target
        struct._ints[word] = target.address

    return property(_referred(name), set_)


def _table_access(name: str, word: int, item: type) -> property:
    wanted = item if issubclass(item, Struct) else np.dtype(item).type

    def set_(struct: Struct, target: Table[Any]) -> None:
        if not isinstance(target, Table) or target._item is not wanted:
            raise TypeError(f"{_kind(struct)}.{name} needs Table[{wanted.__name__}], not {_kind(target)}")
        struct._references[name] = target
        struct._ints[word] = target.address
        struct._ints[word + 1] = len(target.array)

    return property(_referred(name), set_)


def _referred(name: str) -> Callable[[Struct], Any]:
    def get(struct: Struct) -> Any:
        try:
            return struct._references[name]
        except KeyError:
            raise AttributeError(f"{_kind(struct)}.{name} was never set on this object") from None

    return get


def _kind(value: Any) -> str:
    return f"Table[{value._item.__name__}]" if isinstance(value, Table) else type(value).__name__


def _table_in_place(item: type[Item], word: int, length: int, struct: Struct) -> Table[Item]:
    return Table(item, struct.words[word:].view(item)[:length])
