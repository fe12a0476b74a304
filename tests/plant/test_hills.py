"""The hills and banks of a road profile, against the tilted road and against the energy of a climb."""

import numpy as np
import pytest
from closed_loop import simulate
from open_loop import FRICTIONLESS, Car
from pytest import approx

G = 9.81
SPRUNG = FRICTIONLESS | {"suspension": True}
STATIONS_M = np.arange(0, 300, 0.5)


@pytest.fixture
def table(tmp_path):
    def written(stations_m, left_m, right_m=None):
        rows = np.column_stack([stations_m, left_m, left_m if right_m is None else right_m])
        np.savetxt(tmp_path / "road.csv", rows, "%.6f", ",", header="distance_m,left_m,right_m", comments="")
        return tmp_path / "road.csv"

    return written


@pytest.mark.parametrize("percent", [-20, 8])
@pytest.mark.parametrize(
    ("length_m", "changes"),
    [(1000, {}), (25, {}), (1000, {"drive_off": True, "speed_kph": 50}), (1000, {"speed_kph": -30})],
    ids=["start", "far end", "drive_off", "reverse"],
)
def test_a_table_that_starts_or_ends_on_a_grade_is_that_slope(table, percent, length_m, changes):
    hill = table([0, length_m], [300, 300 + length_m * percent / 100])
    given, tilted = (
        simulate(changes=changes | road | {"vehicle.suspension": True}, controller="none").record
        for road in ({"road_profile": hill}, {"slope_percent": percent})
    )
    assert given["x_m"][-1] == approx(tilted["x_m"][-1], rel=0.002)
    for wheel in ("load_fl_n", "load_rr_n"):
        np.testing.assert_allclose(given[wheel][:1000], tilted[wheel][:1000], atol=100)


@pytest.mark.parametrize("wave_m", [50, 100, 400])
def test_a_climb_costs_the_energy_of_its_height(table, wave_m):
    heights_m = 0.01 * wave_m * np.sin(2 * np.pi * STATIONS_M / wave_m)
    run = Car(12, vehicle=SPRUNG, road_profile=table(STATIONS_M, heights_m)).drive(18)
    rolling_kg = 1500 + 4 * 1.2 / 0.31**2
    climbed_m = (12**2 - run.vx_mps**2) / (2 * G) * rolling_kg / 1500
    np.testing.assert_allclose(
        climbed_m, np.interp(run.x_m, STATIONS_M, heights_m), atol=0.07
    )  # 1% of the energy


def test_a_crest_lightens_the_car(table):
    radius_m = 800
    crest = table(STATIONS_M, -((STATIONS_M - 100) ** 2) / (2 * radius_m))
    run = Car(30, vehicle=SPRUNG, road_profile=crest).drive(5)
    top = np.searchsorted(run.x_m, 100)
    assert run.load_n[top].sum() == approx(1500 * (G - run.vx_mps[top] ** 2 / radius_m), rel=0.005)


@pytest.mark.parametrize("percent", [-10, 4])
def test_a_higher_side_is_that_bank(table, percent):
    sides = table([0, 500], [1.55 * percent / 100] * 2, [0, 0])
    given, tilted = (
        Car(20, vehicle=SPRUNG, **road).drive(4)
        for road in ({"road_profile": sides}, {"bank_percent": percent})
    )
    assert given.ay_mps2[-1] * percent > 0
    assert (given.y_m[-1], given.ay_mps2[-1]) == approx((tilted.y_m[-1], tilted.ay_mps2[-1]), rel=0.02)


def test_a_bank_that_begins_on_the_way_pushes_the_car_from_there(table):
    twist = table(STATIONS_M, 0.155 * ((STATIONS_M - 60) / 30).clip(0, 1), 0 * STATIONS_M)
    run = Car(20, vehicle=SPRUNG, road_profile=twist).drive(9)
    tilted = Car(20, vehicle=SPRUNG, bank_percent=10).drive(4)
    assert np.abs(run.y_m[run.x_m < 40]).max() < 0.001
    assert run.ay_mps2[-1] == approx(tilted.ay_mps2[-1], rel=0.03)
