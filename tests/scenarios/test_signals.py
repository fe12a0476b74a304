"""Further signals of a DBC, against what cantools reads from the logged frames."""

import csv
import math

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
    page = result.report.read_text()
    assert '"ticktext": ["P", "R", "N", "D"' in page and "8 V" in page and "1 (4)" in page

    again = hil.run(
        result.folder, clock="lockstep", map=car, set={"stimuli.cabin.gear.1.0": 0.5}, out=tmp_path / "b"
    )
    assert np.array_equal(again.record["Cabin.Voltage"], result.record["Cabin.Voltage"])
    assert (again.record["Cabin.Gear"][450], result.record["Cabin.Gear"][450]) == (3, 2)
    hil.compare(result.folder, again.folder, out=tmp_path / "both.html")
    assert '"ticktext": ["P", "R", "N", "D"' in (tmp_path / "both.html").read_text()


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
    assert "The ECU was given ground truth: speed_mps, sideslip_rad." in result.report.read_text()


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
        ({"stimuli.Ins.Height": 1}, "Add Ins to rest_bus"),
        ({"stimuli.ignition": 2}, "it must be 0 or 1"),
        ({"stimuli.speed_mps": 2}, "neither ignition nor a signal"),
        ({"record": ["Cabin.X*"]}, r"no channel matches Cabin.X\*"),
        ({"record": ["Cabin.Gaer"]}, "Did you mean Cabin.Gear"),
        ({"plots": [["controller.grip"]]}, "declares no measurements"),
        ({"end_when": "Cabin.Gear == 'X'"}, "Cabin.Gear has no value 'X'"),
        ({"end_when": "Cabin.Gear"}, "Cabin.Gear is no flag"),
        ({"criteria": [{"metric": "max.Cabin.Gear", "max": "Z"}]}, "has no value 'Z'"),
        ({"criteria": [{"metric": "mfdd_mps2", "max": "Z"}]}, "has no value names"),
        ({"faults": [{"kind": "stuck", "target": "Cabin.Gear", "amount": 9}]}, "9 does not fit Cabin.Gear"),
        ({"faults": [{"kind": "reversed", "target": "Cabin.Voltage"}]}, "without its sign"),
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
