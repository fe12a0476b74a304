"""FMUs as controllers. abs_fmu.c is also a plain library, so a run of the same code is the yardstick."""

import csv
import ctypes
import functools
import gc
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import fmpy
import numpy as np
import pytest
from fmu_samples import (
    ARRAYS,
    BRAKES,
    CLOCK,
    ECHO,
    FAILURE,
    IN,
    KPA,
    KPH,
    PEDAL,
    PLAIN,
    RPM,
    WHEELS,
    G,
    compile_library,
    parameter,
    read,
    write,
    write_fmu,
)

import hil
from hil.ecu.loading import load_controller
from hil.scenarios.build import Builder
from hil.scenarios.source import load_source

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

CHANNELS = ["speed_mps", "brake_pressure_rl_bar", "command_abs_active", "command_speed_estimate_mps"]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return functools.cache(functools.partial(compile_library, tmp_path_factory.mktemp("built")))


@pytest.fixture
def make_fmu(build, tmp_path):
    def make_fmu(ports=PLAIN, version=2, binary=None, **options):
        return write_fmu(
            tmp_path / "abs.fmu", binary or build(version).read_bytes(), ports, version, **options
        )

    return make_fmu


def wire(controller, /, **changes):
    scenario = load_source("abs-stop").changed(changes).scenario
    return hil.Rig(clock="lockstep", controller=controller).builder().build(scenario)


def run(setup):
    return Builder().run_in_memory(setup, CHANNELS)


def stop(controller, /, **changes):
    return run(wire(controller, **changes))


def assert_same(record, expected):
    assert expected["command_abs_active"].any()
    for channel in CHANNELS:
        np.testing.assert_allclose(record[channel], expected[channel], atol=1e-9, err_msg=channel)


@pytest.mark.parametrize(
    ("version", "ports"),
    [
        (2, PLAIN),
        (3, PLAIN),
        (3, ARRAYS),
        (2, [*PEDAL, *BRAKES, *(read(f"WheelSpeed[{n + 1}]", n, unit="rad/s") for n in range(4))]),
        (2, [*PEDAL, *BRAKES, *(read(f"wheel_speed[{n}]", n) for n in range(4))]),
        (
            2,
            [*PEDAL, *BRAKES, *(read(f"Bus.WHEEL_SPEED[1,{n + 1}]", KPH + n, unit="km/h") for n in range(4))],
        ),
        (
            2,
            [
                read("Sensors.MasterPressure", KPA + IN["master_pressure_bar"], unit="kPa"),
                read("ax", G + IN["ax_mps2"], unit="g"),
                *(read(f"WheelSpeed.{wheel}", RPM + n, unit="rpm") for n, wheel in enumerate(WHEELS)),
                *(
                    write(f"BrakePressure{wheel}", KPA + 100 + n, unit="kPa")
                    for n, wheel in enumerate(WHEELS)
                ),
            ],
        ),
    ],
    ids=["fmi2", "fmi3", "arrays", "from one", "from zero", "tread speed", "other units"],
)
def test_it_drives_as_the_same_code_in_a_library(make_fmu, build, version, ports):
    assert_same(stop(make_fmu(ports, version)), stop(build(2)))


@pytest.mark.parametrize("version", [2, 3])
def test_bounded_parameters_are_the_controllers(make_fmu, build, version):
    fmu = make_fmu(version=version)
    parameters = load_controller(fmu).parameters
    assert set(parameters) == {"abs_slip", "build_bar_per_s", "failure", "step"}
    assert parameters["abs_slip"][:3] == (0.1, 0.03, 0.3)
    record = stop(fmu, vehicle="van", controller={"abs_slip": 0.2, "build_bar_per_s": 299.8})
    assert_same(record, stop(build(2), vehicle="van", controller={"slip": 0.2, "build_bar_per_s": 300}))


