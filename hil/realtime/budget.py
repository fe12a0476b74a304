"""The wall clock's settings, and how unsteady it may be before a run proves nothing."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import pydantic

from hil.recording.summary import Criterion, Spread, Summary, Timing
from hil.recording.timing import WINDOW_TICKS
from hil.settings import Settings, suggest

LONGEST_STALL_TICKS = 900  # after a longer one, a sound ECU would seem dead
HARMFUL_STALL_TICKS = 30  # a controller that is this late locks wheels
LOCK_BY_STALLS_S = 0.1  # that stalls within the default budget may add
ADVICE = "`hil doctor` says what would help."
NEAR_MISS = f"A lock was a little too long, and deadlines that the host missed may be the cause. {ADVICE}"
BUDGETS: dict[str, dict[str, float]] = {
    "default": {},
    "strict": {"missed_percent": 0, "longest_miss_run": 0, "missed_while_acting": 0, "send_late_p99_us": 100},
}
_NO_LIMITS: dict[str, Any] = {
    "missed_percent": 100,
    "longest_miss_run": LONGEST_STALL_TICKS,
    "missed_while_acting": WINDOW_TICKS,
}


class TimingBudget(Settings):
    """Given by name or by its limits. A quiet laptop without privileges meets the default."""

    missed_percent: float = pydantic.Field(20, ge=0, le=100)
    longest_miss_run: int = pydantic.Field(100, ge=0, le=LONGEST_STALL_TICKS)
    missed_while_acting: int = pydantic.Field(
        10, ge=0, le=WINDOW_TICKS
    )  # benchmarks/stall_budget.py tests it
    send_late_p99_us: pydantic.PositiveFloat | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _by_name(cls, given: Any) -> Any:
        if isinstance(given, str) and given not in BUDGETS:
            raise ValueError(f"there is no such timing budget. {suggest(given, BUDGETS)}")
        return BUDGETS[given] if isinstance(given, str) else given

    def without_defaults(self) -> "TimingBudget":
        """For a run whose result no stall can change: only the limits that the user has asked for."""
        return TimingBudget(**_NO_LIMITS | self.model_dump(exclude_unset=True))

    def breach(self, timing: Timing) -> str | None:
        """The first limit that `timing` exceeds, in words."""
        missed_percent = 100 * timing.missed_deadlines / max(timing.ticks, 1)
        late_us = (timing.send_late_us and timing.send_late_us.p99) or 0
        if missed_percent > self.missed_percent:
            return (
                f"{missed_percent:.3g}% of the deadlines were missed, and {self.missed_percent:g}% is allowed"
            )
        if (in_a_row := timing.longest_miss_run) > self.longest_miss_run:
            return f"{in_a_row} deadlines in a row were missed, and the limit is {self.longest_miss_run}"
        if (acting := timing.missed_while_acting) > self.missed_while_acting:
            return (
                f"deadlines were missed while the ECU had to act (missed_while_acting is {acting}, "
                f"and the limit is {self.missed_while_acting})"
            )
        if self.send_late_p99_us and late_us > self.send_late_p99_us:
            return f"frames left {late_us:.0f} µs late at p99, and {self.send_late_p99_us:g} µs is allowed"
        return None

    def invalidities(self, timing: Timing) -> list[str]:
        return [_outside(problem)] if (problem := self.breach(timing)) else []


def doubt(timing: Timing) -> str:
    """Why a failure would prove nothing, under any budget."""
    if (ticks := timing.longest_miss_run) < HARMFUL_STALL_TICKS:
        return ""
    return _outside(f"the host stalled for {ticks} ticks, so the failure may not be the controller's")


def is_near_miss(criteria: Iterable[Criterion]) -> bool:
    """Whether all that failed is a limit on the longest lock, and by no more than short stalls explain."""
    unmet = [each for each in criteria if not each.passed]
    return bool(unmet) and all(
        each.metric == "longest_lock_s" and 0 < (each.value or 0) - (each.max or 0) < LOCK_BY_STALLS_S
        for each in unmet
    )


class Stall(NamedTuple):
    """One that was long enough to end the run."""

    ticks: int
    late_ns: int
    has_controller: bool

    @property
    def reason(self) -> str:
        culprit = "host or the controller" if self.has_controller else "host"
        return f"The {culprit} stalled the bench for {self.late_ns / 1e9:.1f} s. {ADVICE}"

    def added_to(self, timing: Timing) -> Timing:
        """Before the start, a run has no timing."""
        if not timing.ticks:
            return timing
        late_us = timing.wake_late_us or Spread(p50=0, p99=0, p99_9=0, max=0)
        changes = {
            "ticks": timing.ticks + self.ticks,
            "missed_deadlines": timing.missed_deadlines + self.ticks,
            "longest_miss_run": max(timing.longest_miss_run, self.ticks),
            "wake_late_us": late_us.model_copy(update={"max": self.late_ns / 1e3}),
        }
        return timing.model_copy(update=changes)


def invalid_only_for_timing(summary: Summary) -> bool:
    conduct = summary.conduct
    if summary.verdict != "invalid" or not conduct:
        return False
    return {*conduct.incidents, *summary.reasons[:1]} <= set(conduct.of_timing)


def _outside(problem: str) -> str:
    return f"The timing is outside its budget: {problem}. {ADVICE}"


class Pace(Settings):
    slowdown: float = pydantic.Field(1, ge=1, le=1000)  # wall-clock seconds for each of the bench's
    ready_timeout_s: float = pydantic.Field(5, ge=0.2, le=3600)
    timing_budget: TimingBudget = pydantic.Field(default_factory=TimingBudget)
