import can
import pytest
from bus_ends import ends

from hil.bus.loading import load_layout
from hil.bus.survey import survey


def heard(ticks=range(1000), *, stretch=1.0, keep=lambda frame: frame, extra=()):
    layout = load_layout(None, None, 0.3)
    _, ecu = ends(layout)
    frames = [(tick * stretch / 1000, keep(frame)) for tick in ticks for frame in ecu.send(tick)]
    traffic = [
        (t, can.Message(arbitration_id=f.can_id, data=f.data, is_extended_id=False)) for t, f in frames if f
    ]
    return {row.name or row.can_id: row for row in survey(layout, [*traffic, *extra], stretch)}


@pytest.mark.parametrize(("stretch", "status"), [(1, "ok"), (2, "late"), (0.5, "early")])
def test_periods_are_measured(stretch, status):
    row = heard(stretch=stretch)["BrakePressure"]
    assert (row.status, row.frames, row.period_ms) == (status, 200, pytest.approx(5 * stretch))


def test_an_ecu_that_stops_is_late():
    row = heard(range(500))["BrakePressure"]
    assert (row.status, row.longest_gap_ms) == ("late", pytest.approx(505))


def test_missing_rejected_unexpected_and_clashing_messages():
    extra = [
        (t, can.Message(arbitration_id=i, is_extended_id=False)) for t in (0.1, 0.3) for i in (0x0A0, 0x7FF)
    ]
    rows = heard(keep=lambda frame: frame.can_id == 0x0B0 and frame._replace(data=bytes(8)), extra=extra)
    statuses = {
        "BrakePressure": "rejected",
        "EcuStatus": "missing",
        "WheelSpeeds": "clash",
        0x7FF: "unexpected",
    }
    assert {name: row.status for name, row in rows.items()} == statuses
    assert rows["BrakePressure"].detail == "200 bad checksum"
    assert rows[0x7FF].period_ms == pytest.approx(200)
