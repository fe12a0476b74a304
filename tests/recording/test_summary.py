import json
import math

import numpy as np
import pytest
from synthetic_runs import stop_summary

from hil.recording.record import Record
from hil.recording.summary import Summary, worst
from hil.recording.timing import timing_of


def test_a_run_is_invalid_until_it_has_a_verdict():
    begun = Summary(scenario="stop")
    assert (begun.verdict, begun.reasons) == ("invalid", ["The run did not finish."])
    assert begun.replace(seed=1).reasons == begun.reasons
    assert begun.replace(verdict="pass").reasons == []


def test_json_has_no_nan_and_reads_back():
    summary = stop_summary(metrics={"a": math.nan, "b": -math.inf, "c": np.float64(1.5)})
    assert json.loads(summary.to_json(), parse_constant=pytest.fail)["metrics"] == {
        "a": None,
        "b": None,
        "c": 1.5,
    }
    assert Summary.model_validate_json(summary.to_json()) == summary


def test_runs_together_are_as_good_as_the_worst():
    assert [worst(v) for v in (["pass"], ["fail", "pass"], ["invalid", "fail"], [])] == [
        "pass",
        "fail",
        "invalid",
        "invalid",
    ]


def test_timing_gives_percentiles_and_the_longest_run_of_misses():
    late = np.random.default_rng(0).permutation(np.arange(10_001.0))
    missed = np.zeros(20_002)
    missed[[0, 5, 6, 7, 9, -2, -1]] = 1
    columns = {
        "send_late_us": np.r_[late, late * np.nan],
        "wake_late_us": missed * 0,
        "missed_deadline": missed,
    }
    timing = timing_of(Record.of(columns))
    assert dict(timing.send_late_us) == pytest.approx(
        {"p50": 5000, "p99": 9900, "p99_9": 9990, "max": 10_000}, abs=1
    )
    assert (timing.missed_deadlines, timing.longest_miss_run) == (7, 3)
    assert timing.wake_late_us is timing.compute_us is None


@pytest.mark.parametrize("seed", range(3))
def test_timing_taken_in_pieces_agrees_with_numpy(seed, monkeypatch):
    monkeypatch.setattr("hil.recording.timing._CHUNK_ROWS", 100)
    late = np.random.default_rng(seed).lognormal(3, 3, 5000)
    late[:150] = np.nan
    missed = np.zeros(5000)
    missed[90:310] = missed[311:400] = 1
    timing = timing_of(Record.of({"send_late_us": late, "missed_deadline": missed}))
    expected = np.nanpercentile(late, [50, 99, 99.9, 100], method="higher")
    assert list(dict(timing.send_late_us).values()) == pytest.approx(expected, rel=5e-4)
    assert (timing.send_late_us.max, timing.missed_deadlines, timing.longest_miss_run) == (
        expected[3],
        309,
        220,
    )
