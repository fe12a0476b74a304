"""The processes that suites and sweeps share."""

import functools
import os
import subprocess
import sys
import time
from pathlib import Path

import cloudpickle
import psutil
import pytest
from processes import STOPPABLE, interrupt

import hil
from hil.api.workers import Workers, local_workers, process_count

# It hangs without letting go of the interpreter, as compiled code does.
HANGS = """
import itertools, os

def step(inputs, outputs):
    open(f"{os.getpid()}.pid", "w").close()
    sum(itertools.repeat(0))
"""
CALLS = cloudpickle.dumps(lambda _folder: lambda function: function())


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wait_until(condition):
    deadline_s = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_crash_in_a_suite_spoils_only_its_own_scenario():
    Path("ecu.py").write_text(
        "import os\ndef step(inputs, outputs):\n    if inputs.master_pressure_bar > 1:\n        os._exit(7)\n"
    )
    suite = hil.suite("abs-stop", "cruise", controller="ecu.py", jobs=2)
    stop, cruise = (run.summary for run in suite.summary.runs)
    assert (suite.verdict, stop.verdict, cruise.verdict) == ("invalid", "invalid", "pass")
    assert "status 7" in stop.reasons[0]
    assert "status 7" in (suite.folder / "junit.xml").read_text("utf-8")


def test_a_suite_needs_no_guard_in_the_script():
    Path("script.py").write_text(
        "import threading, time, hil\n"
        "print('script ran')\n"
        "threading.Thread(target=time.sleep, args=[600], daemon=True).start()  # so it cannot fork\n"
        "print(hil.suite('cruise', 'gentle-braking', jobs=2, log=False).verdict)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (done.stdout + done.stderr).count("script ran") == 1
    assert done.stdout.endswith("pass\n")


@pytest.mark.parametrize(
    ("words", "stop"),
    [
        (["suite", "abs-stop", "cruise"], subprocess.Popen.terminate),
        (["suite", "abs-stop", "cruise"], interrupt),
        (["sweep"], subprocess.Popen.kill),
    ],
)
def test_hung_workers_do_not_outlive_their_owner(words, stop, tmp_path):
    Path("ecu.py").write_text(HANGS)
    (temporary := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-m", "hil", *words, "--controller=ecu.py", "--jobs=2"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(temporary)}, **STOPPABLE) as owner:
        wait_until(lambda: owner.poll() is not None or list(tmp_path.glob("*.pid")))
        workers = psutil.Process(owner.pid).children(recursive=True)
        stop(owner)
    assert len(workers) >= 2
    wait_until(lambda: all(map(is_gone, workers)))
    if sys.platform != "win32" or stop is interrupt:  # there, a worker has no copy that could clean up
        assert not list(temporary.glob("hil-worker-*"))


def test_a_hang_is_ended_with_its_cause_and_the_worker_goes_on(monkeypatch):
    monkeypatch.setattr("hil.api.workers.HANG_S", 1)
    with local_workers(cloudpickle.dumps(lambda _folder: time.sleep), 1) as (workers, _):
        assert workers.ask(100)[0] == "The run took over 1 s."
        assert workers.ask(0)[0] is None


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork, so a worker has no copy")
def test_a_worker_that_is_killed_while_idle_does_not_shift_the_answers():
    with local_workers(CALLS, 1) as (workers, _):
        copy = psutil.Process(workers.ask(os.getpid)[0])
        watcher = copy.parent()
        copy.kill()
        wait_until(lambda: set(watcher.children()) - {copy})
        assert [workers.ask(functools.partial(abs, -number))[0] for number in (1, 2)] == [1, 2]


def test_a_job_that_cannot_start_gives_its_cause():
    workers = Workers(cloudpickle.dumps(Path.read_text))
    with pytest.raises(hil.HilError, match=r"could not start the job.*hil-worker-"):
        workers.ask(1)
    workers.close()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has sched_setaffinity")
def test_the_count_of_cores_follows_the_affinity_mask():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert (process_count(0), process_count(3)) == (1, 3)
    finally:
        os.sched_setaffinity(0, allowed)
