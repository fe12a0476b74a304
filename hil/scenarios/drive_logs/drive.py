"""A logged drive: the driver's inputs and the car's measured outputs, on one clock that starts at zero."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from hil.errors import InputError, located
from hil.scenarios.drive_logs.columns import (
    TREAD,
    chosen,
    listed,
    offer,
    remedy,
    repeated_clocks,
    resembling,
    resembling_speed,
    scale_of,
    unit_of,
)
from hil.scenarios.drive_logs.file import DriveFile, LoggedSignal, Samples, open_drive
from hil.scenarios.drive_logs.samples import (
    Points,
    as_input,
    as_output,
    in_order,
    opposes,
    seconds,
    without_dropouts,
)
from hil.scenarios.drive_quantities import INPUTS, NONE, OUTPUTS, QUANTITIES, SPEEDS, TIME, ColumnChoice
from hil.sim.conditions import MAX_DURATION_S
from hil.tables.table import Column, normalised


@dataclasses.dataclass(eq=False)
class DriveLog:
    """Points are by the keys of `QUANTITIES`, in the units of their channels. NaN marks an output's gaps."""

    points: dict[str, Points] = dataclasses.field(default_factory=dict)
    end_s: float = 0.0
    treads: set[str] = dataclasses.field(default_factory=set)  # the wheel speeds that are in m/s
    unclear_speed: str = ""  # why its speed could not be read
    notes: list[str] = dataclasses.field(default_factory=list)  # how it was understood

    @property
    def inputs(self) -> dict[str, Points]:
        """By the keys of the driver."""
        return {INPUTS[key].channel: points for key, points in self.points.items() if key in INPUTS}

    def measured(self, radius_m: float) -> dict[str, Points]:
        """By channel."""
        return {
            OUTPUTS[key].channel: points / (1, radius_m) if key in self.treads else points
            for key, points in self.points.items()
            if key in OUTPUTS
        }

    def speed_mps(self, time_s: Column, radius_m: float) -> Column | None:
        """Without a speed of its own, the mean of the wheels'."""
        sizes = {key: 1.0 for key in SPEEDS if key in self.points}
        wheels = {key: 1.0 if key in self.treads else radius_m for key in self.points if "wheel_speed" in key}
        if not (sizes := dict([*sizes.items()][:1]) or wheels):
            return None
        known = {key: self.points[key][~np.isnan(self.points[key][:, 1])] for key in sizes}
        return np.mean([size * np.interp(time_s, *known[key].T) for key, size in sizes.items()], axis=0)


def read_drive(path: Path, choices: Mapping[str, ColumnChoice], from_s: float) -> DriveLog:
    with open_drive(path) as file:
        return _Reader(path, file, choices).read(from_s)


