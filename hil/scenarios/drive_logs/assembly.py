"""Reads a logged drive, refuses one that may lack an input, and says how it was understood."""

from collections.abc import Mapping
from pathlib import Path

from hil.errors import InputError
from hil.scenarios.drive_logs.columns import (
    if_own,
    listed,
    offer,
    passed_over,
    remedy,
    resembling,
    resembling_speed,
)
from hil.scenarios.drive_logs.drive import WHEELS, DriveLog
from hil.scenarios.drive_logs.file import Samples, open_drive
from hil.scenarios.drive_logs.reader import QuantityReader
from hil.scenarios.drive_logs.samples import opposes
from hil.scenarios.drive_logs.speed_choice import SpeedChoice
from hil.scenarios.drive_logs.timeline import Timeline
from hil.scenarios.drive_quantities import INPUTS, OUTPUTS, QUANTITIES, SPEEDS, ColumnChoice


def read_drive(path: Path, choices: Mapping[str, ColumnChoice], from_s: float) -> DriveLog:
    with open_drive(path) as file:
        notes: list[str] = []
        while True:  # which speeds are the car's is known only at the end, so a late one takes another pass
            assembly = _Assembly(QuantityReader(path, file, choices), from_s)
            drive = assembly.assemble()
            if (begin_s := assembly.timeline.late_speed_s()) is None:
                drive.notes += notes
                return drive
            from_s, notes = begin_s, [f"The car's speed begins at {begin_s:g} s, so the run starts there."]


class _Assembly:
    def __init__(self, reader: QuantityReader, from_s: float):
        self.reader, self.path, self.used, self.choices = reader, reader.path, reader.used, reader.choices
        self.timeline = Timeline(reader, from_s)
        self.drive = self.timeline.drive

    def assemble(self) -> DriveLog:
        found, drive = self._found(), self.drive
        has_speed = bool(found.keys() & {*SPEEDS, *WHEELS})
        self._refuse_lookalikes(has_speed or bool(drive.unclear_speed or self._possible_speed()))
        if not (has_speed or found.keys() & INPUTS):
            raise InputError(
                f"{self.path}: {unclear}"
                if (unclear := drive.unclear_speed or self._possible_speed())
                else f"{self.path}: none of {listed(self.reader.signals)} is known as a speed or as an input "
                f"({', '.join(INPUTS)}). {remedy('master_pressure')}"
            )
        self.timeline.place(found)
        SpeedChoice(self.timeline).settle()
        self.timeline.note_speed_lacks()
        drive.unclear_speed = "" if drive.speed_keys else drive.unclear_speed or self._possible_speed()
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
                self.timeline.leave_out(key, str(error).removeprefix(f"{self.path}").lstrip(":, "))
        return found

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

    def _describe(self) -> None:
        drive = self.drive
        for key in (key for key in OUTPUTS if key not in (*self.used, *self.choices, *SPEEDS)):
            if others := passed_over(key, self.reader.unused()):
                self.reader.explained += others
                drive.notes.append(f"{key} is not compared: {if_own(key, others[0])}")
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
