import math

import numpy as np
import pytest
from scipy import signal

import hil
from hil.errors import InputError
from hil.jit import entry, lanes
from hil.plant.road import RoadSettings, build_road, grip_at, ground_at
from hil.scenarios.source import load_source
from hil.settings import validate

RADIUS_M = 0.31


@entry
def _survey(road, stations_m, rows):
    for row, station_m in enumerate(stations_m):
        at_m = lanes(station_m, station_m, station_m - 2.7, station_m - 2.7)
        ground, grip = ground_at(road, at_m), grip_at(road, at_m, at_m, at_m)
        for wheel in range(4):
            rows[0, wheel, row], rows[1, wheel, row] = ground.height_m[wheel], ground.slope[wheel]
            rows[2, wheel, row] = grip.height[wheel]


def survey(stations_m, seed=0, **settings):
    """Height, slope and grip, by wheel and station."""
    road = build_road(validate(RoadSettings, settings, "road"), RADIUS_M, seed)
    _survey(road, np.asarray(stations_m, float), rows := np.zeros((3, 4, len(stations_m))))
    return rows


@pytest.mark.parametrize(("road_class", "density_m3"), [("A", 16e-6), ("c", 256e-6), ("E", 4096e-6)])
def test_a_class_has_the_density_of_iso_8608(road_class, density_m3):
    heights_m = np.vstack(
        [survey(np.arange(0, 650, 0.04), seed, road_class=road_class)[0, :2] for seed in range(6)]
    )
    per_m, densities = signal.welch(heights_m, 1 / 0.04, nperseg=4096)
    for low, high in ((0.05, 0.2), (0.2, 0.8)):
        band = (per_m > low) & (per_m < high)
        at_reference = densities.mean(axis=0)[band] * (per_m[band] / 0.1) ** 2
        assert at_reference.mean() == pytest.approx(density_m3, rel=0.12)


def test_the_rear_wheels_follow_the_front_and_the_slope_is_that_of_the_height():
    stations_m = np.arange(-20, 1400, 0.01)  # over two periods
    height_m, slope, grip = survey(stations_m, road_class="C", grip_variation=0.1)
    for of_wheels in (height_m, grip):
        np.testing.assert_allclose(of_wheels[2:, 270:], of_wheels[:2, :-270], atol=1e-9)
    assert np.abs(np.diff(height_m)).max() < 0.002
    assert np.corrcoef(np.diff(height_m[0]), slope[0, :-1])[0, 1] > 0.95
    assert np.std(np.diff(height_m[0]) / 0.01) == pytest.approx(slope[0].std(), rel=0.02)


def test_the_sides_share_long_waves_and_the_seed_decides_the_road():
    first, again, other = (survey(np.arange(0, 650, 0.1), seed, road_class="B") for seed in (1, 1, 2))
    assert np.corrcoef(first[0, :2])[0, 1] > 0.7
    assert np.corrcoef(first[1, :2])[0, 1] < 0.3
    assert np.array_equal(first, again)
    assert abs(np.corrcoef(first[1, 0], other[1, 0])[0, 1]) < 0.1


@pytest.mark.parametrize("variation", [0.02, 0.1, 0.5])
def test_grip_varies_by_its_share_about_the_roads_own(variation):
    shares = survey(np.arange(0, 768, 0.05), 3, road="snow", grip_variation=variation)[2] / (0.3 / 1.0496)
    assert shares.min() > 0
    assert shares.mean() == pytest.approx(1, rel=0.01)
    assert shares.std() == pytest.approx(variation, rel=0.08)


def test_a_long_bump_keeps_its_shape_and_its_side():
    stations_m = np.arange(0, 30, 0.05)
    bump = {"at_m": 10, "length_m": 4, "height_m": 0.08, "side": "left", "count": 2, "gap_m": 6}
    height_m = survey(stations_m, bumps=[bump])[0]
    on = (stations_m >= 10) & (stations_m % 10 < 4)
    np.testing.assert_allclose(
        height_m[0], on * 0.04 * (1 - np.cos(np.pi * (stations_m % 10) / 2)), atol=0.001
    )
    assert not height_m[1].any()


