"""The car with suspension, against closed forms and against the plain car."""

import math

import numpy as np
import pytest
from open_loop import FRICTIONLESS, Car
from pytest import approx
from scipy.optimize import curve_fit

from hil.tire.tire import Tire

G, MASS_KG, HEIGHT_M, HALF_BASE_M, HALF_TRACK_M, RADIUS_M = 9.81, 1500, 0.55, 1.35, 0.775, 0.31
UNSPRUNG_KG, SPRING, BAR_NM_PER_RAD, TIRE, ROLL_KGM2, PITCH_KGM2 = 40, 30e3, 20e3, 250e3, 500, 2000
SPRUNG_KG = MASS_KG - 4 * UNSPRUNG_KG
SWUNG_KGM2 = 4 * UNSPRUNG_KG * MASS_KG / SPRUNG_KG * (HEIGHT_M - RADIUS_M) ** 2
ROLL_SPRING = SPRING + BAR_NM_PER_RAD / (2 * HALF_TRACK_M**2)
NO_SLOPES = dict.fromkeys(["anti_dive_deg", "anti_lift_deg", "anti_squat_deg"], 0)
NO_STEER = {"roll_steer_front": 0, "roll_steer_rear": 0}


def both(key, value):
    return {key.format(axle): value for axle in ("front", "rear")}


# Its axles are alike, so that heave, pitch and roll are separate.
EVEN = {
    **FRICTIONLESS | NO_SLOPES | NO_STEER,
    **both("cg_to_{}_m", HALF_BASE_M) | both("unsprung_{}_kg", UNSPRUNG_KG) | both("roll_centre_{}_m", 0),
    **both("spring_{}_n_per_m", SPRING) | both("anti_roll_bar_{}_nm_per_rad", BAR_NM_PER_RAD),
    **{"tire_spring_n_per_m": TIRE, "roll_inertia_kgm2": ROLL_KGM2, "pitch_inertia_kgm2": PITCH_KGM2},
    "suspension": True,
}
UNDAMPED = EVEN | both("damper_{}_ns_per_m", 220) | {"tire_damper_ns_per_m": 0}


def in_series(a, b):
    return a * b / (a + b)


def ringing_hz(run, signal, guess_hz):
    def wave(t, hz, decay, sine, cosine, offset):
        return (
            np.exp(-decay * t) * (sine * np.sin(math.tau * hz * t) + cosine * np.cos(math.tau * hz * t))
            + offset
        )

    hz, decay, *_ = curve_fit(wave, run.time_s, signal / np.abs(signal).max(), (0.9 * guess_hz, 1, 1, 1, 0))[
        0
    ]
    return math.hypot(hz, decay / math.tau)


def quarter_car_hz(body_kg, spring, toppling=0.0):
    """The two roots of a body on a wheel on a tire."""
    stiffness = np.array([[spring - toppling, -spring], [-spring, spring + TIRE]])
    return np.sqrt(np.sort(np.linalg.eigvals(stiffness / [[body_kg], [UNSPRUNG_KG]]))) / math.tau


def on_air(vehicle):
    """Its tires pass no force along the road, so that the body swings about its centre of gravity."""
    car = Car(0, vehicle=vehicle)
    car.plant.road.base.height = 1e-9
    return car


def test_heave_and_wheel_hop_have_the_frequencies_of_a_quarter_car():
    body_hz, hop_hz = quarter_car_hz(SPRUNG_KG / 4, SPRING)
    car = on_air(UNDAMPED)
    car.signals.suspension.heave_rate_mps = 0.05
    run = car.drive(2)
    assert ringing_hz(run, run.heave_m, body_hz) == approx(body_hz, rel=0.005)
    car = on_air(UNDAMPED)
    car.signals.suspension.travel_rate_mps = 0.1
    run = car.drive(0.3)
    assert ringing_hz(run, run.travel_rate_mps[:, 0], hop_hz) == approx(hop_hz, rel=0.005)


def test_pitch_and_roll_have_their_frequencies():
    for angle, arm_m, spring, kgm2, toppling_m in (
        ("pitch", HALF_BASE_M, SPRING, PITCH_KGM2, HEIGHT_M - RADIUS_M),
        ("roll", HALF_TRACK_M, ROLL_SPRING, ROLL_KGM2, HEIGHT_M),
    ):
        squares_m2, car = 4 * arm_m**2, on_air(UNDAMPED)
        hz = quarter_car_hz((kgm2 + SWUNG_KGM2) / squares_m2, spring, MASS_KG * G * toppling_m / squares_m2)[
            0
        ]
        setattr(car.signals.truth if angle == "roll" else car.signals.suspension, f"{angle}_rate_radps", 0.02)
        run = car.drive(2)
        assert ringing_hz(run, getattr(run, f"{angle}_rad"), hz) == approx(hz, rel=0.005), angle


