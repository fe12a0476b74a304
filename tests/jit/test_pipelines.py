import gc

import pytest

from hil.jit import entry, kernel


@kernel
def _half(number):
    if number % 2:
        raise ValueError("odd")
    print(number)
    return number // 2


@kernel
def _quarter(number):
    return _half(_half(number))


def test_a_kernel_deep_inside_can_still_print_and_raise(capsys):
    quarter = entry(lambda number: _quarter(number))
    assert quarter(12) == 3
    assert capsys.readouterr().out.split() == ["12", "6"]
    with pytest.raises(ValueError, match="odd"):
        quarter(6)
    assert gc.isenabled()
