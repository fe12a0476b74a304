import numpy as np
import pytest

import hil
from hil.recording.record import Record
from hil.recording.summary import Criterion
from hil.scenarios.source import stored_source
from hil.verdicts import criteria
from hil.verdicts.findings import findings_at, places_of, told
from hil.verdicts.metrics.registry import MEANINGS, channels_for, measure
from hil.verdicts.places import Miss, places, shown_by
from hil.verdicts.wording import amount, caption, number


def run(tmp_path, scenario="abs-stop", **options):
    return hil.run(scenario, clock="lockstep", out=tmp_path / "run", **options)


def test_a_lock_is_told_with_its_wheels_its_time_and_its_speed(tmp_path):
    """Only the front brakes are strong enough to lock."""
    result = run(tmp_path, controller="none", set={"vehicle.brake_gain_rear_nm_per_bar": 1})
    (finding,) = (each for each in result.summary.findings if each.name == "No wheel locks")
    record = result.record
    locked = np.flatnonzero((record["slip_fl"] <= -0.9) & (record["speed_mps"] > 15 / 3.6))
    assert (finding.start_s, finding.end_s) == pytest.approx(record["time_s"][locked[[0, -1]]], abs=0.002)
    assert finding.wheel == "fl fr"
    assert "slip_fr" in finding.channels and "slip_rl" not in finding.channels
    speed_kph = 3.6 * record["speed_mps"][locked[0]]
    assert finding.speed_kph == pytest.approx(speed_kph, abs=0.05)
    text = f"A wheel locked (FL and FR), from {finding.start_s:.3f} s at {speed_kph:.0f} km/h"
    assert result.summary.reasons[0].startswith(text)
    assert text in result.report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "scenario",
    [
        "high-to-low",
        "low-to-high",
        "braking-in-a-turn",
        "sine-with-dwell",
        "step-steer",
        "slalom",
        "launch-snow",
    ],
)
def test_every_measured_metric_has_a_place_within_the_run_on_either_side_of_its_limit(tmp_path, scenario):
    result = run(tmp_path, scenario)
    if result.summary.runs:
        result = hil.open_run(result.folder / result.summary.runs[0].folder)
    (columns,) = result.record.chunks(rows=10**6)
    record, manoeuvre = Record.of(columns), stored_source(result.folder).scenario
    names = [
        name for name in MEANINGS if 0 < len(needed := channels_for([name])) == len(columns.keys() & needed)
    ]
    names = [name for name in names if "resonance" not in name and "hz" not in name]
    metrics = measure(record, manoeuvre, [*names, "max.slip_rl", "min.y_m", "peak.ay_mps2", "final.x_m"])
    for metric, value in metrics.items():
        for limit in ({"max": value - 0.01}, {"min": value + 0.01}) if value is not None else ():
            criterion = Criterion(name="", metric=metric, value=value, passed=False, **limit)
            found = places(Miss(record, manoeuvre, metrics, criterion))
            assert found and shown_by(metric), metric
            assert all(0 <= p.start_s <= p.end_s <= record.rows / 1000 + 1e-9 for p in found), (metric, found)


def test_misses_that_follow_closely_are_one_finding_and_later_ones_another():
    time_s = np.arange(5000) / 1000
    record = Record.of({"time_s": time_s, "speed_mps": 30 - 5 * time_s})
    left, right = (time_s >= 1) & (time_s < 1.5), ((time_s >= 1.6) & (time_s < 2)) | (time_s >= 4)
    found = findings_at(record, places_of(right, "rr") + places_of(left, "fl"), "x", "It slid", ["slip_{}"])
    assert [(each.text, each.channels) for each in found] == [
        ("It slid (FL, then RR at 1.600 s), from 1.000 s at 90 km/h until 2.000 s", ["slip_fl", "slip_rr"]),
        ("It slid (RR), from 4.000 s at 36 km/h until 5.000 s", ["slip_rr"]),
    ]
    assert told(found) == f"{found[0].text}. The next finding starts at 4.000 s"
    (named,) = findings_at(record, places_of(left, "fl"), "x", "Slip FL is too high", [])
    assert named.text.count("FL") == 1


def test_a_record_without_a_car_gives_no_speed():
    record = Record.of({"time_s": np.arange(100) / 1000})
    (found,) = findings_at(record, places_of(record["time_s"] >= 0.05), "x", "It slid", [])
    assert (found.text, found.speed_kph) == ("It slid, from 0.050 s until 0.100 s", None)


def test_a_mass_has_its_unit_after_the_number():
    assert (caption("gross_mass_kg"), amount("gross_mass_kg", 1610)) == ("Gross mass", "1,610 kg")


def test_a_run_that_passes_looks_for_no_place(tmp_path, monkeypatch):
    monkeypatch.delattr(criteria, "places")
    assert run(tmp_path, log=False).verdict == "pass"


@pytest.mark.parametrize(
    ("value", "reads"), [(None, "not measured"), (-3e-17, "0"), (4.2e-5, "0.000042"), (12345.6, "12,346")]
)
def test_a_number_has_sensible_digits(value, reads):
    assert number(value) == reads
