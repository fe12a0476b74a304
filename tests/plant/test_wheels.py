"""Wheels and road at the limits: lock-up, the last metre, rest, drive-off, reverse and a spin."""

import math

import numpy as np
import pytest
from open_loop import FRICTIONLESS, Car
from pytest import approx

G, MASS, RADIUS, INERTIA = 9.81, 1500, 0.31, 1.2
ROLLING_MASS = MASS + 4 * INERTIA / RADIUS**2
ENTRY_MPS = 100 / 3.6
LOCKING_NM = 20_000
LOCKED_MU = {"dry": 0.668, "wet": 0.75 * 0.62, "snow": 0.3 * 0.7, "ice": 0.1 * 0.65, "gravel": 0.6}


@pytest.mark.parametrize("road", LOCKED_MU)
def test_a_locked_stop_takes_the_distance_of_sliding_friction(road):
    run = Car(ENTRY_MPS, road, FRICTIONLESS).drive(50, brake_torque_nm=LOCKING_NM)
    assert run.x_m[-1] == approx(ENTRY_MPS**2 / (2 * G * LOCKED_MU[road]), rel=0.005)  # dry: 58.9 m
    assert not run.wheel_speed_radps[20:].any()
    assert run.slip[500] == approx(-1, abs=1e-3)


def test_a_stop_with_every_tire_held_at_its_peak_takes_37_5_m():
    car = Car(ENTRY_MPS, vehicle=FRICTIONLESS | {"wheel_inertia_kgm2": 30})
    truth = car.signals.truth
    while truth.vx_mps > 2:
        truth.wheel_speed_radps = (1 - 0.097) * truth.vx_mps / RADIUS
        car.drive(0.001)
    assert truth.x_m / (1 - (truth.vx_mps / ENTRY_MPS) ** 2) == approx(37.5, rel=0.005)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("torque_nm", [20, 150, 500])
def test_gentle_braking_is_smooth_down_to_the_last_centimetre(torque_nm, direction):
    deceleration_mps2 = 4 * torque_nm / RADIUS / ROLLING_MASS
    run = Car(5 * direction, vehicle=FRICTIONLESS).drive(5 / deceleration_mps2 + 1, brake_torque_nm=torque_nm)
    rolling = (run.time_s > 0.3) & (run.vx_mps * direction > 0.05)
    assert np.allclose(run.ax_mps2[rolling] * direction, -deceleration_mps2, rtol=0.03)
    assert run.x_m[-1] * direction == approx(25 / (2 * deceleration_mps2), rel=0.01)
    assert (run.wheel_speed_radps * direction).min() == 0
    assert run.speed_mps[-1] < 1e-6


@pytest.mark.parametrize("road", ["dry", "snow", "ice", "gravel"])
def test_a_hard_stop_ends_without_rebound_and_rests_for_10_s(road):
    run = Car(2, road).drive(15, master_pressure_bar=160)
    assert run.x_m.max() - run.x_m[-1] < 0.005  # the carcass springs back
    assert np.ptp(run.x_m[-10_000:]) < 1e-9
    assert np.abs(run.ax_mps2[-10_000:]).max() < 1e-6


def test_at_rest_with_the_wheel_turned_nothing_moves():
    run = Car().drive(10, steering_wheel_rad=lambda t: 8 * np.sin(t))
    assert not np.any([run.x_m, run.y_m, run.heading_rad])


@pytest.mark.parametrize(
    ("road", "slope", "bank"),
    [("dry", 30, 0), ("dry", -30, 20), ("snow", 15, 0), ("ice", 4, 0), ("gravel", 25, 0)],
)
def test_brakes_hold_on_a_slope_without_creep(road, slope, bank):
    car = Car(road=road, slope_percent=slope, bank_percent=bank)
    assert car.drive(3, brake_torque_nm=2000).distance_m[-1] < 0.01
    run = car.drive(10, brake_torque_nm=2000)
    assert np.ptp(run.distance_m) < 1e-5
    assert np.ptp(run.ax_mps2) < 1e-3


def test_a_slope_steeper_than_the_grip_slides_a_braked_car():
    run = Car(road="ice", vehicle=FRICTIONLESS, slope_percent=20).drive(5, brake_torque_nm=2000)
    assert run.ax_mps2[-1] == approx(LOCKED_MU["ice"] * G * math.cos(math.atan(0.2)), rel=0.01)


