"""Whole runs in lockstep, through the public API and the files that they leave."""

import json
import shutil

import can
import cantools
import numpy as np
import pytest

import hil
from hil.bus.loading import BENCH_DBC, BUILT_IN_MAPS
from hil.scenarios.source import load_source
from hil.verdicts.metrics.registry import measure


def run(folder, scenario="abs-stop", **options):
    return hil.run(scenario, clock="lockstep", out=folder, **options)


def decoded(folder, dbc, message, signal):
    message = cantools.database.load_file(dbc).get_message_by_name(message)
    frames = [
        frame for frame in can.BLFReader(folder / "can.blf") if frame.arbitration_id == message.frame_id
    ]
    return np.array([message.decode(frame.data)[signal] for frame in frames])


def test_a_seed_repeats_exactly_and_another_differs(tmp_path):
    first, again, other = (run(tmp_path / str(n), seed=seed).record for n, seed in enumerate([3, 3, 4]))
    assert all(first[channel].tobytes() == again[channel].tobytes() for channel in first)
    assert first["sensor_yaw_rate_radps"][100] != other["sensor_yaw_rate_radps"][100]


def test_a_run_folder_is_scored_again_and_repeated_from_its_summary(tmp_path):
    first = run(
        tmp_path / "a", "split-friction", vehicle="van", seed=7, set={"tire.b2": 1.0, "sensors.teeth": 44}
    )
    assert {path.name for path in first.folder.iterdir()} == {
        "summary.json",
        "signals.mf4",
        "can.blf",
        "report.html",
    }
    assert measure(first.record, load_source(first.folder).scenario, first.metrics) == first.metrics
    assert run(tmp_path / "b", first.folder).metrics == first.metrics


def test_repeating_a_run_never_loads_its_controller_unasked(tmp_path):
    (tmp_path / "mine.py").write_text("def step(inputs, outputs, parameters, state): pass")
    first = run(tmp_path / "a", controller=tmp_path / "mine.py", log=False)
    with pytest.raises(hil.InputError, match=r"--controller .*mine.*Give that again"):
        run(tmp_path / "b", first.folder)


def test_editing_the_dbc_changes_the_frames(tmp_path):
    database = cantools.database.load_file(BENCH_DBC)
    wheels = database.get_message_by_name("WheelSpeeds")
    left, right = (wheels.get_signal_by_name(name) for name in ("WheelSpeedFL", "WheelSpeedRR"))
    wheels.frame_id, left.start, right.start, left.scale = 0x321, right.start, left.start, 0.02
    cantools.database.dump_file(database, tmp_path / "edited.dbc")

    result = run(tmp_path / "run", dbc=tmp_path / "edited.dbc")
    sent = decoded(result.folder, tmp_path / "edited.dbc", "WheelSpeeds", "WheelSpeedFL")
    assert result.verdict == "pass"
    assert np.abs(sent - result.record["sensor_wheel_speed_fl_radps"][: len(sent)]).max() <= 0.01001
    assert len(sent) == result.record.rows - 1


def test_a_folder_that_exists_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(hil.InputError, match="never overwritten"):
        run(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"duration": 1}, "could not be measured"),
        ({"set": {"speed_kph": 0}}, "could not be measured"),
        ({"set": {"speed_kph": 100, "slope_percent": 50}}, "entry_speed_error_percent"),
        ({"set": {"speed_kph": 350, "drive_off": True}}, "did not reach its entry speed"),
    ],
)
def test_a_run_that_proves_nothing_is_invalid(tmp_path, options, reason):
    result = run(tmp_path, **options)
    assert result.verdict == "invalid"
    assert reason in " ".join(result.summary.reasons)


def test_a_lamp_that_is_not_on_the_bus_cannot_be_judged(tmp_path):
    shutil.copy(BENCH_DBC, tmp_path)
    lines = BUILT_IN_MAPS["pressure"].read_text(encoding="utf-8").splitlines()
    (tmp_path / "map.toml").write_text("\n".join(line for line in lines if "warning_lamp" not in line))
    result = run(tmp_path / "run", "sensor-faults", map=tmp_path / "map.toml", set={"runs": []}, log=False)
    assert result.verdict == "invalid"
    assert "warning_lamp, which the signal map does not receive" in result.summary.reasons[0]


def test_the_summary_holds_what_repeats_the_run(tmp_path):
    (tmp_path / "tuned.toml").write_text("[controller]\n")
    run(tmp_path / "run", parameters=tmp_path / "tuned.toml", seed=5, log=False)
    summary = json.loads((tmp_path / "run" / "summary.json").read_text(encoding="utf-8"))
    assert (summary["seed"], summary["config"]["vehicle"]["mass_kg"]) == (5, 1500)
    assert {str(tmp_path / "tuned.toml"), str(BENCH_DBC)} <= summary["files"].keys()
    assert {"hil", "numba", "python"} <= summary["versions"].keys()
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["summary.json"]


def test_a_suite_names_the_scenario_that_does_not_fit_the_map(tmp_path):
    text = BUILT_IN_MAPS["pressure"].read_text(encoding="utf-8")
    (tmp_path / "map.toml").write_text(text[: text.index("[messages.")])
    with pytest.raises(hil.InputError, match=r"^frame-faults: .*has no checksum.*To leave it out"):
        hil.suite("faults", dbc=BENCH_DBC, map=tmp_path / "map.toml", out=tmp_path / "suite")


def test_a_suite_refuses_a_car_that_cannot_drive_its_course_before_any_run(tmp_path):
    changes = {"tire.a1": 0, "tire.a2": 0.25}
    with pytest.raises(hil.InputError, match=r"^slalom.*cannot corner"):
        hil.suite("cruise", "slalom", set=changes, out=tmp_path / "suite")
    assert not (tmp_path / "suite").exists()


def test_the_runs_of_a_suite_equal_those_made_alone(tmp_path):
    suite = hil.suite("slalom", "abs-stop", "cruise", log=False, out=tmp_path / "suite")
    for run in suite.summary.runs:
        alone = hil.run(run.folder, clock="lockstep", log=False, out=tmp_path / run.folder).summary
        assert run.summary.replace(started=alone.started).to_json() == alone.to_json()


def test_a_suite_with_several_jobs_takes_a_local_class(tmp_path):
    class Idle:
        def step(self, inputs, outputs, parameters):
            pass

    hil.suite("cruise", "gentle-braking", controller=Idle, jobs=2, log=False, out=tmp_path).assert_verdict()


@pytest.mark.parametrize(
    "ecu", [{"controller": "external"}, {"interface": "slcan", "channel": "no-such-port"}]
)
def test_an_external_ecu_is_refused_in_lockstep(ecu):
    with pytest.raises(hil.InputError, match="cannot run in lockstep"):
        hil.Rig(clock="lockstep", **ecu)


def test_a_suite_takes_the_wall_clock_for_an_external_ecu(tmp_path):
    suite = hil.suite("cruise", controller="external", ready_timeout=0.2, log=False, out=tmp_path)
    assert suite.summary.runs[0].summary.config["rig"]["clock"] == "realtime"
