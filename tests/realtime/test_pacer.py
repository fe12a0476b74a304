"""The pacer against a simulated clock, on which a sleep overshoots by as much as a test likes."""

import pytest

from hil.realtime import pacer as pacing
from hil.realtime.pacer import Pacer

PERIOD_NS = 1_000_000


class Clock:
    def __init__(self):
        self.now_ns, self.slept_ns, self.overshoot_ns = 123_456_789, 0, 60_000

    def read(self):
        self.now_ns += 1000
        return self.now_ns

    def sleep(self, seconds):
        self.slept_ns += seconds * 1e9
        self.now_ns += round(seconds * 1e9) + self.overshoot_ns

    def run(self, pacer, waits, work_ns=50_000):
        """The lateness of each wake-up, and the steps that were due in all."""
        late_ns, steps = [], 0
        for _ in range(waits):
            woke_ns = pacer.wait()
            late_ns.append(woke_ns - pacer.deadline_ns)
            steps += pacer.steps_due(woke_ns)
            self.now_ns += work_ns
        return late_ns, steps


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(pacing, "perf_counter_ns", clock.read)
    monkeypatch.setattr(pacing, "sleep", clock.sleep)
    return clock


def test_wakes_on_time_without_drift_and_mostly_sleeps(clock):
    pacer = Pacer(0.001, privileged=True)
    first_ns = pacer.deadline_ns
    late_ns, steps = clock.run(pacer, 500)
    assert 0 <= min(late_ns) <= max(late_ns) <= 1000
    assert (steps, pacer.deadline_ns) == (500, first_ns + 500 * PERIOD_NS)
    assert clock.slept_ns > 0.6 * 500 * PERIOD_NS


def test_a_stall_is_made_up_in_one_wake_up(clock):
    pacer = Pacer(0.001, privileged=True)
    clock.run(pacer, 3)
    clock.now_ns += 35 * PERIOD_NS
    assert clock.run(pacer, 1)[1] == 35
    assert clock.run(pacer, 5)[1] == 5


@pytest.mark.parametrize("work_ns", [900_000, 1_100_000, 3_000_000])
def test_an_overloaded_loop_leaves_the_host_some_time(clock, work_ns):
    start_ns = clock.now_ns
    clock.run(Pacer(0.001, privileged=True), 200, work_ns)
    assert 1 - 200 * work_ns / (clock.now_ns - start_ns) > 0.04
    assert clock.slept_ns > 0.02 * (clock.now_ns - start_ns)


def test_without_priority_it_stops_spinning_on_a_busy_host_and_starts_again(clock):
    pacer = Pacer(0.001, privileged=False)
    clock.overshoot_ns = 3 * PERIOD_NS
    clock.run(pacer, 20)
    clock.overshoot_ns = 60_000
    late_ns, _ = clock.run(pacer, 3000)
    assert late_ns[10] >= 60_000
    assert late_ns[-1] <= 1000


def test_without_priority_it_leaves_a_cpu_where_a_tick_was_interrupted(clock, monkeypatch):
    moves = []
    monkeypatch.setattr(pacing, "leave_cpu", lambda: moves.append(clock.now_ns))
    pacer = Pacer(0.001)
    clock.overshoot_ns = 3 * PERIOD_NS
    clock.run(pacer, 3, work_ns=PERIOD_NS)  # late wake-ups would be no better elsewhere
    clock.overshoot_ns = 60_000
    clock.run(pacer, 5)
    assert not moves
    clock.run(pacer, 1, work_ns=3 * PERIOD_NS)
    clock.run(pacer, 5)
    assert len(moves) == 1
