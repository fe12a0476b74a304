"""The starter folder, used as its own files say."""

import subprocess
import sys

import pytest

import hil
from hil.cli.init import init


@pytest.fixture
def starter(tmp_path):
    init(tmp_path)
    return tmp_path


def pytest_in(folder, *words):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def test_the_starters_tests_pass_and_leave_their_reports(starter):
    assert "5 passed" in pytest_in(starter)
    assert len(list(starter.glob("runs/test_*/report.html"))) == 5


def test_a_failure_gives_the_value_the_limit_and_the_report(starter):
    (starter / "test_strict.py").write_text(
        "def test_short(bench):\n    bench.run().assert_metric('max.x_m', max=20)\n"
        "def test_unfinished(bench):\n    bench.run(duration=1)\n"
    )
    output = pytest_in(
        starter, "test_strict.py", "test_brakes.py::test_from_dry_onto_wet", "--hil-controller", "reference"
    )
    assert "2 failed, 1 passed" in output
    assert "Max x is 53." in output
    assert "above the limit of 20" in output
    assert "the verdict is invalid, not pass" in output
    assert f"Report: {next(starter.glob('runs/test_short*/report.html'))}" in output


def test_bus_options_and_budget_limits_reach_the_rig(tmp_path):
    (tmp_path / "test_rig.py").write_text(
        "def test_it(bench):\n"
        "    assert bench.rig.bus.options == {'data_bitrate': 4000000, 'rx_queue_size': 5}\n"
        "    assert bench.rig._pace.timing_budget.missed_percent == 3\n"
        "    assert bench.rig.attempts == 4\n"
    )
    options = ["--hil-bus-option=data_bitrate=4000000", "--hil-bus-option=rx_queue_size=5"]
    options += ["--hil-interface=virtual", "--hil-timing-budget=missed_percent=3"]
    assert "1 passed" in pytest_in(tmp_path, *options)


def test_the_starter_overwrites_nothing(starter):
    (starter / "controller.py").write_text("mine")
    with pytest.raises(hil.InputError, match="never overwritten"):
        init(starter)
    assert (starter / "controller.py").read_text() == "mine"


def test_an_external_ecu_on_the_command_line_brings_the_wall_clock(tmp_path):
    (tmp_path / "test_rig.py").write_text(
        "import pytest\n"
        "@pytest.mark.parametrize('hil_options', [{}, {'clock': 'lockstep'}])\n"
        "def test_it(bench):\n    assert bench.rig.clock_name == 'realtime'\n"
    )
    assert "2 passed" in pytest_in(tmp_path, "--hil-interface=slcan", "--hil-channel=no-such-port")
