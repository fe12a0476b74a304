"""Further signals of a DBC, against what cantools reads from the logged frames."""

import csv
import math
import tomllib

import e2e
import numpy as np
import pytest
from asammdf import MDF
from cabin import on_the_wire, write_car
from closed_loop import simulate

import hil

STIMULI = {
    "Cabin.EscOff": [[0, 0], [0.3, 1]],
    "Cabin.Gear": [[0, "D"], [0.4, "n"], [0.7, "1"]],
    "Cabin.Voltage": [[0.2, 13.5], [0.6, 8], [0.8, "SNA"]],
    "Cabin.Outside": [[0, -40], [1, 40]],
}


@pytest.fixture
def car(tmp_path):
    return write_car(tmp_path)


def cruise(car, **changes):
    return simulate("cruise", {"duration_s": 1, **changes}, map=car)


def run(car, scenario="cruise", out="run", **changes):
    return hil.run(
        scenario, clock="lockstep", map=car, set={"duration_s": 1, **changes}, out=car.parent / out
    )


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    car = write_car(tmp_path_factory.mktemp("driven"))
    criteria = [
        {"metric": "final.Cabin.Gear", "min": "1", "max": "1"},
        {"metric": "min.cabin.voltage", "max": 8},
    ]
    return run(car, stimuli=STIMULI, record=["EcuStatus.*", "Cabin.C*"], criteria=criteria), car


def test_stimuli_step_or_ramp_with_right_counters_and_checksums(driven):
    frames = on_the_wire(*driven, "Cabin")
    for row, signals, data in frames:
        assert signals["EscOff"] == (row >= 300)
        assert signals["Gear"] == ("D" if row < 400 else "N" if row < 700 else "1")
        assert signals["Outside"] == pytest.approx(-40 + 0.08 * row, abs=0.126)
        volts = pytest.approx(np.interp(row, [200, 600], [13.5, 8]), abs=0.051)
        assert signals["Voltage"] == (volts if row < 800 else "SNA")
        assert e2e.p01.e2e_p01_check(bytearray(data), 768)
    assert [signals["Counter"] for _, signals, _ in frames] == [n % 15 for n in range(len(frames))]
    assert frames[0][0] == 0 and set(np.diff([row for row, *_ in frames[1:]])) == {20}


@pytest.mark.parametrize(("message", "lag_rows"), [("Cabin", 0), ("EcuStatus", 1)])
def test_a_channel_holds_what_was_last_on_the_wire(driven, message, lag_rows):
    frames, record = on_the_wire(*driven, message, decode_choices=False), driven[0].record
    names = [name for name in frames[0][1] if f"{message}.{name}" in record]
    assert len(names) >= 6
    rows = np.arange(frames[0][0] + lag_rows, record.rows - 1)
    latest = np.searchsorted([row + lag_rows for row, *_ in frames], rows, side="right") - 1
    for name in names:
        expected = [frames[number][1][name] for number in latest]
        np.testing.assert_allclose(record[f"{message}.{name}"][rows], expected, 1e-12, err_msg=name)


def test_signals_reach_every_output(driven, tmp_path):
    result, car = driven
    assert (result.verdict, result.metrics["min.cabin.voltage"]) == ("pass", 8)
    result.assert_metric("max.Cabin.Gear", max="1")
    hil.export(result.folder, tmp_path / "cabin.csv", channels=["cabin.v*"])
    with (tmp_path / "cabin.csv").open() as file:
        header, *rows = csv.reader(file)
    assert (header, rows[0], rows[750]) == (["time_s", "Cabin.Voltage"], ["0.0", "13.5"], ["0.75", "8.0"])
    with MDF(result.folder / "signals.mf4") as mdf:
        assert mdf.get("Cabin.Voltage").unit == "V" and "3 = D" in mdf.get("Cabin.Gear").comment
    page = result.report.read_text("utf-8")
    assert '"ticktext": ["P", "R", "N", "D"' in page and "8 V" in page and "1 (4)" in page

    again = hil.run(
        result.folder, clock="lockstep", map=car, set={"stimuli.cabin.gear.1.0": 0.5}, out=tmp_path / "b"
    )
    assert np.array_equal(again.record["Cabin.Voltage"], result.record["Cabin.Voltage"])
    assert (again.record["Cabin.Gear"][450], result.record["Cabin.Gear"][450]) == (3, 2)
    hil.compare(result.folder, again.folder, out=tmp_path / "both.html")
    assert '"ticktext": ["P", "R", "N", "D"' in (tmp_path / "both.html").read_text("utf-8")


