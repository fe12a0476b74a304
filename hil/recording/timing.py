"""The summary's timing block, from the health channels of a record, in memory that does not grow with it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hil.recording.record import Column, Record
from hil.recording.summary import Spread, Timing

WINDOW_TICKS = 500
_SPREADS = ("wake_late_us", "send_late_us", "compute_us", "command_age_ms", "latency_ms")
_DIGITS = 4  # of a percentile; the maximum is exact
_CHUNK_ROWS = 2**17


def timing_of(record: Record, host: dict[str, Any] | None = None) -> Timing:
    """A channel that was not recorded, or is NaN or zero throughout, was not measured."""
    spreads: dict[str, Any] = {name: _spread(_pieces(record, name)) for name in _SPREADS}
    missed = longest = in_a_row = 0
    for piece in _pieces(record, "missed_deadline"):
        met = np.flatnonzero(piece == 0)
        runs = np.diff(met, prepend=-1 - in_a_row, append=len(piece)) - 1
        missed, longest, in_a_row = missed + len(piece) - len(met), max(longest, runs.max()), runs[-1]
    return Timing(
        ticks=record.rows, missed_deadlines=missed, longest_miss_run=longest, host=host or {}, **spreads
    )


def most_missed(missed: Column) -> int:
    """The most deadlines that were missed within any `WINDOW_TICKS`."""
    so_far = np.pad(missed, (WINDOW_TICKS, 0)).cumsum()
    return int((so_far[WINDOW_TICKS:] - so_far[:-WINDOW_TICKS]).max())


def _pieces(record: Record, channel: str) -> Iterator[Column]:
    if channel in record:
        yield from (chunk[channel] for chunk in record.chunks([channel], _CHUNK_ROWS))


def _spread(pieces: Iterator[Column]) -> Spread | None:
    """NaN marks a tick with nothing to measure, such as one that sent no frame."""
    values, counts, top = np.empty(0), np.empty(0, int), -np.inf
    for piece in pieces:
        measured, times = np.unique(piece[np.isfinite(piece)], return_counts=True)
        top = measured.max(initial=top)
        values, places = np.unique(np.append(values, _rounded(measured)), return_inverse=True)
        counts = np.bincount(places, np.append(counts, times))
    if not values.any():
        return None
    ranks = np.ceil(np.array([500, 990, 999]) * (counts.sum() - 1) / 1000)
    p50, p99, p99_9 = np.minimum(values[np.searchsorted(counts.cumsum(), ranks, side="right")], top)
    return Spread(p50=p50, p99=p99, p99_9=p99_9, max=top)


def _rounded(values: Column) -> Column:
    scale = 10 ** (_DIGITS - 1 - np.floor(np.log10(np.maximum(np.abs(values), 1e-3))))
    return np.rint(values * scale) / scale
