"""Logs that hold a dead, foreign or incomplete signal. The run is right, or it is refused."""

import re

import cantools
import numpy as np
import pytest
from asammdf import MDF, Signal, Source

import hil
from hil.scenarios.inputs import drive_notes, duration_s, logged_drive
from hil.scenarios.source import load_source

TIME_S = np.arange(501) / 50
WAVE = 30 * np.sin(TIME_S)


def scenario_of(path, **changes):
    return load_source("replay").changed({"inputs": path, **changes}).scenario


def notes_of(scenario):
    return " ".join(drive_notes(scenario))


def played(scenario, key, time_s=TIME_S):
    return np.interp(time_s, *logged_drive(scenario).points[key].T)


@pytest.fixture
def table(tmp_path):
    def read(columns, **changes):
        columns = {"Time [s]": TIME_S} | columns
        cells = np.column_stack(np.broadcast_arrays(*columns.values()))
        np.savetxt(tmp_path / "a.csv", cells, "%.10g", ",", header=",".join(columns), comments="")
        return scenario_of(tmp_path / "a.csv", **changes)

    return read


@pytest.fixture
def mdf(tmp_path):
    def read(*signals, **changes):
        with MDF() as file:
            for signal in (Signal(80 + 0 * TIME_S, TIME_S, "km/h", "VehicleSpeed"), *signals):
                file.append([signal])
            file.save(tmp_path / "a.mf4", overwrite=True)
        return scenario_of(tmp_path / "a.mf4", **changes)

    return read


@pytest.mark.parametrize("message", ["RadarObject1", "Wind", "CAN1.ACC_02", "Wiper", "Trailer"])
def test_the_speed_of_something_else_is_not_the_cars(table, message):
    assert table({f"{message}.Speed [km/h]": 30, "GPS.Speed [km/h]": 80}).speed_kph == 80


def test_a_command_is_not_the_drivers_input(table):
    command = {"LKAS_CMD.SteeringAngle [deg]": 5, "ESP_21.Speed [km/h]": 80}
    assert played(table(command | {"SAS.SteeringAngle [deg]": WAVE}), "steering_wheel") == pytest.approx(WAVE)
    with pytest.raises(hil.InputError, match=r'may be a command.*steering_wheel=LKAS_CMD.SteeringAngle"'):
        table(command)
    named = table(command, **{"columns.steering_wheel": "LKAS_CMD.SteeringAngle"})
    assert played(named, "steering_wheel", 1) == 5


def test_an_ecu_with_control_in_its_name_has_sensors(table):
    columns = {"SteeringControlModule.SteeringAngle [deg]": WAVE, "StabilityControl.YawRate [deg/s]": WAVE}
    scenario = table(columns | {"LaneControl.LatAcc [g]": 0})
    assert logged_drive(scenario).points.keys() == {"steering_wheel", "yaw_rate"}
    assert re.search(r'may be a command.*"columns.ay=LaneControl.LatAcc"', notes_of(scenario))


def test_of_two_sensors_the_live_one_is_taken_and_two_that_disagree_are_asked_about(mdf):
    def twins(first, **changes):
        return mdf(*(Signal(each, TIME_S, "deg/s", "YawRate") for each in (first, WAVE)), **changes)

    for first, changes in (0 * WAVE, {}), (np.nan * WAVE, {}), (-WAVE, {"columns.yaw_rate": "YawRate#2"}):
        assert played(twins(first, **changes), "yaw_rate") == pytest.approx(np.radians(WAVE))
    assert "yaw_rate" in logged_drive(twins(1.03 * WAVE + 0.3)).points
    assert "yaw_rate" not in logged_drive(split := twins(-WAVE)).points
    assert '"columns.yaw_rate=YawRate#1" or --set "columns.yaw_rate=YawRate#2"' in notes_of(split)


def test_an_mdf_file_keeps_the_message_beside_the_name(tmp_path):
    bus = Source("CAN1", "CAN1", "", Source.SOURCE_BUS, Source.BUS_TYPE_CAN)
    with MDF() as file:
        file.append([Signal(WAVE, TIME_S, "km/h", "Speed", display_names={"Radar.Speed": "message"})])
        file.append([Signal(WAVE, TIME_S, "km/h", "Speed")], acq_name="Wind", acq_source=bus)
        file.append([Signal(80 + WAVE, TIME_S, "km/h", "Speed")], acq_name="ESP", acq_source=bus)
        file.save(tmp_path / "a.mf4")
    assert "speed from ESP.Speed" in notes_of(scenario_of(tmp_path / "a.mf4"))


