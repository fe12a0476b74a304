"""The driveline in gear, against closed forms and against the plain car."""

import contextlib
import math

import numpy as np
import pytest
from open_loop import FRICTIONLESS, Car
from pydantic import ValidationError
from pytest import approx
from random_cars import extreme_vehicle, jumps, kinetic_energy_j
from typer.testing import CliRunner

from hil.cli import app
from hil.plant.vehicle import Vehicle
from hil.plant.vehicle_file import NAMES, vehicle_data

RPM = math.tau / 60
# 5 kg·m² behind two shafts of 8,000 N·m/rad
TRIAL = FRICTIONLESS | {
    "gear": 1,
    "gear_ratios": [5],
    "engine_inertia_kgm2": 0.2,
    "engine_drag_nm": 0,
    "half_shaft_stiffness_nm_per_rad": 8000,
    "half_shaft_damping_nms_per_rad": 0,
}
MOTOR = FRICTIONLESS | {"gear": 1, "electric": True, "motor_ratio": 10, "motor_inertia_kgm2": 0.05}
NO_GRIP = {"peak_mu": 0.02, "peak_slip": 0.5, "locked_ratio": 1}


def traced(car, duration_s, name, **controls):
    steps = (car.drive(0.001, **controls) for _ in range(round(duration_s * 1000)))
    return np.array([getattr(car.signals.driveline, name) for _ in steps])


def ringing(torque_nm):
    """Frequency and rate of decay, from the peaks."""
    (peaks,) = ((torque_nm[1:-1] > torque_nm[:-2]) & (torque_nm[1:-1] >= torque_nm[2:])).nonzero()
    span_s = (peaks[-1] - peaks[0]) / 1000
    return (len(peaks) - 1) / span_s, math.log(torque_nm[peaks[0] + 1] / torque_nm[peaks[-1] + 1]) / span_s


def twisted(car):
    car.plant.driveline.gear.twist_rad = 0.01
    return car


@pytest.mark.parametrize(("drive", "shafts"), [("front", 2), ("rear", 2), ("all", 4)])
def test_free_wheels_swing_against_the_engine(drive, shafts):
    car = twisted(Car(20, NO_GRIP, TRIAL | {"drive": drive}))
    expected_hz = math.sqrt(shafts * 8000 * (1 / 5 + 1 / (shafts * 1.2))) / math.tau
    assert ringing(traced(car, 1, "shaft_torque_nm"))[0] == approx(expected_hz, rel=0.005)


def test_a_motor_swings_against_held_wheels_and_the_dampers_calm_it():
    shafts = {"half_shaft_stiffness_nm_per_rad": 8000, "half_shaft_damping_nms_per_rad": 10}
    car = twisted(Car(0, vehicle=MOTOR | shafts | {"max_regeneration_nm": 0}))
    hz, decay_per_s = ringing(traced(car, 1, "shaft_torque_nm", brake_torque_nm=2000))
    assert hz == approx(math.sqrt(2 * 8000 / 5) / math.tau, rel=0.005)
    assert decay_per_s == approx(2 * 10 / (2 * 5), rel=0.02)


def test_the_engine_shuffles_against_the_car():
    """At a crawl the tires are springs, in series with the shafts. Soft shafts hide them."""
    car = twisted(Car(0, vehicle=MOTOR | {"max_regeneration_nm": 0, "half_shaft_stiffness_nm_per_rad": 300}))
    car_kgm2 = 1500 * 0.31**2 + 4 * 1.2
    expected_hz = math.sqrt(2 * 300 * (1 / 5 + 1 / car_kgm2)) / math.tau
    assert ringing(traced(car, 3, "shaft_torque_nm"))[0] == approx(expected_hz, rel=0.01)


def test_the_engine_adds_to_the_mass_that_a_torque_accelerates():
    car = Car(15, vehicle=TRIAL | {"half_shaft_damping_nms_per_rad": 50})
    ax_mps2 = car.drive(3, torque_request_nm=600).ax_mps2[-1]
    assert ax_mps2 == approx(600 / 0.31 / (1500 + (5 + 4 * 1.2) / 0.31**2), rel=0.002)
    assert car.signals.sensors.drive_torque_nm == approx(600)
    assert car.signals.driveline.shaft_torque_nm == approx(600 - 5 * ax_mps2 / 0.31, rel=0.002)


def test_stiff_shafts_converge_on_the_plain_car_with_heavier_wheels():
    alike = {"drive": "all", "cg_height_m": 0, "cg_to_front_m": 1.5}  # so no differential turns

    def stop(vehicle):
        brakes = {"brake_torque_nm": lambda t: 500 * np.sin(8 * t)[:, None] ** 2}
        return Car(35, vehicle=FRICTIONLESS | vehicle | alike).drive(1.5, **brakes).fx_n

    plain_n = stop({"wheel_inertia_kgm2": 1.2 + 5 / 4})
    shafts = ({"half_shaft_stiffness_nm_per_rad": each} for each in (2e3, 2e4, 1e7))
    errors_n = [np.abs(stop(TRIAL | each) - plain_n).max() for each in shafts]
    assert errors_n == sorted(errors_n, reverse=True)
    assert errors_n[-1] < 0.005 * np.abs(plain_n).max()


