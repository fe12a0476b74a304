"""`rig.start`: a test that acts on a running scenario."""

import json
import math
import os
import signal
import subprocess
import sys
import time

import can
import numpy as np
import pytest
from c_ecu import needs_cc, program, running
from cabin import on_the_wire, write_car

import hil
from hil.ecu import NO_COMMAND

SILENT = {"kind": "silent", "target": "wheel_speed_fl"}


@pytest.fixture
def car(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_car(tmp_path)


@pytest.fixture
def rig(car):
    with hil.Rig(clock="lockstep", map=car) as rig:
        yield rig


def busy_script(run):
    run.wait(0.3)
    run.set("Cabin.Gear", "n")
    run.set("cabin.voltage", 9.1)
    run.set("road", "Wet")
    run.set("steering_wheel_deg", 10)
    run.inject(kind="noisy", target="yaw_rate", amount=0.002, for_s=0.2)
    run.bus().send(can.Message(arbitration_id=0x1234567, data=b"raw"))
    run.wait(0.2)
    offset = run.inject(kind="offset", target="Cabin.Voltage", amount=1)
    run.set("master_pressure_bar", 20)
    run.wait_until("speed_mps < 26", within_s=2)
    run.clear(offset)
    run.set("ignition", 0)
    run.wait(0.1)
    run.set("Powertrain.Ignition", 1)


def frames_of(result):
    with can.BLFReader(result.folder / "can.blf") as log:
        frames = list(log)
    return [(round(f.timestamp - frames[0].timestamp, 4), f.arbitration_id, bytes(f.data)) for f in frames]


def test_time_moves_only_while_the_script_waits(rig):
    with rig.start("cruise", duration=2) as run:
        time.sleep(0.02)
        assert run.get("time_s") == 0
        run.wait(0.25)
        assert run.get("time_s") == 0.25
        assert run.get("SPEED_MPS") == pytest.approx(100 / 3.6, rel=0.01)
        assert run.wait_until("time_s > 0.3", within_s=0.051) == 0.051
        assert run.wait_until("time_s > 0.3", within_s=0) == 0
    assert (run.result.verdict, run.result.record.rows) == ("pass", 2001)


def test_a_script_that_only_watches_changes_nothing(rig):
    plain = rig.run("abs-stop")
    with rig.start("abs-stop") as run:
        run.wait_until("command_abs_active == 1")
    assert run.result.metrics == plain.metrics
    assert frames_of(run.result) == frames_of(plain)
    assert list(run.result.record) == list(plain.record)


def test_a_run_repeats_exactly_with_and_without_its_script(rig):
    results = []
    for _ in range(2):
        with rig.start("drive", duration=3, seed=5) as run:
            busy_script(run)
        results.append(run.result)
    results.append(rig.run(results[0].folder))
    results.append(rig.run(results[-1].folder))
    first = results[0]
    assert first.verdict == "pass", first.summary.reasons
    for other in results[1:]:
        assert frames_of(other) == frames_of(first)
        assert other.summary.criteria == first.summary.criteria
        assert other.summary.conduct.stimulated == first.summary.conduct.stimulated
        for name, column in first.record.items():
            assert np.array_equal(other.record[name], column, equal_nan=True), name
    assert hil.score(first.folder).summary.criteria == first.summary.criteria


def test_actions_reach_the_wire_and_the_report(rig, car):
    with rig.start("drive", duration=3) as run:
        busy_script(run)
    cabin = [
        (row, (str(s["Gear"]), round(s["Voltage"], 1))) for row, s, _ in on_the_wire(run.result, car, "Cabin")
    ]
    assert list(dict.fromkeys(state for _, state in cabin)) == [("D", 13.5), ("N", 9.1), ("N", 10.1)]
    assert 300 < next(row for row, state in cabin if state[0] == "N") <= 320
    assert cabin[-1][1] == ("N", 9.1)
    assert (0.301, 0x1234567, b"raw") in frames_of(run.result)
    assert run.result.record["ignition_off"].sum() == 100
    assert [channel.name for channel in run.result.summary.channels] == [
        "controller.mu", "Powertrain.Ignition", "Cabin.Gear", "Cabin.Voltage",
    ]  # fmt: skip
    page = run.result.report.read_text("utf-8")
    for text in (
        "set Cabin.Gear to N",
        "set ignition to 0",
        "sent 0x1234567 [72 61 77]",
        "Cabin.Voltage ends",
    ):
        assert text in page


def test_the_monitors_know_a_scripts_faults(rig):
    with rig.start("drive", duration=3) as run:
        run.wait(0.5)
        run.inject(**SILENT)
        took_s = run.wait_until("command_warning_lamp == 1", within_s=1)
    assert run.result.verdict == "pass"
    assert run.result.summary.criteria[-1].value == pytest.approx(took_s)
    assert [(fault.kind, fault.start_s) for fault in run.result.summary.conduct.faults] == [("silent", 0.501)]


def test_clearing_ends_the_scenarios_faults_too(rig):
    later = {"kind": "fade", "target": "all", "amount": 0.1, "at_s": 0.8}
    with rig.start("drive", duration=1, faults=[later | {"at_s": 0.1}, later]) as run:
        run.wait(0.5)
        run.clear()
    spans = [(fault.start_s, fault.end_s) for fault in run.result.summary.conduct.faults]
    assert spans == [pytest.approx((0.1, 0.501)), (0.8, None)]
    assert run.result.record["faults_active"].sum() == 401 + 201
    assert run.result.verdict == "pass"


def test_a_lamp_that_was_lit_before_the_fault_proves_nothing(car):
    def step(inputs, outputs):
        outputs.warning_lamp = 1

    with hil.Rig(clock="lockstep", controller=step) as rig, rig.start("drive", duration=2) as run:
        run.wait(0.5)
        run.inject(**SILENT)
        run.wait(0.1)
        run.wait_until("EcuStatus.WarningLamp == 1", within_s=0.5)
    assert run.result.verdict == "invalid"
    assert "held already" in run.result.summary.reasons[0]


@pytest.mark.parametrize("ready", ["command_ecu_ready == 1", "EcuStatus.Ready == 1"])
def test_what_the_ecu_said_before_an_ignition_cycle_does_not_count(car, ready):
    class SlowToStart:
        off_s = -1.0

        def step(self, inputs, outputs):
            self.off_s = self.off_s if inputs.ignition or inputs.time_s < 0.1 else inputs.time_s
            if inputs.time_s < self.off_s + 0.4:
                outputs.ecu_ready = NO_COMMAND

    with hil.Rig(clock="lockstep", controller=SlowToStart) as rig, rig.start("drive", duration=2) as run:
        run.wait(0.5)
        run.set("ignition", 0)
        run.wait(0.03)
        run.set("ignition", 1)
        assert 0.39 < run.wait_until(ready, within_s=1) < 0.45


def test_a_timeout_fails_however_early_it_ends_the_manoeuvre(rig):
    with pytest.raises(hil.WaitTimeout), rig.start("abs-stop", log=False) as run:
        run.wait_until("command_warning_lamp == 1", within_s=0.1)
    assert (run.result.verdict, len(run.result.summary.reasons)) == ("fail", 1)


def test_a_road_that_the_script_spoils_is_not_the_ecus_fault(rig):
    with rig.start("type-0", log=False) as run:
        run.set("road", "ice")
    assert run.result.verdict == "invalid"


def test_sigterm_ends_a_script_as_ctrl_c_does(rig):
    with pytest.raises(KeyboardInterrupt), rig.start("cruise", log=False) as run:
        signal.raise_signal(signal.SIGTERM)
    assert run.result.summary.reasons[0] == "The run was interrupted."
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_stale_command_has_no_value(rig):
    with pytest.raises(hil.WaitTimeout), rig.start("drive", duration=3) as run:
        run.inject(kind="dropped", target="warning_lamp")
        run.wait(0.5)
        assert math.isnan(run.get("command_warning_lamp"))
        run.wait_until("command_warning_lamp == 0", within_s=0.5)
    assert run.result.verdict == "invalid"


@pytest.mark.parametrize("is_caught", [False, True])
def test_a_wait_that_times_out_fails_the_run_and_its_repeat(rig, is_caught):
    with pytest.raises(hil.WaitTimeout) if not is_caught else open(os.devnull):  # noqa: PTH123, SIM117
        with rig.start("cruise", duration=2) as run:
            try:
                run.wait_until("command_warning_lamp == 1", within_s=0.5)
            except hil.WaitTimeout:
                if not is_caught:
                    raise
    assert run.result.verdict == rig.run(run.result.folder).verdict == "fail"
    assert "command_warning_lamp == 1 never became true" in run.result.summary.reasons[0]


@pytest.mark.parametrize(
    "error", [ValueError("no good"), AssertionError(), KeyboardInterrupt(), SystemExit(0)]
)
def test_a_script_that_raises_keeps_its_record_and_is_no_pass(rig, error):
    with pytest.raises(type(error)), rig.start("cruise", duration=2) as run:
        run.wait(1.5)
        raise error
    assert (run.result.verdict, run.result.record.rows) == ("invalid", 1501)
    assert hil.score(run.result.folder).verdict == "invalid"
    repeat = rig.run(run.result.folder)
    assert (repeat.verdict, repeat.record.rows) == ("invalid", 1501)
    if isinstance(error, ValueError):
        assert "raised ValueError at test_scripts.py, line" in run.result.summary.reasons[0]


def test_a_script_cannot_outlast_its_run(rig):
    with pytest.raises(hil.HilError, match=r"ended at 2\.000 s.*longer duration"):  # noqa: SIM117
        with rig.start("cruise", duration=2) as run:
            run.wait(2)
            run.wait(0.001)
    assert run.result.verdict == "invalid"


def test_stopping_is_as_a_shorter_duration(rig):
    verdicts = []
    for scenario in ("cruise", "abs-stop"):
        with rig.start(scenario) as run:
            run.wait(2)
            run.stop()
        assert run.result.record.rows == rig.run(run.result.folder).record.rows == 2002
        verdicts.append(run.result.verdict)
    assert verdicts == ["pass", "invalid"]


def test_a_controller_that_fails_ends_the_wait_with_its_cause(car):
    def step(inputs, outputs):
        assert inputs.time_s < 0.5

    with hil.Rig(clock="lockstep", controller=step) as rig:  # noqa: SIM117
        with pytest.raises(hil.HilError, match="raised AssertionError"), rig.start("cruise") as run:
            run.wait(1)
    assert run.result.verdict == "invalid"


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda run: run.set("Cabin.Gaer", 1), "Cabin.Gear"),
        (lambda run: run.set("Cabin.Gear", 2.5), "does not fit"),
        (lambda run: run.set("Cabin.Voltage", math.nan), "does not fit"),
        (lambda run: run.set("Cabin.Counter", 1), "counter"),
        (lambda run: run.set("EcuStatus.Ready", 1), "The ECU sends it"),
        (lambda run: run.set("Ins.Speed", 1), "rest_bus"),
        (lambda run: run.set("speed_mps", 1), "cannot be set"),
        (lambda run: run.set("master_pressure_bar", 300), "master_pressure_bar must be from 0 to 250"),
        (lambda run: run.set("ignition", 0.5), "0 or 1"),
        (lambda run: (run.set("ignition", 0), run.set("ignition", 1)), "only every 10 ms"),
        (lambda run: run.clear(run.inject(**SILENT)), "has not begun"),
        (lambda run: run.bus().send_periodic(can.Message(), 0.1), "cannot work in lockstep"),
        (lambda run: run.uds(tx="7e0"), "as numbers"),
        (lambda run: run.get("sped_mps"), "speed_mps"),
        (lambda run: run.get("command_pump"), "does not receive"),
        (lambda run: run.wait(-1), "seconds"),
        (lambda run: run.wait_until("speed_mps >"), "wait_until"),
        (lambda run: run.inject(kind="silent", target="wheel"), "not a target"),
        (lambda run: run.clear(hil.Fault(**SILENT)), "no such fault"),
        (lambda run: run.bus().send(can.Message(arbitration_id=768, is_extended_id=False)), "that of Cabin"),
        (lambda run: run.bus().send(can.Message(arbitration_id=1, data=bytes(9))), "cannot be sent"),
        (lambda run: run.uds(tx=0x7E0, rx=768), "that of Cabin"),
        (lambda run: run.uds(p2_timeot=1), "p2_timeout"),
    ],
)
def test_a_bad_request_names_its_cause(rig, act, cause):
    with rig.start("cruise", duration=0.01, log=False) as run, pytest.raises(hil.InputError, match=cause):
        act(run)


