"""The exported car against direct runs: under FMPy, and under a host in C."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from closed_loop import simulate
from typer.testing import CliRunner

import hil
from hil.cli import app
from hil.scenarios.source import load_source

fmpy = pytest.importorskip("fmpy", reason="the extra fmi is not installed")
validation = pytest.importorskip("fmpy.validation")
pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

ROUNDING = {"rtol": 1e-6, "atol": 1e-6}  # the FMU is compiled for any processor, so it may round differently
DRIVER = {"steering_wheel_deg": [[0.2, 0], [0.6, 40]], "master_pressure_bar": [[0.8, 0], [1, 60]]}
PATCHES = [{"road": "ice", "from_x_m": 20, "from_y_m": 1}, {"road": "wet", "from_x_m": 30}]


class Car:
    def __init__(self, path, folder):
        self.description = fmpy.read_model_description(path)
        self.fmu = fmpy.instantiate_fmu(fmpy.extract(path, folder), self.description)
        self.references = {v.name: v.valueReference for v in self.description.modelVariables}
        self.time_s = 0
        self.fmu.setupExperiment()
        self.fmu.enterInitializationMode()
        self.fmu.exitInitializationMode()

    def step(self, step_s, **inputs):
        self.fmu.setReal([self.references[name] for name in inputs], list(inputs.values()))
        self.fmu.doStep(self.time_s, step_s)
        self.time_s += step_s
        return self

    def get(self, *names):
        return self.fmu.getReal([self.references[name] for name in names])

    def names(self, causality):
        return [v.name for v in self.description.modelVariables if v.causality == causality]


def direct(controller="none", **changes):
    return simulate("replay", {"name": "direct", "duration_s": 2, **changes}, controller=controller).record


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    return hil.export_fmu(tmp_path_factory.mktemp("plant") / "plant.fmu")


def test_the_description_meets_the_standard(plant):
    assert validation.validate_fmu(str(plant)) == []


@pytest.mark.parametrize(
    ("controller", "changes"),
    [
        ("none", {"vehicle": "van", "vehicle.roll": True, "patches": PATCHES, "slope_percent": 5, "seed": 3}),
        ("none", {"vehicle": "van-laden", "vehicle.suspension": True, "road_class": "C"}),
        ("reference", {"road": "snow"}),
        ("reference", {"road": "snow", "brake_mode": "valve", "speed_kph": 80}),
        ("reference", {"road": "snow", "speed_kph": 60, "vehicle.gear": "auto"}),
    ],
)
def test_every_output_follows_a_direct_run(tmp_path, controller, changes):
    record = direct(controller, driver=DRIVER, **changes)
    car = Car(hil.export_fmu(tmp_path / "car.fmu", set=changes), tmp_path)
    outputs = car.names("output")
    assert ("pitch_rad" in outputs) == ("vehicle.suspension" in changes)
    inputs = {name: record[name] for name in car.names("input") if name in record}
    if controller != "none":
        assert record["command_abs_active"].any()
        switches = {"use_drive_torque_limit", "use_brake_pressure"} & car.references.keys()
        car.step(0, **dict.fromkeys(switches, 1))
    rows = [car.get(*outputs)]
    for row in range(1, record.rows):
        rows.append(car.step(0.001, **{name: each[row] for name, each in inputs.items()}).get(*outputs))
    assert record["speed_mps"][-1] < record["speed_mps"][0] - 1
    for name, values in zip(outputs, np.transpose(rows), strict=True):
        np.testing.assert_allclose(values, record[name], err_msg=name, **ROUNDING)


def test_it_follows_a_profile_that_starts_on_a_grade(tmp_path):
    (tmp_path / "hill.csv").write_text("distance_m,left_m,right_m\n0,0.1,0\n20,2.1,2\n60,5.5,5.5\n")
    changes = {"road_profile": tmp_path / "hill.csv", "speed_kph": 60}
    record, names = direct(**changes), ("load_fl_n", "vx_mps", "y_m")
    car = Car(hil.export_fmu(tmp_path / "car.fmu", set=changes), tmp_path)
    rows = [car.get(*names), *(car.step(0.001).get(*names) for _ in range(1, record.rows))]
    assert record["load_fl_n"].min() > 2000
    np.testing.assert_allclose(rows, np.column_stack([record[name] for name in names]), **ROUNDING)


def test_a_host_withdraws_the_regeneration(tmp_path):
    car = Car(hil.export_fmu(tmp_path / "car.fmu", vehicle="ev", set={"vehicle.gear": 1}), tmp_path)
    assert car.step(0.3).get("shaft_torque_nm")[0] < -300
    raised = {
        "use_drive_torque_limit": 1,
        "command_drag_control_active": 1,
        "command_drive_torque_limit_nm": -50,
    }
    assert car.step(0.3, **raised).get("sensor_drive_torque_nm") == pytest.approx([-50])


def test_a_host_with_no_python_gets_the_same_stop(plant, tmp_path):
    car, host = Car(plant, tmp_path), tmp_path / "host"
    headers = Path(fmpy.__file__).with_name("c-code")
    source, libraries = Path(__file__).with_name("host.c"), ["-ldl"] * (sys.platform == "linux")
    subprocess.run(["cc", f"-I{headers}", source, "-o", host, *libraries], check=True)
    references = [str(car.references[name]) for name in ("master_pressure_bar", "distance_m")]
    command = [host, *tmp_path.glob("binaries/*/*"), car.description.guid, *references]
    printed = subprocess.run(command, env={}, check=True, capture_output=True).stdout
    expected = direct(driver={"master_pressure_bar": [[0, 30]]})["distance_m"][2000]
    assert float(printed) == pytest.approx(expected, rel=1e-9)


def test_fmpy_simulates_it(plant):
    result = fmpy.simulate_fmu(
        plant, stop_time=2, output_interval=0.1, start_values={"master_pressure_bar": 30}
    )
    expected = direct(driver={"master_pressure_bar": [[0, 30]]})["speed_mps"][::100]
    np.testing.assert_allclose(result["speed_mps"], expected, **ROUNDING)


def test_step_sizes_instances_and_resets_agree(plant, tmp_path):
    coarse, fine = Car(plant, tmp_path), Car(plant, tmp_path / "again")
    expected = coarse.step(0.3, master_pressure_bar=250).get("x_m", "sensor_ax_mps2")
    for _ in range(1000):
        fine.step(0.0003, master_pressure_bar=1e9)  # it saturates
    assert fine.get("x_m", "sensor_ax_mps2") == expected
    fine.fmu.reset()
    fine.time_s = 0
    assert fine.step(0.3, master_pressure_bar=250).get("x_m", "sensor_ax_mps2") == expected


def test_a_command_counts_only_while_its_switch_is_on(plant, tmp_path):
    car, wheels = Car(plant, tmp_path), ("brake_pressure_fl_bar", "brake_pressure_rr_bar")
    car.step(1, master_pressure_bar=5, command_brake_pressure_rr_bar=9)
    assert car.get(*wheels) == pytest.approx([5, 5])
    assert car.step(1, use_brake_pressure=1).get(*wheels) == pytest.approx([0, 9], abs=1e-6)


def test_a_hosts_mistakes_are_errors(plant, tmp_path):
    car = Car(plant, tmp_path)
    for mistake in (
        lambda: car.step(0.1, steering_wheel_rad=np.nan),
        lambda: car.step(0.1, x_m=1),
        lambda: car.step(-1),
        lambda: car.fmu.doStep(5, 0.1),
        lambda: car.fmu.getReal([10_000]),
    ):
        with pytest.raises(fmpy.fmi1.FMICallException):
            mistake()


def test_the_command_takes_the_options_of_a_run(tmp_path):
    options = ["--scenario", "split-friction", "--vehicle", "van", "--set", "speed_kph=36"]
    assert CliRunner().invoke(app, ["export-fmu", str(tmp_path / "van.fmu"), *options]).exit_code == 0
    car = Car(tmp_path / "van.fmu", tmp_path)
    speed_mps, left_n, right_n = car.get("speed_mps", "peak_fx_fl_n", "peak_fx_fr_n")
    assert speed_mps == pytest.approx(10, abs=0.01)
    assert max(left_n, right_n) > 2 * min(left_n, right_n)
    van = load_source("replay").changed({"vehicle": "van"}).scenario.vehicle
    loads_n = car.get(*(f"load_{wheel}_n" for wheel in ("fl", "fr", "rl", "rr")))
    assert sum(loads_n) == pytest.approx(van.mass_kg * 9.81, rel=0.01)


def test_bad_requests_are_refused_and_leave_nothing(plant, tmp_path, monkeypatch):
    with pytest.raises(hil.InputError, match="already exists"):
        hil.export_fmu(plant)
    with pytest.raises(hil.InputError, match=r"ends in \.fmu"):
        hil.export_fmu(tmp_path / "plant")
    with pytest.raises(hil.InputError, match="driver is not part of the plant"):
        hil.export_fmu(tmp_path / "plant.fmu", set={"driver.reaction_s": 0.1})
    monkeypatch.setenv("CC", str(tmp_path / "missing"))
    with pytest.raises(hil.InputError, match="needs a C compiler"):
        hil.export_fmu(tmp_path / "plant.fmu")
    assert not list(tmp_path.iterdir())