@pytest.mark.parametrize(
    ("name", "offers"),
    [
        ("hyundai_2015_ccan", ["steering_wheel=SAS11.SAS_Angle", "master_pressure=ESP12.CYL_PRES"]),
        ("vw_mqb", ["steering_wheel=LWI_01.LWI_Lenkradwinkel", "master_pressure=ESP_05.ESP_Bremsdruck"]),
        ("ford_lincoln_base_pt", ["StePinComp_An_Est", "may be a command"]),
    ],
)
def test_among_all_signals_of_a_car_the_likeliest_is_offered(corpus, tmp_path, name, offers):
    with MDF() as file:
        for message in cantools.database.load_file(corpus / "dbc" / f"{name}.dbc", strict=False).messages:
            labels = {f"{message.name}.{signal.name}": signal.unit or "" for signal in message.signals}
            file.append([Signal([0.0, 0], [0, 0.1], unit, label) for label, unit in labels.items()])
        file.save(tmp_path / "a.mf4")
    with pytest.raises(hil.InputError) as refusal:
        scenario_of(tmp_path / "a.mf4")
    assert [offer for offer in offers if offer not in str(refusal.value)] == []


def test_a_word_inside_another_is_no_likeness(table):
    assert table({"Speed [km/h]": 80, "DasWarn": 0, "Disaster": 0}).speed_kph == 80


@pytest.mark.parametrize("unit", ["kgf/cm²", "kg/cm2", "kp/cm^2"])
def test_a_technical_atmosphere(table, unit):
    assert played(table({f"Brake Pressure [{unit}]": 50}), "master_pressure", 1) == pytest.approx(49.03325)


def test_a_vbox_in_knots(tmp_path):
    (tmp_path / "a.vbo").write_text(
        "[header]\ntime\nvelocity knots\n\n[column names]\ntime velocity\n\n[data]\n0 50\n0.1 50\n"
    )
    assert scenario_of(tmp_path / "a.vbo").speed_kph == pytest.approx(92.6)


def test_a_time_of_day_without_a_unit_is_not_said_to_be_seconds(tmp_path):
    (tmp_path / "a.csv").write_text("Time,speed_kph\n120059.8,80\n120059.9,80\n120100.0,80\n120100.1,80\n")
    scenario = scenario_of(tmp_path / "a.csv")
    assert duration_s(scenario) == pytest.approx(0.3)
    assert "as a time of day" in notes_of(scenario) and "in seconds" not in notes_of(scenario)


def test_a_road_wheels_angle_is_not_offered_as_the_steering_wheels(table):
    with pytest.raises(
        hil.InputError, match=r"=Steered Angle.*steering ratio as columns.steering_wheel.gain"
    ):
        table({"Steered Angle [deg]": WAVE / 16, "Corr Speed [km/h]": 80})


def wheels(*speeds, unit="km/h"):
    return {
        f"Wheel Speed {w} [{unit}]": each for w, each in zip(["FL", "FR", "RL", "RR"], speeds, strict=True)
    }


def over_ground(heading_rad):
    return {"Velocity X [km/h]": 80 * np.cos(heading_rad), "Velocity Y [km/h]": 80 * np.sin(heading_rad)}


ROLLING, STOP = wheels(80, 80, 80, 80), np.interp(TIME_S, [0, 1, 9], [80, 80, 0])


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ({"GPS Speed [km/h]": 0} | ROLLING, "GPS Speed is dead"),
        ({"GPS Speed [km/h]": 0} | wheels(*[80 / 3.6 / 0.31] * 4, unit="rad/s"), "GPS Speed is dead"),
        ({"Speed [km/h]": 0, "GPS Speed [km/h]": 80}, "speed from GPS Speed"),
        ({"Speed [km/h]": 655.35} | ROLLING, "Speed is dead"),
        ({"Velocity X [km/h]": 0, "Speed [km/h]": 80}, "Velocity X is dead"),
        ({"Speed [km/h]": 50, "GPS Speed [km/h]": 80} | ROLLING, "Speed disagrees with GPS Speed"),
        ({"GPS Speed [km/h]": 80 * (TIME_S > 4)} | ROLLING, "drops out"),
        (wheels(80, 80, 0, 0), "Wheel Speed RR is dead"),
        (wheels(80, 80, 80, 40), "Wheel Speed RR disagrees"),
        (wheels(80, 80, 80 * (TIME_S < 1), 80 * (TIME_S < 1)), ""),
        (over_ground(np.radians(60)), "axes of a map"),
        (over_ground(np.radians(90)) | ROLLING, "axes of a map"),
        (over_ground(np.radians(180)), "axes of a map"),
        (over_ground(TIME_S / 8) | {"Speed [km/h]": 80}, "axes of a map"),
    ],
)
def test_a_dead_or_wrong_speed_does_not_win(table, columns, said):
    scenario = table(columns)
    assert scenario.speed_kph == pytest.approx(80)
    assert logged_drive(scenario).speed_mps(TIME_S, 0.31) == pytest.approx(80 / 3.6)
    assert said in notes_of(scenario)


