"""The manual's three requirements pass with its controller and fail with a broken one, on either clock."""

import re
import sys
from pathlib import Path

import pytest
from bus_nodes import PATIENT
from c_ecu import cable, running

import hil
from hil.cli.init import init

PAGE = Path(__file__).parents[1] / "docs" / "requirements.md"
SCENARIOS = ["esc-off.toml", "supply.toml", "status.toml"]


@pytest.fixture(autouse=True)
def the_manuals_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    init(tmp_path)
    files = dict(re.findall(r"```\w+\n# ([\w.-]+)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL))
    files["bench.dbc"] = Path("bench.dbc").read_text() + files["cabin.dbc"]
    files["car.toml"] = files["cabin-map.toml"] + Path("map.toml").read_text()
    for name, text in files.items():
        Path(name).write_text(text)


def verdicts(**options):
    return [
        run.summary.verdict
        for run in hil.suite(*SCENARIOS, map="car.toml", log=False, **options).summary.runs
    ]


@pytest.mark.parametrize(
    ("right", "wrong", "expected"),
    [
        ("", "", ["pass", "pass", "pass"]),
        ("Parameter(0, ", "Parameter(0.3, ", ["fail", "fail", "fail"]),
        (" and not esc_off", "", ["fail", "pass", "pass"]),
        ("not esc_off", "(not esc_off or inputs.time_s > 2.8)", ["fail", "pass", "pass"]),
        ("> 0.2", "> 20", ["invalid", "pass", "pass"]),
        ("voltage < 9", "voltage < 8", ["pass", "fail", "pass"]),
        ("gear == DRIVE", "gear", ["pass", "fail", "pass"]),
        ("if braking", "if braking and inputs.time_s < 1", ["pass", "pass", "fail"]),
    ],
)
def test_in_lockstep(right, wrong, expected):
    Path("changed.py").write_text(Path("esc.py").read_text().replace(right, wrong))
    assert verdicts(controller="changed.py") == expected


@pytest.mark.realtime
@pytest.mark.parametrize(("delay_s", "verdict"), [(0, "pass"), (0.3, "fail")])
def test_over_slcan(delay_s, verdict):
    ecu = ["ecu", "--controller=esc.py", "--map=car.toml", f"--set=controller.delay_s={delay_s}"]
    with (
        cable() as channel,
        running(sys.executable, "-m", "hil", *ecu, "--interface=slcan", f"--channel={channel}"),
    ):
        assert verdicts(interface="slcan", channel=channel, **PATIENT) == [verdict] * 3