def test_a_sweep_varies_a_stimulus_and_measures_a_signal(car):
    grid = {"stimuli.Cabin.Voltage": [9.1, 12.3], "stimuli.Cabin.Gear": "P,N"}
    options = {"set": {"duration_s": 0.1, "metrics": ["final.Cabin.Gear"]}, "map": car, "jobs": 1}
    swept = hil.sweep("cruise", grid=grid, metric="max.Cabin.Voltage", out=car.parent / "sweep", **options)
    with swept.table.open() as file:
        rows = [(row["max.Cabin.Voltage"], row["final.Cabin.Gear"]) for row in csv.DictReader(file)]
    assert rows == [("9.1", "0.0"), ("9.1", "2.0"), ("12.3", "0.0"), ("12.3", "2.0")]


def test_watching_and_driving_other_signals_leaves_the_car_alone(car):
    plain = simulate("abs-stop", map=car).record
    watched = simulate("abs-stop", {"record": ["*.*", "sideslip_rad"], "stimuli": STIMULI}, map=car).record
    for name in plain.keys() - {"sideslip_rad"}:
        np.testing.assert_array_equal(watched[name], plain[name], name)
    assert not np.isnan(watched["Powertrain.Ignition"]).any() and np.isnan(watched["EcuState.Mode"]).all()


def test_a_file_may_leave_out_the_quotes_and_change_its_base(car):
    (car.parent / "a.toml").write_text('[Stimuli]\n"Cabin.Gear" = "R"\n"Cabin.EscOff" = true')
    (car.parent / "b.toml").write_text('base = "a.toml"\nduration_s = 0.1\nstimuli.Cabin.Gear = "P"')
    record = simulate(car.parent / "b.toml", map=car).record
    assert (set(record["Cabin.Gear"]), set(record["Cabin.EscOff"])) == ({0}, {1})


def test_a_stimulus_replaces_a_sensor_and_brings_its_own_page(tmp_path):
    car = write_car(tmp_path, send='speed_mps = "Ins.Speed"')
    record = cruise(
        car,
        stimuli={
            "Driver.MasterPressure": [[0.2, 0], [0.2, 20]],
            "Driver.BrakeSwitch": [[0, 0], [0.2, 1]],
            "Ins.Height": 1.5,
        },
    ).record
    assert record["master_pressure_bar"].max() == 0 and record["brake_pressure_fl_bar"][-1] == pytest.approx(
        20, abs=0.1
    )
    assert set(record["Ins.Height"]) == {1.5}


def test_a_signal_starts_a_fault_and_ends_a_run(car):
    fault = {"kind": "fade", "target": "all", "amount": 0.5, "when": "Cabin.EscOff and Cabin.Gear == N"}
    record = cruise(car, stimuli=STIMULI, faults=[fault], end_when="Cabin.Voltage == 8", end_after_s=0).record
    assert record["faults_active"].argmax() == (record["Cabin.Gear"] == 2).argmax() + 1
    assert record.rows - 1 == (record["Cabin.Voltage"] == 8).argmax() + 1