@pytest.mark.parametrize(
    ("columns", "right"),
    [
        ({"Speed [km/h]": 50} | ROLLING, "Wheel Speed FL"),
        ({"Speed [km/h]": STOP / 1.609} | wheels(*[STOP] * 4), "Wheel Speed FL"),
        ({"Speed [km/h]": 80, "GPS Speed [km/h]": 22.2}, "Speed"),
        ({"Velocity X [km/h]": 80 * np.cos(TIME_S / 8), "Speed [km/h]": 80}, "Speed"),
        (wheels(STOP, STOP, STOP / 2, STOP / 2), "Wheel Speed FL"),
        ({"GPS Speed [km/h]": 0, "Tempo [km/h]": 80}, "Tempo"),
    ],
)
def test_speeds_that_disagree_need_the_users_word(table, columns, right):
    with pytest.raises(hil.InputError, match=r"(disagree|always 0).*columns.speed="):
        table(columns)
    assert table(columns, **{"columns.speed": right}).speed_kph == 80


def test_a_car_that_turns_does_not_stand(table):
    assert table({"Speed [km/h]": 0, "Yaw Rate [deg/s]": 0}).speed_kph == 0
    with pytest.raises(hil.InputError, match="always 0, but the car moves"):
        table({"Speed [km/h]": 0, "Yaw Rate [deg/s]": WAVE})


@pytest.mark.parametrize(
    "columns",
    [
        wheels(*[STOP * (TIME_S < 1.2)] * 4),
        wheels(*[STOP * (1 - (TIME_S > 1) * (0.2 + 0.2 * np.sin(25 * TIME_S)))] * 4),
        wheels(*[STOP / 3.6 / 0.5] * 4, unit="rad/s"),
        {"GPS Speed [km/h]": 0.95 * np.interp(TIME_S - 0.4, TIME_S, STOP)},
        {"Velocity X [km/h]": STOP, "Velocity Y [km/h]": STOP * WAVE / 300},
    ],
)
def test_lock_slip_and_lag_are_no_disagreement(table, columns):
    scenario = table({"Speed [km/h]": STOP} | columns)
    assert scenario.speed_kph == 80 and "not compared" not in notes_of(scenario)


HARD_STOP, LAUNCH = np.interp(TIME_S, [1, 4], [120, 0]), np.interp(TIME_S, [1, 10], [0, 30])
LOCKED, SPINNING = HARD_STOP * (TIME_S < 1.3), LAUNCH + np.interp(TIME_S, [1, 1.5], [0, 150])