def test_what_cannot_be_scripted_is_refused(rig):
    with pytest.raises(hil.InputError, match="series"), rig.start("abs-surfaces"):
        pass
    with (
        rig.start("cruise", duration=0.01) as run,
        pytest.raises(hil.InputError, match="one scenario at a time"),
    ):
        rig.run("cruise")
    with pytest.raises(hil.HilError, match="has ended"):
        run.get("time_s")


def test_the_bus_hears_both_ends_on_the_benchs_clock(rig):
    with rig.start("cruise", duration=2) as run:
        everything, cabin = run.bus(), run.bus(can_filters=[{"can_id": 768, "can_mask": 0x7FF}])
        first, second = cabin.recv(1), cabin.recv(1)
        assert second.timestamp - first.timestamp == pytest.approx(0.02)
        cabin.set_filters([{"can_id": 0x555, "can_mask": 0x7FF}])
        before_s = run.get("time_s")
        cabin.send(can.Message(arbitration_id=0x555, is_extended_id=False))
        assert cabin.recv(0.1) is None
        assert run.get("time_s") == pytest.approx(before_s + 0.1)
        heard = [
            (frame.arbitration_id, bytes(frame.data)) for frame in iter(lambda: everything.recv(0), None)
        ]
    logged = [frame[1:] for frame in frames_of(run.result) if frame[1] != 0x555]
    assert len(heard) > 100
    assert heard == logged[: len(heard)]