@pytest.mark.parametrize(
    ("faults", "signal", "expected"),
    [
        ([{"kind": "offset", "amount": -2.5}], "Voltage", 11),
        ([{"kind": "stuck", "amount": 5}, {"kind": "offset", "amount": 1}], "Voltage", 6),
        ([{"kind": "stuck", "amount": "R"}], "Gear", 1),
        ([{"kind": "invalid_value"}], "Voltage", 25.5),
        ([{"kind": "reversed"}], "Outside", -20),
    ],
)
def test_a_fault_strikes_one_signal_for_a_time(car, faults, signal, expected):
    faults = [{"target": f"Cabin.{signal}", "at_s": 0.3, "for_s": 0.3, **fault} for fault in faults]
    frames = on_the_wire(
        run(car, faults=faults, stimuli={"Cabin.Outside": 20}), car, "Cabin", decode_choices=False
    )
    for row, signals, data in frames:
        usual = {"Voltage": 13.5, "Gear": 3, "Outside": 20}
        wanted = usual | ({signal: expected} if 300 <= row < 600 else {})
        assert {name: signals[name] for name in usual} == pytest.approx(wanted)
        assert e2e.p01.e2e_p01_check(bytearray(data), 768)


def test_a_signal_sticks_where_it_is_and_a_dropped_one_holds(car):
    for kind in ("stuck", "dropped", "silent"):
        fault = {"kind": kind, "target": "Cabin.Outside", "at_s": 0.5}
        outside = cruise(car, stimuli=STIMULI, faults=[fault]).record["Cabin.Outside"]
        assert set(outside[499:]) == {outside[499]} and outside[499] == pytest.approx(0, abs=2)


@pytest.mark.parametrize(
    ("fault", "follows"),
    [
        ({"kind": "silent", "target": "wheel_speed_fl"}, True),
        ({"kind": "offset", "target": "WheelSpeeds.WheelSpeedFL", "amount": 1}, True),
        ({"kind": "missing_tooth", "target": "front"}, True),
        ({"kind": "invalid_value", "target": "WheelSpeeds"}, True),
        ({"kind": "silent", "target": "wheel_speed_fr"}, False),
        ({"kind": "fade", "target": "front", "amount": 0.1}, False),
    ],
)
def test_a_quality_follows_its_own_sensors_fault(tmp_path, fault, follows):
    link = (
        '{ signal = "WheelSpeeds.WheelSpeedFL", quality = "Cabin.WheelQuality", quality_values = ["OK", 2] }'
    )
    record = cruise(
        write_car(tmp_path, wheel_speed_fl=link), faults=[{"at_s": 0.3, "for_s": 0.3, **fault}]
    ).record
    quality = record["Cabin.WheelQuality"]
    assert set(quality[:300]) == set(quality[620:]) == {1} and set(quality[320:600]) == {2 if follows else 1}


def test_pulses_roll_over_at_any_modulus(tmp_path):
    car = write_car(tmp_path, send='wheel_pulses_fl = { signal = "Cabin.Pulses", modulus = 97 }')
    result = run(car)
    teeth, frames = result.record["sensor_wheel_pulses_fl"], on_the_wire(result, car, "Cabin")
    assert teeth[-1] > 300 and all(signals["Pulses"] == teeth[row] % 97 for row, signals, _ in frames)


def test_ground_truth_is_sent_in_the_dbcs_units_and_declared(tmp_path):
    car = write_car(tmp_path, send='speed_mps = "Ins.Speed"\nsideslip_rad = "Ins.Sideslip"')
    result = run(car, driver={"steering_wheel_deg": [[0, 0], [0.2, 30]]}, criteria=[])
    record, frames = dict(result.record), on_the_wire(result, car, "Ins")
    for row, signals, _ in frames:
        assert signals["Speed"] == pytest.approx(3.6 * record["speed_mps"][row], abs=0.0051)
        sideslip_deg = math.degrees(math.atan2(record["vy_mps"][row], record["vx_mps"][row]))
        assert signals["Sideslip"] == pytest.approx(sideslip_deg, abs=0.0051)
    assert max(abs(signals["Sideslip"]) for _, signals, _ in frames) > 0.1
    assert result.summary.ground_truth == ["speed_mps", "sideslip_rad"]
    assert "The ECU was given ground truth: speed_mps, sideslip_rad." in result.report.read_text("utf-8")


