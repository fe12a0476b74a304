"""The body against closed forms. The default car's figures are written out, so that they are checked too."""

import math

import numpy as np
import pytest
from open_loop import FRICTIONLESS, Car
from pytest import approx
from scipy import signal

G, MASS, A, B, HEIGHT, TRACK, RADIUS, RATIO = 9.81, 1500, 1.2, 1.5, 0.55, 1.55, 0.31, 16
WHEELBASE, WEIGHT = A + B, MASS * G
ROLLING_MASS = MASS + 4 * 1.2 / RADIUS**2
STABILITY_FACTOR = 3.785e-4  # s²/m²


def steady_turn(speed_mps, road_wheel_rad, **vehicle):
    car = Car(speed_mps, vehicle=FRICTIONLESS | vehicle)
    return car.drive(4, steering_wheel_rad=lambda t: RATIO * road_wheel_rad * np.minimum(t, 1)).rows[-1]


def linear_gain(speed_mps):
    return speed_mps / (WHEELBASE * (1 + STABILITY_FACTOR * speed_mps**2))


def double_lane_change(t):
    there, back = ((start < t) & (t < start + 2.5) for start in (0, 2.5))
    return 0.7 * np.sin(math.tau * t / 2.5) * (1.0 * there - back)


def test_straight_running_stays_as_it_is():
    run = Car(30, vehicle=FRICTIONLESS).drive(10)
    assert run.vx_mps == approx(30, rel=1e-8)
    assert run.x_m[-1] == run.distance_m[-1] == approx(300)
    assert not np.any([run.y_m, run.vy_mps, run.yaw_rate_radps])


@pytest.mark.parametrize("roll", [False, True])
def test_left_and_right_are_mirror_images(roll):
    def turn(sign, brakes_nm):
        return Car(25, vehicle={"roll": roll}).drive(
            4, steering_wheel_rad=lambda t: sign * 2 * np.sin(3 * t), brake_torque_nm=brakes_nm
        )

    left, right = turn(1, (900, 100, 300, 0)), turn(-1, (100, 900, 0, 300))
    assert left.x_m == approx(right.x_m, abs=1e-6)
    assert left.y_m == approx(-right.y_m, abs=1e-6)
    assert left.roll_rad == approx(-right.roll_rad, abs=1e-6)
    assert np.allclose(left.wheel_speed_radps, right.wheel_speed_radps[:, [1, 0, 3, 2]], atol=1e-6)


def test_yaw_gain_at_80_kph_is_the_check_value():
    turn = steady_turn(80 / 3.6, 1e-3)
    assert turn["yaw_rate_radps"] / 1e-3 == approx(6.934, rel=1e-3)


@pytest.mark.parametrize("speed_mps", [10, 22.2, 35])
@pytest.mark.parametrize("lateral_g", [0.1, 0.25, 0.4])
def test_steady_yaw_rate_is_within_5_percent_of_linear(speed_mps, lateral_g):
    steer_rad = lateral_g * G / speed_mps / linear_gain(speed_mps)
    turn = steady_turn(speed_mps, steer_rad)
    assert turn["yaw_rate_radps"] == approx(steer_rad * linear_gain(turn["vx_mps"]), rel=0.05)
    assert turn["ay_mps2"] == approx(turn["vx_mps"] * turn["yaw_rate_radps"], rel=0.02)


def test_halving_the_step_changes_a_double_lane_change_by_under_half_a_percent():
    coarse, fine = (
        Car(80 / 3.6, step_s=step_s).drive(6, steering_wheel_rad=double_lane_change).rows
        for step_s in (0.001, 0.0005)
    )
    assert coarse["y_m"].max() > 3.5
    for name in ("y_m", "yaw_rate_radps", "ay_mps2", "vy_mps"):
        assert np.abs(coarse[name] - fine[name][1::2]).max() < 0.005 * np.abs(fine[name]).max(), name


def test_braking_the_left_wheels_turns_the_car_left():
    run = Car(20, vehicle=FRICTIONLESS).drive(1, brake_torque_nm=(300, 0, 300, 0))
    moment_nm = TRACK / 2 * (run.fx_n @ [-1, 1, -1, 1]) + run.fy_n @ [A, A, -B, -B]
    assert run.yaw_rate_radps[-1] == approx(moment_nm.sum() * 0.001 / 2500)
    assert run.yaw_rate_radps[-1] > 0.01
    assert run.y_m[-1] > 0


def test_outer_wheels_turn_faster_by_yaw_rate_times_track():
    turn = steady_turn(5, 0.1)
    inner, outer = turn["wheel_speed_radps"][2:] * RADIUS
    assert outer - inner == approx(turn["yaw_rate_radps"] * TRACK, rel=0.005)


def test_the_path_of_a_steady_turn_is_a_circle():
    car = Car(3, vehicle=FRICTIONLESS)
    car.drive(2, steering_wheel_rad=RATIO * 0.05)
    run = car.drive(120, steering_wheel_rad=RATIO * 0.05)
    assert run.heading_rad[-1] > math.tau
    assert (np.ptp(run.x_m), np.ptp(run.y_m)) == approx([2 * WHEELBASE / 0.05] * 2, rel=0.01)


def test_braking_moves_load_forward():
    last = Car(30, vehicle=FRICTIONLESS).drive(1, master_pressure_bar=30).rows[-1]
    transfer_n = -MASS * last["ax_mps2"] * HEIGHT / WHEELBASE
    front_n, rear_n = WEIGHT * B / WHEELBASE + transfer_n, WEIGHT * A / WHEELBASE - transfer_n
    assert transfer_n > 1000
    assert 2 * last["load_n"] == approx([front_n, front_n, rear_n, rear_n], rel=1e-4)


