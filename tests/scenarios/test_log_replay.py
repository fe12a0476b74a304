"""A run's own can.blf is a bus log, and python-can and cantools read both sides independently."""

import copy
import csv
from importlib.resources import files

import can
import cantools
import numpy as np
import pytest
from bus_nodes import PATIENT
from c_ecu import library, needs_cc, program, running
from hil.controllers import reference

import hil
from hil.recording import feeder

DBC = cantools.database.load_file(files("hil.dbc") / "bench.dbc")
OWN = {message.frame_id for message in DBC.messages if "ECU" in message.senders}
STOP = {"speed_kph": 50}
SOFTER = {"controller.slip_high_mu": 0.05}
LAMP_STAYS_DARK = [{"always": "EcuStatus.WarningLamp == 0"}]


def frames(folder):
    with can.BLFReader(folder / "can.blf") as reader:
        return list(reader)


def timed(messages):
    start_s = messages[0].timestamp
    return [(round((m.timestamp - start_s) * 1000), m.arbitration_id, bytes(m.data)) for m in messages]


def like(message, later_s=0.0, **changes):
    message = copy.copy(message)
    message.timestamp += later_s
    for name, value in changes.items():
        setattr(message, name, value)
    message.dlc = len(message.data)
    return message


@pytest.fixture(scope="module")
def stop(tmp_path_factory):
    return hil.run("abs-stop", clock="lockstep", set=STOP, out=tmp_path_factory.mktemp("stop"))


@pytest.fixture(scope="module")
def logged(stop):
    return frames(stop.folder)


@pytest.fixture
def replay(tmp_path):
    """Of a file, or of messages."""

    def run(source, changes=None, suffix=".blf", **options):
        number = len(list(tmp_path.iterdir()))
        if isinstance(source, list):
            with can.Logger(path := tmp_path / f"drive-{number}{suffix}") as writer:
                for message in sorted(source, key=lambda message: message.timestamp):
                    writer(message)
            source = path
        options = {"clock": "lockstep", "log": False, "out": tmp_path / str(number), **options}
        return hil.run("replay", inputs=source, set=changes, **options)

    return run


def test_the_same_controller_gives_the_same_frames_in_the_same_ticks(stop, logged, replay):
    result = replay(stop.folder / "can.blf", log=True)
    result.assert_verdict("pass")
    again = timed(frames(result.folder))
    assert again == timed(logged)[: len(again)]
    assert len(again) > len(logged) - 8
    assert (result.metrics["different_s"], result.metrics["compared_signals"]) == (0, 12)
    record, rows = result.record, result.record.rows
    assert "speed_mps" not in record
    assert "logged_EcuStatus.Counter" not in record
    np.testing.assert_array_equal(
        record["logged_EcuStatus.AbsActive"][20:], stop.record["command_abs_active"][20:rows]
    )
    wheels = DBC.get_message_by_name("WheelSpeeds")
    told = [wheels.decode(m.data)["WheelSpeedFL"] for m in logged if m.arbitration_id == wheels.frame_id]
    assert record["sensor_wheel_speed_fl_radps"] == pytest.approx(told[:rows])
    assert "logged_EcuStatus.SpeedEstimate" in (result.folder / "report.html").read_text("utf-8")


def test_a_changed_calibration_differs_and_can_be_scored_again(stop, replay, tmp_path):
    result = replay(stop.folder / "can.blf", SOFTER, log=True)
    result.assert_verdict("fail")
    braking_s = stop.record["time_s"][(stop.record["master_pressure_bar"] > 0).argmax()]
    assert braking_s < result.metrics["same_until_s"] < braking_s + 0.5
    assert "first differs from the log" in result.summary.reasons[0]
    assert (
        hil.run(result.folder, clock="lockstep", out=tmp_path / "again", log=False).metrics == result.metrics
    )
    verdicts = {
        "pass": [
            {"comparison.tolerances": {"BrakePressure.*": 200, "EcuStatus.*": 200}},
            {"criteria": [{"metric": "same_until_s", "min": braking_s}]},
            {"expectations": LAMP_STAYS_DARK, "comparison.required": False},
        ],
        "fail": [{}, {"expectations": LAMP_STAYS_DARK}, {"comparison.required": False}],
    }
    for verdict, cases in verdicts.items():
        for number, changes in enumerate(cases):
            hil.score(result.folder, set=changes, out=tmp_path / f"{verdict}{number}").assert_verdict(verdict)


@pytest.mark.parametrize("suffix", [".asc", ".log"])
def test_a_text_log_with_jitter_gives_the_same_answers(logged, replay, suffix):
    jitter_s = np.random.default_rng(0).uniform(0, 4e-4, len(logged))
    assert replay(list(map(like, logged, jitter_s)), suffix=suffix).metrics["worst_difference_ratio"] == 0


