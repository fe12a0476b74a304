"""The part of a bus log that a run plays, with ticks for times and the map's buses for channels."""

import dataclasses
import functools
import math
from pathlib import Path

import numpy as np

from hil.bus.frame import BUS_BITS, BUS_SHIFT, RECEIVED, Frame
from hil.bus.layout import Layout
from hil.bus.log_file import BusLog, FrameFile, Frames, keys_of, read_log
from hil.bus.port import RAW_FRAMES
from hil.errors import InputError, located
from hil.quantities import TICK_S
from hil.recording.record import Column
from hil.scenarios.log_selection import Selection, select
from hil.scenarios.log_settings import LogSettings
from hil.sim.conditions import MAX_DURATION_S

MAX_GAP_S = 600
MAX_LATE_TICKS = 20  # for a burst of frames
OPENING_TICKS = 1000


@dataclasses.dataclass
class LogPart:
    selection: Selection
    frames: FrameFile = dataclasses.field(default_factory=FrameFile)
    opening: Frames = dataclasses.field(default_factory=lambda: np.zeros(0, Frame.dtype))  # the first second
    last_tick: int = 0
    keys: set[int] = dataclasses.field(default_factory=set)
    played_flags: set[int] = dataclasses.field(default_factory=set)


def log_part(path: Path, layout: Layout, settings: LogSettings, duration_s: float | None) -> LogPart:
    stat = path.stat() if path.exists() else None
    return _part(path.absolute(), stat and (stat.st_mtime_ns, stat.st_size), layout, settings, duration_s)


@functools.lru_cache(1)
def _log(path: Path, _version: object) -> BusLog:
    return read_log(path)


@functools.lru_cache(1)
def _part(
    path: Path, version: object, layout: Layout, settings: LogSettings, duration_s: float | None
) -> LogPart:
    log = _log(path, version)
    with located(path):
        _check_span(log, settings.from_s, duration_s)
        part = LogPart(select(log, layout, settings))
        queue = _Queue()
        for chunk in log.frames.chunks():
            if len(frames := _chosen(chunk, part.selection, settings.from_s, duration_s or math.inf)):
                ticks, played = frames["time_s"], frames[frames["flags"] & RECEIVED == 0]
                _check_gaps(np.append(part.last_tick, ticks), settings.from_s)
                queue.add(played["time_s"], settings.from_s)
                part.frames.append(frames)
                part.opening = np.concatenate([part.opening, frames[ticks < OPENING_TICKS]])
                part.last_tick = int(ticks[-1])
                part.keys.update(np.unique(keys_of(frames)).tolist())
                part.played_flags.update(np.unique(played["flags"]).tolist())
        if not (part.played_flags and part.last_tick):
            raise InputError("that part has no frames to play, or lasts less than a tick. Play a longer one.")
    return part


def _check_span(log: BusLog, from_s: float, duration_s: float | None) -> None:
    left_s = math.floor((log.end_s - from_s) * 1000) / 1000
    if log.damage and (duration_s or math.inf) > left_s:
        remedy = f"--duration {left_s:.3f} plays what comes before." if left_s > 0 else "Check the file."
        raise InputError(
            f"damaged after {log.end_s:.3f} s and {log.frames.count:,} frames: {log.damage}. {remedy}"
        )
    if from_s > log.end_s:
        raise InputError(f"it ends at {log.end_s:.3f} s, before log.from_s. Give an earlier time.")


def _chosen(frames: Frames, selection: Selection, from_s: float, duration_s: float) -> Frames:
    buses = np.full((BUS_BITS >> BUS_SHIFT) + 1, -1)
    buses[list(selection.buses)] = list(selection.buses.values())
    bus = buses[frames["flags"] >> BUS_SHIFT]
    frames["flags"] = frames["flags"] & ~BUS_BITS | bus << BUS_SHIFT
    frames["time_s"] = ticks = np.rint((frames["time_s"] - from_s) / TICK_S)
    keys = keys_of(frames)
    is_answer = np.isin(keys, selection.answers)
    frames["flags"] |= RECEIVED * is_answer
    is_within = (ticks >= 0) & (ticks <= duration_s / TICK_S + 0.5)
    return frames[(bus >= 0) & is_within & (is_answer | np.isin(keys, selection.played))]


def _check_gaps(ticks: Column, from_s: float) -> None:
    times_s = ticks * TICK_S
    if (is_gap := np.diff(times_s) > MAX_GAP_S).any():
        before_s, after_s = times_s[is_gap.argmax() :][:2]
        raise InputError(
            f"it has no frames for {after_s - before_s:,.0f} s, and the limit is {MAX_GAP_S} s. "
            f"Play one part, with --duration {before_s:.3f} or --set log.from_s={from_s + after_s:.3f}"
        )
    if times_s[-1] > MAX_DURATION_S:
        raise InputError(f"it is longer than the limit of {MAX_DURATION_S:,} s. Give a --duration.")


class _Queue:
    """Frames wait for a tick that has room for them."""

    def __init__(self) -> None:
        self._next_place = 0.0

    def add(self, ticks: Column, from_s: float) -> None:
        if not len(ticks):
            return
        earliest, order = ticks * RAW_FRAMES, np.arange(len(ticks))
        places = np.maximum(np.maximum.accumulate(earliest - order), self._next_place) + order
        self._next_place = places[-1] + 1
        if (is_late := places - earliest > MAX_LATE_TICKS * RAW_FRAMES).any():
            raise InputError(
                f"at {from_s + ticks[is_late.argmax()] * TICK_S:.3f} s its frames come faster than the "
                f"{RAW_FRAMES} in a millisecond that can be played. "
                "Check its time stamps, or use log.leave_out."
            )
