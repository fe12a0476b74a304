"""A logged drive: the driver's inputs and the car's measured outputs, on one clock that starts at zero."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hil.errors import InputError
from hil.scenarios.drive_logs import speeds
from hil.scenarios.drive_logs.columns import (
    listed,
    offer,
    remedy,
    resembling,
    resembling_speed,
    usually_named,
)
from hil.scenarios.drive_logs.coverage import Coverage, coverage, is_typed
from hil.scenarios.drive_logs.file import LoggedSignal, Samples, open_drive
from hil.scenarios.drive_logs.names import names_the_cars_axis
from hil.scenarios.drive_logs.reader import QuantityReader
from hil.scenarios.drive_logs.samples import Points, as_input, as_output, in_order, opposes, without_dropouts
from hil.scenarios.drive_logs.speeds import Speed
from hil.scenarios.drive_quantities import INPUTS, NONE, OUTPUTS, QUANTITIES, SPEEDS, ColumnChoice
from hil.sim.conditions import MAX_DURATION_S
from hil.tables.table import Column

SLACK_S = 0.11  # by which the signals of one logger begin and end apart

_WHEELS = [key for key in OUTPUTS if key.startswith("wheel_speed")]


class Lack(NamedTuple):
    """A time of the run for which the log does not have an input."""

    begin_s: float
    message: str


@dataclasses.dataclass(eq=False)
class DriveLog:
    """Points are by the keys of `QUANTITIES`, in the units of their channels. NaN marks an output's gaps."""

    points: dict[str, Points] = dataclasses.field(default_factory=dict)
    end_s: float = 0.0
    treads: set[str] = dataclasses.field(default_factory=set)  # the wheel speeds that are in m/s
    unclear_speed: str = ""  # why its speed could not be read
    lacks: list[Lack] = dataclasses.field(default_factory=list)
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
        """Its own speed, and the wheels' where that has no value."""
        sizes = {key: 1.0 if key in self.treads else radius_m for key in _WHEELS if key in self.points}
        own = [self.points[key] for key in SPEEDS if key in self.points]
        wheels = [self.points[key] * (1, size) for key, size in sizes.items()]
        return speeds.of_car(own, wheels, time_s) if own or wheels else None


def read_drive(path: Path, choices: Mapping[str, ColumnChoice], from_s: float) -> DriveLog:
    with open_drive(path) as file:
        return _Assembly(QuantityReader(path, file, choices), from_s).assemble()


