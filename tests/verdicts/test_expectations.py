import collections
import math
import random

import numpy as np
import pytest

from hil.channels import Channel, ChannelTable
from hil.errors import InputError
from hil.quantities import Role
from hil.recording.record import Record
from hil.recording.summary import Conduct
from hil.settings import validate
from hil.verdicts.criteria import Limit
from hil.verdicts.expectations import Expectation
from hil.verdicts.judge import Judge, Judging

HEARD = Channel("Ecu.Lamp", 500, role=Role.RECEIVED, carries="command_warning_lamp", timeout_s=0.13)


def score(columns, criteria=(), **expectation):
    expectations = [Expectation(**expectation)] if expectation else []
    judge = Judge(Judging((), [Limit(**each) for each in criteria], expectations), ChannelTable([HEARD]))
    record = Record.of({name: np.array(values, float) for name, values in columns.items()})
    return judge.score(record, None, Conduct())


def by_hand(when, then, within, lasting):
    """The manual's words, row by row."""

    def is_met(start, afterwards):
        rows = [*then, *[afterwards] * (within + lasting + 1)]
        return any(all(rows[first : first + lasting + 1]) for first in range(start, start + within + 1))

    starts = [row for row, holds in enumerate(when) if holds and not (row and when[row - 1])]
    if not all(is_met(start, True) for start in starts):
        return "fail"
    return "pass" if starts and all(is_met(start, False) for start in starts) else "invalid"


def test_every_trigger_is_judged_as_the_manual_says():
    rng, verdicts = random.Random(0), collections.Counter()
    for _ in range(1500):
        when, then = (
            [v for _ in range(5) for v in [rng.random() < p] * rng.randint(1, 6)] for p in (0.35, 0.6)
        )
        when, then = when[: len(then)], then[: len(when)]
        within, lasting = rng.randrange(8), rng.randrange(5)
        timing = {"within_s": within / 1000, "for_s": lasting / 1000}
        verdict = score({"x_m": when, "y_m": then}, when="x_m > 0", then="y_m > 0", **timing).verdict
        assert verdict == by_hand(when, then, within, lasting), (when, then, timing)
        verdicts[verdict] += 1
    assert min(verdicts.values()) > 200 and len(verdicts) == 3


def test_the_reason_names_the_trigger_that_failed():
    columns = {"faults_active": [0, 1, 1, 0, 1, 1, 1, 1], "Ecu.Lamp": [0, 0, 1, 0, 0, 0, 0, 1]}
    scored = score(columns, name="Lamp", then="Ecu.Lamp == 1", within_s=0.002)
    assert scored.criteria[0].value == pytest.approx(0.003)
    assert scored.reasons == [
        "Lamp: Ecu.Lamp == 1 became true 0.003 s after the trigger at 0.004 s (trigger 2 of 2). "
        "The limit is 0.002 s."
    ]


@pytest.mark.parametrize(
    ("lamp", "reason", "finding"),
    [
        (
            "001110111111",
            "became false at 0.005 s, after 0.003 s",
            "did not last, from 0.005 s until 0.006 s",
        ),
        (
            "001110000000",
            "became false at 0.005 s, after 0.003 s",
            "did not last, from 0.005 s until 0.006 s",
        ),
        ("000001111111", "became true 0.004 s after the trigger", "too late, from 0.001 s until 0.005 s"),
        ("000000000000", "never became true after the trigger", "no response, from 0.001 s until 0.007 s"),
    ],
)
def test_a_response_that_must_last_is_told_with_its_cause_and_its_time(lamp, reason, finding):
    columns = {"faults_active": [0, *[1] * 11], "Ecu.Lamp": list(map(int, lamp))}
    scored = score(columns, then="Ecu.Lamp == 1", within_s=0.002, for_s=0.004)
    assert reason in scored.reasons[0]
    assert [each.text[-len(finding) :] for each in scored.findings] == [finding]


@pytest.mark.parametrize(
    ("lamp", "given", "verdict"),
    [
        ([1, 1, 1, 1, 1], {}, "invalid"),
        ([1, 1, 1, 1, 1], {"must_change": False}, "pass"),
        ([0, 0, 1, 1, 1], {}, "pass"),  # it stays lit, so the second fault finds it so
        ([0, 0, 0, 0, 0], {"then": "Ecu.Lamp == 0"}, "pass"),
        ([0, 0, 0, 0, 0], {"then": "Ecu.Lamp == 0", "must_change": True}, "invalid"),
    ],
)
def test_what_held_before_proves_nothing(lamp, given, verdict):
    columns = {"faults_active": [0, 1, 0, 1, 1], "Ecu.Lamp": lamp}
    assert score(columns, **{"then": "Ecu.Lamp == 1", "within_s": 0.001, **given}).verdict == verdict


@pytest.mark.parametrize(
    ("lamp", "verdict"),
    [
        ([0, 0, 0], "pass"),
        ([0, 1, 0], "fail"),
        ([math.nan, 0, 0], "pass"),
        ([math.nan] * 1100 + [0], "invalid"),
        ([0, math.nan, 0], "invalid"),
        ([0, math.nan, 1], "fail"),
        ([math.nan] * 3, "invalid"),
    ],
)
def test_a_signal_without_a_value_is_no_pass(lamp, verdict):
    assert score({"Ecu.Lamp": lamp}, always="Ecu.Lamp == 0").verdict == verdict
    assert score({"Ecu.Lamp": lamp}, [{"metric": "max.Ecu.Lamp", "max": 0}]).verdict == verdict


@pytest.mark.parametrize(
    ("only_if", "verdict"), [("max.x_m > 1 and min.x_m == 0", "fail"), ("2 * max.x_m < 1", "pass")]
)
def test_only_if_takes_any_condition_on_metrics(only_if, verdict):
    assert score({"x_m": [0, 2]}, [{"metric": "final.x_m", "max": 1, "only_if": only_if}]).verdict == verdict


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"always": "x_m > 0", "within_s": 1}, "always takes no within_s"),
        ({"then": "x_m > 0"}, "within_s is missing"),
        ({"when": "x_m > 0"}, "then is missing"),
        ({"always": "sped_mps > 0"}, "Did you mean speed_mps"),
    ],
)
def test_an_expectation_has_one_of_two_forms(given, message):
    with pytest.raises(InputError, match=message):
        validate(Expectation, given, "file")


@pytest.mark.parametrize(("lamp", "verdict"), [([math.nan, 1, 1], "invalid"), ([math.nan, 0, 1], "pass")])
def test_a_change_counts_from_the_first_value(lamp, verdict):
    expectation = {"when": "x_m > 0", "then": "Ecu.Lamp == 1", "within_s": 1, "must_change": True}
    assert score({"x_m": [1, 1, 1], "Ecu.Lamp": lamp}, **expectation).verdict == verdict
