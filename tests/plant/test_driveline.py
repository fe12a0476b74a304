import numpy as np
import pytest
from open_loop import FRICTIONLESS, Car
from pytest import approx


def wheel_torques_nm(car, request_nm):
    """As the tires feel them, once the wheels' own inertia is taken out."""
    run = car.drive(2, torque_request_nm=request_nm)
    return run.fx_n[-1] * 0.31 + 1.2 * (run.wheel_speed_radps[-1] - run.wheel_speed_radps[-2]) / 0.001


@pytest.mark.parametrize(
    ("drive", "expected_nm"),
    [("front", (500, 500, 0, 0)), ("rear", (0, 0, 500, 500)), ("all", (150, 150, 350, 350))],
)
def test_torque_reaches_the_driven_wheels(drive, expected_nm):
    car = Car(10, vehicle=FRICTIONLESS | {"drive": drive, "drive_share_front": 0.3})
    assert wheel_torques_nm(car, 1000) == approx(expected_nm, abs=0.01)


def test_an_open_differential_spins_the_wheel_on_ice():
    car = Car(5, vehicle=FRICTIONLESS, patches=[{"road": "ice", "to_y_m": 0}])
    assert wheel_torques_nm(car, 400) == approx((200, 200, 0, 0), abs=0.01)
    left, right = car.signals.truth.slip[:2]
    assert left < 0.02 < 1 < right


def test_torque_rises_slowly_and_falls_quickly():
    car = Car(10)
    rise, fall = car.drive(3, torque_request_nm=800), car.drive(1)
    assert np.allclose(rise.drive_torque_nm, 800 * (1 - np.exp(-rise.time_s / 0.15)))
    assert np.allclose(fall.drive_torque_nm, 800 * np.exp(-(fall.time_s - 3) / 0.03))


def test_torque_and_then_power_limit_the_drive():
    run = Car(vehicle={"drive": "all"}).drive(20, torque_request_nm=9000)
    assert run.drive_torque_nm[1500] == approx(2500, rel=1e-3)
    assert run.drive_torque_nm[-1] * run.wheel_speed_radps[-1].mean() == approx(110e3, rel=0.005)


@pytest.mark.parametrize(
    ("commands", "expected_nm"),
    [
        ({"drive_torque_nm": 900}, (450, 450, 0, 0)),
        ({"drive_torque_nm": -300}, (-150, -150, 0, 0)),
        ({"drive_torque_limit_nm": 200}, (100, 100, 0, 0)),
        ({"drive_torque_limit_nm": 900}, (300, 300, 0, 0)),
        ({"wheel_torque_nm": (100, -100, 200, 0)}, (100, -100, 200, 0)),
    ],
)
def test_a_command_holds_until_it_is_stale_and_then_the_driver_passes_through(commands, expected_nm):
    car = Car(10, vehicle=FRICTIONLESS).command(**commands)
    assert wheel_torques_nm(car, 600) == approx(expected_nm, abs=0.01)
    car.plant.timed.fresh_from = 1
    assert wheel_torques_nm(car, 600) == approx((300, 300, 0, 0), abs=0.01)
