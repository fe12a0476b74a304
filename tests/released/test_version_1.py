"""What version 0.1.0 documented and stored still works. These tests use the documented API alone."""

import csv
import hashlib
import inspect
import json
import shutil
import subprocess
import tomllib
from collections import defaultdict
from operator import attrgetter
from pathlib import Path

import can
import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import hil
import hil.ecu
from hil.cli import app

HERE = Path(__file__).parent
INTERFACE = json.loads((HERE / "interface.json").read_text())
RESULTS = json.loads((HERE / "results.json").read_text("utf-8"))

PROBE = {"controller": "controllers/probe.py", "map": "bus/pressure.toml"}
THRESHOLD = {**PROBE, "controller": "controllers/threshold.py"}
TIRE_POINTS = {"Fz": [2500, 4000, 6500], "kappa": [-0.1, 0, 0.4], "alpha": [0, 0.05, -0.2], "gamma": 0.02}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    """The stored files name each other by relative paths, and `hil report` writes into a run's folder."""
    monkeypatch.chdir(shutil.copytree(HERE, tmp_path / "released"))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Built against the header beside it, so it is what a user built with that version."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    built, source = tmp_path_factory.mktemp("library") / "probe.so", HERE / "controllers/probe.c"
    subprocess.run(
        ["cc", "-O2", "-ffp-contract=off", "-shared", "-fPIC", source, "-o", built, "-lm"], check=True
    )
    return built


