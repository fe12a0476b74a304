"""The controllers that users copy: the starter's, and the C ECU's control law."""

import subprocess
from pathlib import Path

import pytest
from c_ecu import needs_cc
from closed_loop import simulate

ROOT = Path(__file__).parents[2]
C_LAW = """
#include "abs.c"
#include "hil_controller.h"

static int32_t step(const hil_inputs *inputs, hil_outputs *outputs, const void *values, void *memory) {
    abs_state *state = memory;
    abs_inputs sensed = {.ax_mps2 = inputs->ax_mps2, .master_pressure_bar = inputs->master_pressure_bar};
    for (int wheel = 0; wheel < WHEELS; wheel++)
        sensed.wheel_speed_mps[wheel] = 0.31 * inputs->wheel_speed_radps[wheel];
    abs_step(state, &sensed, inputs->dt_s);
    for (int wheel = 0; wheel < WHEELS; wheel++)
        outputs->brake_pressure_bar[wheel] = fmin(inputs->master_pressure_bar, state->limit_bar[wheel]);
    outputs->warning_lamp = state->failed;
    return 0;
}

static const hil_parameter declared[] = {{0}};
HIL_CONTROLLER(step, abs_state, 5, declared);
"""


def compiled(source, folder):
    includes = [f"-I{ROOT / place}" for place in ("hil/ecu", "controllers/c_ecu")]
    command = ["cc", "-O2", "-shared", "-fPIC", *includes, "-xc", "-", "-o", folder / "example.so", "-lm"]
    subprocess.run(command, input=source, text=True, check=True)
    return folder / "example.so"


@pytest.fixture(
    scope="module", params=["python", *(pytest.param(name, marks=needs_cc) for name in ("library", "c_ecu"))]
)
def example(request, tmp_path_factory):
    if request.param == "python":
        return ROOT / "examples/abs_python.py"
    source = C_LAW if request.param == "c_ecu" else (ROOT / "examples/abs_library.c").read_text("utf-8")
    return compiled(source, tmp_path_factory.mktemp(request.param))


def test_it_brakes_in_reverse_without_a_lock(example):
    run = simulate(changes={"speed_kph": -50, "road": "snow"}, controller=example)
    assert run.metrics["longest_lock_s"] < 0.1
    assert run.metrics["braking_efficiency"] > 0.75
    assert not run.record["command_warning_lamp"][100:].any()


@pytest.mark.parametrize("kind", ["silent", "reversed"])
def test_a_lost_wheel_speed_lights_the_lamp_and_leaves_the_brakes(example, kind):
    faults = [{"kind": kind, "target": "wheel_speed_rl", "at_s": 1, "for_s": 1.5}]
    record = simulate(changes={"road": "wet", "faults": faults}, controller=example).record
    late = record["time_s"] > 2.4
    assert record["command_warning_lamp"][late].all()
    assert record["brake_pressure_rl_bar"][late].min() > 150
