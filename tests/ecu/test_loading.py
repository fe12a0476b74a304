"""Each kind of controller loads, and a file that cannot be one gets a message that says why."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from closed_loop import simulate

import hil
from hil.ecu.c_library import HEADER
from hil.ecu.interface import INPUTS, NO_COMMAND, OUTPUTS, VERSION
from hil.ecu.loading import load_controller
from hil.errors import InputError
from hil.recording.folder import open_record

EXAMPLES = Path(__file__).parents[2] / "examples"


def python_file(folder, text, name="mine.py"):
    (folder / name).write_text(textwrap.dedent(text), encoding="utf-8")
    return folder / name


def library(folder, source, name="mine"):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    (folder / f"{name}.c").write_text(source, encoding="utf-8")
    command = ["cc", "-O1", "-shared", "-fPIC", "-I", HEADER.parent, f"{name}.c", "-o", f"{name}.so", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / f"{name}.so"


def c_step(body):
    return f"""#include <math.h>
        #include <stdlib.h>
        #include "hil_controller.h"
        static int32_t step(const hil_inputs *in, hil_outputs *out, const void *parameters, void *state) {{
            if (in->time_s >= 1) {{ {body} }}
            return 0;
        }}
        HIL_CONTROLLER(step, double, 5, NULL);"""


def test_the_three_examples_are_one_abs(tmp_path):
    sources = [EXAMPLES / "abs_python.py", EXAMPLES / "abs_numba.py"]
    sources.append(library(tmp_path, (EXAMPLES / "abs_library.c").read_text(encoding="utf-8")))
    runs = [simulate(changes={"controller.slip": 0.09}, controller=source) for source in sources]
    assert [run.verdict for run in runs] == ["pass"] * 3
    distances_m = [run.metrics["stopping_distance_m"] for run in runs]
    assert distances_m == pytest.approx([distances_m[0]] * 3, abs=0.05)
    assert simulate(controller=sources[2]).metrics["stopping_distance_m"] != distances_m[2]
    python, numba, c = (load_controller(source).parameters for source in sources)
    assert python == numba == c
    assert list(c) == ["slip", "dump_per_s", "build_bar_per_s"]


def test_the_header_lays_its_structs_out_as_python_does(tmp_path):
    layouts = {"hil_inputs": INPUTS, "hil_outputs": OUTPUTS, "hil_sensors": INPUTS["age_s"]}
    checks = [f"HIL_VERSION == {VERSION}"]
    for struct, dtype in layouts.items():
        end = f"sizeof({struct})" if struct == "hil_sensors" else f"offsetof({struct}, signals)"
        checks.append(f"{end} == {dtype.itemsize}")
        checks += [f"offsetof({struct}, {name}) == {dtype.fields[name][1]}" for name in dtype.names]
    asserts = "".join(f'_Static_assert({check}, "");\n' for check in checks)
    assert library(tmp_path, f'#include "hil_controller.h"\n{asserts}').is_file()
    assert f"({NO_COMMAND:g})".replace("+", "") in HEADER.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("raise ValueError('no table')", "raised ValueError at mine.py, line 4: no table"),
        ("outputs.brake_presure_bar = 1", "raised AttributeError at mine.py, line 4"),
        ("raise SystemExit", "raised SystemExit at mine.py, line 4"),
        ("outputs.brake_pressure_bar[2] = float('nan')", "set brake_pressure_rl to NaN"),
        ("outputs.pump = float('inf')", "set pump to infinity"),
        ("return 7", "returned status 7"),
        ("return [1, 2, 3, 4]", "must set its outputs and return None or a status"),
    ],
)
def test_a_python_controller_that_fails_ends_the_run_with_its_cause(body, cause, tmp_path):
    file = python_file(
        tmp_path, f"\ndef step(inputs, outputs):\n    if inputs.time_s >= 1:\n        {body}\n"
    )
    assert_ends_at_one_second(file, cause, tmp_path)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("outputs.pump = 1 / outputs.abs_active", "raised ZeroDivisionError"),
        ("outputs.brake_pressure_bar[int(inputs.time_s) + 3] = 0", "raised IndexError"),
    ],
)
def test_so_does_a_numba_controller(body, cause, tmp_path):
    source = (
        f"import numba\n@numba.njit\ndef step(inputs, outputs):\n    if inputs.time_s >= 1:\n        {body}"
    )
    assert_ends_at_one_second(python_file(tmp_path, source), cause, tmp_path)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return -3;", "returned status -3"),
        ("out->brake_pressure_bar[0] = NAN;", "set brake_pressure_fl to NaN"),
        ("*(volatile int *)(size_t)out->pump = 1;", "crashed with SIGSEGV"),
        ("abort();", "crashed with SIGABRT"),
        ("__builtin_trap();", "crashed with SIG"),  # which one depends on the processor
        *[
            ("volatile int zero = 0; return (int)in->time_s / zero;", "crashed with SIGFPE"),
            ("volatile char deep[9999]; deep[0] = step(in, out, 0, 0); return deep[0];", "with SIGSEGV"),
        ]
        * (sys.platform == "win32"),  # Arm divides by zero, and only Windows outlives a full stack
    ],
)
def test_so_does_a_c_library_even_if_it_crashes(body, cause, tmp_path):
    file = library(tmp_path, c_step(body))
    for attempt in ("first", "second"):
        assert_ends_at_one_second(file, cause, tmp_path / attempt)


def assert_ends_at_one_second(controller, cause, folder):
    result = hil.run(clock="lockstep", controller=controller, out=folder / "run", log=False)
    assert result.verdict == "invalid"
    assert "at 1.000 s" in result.summary.reasons[0].lower()
    assert cause in result.summary.reasons[0]


def test_a_failed_run_keeps_its_record(tmp_path):
    result = hil.run(clock="lockstep", controller=lambda inputs, _: int(inputs.time_s), out=tmp_path / "run")
    assert result.verdict == "invalid"
    assert result.record["time_s"][-1] == pytest.approx(1, abs=0.01)


def test_an_interrupt_inside_a_controller_stays_an_interrupt(tmp_path):
    def step(inputs, outputs):
        if inputs.time_s == 1:
            signal.raise_signal(signal.SIGINT)

    result = hil.run(clock="lockstep", controller=step, out=tmp_path / "run", log=False)
    assert result.verdict == "invalid"
    assert "interrupt" in result.summary.reasons[0].lower()


STEP = "def step(inputs, outputs): pass"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "define a function step"),
        ("def step(:", "SyntaxError"),
        ("\nimport no_such_module", "ModuleNotFoundError at mine.py, line 2"),
        ("def step(inputs): pass", "wrong arguments"),
        (f"PERIOD_MS = 2.5\n{STEP}", "whole number from 1 to 1000 ms"),
        (f"PARAMETERS = {{'gain': 3}}\n{STEP}", "must be Parameter(default, low, high, meaning)"),
        (f"PARAMETERS = {{'gain': (3, 4, 5)}}\n{STEP}", "gain has default 3 and bounds 4 to 5"),
        (f"STATE = {{'x': 0.0}}\n{STEP}", "STATE must be a dict such as"),
        (f"STATE = {{'x': list}}\n{STEP}", "state must be numbers"),
        ("from hil.ecu import coded\ncoded('mass_kg')", "mass_kg is not part of the variant coding"),
        ("import numba\n@numba.njit\ndef step(i, o): o.pump = i.ax_mps", "Did you mean ax_mps2"),
        ("import numba\n@numba.njit\ndef step(i, o): o.pump = open('x')", "numba cannot compile step"),
    ],
)
def test_a_file_that_is_no_controller_is_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=r"mine\.py") as refusal:
        load_controller(python_file(tmp_path, text))
    assert message in str(refusal.value)


def test_so_are_other_names_and_libraries(tmp_path):
    (tmp_path / "text.so").write_text("not a library")
    old = c_step("").replace(
        "HIL_CONTROLLER(", "\n#undef HIL_VERSION\n#define HIL_VERSION 0\nHIL_CONTROLLER("
    )
    for source, message in [
        ("referense", "not a controller"),
        (tmp_path / "absent.py", "no such file"),
        (tmp_path / "text.so", "Build it as a shared library"),
        (library(tmp_path, "int other;", "other"), "exports no hil_controller"),
        (library(tmp_path, old, "old"), "interface version 0"),
    ]:
        with pytest.raises(InputError, match=message):
            load_controller(source)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"slipp": 0.1}, "Did you mean slip"),
        ({"slip": 0.5}, "from 0.03 to 0.3"),
        ({"slip": np.nan}, "from 0.03 to 0.3"),
        ({"wheel_radius_m": 0}, "no parameter wheel_radius_m"),
    ],
)
def test_overrides_are_checked_by_name_and_bounds(overrides, message):
    with pytest.raises(InputError, match=message):
        load_controller(EXAMPLES / "abs_python.py").check(overrides)


def test_a_file_imports_its_neighbours_and_is_read_again_after_an_edit(tmp_path):
    neighbours = [python_file(tmp_path, "N = 2", name) for name in ("by_name_for_hil.py", "relative.py")]
    text = f"import by_name_for_hil\nfrom .relative import N\nPERIOD_MS = N\n{STEP}"
    file = python_file(tmp_path, text)
    assert load_controller(file) is load_controller(str(file))
    assert load_controller(file).files == (file, *neighbours)
    python_file(tmp_path, "N = 30", "relative.py")
    os.utime(neighbours[1], (0, 0))
    assert load_controller(file).period_ticks == 30


def test_an_error_in_missing_signals_is_bad_input(tmp_path):
    file = python_file(tmp_path, "def step(i, o): pass\ndef missing_signals(coding): return coding['yaw']")
    with pytest.raises(InputError, match=r"missing_signals raised KeyError at mine\.py, line 2"):
        simulate(controller=file)


def test_a_library_that_exits_with_0_is_no_pass(tmp_path):
    options = ["--clock", "lockstep", "--controller", library(tmp_path, c_step("exit(0);")), "--out", "run"]
    done = subprocess.run([sys.executable, "-m", "hil", "run", *options], cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"called exit()" in done.stderr) == (3, True)
    assert open_record(tmp_path / "run").rows == 1000


def last_estimates(controller):
    """Of three runs, in each of which the controller steps 221 times before its last status frame."""
    runs = (simulate("cruise", {"duration_s": 1.105}, controller=controller) for _ in range(3))
    return [run.record["command_speed_estimate_mps"][-1] for run in runs]


def test_a_librarys_static_variables_start_as_from_power_on(tmp_path):
    body = "static int zeroed, given = 50; out->speed_estimate_mps = ++zeroed + given++;"
    assert last_estimates(library(tmp_path, c_step(body))) == pytest.approx([21 + 70] * 3)


def test_a_library_that_is_rebuilt_between_two_runs_is_refused(tmp_path):
    simulate(controller=(controller := load_controller(file := library(tmp_path, c_step("")))))
    os.utime(file, (0, 0))
    with pytest.raises(InputError, match="rebuilt"):
        simulate(controller=controller)


def test_a_library_that_cannot_be_unloaded_is_pointed_out(tmp_path, caplog):
    held = ctypes.CDLL(str(file := library(tmp_path, c_step(""))))
    last_estimates(file)
    assert held and caplog.text.count("static variables carry over") == 1


@pytest.mark.parametrize(
    "source",
    [
        "import itertools\nticks = itertools.count()",
        "from beside_for_hil import ticks",
        "from .beside_for_hil import ticks",
        "from package_for_hil.inner import ticks",
    ],
)
def test_so_do_the_globals_of_a_file_and_its_neighbours(source, tmp_path):
    (tmp_path / "package_for_hil").mkdir()
    for name in ("beside_for_hil.py", "package_for_hil/inner.py"):
        python_file(tmp_path, "import itertools\nticks = itertools.count()", name)
    file = python_file(tmp_path, f"{source}\ndef step(i, o): o.speed_estimate_mps = next(ticks)")
    assert last_estimates(file) == pytest.approx([220] * 3)


def test_a_numba_helper_is_not_compiled_for_each_run(tmp_path):
    text = """
        import numba
        helper = numba.njit(lambda: 0)
        def step(inputs, outputs):
            if inputs.time_s == 0:
                helper.found = len(helper.signatures)
            outputs.speed_estimate_mps = helper() + helper.found
    """
    assert last_estimates(python_file(tmp_path, text)) == [0, 1, 1]


def test_a_module_in_a_subfolder_starts_afresh(tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "kept_count.py").write_text("starts = []")
    monkeypatch.syspath_prepend(tmp_path / "lib")
    (tmp_path / "mine.py").write_text(
        "import kept_count\nkept_count.starts.append(1)\n"
        "def step(inputs, outputs): outputs.speed_estimate_mps = len(kept_count.starts)"
    )
    with hil.Rig(clock="lockstep", controller=tmp_path / "mine.py") as rig:
        runs = [rig.run("cruise", duration=0.1, out=tmp_path / name) for name in "abc"]
    assert [run.record["command_speed_estimate_mps"][-1] for run in runs] == [1, 1, 1]
