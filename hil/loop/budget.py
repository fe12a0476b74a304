"""How unsteady the wall clock may be before a run proves nothing."""

from typing import Any

import pydantic

from hil.results.summary import Timing
from hil.settings import Settings, suggest

BUDGETS: dict[str, dict[str, float]] = {
    "default": {},
    "strict": {"missed_percent": 0, "longest_miss_run": 0, "send_late_p99_us": 100},
}


class TimingBudget(Settings):
    """Given by name or by its limits. A laptop without privileges, or a shared VM, meets the default."""

    missed_percent: float = pydantic.Field(20, ge=0, le=100)
    longest_miss_run: int = pydantic.Field(100, ge=0)  # ticks
    send_late_p99_us: pydantic.PositiveFloat | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _by_name(cls, given: Any) -> Any:
        if isinstance(given, str) and given not in BUDGETS:
            raise ValueError(f"there is no such timing budget. {suggest(given, BUDGETS)}")
        return BUDGETS[given] if isinstance(given, str) else given

    def breach(self, timing: Timing) -> str | None:
        """The first limit that `timing` exceeds, in words."""
        missed_percent = 100 * timing.missed_deadlines / max(timing.ticks, 1)
        late_us = (timing.send_late_us and timing.send_late_us.p99) or 0
        if missed_percent > self.missed_percent:
            return f"{missed_percent:.3g}% of the deadlines were missed, and {self.missed_percent:g}% may be"
        if (in_a_row := timing.longest_miss_run) > self.longest_miss_run:
            return f"{in_a_row} deadlines in a row were missed, and {self.longest_miss_run} may be"
        if self.send_late_p99_us and late_us > self.send_late_p99_us:
            return f"frames left {late_us:.0f} µs late at p99, and {self.send_late_p99_us:g} µs is allowed"
        return None