@pytest.mark.parametrize(("given", "share"), [(None, B / WHEELBASE), (0.8, 0.8)])
def test_roll_stiffness_shares_the_lateral_transfer(given, share):
    turn = steady_turn(20, 0.02, roll_stiffness_share_front=given)
    fl, fr, rl, rr = turn["load_n"]
    transfer_n = MASS * turn["ay_mps2"] * HEIGHT / TRACK
    assert ((fr - fl) / 2, (rr - rl) / 2) == approx((share * transfer_n, (1 - share) * transfer_n), rel=1e-3)


def test_a_lifted_wheel_has_no_force_and_the_other_axle_takes_the_moment():
    turn = steady_turn(20, 0.15, cg_height_m=1, roll_stiffness_share_front=0.95)
    fl, fr, rl, rr = turn["load_n"]
    assert (fl, turn["fx_n"][0], turn["fy_n"][0]) == approx((0, 0, 0), abs=1e-6)
    assert rl > 0
    assert fl + fr + rl + rr == approx(WEIGHT)
    assert (fr - fl + rr - rl) * TRACK / 2 == approx(MASS * turn["ay_mps2"], rel=1e-3)


def test_loads_sum_to_the_weight_with_a_side_or_an_axle_in_the_air():
    run = Car(30, vehicle={"cg_height_m": 1.5}).drive(
        4, steering_wheel_rad=lambda t: 2.0 * (t < 2), master_pressure_bar=lambda t: 90.0 * (t > 2)
    )
    assert ((run.load_n < 1e-6).sum(axis=1) >= 2).any()
    assert run.load_n.min() >= 0
    assert np.allclose(run.load_n.sum(axis=1), WEIGHT)


def test_coasting_follows_drag_and_rolling_resistance():
    run = Car(40).drive(30)
    drag, rolling = 0.5 * 1.2 * 0.65 / ROLLING_MASS, 0.012 * WEIGHT / ROLLING_MASS
    scale_mps = math.sqrt(rolling / drag)
    expected = scale_mps * np.tan(math.atan(40 / scale_mps) - math.sqrt(rolling * drag) * run.time_s)
    assert np.allclose(run.vx_mps, expected, rtol=1e-3)


def test_a_free_car_rolls_back_down_a_slope():
    run = Car(vehicle=FRICTIONLESS, slope_percent=20).drive(5)
    angle_rad = math.atan(0.2)
    assert run.vx_mps[-1] == approx(-5 * WEIGHT * math.sin(angle_rad) / ROLLING_MASS, rel=2e-3)
    assert run.load_n[-1].sum() == approx(WEIGHT * math.cos(angle_rad))


def test_a_slope_helps_a_stop_uphill_whichever_way_the_car_faces():
    forwards, backwards = (Car(10 * way, slope_percent=20 * way).drive(0.2).rows[-1] for way in (1, -1))
    for row in (forwards, backwards):
        helping_mps2 = row["peak_braking_mps2"] - row["peak_fx_n"].sum() / MASS
        assert helping_mps2 == approx(G * math.sin(math.atan(0.2)), rel=0.02)


def test_parked_on_a_slope_and_a_bank_the_lower_wheels_carry_more():
    last = Car(slope_percent=20, bank_percent=10).drive(3, master_pressure_bar=80).rows[-1]
    slope, bank = math.atan(0.2), math.atan(0.1)
    ax, ay, az = (
        G * math.sin(slope),
        G * math.cos(slope) * math.sin(bank),
        G * math.cos(slope) * math.cos(bank),
    )
    fl, fr, rl, rr = last["load_n"]
    assert (last["ax_mps2"], last["ay_mps2"]) == approx((ax, ay), rel=1e-3)
    assert rl + rr == approx(MASS * (az * A + ax * HEIGHT) / WHEELBASE, rel=1e-3)
    assert (fr + rr - fl - rl) * TRACK / 2 == approx(MASS * ay * HEIGHT, rel=1e-3)


def test_an_understeering_car_turns_down_a_bank():
    run = Car(20, vehicle=FRICTIONLESS, bank_percent=5).drive(3)
    sideways_mps2 = G * math.sin(math.atan(0.05))
    expected_radps = -STABILITY_FACTOR * WHEELBASE * sideways_mps2 * linear_gain(20)
    assert run.yaw_rate_radps[-1] == approx(expected_radps, rel=0.03)


def test_roll_is_off_by_default_and_settles_at_its_gradient():
    rigid, rolling = steady_turn(20, 0.02), steady_turn(20, 0.02, roll=True)
    assert rigid["roll_rad"] == 0
    assert math.degrees(rolling["roll_rad"]) == approx(5 * rolling["ay_mps2"] / G, rel=2e-3)
    assert rolling["load_n"] == approx(rigid["load_n"], rel=1e-3)


def test_roll_answers_as_a_damped_spring():
    run = Car(25, vehicle=FRICTIONLESS | {"roll": True}).drive(
        3, steering_wheel_rad=lambda t: 0.5 * np.sin(9 * t)
    )
    frequency = math.tau * 1.6
    spring = [math.radians(5) / G * frequency**2], [1, 2 * 0.35 * frequency, frequency**2]
    _, expected_rad, _ = signal.lsim(spring, run.ay_mps2, run.time_s - run.time_s[0])
    assert np.abs(run.roll_rad - expected_rad).max() < 0.02 * expected_rad.max()