@pytest.mark.parametrize(
    ("columns", "kph"),
    [
        ({"Speed [km/h]": LOCKED, "GPS Speed [km/h]": HARD_STOP} | wheels(*[LOCKED] * 4), HARD_STOP),
        ({"Speed [km/h]": SPINNING, "GPS Speed [km/h]": LAUNCH}, LAUNCH),
        ({"Speed [km/h]": SPINNING} | wheels(SPINNING, SPINNING, LAUNCH, LAUNCH), LAUNCH),
        ({"Speed [km/h]": LAUNCH} | wheels(*[SPINNING] * 4), LAUNCH),
        ({"Speed [km/h]": LAUNCH} | wheels(*[SPINNING / 3.6 / 0.31] * 4, unit="rad/s"), LAUNCH),
        (wheels(SPINNING, SPINNING, LAUNCH, LAUNCH), LAUNCH),
        ({"Speed [km/h]": HARD_STOP, "GPS Speed [km/h]": HARD_STOP[np.arange(501) // 50 * 50]}, HARD_STOP),
    ],
)
def test_the_cars_speed_is_one_that_a_car_can_have(table, columns, kph):
    assert 3.6 * logged_drive(table(columns)).speed_mps(TIME_S, 0.31) == pytest.approx(kph, abs=0.5)


def test_the_speed_that_starts_and_drives_the_car_is_an_input(table):
    def known(where, **changes):
        return table({"SWA [deg]": WAVE, "Speed [km/h]": np.where(where, 80 - TIME_S, np.nan)}, **changes)

    late = known(TIME_S >= 4)
    assert (late.speed_kph, duration_s(late), played(late, "steering_wheel", 0)) == pytest.approx(
        (76, 6, WAVE[200])
    )
    assert "speed begins at 4 s" in notes_of(late)
    for where, span in (TIME_S <= 3, "3 s on"), (abs(TIME_S - 5) >= 2, "3 s to 7 s"):
        with pytest.raises(hil.InputError, match=f"Speed has no values from {span}. Give duration_s=3"):
            duration_s(known(where))
        changes = {"duration_s": 3}, {"follow_log_speed": False}, {"columns.speed.hold": True}
        assert [duration_s(known(where, **change)) for change in changes] == [3, 10, 10]


def brake(time_s, bar, **more):
    return Signal(np.asarray(bar, float) + 0 * np.asarray(time_s), time_s, "bar", "BrakePressure", **more)


STEERING = Signal(WAVE, TIME_S, "deg", "SWA")


def test_a_run_covers_only_the_time_in_which_all_inputs_are_known(mdf, table):
    late, early = mdf(STEERING, brake(TIME_S[200:], 40)), "BrakePressure begins at 4 s"
    assert duration_s(late) == pytest.approx(6) and early in notes_of(late)
    assert played(late, "steering_wheel", 0) == pytest.approx(WAVE[200])
    assert duration_s(mdf(STEERING, brake(TIME_S[:151], 40))) == pytest.approx(3)
    with pytest.raises(hil.InputError, match="BrakePressure has no values from 3 s on"):
        duration_s(mdf(STEERING, brake(TIME_S[:151], 40), duration_s=5))
    cells = {"SWA [deg]": WAVE, "master_pressure_bar": np.where(abs(TIME_S - 5) <= 2, 40, np.nan)}
    assert duration_s(table(cells)) == pytest.approx(4)


@pytest.mark.parametrize("bar", [40 * (TIME_S > 5), 5 + 5 * TIME_S, 20 + np.sin(TIME_S * 1000)])
def test_a_hole_in_an_input_is_not_driven_through(mdf, bar):
    kept = (TIME_S <= 3) | (TIME_S >= 6)
    for signal in brake(TIME_S[kept], bar[kept]), brake(TIME_S, bar, invalidation_bits=~kept):
        with pytest.raises(hil.InputError, match=r"from 3 s to 6 s. Give duration_s=3 or inputs_from_s=6"):
            duration_s(mdf(signal))
    changes = {"duration_s": 3}, {"inputs_from_s": 6}, {"columns.master_pressure.hold": True}
    assert [duration_s(mdf(signal, **change)) for change in changes] == [3, 4, 10]


@pytest.mark.parametrize(
    "bar",
    [40 * (abs(TIME_S - 5) < 1), np.interp(TIME_S, [4, 5, 7, 8], [0, 40, 40, 0]).round(), 20 + 0 * TIME_S],
)
def test_a_signal_that_is_logged_on_change_keeps_its_value(mdf, bar):
    changed = np.diff(bar, prepend=-1) != 0
    for others in [], [STEERING]:
        scenario = mdf(brake(TIME_S[changed], bar[changed]), *others)
        assert duration_s(scenario) == 10
        assert played(scenario, "master_pressure") == pytest.approx(bar)


@pytest.mark.parametrize("time_s", [np.array([0, 5, 10]), np.r_[TIME_S[:100], 10]])
def test_a_written_profile_has_straight_lines_between_its_rows(table, time_s):
    scenario = table(
        {"Time [s]": time_s, "master_pressure_bar": 4 * time_s, "steering_wheel_deg": 35 * time_s}
    )
    assert duration_s(scenario) == 10
    assert played(scenario, "master_pressure") == pytest.approx(4 * TIME_S)
    assert played(scenario, "steering_wheel") == pytest.approx(35 * TIME_S)


@pytest.mark.parametrize(
    ("angle", "sign", "codes", "choice"),
    [
        ("SteeringWheelAngle", "SteeringWheelAngleSign", WAVE < 0, None),
        ("SWA", "Steering Sign", np.sign(WAVE), None),
        ("LWI_01.LWI_Lenkradwinkel", "LWI_01.LWI_VZ_Lenkradwinkel", WAVE < 0, {"name": "LWI_Lenkradwinkel"}),
        ("SWA", "Bit 7", WAVE < 0, {"sign": "Bit 7"}),
        ("SWA", "SteerDirection", 1 + (WAVE < 0), {"sign_values": [1, 2]}),
    ],
)
def test_a_sign_in_a_column_of_its_own(table, angle, sign, codes, choice):
    others = {"LWI_01.LWI_VZ_Lenkradw_Geschw": 1, "SteeringWheelSpeedSign": 1, "Direction": 1}
    changes = {"columns.steering_wheel": choice} if choice else {}
    scenario = table(others | {f"{angle} [deg]": abs(WAVE), sign: codes}, **changes)
    assert played(scenario, "steering_wheel") == pytest.approx(WAVE)


def test_a_sign_that_is_not_plain_is_asked_for(table):
    columns = {"SWA [deg]": abs(WAVE), "SteerDirection": WAVE < 0}
    with pytest.raises(hil.InputError, match=r"SteerDirection looks like the sign.*sign_values"):
        table(columns)
    assert played(table(columns, **{"columns.steering_wheel.sign": "none"}), "steering_wheel").min() == 0


def test_a_sign_with_its_own_times_and_named_values(mdf):
    codes, names = (WAVE >= 0).astype("u1"), {"val_0": 0, "text_0": b"right", "val_1": 1, "text_1": b"left"}
    changed = np.r_[True, codes[1:] != codes[:-1]]
    sign = Signal(codes[changed], TIME_S[changed], "", "YawRateSign", conversion=names)
    scenario = mdf(Signal(abs(WAVE), TIME_S, "deg/s", "YawRate"), sign)
    assert played(scenario, "yaw_rate") == pytest.approx(np.radians(WAVE))


@pytest.mark.parametrize("kept", [TIME_S <= 2, abs(TIME_S - 5) >= 3])
def test_a_sign_is_not_held_where_the_log_lacks_it(mdf, kept):
    sign = Signal((WAVE < 0).astype("u1")[kept], TIME_S[kept], "", "SteeringSign")
    scenario = mdf(Signal(abs(WAVE), TIME_S, "deg", "SWA"), sign, duration_s=10)
    with pytest.raises(hil.InputError, match="SWA has no values from 2"):
        duration_s(scenario)


@pytest.mark.parametrize("deg", [WAVE, -WAVE - 5, 15 * WAVE])
@pytest.mark.parametrize(("unit", "size"), [("deg", 1), ("rad", np.pi / 180)])
def test_steering_from_0_to_360_degrees(table, deg, unit, size):
    scenario = table({f"Steering Angle [{unit}]": deg % 360 * size})
    assert played(scenario, "steering_wheel") == pytest.approx(deg, abs=1e-5)


def test_steering_that_stays_just_below_360_degrees_is_asked_about(table):
    with pytest.raises(hil.InputError, match="offset=-360 if that is a turn to the right"):
        table({"SWA [deg]": 350})
    for offset in -360, 0:
        scenario = table({"SWA [deg]": 350}, **{"columns.steering_wheel.offset": offset})
        assert played(scenario, "steering_wheel", 1) == 350 + offset


def test_a_slow_sensors_repeated_speed_is_joined_by_lines(table):
    kph = 90 - 8 * TIME_S
    scenario = table({"GPS Speed [km/h]": kph[np.arange(501) // 50 * 50]})
    assert 3.6 * played(scenario, "speed", TIME_S[1:-1]) == pytest.approx(kph[1:-1], abs=0.01)
    assert "slow sensor" in notes_of(scenario)


@pytest.mark.parametrize("rows", [[0, 500], [0, 170, 330, 500]])
def test_a_few_values_do_not_cover_a_drive(table, mdf, rows):
    sparse = table({"SWA [deg]": WAVE, "YawRate [deg/s]": np.where(np.isin(TIME_S, TIME_S[rows]), 1, np.nan)})
    for scenario in sparse, mdf(Signal(WAVE[rows], TIME_S[rows], "deg/s", "YawRate")):
        assert "yaw_rate has values for 0% of the run" in notes_of(scenario)
