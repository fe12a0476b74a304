"""Seeded random cars with suspension, and the parameters that are refused."""

import contextlib

import numpy as np
import pytest
from open_loop import FRICTIONLESS, Car
from pydantic import ValidationError
from pytest import approx

from hil.errors import InputError
from hil.plant.suspension_parameters import corners_of, sprung_body
from hil.plant.vehicle import Vehicle
from hil.plant.vehicle_file import NAMES, changed_vehicle, vehicle_data
from hil.scenarios.source import load_source

G = 9.81
# The least and the greatest of each, as it would be on the default car.
MASSIVE = {
    "unsprung_{}_kg": (10, 150),
    "spring_{}_n_per_m": (7e3, 6e5),
    "damper_{}_ns_per_m": (250, 4e4),
    "bump_stop_n_per_m": (12e3, 5e6),
    "tire_spring_n_per_m": (45e3, 5e6),
    "tire_damper_ns_per_m": (1, 3000),
    "fore_aft_spring_n_per_m": (35e3, 2.5e6),
}
SCALE_FREE = {
    **{f"{name}_travel_m": (0.005, 0.5) for name in ("bump", "rebound")},
    **{f"anti_{name}_deg": (-10, 25) for name in ("dive", "lift", "squat")},
    "roll_steer_{}": (-0.3, 0.3),
    "compliance_steer_{}_deg_per_g": (-0.5, 3),
    "roll_centre_{}_m": (-0.2, 0.3),
    "roll_gradient_deg_per_g": (1, 20),
    "roll_stiffness_share_front": (0.25, 0.8),
}


def extreme_vehicle(random):
    """Of any size, with parameters at their ends in a combination that is accepted."""
    while True:
        mass, length = np.exp(random.uniform((-2, -0.6), (3, 0.6)))
        values = {
            "suspension": True,
            "mass_kg": 1500 * mass,
            "yaw_inertia_kgm2": 2500 * mass * length**2 * random.choice([0.3, 1, 3]),
            "roll_inertia_kgm2": 460 * mass * length**2 * random.choice([0.35, 1, 3.5]),
            "cg_to_front_m": length * random.choice([0.6, 1.2, 2]),
            "cg_to_rear_m": length * 1.5,
            "cg_height_m": length * random.choice([0.2, 0.55, 1.1]),
            "track_front_m": length * 1.55,
            "track_rear_m": length * 1.55,
            "wheel_radius_m": length * 0.31,
            "wheel_inertia_kgm2": mass * length**2 * random.choice([0.1, 1.2]),
        }
        for keys, scale in ((MASSIVE, mass), (SCALE_FREE, 1)):
            values |= {
                key.format(axle): scale * random.choice(ends)
                for key, ends in keys.items()
                for axle in ("front", "rear")
                if random.random() < 0.3
            }
        with contextlib.suppress(ValidationError):
            return Vehicle(**values).model_dump()


