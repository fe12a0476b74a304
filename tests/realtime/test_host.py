import gc
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from hil.realtime.host import Grants, realtime_thread

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this scheduler")


def state():
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return {
        "policy": os.sched_getscheduler(0) & ~os.SCHED_RESET_ON_FORK,
        "cpus": os.sched_getaffinity(0),
        "locked": status["VmLck"].split()[0] != "0",
        "switch_interval_us": round(sys.getswitchinterval() * 1e6),
        "frozen": gc.get_freeze_count() > 1000,
    }


@linux_only
def test_grants_are_true_and_are_given_back_even_after_an_error():
    gc.unfreeze()  # a command that ran in this process has frozen its imports
    before = state()
    with pytest.raises(KeyError), realtime_thread() as grants:
        during = state()
        raise KeyError
    assert (during["policy"] == os.SCHED_FIFO) == grants.realtime_priority
    assert during["cpus"] == (before["cpus"] if grants.pinned_cpu is None else {grants.pinned_cpu})
    assert during["locked"] == grants.memory_locked
    assert state() == before


@linux_only
def test_new_threads_do_not_inherit_the_priority():
    seen = []
    with realtime_thread():
        thread = threading.Thread(target=lambda: seen.append(os.sched_getscheduler(0)))
        thread.start()
        thread.join()
    assert seen == [os.SCHED_OTHER]


@linux_only
def test_without_privilege_it_says_so_and_does_not_pin(monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "sched_setscheduler", refuse)
    with realtime_thread() as grants:
        assert (grants.realtime_priority, grants.pinned_cpu) == (False, None)


def test_macos_needs_no_linux_call(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.delattr(os, "sched_setscheduler", raising=False)
    with realtime_thread() as grants:
        assert grants == Grants()


ENDLESS = """
from hil.realtime import host
host.LONGEST_SPIN_US = 100_000
with host.realtime_thread() as grants:
    while grants.realtime_priority:
        pass
"""


@pytest.mark.realtime
def test_an_endless_loop_does_not_keep_its_priority_for_ever(tmp_path):
    status = subprocess.run([sys.executable, "-c", ENDLESS], cwd=tmp_path, timeout=10).returncode
    if not status:
        pytest.skip("needs real-time priority")
    assert status == -signal.SIGXCPU
