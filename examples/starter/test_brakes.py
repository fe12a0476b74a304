"""Run with `pytest`, or against a real ECU with `pytest --hil-interface socketcan --hil-channel can0`."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def hil_options():
    return {"controller": HERE / "controller.py", "map": HERE / "map.toml"}


def test_from_dry_onto_wet(bench):
    bench.run(HERE / "scenario.toml")


@pytest.mark.parametrize(("road", "longest_m"), [("dry", 33), ("wet", 45)])
def test_emergency_stop(bench, road, longest_m):
    result = bench.run("abs-stop", vehicle=HERE / "vehicle.toml", set={"road": road, "speed_kph": 80})
    result.assert_metric("stopping_distance_m", max=longest_m)


def test_the_driver_can_brake_when_commands_are_lost(bench):
    lost = {"kind": "dropped", "target": "brake_pressure_fl", "at_s": 0.2}
    result = bench.run("gentle-braking", faults=[lost])
    result.assert_metric("mfdd_mps2", min=2)
