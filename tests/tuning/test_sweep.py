import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
from processes import STOPPABLE, interrupt
from typer.testing import CliRunner

import hil
from hil.cli import app
from hil.ecu.c_library import HEADER

EXAMPLES = Path(__file__).parents[2] / "examples"
SHORT = {"speed_kph": 20}
KILLED_BY = "SIGSEGV" if os.name == "nt" else "SIGKILL"

TROUBLESOME = """
import math, os

PARAMETERS = {"mode": (0, 0, 9)}

def step(inputs, outputs, parameters):
    if inputs.master_pressure_bar > 0:
        if parameters.mode == 1:
            raise ValueError("=1+1")
        if parameters.mode == 2:
            outputs.brake_pressure_bar[0] = math.nan
        if parameters.mode == 3:
            os.kill(os.getpid(), 0xC0000005 - 2**32 if os.name == "nt" else 9)  # the status of a crash
        if parameters.mode == 4:
            os._exit(7)
"""

COUNTING = """
PARAMETERS = {"number": (0, 0, 1000)}
STATE = {"counted": bool}

def step(inputs, outputs, parameters, state):
    if not state.counted:
        state.counted = True
        with open("started.txt", "a") as file:
            file.write(f"{parameters.number:g}\\n")
"""


def command(*arguments):
    return [sys.executable, "-m", "hil", *arguments]


def figures_of(sweep):
    parts = sweep.report.read_text(encoding="utf-8").split('type="application/json">')[1:]
    return [json.loads(part.partition("</script>")[0]) for part in parts]


def test_every_row_repeats_as_a_recorded_run_and_as_a_plain_run(rows):
    fixed = {"speed_kph": 40, "faults": [{"kind": "dropped", "target": "WheelSpeeds", "for_s": 0.2}]}
    sweep = hil.sweep(
        grid={"vehicle": "default,van", "brake_mode": "pressure,valve", "faults.0.at_s": "0.8,50"},
        random={"vehicle.mass_kg": "1500:2000", "road.peak_mu": "0.8+-0.1", "bus_delay_ms": "0:4"},
        samples=2,
        set=fixed,
        jobs=1,
    )
    table = rows(sweep.table)
    assert len(table) == 16
    assert "never started" in table[2]["reason"]
    for row in table:
        keys = list(row)[2 : list(row).index("verdict")]
        changes = {key: hil.settings.value_of(row[key]) for key in keys}
        run = hil.run(clock="lockstep", set=fixed | changes, log=False)
        assert (run.verdict, next(iter(run.summary.reasons), "")) == (row["verdict"], row["reason"])
        assert {name: repr(value) for name, value in run.metrics.items()} == {
            name: row[name] for name in run.metrics
        }

    again = subprocess.run(
        command("sweep", sweep.folder, "--row=14", "--json", "--out=again"), capture_output=True
    )
    assert json.loads(again.stdout)["metrics"]["stopping_distance_m"] == float(
        table[13]["stopping_distance_m"]
    )
    assert Path("again/signals.mf4").is_file()


def test_results_do_not_depend_on_the_number_of_workers_or_on_what_ran_before():
    options = {
        "grid": {"road": "dry,wet", "tire.b2": "0.9,1.1"},
        "random": {"speed_kph": "20:50"},
        "samples": 5,
    }
    tables = [hil.sweep("abs-stop", "split-friction", jobs=jobs, **options).table for jobs in (1, 3)]
    assert tables[0].read_text() == tables[1].read_text()


