"""Live runs from their start to their replay."""

import time

import numpy as np
import psutil
import pytest
from live_runs import LiveRun
from processes import interrupt

import hil
from hil.recording.folder import open_record, read_summary
from hil.scenarios.action_file import HAND_INPUTS

pytestmark = pytest.mark.realtime

MOTION = ("x_m", "y_m", "yaw_rate_radps", "wheel_speed_fl_radps", "brake_pressure_rr_bar", "faults_active")
DRIVE = [
    {"steering_deg": 35.5, "throttle_percent": 80, "noisy on yaw_rate": 0.01},
    {"road": "snow", "pedal_bar": 120, "delayed on BrakePressure": 7},
    {"fade on front": 0.4, "delayed on BrakePressure": 0, "throttle_percent": 0},
    {"stuck on wheel_speed_fl": 1, "road": "wet"},
]


def test_a_drive_is_replayed_bit_for_bit_up_to_its_first_stall(tmp_path):
    """A slowed clock makes a stall rare."""
    with LiveRun(tmp_path / "live", "manual", "--slowdown=4") as run, run.page() as page:
        page.send("start")
        for moves in DRIVE:
            page.let_pass(0.12)
            for control, value in moves.items():
                page.move(control, value)
        page.let_pass(0.12)
        page.send("stop")
        assert page.result()["report"] == "results/report.html"
        status, summary = run.ended()
    assert (status, summary.verdict) == (0, "pass")
    assert {"Road changed to snow", "Fault delayed on BrakePressure switched off"} <= {
        e.text for e in summary.events
    }

    moved = run.folder.rename(tmp_path / "moved")
    replay = hil.run(moved, clock="lockstep", out=tmp_path / "replay")
    live, again = open_record(moved), replay.record
    assert (replay.verdict, again.rows) == ("pass", live.rows)
    assert (replay.folder / HAND_INPUTS).read_text() == (moved / HAND_INPUTS).read_text()
    assert (live["master_pressure_bar"][-1], live["faults_active"][-1]) == (pytest.approx(120), 3)
    stalls = np.flatnonzero(np.isnan(live["compute_us"]))
    steady = slice(stalls.min(initial=live.rows))
    for name in MOTION:
        np.testing.assert_array_equal(again[name][steady], live[name][steady], name)
    assert steady.stop > 0


def test_a_script_waits_for_the_start_and_is_shown_whole(tmp_path):
    with LiveRun(tmp_path, "cruise", "--duration=0.5", "--no-log") as run:
        time.sleep(0.6)
        with run.page() as page:
            assert (page.news["phase"], page.samples) == ("ready", [])
            page.send("start")
            assert page.result()["verdict"] == "pass"  # though the page never asked for more
        assert run.ended()[0] == 0
    assert [sample["time_s"] for sample in page.samples] == pytest.approx(np.arange(0.004, 0.5, 0.005))
    assert [path.name for path in tmp_path.iterdir()] == ["summary.json"]


def test_an_overridden_script_is_invalid_and_ending_it_ends_its_series(tmp_path):
    with LiveRun(tmp_path / "live", "sensor-faults", "--no-log") as run, run.page() as page:
        page.send("start")
        page.move("steering_deg", 1)
        page.let_pass(0.05)
        page.send("stop")
        page.result()
        status, summary = run.ended()
    (first,) = summary.runs
    assert status == 3
    assert "steering_deg was changed by hand" in first.summary.reasons[0]
    replay = hil.run(run.folder / first.folder, clock="lockstep", out=tmp_path / "replay", log=False)
    assert (replay.verdict, replay.summary.reasons[0]) == ("invalid", first.summary.reasons[0])


def test_a_run_that_is_ended_before_its_first_tick_is_no_pass(tmp_path):
    scenario = tmp_path / "moves.toml"
    scenario.write_text('speed_kph = 50\nduration_s = 5\nexpectations = [{ always = "speed_mps > 1" }]')
    with LiveRun(tmp_path / "live", scenario, "--no-log") as run, run.page() as page:
        page.send("stop")
        page.send("start")
        result = page.result()
    assert (result["verdict"], result["reasons"]) == ("invalid", ["The run was ended before it began."])


def test_each_run_of_a_series_is_shown_with_its_controls_at_rest(tmp_path):
    scenario = tmp_path / "two.toml"
    scenario.write_text('base = "cruise"\nduration_s = 0.4\nruns = [{name = "a"}, {name = "b"}]')
    with LiveRun(tmp_path / "live", scenario, "--no-log") as run, run.page() as page:
        page.move("road", "wet")
        page.send("start")
        page.result()
        assert [each.summary.verdict for each in run.ended()[1].runs] == ["invalid", "pass"]
    assert (len(page.samples), page.news["wanted"]) == (80, {})


def test_a_page_that_closes_or_stalls_lets_go_of_the_throttle_and_ctrl_c_keeps_the_record(tmp_path):
    with LiveRun(tmp_path, "manual") as run, run.page() as watcher:
        watcher.send("start")
        for closes in (True, False):
            with run.page() as driver:
                driver.move("pedal_bar", 5)
                driver.move("throttle_percent", 50)
                watcher.until(lambda: watcher.news["wanted"].get("throttle_percent") == 50)
                watcher.let_pass(0.05)
                if closes:
                    driver.close()
                watcher.until(lambda: watcher.news["wanted"]["throttle_percent"] == 0)
        watcher.let_pass(0.05)
        interrupt(run.process)
        watcher.result()
        status, summary = run.ended()
    record = open_record(tmp_path)
    assert (status, record.rows) == (0, summary.timing.ticks)
    assert (record["torque_request_nm"].max(), record["torque_request_nm"][-1]) == (1250, 0)
    assert record["master_pressure_bar"][-1] == 5


def test_ctrl_c_before_the_start_leaves_nothing(tmp_path):
    with LiveRun(tmp_path / "live", "abs-stop") as run, run.page() as page:
        interrupt(run.process)
        assert run.process.wait(20)
        while page.read():
            assert "result" not in page.news
    assert not run.folder.exists()


def test_a_killed_drive_can_be_replayed_to_its_last_move(tmp_path):
    with LiveRun(tmp_path / "live", "manual") as run, run.page() as page:
        page.send("start")
        page.let_pass(0.1)
        page.move("steering_deg", 10)
        page.let_pass(0.6)
    assert read_summary(run.folder).verdict == "invalid"
    replay = hil.run(run.folder, clock="lockstep", out=tmp_path / "replay")
    assert replay.record.rows < open_record(run.folder).rows
    assert replay.record["steering_wheel_rad"][-1] > 0


def test_a_drive_ends_if_its_server_dies(tmp_path):
    with LiveRun(tmp_path, "manual", "--no-log") as run, run.page() as page:
        (server,) = psutil.Process(run.process.pid).children()
        page.send("start")
        page.move("throttle_percent", 100)
        page.let_pass(0.05)
        server.kill()
        status, summary = run.ended()
    assert (status, summary.reasons[0]) == (
        3,
        "The live view's server stopped answering, so the run was ended.",
    )
    assert "throttle_percent" in (tmp_path / HAND_INPUTS).read_text()
