"""Cuts a record of any length down to what a chart can hold, in one pass, and keeps every peak."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hil.recording.record import CHUNK_ROWS, Column, Record


class Series(NamedTuple):
    time_s: Column
    values: Column


class Thinned(NamedTuple):
    curves: dict[str, Series]
    path: tuple[Column, Column]  # x and y at the same, evenly spaced instants
    ticks_per_point: int


def thin(record: Record, channels: Iterable[str], points: int) -> Thinned:
    """About that many points for each channel: all rows, or the lowest and highest of each bucket of rows."""
    names = [name for name in dict.fromkeys(channels) if name in record]
    bucket = 1 if record.rows <= points else -(-2 * record.rows // points)
    nothing = np.empty(0)
    pieces = {name: [Series(nothing, nothing)] for name in names}
    path = [(nothing, nothing)]
    place = ["x_m", "y_m"] * ("x_m" in record)  # a log replay has no car
    for chunk in record.chunks({"time_s", *place, *names}, bucket * max(CHUNK_ROWS // bucket, 1)):
        for name in names:
            kept = slice(None) if bucket == 1 else _extremes(np.ascontiguousarray(chunk[name]), bucket)
            pieces[name].append(Series(chunk["time_s"][kept], chunk[name][kept]))
        even = np.append(np.arange(0, len(chunk["time_s"]) - 1, bucket), -1)
        path += [(chunk["x_m"][even], chunk["y_m"][even])] if place else []
    curves = {name: Series(*map(np.concatenate, zip(*pieces[name], strict=True))) for name in names}
    x_m, y_m = map(np.concatenate, zip(*path, strict=True))
    return Thinned(curves, (x_m, y_m), bucket)


def _extremes(values: Column, bucket: int) -> np.ndarray:
    whole = len(values) - len(values) % bucket
    pieces = [(0, values[:whole].reshape(-1, bucket)), (whole, values[None, whole:])]
    kept = np.concatenate([start + _in_each(buckets) for start, buckets in pieces if buckets.size])
    return kept[np.append(True, kept[1:] != kept[:-1])]


def _in_each(buckets: Column) -> np.ndarray:
    """The places of the lowest and the highest value in each row, in the order of time."""
    starts = np.arange(0, buckets.size, buckets.shape[1])
    lowest, highest = buckets.argmin(axis=1), buckets.argmax(axis=1)
    if np.isnan(buckets.ravel()[starts + lowest]).any():  # argmin has stopped at a gap
        gaps = np.isnan(buckets)
        lowest, highest = (
            np.where(gaps, np.inf, buckets).argmin(1),
            np.where(gaps, -np.inf, buckets).argmax(1),
        )
    return np.column_stack(
        [starts + np.minimum(lowest, highest), starts + np.maximum(lowest, highest)]
    ).ravel()
