"""The suspension on a road with height, in the sensors and in verdicts."""

import numpy as np
import pytest
from closed_loop import simulate
from open_loop import FRICTIONLESS, Car
from pytest import approx

G = 9.81
SPRUNG = FRICTIONLESS | {"suspension": True}
TALL_VAN = {"vehicle": "van", "vehicle.cg_height_m": 1.2}


def test_it_starts_at_rest_on_the_heights_under_it():
    block = {"shape": "cleat", "at_m": 0.2, "length_m": 2, "height_m": 0.04, "side": "left"}
    run = Car(0, vehicle=SPRUNG, bumps=[block]).drive(2, brake_torque_nm=500)
    fl, fr, rl, rr = run.load_n[0]
    assert (run.roll_rad[0], run.pitch_rad[0]) == approx((0.04 / 2 / 1.55, -0.04 / 2 / 2.7), rel=0.25)
    assert fl + rr > fr + rl + 500
    assert np.ptp(run.load_n, axis=0).max() < 0.03 * fl


def test_a_hump_takes_speed_on_the_way_up_and_gives_it_back():
    hump = {"at_m": 3, "length_m": 60, "height_m": 0.2}
    run = Car(3, vehicle=SPRUNG, bumps=[hump]).drive(28)
    rolling_kg = 1500 + 4 * 1.2 / 0.31**2
    assert run.heave_m.max() == approx(0.2, rel=0.02)
    assert run.vx_mps.min() ** 2 == approx(3**2 - 2 * G * 0.2 * 1500 / rolling_kg, rel=0.01)
    assert run.vx_mps[-1] == approx(3, abs=0.001)


def test_a_bump_at_speed_throws_each_axle_off_the_road_and_costs_speed():
    run = Car(25, vehicle=SPRUNG, bumps=[{"at_m": 5, "length_m": 1, "height_m": 0.08}]).drive(4)
    front_s, rear_s = run.time_s[(run.lift_m[:, [0, 2]] > 0).argmax(axis=0)]
    assert rear_s - front_s == approx(2.7 / 25, abs=0.005)
    assert not run.load_n[run.lift_m > 0].any()
    assert 24 < run.vx_mps[-1] < 25
    assert run.load_n[-1].sum() == approx(1500 * G, rel=1e-3)


@pytest.mark.parametrize("percent", [-8, 8])
def test_a_hill_in_a_table_is_judged_as_the_same_slope_is(tmp_path, percent):
    (tmp_path / "hill.csv").write_text(f"distance_m,height_m\n0,0\n1000,{10 * percent}\n")
    snow = {"road": "snow", "speed_kph": 60, "vehicle.suspension": True}
    table, slope = (
        simulate(changes=snow | hill, controller="none").metrics["braking_efficiency"]
        for hill in ({"road_profile": tmp_path / "hill.csv"}, {"slope_percent": percent})
    )
    assert table == approx(slope, abs=0.01)


def test_the_accelerometer_feels_pitch():
    quiet = {"acceleration_noise_mps2": 0, "acceleration_bias_mps2": 0}
    record = simulate("gentle-braking", {"vehicle.suspension": True, "sensors": quiet}).record
    row = np.argmax(record["speed_mps"] < 5)
    assert record["pitch_rad"][row] > 0.002
    assert record["sensor_ax_mps2"][row] - record["ax_mps2"][row] == approx(
        -G * record["pitch_rad"][row], rel=0.02
    )


@pytest.mark.parametrize(
    ("changes", "controller", "verdict", "reason"),
    [
        ({"vehicle": "van-laden"}, "reference", "pass", ""),
        ({"vehicle": "van-laden"}, "none", "fail", "The car tips up"),
        (TALL_VAN, "reference", "fail", "The car tips up"),
        (TALL_VAN | {"criteria.1.max": 5}, "reference", "invalid", "tipped over by 30°"),
        (TALL_VAN | {"criteria": []}, "reference", "invalid", "tipped over by 30°"),
        (TALL_VAN | {"vehicle.suspension": False}, "reference", "invalid", "in the air"),
    ],
)
def test_a_tip_up_fails_the_fishhook_and_is_never_a_pass(changes, controller, verdict, reason):
    run = simulate("fishhook", changes, monitored=True, controller=controller)
    assert (run.verdict, reason in " ".join(run.reasons)) == (verdict, True), run.reasons
    assert all(np.isfinite(run.record[name]).all() for name in ("roll_rad", "load_fl_n", "speed_mps"))


def test_a_jump_with_all_four_wheels_is_no_tip_up():
    run = simulate(
        "fishhook", {"bumps": [{"at_m": 5, "length_m": 4, "height_m": 0.2}]}, controller="reference"
    )
    assert np.min([run.record[f"lift_{wheel}_m"] for wheel in ("fl", "fr", "rl", "rr")], axis=0).max() > 0.1
    assert run.verdict == "pass", run.reasons
