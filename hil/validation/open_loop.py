"""The bare plant, driven from arrays of inputs, with no bus and no controller."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hil.jit import entry, kernel
from hil.plant.plant import Plant, build_plant, step_plant
from hil.plant.road import RoadSettings, build_road
from hil.plant.vehicle import Vehicle
from hil.quantities import CHANNELS, Controls, Signals, SuspensionTruth, Truth, new_signals
from hil.tire.tire import Tire, build_tires
from hil.units import GRAVITY_MPS2

Array = NDArray[np.float64]

SPEED_LAG_S = 0.1  # of following a speed; looking ahead by as much cancels it
_FIRST_RIDE = min(each.column for each in CHANNELS.values() if each.group is SuspensionTruth)


def proportional_tire(stiffness_per_rad: float, **coefficients: float) -> Tire:
    """The default tire with a cornering stiffness that is this multiple of its load."""
    far_n = 1e6  # a3·sin(2·atan(Fz/a4)) is a straight line far below a4
    return Tire.model_validate({"a3": stiffness_per_rad * far_n / 2, "a4": far_n, **coefficients})


class OpenLoop:
    def __init__(
        self, vehicle: Vehicle, tires: tuple[Tire, Tire], road: RoadSettings, speed_mps: float, **options: Any
    ) -> None:
        self.vehicle, self.signals = vehicle, new_signals()
        mounted = build_tires(*tires, vehicle.rolling_resistance)
        self.plant = build_plant(
            vehicle, mounted, build_road(road, vehicle.wheel_radius_m), self.signals, speed_mps, **options
        )

    def drive(
        self, duration_s: float, speed_mps: Callable[[Array], Array] | None = None, **controls: Any
    ) -> SimpleNamespace:
        """The truth after every step. Each control is a constant or a function of time.

        Where `speed_mps` is given, throttle and brakes follow it.
        """
        steps = round(duration_s / self.plant.step_s)
        time_s = (np.arange(steps) + 0.5) * self.plant.step_s
        inputs, rows = np.zeros(steps, Controls.dtype), np.zeros(steps, Truth.dtype)
        rides = np.zeros(steps, SuspensionTruth.dtype)
        for name, value in controls.items():
            inputs[name] = value(time_s) if callable(value) else value
        wanted_mps = speed_mps(time_s + SPEED_LAG_S) if speed_mps else np.full(steps, np.nan)
        tables = (table.view(float).reshape(steps, -1) for table in (inputs, rows, rides))
        _drive(self.plant, self.signals, wanted_mps, *tables)
        columns = {name: table[name] for table in (rows, rides) for name in table.dtype.names or ()}
        return SimpleNamespace(**columns, rows=rows)


@entry
def _drive(
    plant: Plant, signals: Signals, wanted_mps: Array, controls: Array, rows: Array, rides: Array
) -> None:
    first_control = rows.shape[1]
    for step in range(len(rows)):
        for column in range(controls.shape[1]):
            signals.values[first_control + column] = controls[step, column]
        if not np.isnan(wanted_mps[step]):
            _follow(plant, wanted_mps[step])
        step_plant(plant)
        for column in range(first_control):
            rows[step, column] = signals.values[column]
        for column in range(rides.shape[1]):
            rides[step, column] = signals.values[_FIRST_RIDE + column]


@kernel
def _follow(plant: Plant, wanted_mps: float) -> None:
    """Each wheel brakes in proportion to its load, so that none locks before the others."""
    truth = plant.truth
    wanted_mps2 = (wanted_mps - truth.vx_mps) / SPEED_LAG_S
    plant.controls.torque_request_nm = (
        max(wanted_mps2, 0.0) * plant.chassis.mass_kg * plant.wheels.radius_m[0]
    )
    plant.controls.brake_torque_nm = (
        max(-wanted_mps2, 0.0) / GRAVITY_MPS2 * truth.load_n * plant.wheels.radius_m
    )
