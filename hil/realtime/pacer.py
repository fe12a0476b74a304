"""Waits for absolute deadlines on the wall clock."""

from time import perf_counter_ns, sleep

from hil.realtime.host import leave_cpu

SPIN_NS = 200_000
HELD_UP_NS = 500_000
HOLD_UPS_TOLERATED = 5
CALM_TICKS = 200
OVERRUNS_BEFORE_REST = 5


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
        # Linux's own timer interrupts fall on whole milliseconds, so the deadlines fall between them.
        self.deadline_ns = (perf_counter_ns() // 1_000_000 + 1) * 1_000_000 + 500_000

    def wait(self, early_ns: int = 0) -> int:
        """Returns the deadline, or the time if that has passed. The caller waits for the last `early_ns`."""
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
        while (now_ns := perf_counter_ns()) < deadline_ns - early_ns:
            pass
        return max(now_ns, deadline_ns)

    def steps_due(self, woke_ns: int) -> int:
        """Moves to the first deadline after `woke_ns`. Returns how many periods that is: 1 unless stalled."""
        late_ns = woke_ns - self.deadline_ns
        self._woke_on_time = late_ns < HELD_UP_NS
        hold_ups = self._hold_ups + (-1 / CALM_TICKS if self._woke_on_time else 1)
        self._hold_ups = min(max(hold_ups, 0), 3 * HOLD_UPS_TOLERATED)
        steps = 1 + late_ns // self.period_ns
        self.deadline_ns += steps * self.period_ns
        return steps
