import itertools
import math
import random

import numpy as np
import pytest

from hil.channels import Channel
from hil.quantities import Kind
from hil.recording.record import Record
from hil.sim.conditions import FALSE, TRUE, UNKNOWN
from hil.sim.formula import parse
from hil.verdicts.criteria import RecordCondition

CHANNELS = {
    "x": Channel("x", 0),
    "y": Channel("y", 1),
    "4WD.in": Channel("4WD.in", 2, kind=Kind.FLAG, value_names={0: "not # on", 1: "On"}),
}


def truths(text, **columns):
    columns = {name.replace("flag", "4WD.in"): np.array(values, float) for name, values in columns.items()}
    return RecordCondition(text, CHANNELS.__getitem__).over(Record.of(columns)).tolist()


def number(rng, depth):
    if not depth:
        return rng.choice(["x", "y", "x", "1", "0", ".5", "2.", "1e0"])
    form = rng.choice(["{} + {}", "({} - {})", "{}*{}", "{} / 4", "{} % 2", "abs({})", "-{}", "+{}", "{}"])
    return form.format(number(rng, depth - 1), number(rng, depth - 1))


def truth(rng, depth):
    if not depth:
        relations = rng.choices(["<", "<=", ">", ">=", "==", "!="], k=rng.choice([1, 1, 2]))
        return "x - y*0 + " + number(rng, 2) + "".join(f" {each} {number(rng, 1)}" for each in relations)
    form = rng.choice(["{} and {}", "{} or {}", "({} or {})", "not {}", "not ({} and {})"])
    return form.format(truth(rng, depth - 1), truth(rng, depth - 1))


def test_random_conditions_mean_what_python_makes_of_them():
    rng, points = random.Random(0), list(itertools.product([-2, -1, 0, 0.5, 1, 2], repeat=2))
    x, y = zip(*points, strict=True)
    for _ in range(300):
        text = truth(rng, rng.randrange(3))
        assert truths(text, x=x, y=y) == [eval(text, {"x": a, "y": b}) for a, b in points], text


def test_random_text_is_a_condition_or_is_refused():
    rng, accepted = random.Random(0), 0
    words = [
        "x",
        " x ",
        "A.B",
        "'On'",
        "1",
        "abs",
        "(",
        ")",
        "<",
        "==",
        "=",
        " and ",
        "not ",
        "-",
        "**",
        "[",
        ".",
        "#",
        ",",
        "_0",
        "\0",
    ]
    for _ in range(20_000):
        try:
            parse("".join(rng.choices(words, k=rng.randint(1, 6))))
            accepted += 1
        except ValueError as error:
            assert "write it as" in str(error) or "value name" in str(error)
    assert accepted > 100


def test_a_missing_value_decides_nothing():
    x, y = zip(*itertools.product([1, 0, math.nan], repeat=2), strict=True)
    t, f, u = TRUE, FALSE, UNKNOWN
    assert truths("x > 0 and y > 0", x=x, y=y) == [t, f, u, f, f, f, u, f, u]
    assert truths("x > 0 or y > 0", x=x, y=y) == [t, t, t, t, f, u, t, u, u]
    assert truths("not x != 1", x=[1, 0, math.nan]) == [t, f, u]


@pytest.mark.parametrize(
    "text",
    [
        "4WD.in",
        "4WD.in == on",
        "'On' == 4WD.in",
        'NOT 4WD.in == "not # on"',
        " ABS(4WD.in)==0x1\n",
        "4WD.in == true",
    ],
)
def test_a_dbcs_names_need_not_be_pythons(text):
    assert truths(text, flag=[0, 1]) == [FALSE, TRUE]


def test_rounding_does_not_spoil_equality():
    assert truths("x + 0.2 == 0.3", x=[0.1, 0.1001]) == [TRUE, FALSE]
    assert truths("x == 4000000001", x=[4e9, 4e9 + 1]) == [FALSE, TRUE]


@pytest.mark.parametrize(
    "text",
    [
        "x = 1",
        "x + 1",
        "1 < 2",
        "x in y",
        "x ** 2 > 1",
        "f(x) > 1",
        "x[0] > 1",
        "(x > 1) + 1 > 1",
        "x < 'a' + 1",
        "__import__('os').system('true') > 0",
        "x > 1 # or y",
        "-" * 990 + "x > 1",
        "(" * 400 + "x>1" + ")" * 400,
        "x < " + "1" * 200_000,
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="write it as"):
        parse(text)
