"""Decides which of a log's speeds are the car's, and leaves out the others."""

from collections.abc import Mapping

import numpy as np

from hil.scenarios.drive_logs import speeds
from hil.scenarios.drive_logs.columns import (
    offer,
    remedy,
    resembling_speed,
    usually_named,
    which_of,
)
from hil.scenarios.drive_logs.drive import WHEELS
from hil.scenarios.drive_logs.file import LoggedSignal
from hil.scenarios.drive_logs.names import names_the_cars_axis
from hil.scenarios.drive_logs.samples import Points
from hil.scenarios.drive_logs.speeds import Speed
from hil.scenarios.drive_logs.timeline import Timeline
from hil.scenarios.drive_quantities import NONE, SPEEDS
from hil.tables.table import Column


class SpeedChoice:
    def __init__(self, timeline: Timeline):
        self.timeline, self.drive, self.reader = timeline, timeline.drive, timeline.reader
        self.used, self.choices = self.reader.used, self.reader.choices

    def settle(self) -> None:
        self._check_axes()
        self._check_speeds()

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
            self.timeline.leave_out(
                key, f"{both.label} look like the axes of a map. Are they the car's? {how}"
            )
        if "speed" not in self.drive.points and "speed" not in self.choices:
            self.used["speed"] = both
            self.drive.points["speed"] = np.column_stack([time_s, np.hypot(vx_mps, np.interp(time_s, *vy.T))])

    def _check_speeds(self) -> None:
        """Leaves out each that is dead, slips or is outvoted, and all of them if none is clearly right."""
        keys, spares = self._speeds(), self._spare_speeds()
        causes = dict(speeds.dead([*keys, *spares]))
        causes |= speeds.slipping([each for each in (*keys, *spares) if each not in causes])
        alive = [each for each in (*keys, *spares) if each not in causes]
        losers = speeds.outvoted(alive)
        if doubt := self._doubt_on_speeds(alive, keys, is_split=losers is None):
            losers = {each: f"{each.label} may not be the car's speed." for each in alive}
        causes |= losers or {}
        own = [each for each in keys if keys[each] == "speed"]
        if (best := speeds.fullest([each for each in (*own, *spares) if each not in causes])) in spares:
            for each in own:
                causes.setdefault(each, f"{best.label} has values for more of the drive.")
                spares[each] = self.used[keys.pop(each)], self.drive.points["speed"]
            self.used["speed"], self.drive.points["speed"] = spares[best]
        for speed, cause in causes.items():
            if speed in keys:
                self.timeline.leave_out(keys[speed], cause)
            else:
                self.reader.explained.append(spares[speed][0])
                self.drive.notes.append(f"{speed.label} is left out: {cause}")
        kept = [each for each in keys if keys[each] in self.drive.points]
        for wheel in (each for each in kept if each.is_wheel):
            if (slips := speeds.wheel_slips(wheel, kept)) is not None:
                self.drive.slips[keys[wheel]] = slips
        if doubt:
            self.drive.unclear_speed = doubt
            self.drive.notes.append(doubt)

    def _speeds(self) -> dict[Speed, str]:
        """With the key of each. `vx` is compared together with `vy`."""
        traces = self._traces("speed", "vx", *WHEELS)
        if "vx" in traces and (vy := self._traces("vy")):
            traces["vx"] = np.copysign(np.hypot(traces["vx"], np.nan_to_num(vy["vy"])), traces["vx"])
        return {
            Speed(
                self.used[key].label,
                trace,
                is_wheel=key in WHEELS,
                is_angular=key in WHEELS and key not in self.drive.treads,
                is_named=key in SPEEDS and bool(self.reader.choice(key).name),
            ): key
            for key, trace in traces.items()
            if not np.isnan(trace).all()
        }

    def _spare_speeds(self) -> dict[Speed, tuple[LoggedSignal, Points]]:
        """The other columns that have a usual name for the speed."""
        usual, spares = [] if "speed" in self.choices else usually_named("speed", self.reader.unused()), {}
        for signal, samples in self.reader.as_quantity("speed", usual):
            points = self.timeline.as_output("speed", signal, samples)
            if not np.isnan(trace := speeds.trace(points, self.drive.end_s)).all():
                spares[Speed(signal.label, trace)] = signal, points
        return spares

    def _doubt_on_speeds(self, alive: list[Speed], keys: Mapping[Speed, str], is_split: bool) -> str:
        if not alive or any(each.is_named for each in alive):
            return ""
        labels = ", ".join(each.label for each in alive)
        if is_split:
            linear = [each.label for each in alive if not each.is_angular]
            nones = ", ".join(f"columns.{keys[each]}={NONE}" for each in alive if each.is_angular)
            how = which_of("speed", linear) if linear else f"Leave out each wrong one: {nones}."
            return f"{labels} disagree about the car's speed. {how}"
        if not all(speeds.stands(each.mps) for each in alive):
            return ""
        others = self.reader.as_quantity("speed", resembling_speed(self.reader.unused()))
        if moving := [signal for signal, samples in others if speeds.moves(samples.values)]:
            return f"{labels}: always 0. {offer('speed', moving)}"
        is_dead = speeds.shows_motion(self._traces(*speeds.SIGNS_OF_MOTION))
        return f"{labels}: always 0, but the car moves. {remedy('speed')}" * is_dead
