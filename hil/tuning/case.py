"""What goes to a worker, and what comes back."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hil.recording.summary import Verdict


class Case(NamedTuple):
    scenario: str
    changes: Mapping[str, Any]  # as for --set


class Outcome(NamedTuple):
    verdict: Verdict
    reason: str
    failed: bool  # the run did not finish: the controller raised, gave NaN or crashed, or the settings clash
    metrics: Mapping[str, float | None]
    simulated_s: float = 0.0
    shortfall: float = 0.0  # by how much its criteria are missed, as a share of their limits
    monitors: Sequence[str] = ()  # those with a finding, the earliest first
    nearest: tuple[float, str] = (math.inf, "")  # the least margin to a limit, and its criterion

    @classmethod
    def of_failure(cls, reason: str) -> "Outcome":
        return cls("invalid", reason, failed=True, metrics={})
