import json
import os
import subprocess
import sys

import pytest


@pytest.fixture
def hil(tmp_path):
    def command(*words):
        return subprocess.run(
            [sys.executable, "-m", "hil", *words], cwd=tmp_path, capture_output=True, text=True
        )

    return command


@pytest.mark.parametrize(
    ("options", "status", "verdict"),
    [([], 0, "pass"), (["--controller", "none"], 1, "fail"), (["--duration", "1"], 3, "invalid")],
)
def test_the_exit_status_follows_the_verdict(hil, options, status, verdict):
    done = hil("run", "--clock", "lockstep", "--no-log", "--json", "--set", "road=wet", *options)
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (status, verdict)


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["run", "missing.toml"], "missing.toml"),
        (["run", "replay"], "--inputs"),
        (["run", "--set", "vehicle.mass_kg=-1"], "vehicle.mass_kg"),
        (["run", "--interface", "slcan", "--channel", "no-such-port"], "no-such-port"),
        (["run", "--bus-option", "fd"], "--bus-option fd: write it as KEY=VALUE"),
        (["sweep", "--grid=road=dry", "--grid=road=wet"], "give each key once"),
        (["suite", "breaking"], "Did you mean braking?"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_run(hil, tmp_path, words, named):
    done = hil(*words)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert named in done.stderr
    assert not list(tmp_path.glob("runs/*"))


def test_help_imports_nothing_heavy():
    heavy = "{'numpy', 'numba', 'can', 'pydantic', 'scipy'}"
    code = f"import sys, hil.cli, hil.pytest_plugin; print({heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_json_is_alone_on_stdout_whatever_a_controller_prints(hil, tmp_path):
    (tmp_path / "loud.py").write_text(
        "import os\nos.write(1, b'hello')\ndef step(i, o, p, s): print(end='.')"
    )
    done = hil("suite", "cruise", "gentle-braking", "--controller", "loud.py", "--no-log", "--json")
    assert json.loads(done.stdout)["verdict"] == "pass"
    assert "hello" in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "import os\ndef step(i, o): os._exit(0)",
        "from os import _exit\n_exit(1)",
        pytest.param(
            "from hil.system import C_LIBRARY\ndef step(i, o): C_LIBRARY.quick_exit(0)",
            marks=pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no quick_exit"),
        ),
        "from hil.system import C_LIBRARY\nclass Abs:\n  def __init__(self): C_LIBRARY.exit(0)\n"
        "  def step(self, i, o): pass",
        *[  # as a DLL does that has a C library of its own
            "import ctypes\ndef step(i, o): ctypes.cdll.msvcrt.exit(0)",
            "import ctypes\ndef step(i, o): ctypes.windll.kernel32.ExitProcess(0)",
        ]
        * (sys.platform == "win32"),
        "class Abs:\n  def __init__(self): raise SystemExit\n  def step(self, i, o): pass",
        "import hil.api.rig_core\nhil.api.rig_core.scored = None\ndef step(i, o): pass",  # an internal error
    ],
)
def test_a_run_that_never_reaches_its_verdict_exits_as_invalid(hil, tmp_path, text):
    (tmp_path / "ecu.py").write_text(text)
    done = hil("run", "cruise", "--duration=0.1", "--clock=lockstep", "--no-log", "--controller=ecu.py")
    assert (done.returncode, done.stderr.splitlines()[-1][:4]) == (3, "hil:")


@pytest.mark.parametrize(("speed_kph", "wanted", "status"), [(100, 0, 1), (10, 1, 0)])
def test_a_controllers_exit_handler_cannot_change_the_verdict(hil, tmp_path, speed_kph, wanted, status):
    (tmp_path / "ecu.py").write_text(
        f"import atexit, os\natexit.register(os._exit, {wanted})\ndef step(i, o): pass"  # it has no ABS
    )
    done = hil("run", f"--set=speed_kph={speed_kph}", "--clock=lockstep", "--no-log", "--controller=ecu.py")
    assert done.returncode == status


@pytest.mark.parametrize("words", [["--help"], ["run", "--clock=lockstep", "--no-log"]])
def test_a_closed_pipe_is_no_verdict(tmp_path, words):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([sys.executable, "-m", "hil", *words], cwd=tmp_path, stdout=writing)
    os.close(writing)
    assert done.returncode == 3
