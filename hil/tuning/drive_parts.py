"""The parts of the car and the road that a random drive has switched on."""

import math
import random
from typing import Any

from hil.plant.vehicle import Vehicle
from hil.units import KPH

PLAIN_SHARE = 0.3  # of the drives have none
MOST_ENGINE_SHARE = 0.9  # of its greatest speed, at the start
ROAD_CLASSES = {"A": 250, "B": 180, "C": 110, "D": 60}  # and the highest km/h at which each is driven
BUMPS_BELOW_KPH = 80


def random_parts(seed: int, car: Vehicle, speed_kph: float) -> dict[str, Any]:
    """As changes for --set. The road's come first, since they keep the suspension on while shrinking."""
    dice = random.Random(f"parts {seed}")
    classes = [name for name, most_kph in ROAD_CLASSES.items() if abs(speed_kph) <= most_kph]
    chances = {
        "road_class": (0.35, dice.choice(classes or ["A"])),
        "bumps": (0.15 * (abs(speed_kph) < BUMPS_BELOW_KPH), [_bump(dice, speed_kph * KPH)]),
        "grip_variation": (0.4, round(dice.uniform(0.03, 0.2), 2)),
        "vehicle.suspension": (0.4, True),
        "vehicle.gear": (0.6, dice.choice(_usable_gears(car, speed_kph * KPH) or [0])),
        "vehicle.hydraulics": (0.6, "detailed"),
        "vehicle.fluid_temperature_degc": (0.15, dice.randint(-40, -10)),
    }
    if dice.random() < PLAIN_SHARE:
        return {}
    return {key: value for key, (chance, value) in chances.items() if dice.random() < chance and value}


def _usable_gears(car: Vehicle, speed_mps: float) -> list[int]:
    """Those in which the engine neither stalls nor turns too fast. First gear also starts and reverses."""
    train = car.powertrain
    speeds_radps = [speed_mps / car.wheel_radius_m * ratio for ratio in train.ratios]
    return [
        gear
        for gear, radps in enumerate(speeds_radps, 1)
        if abs(radps) < MOST_ENGINE_SHARE * train.top_radps and (gear == 1 or radps > train.idle_radps)
    ]


def _bump(dice: random.Random, speed_mps: float) -> dict[str, Any]:
    shape = dice.choice(["bump", "cleat", "pothole"])
    return {
        "shape": shape,
        "at_m": round(dice.uniform(0, 3) * speed_mps + math.copysign(5, speed_mps)),
        "length_m": round(dice.uniform(1, 3) if shape == "bump" else dice.uniform(0.1, 0.6), 1),
        "height_m": round(dice.uniform(0.01, 0.04), 3),
        "side": dice.choice(["both", "left", "right"]),
    }