def asleep_without_ignition(inputs, outputs):
    if not inputs.ignition:
        outputs.brake_pressure_bar[:] = hil.ecu.NO_COMMAND


def dead_after_half_a_second(inputs, outputs):
    if inputs.time_s > 0.5:
        outputs.brake_pressure_bar[:] = hil.ecu.NO_COMMAND


@pytest.mark.parametrize("name", ["ignition", "Powertrain.Ignition"])
@pytest.mark.parametrize(
    ("controller", "verdict"), [(asleep_without_ignition, "pass"), (dead_after_half_a_second, "invalid")]
)
def test_an_ecu_may_be_silent_only_while_the_ignition_is_off(tmp_path, name, controller, verdict):
    changes = {"stimuli": {name: [[0, 1], [0.5, 0], [2, 1]]}, "criteria": [], "duration_s": 3}
    result = hil.run("cruise", clock="lockstep", controller=controller, set=changes, out=tmp_path, log=False)
    assert result.verdict == verdict


def test_the_time_to_start_ends_with_the_first_commands(tmp_path):
    changes = {"stimuli": {"ignition": [[0, 0], [0.1, 1]]}, "criteria": [], "duration_s": 3}

    def away_for_a_while(inputs, outputs):
        if 0.5 < inputs.time_s < 2:
            outputs.brake_pressure_bar[:] = hil.ecu.NO_COMMAND

    result = hil.run(
        "cruise", clock="lockstep", controller=away_for_a_while, set=changes, out=tmp_path, log=False
    )
    assert result.verdict == "invalid" and "no valid" in result.summary.reasons[0]


def test_an_ecu_that_never_wakes_is_missed_though_the_run_ends_without_ignition(tmp_path):
    changes = {"stimuli": {"ignition": [[0, 1], [0.5, 0], [1, 1], [2, 0]]}, "criteria": [], "duration_s": 3}
    verdicts = [
        hil.run(
            "cruise", clock="lockstep", controller=each, set=changes, out=tmp_path / each.__name__
        ).verdict
        for each in (dead_after_half_a_second, asleep_without_ignition)
    ]
    assert verdicts == ["invalid", "pass"]


def without_lamp(is_away):
    def step(inputs, outputs):
        outputs.warning_lamp = hil.ecu.NO_COMMAND if is_away(inputs.time_s) else 0

    return step


@pytest.mark.parametrize("lamp", ["EcuStatus.WarningLamp", "command_warning_lamp"])
@pytest.mark.parametrize(
    ("judged", "verdict"),
    [
        ('expectations = [{ always = "not LAMP" }]', "invalid"),
        ('expectations = [{ always = "LAMP < 5" }]', "invalid"),
        ('expectations = [{ when = "not LAMP", then = "speed_mps > 0", within_s = 0 }]', "invalid"),
        ('expectations = [{ when = "time_s > 0.8", then = "not LAMP", within_s = 0.1 }]', "fail"),
        ('criteria = [{ metric = "max.LAMP", max = 5 }]', "invalid"),
        ('criteria = [{ metric = "final.LAMP", max = 5 }]', "invalid"),
    ],
)
def test_a_lamp_that_is_no_longer_sent_is_no_evidence(tmp_path, lamp, judged, verdict):
    changes = {"duration_s": 1, "criteria": [], "waive": ["alive"]}
    changes |= tomllib.loads(judged.replace("LAMP", lamp))
    controller = without_lamp(lambda time_s: time_s > 0.5)
    assert (
        hil.run("cruise", clock="lockstep", controller=controller, set=changes, out=tmp_path).verdict
        == verdict
    )


