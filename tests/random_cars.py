"""What seeded tests of the plant draw, and measure."""

import contextlib

import numpy as np
from pydantic import ValidationError

from hil.plant.vehicle import Vehicle

BOUNDS = {
    name: (field.metadata[0].ge, field.metadata[1].le)
    for name, field in Vehicle.model_fields.items()
    if len(field.metadata) == 2 and hasattr(field.metadata[0], "ge")
}


def extreme_vehicle(random):
    """Each parameter at its least, its greatest or its default, in a combination that is accepted."""
    while True:
        values = {
            name: bounds[random.integers(2)] for name, bounds in BOUNDS.items() if random.random() < 0.7
        }
        values |= {"roll": random.random() < 0.5, "drive": random.choice(["front", "rear", "all"])}
        with contextlib.suppress(ValidationError):
            return Vehicle(
                **values, wheel_radius_ratios=random.choice([0.5, 1, 1.5], 4).tolist()
            ).model_dump()


def jumps(random, low, high, shape=()):
    """An input that jumps to a new value, often zero, at random moments."""
    levels = random.uniform(low, high, (40, *shape)) * (random.random((40, *shape)) < 0.7)
    period_s = random.uniform(0.02, 1)
    return lambda t: levels[(t / period_s).astype(int) % 40]


def kinetic_energy_j(car, vx_mps, vy_mps, yaw_rate_radps, wheel_speed_radps):
    body = car.mass_kg * (vx_mps**2 + vy_mps**2) + car.yaw_inertia_kgm2 * yaw_rate_radps**2
    return (body + car.wheel_inertia_kgm2 * np.sum(wheel_speed_radps**2, axis=-1)) / 2
