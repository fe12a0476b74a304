"""Logs that hold a dead, foreign or incomplete signal. The run is right, or it is refused."""

import cantools
import numpy as np
import pytest
from asammdf import MDF, Signal, Source

import hil
from hil.scenarios.inputs import duration_s, logged_drive
from hil.scenarios.source import load_source

TIME_S = np.arange(501) / 50
WAVE = 30 * np.sin(TIME_S)


def scenario_of(path, **changes):
    return load_source("replay").changed({"inputs": path, **changes}).scenario


def notes_of(scenario):
    return " ".join(logged_drive(scenario).notes)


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
    with pytest.raises(hil.InputError, match=r"LKAS_CMD.SteeringAngle.*steering_wheel=NAME"):
        table(command)
    named = table(command, **{"columns.steering_wheel": "LKAS_CMD.SteeringAngle"})
    assert played(named, "steering_wheel", 1) == 5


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
        ("ford_lincoln_base_pt", ["StePinComp_An_Est", "steering_wheel=NAME", "master_pressure=NAME"]),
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