@pytest.mark.parametrize(("back_s", "verdict"), [(1.5, "pass"), (9, "invalid")])
def test_a_signal_may_be_away_for_an_ignition_cycle(tmp_path, back_s, verdict):
    changes = {"duration_s": 2, "criteria": [], "stimuli.ignition": [[0, 1], [0.5, 0], [1, 1]]}
    changes["expectations"] = [{"always": "not command_warning_lamp"}]
    controller = without_lamp(lambda time_s: 0.5 < time_s < back_s)
    assert (
        hil.run("cruise", clock="lockstep", controller=controller, set=changes, out=tmp_path).verdict
        == verdict
    )


@pytest.mark.parametrize("target", ["Cabin.Voltage", "Cabin"])
def test_a_fault_counts_only_if_a_frame_carries_it(car, target):
    outcomes = []
    for at_ms in range(300, 320, 2):
        fault = {"kind": "invalid_value" if "." in target else "dropped", "target": target, "for_s": 0.008}
        result = run(
            car, out=str(at_ms), faults=[fault | {"at_s": at_ms / 1000}], criteria=[], duration_s=0.4
        )
        frames = on_the_wire(result, car, "Cabin")
        is_seen = (
            any(s["Voltage"] == "SNA" for _, s, _ in frames) or max(np.diff([f[0] for f in frames])) > 20
        )
        outcomes.append((is_seen, result.verdict))
    assert set(outcomes) == {(True, "pass"), (False, "invalid")}


def test_a_stimulus_that_comes_too_late_proves_nothing(car):
    result = run(car, stimuli={"Cabin.EscOff": [[0, 0], [20, 1]]})
    assert result.verdict == "invalid" and "before the stimulus Cabin.EscOff" in result.summary.reasons[0]


@pytest.mark.parametrize(
    ("stimuli", "always", "verdict"),
    [
        ({"Cabin.Voltage": 13.8}, "abs(Cabin.Voltage - 13.5) <= 0.3", "pass"),
        ({"Cabin.Voltage": 13.9}, "abs(Cabin.Voltage - 13.5) <= 0.3", "fail"),
        ({"Cabin.Voltage": "SNA"}, "Cabin.Voltage > 9", "invalid"),
        ({"Cabin.Voltage": "SNA"}, "Cabin.Voltage == 'SNA'", "pass"),
        ({"Ins.Height": -0.1}, "Ins.Height == -0.1 and Ins.Height >= -0.1", "pass"),
    ],
)
def test_a_value_is_compared_as_it_was_typed(tmp_path, stimuli, always, verdict):
    car = write_car(tmp_path, send='speed_mps = "Ins.Speed"')
    assert run(car, stimuli=stimuli, expectations=[{"always": always}]).verdict == verdict


@pytest.mark.parametrize(
    ("begin_s", "end_s", "verdict"), [(0.25, 1, "pass"), (0.25, 0.4, "fail"), (-1, 1, "invalid")]
)
def test_each_fault_is_a_trigger_and_a_lit_lamp_proves_nothing(tmp_path, begin_s, end_s, verdict):
    faults = [{"kind": "stuck", "target": "yaw_rate", "at_s": at_s, "for_s": 0.3} for at_s in (0.2, 0.5)]
    expected = {"then": "command_warning_lamp and speed_mps > 1", "within_s": 0.1}
    changes = {"duration_s": 1, "criteria": [], "faults": faults, "expectations": [expected]}

    def step(inputs, outputs):
        outputs.warning_lamp = begin_s < inputs.time_s < end_s

    assert hil.run("cruise", clock="lockstep", controller=step, set=changes, out=tmp_path).verdict == verdict


LIT = {"when": "time_s > 0.4", "then": "LAMP == 1", "within_s": 0.1}


