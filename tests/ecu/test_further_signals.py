"""Each kind of controller reads Cabin.Voltage, answers on EcuState.Echo, and shows its state."""

import shutil
import subprocess

import e2e
import numpy as np
import pytest
from cabin import on_the_wire, write_car
from fmu_samples import CLOCK, ECHO, PLAIN, compile_library, read, write, write_fmu

import hil
from hil.ecu.c_library import HEADER

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

DECLARED = """
import numba
from hil.ecu import PER_WHEEL

READS = {"gear": "Cabin.Gear", "voltage": "Cabin.Voltage"}
WRITES = {"mode": "EcuState.Mode", "echo": "EcuState.Echo"}
"""
FUNCTION = """
STATE = {"odd": bool, "steps": "i2", "age_s": "f4", "limit_bar": PER_WHEEL}
MEASUREMENTS = {"steps": "", "age_s": "s", "limit_bar": "bar"}

DECORATOR
def step(inputs, outputs, parameters, state):
    outputs.echo = inputs.voltage
    state.steps -= 1
    state.age_s, state.limit_bar[2] = inputs.age_s.voltage, inputs.gear
"""
CLASS = """
MEASUREMENTS = {"steps": "", "age_s": "s", "limit_rl_bar": "bar"}

class Ecu:
    steps = 0

    def step(self, inputs, outputs):
        outputs.echo = inputs.voltage
        self.steps -= 1
        self.age_s, self.limit_rl_bar = inputs.age_s.voltage, inputs.gear
"""
LIBRARY = """
#include "hil_controller.h"
typedef struct { char odd; int16_t steps; float age_s; double limit_bar[4]; } State;
static const char *const reads[] = {"Cabin.Gear", "Cabin.Voltage", NULL};
static const char *const writes[] = {"EcuState.Mode", "EcuState.Echo", NULL};
static const hil_measurement measurements[] = {
    HIL_MEASUREMENT("steps", "", State, steps), HIL_MEASUREMENT("age_s", "s", State, age_s),
    HIL_MEASUREMENT("limit_rl_bar", "bar", State, limit_bar[2]), {0}};

static int32_t step(const hil_inputs *inputs, hil_outputs *outputs, const void *values, void *memory) {
    State *state = (State *)memory;
    outputs->signals[1] = inputs->signals[1].value;
    state->steps -= 1;
    state->age_s = (float)inputs->signals[1].age_s, state->limit_bar[2] = inputs->signals[0].value;
    return 0;
}
HIL_CONTROLLER(step, State, 5, NULL);
HIL_SIGNALS(reads, writes, measurements);
"""
RAMP = {"stimuli.Cabin.Voltage": [[0.1, 14], [0.4, 8]], "duration_s": 0.5, "criteria": []}


def python(folder, text):
    (folder / "mine.py").write_text(text)
    return folder / "mine.py"


def library(folder):
    command = ["cc", "-shared", "-fPIC", f"-I{HEADER.parent}", "-x", "c", "-", "-o", folder / "mine.so"]
    subprocess.run(command, input=LIBRARY, text=True, check=True)
    return folder / "mine.so"


def run(folder, controller, **changes):
    return hil.run(
        "cruise",
        clock="lockstep",
        controller=controller,
        map=write_car(folder),
        set=RAMP | changes,
        out=folder / "run",
    )


