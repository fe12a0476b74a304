"""Refuses tires that cannot be right for a car."""

from hil.plant.vehicle import Vehicle
from hil.tire.suitability import check_suits
from hil.tire.tire import Tire
from hil.units import GRAVITY_MPS2


def check_tires(car: Vehicle, front: Tire, rear: Tire, speed_kph: float) -> None:
    side_n, share = car.mass_kg * GRAVITY_MPS2 / 2, car.weight_share_front
    check_suits(front, "tire", side_n * share, car.wheel_radius_m, speed_kph)
    check_suits(rear, "rear_tire", side_n * (1 - share), car.wheel_radius_m, speed_kph)
