import sys

import pytest
from typer.testing import CliRunner

from hil.cli import app
from hil.errors import InputError
from hil.realtime.budget import TimingBudget
from hil.realtime.doctor import advice
from hil.realtime.host import Grants
from hil.recording.summary import Spread, Timing
from hil.settings import validate


@pytest.mark.realtime
def test_doctor_measures_and_judges():
    result = CliRunner().invoke(app, ["doctor", "--duration", "0.3"])
    assert "of 300 deadlines" in result.output
    assert result.exit_code == (0 if "The default budget is met" in result.output else 3)


@pytest.mark.skipif(sys.platform != "linux", reason="the advice is for Linux")
def test_advice_follows_the_host(tmp_path):
    governor = tmp_path / "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"
    governor.parent.mkdir(parents=True)
    governor.write_text("powersave\n")
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/version").write_text("Linux version 6.12 SMP PREEMPT_RT")
    poor, good = (" ".join(advice(grants, tmp_path)) for grants in (Grants(), Grants(True, 1, True)))
    assert "rtprio" in poor and "memlock" in poor and "governor is powersave" in poor
    assert "limits.conf" not in good and "PREEMPT_RT" not in good


@pytest.mark.parametrize(
    ("measured", "default", "strict"),
    [
        ({}, None, None),
        ({"missed_deadlines": 40, "longest_miss_run": 12}, None, "4% of the deadlines"),
        ({"missed_deadlines": 300, "longest_miss_run": 3}, "30% of the deadlines", "30%"),
        ({"missed_deadlines": 150, "longest_miss_run": 150}, "150 deadlines in a row", "15%"),
        ({"send_late_us": Spread(p50=5, p99=400, p99_9=500, max=600)}, None, "400 µs late"),
    ],
)
def test_budgets(measured, default, strict):
    for name, expected in (("default", default), ("strict", strict)):
        breach = TimingBudget.model_validate(name).breach(Timing(ticks=1000, **measured))
        assert expected in breach if expected else breach is None


def test_unknown_budget_is_refused():
    with pytest.raises(InputError, match="Did you mean strict"):
        validate(TimingBudget, "strikt", "command line")
