import pytest
from synthetic_runs import stop_summary
from typer.testing import CliRunner

from hil.cli import app
from hil.errors import InputError
from hil.recording.folder import claim_folder, write_summary
from hil.recording.summary import ChildRun
from hil.reports.compare import compare
from hil.reports.overview import suite_summary


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Stores a summary, or several as a suite, and returns the folder."""
    monkeypatch.chdir(tmp_path)

    def store(summary=None, **runs):
        folder = claim_folder(None, "run")
        children = [ChildRun(folder=name, summary=run) for name, run in runs.items()]
        write_summary(folder, summary or suite_summary("all", children))
        return folder

    return store


def hil_compare(*arguments):
    return CliRunner().invoke(app, ["compare", *map(str, arguments)], catch_exceptions=False)


def test_only_differences_are_listed(store):
    wet = stop_summary(60, scenario="wet", config={"vehicle": {"wheel_radius_m": 0.3, "mass_kg": 1800}})
    folders = [store(stop_summary(50)), store(wet)]
    (match,) = compare(*folders).matches
    assert dict(match.results)["stopping_distance_m"] == ["50 m", "60 m (+10, +20%)"]
    assert dict(match.results)["verdict"] == ["pass", "fail"]
    assert dict(match.settings) == {"vehicle.mass_kg": ["–", "1800"]}
    assert "60 m (+10, +20%)" in hil_compare(*folders).output
    assert "No differences" in hil_compare(folders[0], folders[0]).output


def test_a_list_differs_by_the_key_that_changed_and_not_by_keys_without_a_value(store):
    before = {"criteria": [{"metric": "a", "max": 1}, {"metric": "b", "max": 2}]}
    after = {"criteria": [{"metric": "a", "max": 1, "min": None}, {"metric": "b", "max": 0}], "waive": []}
    comparison = compare(*(store(stop_summary(config=config)) for config in (before, after)))
    assert dict(comparison.settings) == {"criteria.1.max": ["2", "0"]}


def test_the_runs_of_suites_are_matched_by_name(store):
    before = store(a=stop_summary(50), b=stop_summary(51), c=stop_summary())
    after = store(b=stop_summary(52), a=stop_summary(50))
    differing = {match.name: dict(match.results) for match in compare(before, after).differing}
    assert list(differing) == ["c", "b"]  # a changed verdict comes first
    assert differing["c"] == {"verdict": ["pass", "absent"]}


@pytest.mark.parametrize(
    ("now", "status", "message"),
    [
        (stop_summary(50.9), 0, "0 of 3"),
        (stop_summary(40), 0, "0 of 3"),
        (stop_summary(51.1), 1, "stopping_distance_m was 50 m, is 51.1 m; the tolerance is 1 m"),
        (stop_summary(50, verdict="fail", reasons=["It spun."]), 1, "was pass, is fail. It spun."),
        (stop_summary(50, metrics={}), 1, "not measured"),
        (stop_summary(50, scenario="other"), 1, "was not run"),
        (stop_summary(50).invalidated("The ECU is silent."), 3, "The ECU is silent."),
    ],
)
def test_a_baseline_fails_on_a_regression_only(store, now, status, message):
    hil_compare(store(stop_summary(50)), "--save-baseline", "base.toml")
    result = hil_compare(store(now), "--baseline", "base.toml")
    assert result.exit_code == status
    assert message in result.output


def test_a_metric_with_no_better_direction_must_stay_put(store):
    hil_compare(store(a=stop_summary(metrics={"gain": 2})), "--save-baseline", "base.toml", "--tolerance", 10)
    later = (
        store(a=stop_summary(metrics={"gain": gain}), new=stop_summary()) for gain in (1.7, 1.9, 2.1, 2.3)
    )
    assert [hil_compare(folder, "--baseline", "base.toml").exit_code for folder in later] == [1, 0, 0, 1]


def test_a_baseline_that_would_prove_nothing_is_refused(store, tmp_path):
    good, invalid = store(stop_summary()), store(stop_summary().invalidated("Silent."))
    (tmp_path / "empty.toml").write_text("format_version = 1\n[runs]")
    for arguments, message in [
        ([invalid, "--save-baseline", "base.toml"], "cannot be a baseline"),
        ([good, "--save-baseline", "empty.toml"], "already exists"),
        ([good, "--save-baseline", "base.toml", "--tolerance", "nan"], "--tolerance"),
        ([good, "--baseline", "empty.toml"], "empty.toml: runs"),
        ([good, good, "--baseline", "empty.toml"], "one folder"),
        ([good], "2 to 8 folders"),
    ]:
        with pytest.raises(InputError, match=message):
            hil_compare(*arguments)


def test_a_baseline_may_spell_its_words_as_the_terminal_does(store, tmp_path):
    metric = '{ value = 60, tolerance = 0, better = "Lower" }'
    text = f'format_version = 1\n[runs.stop]\nverdict = "PASS"\nmetrics.stopping_distance_m = {metric}'
    (tmp_path / "baseline.toml").write_text(text)
    assert hil_compare(store(stop_summary(50)), "--baseline", "baseline.toml").exit_code == 0
