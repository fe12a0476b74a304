"""The driver of a car in gear, and the speeds that a gear allows."""

import numpy as np
import pytest
from closed_loop import simulate
from pytest import approx

import hil
from hil.errors import InputError
from hil.tuning.drive_plan import DRIVE, DrivePlan
from hil.tuning.plan import Conditions

CARS = pytest.mark.parametrize("vehicle", ["default", "ev"])


def speeds_kph(changes, controller="none"):
    run = simulate("drive", {"vehicle.gear": 1} | changes, monitored=True, controller=controller)
    assert run.verdict == "pass", run.reasons
    return 3.6 * run.record["vx_mps"]


@CARS
@pytest.mark.parametrize("speed_kph", [5, 0, -5])
def test_a_slow_start_downhill_keeps_its_gear(vehicle, speed_kph):
    downhill = {"vehicle": vehicle, "speed_kph": speed_kph, "slope_percent": 10 if speed_kph < 0 else -10}
    assert np.abs(speeds_kph(downhill)).max() < 15  # declutched, it reaches 30
    assert speeds_kph(downhill | {"driver.hold_speed_until_s": 10}) == approx(speed_kph, abs=1)


@CARS
def test_a_drive_off_backwards_down_a_hill_selects_reverse(vehicle):
    changes = {"vehicle": vehicle, "speed_kph": -10, "drive_off": True, "slope_percent": 30}
    run = simulate("drive", changes | {"vehicle.gear": 1, "driver.hold_speed_until_s": 10}, controller="none")
    assert run.sim.plant.driveline.gear.direction == -1
    assert 3.6 * run.record["vx_mps"] == approx(-10, abs=1.5)


@CARS
@pytest.mark.parametrize("controller", ["none", "reference"])
def test_the_driver_brakes_to_follow_a_falling_profile(vehicle, controller):
    times_s, wanted_kph = [0, 10, 12, 16], [50, 0, 0, 15]
    profile = {"hold_speed_until_s": 16, "speed_kph": list(zip(times_s, wanted_kph, strict=True))}
    changes = {"vehicle": vehicle, "vehicle.gear": 2, "speed_kph": 50, "duration_s": 16, "driver": profile}
    driven_kph = speeds_kph(changes, controller)
    assert driven_kph == approx(np.interp(np.arange(len(driven_kph)) / 1000, times_s, wanted_kph), abs=4)


def test_the_driver_releases_the_brake_pedal_with_the_speed():
    driver = {"hold_speed_until_s": 2, "speed_kph": [[0, 80], [8, 20]]}
    run = simulate("drive", {"vehicle.gear": 4, "speed_kph": 80, "driver": driver}, controller="none")
    assert run.record["master_pressure_bar"][1990] > 5
    assert not run.record["master_pressure_bar"][2010:].any()


RISING = {"speed_kph": 20, "driver": {"hold_speed_until_s": 20, "speed_kph": [[0, 20], [16, 110]]}}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"speed_kph": 200, "vehicle.gear": 2}, "speed_kph = 200 is too fast for vehicle.gear = 2"),
        ({"speed_kph": -90, "vehicle.gear": 1}, "max_engine_speed_rpm at 58 km/h"),
        ({"vehicle": "ev", "speed_kph": 300, "vehicle.gear": "auto"}, "max_motor_speed_rpm at 260 km/h"),
        (RISING | {"vehicle.gear": 1}, "driver.speed_kph = 110"),
    ],
)
def test_a_speed_that_the_gear_cannot_give_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        simulate("drive", changes, controller="none")


def test_the_usual_gear_reaches_the_whole_profile():
    assert speeds_kph(RISING | {"vehicle.gear": "auto", "duration_s": 20})[-1] == approx(110, abs=1)


def test_a_slow_course_can_be_driven_in_first_gear():
    assert simulate("drag-in-a-bend", {"vehicle.gear": 1}, controller="reference").verdict == "pass"


def test_an_exploration_draws_only_speeds_that_its_gear_gives():
    plan = DrivePlan(Conditions.of([DRIVE], {"set": {"vehicle.gear": 1}}, 60), hil.Rig(clock="lockstep"))
    assert 30 < max(abs(plan.row(row).changes["speed_kph"]) for row in range(1, 61)) < 58


@pytest.mark.parametrize("road", ["ice", "snow", "dry"])
def test_an_ecu_that_always_demands_full_regeneration_fails(road):
    def greedy(inputs, outputs):
        outputs.drive_torque_limit_nm = -9000

    changes = {"vehicle": "ev", "vehicle.gear": 1, "road": road, "speed_kph": 60}
    run = simulate("drive", changes, monitored=True, controller=greedy)
    assert run.verdict == "fail"
    assert "unasked-braking" in run.reasons[0]
