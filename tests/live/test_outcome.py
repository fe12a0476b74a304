"""What the page shows after a run, and the command that replays a drive."""

import pytest
from typer.testing import CliRunner

import hil
from hil.api.rig import Rig
from hil.cli import app
from hil.live.outcome import conclusion
from hil.recording.summary import Summary


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"controller": "classic", "slowdown": 2, "timing_budget": "strict"},
        {"interface": "slcan", "channel": "my port", "bitrate": 250_000, "ready_timeout": 30},
        {"interface": "virtual", "channel": "a", "bus_options": {"rx_queue_size": 5, "fd": True}},
        {"buses": {"main": "slcan:one,bitrate=500000", "private": {"interface": "virtual", "channel": "b"}}},
    ],
)
def test_its_flags_make_the_same_rig(monkeypatch, options):
    """Neither rig opens its bus."""

    def parts(**given):
        rig = Rig(**{key: value for key, value in given.items() if key != "live"})
        return rig.named, rig._checksum, rig.bus, rig._pace

    made = []
    monkeypatch.setattr(hil, "run", lambda _, **given: made.append(parts(**given)))
    CliRunner().invoke(app, ["run", *Rig(**options).flags])
    assert made == [parts(**options)]


def test_the_page_gives_a_speed_in_the_unit_of_its_charts(tmp_path):
    summary = Summary(scenario="manual", verdict="pass", metrics={"peak.speed_mps": 25})
    assert conclusion(summary, tmp_path, [])["figures"] == [["Peak speed", "90 km/h"]]
