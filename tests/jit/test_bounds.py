import numpy as np
import pytest

from hil.jit import Lanes, Struct, Table, entry
from hil.jit.words import load_word, store_word


class Can(Struct):
    level: float


class Crate(Struct):
    spread: Lanes
    numbers: Table[float]
    cans: Table[Can]
    data: Table[np.uint8]
    spare: Can


@pytest.fixture
def crate(monkeypatch):
    monkeypatch.setattr("numba.config.BOUNDSCHECK", 1)
    return Crate(numbers=Table(float, 3), cans=Table(Can, 2), data=Table(np.uint8, 10))


def get_lane(crate, index):
    return crate.spread[index]


def get_number(crate, index):
    return crate.numbers[index]


def set_number(crate, index):
    crate.numbers[index] = 1.0


def get_struct(crate, index):
    return crate.cans[index].level


def set_struct(crate, index):
    crate.cans[index] = crate.cans[0]


def get_word(crate, index):
    return load_word(crate.data, index)


def set_word(crate, index):
    store_word(crate.data, index, 1)


@pytest.mark.parametrize(
    ("function", "last"),
    [
        (get_lane, 3),
        (get_number, 2),
        (set_number, 2),
        (get_struct, 1),
        (set_struct, 1),
        (get_word, 2),
        (set_word, 2),
    ],
)
def test_an_index_just_outside_is_an_error(crate, function, last):
    compiled = entry(function)
    for index in (0, last):
        assert compiled(crate, index) == function(crate, index)
    for index in (-1, last + 1):
        with pytest.raises(IndexError, match=r"out of range of (Lanes|Table)"):
            compiled(crate, index)


def get_spare(crate):
    return crate.spare.level


def set_spare(crate):
    crate.spare.level = 1.0


def copy_spare(crate):
    crate.cans[0] = crate.spare


@pytest.mark.parametrize("function", [get_spare, set_spare, copy_spare])
def test_a_reference_that_was_never_set_is_an_error(crate, function):
    with pytest.raises(ReferenceError, match="Can is used but was never set"):
        entry(function)(crate)


def test_checked_and_unchecked_code_are_cached_apart(crate, monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    crate.numbers = Table(float, np.array([1.0, 2.0])[:1])
    with pytest.raises(IndexError):
        entry(get_number)(crate, 1)
    monkeypatch.setattr("numba.config.BOUNDSCHECK", None)
    assert entry(get_number)(crate, 1) == 2
