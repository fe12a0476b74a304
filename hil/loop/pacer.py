"""Waits for absolute deadlines on the wall clock."""

import functools
from time import perf_counter_ns, sleep

from hil.loop.host import leave_cpu

SPIN_NS = 200_000
HELD_UP_NS = 500_000
HOLD_UPS_TOLERATED = 5
CALM_TICKS = 200
OVERRUNS_BEFORE_REST = 5
MILLISECOND_NS = 1_000_000
LISTEN_NS, INTERRUPTION_NS, WORK_NS = 20_000_000, 1500, 200_000


def quietest_phase_ns(interrupted_ns: list[int]) -> int:
    """Where in the millisecond a tick's work is over just before the timer interrupts come.

    A host that takes the CPU away does so at such an interrupt, so the time after one is the worst.
    """

    def calm_ns(phase_ns: int) -> int:
        return sum((phase_ns + WORK_NS - moment_ns) % MILLISECOND_NS for moment_ns in interrupted_ns)

    return max(range(0, MILLISECOND_NS, 20_000), key=calm_ns)


@functools.cache
def _quiet_phase_ns() -> int:
    """Watches the clock for gaps. Those of a hypervisor's timer show in no other way."""
    interrupted_ns = []
    start_ns = before_ns = perf_counter_ns()
    while (now_ns := perf_counter_ns()) < start_ns + LISTEN_NS:
        if now_ns - before_ns > INTERRUPTION_NS:
            interrupted_ns.append(before_ns)
        before_ns = now_ns
    return quietest_phase_ns(interrupted_ns[:200])


class Pacer:
    """Sleeps for most of each wait, which frees the CPU and the GIL, and spins for the rest.

    Without real-time priority a thread that spins on a busy host loses its turn, and does worse than one
    that only sleeps. So the pacer stops spinning for as long as it keeps being held up. A thread that
    is interrupted within a tick waits a whole turn to finish it, so it leaves a CPU where that happens.
    """

    def __init__(self, period_s: float, *, privileged: bool = False) -> None:
        self.period_ns = round(period_s * 1e9)
        self.privileged = privileged
        self._hold_ups = 0.0  # fades by one every CALM_TICKS
        self._overruns = 0
        self._woke_on_time = False
        self.restart()

    def restart(self) -> None:
        phase_ns = _quiet_phase_ns()
        self.deadline_ns = (perf_counter_ns() // MILLISECOND_NS + 1) * MILLISECOND_NS + phase_ns

    def wait(self) -> int:
        """Returns the time, at the deadline or at once if that has passed."""
        deadline_ns = self.deadline_ns
        left_ns = deadline_ns - perf_counter_ns()
        self._overruns = 0 if left_ns > 0 else self._overruns + 1
        if left_ns > 0:
            spinning = self.privileged or self._hold_ups < HOLD_UPS_TOLERATED
            sleep((left_ns - min(SPIN_NS, left_ns / 2) * spinning) / 1e9)
        elif self._overruns % OVERRUNS_BEFORE_REST == 0:
            sleep(self.period_ns / 1e9)  # a loop that cannot keep up must not starve the host
        elif self._woke_on_time and not self.privileged:
            leave_cpu()
        while (now_ns := perf_counter_ns()) < deadline_ns:
            pass
        return now_ns

    def steps_due(self, woke_ns: int) -> int:
        """Moves to the first deadline after `woke_ns`. Returns how many periods that is: 1 unless stalled."""
        late_ns = woke_ns - self.deadline_ns
        self._woke_on_time = late_ns < HELD_UP_NS
        hold_ups = self._hold_ups + (-1 / CALM_TICKS if self._woke_on_time else 1)
        self._hold_ups = min(max(hold_ups, 0), 3 * HOLD_UPS_TOLERATED)
        steps = 1 + late_ns // self.period_ns
        self.deadline_ns += steps * self.period_ns
        return steps
