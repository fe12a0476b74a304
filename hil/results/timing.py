"""The summary's timing block, from the health channels of a record."""

from typing import Any

import numpy as np

from hil.results.record import Column, Record
from hil.results.summary import Spread, Timing

PACED_CHANNELS = ("wake_late_us", "send_late_us", "compute_us")
COMMAND_CHANNELS = ("command_age_ms", "latency_ms")


def timing_of(record: Record, host: dict[str, Any] | None = None) -> Timing:
    """A channel that was not recorded, or is NaN or zero throughout, was not measured."""
    spreads = {name: spread(record[name]) for name in PACED_CHANNELS + COMMAND_CHANNELS if name in record}
    missed = np.flatnonzero(record.get("missed_deadline", ()))
    run_starts = np.flatnonzero(np.diff(missed, prepend=-2) > 1)
    longest = np.diff(run_starts, append=len(missed)).max(initial=0)
    return Timing.model_validate(
        {
            "ticks": record.rows,
            "missed_deadlines": len(missed),
            "longest_miss_run": longest,
            "host": host or {},
        }
        | spreads
    )


def spread(column: Column) -> Spread | None:
    """NaN marks a tick with nothing to measure, such as one that sent no frame."""
    values = column[np.isfinite(column)]
    if not values.any():
        return None
    p50, p99, p99_9, top = np.percentile(values, [50, 99, 99.9, 100], method="higher", overwrite_input=True)
    return Spread(p50=p50, p99=p99, p99_9=p99_9, max=top)
