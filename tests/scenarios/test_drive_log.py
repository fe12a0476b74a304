"""Logged drives as loggers save them. Each holds the same two seconds: at 72 km/h, 40 bar come from 1 s."""

import json

import numpy as np
import pytest
from asammdf import MDF, Signal
from closed_loop import simulate

import hil
from hil.scenarios.inputs import drive_notes, duration_s, logged_drive
from hil.scenarios.source import load_source

FRICTIONLESS = {"vehicle.drag_area_m2": 0, "vehicle.rolling_resistance": 0}
TIMES_S, BAR, DEG = np.array([0, 0.9, 1, 2]), np.array([0, 0, 40, 40]), np.array([0, 0, 10, 10])
KPH = np.array([72, 72, 72, 54])


def rows(pattern, *columns):
    return "".join(pattern.format(*row) + "\n" for row in zip(*columns, strict=True))


def clock(start_s, pattern):
    return [pattern.format(int(t // 3600 % 24), int(t // 60 % 60), t % 60) for t in start_s + TIMES_S]


SAVED = {
    "late.csv": "time_s,master_pressure_bar,steering_wheel_deg,speed_kph\n"
    + rows("{},{},{},{}", 312 + TIMES_S, BAR, DEG, KPH),
    "epoch.csv": "timestamp_ms,brake_pressure_psi,swa_rad,vehicle_speed_m_s\n"
    + rows("{:.0f},{},{},{}", 1.7e12 + 1000 * TIMES_S, BAR * 14.503774, np.radians(DEG), KPH / 3.6),
    "midnight.csv": "Time;Master Pressure [kPa];Steering Wheel [°];Speed [mph];Oil Pressure [bar]\n"
    + rows("{};{};{};{};3", clock(86_399, "{:02}:{:02}:{:05.2f}"), 100 * BAR, DEG, KPH / 1.609344),
    "i2.csv": '"Format","MoTeC CSV File",,,"Workbook",""\n"Log Time","10:00:00",,,"Start Time","0.000","s"\n'
    '"Sample Rate","10.000","Hz",,"End Time","2.000","s"\n\n\n'
    '"Time","Brake Pres Front","Brake Pres Rear","Steering Angle","Speed","Throttle Pos","Brake Temp FL"\n'
    '"s","MPa","MPa","deg","km/h","%","C"\n\n\n'
    + rows('"{}","{}","1","{}","{}","0","200"', TIMES_S, BAR / 10, DEG, KPH),
    "studio.csv": '"Format","AiM CSV File"\n"Time","4:25 AM"\n"Beacon Markers","0.5","1","1.5","2","2"\n\n'
    '"Time","GPS Speed","GPS Heading","FrontBrakePress","SteerAngle"\n"sec","km/h","deg","bar","deg"\n\n'
    + rows('"{}","{}","90","{}","{}"', TIMES_S, KPH, BAR - 0.05 * (BAR == 0), DEG),
    "box.vbo": "File created on 02/03/2026 @ 10:59\n\n[header]\nsatellites\ntime\nlongitude\nvelocity kmh\n"
    "BrakePress\nSWA\n\n[channel units]\nBar\n°\n\n[column names]\nsats time long velocity BrakePress SWA\n\n"
    "[data]\n" + rows("009 {} +0099.5 {} {:+E} {:+E} ", clock(39_599, "{:02}{:02}{:05.2f}"), KPH, BAR, DEG),
    "two-rates.csv": "time_s,master_pressure_bar,steering_wheel_deg,speed_kph\n"
    "0,0,0,72\n0.4,,0,\n0.9,0,0,\n1,40,10,72\n1.5,,,63\n2,40,10,54\n",
    "own-clocks.csv": "Time[s],SWA[Degré],Time[s],pBrake[bar],Time[s],vCar[mi/h]\n"
    "5,0,5,0,5,44.73873\n5.5,0,5.9,0,6,44.73873\n5.9,0,6,40,7,33.55404\n6,10,7,40,,\n7,10,,,,\n",
    "no-clock.csv": '"Sample Rate","10.000","Hz"\n\n"Brake Pres","SWA","Speed"\n"bar","deg","km/h"\n\n'
    + rows("{},{},{}", *(np.interp(np.arange(21) / 10, TIMES_S, each) for each in (BAR, DEG, KPH))),
}


def scenario_of(path, **changes):
    return load_source("replay").changed({"inputs": path, **changes}).scenario


def assert_is_the_drive(scenario):
    points = logged_drive(scenario).points
    assert (scenario.speed_kph, duration_s(scenario)) == pytest.approx((72, 2))
    for key, expected in {"master_pressure": BAR, "steering_wheel": DEG, "speed": KPH / 3.6}.items():
        assert np.interp(TIMES_S, *points[key].T) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", SAVED)
def test_a_log_as_its_logger_saves_it_gives_the_same_drive(tmp_path, name):
    (tmp_path / name).write_text(SAVED[name], "cp1252")
    assert_is_the_drive(scenario_of(tmp_path / name))


@pytest.mark.parametrize(("version", "name"), [("4.10", "a.mf4"), ("3.30", "a.mdf")])
def test_mdf_signals_keep_their_own_rates(tmp_path, version, name):
    fast_s = np.linspace(0, 2, 21)
    with MDF(version=version) as mdf:
        counts = np.interp(fast_s, TIMES_S, 10 * BAR).round().astype("u2")
        mdf.append([Signal(counts, 50 + fast_s, "kPa", "ESP.BrakePressure", conversion={"a": 10, "b": 0})])
        mdf.append([Signal(DEG, 50 + TIMES_S, "deg", "SWA"), Signal(DEG, 50 + TIMES_S, "V", "CAN_Supply")])
        mdf.append([Signal(KPH[[0, 2, 3]], 50 + TIMES_S[[0, 2, 3]], "km/h", "VehicleSpeed\\CAN:1")])
        mdf.save(tmp_path / name)
    assert_is_the_drive(scenario_of(tmp_path / name))


def test_invalid_samples_are_no_values(tmp_path):
    with MDF() as mdf:
        invalid = np.array([False, True, False])
        mdf.append([Signal([10.0, 6553.5, 30], [0.0, 0.1, 0.2], "bar", "p_brake", invalidation_bits=invalid)])
        mdf.save(tmp_path / "a.mf4")
    assert logged_drive(scenario_of(tmp_path / "a.mf4")).points["master_pressure"].tolist() == [
        [0, 10],
        [0.2, 30],
    ]


def test_a_named_value_is_no_value_only_if_it_names_a_fault(tmp_path):
    table = {"val_0": 999, "text_0": b"SNA", "val_1": 0, "text_1": b"Off", "default_addr": {"a": 0.1, "b": 0}}
    with MDF() as mdf:
        mdf.append(
            [Signal(np.array([0, 999, 300], "u2"), [0.0, 0.1, 0.2], "bar", "p_brake", conversion=table)]
        )
        mdf.save(tmp_path / "a.mf4")
    points = logged_drive(scenario_of(tmp_path / "a.mf4")).points["master_pressure"]
    assert points.tolist() == [[0, 0], [0.2, 30]]


def test_the_run_lasts_as_long_as_the_inputs(tmp_path):
    with MDF() as mdf:
        mdf.append([Signal(BAR, 312 + TIMES_S, "bar", "p_brake"), Signal(DEG, 312 + TIMES_S, "deg", "SWA")])
        mdf.append([Signal(np.r_[0, KPH, 0], np.r_[0, 312 + TIMES_S, 400], "km/h", "Speed")])
        mdf.append([Signal([0.0, 1], [0.0, 1], "deg/s", "YawRate")])
        mdf.save(tmp_path / "a.mf4")
    assert_is_the_drive(scenario := scenario_of(tmp_path / "a.mf4"))
    assert "yaw_rate is not compared: YawRate has no values" in " ".join(logged_drive(scenario).notes)


@pytest.mark.parametrize(("lost", "kph"), [(slice(0, 3), 0), (slice(40, 45), 655.35), (slice(95, None), 0)])
def test_a_speed_that_drops_out_is_no_speed(tmp_path, lost, kph):
    speed_kph = np.full(100, 72.0)
    speed_kph[lost] = kph
    (tmp_path / "a.csv").write_text("time_s,speed_kph\n" + rows("{},{}", np.arange(100) / 50, speed_kph))
    scenario = scenario_of(tmp_path / "a.csv")
    speed_mps = logged_drive(scenario).points["speed"][:, 1]
    assert (scenario.speed_kph, np.nanmin(speed_mps), np.nanmax(speed_mps)) == pytest.approx((72, 20, 20))


def test_a_speed_under_another_name_is_not_passed_over(tmp_path):
    (tmp_path / "a.csv").write_text("time_s,swa_deg,Tempo [km/h],Wind [m/s]\n0,0,50,3\n1,0,50,3\n")
    with pytest.raises(hil.InputError, match=r': Tempo may be the car.s speed.*"columns.speed=Tempo"'):
        scenario_of(tmp_path / "a.csv")
    changes = {"columns.speed": "Tempo"}, {"columns.speed": "none"}, {"speed_kph": 30}
    assert [scenario_of(tmp_path / "a.csv", **change).speed_kph for change in changes] == [50, 100, 30]


def test_errors_that_say_nothing_about_the_car_are_marked(tmp_path):
    (tmp_path / "a.csv").write_text("time_s,master_pressure_bar,yaw_rate_degps\n0,0,0\n1,0,20\n")
    notes = " ".join(drive_notes(scenario_of(tmp_path / "a.csv")))
    assert "a start at 100 km/h" in notes and "the plant drives straight" in notes


def test_measured_outputs_do_not_change_a_run_that_has_its_own_speed(tmp_path):
    (tmp_path / "a.csv").write_text("time_s,steering_wheel_deg\n0,0\n1,20\n")
    (tmp_path / "b.csv").write_text("time_s,steering_wheel_deg,speed_kph\n0,0,72\n1,20,77\n")
    plain, measured, followed = (
        simulate("replay", {"inputs": tmp_path / name, "speed_kph": 72, **more}).record["speed_mps"]
        for name, more in [("a.csv", {}), ("b.csv", {}), ("b.csv", {"follow_log_speed": True})]
    )
    assert plain.tolist() == measured.tolist()
    assert followed[-1] > 20.5 > plain[-1]


@pytest.mark.parametrize(
    ("header", "bar", "offset"),
    [
        ("master_pressure_bar", np.repeat([2, 40], 100), 0),
        ("master_pressure_bar", 0.5 * np.sin(np.arange(200) / 20) ** 2, 0),
        ("Brake Pressure [bar]", np.repeat([2, 40], 100), 2),
        ("Brake Pressure [bar]", np.full(200, 1.013), 1.013),
        ("Brake Pressure [bar]", np.repeat([0, 2, 40], [30, 120, 50]), 0),
        ("master_pressure_bar", np.repeat([2, 40], 100) + np.resize([-0.1, 0, 0.1], 200), 2),
    ],
)
def test_a_sensors_offset_is_told_from_a_light_brake(tmp_path, header, bar, offset):
    (tmp_path / "a.csv").write_text(f"time_s,{header}\n" + rows("{},{}", np.arange(200) / 50, bar))
    points = logged_drive(scenario_of(tmp_path / "a.csv")).points["master_pressure"]
    assert points[:, 1] == pytest.approx(np.maximum(bar - offset, 0))


def test_the_user_says_which_column_is_which(tmp_path):
    (tmp_path / "a.csv").write_text(
        "x,p,p,Delta,v,Brake\n" + rows("{},9,{},{},{},1", 1000 * TIMES_S, BAR + 1, -np.radians(DEG) / 2, KPH)
    )
    changes = {
        "columns.time": "x [ms]",
        "columns.master_pressure": {"name": "p#2", "unit": "bar", "offset": -1},
        "columns.steering_wheel": "delta [rad]",
        "columns.steering_wheel.gain": -2,
        "columns.speed.unit": "km/h",
    }
    assert_is_the_drive(scenario_of(tmp_path / "a.csv", **changes))
    turned = scenario_of(tmp_path / "a.csv", **changes | {"columns.speed": "-v [km/h]", "inputs_from_s": 1.5})
    assert (turned.speed_kph, duration_s(turned)) == pytest.approx((-63, 0.5))
    for change, message in {
        ("columns.sped", "v"): "Did you mean speed",
        ("columns.yaw_rate", "Delt"): "no column Delt. Did you mean Delta",
        ("columns.yaw_rate", "Brake [bar]"): "not a unit of yaw_rate",
        ("inputs_from_s", 3): "beyond its end",
    }.items():
        with pytest.raises(hil.InputError, match=message):
            scenario_of(tmp_path / "a.csv", **changes | dict([change]))


def test_what_is_left_out_or_mended_is_said(tmp_path):
    time_s = np.arange(200) / 20
    wave = np.sin(time_s)
    (tmp_path / "a.csv").write_text(
        "time_s,brake_pressure_bar,steering_wheel_deg,yaw_rate_degps,ay,Oil [bar]\n"
        + rows("{},{},{},{},0,3", time_s, 1.3 + 40 * (time_s > 8), 20 * wave, -5 * wave)
    )
    drive = logged_drive(scenario_of(tmp_path / "a.csv"))
    assert drive.points["master_pressure"][[0, -1], 1] == pytest.approx([0, 40])
    for said in ("compared: Oil", "ay has no unit", "is 1.3 bar with the brake released", "wrong sign"):
        assert any(said in note for note in drive.notes)


def test_a_slow_rise_is_no_offset(tmp_path):
    time_s = np.arange(1000) / 1000
    (tmp_path / "a.csv").write_text("time_s,master_pressure_bar\n" + rows("{},{}", time_s, 20 * time_s))
    assert logged_drive(scenario_of(tmp_path / "a.csv")).points["master_pressure"][:, 1] == pytest.approx(
        20 * time_s
    )


def test_a_late_log_brakes_from_its_own_speed_and_its_error_is_the_closed_form(tmp_path):
    """The log does not slow down, so the error grows as the plant's deceleration times the time."""
    header = "time_s,speed_kph,brake_torque_fl_nm,brake_torque_fr_nm"
    (tmp_path / "a.csv").write_text(f"{header}\n312,72,600,600\n314,72,600,600\n")
    run = simulate("replay", {"inputs": tmp_path / "a.csv", **FRICTIONLESS})
    lost_mps = 2 * 1200 / 0.31 / (1500 + 4 * 1.2 / 0.31**2)
    assert (run.record["time_s"][-1], run.record["speed_mps"][0]) == pytest.approx((2, 20))
    assert run.metrics["peak_error.speed_mps"] == pytest.approx(lost_mps, rel=0.01)
    assert run.metrics["rms_error.speed_mps"] == pytest.approx(lost_mps / 3**0.5, rel=0.01)
    assert scenario_of(tmp_path / "a.csv", speed_kph=36).speed_kph == 36


def test_nothing_is_compared_where_the_log_has_no_value(tmp_path):
    time_s = np.r_[np.arange(50), 150 + np.arange(50)] / 50
    (tmp_path / "a.csv").write_text("time_s,drive_torque_nm,ay_mps2\n" + rows("{},0,1", time_s))
    run = simulate("replay", {"inputs": tmp_path / "a.csv", "duration_s": 5})
    assert np.isnan(run.record["measured_ay_mps2"][[0, 980, 2000, 3980, 4000]]).tolist() == [0, 0, 1, 0, 1]
    assert run.metrics["rms_error.ay_mps2"] == pytest.approx(1, abs=1e-3)


def test_an_error_over_a_part_of_the_run_is_no_pass(tmp_path):
    time_s = np.arange(101) / 50
    cells = np.where(time_s < 0.51, "0", "")
    (tmp_path / "a.csv").write_text("time_s,speed_kph,yaw_rate_radps\n" + rows("{},72,{}", time_s, cells))
    judged = {"criteria": [{"metric": "rms_error.yaw_rate_radps", "max": 0.02}]}
    with hil.Rig(clock="lockstep") as rig:
        whole = rig.run("replay", inputs=tmp_path / "a.csv", out=tmp_path / "whole")
        part = rig.run("replay", inputs=tmp_path / "a.csv", set=judged, duration=0.5, out=tmp_path / "part")
    assert "yaw_rate has values for 25% of the run" in " ".join(whole.summary.notes)
    scored = hil.score(whole.folder, judged, out=tmp_path / "scored").summary
    assert (part.summary.verdict, scored.verdict) == ("pass", "invalid")
    assert "only 25% of the run" in scored.reasons[0]


def test_the_driver_keeps_to_a_logs_speed_without_its_pedals(tmp_path):
    time_s = np.arange(0, 14, 0.1)
    speed_mps = np.interp(time_s, [0, 1, 5, 7, 10, 14], [15, 15, 23, 23, 8, 8])
    (tmp_path / "a.csv").write_text("time_s,speed_mps\n" + rows("{},{}", time_s, speed_mps))
    run = simulate("replay", {"inputs": tmp_path / "a.csv"})
    assert run.metrics["rms_error.speed_mps"] < 0.2
    assert run.record["master_pressure_bar"][8500] > 10


def test_a_log_tells_its_own_car_from_another_and_is_scored_without_its_file(tmp_path):
    driver = {"steering_wheel_deg": [(0.2, 0), (0.5, 30)], "master_pressure_bar": [(1, 0), (1.2, 30)]}
    changes = {
        "driver": driver | {"drive_torque_nm": [(0.9, 600), (1, 0)], "hold_speed_until_s": 0},
        "speed_kph": 60,
    }
    with hil.Rig(clock="lockstep", controller="none") as rig:
        log = rig.run("cruise", set=changes | {"criteria": []}, duration=2, out=tmp_path / "log").folder
        same = rig.run("replay", inputs=log / "signals.mf4", log=False, out=tmp_path / "same")
        other = rig.run("replay", inputs=log / "signals.mf4", vehicle="van", out=tmp_path / "other")
        again = rig.run(other.folder, log=False, out=tmp_path / "again")
    errors = [value for name, value in same.summary.metrics.items() if name.startswith("peak_error.")]
    assert len(errors) == 14 and max(errors) < 0.01
    assert other.summary.metrics["rms_error.yaw_rate_radps"] > 0.005
    assert again.summary.metrics == other.summary.metrics

    (log / "signals.mf4").unlink()
    limit = {"metric": "rms_error.yaw_rate_radps", "max": 0.005}
    scored = hil.score(other.folder, {"criteria": [limit]}, out=tmp_path / "scored")
    assert scored.summary.verdict == "fail"
    assert scored.summary.metrics.items() <= other.summary.metrics.items()
    page = (scored.folder / "report.html").read_text("utf-8")
    assert "Yaw rate: plant and measurement" in page and "Left out" in page
    assert json.loads((scored.folder / "summary.json").read_text("utf-8"))["notes"]
