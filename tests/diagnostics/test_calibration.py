"""Whole runs, sweeps and tunings with an A2L file."""

import csv
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import c_ecu
import numpy as np
import pytest
from bus_nodes import PATIENT, virtual_bus
from hil.controllers.c_ecu import build_ecu
from xcp_ecu import Ecu, on_bus

import hil
from hil.api.rig import Rig

pytest.importorskip("pyxcp")
pytestmark = c_ecu.needs_cc

SLOW = {"speed_kph": 50}
PLAIN = {"vehicle": {"gear": 0, "suspension": False, "hydraulics": "simple"}, "grip_variation": 0}
POOR = {"target_slip_front": 0.28, "foresight_s": 0.02, "learning_s": 1.2}


@pytest.fixture
def firmware(tmp_path_factory):
    library = c_ecu.library(tmp_path_factory)
    return {"controller": library, "a2l": library.with_suffix(".a2l"), "clock": "lockstep"}


def rows(result):
    return list(csv.DictReader(result.table.read_text().splitlines()))


def test_a_calibration_acts_as_the_same_edit_of_the_source_does(firmware):
    folder = shutil.copytree(firmware["a2l"].parents[1], Path("edited"))
    source = folder / "abs.c"
    source.write_text(source.read_text().replace(".target_slip_front = 0.11f", ".target_slip_front = 0.28f"))
    edited = {**firmware, "controller": build_ecu(folder).with_suffix(".so")}
    with pytest.raises(hil.InputError, match="does not match the firmware: its EPK"):
        hil.run(**edited, parameters=POOR)

    edited["a2l"] = folder / "build/ecu.a2l"
    calibrated, built, usual = (
        hil.run(**rig, parameters=values, log=False).metrics["stopping_distance_m"]
        for rig, values in (
            (firmware, {"target_slip_front": 0.28}),
            (edited, {"target_slip_rear": 0.07}),  # as it is, for an equally long lead-in
            (firmware, {"target_slip_rear": 0.07}),
        )
    )
    assert calibrated == built > 1.05 * usual


def test_firmware_that_overwrites_its_calibration_proves_nothing(firmware):
    folder = shutil.copytree(firmware["a2l"].parents[1], Path("drifts"))
    source = folder / "abs.c"
    overwrite = "if (state->active) abs_tuning.target_slip_front = 0.11f;\n    state->active = false;"
    source.write_text(source.read_text().replace("state->active = false;", overwrite))
    library = build_ecu(folder).with_suffix(".so")
    rig = {**firmware, "controller": library, "a2l": library.with_suffix(".a2l")}
    result = hil.run(**rig, parameters={"target_slip_front": 0.28}, set=SLOW, log=False)
    assert (result.verdict, "lost target_slip_front" in result.summary.reasons[0]) == ("invalid", True)


def test_a_value_that_reads_outside_its_limits_is_not_written(firmware):
    text = firmware["a2l"].read_text()
    Path("swapped.a2l").write_text(text.replace("BYTE_ORDER MSB_LAST", "BYTE_ORDER MSB_FIRST"))
    with pytest.raises(hil.InputError, match=r"target_slip_front reads .* outside"):
        hil.run(**{**firmware, "a2l": "swapped.a2l"}, parameters={"target_slip_front": 0.09})


def test_a_log_with_xcp_frames_is_played_without_them(firmware):
    first = hil.run(**firmware, set={**SLOW, "record": ["controller.grip_bar_*"]})
    assert hil.run("replay", inputs=first.folder / "can.blf", **firmware).metrics["compared_s"] > 1


def test_measurements_are_channels_and_load_the_bus(firmware):
    changes = {
        **SLOW,
        "record": ["controller.limit_bar_*", "EcuStatus.*"],
        "metrics": ["max.controller.speed_mps"],
    }
    with hil.Rig(**firmware) as rig:
        result, plain = rig.run(set=changes), rig.run(set=SLOW, log=False)
    record = result.record
    assert result.verdict == "pass"
    assert result.metrics["max.controller.speed_mps"] == pytest.approx(50 / 3.6, rel=0.02)
    assert np.abs(record["controller.speed_mps"] - record["EcuStatus.SpeedEstimate"]).max() < 0.3
    assert record["controller.limit_bar_rr"][0] == 250 > record["controller.limit_bar_rr"].min()
    five_frames_in_5_ms = 100 * 1000 * 135 / 500_000
    assert result.summary.bus.load_percent - plain.summary.bus.load_percent == pytest.approx(
        five_frames_in_5_ms
    )
    assert not {"short", "unknown_page"} & result.summary.bus.counters.keys()


def test_a_script_reads_a_measurement_and_a_reset_makes_its_run_invalid(firmware):
    with (
        hil.Rig(**firmware) as rig,
        rig.start("cruise", duration=1, set={"record": ["controller.speed_mps"]}) as run,
    ):
        run.wait(0.1)
        assert run.get("controller.speed_mps") == pytest.approx(run.get("speed_mps"), rel=0.02)
        run.uds().ecu_reset(1)
    assert run.result.verdict == "invalid"
    assert "The ECU lost" in run.result.summary.reasons[0]


