"""The bare plant with the default tire, and commands as if from an ECU."""

from hil.plant.road import RoadSettings
from hil.plant.vehicle import Vehicle
from hil.tire.tire import Tire
from hil.validation.open_loop import OpenLoop

FRICTIONLESS = {"drag_area_m2": 0, "rolling_resistance": 0}


class Car(OpenLoop):
    def __init__(
        self,
        speed_mps=0.0,
        road="dry",
        vehicle=None,
        step_s=0.001,
        has_valves=False,
        tires=None,
        **road_settings,
    ):
        vehicle, road = Vehicle(**vehicle or {}), RoadSettings(road=road, **road_settings)
        super().__init__(
            vehicle, tires or (Tire(), Tire()), road, speed_mps, has_valves=has_valves, step_s=step_s
        )

    def command(self, **commands):
        for name, value in commands.items():
            setattr(self.plant.timed.commands, name, value)
            setattr(self.plant.timed.stamps, name, 0)
        return self
