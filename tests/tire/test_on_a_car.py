"""Real tires on a car of their size, and one wheel on a drum."""

import numpy as np
import pytest
from open_loop import Car
from tire_samples import CAN_BRAKE, LATERAL_ONLY, exactly

import hil
from hil import InputError, Tire
from hil.plant.wheel_rig import WheelRig, torque_step
from hil.tire.grip import grip_of


def of_its_size(tire):
    """The default car, scaled to load each tire to 90% of its nominal load."""
    scale, radius = 0.9 * 4 * tire.nominal_load_n / 9.81 / 1500, 0.97 * tire.UNLOADED_RADIUS / 0.31
    return {
        "mass_kg": 1500 * scale,
        "yaw_inertia_kgm2": 2500 * scale,
        "wheel_radius_m": 0.31 * radius,
        "wheel_inertia_kgm2": 1.2 * radius**2 * scale**0.7,
        "brake_gain_front_nm_per_bar": 24 * scale * radius,
        "brake_gain_rear_nm_per_bar": 10 * scale * radius,
    }


def car_on(tire, speed_mps, **options):
    return Car(speed_mps, vehicle=of_its_size(tire), tires=(tire, tire), **options)


@pytest.mark.parametrize("name", CAN_BRAKE)
def test_it_does_an_abs_stop(corpus, corpus_tire, tmp_path, name):
    path, car = corpus / "tires" / f"{name}.tir", of_its_size(corpus_tire(name))
    changes = {f"vehicle.{key}": value for key, value in car.items()}
    options = {"clock": "lockstep", "out": tmp_path / "run", "log": False}
    hil.run(tire=path, set=changes, **options).assert_verdict()


def test_the_tire_that_cannot_brake_is_refused_for_a_run(corpus, tmp_path):
    with pytest.raises(InputError, match=f"{LATERAL_ONLY}.tir: the tire cannot brake"):
        hil.run(tire=corpus / "tires" / f"{LATERAL_ONLY}.tir", clock="lockstep", out=tmp_path / "run")


@pytest.mark.parametrize("name", CAN_BRAKE)
@pytest.mark.parametrize("speed_mps", [25, -8])
def test_it_runs_straight_stops_and_stays_at_rest(corpus_tire, name, speed_mps):
    car = car_on(corpus_tire(name, camber_deg=-1), speed_mps)
    rolling = car.drive(3)
    assert np.abs(rolling.y_m).max() < 1e-9
    assert 0 < abs(speed_mps) - rolling.speed_mps[-1] + 0.01 < 1.5
    for pressure_bar in (50, 0):
        car.drive(10, master_pressure_bar=pressure_bar)
        resting = car.drive(10, master_pressure_bar=pressure_bar)
        assert np.ptp(resting.x_m) < 1e-6
        assert np.ptp([resting.fx_n[-1000:], resting.fy_n[-1000:]], axis=1).max() < 1e-3


@pytest.mark.parametrize("name", CAN_BRAKE)
def test_left_and_right_are_mirror_images(corpus_tire, name):
    tire = corpus_tire(name, camber_deg=-1, camber_per_roll=0.3)
    left, right = (
        Car(20, vehicle=of_its_size(tire) | {"roll": True}, tires=(tire, tire)).drive(
            2, steering_wheel_rad=angle
        )
        for angle in (0.6, -0.6)
    )
    assert left.yaw_rate_radps[-1] > 0.1
    assert left.yaw_rate_radps == pytest.approx(-right.yaw_rate_radps, abs=1e-9)
    assert left.mz_nm == pytest.approx(-right.mz_nm[:, [1, 0, 3, 2]], abs=1e-6)


@pytest.mark.parametrize("name", CAN_BRAKE)
@pytest.mark.parametrize("road", ["dry", "ice"])
def test_a_spin_on_locked_wheels_ends_at_rest(corpus_tire, name, road):
    car = car_on(corpus_tire(name), 12, road=road)
    car.plant.truth.yaw_rate_radps, car.plant.truth.vy_mps = 2.0, 3.0
    run = car.drive(40, master_pressure_bar=150)
    energy = (1500 * run.speed_mps**2 + 2500 * run.yaw_rate_radps**2)[500::100]
    assert np.diff(energy).max() < 1e-4 * energy[0]
    assert energy[-1] < 1e-3