def test_a_braked_car_rocks_on_its_fore_aft_springs():
    """With its centre of gravity low and its springs stiff, it hardly pitches."""
    stiff = both("spring_{}_n_per_m", 600e3) | {"tire_spring_n_per_m": 2e6, "cg_height_m": 0.15}
    car = Car(0, vehicle=EVEN | stiff | both("damper_{}_ns_per_m", 5000) | {"fore_aft_spring_n_per_m": 150e3})
    car.signals.truth.vx_mps = 0.0005
    run, hz = car.drive(1, brake_torque_nm=2000), math.sqrt(4 * 150e3 / MASS_KG) / math.tau
    assert ringing_hz(run, run.vx_mps, hz) == approx(hz, rel=0.02)


@pytest.mark.parametrize("slope_deg", [0, 10])
def test_steady_pitch_falls_with_anti_dive_and_anti_lift(slope_deg):
    slopes = {"anti_dive_deg": slope_deg, "anti_lift_deg": slope_deg}
    run = Car(40, vehicle=EVEN | slopes).drive(4, brake_torque_nm=400)
    force_n, pitch_rad = -MASS_KG * run.ax_mps2[-1], run.pitch_rad[-1]
    transfer_n = (force_n * HEIGHT_M + MASS_KG * G * (HEIGHT_M - RADIUS_M) * pitch_rad) / (4 * HALF_BASE_M)
    travel_m = (transfer_n - force_n / 4 * math.tan(math.radians(slope_deg))) / SPRING
    assert run.load_n[-1] - MASS_KG * G / 4 == approx(transfer_n * np.array([1, 1, -1, -1]), rel=0.01)
    assert pitch_rad == approx((travel_m + transfer_n / TIRE) / HALF_BASE_M, rel=0.01)


def test_anti_squat_holds_the_rear_up_under_drive():
    runs = [
        Car(5, vehicle=EVEN | {"drive": "rear", "anti_squat_deg": deg}).drive(4, torque_request_nm=800)
        for deg in (0, 10)
    ]
    held_m = runs[1].fx_n[-1, 2] * math.tan(math.radians(10)) / SPRING
    assert runs[0].travel_m[-1, 2] - runs[1].travel_m[-1, 2] == approx(held_m, rel=0.03)


def steady_turn(vehicle, steering_wheel_rad=0.15, **options):
    car = Car(20, vehicle=vehicle, **options)
    return car.drive(6, speed_mps=lambda t: 20 + 0 * t, steering_wheel_rad=steering_wheel_rad)


def test_steady_roll_is_that_of_springs_bars_and_tires_against_gravity():
    run = steady_turn(EVEN)
    nm_per_rad = 4 * in_series(ROLL_SPRING, TIRE) * HALF_TRACK_M**2 - MASS_KG * G * HEIGHT_M
    assert run.roll_rad[-1] == approx(MASS_KG * run.ay_mps2[-1] * HEIGHT_M / nm_per_rad, rel=0.005)


@pytest.mark.parametrize(("gradient", "share", "centre_m"), [(3, 0.7, 0), (5, 0.5, 0.15), (9, 0.4, 0.05)])
def test_the_estimated_bars_give_the_roll_gradient_and_the_share(gradient, share, centre_m):
    wanted = {"roll_gradient_deg_per_g": gradient, "roll_stiffness_share_front": share}
    run = steady_turn(FRICTIONLESS | wanted | both("roll_centre_{}_m", centre_m) | {"suspension": True})
    fl, fr, rl, rr = run.load_n[-1]
    assert math.degrees(run.roll_rad[-1]) * G / run.ay_mps2[-1] == approx(gradient, rel=0.01)
    assert (fr - fl) / (fr - fl + rr - rl) == approx(share, abs=0.005)


@pytest.mark.parametrize(
    ("key", "value"),
    [("roll_steer_front", 0.1), ("roll_steer_rear", 0.1), ("compliance_steer_front_deg_per_g", 0.5)],
)
def test_roll_steer_and_compliance_steer_add_their_understeer(key, value):
    def understeer_rad_per_mps2(run):
        return (0.05 / 16 - 2 * HALF_BASE_M * run.yaw_rate_radps[-1] / 20) / run.ay_mps2[-1]

    plain, changed = steady_turn(EVEN, 0.05), steady_turn(EVEN | {key: value}, 0.05)
    per_travel = value * changed.travel_m[-1, 1] / HALF_TRACK_M / changed.ay_mps2[-1]
    added = per_travel if key.startswith("roll") else math.radians(value) / G
    assert understeer_rad_per_mps2(changed) - understeer_rad_per_mps2(plain) == approx(added, rel=0.04)