def assert_echoed(result, folder):
    frames, voltage = on_the_wire(result, folder / "car.toml", "EcuState"), result.record["Cabin.Voltage"]
    assert len(frames) == 50 and all(e2e.p01.e2e_p01_check(bytearray(data), 769) for *_, data in frames[:5])
    for row, signals, _ in frames[1:]:
        assert min(abs(voltage[row - 5 : row + 1] - signals["Echo"])) < 1e-9
        assert signals["Mode"] == "Idle"  # its start value, as nothing sets it
    assert result.record["EcuState.Echo"][-1] == 8


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(
            lambda folder: python(folder, DECLARED + FUNCTION.replace("DECORATOR", "")), id="function"
        ),
        pytest.param(
            lambda folder: python(folder, DECLARED + FUNCTION.replace("DECORATOR", "@numba.njit")), id="numba"
        ),
        pytest.param(lambda folder: python(folder, DECLARED + CLASS), id="class"),
        pytest.param(library, id="c", marks=needs_cc),
    ],
)
def test_it_reads_writes_and_is_measured(tmp_path, make):
    result = run(tmp_path, make(tmp_path), expectations=[{"always": "controller.steps < 0"}])
    assert result.verdict == "pass"
    assert_echoed(result, tmp_path)
    record = result.record
    np.testing.assert_array_equal(record["controller.steps"], -1 - (1 + np.arange(record.rows)) // 5)
    assert set(record["controller.limit_rl_bar"][5:]) == {3}
    assert record["controller.age_s"][0] == 0 and 0.014 < record["controller.age_s"][5:].max() < 0.02
    assert "controller.limit_rl_bar" in result.report.read_text("utf-8")


@needs_cc
@pytest.mark.parametrize("version", [2, 3])
def test_an_fmus_ports_name_the_signals(tmp_path, version):
    ports = [
        *PLAIN,
        read("In.Cabin.Voltage", ECHO, unit="V"),
        write("EcuState.Echo", ECHO),
        write("debug.clock", CLOCK, unit="s"),
        write("Cabin.intent", CLOCK),  # named like a message, but no signal of it
    ]
    binary = compile_library(tmp_path, version).read_bytes()
    result = run(tmp_path, write_fmu(tmp_path / "mine.fmu", binary, ports, version))
    assert_echoed(result, tmp_path)
    assert result.record["controller.debug_clock"][-1] == pytest.approx(0.5, abs=0.011)
    ports[-4] = read("Cabin.Voltage", ECHO, unit="mV")
    with pytest.raises(hil.InputError, match='Voltage is in "mV"'):
        run(tmp_path, write_fmu(tmp_path / "other.fmu", binary, ports, version))


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        (
            'READS = {"v": "Cabin.Volts"}',
            "the controller reads: .* no signal Cabin.Volts. Did you mean Cabin.Voltage",
        ),
        ('READS = {"v": "EcuState.Echo"}', "the bench does not send EcuState.Echo"),
        ('READS = {"ignition": "Cabin.Gear"}', "READS has ignition, which is taken"),
        ('READS = ["Cabin.Gear"]', "READS must be a dict"),
        ('WRITES = {"g": "Cabin.Gear"}', "Cabin.Gear is sent by the bench"),
        ('WRITES = {"on": "EcuStatus.EscActive"}', "which carries esc_active"),
        ('WRITES = {"c": "EcuState.Counter"}', "is a counter"),
        ('WRITES = {"a": "EcuState.Mode", "b": "ecustate.mode"}', "twice"),
        ('MEASUREMENTS = {"grip": ""}', "grip, which is not a field of STATE"),
        ('STATE = {"log": (float, 9)}\nMEASUREMENTS = {"log": ""}', "must be one number"),
    ],
)
def test_a_wrong_declaration_is_refused(tmp_path, declared, message):
    with pytest.raises(hil.InputError, match=message):
        run(tmp_path, python(tmp_path, f"{declared}\ndef step(inputs, outputs): pass"))


@pytest.mark.parametrize(
    ("body", "changes", "reason"),
    [
        ("outputs.echo = float('nan')", {}, "set EcuState.Echo to NaN"),
        (
            "pass",
            {"expectations": [{"always": "Ins.Speed == 0"}]},
            "Ins.Speed, which controller mine.py does not write",
        ),
        (
            "pass",
            {"expectations": [{"always": "EcuState.Mode == 1"}]},
            "EcuState.Mode, which controller mine.py does not write",
        ),
        (
            "pass",
            {
                "expectations": [{"always": "EcuState.Echo == 0"}],
                "faults": [{"kind": "wrong_checksum", "target": "EcuState", "at_s": 0.1}],
            },
            "had no value at 0.100 s: the fault wrong_checksum",
        ),
        (
            "outputs.echo = inputs.time_s > 0.2",
            {
                "expectations": [{"then": "EcuState.Echo == 1", "within_s": 0.2}],
                "faults": [{"kind": "dropped", "target": "EcuState.Echo", "at_s": 0.1}],
            },
            "hid what the ECU sent",
        ),
    ],
)
def test_a_signal_that_the_controller_did_not_give_proves_nothing(tmp_path, body, changes, reason):
    controller = python(tmp_path, f'WRITES = {{"echo": "EcuState.Echo"}}\ndef step(inputs, outputs): {body}')
    result = run(tmp_path, controller, **changes)
    assert result.verdict == "invalid" and reason in result.summary.reasons[0]


def test_what_a_controller_reads_comes_before_its_first_step(tmp_path):
    declared = 'READS = {"volts": "Cabin.Voltage"}\nWRITES = {"echo": "EcuState.Echo"}'
    controller = python(tmp_path, f"{declared}\ndef step(inputs, outputs): outputs.echo = inputs.volts")
    result = run(tmp_path, controller, expectations=[{"always": "EcuState.Echo >= 8"}])
    assert result.verdict == "pass" and result.record["ecustate.echo"][-1] == 8
