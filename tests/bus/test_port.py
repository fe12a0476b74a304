import math

import e2e
import pytest
from bus_ends import Sent, ends

from hil.bus.frame import ERROR, EXTENDED, REMOTE
from hil.bus.loading import BUILT_IN_MAPS, load_layout
from hil.bus.message import (
    DELAYED,
    DROPPED,
    FROZEN_COUNTER,
    INVALID_VALUE,
    WRONG_CHECKSUM,
)
from hil.bus.port import continue_counters, set_bus_delay
from hil.errors import InputError

MOTION, DRIVER = 0x0C0, 0x0D0
EACH_WAY = pytest.mark.parametrize(
    ("name", "neighbour"), [("ax", "ay"), ("brake_pressure_fl", "brake_pressure_fr")]
)


@pytest.fixture
def layout():
    return load_layout(None, None, 0.3)


def exchange(bench, ecu, ticks):
    """Each end sends a tenth of the tick's number."""
    for _ in range(ticks):
        now = (bench.tick + 1) / 10
        to_ecu, to_bench = bench.send(ax=now, ay=now), ecu.send(brake_pressure_fl=now, brake_pressure_fr=now)
        ecu.receive(*to_ecu)
        bench.receive(*to_bench)


@pytest.mark.parametrize("mode", BUILT_IN_MAPS)
def test_every_quantity_of_the_built_in_maps_arrives(mode):
    layout = load_layout(None, BUILT_IN_MAPS[mode], 0.3)
    bench, ecu = ends(layout)
    for _ in range(10):
        to_ecu = bench.send(**{quantity.name: 1 for quantity in layout.sent})
        bench.receive(*ecu.send(**{quantity.name: 1 for quantity in layout.received}))
        ecu.receive(*to_ecu)
    assert [ecu[quantity.name] for quantity in layout.sent] == pytest.approx([1] * len(layout.sent), abs=1e-3)
    assert [bench[quantity.name] for quantity in layout.received] == [1] * len(layout.received)


@pytest.mark.parametrize("start", [0, -203, 7])
def test_messages_keep_their_period_and_phase_from_any_start(layout, start):
    bench, ecu = ends(layout)
    for tick in range(start, start + 40):
        ids = [frame.can_id for frame in bench.send(tick) + ecu.send(tick)]
        assert ids == [m.can_id for m in layout.messages if tick % m.period_ms == m.phase_ms]
        assert (0x0B0 in ids) == (tick % 5 == 0)


def test_after_a_stall_each_message_goes_once_and_its_counter_steps_by_one(layout):
    bench, _ = ends(layout)
    sent = [
        (tick, f.data)
        for tick in [*range(20), *range(55, 70)]
        for f in bench.send(tick)
        if f.can_id == DRIVER
    ]
    assert [(tick, data[1] & 15) for tick, data in sent] == [(3, 0), (13, 1), (55, 2), (63, 3)]
    assert all(e2e.p01.e2e_p01_check(bytearray(data), DRIVER) for _, data in sent)


def test_other_frames_are_foreign(layout):
    bench, _ = ends(layout)
    bench.receive(Sent(0x123, bytes(8)), *(Sent(0x0B0, bytes(8), flag) for flag in (ERROR, REMOTE, EXTENDED)))
    assert (bench.report()["foreign_frames"], bench.report()["frames_received"]) == (4, 0)


def test_counters_carry_over_to_the_next_run(layout):
    (first, ecu), (second, _) = ends(layout), ends(layout)
    exchange(first, ecu, 20)
    continue_counters(second.port, first.port)
    exchange(second, ecu, 20)
    assert ecu.report()["messages"]["Motion"] == {"frames": 8}


@EACH_WAY
@pytest.mark.parametrize(
    ("kind", "count"),
    [
        (DROPPED, None),
        (WRONG_CHECKSUM, "bad_checksum"),
        (FROZEN_COUNTER, "stuck_counter"),
        (INVALID_VALUE, None),
    ],
)
def test_a_fault_holds_the_value_until_it_is_lifted(layout, name, neighbour, kind, count):
    bench, ecu = ends(layout)
    receiver, message = (ecu, "Motion") if name == "ax" else (bench, "BrakePressure")
    exchange(bench, ecu, 20)
    before = receiver[name], receiver.stamp(name)
    bench.fault(name, kind)
    exchange(bench, ecu, 30)
    assert (receiver[name], receiver.stamp(name)) == before
    assert (receiver.stamp(neighbour) > 40) == (kind == INVALID_VALUE)
    troubles = receiver.report()["messages"][message]
    assert {key: troubles[key] for key in troubles.keys() - {"frames", "dropped"}} == (
        {count: 6} if count else {}
    )
    bench.fault(name, kind, 0)
    exchange(bench, ecu, 5)
    assert receiver[name] == pytest.approx(receiver.stamp(name) / 10)
    assert receiver.stamp(name) >= 50
    assert not bench.port.messages.array["disturbed"].any()


@pytest.mark.parametrize("name", ["ax", "brake_pressure_fl"])
@pytest.mark.parametrize(("own", "whole_bus"), [(1, 0), (33, 0), (0, 7), (4, 3), (1000, 0)])
def test_a_delay_is_exact_and_loses_nothing(layout, name, own, whole_bus):
    bench, ecu = ends(layout)
    receiver = ecu if name == "ax" else bench
    set_bus_delay(bench.port, whole_bus)
    bench.fault(name, DELAYED, own)
    exchange(bench, ecu, own + whole_bus)
    assert receiver.stamp(name) == -math.inf
    exchange(bench, ecu, 100)
    assert receiver.stamp(name) - 10 * receiver[name] == pytest.approx(own + whole_bus)
    assert all(counts.keys() == {"frames"} for counts in receiver.report()["messages"].values())


def test_a_lifted_delay_sends_no_burst(layout):
    bench, ecu = ends(layout)
    bench.fault("Motion", DELAYED, 40)
    exchange(bench, ecu, 60)
    bench.fault("Motion", DELAYED, 0)
    frames = bench.send()
    ecu.receive(*frames)
    assert [frame.can_id for frame in frames].count(MOTION) == 1
    assert ecu["ax"] == pytest.approx(5.9)


def test_a_flood_of_delayed_frames_stays_within_its_ring(layout):
    bench, ecu = ends(layout)
    bench.fault("BrakePressure", DELAYED, 10)
    bench.send()
    bench.receive(*ecu.send(brake_pressure_fl=3)[:1] * 1000)
    bench.send(10)
    counts = bench.report()["messages"]["BrakePressure"]
    assert counts["dropped"] > 0
    assert counts["dropped"] + counts["stuck_counter"] == 999
    assert bench["brake_pressure_fl"] == 3


def test_a_fault_that_could_have_no_effect_is_refused(layout):
    with pytest.raises(InputError, match="WheelSpeeds has no checksum"):
        layout.fault_targets("wheel_speed_fl", WRONG_CHECKSUM)
    with pytest.raises(InputError, match="Did you mean Motion"):
        layout.fault_targets("motion", DROPPED)