class _Assembly:
    def __init__(self, reader: QuantityReader, from_s: float):
        self.reader, self.path, self.used, self.choices = reader, reader.path, reader.used, reader.choices
        self.drive = DriveLog(treads=reader.treads, notes=reader.notes)
        self.origin_s, self.from_s = 0.0, from_s

    def assemble(self) -> DriveLog:
        found, drive = self._found(), self.drive
        has_speed = bool(found.keys() & {*SPEEDS, *_WHEELS})
        self._refuse_lookalikes(has_speed or bool(drive.unclear_speed or self._possible_speed()))
        if not (has_speed or found.keys() & INPUTS):
            raise InputError(
                f"{self.path}: {unclear}"
                if (unclear := drive.unclear_speed or self._possible_speed())
                else f"{self.path}: none of {listed(self.reader.signals)} is known as a speed or as an input "
                f"({', '.join(INPUTS)}). {remedy('master_pressure')}"
            )
        self._place_inputs(found)
        self._place_outputs(found)
        self._check_axes()
        self._check_speeds()
        has_speed = bool(drive.points.keys() & {*SPEEDS, *_WHEELS})
        drive.unclear_speed = "" if has_speed else drive.unclear_speed or self._possible_speed()
        self._describe()
        return drive

    def _found(self) -> dict[str, Samples]:
        found = {}
        for key in (*INPUTS, *OUTPUTS):
            try:
                if samples := self.reader.samples(key, self.reader.signals):
                    found[key] = samples
            except InputError as error:
                if key in INPUTS or key in self.choices:
                    raise
                self._leave_out(key, str(error).removeprefix(f"{self.path}").lstrip(":, "))
        return found

    def _leave_out(self, key: str, cause: str) -> None:
        self.reader.explained += [self.used.pop(key)] if key in self.used else []
        self.drive.points.pop(key, None)
        self.drive.notes.append(f"{key} is not compared: {cause}")
        if key in SPEEDS:
            self.drive.unclear_speed = cause

    def _possible_speed(self) -> str:
        if self.choices.keys() & SPEEDS or not (alike := resembling_speed(self.reader.unused())):
            return ""
        return offer("speed", alike)

    def _refuse_lookalikes(self, has_speed: bool) -> None:
        """Following the log's speed replaces its throttle."""
        settled = {*self.used, *self.choices, *["drive_torque"] * has_speed}
        spare = self.reader.unused()
        alike = {key: resembling(key, spare) for key in INPUTS if key not in settled}
        if problems := [offer(key, signals) for key, signals in alike.items() if signals]:
            raise InputError(f"{self.path}: " + "\n".join(problems))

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
            self._note_lacks(key, [*each.holes_s, *stops])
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

    def _note_lacks(self, key: str, spans_s: list[tuple[float, float]]) -> None:
        for begin_s, end_s in (span_s for span_s in spans_s if span_s[1] > self.from_s + 1e-6):
            left_s, goes_on = round(begin_s - self.from_s, 6), end_s < math.inf
            ways = [f"duration_s={left_s:.10g}"] * (left_s > 0) + [f"inputs_from_s={end_s:.10g}"] * goes_on
            self.drive.lacks.append(
                Lack(
                    left_s,
                    f"{self.path}: {self.used[key].label} has no values from {begin_s:g} s "
                    f"{f'to {end_s:g} s' if goes_on else 'on'}. Give {' or '.join(ways) or 'a shorter run'}. "
                    f"If it was logged on change, give columns.{key}.hold=true.",
                )
            )

    def _place_outputs(self, found: Mapping[str, Samples]) -> None:
        for key in (key for key in found if key in OUTPUTS):
            points, label = self._as_output(key, self.used[key], found[key]), self.used[key].label
            if points[0, 0] > self.drive.end_s or points[-1, 0] < 0:
                self._leave_out(key, f"{label} has no values in the time range of the inputs.")
            else:
                self.drive.points[key] = points

    def _as_output(self, key: str, signal: LoggedSignal, samples: Samples) -> Points:
        values, time_s = samples.values, self._since_origin_s(samples) - self.from_s
        if key in SPEEDS:
            values, notes = without_dropouts(values, time_s)
            self.drive.notes += [f"{signal.label} {note}" for note in notes]
        return as_output(values, time_s)

    def _traces(self, *keys: str) -> dict[str, Column]:
        points = self.drive.points
        return {key: speeds.trace(points[key], self.drive.end_s) for key in keys if key in points}

    def _check_axes(self) -> None:
        """Velocities along the axes of a map are not `vx` and `vy`, but they do give the speed."""
        if len(traces := self._traces("vx", "vy")) < 2 or not speeds.is_over_ground(*traces.values()):
            return
        if any(self.reader.choice(key).name or names_the_cars_axis(self.used[key].label) for key in traces):
            return
        (time_s, vx_mps), vy = self.drive.points["vx"].T, self.drive.points["vy"]
        both = self.used["vx"]._replace(label=f"{self.used['vx'].label} and {self.used['vy'].label}")
        for key in traces:
            how = remedy(key, self.used[key].label, self.used[key].unit)
            self._leave_out(key, f"{both.label} look like the axes of a map. Are they the car's? {how}")
        if "speed" not in self.drive.points and "speed" not in self.choices:
            self.used["speed"] = both
            self.drive.points["speed"] = np.column_stack([time_s, np.hypot(vx_mps, np.interp(time_s, *vy.T))])

    def _check_speeds(self) -> None:
        """Leaves out each that is dead or outvoted, and all of them if it is not clear which is right."""
        keys, spares = self._speeds(), self._spare_speeds()
        causes = dict(speeds.dead([*keys, *spares]))
        alive = [each for each in (*keys, *spares) if each not in causes]
        losers = speeds.outvoted(alive)
        if doubt := self._doubt_on_speeds(alive, is_split=losers is None):
            losers = {each: f"{each.label} may not be the car's speed." for each in alive}
        for speed, cause in (causes | (losers or {})).items():
            if speed in keys:
                self._leave_out(keys[speed], cause)
            else:
                self.reader.explained.append(spares.pop(speed)[0])
                self.drive.notes.append(f"{speed.label} is left out: {cause}")
        if doubt:
            self.drive.unclear_speed = doubt
            self.drive.notes.append(doubt)
        elif spares and "speed" not in self.drive.points:
            self.used["speed"], self.drive.points["speed"] = next(iter(spares.values()))

    def _speeds(self) -> dict[Speed, str]:
        """With the key of each. `vx` is compared together with `vy`."""
        traces = self._traces("speed", "vx", *_WHEELS)
        if "vx" in traces and (vy := self._traces("vy")):
            traces["vx"] = np.copysign(np.hypot(traces["vx"], np.nan_to_num(vy["vy"])), traces["vx"])
        return {
            Speed(
                self.used[key].label,
                trace,
                is_wheel=key in _WHEELS,
                is_angular=key in _WHEELS and key not in self.drive.treads,
                is_named=key in SPEEDS and bool(self.reader.choice(key).name),
            ): key
            for key, trace in traces.items()
            if not np.isnan(trace).all()
        }

    def _spare_speeds(self) -> dict[Speed, tuple[LoggedSignal, Points]]:
        """The other columns that have a usual name for the speed."""
        usual, spares = [] if "speed" in self.choices else usually_named("speed", self.reader.unused()), {}
        for signal, samples in self.reader.as_speeds(usual):
            points = self._as_output("speed", signal, samples)
            if not np.isnan(trace := speeds.trace(points, self.drive.end_s)).all():
                spares[Speed(signal.label, trace)] = signal, points
        return spares

    def _doubt_on_speeds(self, alive: list[Speed], is_split: bool) -> str:
        if not alive or any(each.is_named for each in alive):
            return ""
        labels = ", ".join(each.label for each in alive)
        if is_split:
            how = f'as in --set "columns.speed={alive[0].label}", or give {NONE} for each wrong quantity'
            return f"{labels} disagree. Name the car's speed, {how}."
        if not all(speeds.stands(each.mps) for each in alive):
            return ""
        others = self.reader.as_speeds(resembling_speed(self.reader.unused()))
        if moving := [signal for signal, samples in others if speeds.moves(samples.values)]:
            return f"{labels}: always 0. {offer('speed', moving)}"
        is_dead = speeds.shows_motion(self._traces(*speeds.SIGNS_OF_MOTION))
        return f"{labels}: always 0, but the car moves. {remedy('speed')}" * is_dead

    def _describe(self) -> None:
        drive = self.drive
        renamed = [f"{key} from {s}" for key, s in self.used.items() if s.label != QUANTITIES[key].channel]
        spare = self.reader.unused()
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