def test_a_log_longer_than_the_ring_is_played_whole(stop, replay, monkeypatch):
    monkeypatch.setattr(feeder, "RING_FRAMES", 100)
    assert replay(stop.folder / "can.blf").metrics["worst_difference_ratio"] == 0


def test_a_part_from_the_middle_is_played_in_step_with_the_ecu(stop, replay):
    result = replay(stop.folder / "can.blf", {"log.from_s": 0.013}, duration=0.4, log=True)
    assert result.record.rows == 401
    ours, logged = (np.diff(result.record[f"{side}EcuStatus.SpeedEstimate"][50:]) for side in ("", "logged_"))
    assert {*np.flatnonzero(ours) % 10} == {*np.flatnonzero(logged) % 10} != set()


def test_other_frames_go_out_but_not_the_ecus_own_nor_diagnostics(logged, replay):
    ids = {0x555: True, 0x556: False, 0x7E0: True, 0x7E8: False, 0x7DF: False, 178: False}
    others = [like(logged[500], arbitration_id=can_id) for can_id in ids]
    burst = [like(logged[900], arbitration_id=0x600, data=bytes([n])) for n in range(100)]
    changes = {"log.leave_out": [0x556], "log.play": [0x7E0]}
    result = replay([*logged, *others, *burst, like(logged[9], is_error_frame=True)], changes, log=True)
    sent = [message for message in frames(result.folder) if not message.is_rx]
    assert {can_id: any(m.arbitration_id == can_id for m in sent) for can_id in ids} == ids
    assert [m.data[0] for m in sent if m.arbitration_id == 0x600] == list(range(100))
    notes = " ".join(event.text for event in result.summary.events)
    assert all(part in notes for part in ("sender: 0xb2", "ids: 0x7df, 0x7e8", "1 error frames"))


def test_a_log_without_answers_passes_only_by_criteria(logged, replay):
    told = [message for message in logged if message.arbitration_id not in OWN]
    assert "No answer could be compared" in replay(told).summary.reasons[0]
    assert replay(told).verdict == "invalid"
    never = [{"metric": "max.EcuStatus.AbsActive", "max": 0, "only_if": "max.sensor_ax_mps2 > 99"}]
    assert replay(told, {"criteria": never}).verdict == "invalid"
    assert replay(told, {"expectations": LAMP_STAYS_DARK}).verdict == "pass"
    assert replay(told, {"criteria": [{"metric": "max.EcuStatus.AbsActive", "max": 0}]}).verdict == "fail"


def test_no_ecu_is_no_pass(logged, replay):
    with pytest.raises(hil.InputError, match="needs an ECU"):
        replay(logged, controller="none")


@pytest.mark.realtime
def test_a_silent_ecu_is_no_pass_though_the_log_is_silent_too(logged, replay):
    checks = {"criteria": [{"metric": "max.sensor_ax_mps2", "max": 99}], "comparison.required": False}
    late = [m for m in logged if m.arbitration_id not in OWN or m.timestamp > logged[0].timestamp + 0.25]
    result = replay(late, checks, clock="realtime", controller="external", duration=0.3, **PATIENT)
    assert (result.verdict, result.summary.reasons[0][:26]) == ("invalid", "The ECU never sent a valid")


def test_an_ecu_that_gives_up_and_warns_is_judged(logged, replay):
    result = replay([m for m in logged if m.arbitration_id != 208 or m.timestamp < logged[0].timestamp + 0.3])
    assert result.verdict == "fail"
    assert "EcuStatus.WarningLamp" in [finding.channels[0] for finding in result.summary.findings]


def test_an_ecu_that_fell_silent_in_the_log_is_a_difference(logged, replay):
    start_s = logged[0].timestamp
    result = replay([m for m in logged if not (m.arbitration_id in OWN and 0.5 < m.timestamp - start_s < 1)])
    assert result.verdict == "fail"
    assert "against no value" in result.summary.reasons[0]


def test_a_gap_in_the_log_is_not_the_ecus_fault(logged, replay):
    result = replay([like(m, 3.0 * (m.timestamp - logged[0].timestamp > 0.3)) for m in logged])
    assert result.verdict == "invalid"
    assert "gap after 0.30" in result.summary.reasons[0]