def test_a_burst_of_frames_leaves_in_order_one_a_tick(rig):
    with rig.start("cruise", duration=2) as run:
        bus = run.bus()
        for number in range(1500):
            bus.send(can.Message(arbitration_id=0x555, data=number.to_bytes(2)))
    sent = [
        (time_s, int.from_bytes(data)) for time_s, can_id, data in frames_of(run.result) if can_id == 0x555
    ]
    assert sent == [(round((number + 1) / 1000, 4), number) for number in range(1500)]
    assert frames_of(rig.run(run.result.folder)) == frames_of(run.result)


def test_a_notifier_listens_without_moving_time(rig):
    with rig.start("cruise", duration=1) as run:
        notifier = can.Notifier(run.bus(), [reader := can.BufferedReader()], timeout=0.01)
        run.wait(0.01)
        assert reader.get_message(5)
        notifier.stop()
        assert run.get("time_s") == 0.01


@pytest.mark.realtime
def test_on_the_wall_clock_an_action_is_in_the_next_row(car):
    with hil.Rig(map=car) as rig, rig.start("drive", duration=2) as run:
        busy_script(run)
    lines = (run.result.folder / "hand-inputs.jsonl").read_text().splitlines()[1:]
    off_s = next(action["time_s"] for action in map(json.loads, lines) if action["control"] == "ignition")
    assert run.result.record["ignition_off"].argmax() == round(1000 * off_s) + 1
    repeat = hil.run(run.result.folder, clock="lockstep", map=car)
    assert repeat.record["x_m"][-1] == pytest.approx(run.result.record["x_m"][-1], rel=1e-6)