def test_the_summary_and_the_page_agree_with_the_table(rows):
    sweep = hil.sweep(grid={"road": "dry,snow", "speed_kph": "30:50:3"}, samples=2, controller="none")
    table = rows(sweep.table)
    assert (sweep.verdict, sweep.metrics["failed"]) == (
        "fail",
        sum(row["verdict"] == "fail" for row in table),
    )
    assert sweep.listings[-1].rows[0][1:3] == ["snow", "50"]
    figures = figures_of(sweep)
    snow_at_40 = [
        float(r["stopping_distance_m"]) for r in table if (r["road"], r["speed_kph"]) == ("snow", "40")
    ]
    assert figures[0]["data"][0]["z"][1][1] == pytest.approx(sum(snow_at_40) / 2)
    assert sum(figures[-1]["data"][0]["y"]) == len(table)
    with pytest.raises(hil.InputError, match="never overwritten"):
        hil.sweep(samples=1, out=sweep.folder)
    with pytest.raises(hil.InputError, match="--controller none"):
        hil.rerun(sweep.folder, 1)


def test_a_candidate_that_breaks_is_recorded_and_the_job_goes_on(rows):
    Path("ecu.py").write_text(TROUBLESOME)
    sweep = hil.sweep(grid={"controller.mode": "0,1,2,3,4,5"}, controller="ecu.py", set=SHORT, jobs=1)
    table = rows(sweep.table)
    assert [row["status"] for row in table] == ["finished", *["failed"] * 4, "finished"]
    for row, cause in zip(table[1:5], ["ValueError at ecu.py", "NaN", KILLED_BY, "status 7"], strict=True):
        assert row["verdict"] == "invalid"
        assert cause in row["reason"]
    assert table[0]["stopping_distance_m"] == table[5]["stopping_distance_m"]


def test_a_c_library_gives_what_a_run_of_it_gives(rows):
    source = EXAMPLES / "abs_library.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-I", HEADER.parent, source, "-o", "abs.so", "-lm"], check=True)
    last = rows(hil.sweep(samples=4, controller="abs.so", jobs=1).table)[-1]
    run = hil.run(clock="lockstep", controller="abs.so", seed=3, log=False)
    assert float(last["stopping_distance_m"]) == run.metrics["stopping_distance_m"]


def test_globals_do_not_carry_over_in_a_sweep(rows):
    Path("ecu.py").write_text(
        "calls = []\ndef step(inputs, outputs):\n    calls.append(1)\n"
        "    outputs.brake_pressure_bar[:] = min(inputs.master_pressure_bar, 20 + len(calls) / 100)\n"
    )
    last = rows(hil.sweep(samples=3, controller="ecu.py", set=SHORT, jobs=1).table)[-1]
    run = hil.run(clock="lockstep", controller="ecu.py", set=SHORT, seed=2, log=False)
    assert float(last["stopping_distance_m"]) == run.metrics["stopping_distance_m"]


def test_a_controller_with_hidden_state_is_pointed_out(caplog, monkeypatch):
    monkeypatch.setattr("sys.calls", [], raising=False)
    Path("ecu.py").write_text(
        "import sys\ncalls = vars(sys).setdefault('calls', [])\n"
        "def step(inputs, outputs):\n    calls.append(1)\n"
        "    outputs.brake_pressure_bar[:] = min(inputs.master_pressure_bar, 20 + len(calls) / 100)\n"
    )
    hil.sweep(samples=1, controller="ecu.py", set=SHORT, jobs=1)
    assert "two results for the same run" in caplog.text