def test_a_gap_in_only_the_sensors_is_a_fault_that_the_log_reproduces(tmp_path, replay):
    names = ["WheelSpeeds", "Motion", "Driver", "Powertrain"]
    faults = [{"kind": "dropped", "target": name, "at_s": 0.3, "for_s": 1.5} for name in names]
    first = hil.run("cruise", clock="lockstep", faults=faults, duration=2, out=tmp_path / "first")
    result = replay(first.folder / "can.blf", log=True)
    result.assert_verdict("pass")
    assert result.record["EcuStatus.WarningLamp"][1500] == 1
    assert np.isnan(result.record["sensor_yaw_rate_radps"][1500])


def test_each_bus_gets_its_own_channel(tmp_path, replay):
    second = '[buses.private]\nsend.wheel_speed_fl = "WheelSpeeds.WheelSpeedFL"\nrest_bus = ["BrakeTorque"]\n'
    (path := tmp_path / "two.toml").write_text((files("hil.dbc") / "pressure.toml").read_text() + second)
    rig = {"map": path, "dbc": files("hil.dbc") / "bench.dbc"}
    first = hil.run("abs-stop", clock="lockstep", set=STOP, duration=1, out=tmp_path / "first", **rig)
    swapped = [like(message, channel=1 - message.channel) for message in frames(first.folder)]
    checks = {"expectations": [{"always": "main:logged_EcuStatus.WarningLamp == logged_EcuStatus.TcsActive"}]}
    result = replay(swapped, checks, log=True, **rig)
    result.assert_verdict("pass")
    again, before = (
        [(m.channel, m.arbitration_id, m.data) for m in frames(r.folder)] for r in (result, first)
    )
    assert again == before[: len(again)]
    assert result.metrics["compared_signals"] == 12


def test_a_channel_is_found_or_must_be_chosen(logged, replay):
    body = [like(message, channel=0, arbitration_id=0x400) for message in logged[::50]]
    chassis = [like(message, channel=2) for message in logged]
    replay(body + chassis).assert_verdict("pass")
    mirrored = [like(message, channel=1) for message in logged if message.arbitration_id not in OWN]
    replay(mirrored + chassis).assert_verdict("pass")
    with pytest.raises(hil.InputError, match=r"channels 1 and 3.*log.channels.main=1"):
        replay(logged + chassis)
    assert replay(mirrored + chassis, {"log.channels.main": 2}).verdict == "invalid"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"criteria": [{"metric": "stopping_distance_m", "max": 99}]}, "without a car"),
        ({"expectations": [{"always": "yaw_rate_radps < 9"}]}, "Use sensor_yaw_rate_radps"),
        ({"end_when": "speed_mps < 1"}, "without a car"),
        ({"faults": [{"kind": "silent", "target": "yaw_rate"}]}, "cannot have faults"),
        ({"log.from_s": 99}, "before log.from_s"),
        ({"log.channels.main": "can7"}, "no channel can7"),
        ({"log.leave_out": ["Moton"]}, "Did you mean Motion"),
        ({"log.play": ["EcuStatus"]}, "the ECU's own"),
        ({"comparison.ignore": ["EcuStatus.Lamp"]}, "no answer matches"),
    ],
)
def test_what_a_log_cannot_do_is_refused(stop, replay, changes, message):
    with pytest.raises(hil.InputError, match=message):
        replay(stop.folder / "can.blf", changes)


def test_a_log_that_cannot_be_played_is_refused_with_its_cause(stop, logged, replay):
    cases = {
        r"none of the messages.*Its ids are 0x400": [like(m, arbitration_id=0x400) for m in logged[:50]],
        r"no frames for 172,80\d s.*log.from_s=172": [*logged[:50], like(logged[50], 172_800)],
        "faster than the 32": [*logged, *[like(logged[500], arbitration_id=0x400)] * 1000],
        "No such file": stop.folder / "missing.blf",
    }
    for message, source in cases.items():
        with pytest.raises(hil.InputError, match=message):
            replay(source)