def test_a_wheel_meets_a_cleat_early_and_bridges_a_short_pothole():
    stations_m = np.arange(9, 12, 0.005)
    feature = {"at_m": 10, "length_m": 0.2, "height_m": 0.05}
    cleat_m = survey(stations_m, bumps=[feature | {"shape": "cleat"}])[0, 0]
    touches_m = 10 - math.sqrt(RADIUS_M**2 - (RADIUS_M - 0.05) ** 2) - RADIUS_M / 4
    assert stations_m[cleat_m > 0][0] == pytest.approx(touches_m, abs=0.025)
    assert cleat_m.max() == pytest.approx(0.05)
    chord_m = RADIUS_M - math.sqrt(RADIUS_M**2 - 0.1**2)
    assert 0.2 * chord_m < -survey(stations_m, bumps=[feature | {"shape": "pothole"}])[0].min() < chord_m


@pytest.mark.parametrize(
    "text",
    [
        "distance_m,left_m,right_m\n0,0,0\n10,0.1,-0.1\n20,0,0\n",
        "Survey\n\nDistance (km);Left [mm];Height right [mm]\n1,5;300;300\n1,51;400;200\n1,52;300;300\n",
        "Station,Left,Right\nfeet,in,in\n0,0,0\n32.8084,3.937,-3.937\n65.6168,0,0\n",
    ],
)
def test_a_table_of_heights_starts_at_its_first_row(tmp_path, text):
    (tmp_path / "road.csv").write_text(text)
    height_m = survey([-5, 2, 5, 60], road_profile=tmp_path / "road.csv")[0]
    np.testing.assert_allclose(height_m[:2], [[0, 0.02, 0.05, 0], [0, -0.02, -0.05, 0]], atol=1e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("distance,height\n0,0\n1,1\n", "distance has no unit"),
        ("distance_m,height_m\n0,0\n0.1,25\n", "Check its units"),
        ("distance_m,height_m\n0,0\n2,0\n1,0\n", "must rise"),
        ("distance_m,height_m\n0,0\n100,40\n", "a grade of 40%"),
        ("distance_m,height_m [mm]\n0,0\n2,0\n", "two units"),
        ("distance_m,left_m\n0,0\n2,0\n", "right in its name"),
        ("distance_m,height_m\n0,0\n1e9,0\n", "longer than the limit"),
    ],
)
def test_a_table_that_cannot_be_a_road_is_refused(tmp_path, text, cause):
    (tmp_path / "road.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        survey([0], road_profile=tmp_path / "road.csv")


def test_the_tires_feel_the_grip_of_the_runs_seed(tmp_path):
    def peaks(seed):
        changes = {"grip_variation": 0.1, "seed": seed, "duration_s": 8, "speed_kph": 150}
        record = hil.run(
            "cruise", controller="none", clock="lockstep", set=changes, out=tmp_path / str(seed)
        ).record
        return record["peak_fx_fl_n"] / record["peak_fx_fl_n"].mean()

    first, other = peaks(1), peaks(2)
    assert first.std() == pytest.approx(0.1, rel=0.3)
    assert not np.allclose(first, other, atol=0.05)


def test_a_road_with_height_switches_the_suspension_on():
    plain = load_source("abs-stop")
    assert not plain.scenario.vehicle.suspension
    assert plain.changed({"road_class": "B"}).scenario.vehicle.suspension
    assert not plain.changed({"road_class": "B"}).changed({"road_class": "None"}).scenario.vehicle.suspension
    with pytest.raises(InputError, match="without suspension cannot feel road_class"):
        plain.changed({"road_class": "B", "vehicle.suspension": False}).scenario  # noqa: B018