class _Reader:
    def __init__(self, path: Path, file: DriveFile, choices: Mapping[str, ColumnChoice]):
        self.path, self.file, self.signals, self.choices = path, file, file.signals, choices
        self.drive, self.used = DriveLog(), dict[str, LoggedSignal]()
        self.doubted: list[LoggedSignal] = []

    def read(self, from_s: float) -> DriveLog:
        clocks, found = {} if self.file.has_times else self._clocks(), dict[str, Samples]()
        for key in (*INPUTS, *OUTPUTS):
            with contextlib.suppress(InputError):  # it is met again below
                self.file.expect(filter(None, [self._chosen(key, self.signals)]))
        for key in (*INPUTS, *OUTPUTS):
            try:
                if samples := self._samples(key, self.signals):
                    found[key] = samples if self.file.has_times else self._timed(key, samples, clocks)
            except InputError as error:
                if key in INPUTS or key in self.choices:
                    raise
                self._leave_out(key, str(error).removeprefix(f"{self.path}").lstrip(":, "))
        begin_s, end_s = _span_s(found)
        for key, time_s in [(key, in_order(samples)) for key, samples in found.items()]:
            if time_s[0] > end_s or time_s[-1] < begin_s:
                del found[key]
                self._leave_out(key, f"{self.used[key].label} has no values in the time range of the inputs.")
        has_speed = any(key in SPEEDS or "wheel_speed" in key for key in found)
        self.drive.unclear_speed = "" if has_speed else self.drive.unclear_speed or self._possible_speed()
        self._refuse_lookalikes(has_speed or bool(self.drive.unclear_speed))
        if not (has_speed or found.keys() & INPUTS):
            raise InputError(
                f"{self.path}: {self.drive.unclear_speed}"
                if self.drive.unclear_speed
                else f"{self.path}: none of {listed(self.signals)} is known as a speed or as an input "
                f"({', '.join(INPUTS)}). {remedy('master_pressure')}"
            )
        self._align(found, from_s)
        self._describe()
        return self.drive

    def _clocks(self) -> dict[int, Column]:
        """By their place in the table. Some loggers put a column of time before each signal."""
        twins = [] if self.choices.get(TIME, ColumnChoice()).name else repeated_clocks(self.signals)
        clocks = {}
        for signals in [[twin] for twin in twins] or [self.signals]:
            if samples := self._samples(TIME, signals):
                signal = self.used[TIME]
                unit = self.choices.get(TIME, ColumnChoice()).unit or unit_of(TIME, signal)
                if twins:  # a slower signal has fewer rows
                    last = np.flatnonzero(~np.isnan(samples.values))[-1]
                    samples = samples._replace(values=samples.values[: last + 1])
                clocks[self.signals.index(signal)], notes = seconds(samples, unit, remedy(TIME, signal.label))
                self.drive.notes += [f"{signal.label} {note}" for note in notes]
        self.doubted += twins
        if not (clocks or self.file.rate_hz):
            raise InputError(f"{self.path}: it needs the column time_s, or another time. {remedy(TIME)}")
        if not clocks:
            self.drive.notes.append(
                f"It has no time, so its sample rate of {self.file.rate_hz:g} Hz is used."
            )
        return clocks

    def _timed(self, key: str, samples: Samples, clocks: Mapping[int, Column]) -> Samples:
        if not clocks and self.file.rate_hz:
            return samples._replace(time_s=np.arange(len(samples.values)) / self.file.rate_hz)
        own = self.signals.index(self.used[key])
        time_s = clocks[max((place for place in clocks if place < own), default=min(clocks))]
        return samples._replace(values=samples.values[: len(time_s)], time_s=time_s)

    def _chosen(self, key: str, signals: Sequence[LoggedSignal]) -> LoggedSignal | None:
        choice = self.choices.get(key, ColumnChoice())
        if choice.name.lower() == NONE:
            return None
        taken = {choice.name for choice in self.choices.values()}  # a named column is nothing else
        signal = chosen(key, choice, [s for s in signals if choice.name or s.label not in taken])
        if not signal and key in self.choices:
            raise InputError(f"no column has a usual name for {key}. {remedy(key)}")
        return signal

    def _samples(self, key: str, signals: Sequence[LoggedSignal]) -> Samples | None:
        choice = self.choices.get(key, ColumnChoice())
        with located(self.path):
            if not (signal := self._chosen(key, signals)):
                return None
            self.used[key] = signal
            unit = choice.unit or unit_of(key, signal) or "s" * (key == TIME)
            if not (scale := scale_of(key, unit)):
                problem = f"is in {unit}, which is not a unit of {key}" if unit else "has no unit"
                raise InputError(f"{signal.label} {problem}. {remedy(key, signal.label)}")
        samples = signal.read()
        if np.count_nonzero(~(gaps := np.isnan(samples.values))) < min(len(gaps), 2):
            raise InputError(f"{samples.where(int(gaps.argmax()))}: no value. Fill it in or drop the column.")
        if scale[0] == TREAD != QUANTITIES[key].unit:
            self.drive.treads.add(key)
        return samples._replace(values=(samples.values * choice.gain + choice.offset) / scale[1])

    def _leave_out(self, key: str, cause: str) -> None:
        self.doubted += [self.used.pop(key)] if key in self.used else []
        self.drive.notes.append(f"{key} is not compared: {cause}")
        if key in SPEEDS:
            self.drive.unclear_speed = cause

    def _possible_speed(self) -> str:
        if self.choices.keys() & SPEEDS or not (alike := resembling_speed(self._unused())):
            return ""
        return offer("speed", alike)

    def _unused(self) -> list[LoggedSignal]:
        return [signal for signal in self.signals if signal not in self.used.values()]

    def _refuse_lookalikes(self, has_speed: bool) -> None:
        """Following the log's speed replaces its throttle."""
        settled = {*self.used, *self.choices, *["drive_torque"] * has_speed}
        alike = {key: resembling(key, self._unused()) for key in INPUTS if key not in settled}
        if problems := [offer(key, signals) for key, signals in alike.items() if signals]:
            raise InputError(f"{self.path}: " + "\n".join(problems))

    def _align(self, found: Mapping[str, Samples], from_s: float) -> None:
        times_s = {key: in_order(samples) for key, samples in found.items()}
        origin_s, end_s = _span_s(found)
        span_s = end_s - origin_s
        if span_s - from_s > MAX_DURATION_S or span_s <= from_s > 0:
            limit = "inputs_from_s lies beyond its end" if span_s <= from_s else "a run has 24 hours"
            raise InputError(f"{self.path}: it spans {span_s:g} s, and {limit}. Check the time's unit.")
        for key, samples in found.items():
            # Far from zero, a float holds a time to no better than a microsecond.
            time_s = (np.round(times_s[key] - origin_s, 6) if origin_s else times_s[key]) - from_s
            if key in INPUTS:
                is_profile = normalised(self.used[key].label) in (key, INPUTS[key].channel)
                self.drive.points[key], notes = as_input(key, samples, time_s, is_profile)
            else:
                values, notes = (
                    without_dropouts(samples.values, time_s) if key in SPEEDS else (samples.values, [])
                )
                self.drive.points[key] = as_output(values, time_s)
            self.drive.notes += [f"{self.used[key].label} {note}" for note in notes]
        self.drive.end_s = float(np.round(span_s, 6) if origin_s else span_s) - from_s

    def _describe(self) -> None:
        drive = self.drive
        renamed = [f"{key} from {s}" for key, s in self.used.items() if s.label != QUANTITIES[key].channel]
        spare = [signal for signal in self._unused() if signal not in self.doubted]
        drive.notes[:0] = [
            *[f"Read {', '.join(renamed)}."] * bool(renamed),
            *[f"Left out, as they are neither inputs nor compared: {listed(spare)}."] * bool(spare),
        ]
        for key, other in opposes(drive.points):
            drive.notes.append(
                f"{self.used[key].label} disagrees with {self.used[other].label}, so one has the wrong sign. "
                f'Forward and left are positive. Invert one, as in --set "columns.{key}=-'
                f'{self.used[key].label}".'
            )


def _span_s(found: Mapping[str, Samples]) -> tuple[float, float]:
    """The time in which the log drives the car: that of its inputs, or else of its outputs."""
    times_s = [in_order(found[key]) for key in found.keys() & INPUTS or found]
    return min((time_s[0] for time_s in times_s), default=0), max(
        (time_s[-1] for time_s in times_s), default=0
    )
