"""`hil explore` finds a defect in a corner of the envelope, and leaves a short file that repeats it."""

import csv
import tomllib

import pytest
from typer.testing import CliRunner

import hil
from hil.cli import app
from hil.tuning.shrink import shrink

NO_BRAKES_AT_SPEED = """
def step(inputs, outputs):
    if inputs.wheel_speed_radps[3] > 170:
        outputs.brake_pressure_bar[:] = 0
"""
ONLY_BRAKING = {"waive": ["lock", "lamp"], "faults": []}


def rows_of(result):
    with result.table.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_failure_is_shrunk_to_a_file_that_repeats_it(tmp_path):
    (controller := tmp_path / "fast.py").write_text(NO_BRAKES_AT_SPEED)
    options = {"controller": controller, "vehicle": "compact", "set": ONLY_BRAKING, "jobs": 1}
    result = hil.explore(runs=20, out=tmp_path / "found", **options)
    assert result.verdict == "fail"
    failed = [row for row in rows_of(result) if row["verdict"] == "fail"]
    assert min(float(row["speed_kph"]) for row in failed) > 150

    file = result.folder / "deceleration.toml"
    short = tomllib.loads(file.read_text(encoding="utf-8"))
    assert short["duration_s"] <= 2
    assert list(short["driver"]) == ["master_pressure_bar"]
    again = hil.run(file, controller=controller, clock="lockstep", out=tmp_path / "again")
    assert (again.verdict, again.summary.findings[0].name) == ("fail", "deceleration")
    assert again.summary.config["vehicle"]["mass_kg"] != 1500
    assert hil.run(file, clock="lockstep", log=False, out=tmp_path / "sound").verdict == "pass"

    row = hil.rerun(result.folder, int(failed[0]["row"]), controller=controller, out=tmp_path / "row")
    assert row.summary.reasons[0] == failed[0]["reason"]


def test_a_seed_repeats_its_drives_and_shares_none_with_the_next(tmp_path):
    def drives(seed, name):
        return rows_of(hil.explore(runs=8, seed=seed, set={"road": "wet"}, jobs=1, out=tmp_path / name))

    first, same, other = drives(1, "a"), drives(1, "b"), drives(2, "c")
    assert first == same
    assert not {row["seed"] for row in first} & {row["seed"] for row in other}
    assert len({row["speed_kph"] for row in first}) > 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("--runs 0", "from 1 up"), ("--controller none", "there is none"), ("abs-stop", "only with --row")],
)
def test_bad_input_is_refused(arguments, cause):
    error = CliRunner().invoke(app, ["explore", *arguments.split()]).exception
    assert isinstance(error, hil.InputError)
    assert cause in str(error)


def test_shrinking_keeps_only_what_the_failure_needs():
    faults = [{"kind": kind, "target": "all", "at_s": 5} for kind in ("stuck_inlet", "lost_circuit")]
    pedal = [[1, 0], [2, 30], [6, 30], [7, 90], [9, 0]]
    drive = {
        "duration_s": 10,
        "speed_kph": 87,
        "road": "ice",
        "faults": faults,
        "driver.master_pressure_bar": pedal,
    }

    def fails(drive):
        is_hard = any(bar > 50 for _, bar in drive.get("driver.master_pressure_bar", ()))
        return is_hard and any(fault["kind"] == "lost_circuit" for fault in drive.get("faults", ()))

    assert shrink(drive, fails) == {
        "duration_s": 1,
        "speed_kph": 90,
        "faults": [{"kind": "lost_circuit", "target": "all", "at_s": 0}],
        "driver.master_pressure_bar": [[0, 90]],
    }