def energy_j(car, run):
    """Of every mass and spring, above that of the car at rest. The tires' dampers must be off."""
    corners = corners_of(car)
    body, wheels_kg, travel_m = sprung_body(car, corners), corners.unsprung_kg, run.travel_m
    roll, pitch = run.roll_rate_radps[:, None], run.pitch_rate_radps[:, None]
    sinking_mps = (run.travel_rate_mps @ wheels_kg / car.mass_kg)[:, None]
    wheels_mps = run.travel_rate_mps + corners.y_m * roll - corners.x_m * pitch - sinking_mps
    swung_kgm2 = body.mass_kg * body.z_m**2 + wheels_kg.sum() * (car.cg_height_m - car.wheel_radius_m) ** 2
    beyond_m = travel_m - np.clip(travel_m, -car.rebound_travel_m, car.bump_travel_m)
    resting_n = corners.carried_kg * G
    doubled = [
        car.mass_kg * (run.speed_mps**2 + run.heave_rate_mps**2)
        + car.yaw_inertia_kgm2 * run.yaw_rate_radps**2,
        car.wheel_inertia_kgm2 * np.sum(run.wheel_speed_radps**2, axis=1),
        (body.roll_kgm2 + swung_kgm2) * roll[:, 0] ** 2 + (body.pitch_kgm2 + swung_kgm2) * pitch[:, 0] ** 2,
        wheels_mps**2 @ wheels_kg + body.mass_kg * (sinking_mps + body.x_m * pitch)[:, 0] ** 2,
        travel_m**2 @ corners.spring_n_per_m + beyond_m**2 @ corners.stop_n_per_m,
        (travel_m - travel_m[:, [1, 0, 3, 2]]) ** 2 @ corners.bar_n_per_m / 2,
        (run.load_n**2 - resting_n**2) @ (1 / corners.tire_n_per_m),
    ]
    return sum(doubled) / 2 + car.mass_kg * G * run.heave_m + travel_m @ (resting_n - wheels_kg * G)


def test_no_accepted_car_gains_energy_when_it_is_thrown_and_lands():
    for seed in range(300, 400):
        random = np.random.default_rng(seed)
        vehicle = extreme_vehicle(random) | FRICTIONLESS | {"tire_damper_ns_per_m": 0}
        car = Car(random.choice([0, 0, 0.5, 3, -8, 70]), random.choice(["dry", "ice"]), vehicle)
        truth, ride = car.signals.truth, car.signals.suspension
        ride.heave_m, truth.roll_rate_radps, ride.pitch_rate_radps = random.uniform(
            (0.1, -1, -0.5), (0.3, 1, 0.5)
        )
        brakes_nm = random.choice([0, 1], 4) * car.vehicle.mass_kg * G * car.vehicle.wheel_radius_m
        run = car.drive(3, brake_torque_nm=brakes_nm, steering_wheel_rad=random.uniform(-3, 3))
        energies_j = energy_j(car.vehicle, run)
        assert np.isfinite(energies_j).all(), seed
        if not car.plant.suspension.is_overturned:
            # Positions and speeds are half a step apart, so the sum ripples while a stiff part rings.
            assert np.convolve(energies_j, np.ones(50) / 50, "valid").max() <= energies_j[0] * 1.001, seed
            assert energies_j[-1] < energies_j[0], seed


def test_every_accepted_car_stops_from_250_and_comes_to_rest_without_chatter():
    for seed in range(20, 60):
        random = np.random.default_rng(seed)
        car = Car(random.choice([3, 250 / 3.6]), vehicle=extreme_vehicle(random))
        weight_nm = car.vehicle.mass_kg * G * car.vehicle.wheel_radius_m
        run = car.drive(40, brake_torque_nm=weight_nm, steering_wheel_rad=0.3)
        assert np.isfinite(run.rows.view(float)).all(), seed
        if not car.plant.suspension.is_overturned:
            *_, before_mps2, last_mps2 = np.hypot(run.ax_mps2, run.ay_mps2).reshape(4, -1).max(axis=1)
            assert last_mps2 < max(0.01, min(0.7 * before_mps2, 0.3)), (
                seed
            )  # a lightly damped car still sways


def test_no_road_and_no_input_gives_nan():
    for seed in range(60):
        random = np.random.default_rng(seed)
        grade = dict(zip(("slope_percent", "bank_percent"), random.choice([-60, 0, 60], 2), strict=True))
        car = Car(random.choice([0, -20, 100]), vehicle=extreme_vehicle(random), road_class="E", **grade)
        for _ in range(4):
            run = car.drive(
                1,
                steering_wheel_rad=random.uniform(-15, 15),
                master_pressure_bar=random.choice([0, 300]),
                torque_request_nm=random.uniform(-1e5, 1e5),
            )
            assert np.isfinite(run.rows.view(float)).all(), seed
            assert run.load_n.min() >= 0, seed


