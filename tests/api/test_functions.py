"""The commands' own tests cover what these functions do. These cover how a script calls them."""

import csv
import subprocess
import sys

import pytest

import hil


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_folders_are_named_by_strings(tmp_path):
    dry = hil.run(clock="lockstep", out="dry")
    hil.run(clock="lockstep", out="wet", set={"road": "wet"})
    assert hil.open_run("dry").metrics == dry.metrics
    assert hil.export("dry", "slip.csv", channels="slip_fl") == dry.record.rows
    assert next(csv.reader((tmp_path / "slip.csv").read_text().splitlines())) == ["time_s", "slip_fl"]
    dry.report.unlink()
    assert hil.report("dry") == dry.report
    assert hil.compare("dry", "wet").differing
    assert not hil.compare("dry", "dry").differing
    hil.save_baseline("dry", "baseline.toml")
    assert [hil.check_baseline(name, "baseline.toml").verdict for name in ("dry", "wet")] == ["pass", "fail"]


def test_check_gives_its_findings():
    assert sum(hil.check(bitrate=1_000_000).loads.values()) == pytest.approx(0.449 / 2, abs=1e-3)
    assert "BrakePressure: missing" in hil.check(interface="virtual", channel="nobody", duration=0.05).faults


def test_tires_of_one_name_are_told_apart():
    page = hil.plot_tire("default", hil.load_tire(b2=0.8), load=[3000]).read_text("utf-8")
    assert "default (1), 3000 N" in page
    assert "default (2), 3000 N" in page


def test_folders_of_the_users_own_do_no_harm(tmp_path):
    for name in ("dbc", "controllers", "examples"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('the wrong package')")
    for words in (["init"], ["run", "--clock", "lockstep", "--no-log"]):
        assert subprocess.run([sys.executable, "-m", "hil", *words]).returncode == 0