def command(line, status=0, **options):
    given = [f"--{name}={value}" for name, value in options.items()]
    done = CliRunner().invoke(app, [*line.split(), *given], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


def summary_of(folder):
    return json.loads(Path(folder, "summary.json").read_text("utf-8"))


def table(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def sweep_rows(path):
    words = ("scenario", "road", "verdict", "status", "reason")
    return {row["row"]: {k: v if k in words else float(v) for k, v in row.items()} for row in table(path)}


def samples(column):
    """The mean stands for the rows between the others."""
    column = np.asarray(column, float)
    return [column[len(column) // 2], column[-1], column.mean()]


def frames_of(folder):
    """For each id, a hash of its frames and of the ticks between them."""
    found = defaultdict(list)
    with can.BLFReader(Path(folder, "can.blf")) as reader:
        frames = list(reader)
    for frame in frames:
        tick = round(1000 * (frame.timestamp - frames[0].timestamp))
        flags = frame.is_rx, frame.is_extended_id, frame.is_fd, frame.bitrate_switch
        found[f"{frame.arbitration_id:#x}"].append((tick, *map(bool, flags), frame.data.hex()))
    return {can_id: hashlib.sha256(repr(each).encode()).hexdigest()[:12] for can_id, each in found.items()}


def observed(folder):
    """What results.json holds of a run, or of a series or suite without the records of its runs."""
    result, summary = hil.open_run(folder), summary_of(folder)
    found = {"verdict": result.verdict, "metrics": result.metrics}
    if summary["runs"]:
        return found | {"runs": {run["folder"]: judged(run["summary"]) for run in summary["runs"]}}
    (record,) = result.record.chunks()
    return found | {
        "criteria": {each["name"]: [each["value"], each["passed"]] for each in summary["criteria"]},
        "counters": summary["bus"]["counters"],
        "frames": frames_of(folder),
        "rows": len(record["time_s"]),
        "record": {name: samples(column) for name, column in record.items()},
    }


def judged(summary):
    return {"verdict": summary["verdict"], "metrics": summary["metrics"]}


def is_close(found, stored):
    """Processors round differently, so numbers have a tolerance."""
    if any(np.asarray(each).dtype.kind not in "if" for each in (found, stored)):
        return found == stored
    return np.shape(found) == np.shape(stored) and np.allclose(found, stored, 1e-9, 1e-9, equal_nan=True)


def differences(found, stored, where=""):
    """What has been added since is no difference."""
    if not isinstance(stored, dict):
        if not is_close(found, stored):
            yield f"{where} is {found}, and was {stored}"
        return
    for key, value in stored.items():
        if key in found:
            yield from differences(found[key], value, f"{where}/{key}")
        else:
            yield f"{where}/{key} is gone"


def assert_same(found, stored):
    __tracebackhide__ = True
    if changed := list(differences(found, stored)):
        pytest.fail("\n".join([f"{len(changed)} differences:", *changed[:20]]))


def run_again(name, **changes):
    options = RESULTS["lockstep"][name]["options"] | changes
    if name == "torque":  # the changelog's upgrade step: here the probe uses under half of the grip
        options["set"] = options.get("set", {}) | {"waive": ["deceleration"]}
    return hil.run(**options, clock="lockstep").folder


@pytest.mark.parametrize("name", RESULTS["lockstep"])
def test_a_lockstep_run_gives_the_stored_result(name):
    assert_same(observed(run_again(name)), RESULTS["lockstep"][name]["result"])


@pytest.mark.parametrize("name", ["valve", "torque", "own-map"])
def test_a_library_built_with_the_old_header_gives_the_stored_result(name, library):
    assert_same(observed(run_again(name, controller=library)), RESULTS["lockstep"][name]["result"])


def test_a_numba_controller_gives_the_stored_result():
    folder = run_again("pressure", controller="controllers/probe_numba.py")
    assert_same(observed(folder), RESULTS["lockstep"]["pressure"]["result"])


def test_a_finished_run_opens():
    assert_same(observed("stored/finished"), RESULTS["finished"])
    result = hil.open_run("stored/finished")
    result.assert_verdict("pass")
    result.assert_metric("max.master_pressure_bar", min=79.9, max=80.1)  # not among its stored metrics


@pytest.mark.parametrize("name", ["finished", "killed"])
def test_a_stored_run_exports_and_reports(name):
    shutil.unpack_archive("stored/killed.zip", "stored")
    command(f"export stored/{name} all.csv")
    rows = table("all.csv")
    assert len(rows) == RESULTS[name]["rows"]
    assert_same({key: samples([row[key] for row in rows]) for key in rows[0]}, RESULTS[name]["record"])

    command(f"report stored/{name}")
    assert "A sensor fails under braking" in Path("stored", name, "report.html").read_text("utf-8")
    shutil.rmtree(f"stored/{name}/spool", ignore_errors=True)  # so that the recovered files are read
    assert_same(observed(f"stored/{name}"), RESULTS[name])


def test_a_finished_run_repeats_with_the_same_record():
    command("run stored/finished --clock lockstep --out again", **PROBE)
    assert_same(observed("again"), RESULTS["finished"])
    (old,), (new,) = (hil.open_run(folder).record.chunks() for folder in ("stored/finished", "again"))
    assert_same(new, old)
    assert summary_of("again").keys() >= summary_of("stored/finished").keys()


def test_a_finished_run_compares_with_a_new_one():
    command("run stored/finished --clock lockstep --seed 8 --set speed_kph=80 --out fast", status=1, **PROBE)
    said = command("compare stored/finished fast --out changes.html")
    for changed in ("verdict", "speed_kph", "seed"):
        assert changed in said.lower()
        assert changed in Path("changes.html").read_text("utf-8").lower()
    assert "mass_kg" not in said


def test_a_run_driven_by_hand_repeats():
    command("run stored/by-hand --clock lockstep --out again", **PROBE)
    assert_same(observed("again"), RESULTS["by-hand"])


def test_a_suite_opens_reports_and_compares_with_a_new_one():
    assert_same(observed("stored/suite"), RESULTS["suite"])
    assert hil.open_run("stored/suite/series/slow").record["speed_mps"][0] == pytest.approx(40 / 3.6, 1e-4)
    assert "series" in hil.report("stored/suite").read_text("utf-8")

    command("suite scenarios/series.toml --set slope_percent=30 --jobs 1 --out new", status=1, **THRESHOLD)
    said = command("compare stored/suite new --out changes.html")
    assert "too-fast" in said
    assert "slope_percent" in said


def test_a_baseline_passes_the_same_run_and_fails_a_worse_one():
    hil.run("scenarios/finished.toml", clock="lockstep", log=False, out="same", **PROBE)
    command("compare same --baseline stored/baseline.toml")
    worse = hil.run("scenarios/finished.toml", clock="lockstep", log=False, set={"speed_kph": 65}, **PROBE)
    assert worse.verdict == "pass"
    checked = hil.check_baseline(worse.folder, "stored/baseline.toml")
    assert checked.verdict == "fail"
    assert "final.distance_m" in str(checked.regressions)


def test_a_row_of_a_sweep_runs_again_with_its_numbers():
    command("sweep stored/sweep --row 3 --out row", **PROBE)
    row, result = sweep_rows("stored/sweep/results.csv")["3"], hil.open_run("row")
    columns = list(row)
    metrics = columns[columns.index("status") + 1 : columns.index("simulated_s")]
    assert result.verdict == row["verdict"]
    assert_same(result.metrics, {name: row[name] for name in metrics})


def test_a_sweep_draws_the_same_rows():
    sweep = hil.sweep("scenarios/stop.toml", **RESULTS["sweep"])
    assert_same(sweep_rows(sweep.table), sweep_rows("stored/sweep/results.csv"))
    assert_same(sweep.metrics, hil.open_run("stored/sweep").metrics)


def test_the_parameter_file_of_a_tuning_is_applied():
    command(
        "run scenarios/stop.toml --clock lockstep --parameters stored/parameters.toml --out tuned", **PROBE
    )
    tuned = tomllib.loads(Path("stored/parameters.toml").read_text())["controller"]
    assert summary_of("tuned")["config"]["controller"] == tuned
    assert_same(summary_of("tuned"), RESULTS["tuned"])


def forces_of(path):
    forces = hil.evaluate_tire(hil.load_tire(path), **TIRE_POINTS, compiled=False)
    return {name: getattr(forces, name).tolist() for name in ("Fx", "Fy", "Mz", "Mx", "My")}


@pytest.mark.parametrize("path", RESULTS["tires"])
def test_a_tire_file_gives_the_same_forces(path):
    assert_same(forces_of(path), RESULTS["tires"][path])


@pytest.mark.parametrize("path", RESULTS["vehicles"])
def test_a_vehicle_file_gives_the_same_car(path):
    assert_same(json.loads(command(f"vehicle {path} --json")), RESULTS["vehicles"][path])


@pytest.mark.parametrize("name", INTERFACE["commands"])
def test_a_command_has_its_options_and_arguments(name):
    found = typer.main.get_command(app)
    for word in name.split()[1:]:
        found = found.commands[word]
    options = {spelling for each in found.params for spelling in (*each.opts, *each.secondary_opts)}
    assert options >= set(INTERFACE["commands"][name]["options"])
    assert (
        sum(each.param_type_name == "argument" for each in found.params)
        >= INTERFACE["commands"][name]["arguments"]
    )


@pytest.mark.parametrize("name", INTERFACE["lists"])
def test_what_was_listed_still_is(name):
    assert set(command(name).split()) >= set(INTERFACE["lists"][name].split())


def test_pytest_has_its_options(pytestconfig):
    gone = object()
    assert [name for name in INTERFACE["pytest"] if pytestconfig.getoption(name, gone) is gone] == []


@pytest.mark.parametrize("module", [hil, hil.ecu])
def test_a_module_has_its_names(module):
    for name in INTERFACE["names"][module.__name__]:
        assert name in module.__all__
        assert hasattr(module, name)


@pytest.mark.parametrize("name", INTERFACE["functions"])
def test_a_function_takes_its_arguments(name):
    stored, signature = INTERFACE["functions"][name], inspect.signature(attrgetter(name)(hil))
    assert list(signature.parameters)[: len(stored["by_place"])] == stored["by_place"]
    signature.bind_partial(**dict.fromkeys(stored["by_name"]))


def test_options_that_are_handed_on_are_taken():
    """A signature with `**options` takes any name, so only a call shows it."""
    files = {**PROBE, "dbc": "bus/bench.dbc", "checksum": None}
    bus = {"interface": None, "channel": None, "bitrate": 1_000_000, "bus_options": {}}
    rig = {"clock": "lockstep", "slowdown": 2, "ready_timeout": 5, "timing_budget": "strict", **bus, **files}
    run = {
        "vehicle": "van",
        "tire": "default",
        "parameters": {"slip": 0.2},
        "set": {"road": "wet"},
        "seed": 1,
    }
    fault = hil.Fault(kind="fade", target="front", amount=0.3, at_s=0, when="x_m > 0", for_s=1)
    moment = "scenarios/moment.toml"

    alone = hil.run(moment, **rig, **run, faults=[fault], inputs=None, live=False, duration=0.035, log=False)
    with hil.Rig(**rig) as opened:
        on_a_rig = opened.run(moment, **run, faults=[fault], duration=0.035, log=False)
    assert alone.metrics == on_a_rig.metrics
    assert alone.verdict == hil.suite(moment, **rig, **run, log=False).verdict == "pass"
    assert hil.rerun("stored/sweep", 1, **files).verdict == "pass"
