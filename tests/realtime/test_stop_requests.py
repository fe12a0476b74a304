"""Each way in which a user stops a program leaves it the time to park the ECU."""

import signal
import subprocess
import sys

import pytest

from hil.system import STOP_SIGNALS

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows has console events")
PROGRAM = """
import ctypes, signal, time
from hil.realtime.host import stop_requests, terminations_interrupt
from hil.system import leave_the_terminal

def console_event(number):
    "As Windows delivers one, but to this process alone."
    ctypes.windll.kernel32.CreateThread(None, 0, ctypes.windll.kernelbase.CtrlRoutine, number, 0, None)

{before}
with stop_requests() as stops:
    {request}
    for _ in range(200):
        stops or time.sleep(0.01)
time.sleep(0.2)  # parking takes a while
print("parked after", *(stop.name for stop in stops), flush=True)
"""


def said(request, before=""):
    program = PROGRAM.format(request=request, before=before)
    return subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True).stdout.strip()


@pytest.mark.parametrize("stop", STOP_SIGNALS)
def test_a_signal_is_noted(stop):
    before = f"signal.signal({stop:d}, signal.SIG_DFL)"
    assert said(f"signal.raise_signal({stop:d})", before) == f"parked after {stop.name}"


@on_windows
@pytest.mark.parametrize(
    ("event", "name"), [(0, "SIGINT"), (1, "SIGBREAK"), (2, "SIGTERM")], ids=["ctrl-c", "ctrl-break", "close"]
)
def test_a_console_event_is_noted(event, name):
    before = "ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)"  # a new group ignores Ctrl-C
    assert said(f"console_event({event})", before) == f"parked after {name}"


@on_windows
def test_a_child_leaves_the_keyboard_to_its_parent():
    assert said("console_event(0), console_event(1)", "leave_the_terminal()") == "parked after"


def test_between_two_runs_a_termination_ends_a_command_as_ctrl_c_does():
    program = f"""
import signal, hil.cli
@hil.cli.app.command()
def between_runs():
    try:
        signal.raise_signal({signal.SIGTERM:d})
    finally:
        print("parked")
hil.cli.main()
"""
    done = subprocess.run([sys.executable, "-c", program, "between-runs"], capture_output=True, text=True)
    assert (done.stdout, done.returncode > 1) == ("parked\n", True)
