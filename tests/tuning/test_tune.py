import subprocess
import tomllib
from pathlib import Path

import pytest
from hil.controllers.calibration import ABS, ESC

import hil
from hil.ecu.c_library import HEADER
from hil.tuning.batch import Batch
from hil.tuning.case import Case, Outcome
from hil.tuning.gain import Gain, Pair

# One pressure on every wheel. The more, the shorter the stop, until a wheel locks.
LIMITER = """
#include <math.h>
#include <stdlib.h>
#include "hil_controller.h"

static const hil_parameter declared[] = {{"bar", 15, 5, 120, ""}, {"unused", 1, 0, 2, ""}, {0}};

static int32_t step(const hil_inputs *inputs, hil_outputs *outputs, const void *values, void *state) {
    double bar = *(const double *)values;
    if (bar > 110) _Exit(9);
    for (int wheel = 0; wheel < 4; wheel++)
        outputs->brake_pressure_bar[wheel] = fmin(inputs->master_pressure_bar, bar);
    return 0;
}

HIL_CONTROLLER(step, double, 5, declared);
"""
SCENARIO = """
speed_kph = 50
road = "wet"
end_when = "speed_mps < 0.05"
duration_s = 30
metrics = ["stopping_distance_m"]
criteria = [{ metric = "longest_lock_s", max = 0.1 }]
driver.master_pressure_bar = [[0.1, 0], [0.2, 160]]
"""


@pytest.fixture
def limiter():
    Path("stop.toml").write_text(SCENARIO)
    Path("limiter.c").write_text(LIMITER)
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-I", HEADER.parent, "limiter.c", "-o", "ecu.so", "-lm"], check=True
    )
    return {"controller": "ecu.so", "grid": {"sensors": ["real"]}, "jobs": 1}


def test_it_finds_the_constrained_optimum_that_a_grid_finds(limiter, rows):
    table = rows(hil.sweep("stop.toml", controller="ecu.so", grid={"controller.bar": "5:105:201"}).table)
    unlocked = [row for row in table if row["verdict"] == "pass"]
    assert 0 < len(unlocked) < len(table)
    best_m = min(float(row["stopping_distance_m"]) for row in unlocked)

    tuning = hil.tune("stop.toml", generations=25, **limiter)
    assert tuning.gained
    assert tuning.metrics["broken_runs"] > 0
    assert tuning.parameters["unused"] == 1
    run = hil.run(
        "stop.toml", clock="lockstep", controller="ecu.so", parameters=tuning.parameter_file, log=False
    )
    assert run.verdict == "pass"
    assert run.metrics["stopping_distance_m"] == pytest.approx(best_m, rel=0.01)


def test_it_says_when_nothing_was_gained_and_keeps_the_start(limiter):
    tuning = hil.tune("stop.toml", vary={"bar": (5, 15)}, generations=5, **limiter)
    assert not tuning.gained
    assert "nothing was gained" in tuning.summary.title
    assert tomllib.loads(tuning.parameter_file.read_text())["controller"] == {"bar": 15, "unused": 1}


def test_held_out_seeds_are_new_and_an_interrupted_search_ends_the_same(limiter, rows, monkeypatch):
    whole = hil.tune("stop.toml", generations=6, **limiter)
    submitted, work = [], Batch._work

    def watched(batch, numbers, left, case):
        def note(number):
            if len(submitted) == interrupt_at:
                raise KeyboardInterrupt
            submitted.append((number, case(number).changes["seed"]))
            return case(number)

        return work(batch, numbers, left, note)

    monkeypatch.setattr(Batch, "_work", watched)
    interrupt_at = 5 + 3 * 6  # the probes, and three generations
    with pytest.raises(KeyboardInterrupt):
        hil.tune("stop.toml", generations=6, out="cut", **limiter)
    interrupt_at = None
    resumed = hil.tune("stop.toml", generations=6, out="cut", **limiter | {"jobs": 2})
    assert resumed.parameters == whole.parameters
    assert [number for number, _ in submitted] == list(range(int(whole.metrics["runs"])))
    held_out = [int(row["seed"]) for row in rows(resumed.table)]
    assert not set(held_out) & {seed for _, seed in submitted[: -len(held_out)]}


def test_by_default_it_tunes_the_reference_abs_and_leaves_its_esc_alone(monkeypatch):
    monkeypatch.setattr("hil.tuning.tune.STOPS", ["split-friction"])
    varied = {row[0] for row in hil.tune(generations=1).listings[-1].rows}
    assert varied & ABS.keys()
    assert not varied & ESC.keys()


def test_the_loads_lie_around_the_mass_that_is_set_and_count_its_payload_once():
    changes = {"vehicle.mass_kg": 2000, "vehicle.payload_kg": 300}
    tuning = hil.tune("abs-stop", vary=["climb"], generations=1, set=changes, jobs=1)
    assert tuning.summary.config["tune"]["random"] == {"vehicle.mass_kg": "1900:2400"}


def test_the_change_in_a_row_is_that_of_its_two_means():
    def outcome(distance_m):
        return Outcome("pass", "", False, {"stopping_distance_m": distance_m})

    pairs = [Pair(Case("stop", {}), outcome(a), outcome(b), "stop") for a, b in ((10, 5), (90, 105))]
    ((_, trend, before, after, change, *_),) = Gain(pairs, "stopping_distance_m", 1).listing().rows
    assert (trend, before[:2], after[:2], change) == ("worse", "50", "55", "+10.00%")