@pytest.mark.parametrize("lamp", ["EcuStatus.WarningLamp", "command_warning_lamp"])
@pytest.mark.parametrize(
    ("fault", "expectation", "verdict"),
    [
        ({"kind": "stuck", "target": "EcuStatus.WarningLamp", "amount": 1}, LIT, "invalid"),
        ({"kind": "invalid_value", "target": "EcuStatus"}, {"always": "LAMP == 0"}, "invalid"),
        ({"kind": "dropped", "target": "EcuStatus"}, LIT, "invalid"),
        ({"kind": "dropped", "target": "EcuStatus", "for_s": 0.05}, LIT, "fail"),
        ({"kind": "delayed", "target": "EcuStatus", "amount": 200}, LIT, "invalid"),
        ({"kind": "delayed", "target": "EcuStatus", "amount": 20, "for_s": 0.02}, LIT, "fail"),
        ({"kind": "delayed", "target": "EcuStatus", "amount": 20}, {"always": "LAMP == 0"}, "pass"),
        ({"kind": "stuck", "target": "EcuStatus.AbsActive"}, {"always": "LAMP == 0"}, "pass"),
        (
            {"kind": "dropped", "target": "EcuStatus"},
            {"when": "LAMP == 0 and time_s % 0.5 > 0.2", "then": "time_s < 0.5", "within_s": 0},
            "invalid",
        ),
    ],
)
def test_the_ecu_is_not_judged_by_what_a_fault_made_of_its_signals(car, lamp, fault, expectation, verdict):
    expectation = {k: v.replace("LAMP", lamp) if isinstance(v, str) else v for k, v in expectation.items()}
    result = run(car, faults=[{"at_s": 0.3, **fault}], expectations=[expectation], criteria=[])
    assert result.verdict == hil.score(result.folder, out=car.parent / "again").verdict == verdict


@pytest.mark.parametrize(("kind", "amount", "volts"), [("offset", 20, 25.4), ("stuck", "SNA", 25.5)])
def test_only_a_stuck_signal_reaches_its_fault_code(car, kind, amount, volts):
    record = cruise(car, faults=[{"kind": kind, "target": "Cabin.Voltage", "amount": amount}]).record
    assert record["Cabin.Voltage"][-1] == volts


def test_a_signal_on_a_page_that_is_not_sent_is_refused(tmp_path):
    car = write_car(tmp_path, send='speed_mps = "Ins.Speed"')
    with pytest.raises(hil.InputError, match=r"page of Ins\.Height"):
        run(car, faults=[{"kind": "offset", "target": "Ins.Height", "amount": 1}])


def test_listening_adds_no_load(car):
    loads = [run(car, out=str(len(names)), record=names).summary.bus.load_percent for names in ([], ["*.*"])]
    assert loads[0] == loads[1]


def test_a_message_may_be_called_controller(car):
    for file in (car, car.with_name("bench.dbc")):
        file.write_text(file.read_text().replace("Cabin", "Controller"))
    assert (
        run(car, stimuli={"Controller.Gear": "N"}, record=["controller.v*"]).record["Controller.Gear"][-1]
        == 2
    )


