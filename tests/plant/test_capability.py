"""The summary against the check values, and against what the plant then does."""

import json
import math

import numpy as np
import pytest
from open_loop import FRICTIONLESS, Car
from pytest import approx
from typer.testing import CliRunner

from hil.cli import app
from hil.plant.capability import braking, cornering
from hil.plant.vehicle_file import NAMES, vehicle_data
from hil.tire.surface import SURFACES
from hil.tire.tire import Tire


def preset(name, speed_mps, road="dry"):
    data = vehicle_data(name)
    tires = tuple(Tire(**data.tires.get(axle, {})) for axle in ("tire_front", "tire_rear"))
    return Car(speed_mps, road, data.vehicle | FRICTIONLESS, tires=tires), tires


def command(*arguments):
    result = CliRunner().invoke(app, ["vehicle", *arguments], catch_exceptions=False)
    return json.loads(result.output) if "--json" in arguments else result.output


def test_the_default_car_has_its_check_values():
    summary = command("--json")
    assert math.radians(summary["understeer_deg_per_g"]) == approx(3.785e-4 * 2.7 * 9.81, rel=1e-3)
    assert (summary["roads"]["dry"]["ideal_m"], summary["roads"]["dry"]["locked_m"]) == approx(
        (37.5, 58.9), abs=0.1
    )


def test_the_command_takes_changes_and_names_oversteer_and_a_brake_that_never_locks():
    shown = command(
        "van",
        "--set=vehicle.cg_to_front_m=3.5",
        "--set=vehicle.brake_gain_rear_nm_per_bar=0",
        "--set=rear_tire.a3=50000",
        "--set=road=gravel",
    )
    assert all(word in shown for word in ("OVERSTEERS", "never", "gravel", "wheel_inertia_kgm2"))


@pytest.mark.parametrize("name", NAMES)
def test_each_preset_understeers_as_its_summary_says(name):
    car, tires = preset(name, 25)
    gradient = cornering(car.vehicle, tires).understeer_deg_per_g
    last = car.drive(4, steering_wheel_rad=0.002 * car.vehicle.steering_ratio).rows[-1]
    understeer_rad = 0.002 - car.vehicle.wheelbase_m * last["yaw_rate_radps"] / last["vx_mps"]
    assert math.degrees(understeer_rad) / (last["ay_mps2"] / 9.81) == approx(gradient, rel=0.02)
    assert 0.5 < gradient < 3


@pytest.mark.parametrize("road", ["dry", "snow"])
@pytest.mark.parametrize("name", NAMES)
def test_each_preset_locks_its_wheels_where_its_summary_says(name, road):
    def held_at(bar):
        """Whether each axle locks, and the deceleration on the way."""
        run = preset(name, 90, road)[0].drive(20, master_pressure_bar=lambda t: bar * (1 - np.exp(-t)))
        return (run.slip[run.vx_mps > 5][:, [0, 2]] < -0.5).any(axis=0), -run.ax_mps2[run.vx_mps > 5][-1]

    car, tires = preset(name, 0)
    stop = braking(car.vehicle, tires, SURFACES[road], 30)
    locks_bar = stop.lock_front_bar, stop.lock_rear_bar
    for axle, bar in enumerate(locks_bar):
        assert not held_at(0.97 * bar)[0][axle]
        assert held_at(1.03 * bar)[0][axle]
    assert locks_bar[("front", "rear").index(stop.locks_first)] == min(locks_bar) <= max(locks_bar) < 140
    assert 30**2 / (2 * held_at(0.99 * min(locks_bar))[1]) == approx(stop.first_lock_m, rel=0.02)
