import random

import pytest

from hil.sim.conditions import comparison


def test_random_text_means_what_python_makes_of_it_or_is_refused():
    rng, accepted = random.Random(0), 0
    parts = [
        ["x", "abs(x)", " x ", "abs(x", "", "x)"],
        ["<", ">", "<=", ">= ", "=", "<>", ""],
        ["1", "-1.", "+.5", "1e0", "1E999", "0", "nan", "1,5", "1e", "--1", ""],
    ]
    for _ in range(1000):
        text = "".join(map(rng.choice, parts))
        try:
            parsed = comparison(text)
        except ValueError as error:
            assert "write it as" in str(error)
            continue
        accepted += 1
        for x in (-2, -1, 0, 0.5, 1, 2):
            assert parsed.holds(x) == eval(text.strip(), {"x": x}), text
    assert accepted > 100


def test_a_long_text_is_refused_without_backtracking():
    with pytest.raises(ValueError, match="write it as"):
        comparison("x < " + "1" * 200_000 + "!")