def test_a_criterion_that_applies_needs_its_signal_and_names_its_values(car):
    limit = {"metric": "max.EcuState.Mode", "max": "Busy", "only_if": "max.speed_mps > 1"}
    assert "does not write" in run(car, criteria=[limit]).summary.reasons[0]
    reasons = run(car, out="named", criteria=[{"metric": "max.Cabin.Gear", "max": "N"}]).summary.reasons
    assert reasons[0].endswith(". max.Cabin.Gear is D (3), above the limit of N (2).")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"stimuli.Cabin.EscOf": 1},
            r"no signal Cabin.EscOf\. Did you mean Cabin.EscOff\? The next nearest: [^,]+, [^,]+$",
        ),
        ({"stimuli.Cabbin.Gear": 1}, r"no message Cabbin\. Did you mean Cabin\?"),
        ({"stimuli.Cabin.Gear": "Drive"}, r"Cabin.Gear has no value 'Drive'\. Did you mean"),
        ({"stimuli.Cabin.Gear": "Spare"}, "several values called 'Spare'"),
        ({"stimuli.Cabin.Gear": 2.5}, "2.5 does not fit Cabin.Gear"),
        (
            {"stimuli.Cabin.Voltage": [[0, 12], [1, 26]]},
            "26 does not fit Cabin.Voltage, whose bits hold 0 to 25.5",
        ),
        ({"stimuli.Cabin.Outside": "warm"}, "Cabin.Outside has no value table"),
        ({"stimuli.Cabin.Voltage": [[1, 12], [0, 9]]}, "times go backwards"),
        ({"stimuli.Cabin.Voltage": math.nan}, "finite number"),
        ({"stimuli.Cabin.Counter": 1}, "Cabin.Counter is a counter"),
        ({"stimuli.EcuStatus.Ready": 1}, "does not send EcuStatus.Ready. The ECU sends it"),
        ({"stimuli.Ins.Height": 1}, "add Ins to rest_bus"),
        ({"stimuli.ignition": 2}, "it must be 0 or 1"),
        ({"stimuli.speed_mps": 2}, "neither ignition nor a signal"),
        ({"record": ["Cabin.X*"]}, r"no channel matches Cabin.X\*"),
        ({"record": ["Cabin.Gaer"]}, "Did you mean Cabin.Gear"),
        ({"plots": [["controller.grip"]]}, "Did you mean controller.mu"),
        ({"plots": [["controller.grip"]], "open_loop": True}, "declares no measurements"),
        ({"end_when": "Cabin.Gear == 'X'"}, "Cabin.Gear has no value 'X'"),
        ({"end_when": "Cabin.Gear"}, "Cabin.Gear is not a flag"),
        ({"criteria": [{"metric": "max.Cabin.Gear", "max": "Z"}]}, "has no value 'Z'"),
        ({"criteria": [{"metric": "mfdd_mps2", "max": "Z"}]}, "has no value names"),
        ({"faults": [{"kind": "stuck", "target": "Cabin.Gear", "amount": 9}]}, "9 does not fit Cabin.Gear"),
        ({"faults": [{"kind": "reversed", "target": "Cabin.Voltage"}]}, "without its sign"),
        ({"faults": [{"kind": "stuck", "target": "Cabin.Checksum"}]}, "Inject a wrong_checksum"),
        ({"faults": [{"kind": "invalid_value", "target": "Cabin.EscOff"}]}, "names no value of Cabin.EscOff"),
        ({"stimuli.Cabin.EscOff": [[0, 0], [0.3, 1], [0.31, 0]]}, "lasts 0.010 s.*only every 0.02 s"),
        ({"end_when": "Cabin.Gear != 9"}, "9 does not fit Cabin.Gear"),
        (
            {"stimuli.Motion.YawRate": 0, "faults": [{"kind": "stuck", "target": "yaw_rate"}]},
            "a stimulus replaces yaw_rate.*Aim the fault at Motion.YawRate",
        ),
    ],
)
def test_what_cannot_be_is_refused_by_name_before_the_run(car, changes, message):
    with pytest.raises(hil.InputError, match=message):
        run(car, **changes)
    assert not (car.parent / "run").exists()


@pytest.mark.parametrize(
    ("send", "message"),
    [
        ('wheel_pulses_fl = { signal = "Cabin.Pulses", modulus = 257 }', "only 256 valid values"),
        ('speed_mps = { signal = "Ins.Speed", modulus = 10 }', "only a pulse counter"),
        ('wheel_pulses_fl = { signal = "Cabin.Pulses", quality = "WheelQuality" }', "with quality_values"),
        (
            'wheel_pulses_fl = { signal = "Cabin.Pulses", quality = "EscOff", quality_values = [1, 2] }',
            "2 does not fit",
        ),
        (
            'wheel_pulses_fl = { signal = "Cabin.Pulses", quality = "Ins.Page", quality_values = [1, 2] }',
            "does not send",
        ),
    ],
)
def test_a_map_that_cannot_be_is_refused(tmp_path, send, message):
    with pytest.raises(hil.InputError, match=message):
        hil.check(map=write_car(tmp_path, send=send))
