"""What a car can do, from closed forms: its balance in a turn, and its straight braking without drag."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hil.plant.vehicle import Vehicle
from hil.tire.grip import grip_of
from hil.tire.surface import Surface
from hil.tire.tire import Tire
from hil.units import GRAVITY_MPS2, KPH

Axles = NDArray[np.float64]  # front and rear, for one wheel of each


class Cornering(NamedTuple):
    stiffness_front_n_per_rad: float  # of the axle
    stiffness_rear_n_per_rad: float
    understeer_deg_per_g: float  # at the road wheels
    characteristic_speed_kph: float | None  # of the greatest yaw gain, for a car that understeers
    critical_speed_kph: float | None  # above which a car that oversteers is unstable
    tipping_g: float


class Braking(NamedTuple):
    """With the same pressure at every wheel, raised slowly. An axle without brakes never locks: None."""

    lock_front_bar: float | None
    lock_rear_bar: float | None
    locks_first: str
    ideal_m: float  # with every tire at its peak
    first_lock_m: float  # just short of it: the best without a controller
    locked_m: float


def cornering(car: Vehicle, tires: tuple[Tire, Tire]) -> Cornering:
    loads_n = _loads_n(car, 0)
    stiffness = [
        float(grip_of(tire, load).cornering_n_per_rad) for tire, load in zip(tires, loads_n, strict=True)
    ]
    rad_per_g = loads_n[0] / stiffness[0] - loads_n[1] / stiffness[1]
    is_neutral = abs(rad_per_g) < 1e-5
    speed_kph = None if is_neutral else math.sqrt(GRAVITY_MPS2 * car.wheelbase_m / abs(rad_per_g)) / KPH
    track_m = car.track_front_m * car.weight_share_front + car.track_rear_m * (1 - car.weight_share_front)
    return Cornering(
        stiffness_front_n_per_rad=2 * stiffness[0],
        stiffness_rear_n_per_rad=2 * stiffness[1],
        understeer_deg_per_g=math.degrees(rad_per_g),
        characteristic_speed_kph=speed_kph if rad_per_g > 0 else None,
        critical_speed_kph=speed_kph if rad_per_g < 0 else None,
        tipping_g=track_m / (2 * max(car.cg_height_m, 1e-3)),
    )


def braking(car: Vehicle, tires: tuple[Tire, Tire], road: Surface, speed_mps: float) -> Braking:
    """Tabulates the forces over deceleration, and finds where each case's forces give that deceleration."""
    mps2 = GRAVITY_MPS2 * np.geomspace(1e-5, 20, 300)
    loads_n = _loads_n(car, mps2)
    grips = [grip_of(tire, load, road) for tire, load in zip(tires, loads_n, strict=True)]
    peak_n = loads_n * [grip.peak_mu for grip in grips]
    locked_n = loads_n * [grip.locked_mu for grip in grips]

    def balance(forces_n: Axles) -> float:
        surplus_n = 2 * forces_n.sum(axis=0) - car.mass_kg * mps2
        after = max(int(np.argmax(surplus_n < 0)), 1)
        return float(np.interp(0, surplus_n[[after, after - 1]], mps2[[after, after - 1]]))

    nm_per_bar = np.array([[car.brake_gain_front_nm_per_bar], [car.brake_gain_rear_nm_per_bar]])
    gains = nm_per_bar / car.wheel_radius_m
    spin_n = car.wheel_inertia_kgm2 / car.wheel_radius_m**2 * mps2  # of the brake's force, to slow the wheel
    lock_bar = (peak_n + spin_n) / np.maximum(gains, 1e-9)
    first_mps2 = balance(gains * lock_bar.min(axis=0) - spin_n)
    at_first = [float(np.interp(first_mps2, mps2, bar)) for bar in lock_bar]
    first = int(np.argmin(at_first))
    second_mps2 = balance(np.array([locked_n[first], peak_n[1 - first]]))
    second_bar = max(float(np.interp(second_mps2, mps2, lock_bar[1 - first])), at_first[first])
    front_bar, rear_bar = (at_first[0], second_bar) if first == 0 else (second_bar, at_first[1])
    return Braking(
        lock_front_bar=front_bar + car.pad_contact_bar,
        lock_rear_bar=rear_bar + car.pad_contact_bar if car.brake_gain_rear_nm_per_bar else None,
        locks_first=("front", "rear")[first],
        ideal_m=speed_mps**2 / (2 * balance(peak_n)),
        first_lock_m=speed_mps**2 / (2 * first_mps2),
        locked_m=speed_mps**2 / (2 * balance(locked_n)),
    )


def _loads_n(car: Vehicle, deceleration_mps2: float | Axles) -> Axles:
    share = car.weight_share_front + deceleration_mps2 / GRAVITY_MPS2 * car.cg_height_m / car.wheelbase_m
    share = np.minimum(share, 1)
    return car.mass_kg * GRAVITY_MPS2 / 2 * np.array([share, 1 - share])