def test_bad_input_is_refused_before_any_run(firmware):
    Path("clash.a2l").write_text(firmware["a2l"].read_text().replace("0x7F1", "0xA0"))
    for cause, work in {
        "CAN_ID_SLAVE, 0xa0, is the id of WheelSpeeds": lambda: hil.run(**firmware | {"a2l": "clash.a2l"}),
        "needs an ECU that speaks XCP": lambda: hil.run(**firmware | {"controller": "reference"}),
        "Did you mean speed_mps": lambda: hil.run(**firmware, set={"record": ["controller.sped_mps"]}),
        "allows 0.1 to 1.5, and not 2": lambda: hil.sweep(
            **firmware, grid={"controller.learning_s": "0.5,1,2,0.7"}
        ),
        "allows 0.1 to 1.5, and not 0": lambda: hil.tune(**firmware, vary={"learning_s": (0, 1)}),
        "--runs 20: give": lambda: hil.tune(**firmware, runs=20),
        "one run at a time": lambda: hil.sweep(**firmware, jobs=2),
    }.items():
        with pytest.raises(hil.InputError, match=cause):
            work()
    assert not Path("runs").exists()


def test_a_short_search_recovers_and_resumes_where_it_was_interrupted(firmware, monkeypatch):
    options = {"vary": list(POOR), "parameters": POOR, "runs": 50, "out": "tuned", **firmware}
    options["set"] = SLOW | PLAIN
    calls, run_source = [], Rig.run_source

    def counted(*arguments, **keywords):
        calls.append(1)
        if len(calls) == 20:
            raise KeyboardInterrupt
        return run_source(*arguments, **keywords)

    monkeypatch.setattr(Rig, "run_source", counted)
    with pytest.raises(KeyboardInterrupt):
        hil.tune("abs-stop", **options)
    tuning = hil.tune("abs-stop", **options)
    assert (tuning.gained, tuning.verdict, tuning.metrics["runs"], len(calls)) == (True, "pass", 50, 51)
    tuned, usual = (
        hil.run(**firmware, parameters=values, set=SLOW, log=False).metrics["stopping_distance_m"]
        for values in (tuning.parameter_file, None)
    )
    assert tuned < 1.03 * usual


def test_a_row_repeats_exactly(firmware):
    sweep = hil.sweep("abs-stop", grid={"controller.foresight_s": [0.02, 0.1]}, set=SLOW, **firmware)
    first, second = (float(row["stopping_distance_m"]) for row in rows(sweep))
    assert hil.rerun(sweep.folder, 2, **firmware).metrics["stopping_distance_m"] == second != first


@pytest.mark.realtime
def test_another_kind_of_ecu_is_calibrated_measured_and_restored(a2l_with):
    changes = {"controller.Abs_limit_0": 12.3, "record": ["controller.*"]}
    with on_bus(ecu := Ecu(), bus := virtual_bus() | {"controller": "external"}):
        record = hil.run("cruise", duration=0.3, a2l=a2l_with().path, set=changes, **bus).record
    expected = {
        "controller.heat": -9.5,
        "controller.phase": 5,
        "controller.speed": 12.5,
        "controller.limit": 12.3,
    }
    for name, value in (expected | {"command_brake_pressure_fl_bar": 12.3}).items():
        assert np.nanmedian(record[name]) == pytest.approx(value)
    assert ecu.state == Ecu().state


@pytest.mark.realtime
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_a_run_restores_the_ecu(a2l_with, stop):
    steps = []

    def interrupt(_step):
        if ecu.at(0x1000, 2) == (150).to_bytes(2):
            steps.append(1)
            if len(steps) == 100:
                signal.raise_signal(stop)

    with on_bus(ecu := Ecu(), bus := virtual_bus() | {"controller": "external"}, interrupt):
        result = hil.run("cruise", a2l=a2l_with().path, parameters={"Abs_limit_0": 10}, log=False, **bus)
    assert (result.verdict, result.summary.reasons[0][:11]) == ("invalid", "The run was")
    assert ecu.state == Ecu().state


@pytest.mark.realtime
def test_a_sweep_over_slcan_resumes_after_a_kill(tmp_path_factory):
    program = c_ecu.program(tmp_path_factory)
    budget = ",".join(f"{key}={value}" for key, value in PATIENT["timing_budget"].items())
    with c_ecu.running(program) as (_, channel):
        command = [sys.executable, "-m", "hil", "sweep", "cruise", "--out=job", "--interface=slcan"]
        command += [f"--channel={channel}", f"--a2l={program}.a2l", f"--timing-budget={budget}"]
        command += ["--grid=controller.learning_s=0.2,0.3", "--set=duration_s=0.5"]
        with subprocess.Popen(command) as sweep:
            while not Path("job/ecu-values.json").exists():
                with pytest.raises(subprocess.TimeoutExpired):
                    sweep.wait(0.02)
            sweep.kill()
        again = subprocess.run(command, capture_output=True, text=True)
    assert "Resuming" in again.stderr
    assert [row["status"] for row in csv.DictReader(Path("job/results.csv").open())] == ["finished"] * 2  # noqa: SIM115
    assert not Path("job/ecu-values.json").exists()