def test_a_sweep_varies_them_and_leaves_no_files(make_fmu, build, tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    fmu, slips = make_fmu(), [0.08, 0.15]
    load_controller(fmu)
    monkeypatch.setenv("TMPDIR", str(temporary))  # for the workers
    found = hil.sweep(controller=fmu, grid={"controller.abs_slip": slips}, jobs=1, out=tmp_path / "sweep")
    rows = csv.DictReader((found.folder / "results.csv").read_text(encoding="utf-8-sig").splitlines())
    for row, slip in zip(rows, slips, strict=True):
        options = {"clock": "lockstep", "log": False, "out": tmp_path / str(slip)}
        expected = hil.run(controller=build(2), parameters={"slip": slip}, **options).metrics
        assert float(row["stopping_distance_m"]) == pytest.approx(expected["stopping_distance_m"], rel=1e-5)
    assert not list(temporary.iterdir())


def test_an_array_parameter_gives_one_for_each_element(make_fmu, build):
    fmu = make_fmu([*ARRAYS, parameter("gain", 201, size=2, start="10 150", min=1, max=500)], version=3)
    record = stop(fmu, controller={"gain_1": 20})
    assert_same(record, stop(build(2), controller={"dump_per_s": 20}))


@pytest.mark.parametrize(
    ("kind", "expected"), [("Float32", 160), ("Int16", 160), ("UInt8", 160), ("Boolean", 1)]
)
def test_small_types_carry_their_values(make_fmu, kind, expected):
    echo = [read("master_pressure", ECHO, kind), write("speed_estimate", ECHO, kind)]
    setup = wire(make_fmu(echo, version=3), duration_s=1)
    run(setup)
    assert setup.node.commands.speed_estimate_mps == pytest.approx(expected)


@pytest.mark.parametrize(("kind", "low"), [("Int16", -7), ("UInt8", 0)])
def test_integers_keep_their_sign_or_saturate(make_fmu, kind, low):
    setup = wire(make_fmu([read("ax", ECHO, kind), write("speed_estimate", ECHO, kind)], 3), duration_s=2)
    run(setup)
    assert setup.node.sensors.ax_mps2 < -2
    assert setup.node.commands.speed_estimate_mps == (round(setup.node.sensors.ax_mps2) if low else 0)


@pytest.mark.parametrize(("step_s", "period_ms"), [(None, 5), (0.01, 10), (0.001, 1), (0.00025, 1)])
def test_it_steps_at_its_own_size(make_fmu, step_s, period_ms):
    fmu = make_fmu([*PLAIN, write("speed_estimate", CLOCK)], step_s=step_s)
    assert load_controller(fmu).period_ticks == period_ms
    record = stop(fmu, duration_s=2, controller={"step": step_s or 0.005})
    assert record["command_speed_estimate_mps"][-1] == pytest.approx(2, abs=0.03)


@pytest.mark.parametrize("version", [2, 3])
def test_each_run_has_an_instance_of_its_own_and_frees_it(make_fmu, tmp_path, monkeypatch, version):
    monkeypatch.setenv("FMU_EVENTS", str(events := tmp_path / "events"))
    fmu = make_fmu(version=version)
    gc.collect()
    events.write_text("")
    alone = stop(fmu)
    assert events.read_text().split() == ["instantiate", "terminate", "free"]
    for setup in [wire(fmu), wire(fmu)]:  # alive together, though its state is in globals
        assert_same(run(setup), alone)
    del setup
    assert events.read_text().split().count("free") == 3


@pytest.mark.parametrize(
    ("version", "failure", "cause"),
    [
        (2, 1, "returned Error in doStep: integrator 3 overflowed at 1.0 s"),
        (3, 1, "returned Error in doStep: integrator 3 overflowed at 1.0 s"),
        (3, 3, "asked to end the simulation"),
        (2, 5, "returned Fatal in doStep"),
    ],
)
def test_a_failing_step_ends_the_run_with_its_cause(make_fmu, tmp_path, version, failure, cause):
    if version == 2 and sys.platform == "darwin":
        cause = cause.partition(":")[0]
    options = {"controller": make_fmu(version=version), "clock": "lockstep", "log": False}
    result = hil.run(parameters={"failure": failure}, out=tmp_path / "failed", **options)
    assert result.verdict == "invalid"
    assert f"at 1.000 s, controller abs.fmu {cause}".lower() in result.summary.reasons[0].lower()
    assert hil.run(out=tmp_path / "next", **options).verdict != "invalid"


def test_the_command_survives_a_crash_and_leaves_no_files(make_fmu, tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    command = [
        sys.executable,
        "-m",
        "hil",
        "run",
        "--clock",
        "lockstep",
        "--json",
        "--no-log",
        "--controller",
    ]
    done = subprocess.run(
        [*command, make_fmu(), "--set", "controller.failure=2"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.startswith("{")
    assert "crashed with SIGSEGV" in done.stdout
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"platform": "win32"}, "no binary for this machine .* has one for win32"),
        ({"binary": b"another processor's"}, "its binary does not load"),
        ({"interface": "ModelExchange"}, "model exchange only"),
        ({"step_s": 0.0025}, "step size, 0.0025 s"),
        ({"step_s": "nan"}, "step size"),
        ({"ports": [*PLAIN, read("yaw_rat", 12)]}, "no signal for input yaw_rat.* Did you mean yaw_rate"),
        ({"ports": [*PLAIN, read("slip_fl", 12)]}, "no signal for input slip_fl"),
        ({"ports": [*PLAIN, read("yaw_rate", 12, unit="bar")]}, 'yaw_rate is in "bar".* deg/s'),
        ({"ports": [*PLAIN, read("yaw_rate_radps", 12, unit="deg/s")]}, "named for rad/s"),
        ({"ports": [*PLAIN, read("WheelSpeed[1]", 12)]}, "both stand for wheel_speed"),
        ({"ports": [*BRAKES, read("wheel_speed", 0)]}, "wrong size.* four numbers"),
        ({"ports": [*BRAKES, read("wheel_speed[5]", 0)]}, "wrong size"),
        ({"ports": [*BRAKES, read("ignition", 0, "String")]}, "is a String"),
        ({"ports": [*PLAIN, read("wheel_pressure", 8, size=4)], "version": 3}, "this map does not send"),
        ({"ports": [write("inlet_valve_fl", 112)]}, "Choose another brake_mode"),
        ({"ports": [*PLAIN, parameter("k", 201, start=9, min=0, max=1)]}, "parameter k has default 9"),
        (
            {"ports": [*PLAIN, parameter("failure", FAILURE, start=4, min=0, max=5)]},
            "does not start.* overflowed",
        ),
    ],
)
def test_an_unfit_fmu_is_refused(make_fmu, options, message):
    here = Path.cwd()
    with pytest.raises(hil.InputError, match=f"abs.fmu.*{message}"):
        wire(make_fmu(**options))
    assert Path.cwd() == here


