import shutil

import numpy as np
import pytest
from pytest import approx
from typer.testing import CliRunner

from hil.cli import app
from hil.errors import InputError
from hil.validation import m8
from hil.validation.ferrari import ferrari_study
from hil.validation.m8 import m8_study


def by_name(study):
    return {finding.name: finding for finding in study.findings}


def test_the_multibody_model_is_driven_as_its_known_figure_says():
    multibody = pytest.importorskip("hil.validation.multibody")
    bmw, speed_mps = multibody.multibody_car(2), 80 / 3.6
    one_degree = multibody.Step(80, np.radians(1) * speed_mps**2 / (9.81 * (bmw.a + bmw.b)))
    assert multibody.reference_response(bmw, one_degree).yaw_rate_degps[-1] == approx(8.76, rel=0.01)


def test_the_command_finds_three_cars_within_their_targets_with_nothing_fitted(tmp_path):
    pytest.importorskip("vehiclemodels")
    result = CliRunner().invoke(app, ["validate", "--out", str(tmp_path / "page.html")])
    assert result.exit_code == 0, result.output
    assert result.output.count("target 5: met") == 3
    assert result.output.count("target 10: met") == 9
    assert "Not run. The measured cars need --logs" in result.output
    assert "Braking at 0.6 g" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_the_ferrari_replays_within_2_degrees_a_second(corpus):
    findings = by_name(ferrari_study(corpus / "measured"))
    assert findings["Second half: RMS yaw rate error"].value < 2
    assert findings["The same for the published linear model"].value == approx(5.8, abs=0.1)


def test_a_folder_without_the_logs_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"revs_250lm_120s\.csv"):
        ferrari_study(tmp_path)


def test_the_m8_stop_matches_in_deceleration_pitch_cycling_and_rock_back(corpus):
    found = by_name(m8_study(corpus / "measured"))
    for name, measured, within in (
        ("Distance", 20.9, 0.03),
        ("Deceleration from 80% to 10% of the speed", 11.3, 0.03),
        ("Pitch in that time", 1.05, 0.05),
        ("Ripple of the deceleration, RMS", 1.07, 0.2),
        ("Cycling of the front wheels", 7.1, 0.3),
        ("Rock-back after the stop", 5.4, 0.3),
        ("Its frequency", 3.1, 0.1),
    ):
        assert found[name].reference == approx(measured, rel=0.02), name
        assert found[name].value == approx(measured, rel=within), name
    assert found["Deepest slip, on the wheel with the most"].value > -0.5  # no wheel locks


def test_the_m8_study_needs_no_inertial_log(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(m8, "SEEDS", 1)
    shutil.copy(corpus / "measured" / m8.LOG, tmp_path)
    found = by_name(m8_study(tmp_path))
    assert found["Distance"].value == approx(found["Distance"].reference, rel=0.03)
    assert found["Pitch in that time"].reference is None