def test_an_unguarded_script_runs_once_and_its_own_function_reaches_fresh_workers(rows):
    Path("script.py").write_text(
        "import threading, time, numba, hil\n"
        "print('script ran')\n"
        "threading.Thread(target=time.sleep, args=[600], daemon=True).start()  # so it cannot fork\n"
        "PARAMETERS = {'bar': (20, 5, 50)}\n"
        "@numba.njit\n"
        "def step(inputs, outputs, parameters):\n"
        "    outputs.brake_pressure_bar[0] = outputs.brake_pressure_bar[1] = parameters.bar\n"
        "    outputs.brake_pressure_bar[2] = outputs.brake_pressure_bar[3] = 0.0\n"
        "hil.sweep(grid={'controller.bar': [20, 40]}, controller=step, jobs=1, out='out')\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert (done.stdout + done.stderr).count("script ran") == 1
    gentle, firm = (float(row["stopping_distance_m"]) for row in rows("out/results.csv"))
    assert gentle > 1.5 * firm


@pytest.mark.parametrize("stop", [interrupt, subprocess.Popen.kill])
def test_an_interrupted_job_resumes_and_repeats_no_finished_work(stop, rows):
    Path("ecu.py").write_text(COUNTING)
    started, runs = Path("started.txt"), 150
    arguments = command(
        "sweep",
        f"--grid=controller.number=1:{runs}:{runs}",
        "--controller=ecu.py",
        "--set=speed_kph=20",
        "--jobs=1",
    )
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **STOPPABLE) as job:
        while not (started.exists() and len(started.read_text().split()) > 0.6 * runs):
            assert job.poll() is None
            time.sleep(0.005)
        stop(job)
        assert "Traceback" not in job.stderr.read()  # the workers hold it open until they have gone too
    before = started.read_text().split()
    started.unlink()
    (folder,) = Path("runs").iterdir()
    with pytest.raises(hil.InputError, match="unfinished job with other options"):
        hil.sweep(samples=2, out=folder)

    assert "Resuming" in subprocess.run(arguments, capture_output=True, text=True).stderr
    after = started.read_text().split()[2:]  # the first two look for hidden state
    assert "1" not in after
    assert [int(number) for number in after] == list(range(int(after[0]), runs + 1))
    assert int(after[0]) > 0.2 * len(before)
    assert [int(row["controller.number"]) for row in rows(folder / "results.csv")] == list(range(1, runs + 1))
    assert sorted(path.name for path in folder.iterdir()) == ["report.html", "results.csv", "summary.json"]


def test_hil_report_leaves_the_report_of_a_sweep_alone():
    sweep = hil.sweep(samples=2, set=SHORT, jobs=1)
    page = sweep.report.read_bytes()
    assert hil.report(sweep.folder).read_bytes() == page
    sweep.report.unlink()
    with pytest.raises(hil.InputError, match="only `hil sweep` writes"):
        hil.report(sweep.folder)


def test_invalid_runs_stay_out_of_the_charts_and_a_margin_is_cut_off(rows):
    """The first duration is too short to stop in."""
    criteria = [{"metric": "max.x_m", "max": 2}]
    grid = {"duration_s": "0.5,10", "speed_kph": "30,40"}
    sweep = hil.sweep(grid=grid, set={"criteria": criteria}, jobs=1)
    assert [row["verdict"] for row in rows(sweep.table)] == ["invalid", "invalid", "fail", "fail"]
    traces = [figure["data"][0] for figure in figures_of(sweep)]
    (margins,) = (trace["z"] for trace in traces if "zmin" in trace)
    assert margins == [[None, -100], [None, -100]]
    assert {sum(trace["y"]) for trace in traces if trace.get("type") == "bar"} == {2}


def test_a_printed_command_runs_the_same_controller_though_another_has_its_name(monkeypatch, rows):
    Path("my code").mkdir()
    Path("my code/ecu.py").write_text("def step(inputs, outputs):\n    outputs.brake_pressure_bar[:] = 3")
    Path("ecu.py").write_text("def step(inputs, outputs):\n    pass")
    sweep = hil.sweep("abs-stop", samples=1, controller="my code/ecu.py", set=SHORT, jobs=1, out="a sweep")
    _, *words = shlex.split(sweep.notes[-1].partition(": ")[2])
    again = json.loads(CliRunner().invoke(app, [*words, "--json", "--out=again"]).stdout)
    assert again["metrics"]["stopping_distance_m"] == float(rows(sweep.table)[0]["stopping_distance_m"])
    with pytest.raises(hil.InputError, match=r"--controller .my code.ecu\.py"):
        hil.run("again")
    monkeypatch.chdir("my code")
    with pytest.raises(hil.InputError, match=r"--controller ecu\.py"):
        hil.run("../again")
