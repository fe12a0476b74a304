import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import hil
from hil.cli import app
from hil.recording.folder import write_summary

SHORT = {"criteria": [{"metric": "stopping_distance_m", "max": 5}]}
ANY = {"expectations": [{"always": "speed_mps < 100"}]}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stop(**options):
    return hil.run(clock="lockstep", **options | {"set": {"speed_kph": 50, **options.get("set", {})}})


def test_new_criteria_give_what_a_new_run_with_them_gives():
    stored = stop()
    before = {path.name: path.read_bytes() for path in stored.folder.iterdir()}
    assert hil.score(stored.folder).summary == stored.summary
    Path("short.toml").write_text(
        'base = "abs-stop"\ncriteria = [{ metric = "stopping_distance_m", max = 5 }]'
    )
    scored, direct = hil.score(stored.folder, "short.toml"), stop(scenario="short.toml")
    for key in ("verdict", "reasons", "criteria", "metrics"):
        assert getattr(scored.summary, key) == getattr(direct.summary, key)
    assert scored.verdict == hil.open_run(scored.folder).verdict == "fail"
    assert {path.name: path.read_bytes() for path in stored.folder.iterdir()} == before
    shutil.rmtree(stored.folder)
    assert hil.score(scored.folder, ANY).verdict == "pass"


def test_the_command_exits_with_the_new_verdict():
    folder = str(stop(controller="none").folder)
    relaxed = ["--set", "criteria=[{ metric = 'max.slip_fl', max = 1 }]"]
    assert [CliRunner().invoke(app, ["score", folder, *more]).exit_code for more in ([], relaxed)] == [1, 0]


def dies(inputs, outputs):
    assert inputs.time_s < 0.2


@pytest.mark.parametrize(
    ("options", "criteria", "reason"),
    [
        ({"controller": dies}, ANY, "raised AssertionError"),
        ({"duration": 0.3, "set": {"criteria": []}}, ANY, "cut short"),
        (
            {"set": {"driver.master_pressure_bar": [[0, 0], [9, 0], [9.1, 99]], "slope_percent": 5}},
            ANY,
            "Entry speed",
        ),
        (
            {"set": {"plots": [["send_late_us"]]}},
            {"expectations": [{"always": "send_late_us < 9"}]},
            "lockstep does not",
        ),
    ],
)
def test_no_criteria_make_a_pass_of_a_run_that_proves_nothing(options, criteria, reason):
    scored = hil.score(stop(**options).folder, criteria)
    assert scored.verdict == "invalid" and reason in scored.summary.reasons[0]


def test_a_criterion_that_could_not_be_measured_does_not_spoil_the_next():
    stored = stop(set={"expectations": [{"when": "x_m < -1", "then": "x_m < 0", "within_s": 1}]})
    assert (stored.verdict, hil.score(stored.folder, ANY).verdict) == ("invalid", "pass")


def test_each_run_of_a_suite_is_scored():
    runs = [{"name": "slow", "set": {"speed_kph": 25}}, {"name": "fast", "set": {"speed_kph": 50}}]
    stored = hil.suite("abs-stop", set={"runs": runs})
    scored = hil.score(stored.folder, SHORT)
    assert (stored.verdict, scored.verdict) == ("pass", "fail")
    assert [run.summary.verdict for run in scored.summary.cases()] == ["pass", "fail"]
    assert 'failures="1"' in (scored.folder / "junit.xml").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"criteria": {"expectations": [{"always": "EcuStatus.Ready == 1"}]}},
            "EcuStatus.Ready was not recorded",
        ),
        ({"criteria": {"metrics": ["mfdd_mps2"]}}, "no criteria and no expectations"),
        ({"set": {"road": "ice"}}, "only a new run can change that"),
    ],
)
def test_what_needs_a_new_run_is_refused(options, message):
    with pytest.raises(hil.InputError, match=message):
        hil.score(stop().folder, **options, out="scored")
    assert not Path("scored").exists()


def test_a_folder_named_like_a_scenario_keeps_its_own_criteria():
    assert stop(set=SHORT, out="abs-stop").verdict == hil.score("abs-stop").verdict == "fail"


def test_a_run_without_its_conduct_does_not_vouch_for_a_command_that_it_only_plotted():
    stored = stop(set={"plots": [["command_pump"]]})
    write_summary(stored.folder, stored.summary.replace(conduct=None))
    verdicts = [
        hil.score(stored.folder, {"expectations": [{"always": f"{name} == 0"}]}).verdict
        for name in ("command_pump", "command_warning_lamp")
    ]
    assert verdicts == ["invalid", "pass"]


def test_an_interrupted_series_counts_its_runs_and_keeps_that_reason(monkeypatch):
    attempt = hil.Rig._attempt

    def then_interrupted(rig, order):
        result = attempt(rig, order)
        rig.interrupted = True
        return result

    monkeypatch.setattr(hil.Rig, "_attempt", then_interrupted)
    stopped = {
        "The series was interrupted after 1 of 3 runs.": stop(set={"runs": [{"name": n} for n in "abc"]}),
        "The suite stopped after 1 of 2 scenarios.": hil.suite("abs-stop", "cruise"),
    }
    for reason, stored in stopped.items():
        scored = hil.score(stored.folder, ANY)
        assert (scored.verdict, scored.summary.reasons) == ("invalid", [reason])
        assert reason in (scored.folder / "junit.xml").read_text("utf-8")
