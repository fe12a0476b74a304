"""Keys of a part that is switched off."""

import numpy as np
import pytest
from closed_loop import simulate

import hil
from hil.errors import InputError
from hil.plant.vehicle import Vehicle
from hil.scenarios.idle_keys import idle_keys
from hil.scenarios.source import load_source, prepare
from hil.tuning.drive_plan import DRIVE, DrivePlan
from hil.tuning.parts import RealWorldPlan
from hil.tuning.plan import Conditions, Plan

SPRING = "vehicle.spring_front_n_per_m"
SPRINGS = {"grid": {SPRING: [30_000, 40_000]}}


def planned(options, kind=Plan, scenario="abs-stop"):
    return kind(Conditions.of([scenario], options, 2), hil.Rig(clock="lockstep"))


@pytest.mark.parametrize("changes", [{}, {"vehicle.gear": 3}, {"vehicle.gear": 1, "vehicle.electric": True}])
def test_the_keys_that_are_called_idle_change_nothing(changes):
    changes = changes | {"brake_mode": "valve", "duration_s": 2}
    plain, moved = simulate(changes=changes, controller="reference"), {}
    for name, field in Vehicle.model_fields.items():
        limits = [getattr(each, end) for each in field.metadata for end in ("ge", "le") if hasattr(each, end)]
        if limits and idle_keys([f"vehicle.{name}"], [plain.scenario]):
            moved[f"vehicle.{name}"] = limits[0] + 0.37 * (limits[1] - limits[0])
    assert len(moved) > 35
    other = simulate(changes=changes | moved, controller="reference")
    np.testing.assert_array_equal(other.record["wheel_speed_fl_radps"], plain.record["wheel_speed_fl_radps"])


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (SPRINGS, "vehicle.suspension = true"),
        ({"random": {"vehicle.engine_drag_nm": "20:60"}}, "vehicle.gear"),
        ({"grid": {"vehicle.max_regeneration_kw": [20, 60]}, "set": {"vehicle.gear": 3}}, "electric = true"),
        ({"grid": {"vehicle.pad_hysteresis_ratio": [0, 0.1]}}, "vehicle.hydraulics"),
        ({"grid": {"grip_variation_length_m": [1, 5]}}, "grip_variation above 0"),
    ],
)
def test_a_sweep_over_one_is_refused(options, remedy):
    with pytest.raises(InputError, match=f"has no effect.*{remedy}"):
        planned(options)


def test_a_job_with_the_part_in_some_runs_is_accepted():
    planned(SPRINGS | {"set": {"road_class": "B"}})
    planned({"grid": SPRINGS["grid"] | {"vehicle.suspension": [False, True]}})
    planned(SPRINGS, RealWorldPlan)
    planned(SPRINGS, DrivePlan, DRIVE)


def test_setting_one_warns(caplog):
    prepare("bumps", {}, changes={SPRING: 30_000})
    assert not caplog.messages
    prepare("abs-stop", {}, changes={"vehicle": {"spring_front_n_per_m": 30_000}})
    planned({"set": {SPRING: 30_000}})
    assert [f"{SPRING} has no effect" in message for message in caplog.messages] == [True, True]


def test_no_key_is_idle_in_a_part_that_is_on():
    keys = [f"vehicle.{name}" for name in Vehicle.model_fields]
    engine = load_source("all-parts")
    assert not idle_keys(keys, [engine.scenario, engine.changed({"vehicle.electric": True}).scenario])
