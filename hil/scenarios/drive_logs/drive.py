"""A logged drive: the driver's inputs and the car's measured outputs, on one clock that starts at zero."""

import dataclasses
from typing import NamedTuple

from hil.scenarios.drive_logs import speeds
from hil.scenarios.drive_logs.samples import Points
from hil.scenarios.drive_quantities import INPUTS, OUTPUTS, SPEEDS
from hil.tables.table import Column

WHEELS = [key for key in OUTPUTS if key.startswith("wheel_speed")]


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
    speed_lacks: list[Lack] = dataclasses.field(default_factory=list)  # for a driver who follows it
    slips: dict[str, Points] = dataclasses.field(default_factory=dict)  # 1 while that wheel locks or spins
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

    @property
    def speed_keys(self) -> list[str]:
        return [key for key in (*SPEEDS, *WHEELS) if key in self.points]

    def speed_mps(self, time_s: Column, radius_m: float) -> Column | None:
        """Its own speed, and the wheels' where that has no value."""
        sizes = {key: 1.0 if key in self.treads else radius_m for key in WHEELS if key in self.points}
        own = [self.points[key] for key in SPEEDS if key in self.points]
        wheels = [speeds.rolling(self.points[key], self.slips.get(key)) * (1, n) for key, n in sizes.items()]
        return speeds.of_car(own, wheels, time_s) if own or wheels else None