@pytest.mark.parametrize(("brake_nm", "net_nm"), [(260, 0), (240, 20)])
def test_a_brake_holds_up_to_its_capacity(brake_nm, net_nm):
    car = Car(vehicle=FRICTIONLESS)
    run = car.drive(4, torque_request_nm=500, brake_torque_nm=(brake_nm, brake_nm, 0, 0))
    assert run.ax_mps2[-1] == approx(net_nm / RADIUS / ROLLING_MASS, rel=0.01)


@pytest.mark.parametrize("torque_nm", [30, 1000, -1000])
def test_drive_off_forwards_and_in_reverse(torque_nm):
    run = Car(vehicle=FRICTIONLESS | {"torque_rise_s": 0}).drive(4, torque_request_nm=torque_nm)
    acceleration_mps2 = torque_nm / RADIUS / ROLLING_MASS
    assert np.allclose(run.ax_mps2[200:], acceleration_mps2, rtol=0.03)
    assert run.vx_mps[-1] == approx(4 * acceleration_mps2, rel=0.005)


def test_steering_left_in_reverse_yaws_right():
    last = Car(-3, vehicle=FRICTIONLESS).drive(3, steering_wheel_rad=16 * 0.05).rows[-1]
    assert last["yaw_rate_radps"] == approx(last["vx_mps"] * 0.05 / 2.7, rel=0.01)
    assert last["yaw_rate_radps"] < 0


def test_drive_slip_is_divided_by_the_hub_speed():
    last = Car(10, "snow", {"max_power_kw": 80}).drive(5, torque_request_nm=2000).rows[-1]
    assert last["slip"][0] > 1
    assert last["slip"][0] == approx(last["wheel_speed_radps"][0] * RADIUS / last["vx_mps"] - 1, rel=0.01)


def test_a_locked_wheel_does_not_steer():
    run = Car(25).drive(2, steering_wheel_rad=16 * math.radians(5), brake_torque_nm=LOCKING_NM)
    direction_deg = np.degrees(np.arctan2(run.fy_n[500, :2], -run.fx_n[500, :2]))
    assert direction_deg == approx(5, abs=1)
    assert abs(run.y_m[-1]) < 0.1


def test_locked_rear_wheels_spin_the_car_round_and_it_comes_to_rest():
    run = Car(35, "wet").drive(
        20, steering_wheel_rad=lambda t: 1.0 * (t < 1), brake_torque_nm=(0, 0, LOCKING_NM, LOCKING_NM)
    )
    assert run.heading_rad.max() > 0.9 * math.pi
    assert run.vx_mps.min() < -5
    assert np.hypot(run.ax_mps2, run.ay_mps2).max() < 0.8 * G
    assert run.speed_mps[-1] < 1e-6


def test_a_small_wheel_turns_faster():
    last = Car(20, vehicle=FRICTIONLESS | {"wheel_radius_ratios": (1, 1, 0.9, 1)}).drive(1).rows[-1]
    assert last["wheel_speed_radps"] * RADIUS == approx([20, 20, 20 / 0.9, 20])


def test_each_wheel_meets_a_patch_at_its_own_position():
    run = Car(20, patches=[{"road": "ice", "from_x_m": 10}]).drive(1, brake_torque_nm=LOCKING_NM)
    on_ice = -run.fx_n / run.load_n < 0.1
    assert [run.x_m[~on_ice[:, wheel]].max() for wheel in range(4)] == approx(
        [8.8, 8.8, 11.5, 11.5], abs=0.03
    )


def test_split_friction_turns_the_car_towards_the_grip():
    run = Car(20, patches=[{"road": "ice", "to_y_m": 0}]).drive(0.2, brake_torque_nm=LOCKING_NM)
    mu = np.hypot(run.fx_n[-1], run.fy_n[-1]) / run.load_n[-1]
    assert mu == approx([LOCKED_MU["dry"], LOCKED_MU["ice"]] * 2, rel=0.03)
    assert run.yaw_rate_radps[-1] > 0.1


def test_a_rough_road_varies_each_load_by_its_rms():
    run = Car(20, vehicle=FRICTIONLESS, roughness=0.2).drive(20)
    assert run.load_n.std(axis=0) / run.load_n.mean(axis=0) == approx(0.2, rel=0.02)
    assert run.load_n.sum(axis=1).mean() == approx(MASS * G, rel=0.005)