def test_my_replaces_the_cars_rolling_resistance(corpus_tire):
    tire = corpus_tire("mfeval_mf52")  # QSY1 is 0.01
    car = of_its_size(tire) | {"drag_area_m2": 0, "rolling_resistance": 0.2}
    run = Car(20, vehicle=car, tires=(tire, tire)).drive(2)
    rolling_kg = car["mass_kg"] + 4 * car["wheel_inertia_kgm2"] / car["wheel_radius_m"] ** 2
    assert -run.ax_mps2[-1] * rolling_kg == pytest.approx(0.01 / 0.97 * car["mass_kg"] * 9.81, rel=1e-3)


def test_wheels_that_lean_with_the_body_lose_side_force():
    def yaw_rate(front):
        return (
            Car(25, vehicle={"roll": True}, tires=(front, Tire()))
            .drive(4, steering_wheel_rad=0.3)
            .yaw_rate_radps
        )

    assert yaw_rate(Tire(camber_per_roll=1))[-1] < 0.95 * yaw_rate(Tire())[-1]


def test_slip_heats_the_tires_air_cools_them_and_distance_wears_them():
    tire = Tire(thermal=True, cooling_w_per_degc=0, life_km=1)
    stop = Car(28, vehicle={"drag_area_m2": 0}, tires=(tire, tire)).drive(6, brake_torque_nm=1e5)
    assert 4000 * (stop.tire_temperature_degc[-1] - 25).sum() == pytest.approx(1500 * 28**2 / 4, rel=0.01)
    assert stop.tire_wear[-1] == pytest.approx(stop.distance_m[-1] / 1000, rel=0.01)
    parked = Car(tires=(Tire(thermal=True, start_temperature_degc=85), Tire())).drive(40)
    assert parked.tire_temperature_degc[-1] == pytest.approx(
        [25 + 60 * np.exp(-0.1)] * 2 + [25] * 2, rel=1e-4
    )


def test_side_force_builds_up_over_the_files_relaxation_length(corpus_tire):
    tire = corpus_tire("mfeval_mf61")
    car = car_on(tire, 5)
    car.plant.chassis.yaw_inertia_kgm2, load_n = 1e9, car.drive(1).load_n[-1, 0]
    angle_rad = car.drive(0.1, steering_wheel_rad=0.016).slip_angle_rad[:, 0]
    dfz = load_n / tire.FNOMIN - 1
    carcass = tire.LATERAL_STIFFNESS * (1 + tire.PCFY1 * dfz + tire.PCFY2 * dfz**2)
    length_m = grip_of(tire, load_n).cornering_n_per_rad / carcass
    # The first step shows the carcass's damper, and the second its spring.
    assert angle_rad[1] - angle_rad[0] == pytest.approx(0.001 * 0.005 / length_m / 1.05**2, rel=0.05)


@pytest.mark.parametrize("torque_nm", [-900, 1100])
def test_on_the_drum_a_torque_step_settles_on_the_curve(torque_nm):
    run = torque_step(Tire(), WheelRig(torque_nm=torque_nm))
    assert run["fx_n"][99] == pytest.approx(-0.012 * 4000)
    assert run["fx_n"][-1] == pytest.approx(torque_nm / 0.31 - 0.012 * 4000)
    slip = run["wheel_speed_radps"][-1] * 0.31 / (80 / 3.6) - 1  # over the hub's speed, in driving too
    assert run["fx_n"][-1] == pytest.approx(exactly(Tire(), 4000, slip).Fx, rel=1e-4)


def test_on_the_drum_too_much_brake_locks_the_wheel():
    run = torque_step(Tire(), WheelRig(torque_nm=-2000))
    assert run["wheel_speed_radps"].min() == run["wheel_speed_radps"][-1] == 0
    assert run["fx_n"][-1] == pytest.approx(-2671.23, abs=0.1)


def test_a_trucks_tire_is_refused_on_a_car(tmp_path):
    path = tmp_path / "truck.tir"
    hil.convert_tire("default", out=path)
    with pytest.raises(InputError, match=r"truck.tir.*a load of 30,000 N.*a wheel carries [\d,]+ N"):
        hil.run(tire=path, set={"tire.FNOMIN": 30_000}, clock="lockstep", out=tmp_path / "run")