def test_outputs_of_its_own_are_named(make_fmu, caplog):
    load_controller(make_fmu([*PLAIN, write("debug_phase", CLOCK)]))
    assert "debug_phase" in caplog.text


def test_a_damaged_archive_is_refused(make_fmu, tmp_path):
    whole = make_fmu().read_bytes()
    with zipfile.ZipFile(tmp_path / "xml.fmu", "w") as archive:
        archive.writestr("modelDescription.xml", "<fmiModelDescription")
    zipfile.ZipFile(tmp_path / "empty.fmu", "w").close()
    (tmp_path / "cut.fmu").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "flipped.fmu").write_bytes(whole.replace(b"fmi2DoStep", b"fmi2DoStop"))
    for name in ("xml", "empty", "cut", "flipped"):
        with pytest.raises(hil.InputError, match=f"{name}.fmu: it cannot be read as an FMU"):
            load_controller(tmp_path / f"{name}.fmu")


def test_an_oversized_archive_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "large.fmu", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("modelDescription.xml", bytes(50_000_001))
    with pytest.raises(hil.InputError, match="too large"):
        load_controller(tmp_path / "large.fmu")


def test_a_missing_extra_is_named(make_fmu, monkeypatch):
    fmu = make_fmu()
    monkeypatch.setitem(sys.modules, "fmpy", None)
    with pytest.raises(hil.InputError, match=r"hil\[fmi\]"):
        load_controller(fmu)


PYTHON_FMU = """
from pythonfmu import Fmi2Causality, Fmi2Slave, Real

class Limiter(Fmi2Slave):
    def __init__(self, **options):
        super().__init__(**options)
        for name in ("master_pressure", "wheel_speed_fl", "brake_pressure_rl"):
            setattr(self, name, 0.0)
            causality = Fmi2Causality.output if name.startswith("brake") else Fmi2Causality.input
            self.register_variable(Real(name, causality=causality))

    def do_step(self, time_s, step_s):
        self.brake_pressure_rl = min(self.master_pressure, self.wheel_speed_fl + 5)
        return True
"""


def test_a_pythonfmu_drives_as_the_same_law_in_python(tmp_path):
    pythonfmu = pytest.importorskip("pythonfmu")
    wrapper = Path(pythonfmu.__file__).with_name("resources") / "binaries" / fmpy.platform
    try:
        ctypes.CDLL(str(wrapper / f"libpythonfmu-export{fmpy.sharedLibraryExtension}"))
    except OSError:
        pytest.skip(f"PythonFMU's wrapper is not built for {fmpy.platform_tuple}")
    (script := tmp_path / "limiter.py").write_text(PYTHON_FMU)
    fmu = pythonfmu.FmuBuilder.build_FMU(script, dest=tmp_path, needsExecutionTool=False)

    def step(inputs, outputs):
        outputs.brake_pressure_bar[2] = min(inputs.master_pressure_bar, inputs.wheel_speed_radps[0] + 5)

    expected = stop(step)["brake_pressure_rl_bar"]
    for _ in range(2):
        np.testing.assert_array_equal(stop(fmu)["brake_pressure_rl_bar"], expected)
    assert 10 < expected.max() < 100
