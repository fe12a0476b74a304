"""Puts the samples of a logged drive on the clock of the run."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from hil.errors import InputError
from hil.scenarios.drive_logs.columns import (
    remedy,
)
from hil.scenarios.drive_logs.coverage import Coverage, coverage, is_typed
from hil.scenarios.drive_logs.drive import DriveLog, Lack
from hil.scenarios.drive_logs.file import LoggedSignal, Samples
from hil.scenarios.drive_logs.reader import QuantityReader
from hil.scenarios.drive_logs.samples import (
    HOLE_S,
    LEAST_LOGGED_ROWS,
    Points,
    as_input,
    as_output,
    gaps_s,
    in_order,
    without_dropouts,
    without_repeats,
)
from hil.scenarios.drive_quantities import INPUTS, OUTPUTS, SPEEDS
from hil.sim.conditions import MAX_DURATION_S
from hil.tables.table import Column

SLACK_S = 0.11  # by which the signals of one logger begin and end apart


class Timeline:
    def __init__(self, reader: QuantityReader, from_s: float):
        self.reader, self.path, self.used = reader, reader.path, reader.used
        self.drive = DriveLog(treads=reader.treads, notes=reader.notes)
        self.origin_s, self.from_s = 0.0, from_s

    def place(self, found: Mapping[str, Samples]) -> None:
        self._place_inputs(found)
        self._place_outputs(found)

    def leave_out(self, key: str, cause: str) -> None:
        self.reader.explained += [self.used.pop(key)] if key in self.used else []
        self.drive.points.pop(key, None)
        self.drive.notes.append(f"{key} is not compared: {cause}")
        if key in SPEEDS:
            self.drive.unclear_speed = cause

    def _since_origin_s(self, samples: Samples) -> Column:
        """Far from zero, a float holds a time to no better than a microsecond."""
        time_s = in_order(samples)
        return np.round(time_s - self.origin_s, 6) if self.origin_s else time_s

    def _place_inputs(self, found: Mapping[str, Samples]) -> None:
        """The run covers the time in which all inputs are known. Without any, that of the outputs."""
        keys = [key for key in found if key in INPUTS]
        self.origin_s = float(min(in_order(found[key])[0] for key in keys or found))
        times_s = {key: self._since_origin_s(samples) for key, samples in found.items()}
        inputs = {key: self._covered(key, found[key], times_s[key]) for key in keys}
        last_s = float(max(time_s[-1] for time_s in times_s.values()))
        begins_s = {key: float(each.points[0, 0]) for key, each in inputs.items()}
        ends_s = {key: float(each.points[-1, 0]) for key, each in inputs.items() if not each.lasts}
        end_s = max(ends_s.values(), default=last_s)
        end_s = min((each_s for each_s in ends_s.values() if each_s < end_s - SLACK_S), default=end_s)
        if end_s - self.from_s > MAX_DURATION_S or end_s <= self.from_s > 0:
            limit = "inputs_from_s lies beyond its end" if end_s <= self.from_s else "a run has 24 hours"
            raise InputError(f"{self.path}: it spans {end_s:g} s, and {limit}. Check the time's unit.")
        if inputs and begins_s[late := max(keys, key=begins_s.__getitem__)] > self.from_s + SLACK_S:
            self.from_s, problem = begins_s[late], f"{self.used[late].label} begins at {begins_s[late]:g} s"
            if self.from_s >= end_s:
                raise InputError(f"{self.path}: {problem}, when another input has ended. {remedy(late)}")
            self.drive.notes.append(f"{problem}, so the run starts there.")
        self.drive.end_s = end_s - self.from_s
        for key, each in inputs.items():
            self.drive.points[key] = each.points - (self.from_s, 0)
            stops = (
                [(max(ends_s[key], end_s), math.inf)] if ends_s.get(key, last_s) < last_s - SLACK_S else []
            )
            self.drive.lacks += self._lacks(key, [*each.holes_s, *stops])
        if ends_s and end_s < last_s - SLACK_S:
            first = self.used[min(ends_s, key=ends_s.__getitem__)]
            self.drive.notes.append(
                f"{first.label} ends at {end_s:g} s of {last_s:g} s, and so does the drive."
            )

    def _covered(self, key: str, samples: Samples, time_s: Column) -> Coverage:
        is_profile, has_times = self.reader.is_profile(key), self.reader.file.has_times
        values, notes = as_input(key, samples, is_profile)
        hold = self.reader.choice(key).hold
        if hold is None and not has_times and is_typed(values, is_profile):
            hold = False
        covered = coverage(time_s, values, hold, is_invalid=has_times)
        notes += ["is read as logged on change: each value stands until the next."] * covered.is_held
        self.drive.notes += [f"{self.used[key].label} {note}" for note in notes]
        return covered

    def late_speed_s(self) -> float | None:
        """When the car's speed begins, if that is after the start of the run."""
        begin_s, end_s = next(iter(self._speed_gaps_s()), (0.0, 0.0))
        if begin_s > 0 or end_s <= SLACK_S:
            return None
        if end_s > self.drive.end_s - SLACK_S:
            raise InputError(f"{self.path}: its speed begins when an input ends. {remedy('speed')}")
        return round(self.from_s + end_s, 6)

    def note_speed_lacks(self) -> None:
        spans_s = [
            (self.from_s + begin_s, self.from_s + end_s if end_s < self.drive.end_s else math.inf)
            for begin_s, end_s in self._speed_gaps_s()
            if end_s - begin_s > HOLE_S
        ]
        if spans_s:
            self.drive.speed_lacks += self._lacks(self.drive.speed_keys[0], spans_s)

    def _speed_gaps_s(self) -> list[tuple[float, float]]:
        speeds = [self.drive.points[key] for key in self.drive.speed_keys]
        return gaps_s(speeds, self.drive.end_s) if speeds else []

    def _lacks(self, key: str, spans_s: list[tuple[float, float]]) -> Iterator[Lack]:
        for begin_s, end_s in (span_s for span_s in spans_s if span_s[1] > self.from_s + 1e-6):
            left_s, goes_on = round(begin_s - self.from_s, 6), end_s < math.inf
            ways = [f"duration_s={left_s:.10g}"] * (left_s > 0) + [f"inputs_from_s={end_s:.10g}"] * goes_on
            yield Lack(
                left_s,
                f"{self.path}: {self.used[key].label} has no values from {begin_s:g} s "
                f"{f'to {end_s:g} s' if goes_on else 'on'}. Give {' or '.join(ways) or 'a shorter run'}. "
                f"If it was logged on change, give columns.{key}.hold=true.",
            )

    def _place_outputs(self, found: Mapping[str, Samples]) -> None:
        for key in (key for key in found if key in OUTPUTS):
            points, label = self.as_output(key, self.used[key], found[key]), self.used[key].label
            if points[0, 0] > self.drive.end_s or points[-1, 0] < 0:
                self.leave_out(key, f"{label} has no values in the time range of the inputs.")
            else:
                self.drive.points[key] = points

    def as_output(self, key: str, signal: LoggedSignal, samples: Samples) -> Points:
        values, time_s = samples.values, self._since_origin_s(samples) - self.from_s
        hold = self.reader.choice(key).hold
        is_sampled = hold is None and (self.reader.file.has_times or len(values) >= LEAST_LOGGED_ROWS)
        for mend in [without_dropouts, *[without_repeats] * is_sampled] if key in SPEEDS else ():
            values, notes = mend(values, time_s)
            self.drive.notes += [f"{signal.label} {note}" for note in notes]
        if hold:
            points = coverage(time_s, values, hold, is_invalid=False).points
            time_s, values = np.vstack([points, (max(self.drive.end_s, points[-1, 0]), points[-1, 1])]).T
        return as_output(values, time_s, has_holes=is_sampled)