def test_a_cut_log_is_played_only_as_far_as_the_user_says(stop, replay, tmp_path):
    (tmp_path / "cut.blf").write_bytes(
        (content := (stop.folder / "can.blf").read_bytes())[: len(content) // 2]
    )
    with pytest.raises(hil.InputError, match=r"damaged after .* only .* bytes. --duration [\d.]+ plays"):
        replay(tmp_path / "cut.blf")
    replay(tmp_path / "cut.blf", duration=0.4).assert_verdict("pass")


def test_a_sweep_finds_the_calibration_of_the_log(stop, tmp_path):
    (path := tmp_path / "drive.toml").write_text(
        f'base = "replay"\ninputs = "{stop.folder.as_posix()}/can.blf"'
    )
    grid = {"controller.slip_high_mu": [0.05, reference.PARAMETERS["slip_high_mu"].default, 0.15]}
    result = hil.sweep(path, grid=grid, jobs=1, out=tmp_path / "sweep")
    rows = list(csv.DictReader((result.folder / "results.csv").read_text().splitlines()))
    assert [row["verdict"] for row in rows] == ["fail", "pass", "fail"]
    assert [float(row["different_s"]) > 0 for row in rows] == [True, False, True]


def test_a_script_watches_a_replay_but_cannot_change_it(stop, tmp_path):
    with (
        hil.Rig(clock="lockstep") as rig,
        rig.start("replay", inputs=stop.folder / "can.blf", out=tmp_path / "a") as run,
    ):
        run.wait_until("EcuStatus.AbsActive == 1", within_s=2)
        with pytest.raises(hil.InputError, match="played as it is"):
            run.inject(kind="silent", target="yaw_rate")
        with pytest.raises(hil.InputError, match="without a car"):
            run.get("speed_mps")
    run.result.assert_verdict("pass")


@needs_cc
def test_firmware_is_led_in_without_a_jump(tmp_path_factory, tmp_path, replay):
    firmware = library(tmp_path_factory)
    first = hil.run("abs-stop", clock="lockstep", controller=firmware, set=STOP, out=tmp_path / "first")
    for from_s in (0, 0.013):
        result = replay(first.folder / "can.blf", {"log.from_s": from_s}, controller=firmware)
        result.assert_verdict("pass")
        assert not any(
            result.summary.bus.counters.get(kind)
            for kind in ("counter_jumps", "stuck_counter", "bad_checksum")
        )


@needs_cc
def test_firmware_may_sleep_while_the_log_has_the_ignition_off(tmp_path_factory, tmp_path, replay):
    firmware, key = library(tmp_path_factory), {"stimuli.ignition": [[0, 0], [0.5, 1], [1.5, 0], [3.5, 1]]}
    first = hil.run(
        "cruise", clock="lockstep", controller=firmware, set=key, duration=4.5, out=tmp_path / "first"
    )
    result = replay(first.folder / "can.blf", controller=firmware, log=True)
    result.assert_verdict("pass")
    assert np.isnan(result.record["EcuStatus.Ready"][[300, 3000]]).all()


@needs_cc
def test_an_id_that_both_the_ecu_and_the_log_send_is_named(tmp_path_factory, logged, replay):
    request = like(logged[300], arbitration_id=0x7E0, data=bytes([2, 0x3E, 0, 0, 0, 0, 0, 0]))
    messages = [*logged, request, like(request, 0.01, arbitration_id=0x7E8)]
    result = replay(messages, {"log.play": [0x7E0, 0x7E8]}, controller=library(tmp_path_factory))
    assert result.verdict == "invalid"
    assert "The ECU sends 0x7e8, which the log plays too" in result.summary.reasons[0]


@needs_cc
@pytest.mark.realtime
def test_a_log_is_played_to_an_ecu_on_a_wire(tmp_path_factory, logged, replay):
    checks = {"criteria": [{"metric": "max.EcuStatus.AbsActive", "min": 1}], "comparison.required": False}
    with running(program(tmp_path_factory)) as (_, channel):
        wire = {"clock": "realtime", "interface": "slcan", "channel": channel, **PATIENT}
        result = replay(logged, checks, log=True, **wire)
    result.assert_verdict("pass")
    sent = [bytes(message.data) for message in frames(result.folder) if not message.is_rx]
    assert len(sent) > 2000
    assert b"".join(sent) in b"".join(m.data for m in logged if m.arbitration_id not in OWN)


@pytest.mark.realtime
def test_in_real_time_another_process_feeds_a_long_log(logged, replay, monkeypatch):
    monkeypatch.setattr(feeder, "RING_FRAMES", len(logged) - 100)
    monkeypatch.setattr(feeder.Feeder, "fill", first_time_only(feeder.Feeder.fill))
    result = replay(logged, clock="realtime", slowdown=2, **PATIENT)
    result.assert_verdict("pass")
    assert result.metrics["same_until_s"] > 2


def first_time_only(fill):
    turns = [fill]
    return lambda self: turns.pop()(self)


def test_a_short_hole_in_the_log_does_not_blame_the_ecu(logged, replay):
    start_s = logged[0].timestamp
    result = replay([message for message in logged if not 0.7 < message.timestamp - start_s < 0.72])
    assert result.verdict != "fail"


def test_answers_that_cannot_be_read_are_no_pass(logged, replay):
    pressures = DBC.get_message_by_name("BrakePressure").frame_id
    result = replay([like(m, data=m.data[:2]) if m.arbitration_id == pressures else m for m in logged])
    assert (result.verdict, "BrakePressure cannot be read" in result.summary.reasons[0]) == ("invalid", True)