def test_a_bump_stop_adds_its_rate_beyond_the_free_travel():
    stops = {"bump_travel_m": 0.01, "rebound_travel_m": 0.01, "bump_stop_n_per_m": 200e3}
    run = Car(40, vehicle=EVEN | stops | both("damper_{}_ns_per_m", 6000)).drive(4, brake_torque_nm=600)
    transfer_n = run.load_n[-1, 0] - MASS_KG * G / 4
    travel_m = (transfer_n + 200e3 * 0.01) / (SPRING + 200e3)
    assert run.travel_m[-1] == approx(travel_m * np.array([1, 1, -1, -1]), rel=0.01)


@pytest.mark.parametrize("free_m", [0.01, -0.002])
def test_a_payload_uses_up_bump_travel(free_m):
    """With no travel left, the car rests on its stops. The closed form leaves out the tilt of the struts."""
    stop, payload_n = 200e3, MASS_KG * G / 4 * (1 - 1 / 1.5)
    bump_m = (payload_n + min(free_m, 0) * stop) / SPRING + free_m
    laden = both("laden_ratio_{}", 1.5) | {"bump_travel_m": bump_m, "bump_stop_n_per_m": stop}
    vehicle = EVEN | laden | both("damper_{}_ns_per_m", 6000)
    assert np.abs(Car(0, vehicle=vehicle).drive(1).travel_m).max() < 1e-6
    run = Car(40, vehicle=vehicle).drive(4, brake_torque_nm=600)
    transfer_n = run.load_n[-1, 0] - MASS_KG * G / 4
    assert run.travel_m[-1, 0] == approx((transfer_n + stop * max(free_m, 0)) / (SPRING + stop), rel=0.025)


def test_a_dropped_car_falls_freely_lands_and_comes_to_rest():
    car = Car(0, vehicle=FRICTIONLESS | {"suspension": True})
    car.signals.suspension.heave_m = 1
    run = car.drive(8)
    assert run.heave_m[299] == approx(1 - G * 0.3**2 / 2, abs=0.002)
    assert not run.load_n[:300].any()
    assert run.lift_m[0] == approx(1 - 0.055 * RADIUS_M)
    assert np.abs(run.travel_rate_mps[-1]).max() < 1e-4
    assert np.abs(run.travel_m[-1]).max() < 1e-3  # the tires landed narrow, and their grip holds a little


def test_it_tips_near_the_static_limit_and_is_caught_at_the_end_of_its_range():
    """On a tilting table, with tires that cannot slide."""
    grippy = (Tire.model_validate({"a2": 2, "b2": 2}),) * 2
    stiff = {"roll_gradient_deg_per_g": 1, "tire_spring_n_per_m": 2e6, "suspension": True, "cg_height_m": 1}
    for share, tips in ((0.95, False), (1.0, True)):
        car = Car(0, vehicle=stiff | {"roll_inertia_kgm2": 600}, tires=grippy)
        for tilt in np.minimum(np.linspace(0, 1.3, 130), 1):
            car.plant.road.gravity_y_mps2 = G * tilt * share * HALF_TRACK_M
            run = car.drive(0.1, brake_torque_nm=2000)
        assert car.plant.suspension.is_overturned == tips
    assert math.degrees(run.roll_rad[-1]) == approx(-30)


def test_with_stiff_parts_it_converges_on_the_plain_car():
    def manoeuvre(**vehicle):
        return Car(25, vehicle=vehicle).drive(
            3,
            steering_wheel_rad=lambda t: 0.5 * np.sin(math.pi * t),
            brake_torque_nm=lambda t: np.outer(np.clip(t - 1, 0, 1), [600, 600, 200, 200]),
        )

    plain, errors = manoeuvre(), []
    for stiffer in (1, 4, 16):
        rates = both("spring_{}_n_per_m", 30e3 * stiffer) | {"tire_spring_n_per_m": 200e3 * stiffer}
        run = manoeuvre(suspension=True, roll_gradient_deg_per_g=5 / stiffer, **rates, **NO_STEER)
        errors.append(
            [
                np.abs(getattr(run, name) - getattr(plain, name)).max() / np.abs(getattr(plain, name)).max()
                for name in ("yaw_rate_radps", "load_n", "y_m", "vx_mps")
            ]
        )
    assert (np.diff(errors, axis=0) < 0).all(), errors
    assert max(errors[-1]) < 0.01, errors


def test_left_and_right_are_mirror_images():
    left, right = (steady_turn({"suspension": True}, sign * 1.5) for sign in (1, -1))
    np.testing.assert_allclose(left.roll_rad, -right.roll_rad, atol=1e-9)
    np.testing.assert_allclose(left.load_n, right.load_n[:, [1, 0, 3, 2]], atol=1e-4)
