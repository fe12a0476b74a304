import contextlib
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import hil
from hil.bus.loading import BENCH_DBC, BUILT_IN_MAPS
from hil.tuning import batch

distributed = pytest.importorskip("distributed")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
CONTROLLER = """
import os
from limits import scaled

PARAMETERS = {"bar": (20, 5, 99)}

def step(inputs, outputs, parameters):
    if parameters.bar == 99:
        os._exit(7)
    outputs.brake_pressure_bar[:] = min(inputs.master_pressure_bar, scaled(parameters.bar))
"""


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler, and two worker processes with nothing to restart them."""
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with contextlib.ExitStack() as stack:
        scheduler = stack.enter_context(distributed.LocalCluster(n_workers=0, processes=True, **LOOPBACK))
        client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
        options = [
            "--no-nanny",
            "--no-dashboard",
            "--nthreads=1",
            "--host=127.0.0.1",
            "--dashboard-address=127.0.0.1:0",
        ]
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address, *options]
        workers = []
        for _ in range(2):
            workers.append(stack.enter_context(subprocess.Popen(command, cwd=elsewhere)))
            stack.callback(workers[-1].kill)
        client.wait_for_workers(2, timeout=60)
        yield scheduler.scheduler_address, workers


def test_files_are_shipped_and_a_killed_worker_changes_nothing(cluster, rows, monkeypatch):
    address, workers = cluster
    Path("mine").mkdir()
    Path("mine/ecu.py").write_text(CONTROLLER)
    Path("mine/limits.py").write_text("def scaled(bar):\n    return 1.5 * bar\n")
    Path("mine/car.toml").write_text('preset = "van"\n')
    Path("mine/steer.csv").write_text("time_s,steering_wheel_deg\n0,0\n1,10\n")
    shutil.copy(BENCH_DBC, "mine")
    options = {
        "grid": {"controller.bar": [*range(20, 60), 99], "vehicle": ["default", "mine/car.toml"]},
        "set": {"speed_kph": 20, "inputs": "mine/steer.csv"},
        "controller": "mine/ecu.py",
        "map": shutil.copy(BUILT_IN_MAPS["pressure"], "mine"),
    }
    local = hil.sweep(**options)

    done, open_pool = [0], batch.open_pool

    def without_the_files(*arguments):
        Path("mine").rename("hidden")
        return open_pool(*arguments)

    def count_and_kill(runs):
        done[0] += runs
        if done[0] > 30 and workers[0].poll() is None:
            assert done[0] < 82
            workers[0].kill()
            workers[0].wait()

    monkeypatch.setattr(batch, "open_pool", without_the_files)
    monkeypatch.setattr(batch, "progress_bar", lambda *_, **__: contextlib.nullcontext(count_and_kill))
    remote = hil.sweep(scheduler=address, **options)
    assert remote.table.read_text() == local.table.read_text()
    assert [row["status"] for row in rows(remote.table)] == ["finished"] * 80 + ["failed"] * 2
    assert (workers[0].poll() is None, workers[1].poll() is None) == (False, True)


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr("hil.tuning.pools.CONNECT_S", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(hil.InputError, match="--scheduler tcp://127"):
            hil.sweep(samples=1, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
