"""A plan whose samples are random drives."""

import contextlib
import functools
import random
from collections.abc import Mapping
from typing import Any

from hil.api.rig import Rig
from hil.errors import InputError
from hil.settings import dotted
from hil.tuning.case import Case
from hil.tuning.drive_parts import random_parts
from hil.tuning.drives import Trouble, random_drive, troubles_on
from hil.tuning.parts import fitting
from hil.tuning.plan import Conditions, Plan

DRIVE = "drive"  # in the catalogue


class DrivePlan(Plan):
    """Whatever the user sets or varies is not drawn."""

    def __init__(self, conditions: Conditions, rig: Rig) -> None:
        self._rig = rig
        self._fixed = [key.lower() for key in (*dotted(conditions.set), *conditions.grid, *conditions.random)]
        # Far apart, so that two seeds share no drive.
        self._first_sample = random.Random(conditions.seed or 0).getrandbits(40)
        super().__init__(conditions, rig)

    @functools.cached_property
    def _troubles(self) -> list[list[Trouble]]:
        setup = self._rig.builder().build(self.sources[DRIVE].changed({"speed_kph": 0}).scenario)
        if not setup.on_bus:
            raise InputError(
                "The monitors judge a controller, and there is none. Name one with --controller."
            )
        return troubles_on(setup.layout)

    def case(self, point: int, sample: int) -> Case:
        scenario, changes = super().case(point, self._first_sample + sample)
        return Case(scenario, {**self._drawn(self._first_sample + sample, changes), **changes})

    def _drawn(self, seed: int, changes: Mapping[str, Any]) -> dict[str, Any]:
        source = self.sources[DRIVE]
        base = source.scenario
        if varied := {key: value for key, value in changes.items() if key != "seed"}:
            with contextlib.suppress(InputError):  # the run itself will say what is wrong
                base = (source := source.changed(varied)).scenario
        is_given = self.is_fixed("speed_kph")
        drive = random_drive(seed, base, self._troubles, base.speed_kph if is_given else None)
        parts = random_parts(seed, base.vehicle, base.speed_kph if is_given else drive["speed_kph"])
        return {key: value for key, value in drive.items() if not self.is_fixed(key)} | fitting(parts, source)

    def is_fixed(self, key: str) -> bool:
        return any(f"{fixed}.".startswith(f"{key}.") for fixed in self._fixed)
