import ctypes
import re
import subprocess
import sys
from typing import Annotated

import numba
import numpy as np
import pytest

from hil.jit import Lanes, Struct, Table, any_lane, call_c, entry, lanes, total, where


class Item(Struct):
    weight: float
    used: bool
    data: Annotated[Table[np.uint8], 3]


class Parcel(Item):
    price: float


class Shelf(Struct):
    count: int
    spread: Lanes
    first: Item
    items: Table[Item]
    numbers: Table[float]


@entry
def weigh(shelf):
    for item in shelf.items:
        if item.used:
            shelf.count += item.data[2]
            shelf.numbers[1] += item.weight
    shelf.items[1] = shelf.first
    shelf.spread = where(shelf.spread > 1.5, -shelf.spread, 2 * lanes(1, 2, 3, 4.0))
    return total(shelf.spread) if any_lane(shelf.spread < 0) else len(shelf.items)


@pytest.mark.parametrize("function", [weigh, weigh.py_func], ids=["compiled", "python"])
def test_compiled_code_and_python_see_the_same_fields(function):
    items = Table.of(Item, [Item(weight=2.5, used=True), Item(weight=7), Item(weight=1, used=True)])
    items[2].data[2] = 200
    shelf = Shelf(count=1, spread=[1, 2, 3, 0], first=Item(weight=9), items=items, numbers=Table(float, 2))

    assert function(shelf) == 5
    assert (shelf.count, list(shelf.numbers), items[1].weight) == (201, [0, 3.5], 9)
    assert shelf.spread.tolist() == [2, -2, -3, 8]


def test_compiled_code_may_not_set_a_reference():
    @entry
    def choose(shelf):
        shelf.first = shelf.items[0]

    with pytest.raises(numba.TypingError, match="first is a reference"):
        choose(Shelf(items=Table(Item, 1)))


READER = """
import sys
from hil.jit import Lanes, Struct, Table

class Wheels(Struct):
    speeds: Lanes

class Log(Struct):
    last: Wheels
    rows: Table[Wheels]

log = Log(last=Wheels(speeds=[1, 2, 3, 4]), rows=Table(Wheels, 2))
log.rows[1] = log.last
print(log.rows[1].speeds[3], *{"numba", "llvmlite"} & sys.modules.keys())
"""


def test_structs_work_without_importing_numba():
    assert subprocess.check_output([sys.executable, "-c", READER], text=True).split() == ["4.0"]


def test_a_misspelt_field_is_an_error():
    for struct in (Item, Parcel, type("Made", (Struct,), {"__annotations__": {"weight": float}})):
        with pytest.raises(AttributeError, match="wieght"):
            struct(wieght=1)
        with pytest.raises(AttributeError, match="wieght"):
            struct().wieght = 1


def test_a_field_cannot_take_a_name_that_every_struct_has():
    with pytest.raises(TypeError, match="Letter cannot have a field address"):

        class Letter(Struct):
            address: int


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("first", Shelf(), "Shelf.first needs Item, not Shelf"),
        ("first", Table(Item, 1), "Shelf.first needs Item, not Table[Item]"),
        ("items", Item(), "Shelf.items needs Table[Item], not Item"),
        ("items", Table(Parcel, 1), "Shelf.items needs Table[Item], not Table[Parcel]"),
        ("numbers", Table(int, 1), "Shelf.numbers needs Table[float64], not Table[int64]"),
        ("numbers", np.zeros(1), "Shelf.numbers needs Table[float64], not ndarray"),
    ],
)
def test_a_reference_refuses_another_type(field, value, message):
    with pytest.raises(TypeError, match=re.escape(message)):
        Shelf(**{field: value})
    shelf = Shelf()
    with pytest.raises(TypeError, match=re.escape(message)):
        setattr(shelf, field, value)
    assert not shelf.words.any()
    with pytest.raises(AttributeError, match=f"Shelf.{field} was never set"):
        getattr(shelf, field)


def test_a_reference_takes_whatever_has_the_same_layout():
    shelf = Shelf(first=Parcel(weight=3, price=4), numbers=Table(np.float64, 1))
    assert entry(lambda shelf: shelf.first.weight + len(shelf.numbers))(shelf) == 4


@pytest.mark.parametrize(("item", "value"), [(Item, Parcel()), (Item, 0), (float, Item())])
def test_a_table_refuses_an_item_of_another_type(item, value):
    with pytest.raises((TypeError, ValueError), match=type(value).__name__):
        Table(item, 1)[0] = value


@pytest.mark.parametrize(
    ("memory", "given"),
    [
        (np.zeros(2), "16"),
        (np.zeros(4), "32"),
        (np.zeros(3, np.uint8), "3"),
        (np.zeros(6)[::2], "memory with gaps"),
    ],
)
def test_a_struct_refuses_memory_that_does_not_fit(memory, given):
    with pytest.raises(ValueError, match=f"Item needs 24 contiguous bytes, not {given}$"):
        Item(memory)


def test_a_struct_lies_over_memory_of_any_shape():
    memory = np.zeros((3, 1))
    Item(memory, weight=2)
    assert memory[0, 0] == 2


@pytest.mark.parametrize("array", [np.zeros(3, np.float32), np.zeros(4)[::2], np.zeros((3, 3))[:, :2]])
def test_a_table_refuses_memory_of_another_type_or_with_gaps(array):
    with pytest.raises(TypeError, match="contiguous"):
        Table(float, array)


@entry
def call_back(shelf):
    return call_c(shelf.count, (shelf.numbers, len(shelf.numbers)))


def test_a_c_function_gets_pointers_and_returns_its_status():
    prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.POINTER(ctypes.c_double), ctypes.c_int64)
    last = prototype(lambda numbers, length: int(numbers[length - 1]))
    shelf = Shelf(count=ctypes.cast(last, ctypes.c_void_p).value, numbers=Table.of(float, [1, 2, -7]))
    assert call_back(shelf) == -7
