"""A stalled bench neither blames nor flatters the ECU."""

import numpy as np
import pytest
from c_ecu import needs_cc, program, running
from stalls import answer_in_the_next_tick, stall

import hil
from hil.realtime.budget import invalid_only_for_timing

STOP = {"speed_kph": 50}
pytestmark = pytest.mark.realtime


def test_a_built_in_controller_does_not_notice_a_stall(tmp_path, monkeypatch):
    stall(monkeypatch, {520: 80, 700: 400, 1200: 9})
    paced, simulated = (
        hil.run(clock=clock, set=STOP, out=tmp_path / clock) for clock in ("realtime", "lockstep")
    )
    assert (paced.verdict, paced.summary.timing.longest_miss_run) == ("pass", 399)
    assert np.nanmin(paced.record["latency_ms"]) >= 0
    for channel in ("x_m", "slip_fl", "command_brake_pressure_rr_bar", "command_age_ms"):
        np.testing.assert_allclose(paced.record[channel], simulated.record[channel], rtol=1e-9, atol=1e-9)


def test_its_failure_stands_and_a_limit_that_was_asked_for_holds(tmp_path, monkeypatch):
    def locks(inputs, outputs):
        pass

    stall(monkeypatch, {600: 80}, {600: 80})
    options = {"controller": locks, "set": STOP, "log": False}
    assert hil.run(out=tmp_path / "default", **options).verdict == "fail"
    assert (
        hil.run(out=tmp_path / "asked", timing_budget={"longest_miss_run": 50}, **options).verdict
        == "invalid"
    )


@pytest.fixture
def stalled_stop(tmp_path_factory):
    def run(stalls, **changes):
        with pytest.MonkeyPatch.context() as patch, running(program(tmp_path_factory)) as (_, channel):
            answer_in_the_next_tick(patch, stall(patch, stalls))
            out = tmp_path_factory.mktemp("run")
            return hil.run(interface="slcan", channel=channel, set=STOP | changes, log=False, out=out)

    return run


@needs_cc
def test_an_external_ecu_is_within_2_percent_or_the_run_is_invalid(stalled_stop):
    undisturbed_m = stalled_stop({}).metrics["stopping_distance_m"]
    for harmless in ({100: 90}, {540: 2, 1100: 5, 1500: 5}):  # while it is idle, and few
        result = stalled_stop(harmless)
        assert result.verdict == "pass"
        assert result.metrics["stopping_distance_m"] == pytest.approx(undisturbed_m, rel=0.02)
    long_one, many = stalled_stop({490: 60}), stalled_stop(dict.fromkeys(range(600, 1200, 45), 9))
    assert long_one.metrics["stopping_distance_m"] != pytest.approx(undisturbed_m, rel=0.02)
    for result in (long_one, many):
        assert (result.verdict, "while the ECU had to act" in result.summary.reasons[0]) == ("invalid", True)
    assert stalled_stop({560: 5}).verdict == "invalid"  # as the pedal goes down


@needs_cc
def test_a_lock_that_is_a_little_too_long_is_not_held_against_an_ecu_after_a_stall(stalled_stop):
    def stop(stalls, limit_s):
        return stalled_stop(stalls, criteria=[{"metric": "longest_lock_s", "max": limit_s}]).summary

    narrow = stop({1100: 5}, -0.001)  # the example hardly locks, so only a limit below zero is always missed
    assert narrow.verdict == "invalid" and invalid_only_for_timing(narrow)
    assert [stop({1100: 5}, -0.2).verdict, stop({}, -0.001).verdict] == ["fail", "fail"]


def strict_suite(out, **options):
    suite = hil.suite(
        "cruise",
        duration=0.1,
        clock="realtime",
        timing_budget={"longest_miss_run": 1},
        log=False,
        out=out,
        **options,
    )
    return suite.summary.runs[0].summary


def test_a_suite_repeats_a_run_that_is_invalid_only_for_timing_and_records_that(tmp_path, monkeypatch):
    stall(monkeypatch, {20: 5}, {30: 950})
    run = strict_suite(tmp_path)
    assert (run.verdict, run.earlier_attempts) == ("pass", ["cruise.attempt-1", "cruise.attempt-2"])
    ended = hil.open_run(tmp_path / "cruise.attempt-2").summary
    assert "stalled the bench" in ended.reasons[0]
    assert (ended.timing.longest_miss_run, ended.timing.wake_late_us.max) == (950, 950_000)
    assert "cruise.attempt-1" in (tmp_path / "junit.xml").read_text("utf-8")


def test_it_gives_up_after_four_attempts_and_never_repeats_a_crash(tmp_path, monkeypatch):
    stall(monkeypatch, *[{20: 5}] * 5)
    run = strict_suite(tmp_path / "stalls")
    assert (run.verdict, len(run.earlier_attempts)) == ("invalid", 3)
    run = strict_suite(tmp_path / "crash", controller=lambda inputs, _: int(inputs.time_s > 0.05))
    assert (run.verdict, run.timing.missed_deadlines > 0, run.earlier_attempts) == ("invalid", True, [])
