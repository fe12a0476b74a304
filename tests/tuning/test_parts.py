"""Explorations, tunings and sweeps with the parts of the car and the road that can be switched on."""

import os
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from hil.controllers.calibration import ABS

import hil
from hil.errors import HilError
from hil.scenarios.source import load_source
from hil.tuning.drive_plan import DRIVE, DrivePlan
from hil.tuning.parts import REAL_WORLD, RealWorldPlan, fitting
from hil.tuning.plan import Conditions

# It lets go of the brakes if a step to 30 bar comes slowly, as it does only with detailed hydraulics.
TOUCHY = """
STATE = {"lets_go": bool}

def step(inputs, outputs, parameters, state):
    state.lets_go |= inputs.master_pressure_bar > 1 and abs(inputs.master_pressure_bar - 30) > 1
    outputs.inlet_valve[:] = outputs.outlet_valve[:] = outputs.pump = state.lets_go
"""
STARTS_ONLY_AT_HOME = """
import os

class Controller:
    def __init__(self):
        with open("starts.txt", "a") as file:
            file.write("x")
        if os.getpid() != {pid}:
            {trouble}

    def step(self, inputs, outputs):
        outputs.brake_pressure_bar[:] = inputs.master_pressure_bar
"""


def drives(count, **options):
    plan = DrivePlan(Conditions.of([DRIVE], options, count), hil.Rig(clock="lockstep"))
    return [(case.changes, plan.source(case).scenario) for case in map(plan.row, range(1, plan.runs + 1))]


def test_drives_have_each_part_and_each_brake_fault_and_some_are_plain():
    drawn = [changes for changes, _ in drives(1000)]
    counts = Counter(key for changes in drawn for key in changes)
    assert all(20 < counts[key] < 500 for key in (*REAL_WORLD, "bumps", "vehicle.fluid_temperature_degc"))
    assert sum(changes.keys().isdisjoint(REAL_WORLD) for changes in drawn) > 270
    kinds = {fault["kind"] for changes in drawn for fault in changes["faults"]}
    assert kinds >= {"open_inlet", "open_outlet", "leak", "dead_pump"}


def test_the_gear_suits_the_car_that_is_drawn():
    in_gear = [
        each for _, each in drives(300, random={"vehicle": ["van", "ev", "compact"]}) if each.vehicle.gear
    ]
    assert len({scenario.vehicle.mass_kg for scenario in in_gear}) == 3
    for scenario in in_gear:
        car, train = scenario.vehicle, scenario.vehicle.powertrain
        radps = scenario.speed_kph / 3.6 / car.wheel_radius_m * train.ratios[car.gear - 1]
        assert abs(radps) < train.top_radps and (car.gear == 1 or radps > train.idle_radps)


def test_what_the_user_sets_is_not_drawn_and_no_road_is_drawn_that_the_car_cannot_feel():
    fixed = {"vehicle.suspension": False, "vehicle.gear": 0, "grip_variation": 0.3}
    scenarios = [scenario for _, scenario in drives(60, set=fixed)]
    assert {(s.vehicle.gear, s.grip_variation, s.road_class, s.bumps) for s in scenarios} == {
        (0, 0.3, None, ())
    }
    assert {scenario.vehicle.hydraulics for scenario in scenarios} == {"simple", "detailed"}


def test_a_vehicle_file_keeps_its_own_parts():
    Path("car.toml").write_text('preset = "van"\ngear = 2\nhydraulics = "simple"\n')
    parts = fitting(REAL_WORLD, load_source("abs-stop").changed({"vehicle": "car.toml"}))
    assert set(parts) == {"road_class", "grip_variation", "vehicle.suspension"}


def test_shrinking_keeps_only_the_part_that_the_failure_needs_and_a_row_repeats(rows):
    Path("touchy.py").write_text(TOUCHY)
    fixed = {
        "brake_mode": "valve",
        "faults": [],
        "waive": ["lock", "unasked-braking", "standstill", "torque-cut"],
    }
    fixed |= {"driver.master_pressure_bar": [[0.5, 0], [0.501, 30]], "speed_kph": 100, "duration_s": 2}
    result = hil.explore(runs=12, controller="touchy.py", set=fixed, jobs=1)
    failed = [row for row in rows(result.table) if row["verdict"] == "fail"]
    assert {row["vehicle.hydraulics"] for row in failed} == {"detailed"}
    short = tomllib.loads((result.folder / "deceleration.toml").read_text())
    assert short["vehicle"] == {"hydraulics": "detailed"} and short.keys().isdisjoint(REAL_WORLD)
    again = hil.rerun(result.folder, int(failed[-1]["row"]), controller="touchy.py")
    assert again.summary.reasons[0] == failed[-1]["reason"]


@pytest.mark.parametrize("trouble", ["raise OSError('no licence here')", "os._exit(5)"])
def test_a_controller_that_a_worker_cannot_start_ends_the_job_at_once(trouble):
    Path("ecu.py").write_text(STARTS_ONLY_AT_HOME.format(pid=os.getpid(), trouble=trouble))
    with pytest.raises(HilError, match=r"could not start the job.*(no licence here|status 5)"):
        hil.explore(runs=200, controller="ecu.py", jobs=1)
    assert len(Path("starts.txt").read_text()) < 10


def test_a_tuning_meets_each_scenario_as_often_in_the_real_world_as_on_the_plain_car():
    conditions = Conditions.of(["abs-stop", "rough-road"], {"set": {"road_class": "C"}}, 1)
    plan = RealWorldPlan(conditions, hil.Rig(clock="lockstep"))
    scenarios = [plan.source(plan.case(sample % 2, sample)).scenario for sample in range(8)]
    met = Counter((s.name, s.road_class, s.grip_variation, *s.vehicle.parts) for s in scenarios)
    kinds = [("C", 0, "suspension"), ("C", 0.1, "suspension", "driveline", "hydraulics")]
    assert met == {(name, *kind): 2 for name in ("abs-stop", "rough-road") for kind in kinds}


def test_by_default_half_of_the_held_out_runs_are_in_the_real_world(rows):
    tuning = hil.tune("abs-stop", vary=list(ABS)[:1], generations=1, set={"speed_kph": 40}, jobs=1)
    counts = Counter(tuple(row[key] for key in REAL_WORLD) for row in rows(tuning.table))
    assert counts == {("",) * 5: 12, ("B", "0.1", "auto", "True", "detailed"): 12}
    assert {row[0] for row in tuning.listings[0].rows} == {"abs-stop", "abs-stop, real world"}


def test_a_sweep_varies_each_part(rows):
    grid = {"vehicle.hydraulics": "simple,detailed", "vehicle.fluid_temperature_degc": "-40:20:2"}
    grid |= {"vehicle.gear": "0,2,auto", "road_class": "none,C", "grip_variation": "0:0.2:2"}
    table = rows(hil.sweep(grid=grid, metric="final.speed_mps", set={"duration_s": 1}, jobs=1).table)
    assert len({row["final.speed_mps"] for row in table}) == len(table) == 48