@pytest.mark.parametrize("direction", [1, -1])
def test_engine_drag_follows_its_line_and_no_ecu_can_raise_it(direction):
    car = Car(20 * direction, vehicle=TRIAL | {"engine_drag_nm": 50})
    for commands in ({}, {"drive_torque_nm": -2000 * direction}):
        car.command(**commands).drive(1.5)
        drag_nm = 5 * 50 * (0.4 + 0.6 * car.signals.driveline.engine_speed_radps / (6500 * RPM))
        assert car.signals.sensors.drive_torque_nm == approx(-direction * drag_nm, rel=1e-3)
        assert car.signals.sensors.torque_request_nm == approx(-direction * drag_nm, rel=1e-3)


@pytest.mark.parametrize(
    ("speed_mps", "commands", "expected_nm"),
    [
        (10, {}, lambda _: -400),
        (10, {"drive_torque_limit_nm": -600}, lambda _: -600),
        (10, {"drive_torque_limit_nm": -9000}, lambda _: -800),
        (10, {"drive_torque_limit_nm": -100, "drag_control_active": 1}, lambda _: -100),
        (10, {"drive_torque_limit_nm": -600, "drag_control_active": 1}, lambda _: -400),
        (10, {"drive_torque_limit_nm": 30_000, "drag_control_active": 3}, lambda _: -400),
        (40, {"drive_torque_limit_nm": -9000}, lambda radps: -30_000 / radps),
        (2, {"drive_torque_limit_nm": -9000}, lambda radps: -800 * radps * 0.31 / 2.5),
    ],
)
def test_regeneration_within_its_limits(speed_mps, commands, expected_nm):
    limits = {"max_regeneration_nm": 800, "max_regeneration_kw": 30, "torque_rise_s": 0.02}
    car = Car(speed_mps, vehicle=MOTOR | limits).command(**commands)
    torque_nm = car.drive(0.5).drive_torque_nm[-1]
    assert torque_nm == approx(expected_nm(car.signals.driveline.engine_speed_radps / 10), rel=0.005)


def test_regeneration_never_reverses_the_car():
    run = Car(3, vehicle=MOTOR).command(drive_torque_limit_nm=-9000).drive(15)
    assert run.vx_mps.min() > -1e-6
    assert run.vx_mps[-1] < 0.001


@pytest.mark.parametrize("drive", ["front", "all"])
@pytest.mark.parametrize("direction", [1, -1])
def test_regeneration_turns_no_wheel_backwards(drive, direction):
    vehicle = vehicle_data("ev").vehicle | {"gear": 1, "drive": drive, "lift_off_regeneration_share": 1}
    speeds_radps = direction * Car(direction * 15, "ice", vehicle).drive(3).wheel_speed_radps
    assert -0.5 < speeds_radps.min() < 5


@pytest.mark.parametrize("name", ["compact", "ev", "van-laden"])
def test_lift_off_is_the_same_deceleration_on_any_car(name):
    car = Car(20, vehicle=vehicle_data(name).vehicle | FRICTIONLESS | {"gear": "auto", "lift_off_mps2": 1.5})
    assert car.drive(1.5).ax_mps2[-1] == approx(-1.5, rel=0.08)  # less what turning parts take


def test_drag_makes_the_driven_wheels_slip_on_ice():
    slip = Car(20, "ice", {"gear": 2}).drive(6).slip[-1]
    assert slip[:2].max() < -0.2 < -0.01 < slip[2:].min()


def test_the_clutch_opens_before_a_stall_and_closes_again():
    car = Car(25, vehicle={"gear": 3})
    locked_radps = traced(car, 0.7, "engine_speed_radps", brake_torque_nm=(4000, 4000, 0, 0))
    assert locked_radps.min() == approx(800 * RPM, rel=0.01)
    assert not car.signals.truth.wheel_speed_radps[:2].any()
    wheels_radps = car.drive(2).wheel_speed_radps[-1, :2].mean()
    ratio = car.vehicle.powertrain.ratios[2]
    assert car.signals.driveline.engine_speed_radps == approx(ratio * wheels_radps, rel=1e-3)


@pytest.mark.parametrize("vehicle", [{"gear": 1}, {"gear": 3}, MOTOR])
def test_it_drives_off_and_then_reverses(vehicle):
    car = Car(vehicle=vehicle)
    assert np.abs(car.drive(1).vx_mps).max() == 0
    assert car.drive(3, torque_request_nm=800).vx_mps[-1] > 3.5
    assert car.drive(9, torque_request_nm=-800).vx_mps[-1] < -3.5


