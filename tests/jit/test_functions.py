import numpy as np
import pytest

from hil.jit import atan, cos, entry, exp, sin, splat
from hil.jit.functions import MAX_ERROR


@entry
def evaluate(points):
    values = np.empty((4, len(points)))
    for index, point in enumerate(points):
        x = splat(point)
        values[0, index], values[1, index] = atan(x)[0], sin(x)[1]
        values[2, index], values[3, index] = cos(x)[2], exp(x)[3]
    return values


@pytest.mark.parametrize("span", [1e-6, 1.0, 16.0, 1e5])
def test_polynomials_stay_within_their_bound_of_libm(span):
    x = np.linspace(-span, span, 200_001)
    values = evaluate(x)
    assert np.abs(values[:3] - [np.arctan(x), np.sin(x), np.cos(x)]).max() < MAX_ERROR
    assert np.abs(values[3] / np.exp(np.clip(x, -16, 16)) - 1).max() < MAX_ERROR


def test_atan_of_infinity_is_a_right_angle():
    assert evaluate(np.array([np.inf, -np.inf]))[0].tolist() == [np.pi / 2, -np.pi / 2]
