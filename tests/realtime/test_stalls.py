"""A stalled bench neither blames nor flatters the ECU."""

import numpy as np
import pytest
from stalls import stall

import hil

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