def test_the_fuel_is_cut_at_the_greatest_speed():
    car = Car(10, vehicle={"gear": 1})
    car.drive(6, torque_request_nm=2500)
    assert car.signals.driveline.engine_speed_radps == approx(6500 * RPM, rel=0.005)


@pytest.mark.parametrize("name", NAMES)
def test_the_usual_gear_keeps_the_engine_in_its_range(name):
    car = Vehicle(**vehicle_data(name).vehicle | {"gear": "auto", "electric": False})
    for speed_mps in (10, 14, 22, 28, 45):
        ratio = car.powertrain.ratios[car.geared_for(speed_mps).gear - 1]
        assert 2100 < speed_mps / car.wheel_radius_m * ratio / RPM < 5500
    assert car.geared_for(0).gear == 1


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"gear": 7}, "the car has 6"),
        ({"gear": -1}, "Reverse needs no gear"),
        ({"gear": "D"}, '"auto"'),
        ({"gear_ratios": [3, 5]}, "Start with first gear"),
        ({"gear": 1, "gear_ratios": [3.5, 2, 0.8]}, "final drive"),
        ({"gear": 1, "gear_ratios": [13], "engine_inertia_kgm2": 5}, "engine_inertia_kgm2 = 5"),
        ({"gear": 1, "idle_speed_rpm": 3000, "max_engine_speed_rpm": 4000}, "idle_speed_rpm"),
        ({"half_shaft_stiffness_nm_per_rad": 140}, "N·m/°, write 8021"),
    ],
)
def test_an_implausible_driveline_is_refused_by_name(values, named):
    with pytest.raises(ValidationError, match=named):
        Vehicle(**values)


def test_the_summary_of_a_car_in_gear_shows_the_estimates():
    printed = CliRunner().invoke(app, ["vehicle", "--set", "vehicle.gear=auto"]).stdout
    assert "0.18 kg·m², behind the ratios 13.1, 7.47" in printed


def extreme_in_gear(random):
    while True:
        ratios = sorted(np.exp(random.uniform(np.log(0.5), np.log(200), 3)).tolist(), reverse=True)
        geared = {
            "gear": int(random.integers(1, 4)),
            "electric": bool(random.random() < 0.4),
            "gear_ratios": ratios if random.random() < 0.5 else None,
            "lift_off_mps2": 5 if random.random() < 0.2 else None,
            "suspension": False,
        }
        with contextlib.suppress(ValidationError):
            return Vehicle(**extreme_vehicle(random) | geared).model_dump()


def stored_j(car):
    gear, truth = car.plant.driveline.gear, car.signals.truth
    engine_j = car.vehicle.powertrain.inertia_kgm2 * (gear.ratio * gear.engine_radps) ** 2 / 2
    motion = truth.vx_mps, truth.vy_mps, truth.yaw_rate_radps, truth.wheel_speed_radps
    return kinetic_energy_j(car.vehicle, *motion) + engine_j + gear.shaft_nm_per_rad * gear.twist_rad**2 / 2


def test_with_the_pedal_up_no_driveline_adds_energy():
    """Through lock-up, over-revving and the clutch's work. Half the cars are extreme."""
    for seed in range(80):
        random = np.random.default_rng(seed)
        vehicle = extreme_in_gear(random) if seed % 2 else {"gear": seed % 5 + 1, "electric": seed % 3 == 0}
        even = FRICTIONLESS | {"wheel_radius_ratios": (1, 1, 1, 1)}
        car = Car(random.choice([0.5, 5, -8, 30, 70]), random.choice(["dry", "ice"]), vehicle | even)
        energy_j, weight_nm = [stored_j(car)], car.vehicle.mass_kg * 9.81 * car.vehicle.wheel_radius_m
        for _ in range(60):
            brakes_nm = weight_nm * random.random(4) * (random.random() < 0.4)
            car.drive(random.integers(1, 100) / 1000, brake_torque_nm=brakes_nm)
            energy_j.append(stored_j(car))
        # The tires' carcasses hold a little as springs, and give it back.
        held_j = 0.02 * car.vehicle.mass_kg * 9.81
        assert max(energy_j) <= energy_j[0] * (1 + 1e-9), seed
        assert (energy_j <= np.minimum.accumulate(energy_j) + held_j).all(), seed


def test_every_accepted_driveline_takes_any_input_and_comes_to_rest():
    for seed in range(80):
        random = np.random.default_rng(seed)
        car = Car(random.choice([0, 3, -10, 70]), vehicle=extreme_in_gear(random))
        weight_nm = car.vehicle.mass_kg * 9.81 * car.vehicle.wheel_radius_m
        run = car.drive(
            3, torque_request_nm=jumps(random, -1e5, 1e5), brake_torque_nm=jumps(random, 0, weight_nm, (4,))
        )
        assert np.isfinite(run.rows.view(float)).all(), seed
        run = car.drive(25, brake_torque_nm=10 * weight_nm + 1e6)
        assert not run.wheel_speed_radps[-1000:].any(), seed
        assert math.isfinite(car.signals.driveline.shaft_torque_nm), seed