@needs_cc
@pytest.mark.realtime
def test_a_wire_serves_scripts_and_plain_runs_in_turn(tmp_path_factory, car):
    with (
        running(program(tmp_path_factory)) as (_, channel),
        hil.Rig(interface="slcan", channel=channel) as rig,
    ):
        rig.attempts = 4
        before = rig.run("cruise", duration=1)
        with pytest.raises(ZeroDivisionError), rig.start("cruise") as run:
            run.wait(0.2)
            run.get("speed_mps") / 0
        after = rig.run("cruise", duration=1)
    assert [result.verdict for result in (before, run.result, after)] == ["pass", "invalid", "pass"]
    assert 200 < run.result.record.rows < 1000


KILLED = """
import sys, hil
with hil.Rig(interface="slcan", channel=sys.argv[1]) as rig, rig.start("cruise", out="run") as run:
    run.wait(0.2)
    print("running", flush=True)
    run.wait(9)
"""


@needs_cc
@pytest.mark.realtime
def test_a_killed_script_leaves_a_whole_record(tmp_path_factory, car):
    with (
        running(program(tmp_path_factory)) as (_, channel),
        running(sys.executable, "-c", KILLED, channel) as (script, _),
    ):
        script.kill()
        subprocess.Popen.communicate(
            script, timeout=30
        )  # the bench's process holds the pipe until it is done
    result = hil.open_run("run")
    assert result.verdict == "invalid"
    assert "the script's process has ended" in result.summary.reasons[0]
    assert result.report.name == "report.html"
