"""Drives the bare plant from arrays of inputs, with no bus and no controller."""

from types import SimpleNamespace

import numpy as np

from hil.jit import entry
from hil.plant.plant import build_plant, step_plant
from hil.plant.road import RoadSettings, build_road
from hil.plant.vehicle import Vehicle
from hil.quantities import Controls, Truth, new_signals
from hil.tire.tire import Tire, build_tires

FRICTIONLESS = {"drag_area_m2": 0, "rolling_resistance": 0}


@entry
def _drive(plant, signals, controls, rows):
    first = rows.shape[1]
    for step in range(len(rows)):
        for column in range(controls.shape[1]):
            signals.values[first + column] = controls[step, column]
        step_plant(plant)
        for column in range(first):
            rows[step, column] = signals.values[column]


class Car:
    def __init__(
        self, speed_mps=0.0, road="dry", vehicle=None, step_s=0.001, has_valves=False, **road_settings
    ):
        self.vehicle, self.signals = Vehicle(**vehicle or {}), new_signals()
        tires = build_tires(Tire(), Tire(), self.vehicle.rolling_resistance)
        road = build_road(RoadSettings(road=road, **road_settings))
        self.plant = build_plant(self.vehicle, tires, road, self.signals, speed_mps, has_valves, step_s)

    def command(self, **commands):
        for name, value in commands.items():
            setattr(self.plant.orders.commands, name, value)
            setattr(self.plant.orders.stamps, name, 0)
        return self

    def drive(self, duration_s, **controls):
        """Each control is a constant or a function of time. Returns the truth after every step."""
        steps = round(duration_s / self.plant.step_s)
        inputs, rows = np.zeros(steps, Controls.dtype), np.zeros(steps, Truth.dtype)
        for name, value in controls.items():
            inputs[name] = value((np.arange(steps) + 0.5) * self.plant.step_s) if callable(value) else value
        _drive(
            self.plant,
            self.signals,
            inputs.view(float).reshape(steps, -1),
            rows.view(float).reshape(steps, -1),
        )
        return SimpleNamespace(**{name: rows[name] for name in rows.dtype.names}, rows=rows)
