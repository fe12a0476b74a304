"""Seeded random cars, roads and inputs."""

import numpy as np
import pytest
from open_loop import FRICTIONLESS, Car
from random_cars import extreme_vehicle, jumps, kinetic_energy_j

from hil.quantities import Commands
from hil.tire.grip import grip_of
from hil.tire.surface import SURFACES
from hil.tire.tire import Tire


def test_no_accepted_car_and_no_input_gives_nan():
    for seed in range(150):
        random = np.random.default_rng(seed)
        car = Car(
            random.choice([0, 1e-9, 0.1, -20, 100]),
            random.choice(list(SURFACES)),
            extreme_vehicle(random),
            has_valves=seed % 2,
            slope_percent=random.choice([-60, 0, 60]),
            bank_percent=random.choice([-60, 0, 60]),
            roughness=random.choice([0, 0.5]),
        )
        for _ in range(3):
            run = car.drive(
                1,
                steering_wheel_rad=jumps(random, -15, 15),
                master_pressure_bar=jumps(random, 0, 300),
                torque_request_nm=jumps(random, -1e5, 1e5),
            )
            assert np.isfinite(run.rows.view(float)).all(), seed
            assert run.load_n.min() >= 0, seed
            assert run.brake_pressure_bar.min() >= 0, seed
            names = random.choice(Commands.dtype.names, 6)
            car.command(**{name: random.choice([-1e9, 0, 0.5, 1, 100, 1e9]) for name in names})


def test_every_accepted_car_comes_to_rest_without_chatter():
    for seed in range(150):
        random = np.random.default_rng(seed)
        car = Car(3, vehicle=extreme_vehicle(random) | {"wheel_radius_ratios": (1, 1, 1, 1)})
        weight_nm = car.vehicle.mass_kg * 9.81 * car.vehicle.wheel_radius_m
        run = car.drive(
            8,
            brake_torque_nm=random.choice([0.05, 1]) * weight_nm,
            steering_wheel_rad=0.1 * car.vehicle.steering_ratio,
        )
        assert np.ptp(run.ax_mps2[-1000:]) + np.ptp(run.ay_mps2[-1000:]) < 0.01, seed


@pytest.mark.parametrize("road", SURFACES)
def test_braking_and_steering_never_add_energy(road):
    """The carcasses start slack, so the car never has more energy than at the start. Later it can regain
    only what they hold as springs, which is at most force times deflection. Half the cars are extreme."""
    for seed in range(30):
        random = np.random.default_rng(seed)
        vehicle = extreme_vehicle(random) if seed >= 15 else {}
        car = Car(random.choice([0.05, 0.5, 3, -8, 30]), road, vehicle | FRICTIONLESS, has_valves=seed % 2)
        truth = car.signals.truth
        truth.vy_mps, truth.yaw_rate_radps = random.normal(size=2) * truth.vx_mps * [0.3, 0.1] * (seed % 3)
        motion = ("vx_mps", "vy_mps", "yaw_rate_radps", "wheel_speed_radps")
        start_j = kinetic_energy_j(car.vehicle, *(getattr(truth, name) for name in motion))
        run = car.drive(
            5,
            steering_wheel_rad=jumps(random, -8, 8),
            master_pressure_bar=jumps(random, 0, 100),
            brake_torque_nm=jumps(random, 0, 1000, (4,)),
        )
        energy_j = kinetic_energy_j(car.vehicle, *(run.rows[name] for name in motion))
        assert energy_j.max() <= start_j * (1 + 1e-12), seed
        held_j = carcass_energy_j(run, SURFACES[road].peak_slip)
        assert (energy_j[1:] <= np.minimum.accumulate(energy_j + held_j)[:-1] + 1e-6).all(), seed


def carcass_energy_j(run, peak_slip):
    """A carcass is deflected by its relaxation length times its slip, up to the slip of the road's peak.
    Far above its nominal load a tire is soft sideways, and its peak lies further out by as much."""
    along_m, across_m = (
        0.2 * np.minimum(abs(run.slip), peak_slip),
        0.5 * np.minimum(abs(np.tan(run.slip_angle_rad)), 2 * peak_slip * softness(run.load_n)),
    )
    return np.sum(abs(run.fx_n) * along_m + abs(run.fy_n) * across_m, axis=1)


LOADS_N = np.geomspace(4000, 400_000, 50)
GRIPS = grip_of(Tire(), LOADS_N)


def softness(load_n):
    peak_angles_rad = GRIPS.peak_mu_y * LOADS_N / GRIPS.cornering_n_per_rad
    return np.interp(load_n, LOADS_N, peak_angles_rad / peak_angles_rad[0])
