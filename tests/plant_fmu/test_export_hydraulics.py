"""The detailed hydraulics in the exported car."""

import shutil

import numpy as np
import pytest
from open_loop import Car

import hil

fmpy = pytest.importorskip("fmpy", reason="the extra fmi is not installed")
pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


def test_its_valves_switch_and_its_pedal_kicks_back_as_in_the_plant(tmp_path):
    vehicle = {"hydraulics": "detailed", "fluid_temperature_degc": -20}
    changes = {f"vehicle.{key}": value for key, value in vehicle.items()} | {"brake_mode": "valve"}
    inputs = {"master_pressure_bar": 60, "command_pump": 1}
    inputs |= {"command_inlet_valve_fl": 0.5, "command_outlet_valve_fl": 0.3}
    names = ["brake_pressure_fl_bar", "accumulator_1_cm3", "sensor_master_pressure_bar", "pedal_travel_m"]
    path = str(hil.export_fmu(tmp_path / "car.fmu", set=changes))
    exported = fmpy.simulate_fmu(
        path, stop_time=0.4, output_interval=0.001, start_values=inputs, output=names
    )

    car, rows = Car(vehicle=vehicle, has_valves=True), []
    car.command(pump=1, inlet_valve=(0.5, 0, 0, 0), outlet_valve=(0.3, 0, 0, 0))
    own = car.signals.hydraulics
    for _ in range(400):
        wheel_bar = car.drive(0.001, master_pressure_bar=60).brake_pressure_bar[0, 0]
        rows.append((wheel_bar, own.accumulator_1_cm3, own.cylinder_pressure_bar, own.pedal_travel_m))
    assert np.ptp(rows, axis=0).min() > 0.01
    np.testing.assert_allclose([exported[name][1:] for name in names], np.transpose(rows), atol=1e-6)