def corners(name, **changes):
    return corners_of(Vehicle(**changed_vehicle(vehicle_data(name).vehicle, changes, name), suspension=True))


@pytest.mark.parametrize("name", NAMES)
def test_every_preset_rides_at_a_plausible_frequency(name):
    found = corners(name)
    hz = np.sqrt(found.spring_n_per_m / (found.carried_kg - found.unsprung_kg)) / (2 * np.pi)
    assert 1 < hz.min() <= hz.max() < 1.7


def test_every_usual_data_sheet_can_have_a_suspension(tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "car.toml"
    for mass_kg in np.geomspace(500, 18_000, 60):
        size = (mass_kg / 1500) ** 0.2
        sheet = {
            "mass_kg": mass_kg,
            "wheelbase_m": size * random.uniform(2, 3.5),
            "weight_share_front": random.uniform(0.35, 0.68),
            "track_front_m": min(size * random.uniform(1.3, 1.6), 2.1),
            "height_m": min(size * random.uniform(1.1, 2.4), 3.8),
            "wheel_radius_m": size * random.uniform(0.25, 0.38),
            "roll_gradient_deg_per_g": random.uniform(2, 9),
            "payload_kg": mass_kg * random.choice([0, 0.3, 1]),
        }
        path.write_text("\n".join(f"{key} = {value}" for key, value in sheet.items()), encoding="utf-8")
        assert Vehicle(**vehicle_data(path).vehicle, suspension=True).parts == ["suspension"]


def test_the_estimates_follow_the_mass_and_not_the_payload():
    plain, laden, heavy = corners("van"), corners("van-laden", payload_kg=100), corners("van", mass_kg=4100)
    for name in ("unsprung_kg", "spring_n_per_m", "damper_ns_per_m", "bar_n_per_m", "tire_n_per_m"):
        assert getattr(laden, name) == approx(getattr(plain, name)), name
        assert getattr(heavy, name) == approx(2 * getattr(plain, name)), name


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"spring_front_n_per_m": 2000}, "spring_front_n_per_m = 2000 does not fit"),
        ({"unsprung_rear_kg": 400}, "unsprung_rear_kg = 400 does not fit"),
        ({"pitch_inertia_kgm2": 100}, "pitch_inertia_kgm2 = 100 does not fit"),
        ({"cg_height_m": 0}, "cg_height_m must be at least"),
        ({"roll_centre_rear_m": 0.6}, "roll_centre_rear_m must be below"),
        ({"roll_gradient_deg_per_g": 0.2}, "roll_gradient_deg_per_g = 0.2 is too low"),
        ({"roll_stiffness_share_front": 1}, "roll_stiffness_share_front = 1 leaves"),
        ({"anti_roll_bar_rear_nm_per_rad": -1e5}, "cancels the springs"),
        ({f"anti_roll_bar_{axle}_nm_per_rad": -32e3 for axle in ("front", "rear")}, "too soft in roll"),
        ({"unsprung_front_kg": 11, "damper_front_ns_per_m": 12e3}, "front suspension is too stiff"),
        ({"cg_height_m": 1.3, "roll_inertia_kgm2": 200}, "too high for roll_inertia_kgm2"),
        ({"laden_ratio_rear": 0}, "laden_ratio_rear"),
    ],
)
def test_what_does_not_fit_is_refused_by_name_but_only_with_the_suspension_on(changes, words):
    source = load_source("abs-stop").changed({f"vehicle.{key}": value for key, value in changes.items()})
    assert not source.scenario.vehicle.suspension
    with pytest.raises(InputError, match=words):
        _ = source.changed({"vehicle.suspension": True}).scenario


def test_a_rate_in_the_wrong_unit_is_named():
    with pytest.raises(InputError, match="in N/mm, write 30000"):
        _ = load_source("abs-stop").changed({"vehicle.spring_front_n_per_m": 30}).scenario
