"""Gravity does not count for the ECU, or against it."""

import pytest
from closed_loop import simulate

import hil


def weak_brakes(inputs, outputs):
    outputs.brake_pressure_bar[:] = min(inputs.master_pressure_bar, 13)


@pytest.mark.parametrize("slope_percent", [-12, 12])
def test_the_braking_rate_of_a_fixed_pressure_is_that_of_a_level_road(slope_percent):
    level, tilted = (
        simulate("split-friction", {"slope_percent": each}, controller=weak_brakes)
        for each in (0, slope_percent)
    )
    assert tilted.metrics["split_rate_ratio"] == pytest.approx(level.metrics["split_rate_ratio"], rel=0.04)
    assert (tilted.verdict, simulate("split-friction", {"slope_percent": slope_percent}).verdict) == (
        "fail",
        "pass",
    )


@pytest.mark.parametrize(
    "changes", [{"slope_percent": -8}, {"slope_percent": 18}, {"vehicle": "ev", "vehicle.gear": "auto"}]
)
def test_k_is_the_roads_friction_on_a_slope_and_in_gear(changes, tmp_path):
    result = hil.run("adhesion-low", set=changes, clock="lockstep", log=False, out=tmp_path)
    assert (result.verdict, result.metrics["k"]) == ("pass", pytest.approx(0.3, rel=0.05))


def test_a_type_0_stop_on_a_hill_of_a_road_profile_is_invalid(tmp_path):
    (tmp_path / "hill.csv").write_text("distance_m,height_m\n0,0\n200,10\n")
    run = simulate("type-0", {"road_profile": tmp_path / "hill.csv", "vehicle.suspension": True})
    assert (run.verdict, run.metrics["stop_slope_percent"]) == ("invalid", pytest.approx(5, abs=0.1))


def test_a_bank_that_takes_the_grip_is_not_the_ecus_fault():
    icy = {"road": "ice", "speed_kph": 50}
    run = simulate(changes=icy | {"bank_percent": 12}, monitored=True)
    assert (run.verdict, "bank takes 120% of the grip" in run.reasons[0]) == ("invalid", True)
    assert simulate(changes=icy | {"bank_percent": 2}, monitored=True, controller="none").verdict == "fail"


@pytest.mark.parametrize("name", ["launch-snow", "launch-split"])
def test_a_launch_on_a_hill_that_the_tires_cannot_climb_is_invalid(name):
    run = simulate(name, {"runs": [], "slope_percent": 30})
    assert (run.verdict, "climb the hill" in run.reasons[0]) == ("invalid", True)
