import pytest

from hil.jit import entry, unlikely


@entry
def size(number):
    return -number if unlikely(number < 0) else number


@pytest.mark.parametrize("function", [size, size.py_func], ids=["compiled", "python"])
def test_a_hint_changes_no_result(function):
    assert [function(number) for number in (-2, 0, 3)] == [2, 0, 3]
