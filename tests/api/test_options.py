import inspect

import pytest

import hil
from hil.options import RigOptions, RunOptions


@pytest.mark.parametrize("function", [hil.Rig, hil.run, hil.suite, hil.sweep, hil.tune, hil.check])
def test_a_misspelt_keyword_is_named_with_the_right_one(function):
    with pytest.raises(hil.InputError, match=r"cheksum: .* Did you mean checksum\?"):
        function(cheksum="crc.py")


def test_run_takes_what_the_rig_and_its_run_take():
    of_a_run = inspect.signature(hil.Rig.run).parameters.keys() - {"self", "scenario"}
    assert RunOptions.__annotations__.keys() == of_a_run | RigOptions.__annotations__.keys()
