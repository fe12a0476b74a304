"""Tires of our own on a drum, on a car and through a fit, held against the published equations."""

import numpy as np
import pytest
from open_loop import Car
from tir_equations import TIR_FILES, TirPoint, tir_values

import hil
from hil import evaluate_tire, load_tire
from hil.plant.wheel_rig import WheelRig, torque_step
from hil.tire.fit.data import RigData, Rows
from hil.tire.fit.fit import fit_tire
from hil.tire.grip import grip_of

PLANT_ERROR = 0.001  # of the peak: the manual's bound on the plant's interpolation
MOMENT_ERROR_NM = 1  # 0.5% of the peak, as in test_forces.py: Mz is least exact near a camber of 0
FIT_ERROR = 0.01  # of the peak, RMS


@pytest.mark.parametrize("name", TIR_FILES)
@pytest.mark.parametrize("speed_mps", [10, 45])
def test_on_the_drum_fx_balances_the_torque_and_my(name, speed_mps):
    rig = WheelRig(torque_nm=-600, load_n=5200, speed_kph=3.6 * speed_mps, duration_s=2)
    run = torque_step(load_tire(TIR_FILES[name], camber_deg=-4), rig)
    camber_rad = np.radians(-4 if name == "mf62" else 4)
    point = TirPoint(tir_values(TIR_FILES[name]), 5200, run["slip"][-1], 0, camber_rad)
    assert run["fx_n"][-1] == pytest.approx(point.Fx(), rel=PLANT_ERROR)
    assert run["fx_n"][-1] * rig.wheel_radius_m + 600 == pytest.approx(point.My(speed_mps), rel=PLANT_ERROR)


@pytest.mark.parametrize("missing", ["RBX1", "RCX1", "RBY1", "RCY1"])
def test_without_combined_slip_terms_a_locked_wheel_opposes_its_sliding(missing):
    rig = WheelRig(torque_nm=-3000, slip_angle_deg=15)
    run = torque_step(load_tire(TIR_FILES["mf52"], **{missing: 0}), rig)
    assert np.degrees(np.arctan2(-run["fy_n"][-1], -run["fx_n"][-1])) == pytest.approx(15, abs=0.1)


def test_a_weight_that_turns_negative_stops_at_0():
    changes = {"RCY1": 1.4, "LVYKA": 0}
    assert TirPoint(tir_values(TIR_FILES["mf61"], **changes), 4400, -1, np.radians(3), 0).Gyk() < -0.1
    run = torque_step(load_tire(TIR_FILES["mf61"], **changes), WheelRig(torque_nm=-3000, slip_angle_deg=3))
    assert (run["slip"][-1], run["fy_n"][-1]) == pytest.approx((-1, 0), abs=0.01)


@pytest.mark.parametrize("speed_mps", [25, -25])
def test_my_replaces_the_cars_rolling_resistance(speed_mps):
    tire = load_tire(TIR_FILES["mf61"])
    car = Car(speed_mps, vehicle={"drag_area_m2": 0, "rolling_resistance": 0.2}, tires=(tire, tire))
    run, values = car.drive(1), tir_values(TIR_FILES["mf61"], QSY2=0)  # Fx is near 0
    my_nm = sum(TirPoint(values, load_n, 0, 0, 0).My(run.vx_mps[-1]) for load_n in run.load_n[-1])
    rolling_kg = 1500 + 4 * 1.2 / 0.31**2
    assert run.ax_mps2[-1] * rolling_kg == pytest.approx(np.sign(speed_mps) * my_nm / 0.31, rel=0.01)


@pytest.mark.parametrize(("front", "rear"), [("mf52", "mf62"), ("mf61", "mf52"), ("mf62", "mf61")])
def test_each_wheel_of_a_car_has_its_tires_forces_mirrored_cambered_and_inflated(front, rear):
    def changes(name):
        return {"LGAZ": 1} if name == "mf52" else {"pressure_bar": 1.9}

    mounted = {"camber_deg": -2, "camber_per_roll": 0.7}
    tires = [load_tire(TIR_FILES[name], **mounted, **changes(name)) for name in (front, rear)]
    run = Car(25, vehicle={"roll": True}, tires=tires).drive(2, steering_wheel_rad=0.5, brake_torque_nm=200)
    for wheel, name in enumerate([front, front, rear, rear]):
        on_the_left = 1 if wheel % 2 == 0 else -1
        mirror = on_the_left * (-1 if name == "mf62" else 1)
        point = TirPoint(
            tir_values(TIR_FILES[name], **changes(name)),
            run.load_n[-1, wheel],
            run.slip[-1, wheel],
            -mirror * run.slip_angle_rad[-1, wheel],
            mirror * (on_the_left * np.radians(2) + 0.7 * run.roll_rad[-1]),
            1.9e5,
        )
        forces_n = run.fx_n[-1, wheel], mirror * run.fy_n[-1, wheel]
        moments_nm = mirror * run.mz_nm[-1, wheel], mirror * run.mx_nm[-1, wheel]
        assert forces_n == pytest.approx((point.Fx(), point.Fy()), abs=PLANT_ERROR * point.Fz)
        assert moments_nm == pytest.approx((point.Mz(), point.Mx()), abs=MOMENT_ERROR_NM)


@pytest.mark.parametrize("name", TIR_FILES)
def test_slip_angle_builds_up_over_the_relaxation_length(name):
    tire = load_tire(TIR_FILES[name])
    car = Car(5, tires=(tire, tire))
    car.plant.chassis.yaw_inertia_kgm2, load_n = 1e9, car.drive(0.5).load_n[-1, 0]
    run = car.drive(0.002, steering_wheel_rad=0.016)  # 0.001 rad at the wheels
    _, length_m = TirPoint(tir_values(TIR_FILES[name]), load_n, 0, 0, 0).relaxation()
    # The first step shows the carcass's damper, which takes 5% at this speed, and the second its spring.
    rise_rad = np.diff(run.slip_angle_rad[:, 0])
    assert rise_rad == pytest.approx(0.001 * 0.001 * run.speed_mps[0] / length_m / 1.05**2, rel=0.05)


@pytest.mark.parametrize("name", TIR_FILES)
def test_key_figures(name):
    values, slips = tir_values(TIR_FILES[name]), np.linspace(0, 1, 1001)
    braking = np.array([-TirPoint(values, 5200, -slip, 0, 0).Fx0() / 5200 for slip in slips])
    cornering = [TirPoint(values, 5200, 0, alpha, 0).Fy0() / 5200 for alpha in slips - 0.5]
    stiffness_n_per_rad = -TirPoint(values, 5200, 0, 0, 0).Ky()
    grip = grip_of(load_tire(TIR_FILES[name]), 5200)
    assert grip.peak_slip == pytest.approx(slips[braking.argmax()], rel=0.02)
    assert (grip.peak_mu, grip.locked_mu, grip.peak_mu_y, grip.cornering_n_per_rad) == pytest.approx(
        (braking.max(), braking[-1], np.ptp(cornering) / 2, stiffness_n_per_rad), rel=1e-4
    )


@pytest.mark.parametrize("name", TIR_FILES)
@pytest.mark.parametrize("speed_mps", [12, -8])
def test_a_car_runs_straight_stops_and_stays_at_rest(name, speed_mps):
    tire = load_tire(TIR_FILES[name], camber_deg=-1)
    car = Car(speed_mps, tires=(tire, tire))
    assert np.abs(car.drive(1).y_m).max() < 1e-9
    for pressure_bar in (50, 0):
        car.drive(10, master_pressure_bar=pressure_bar)
        assert np.ptp(car.drive(5, master_pressure_bar=pressure_bar).x_m) < 1e-6


def test_braking_in_reverse_reads_the_curve_as_braking_forward_does():
    tire = load_tire(TIR_FILES["mf61"])
    run = Car(-15, tires=(tire, tire)).drive(1, brake_torque_nm=400)
    point = TirPoint(tir_values(TIR_FILES["mf61"]), run.load_n[-1, 0], -run.slip[-1, 0], 0, 0)
    assert -run.fx_n[-1, 0] == pytest.approx(point.Fx(), abs=PLANT_ERROR * run.peak_fx_n[-1, 0])


def test_an_abs_stop_passes(tmp_path):
    hil.run(tire=TIR_FILES["mf62"], clock="lockstep", out=tmp_path / "run", log=False).assert_verdict()


@pytest.mark.parametrize("name", ["mf52", "mf61"])
def test_a_fit_to_noisy_data_finds_load_camber_pressure_and_combined_slip(name):
    values, random = tir_values(TIR_FILES[name]), np.random.default_rng(0)

    def measured(count):
        points = random.uniform([2000, -1, -1, -0.07, 1.8e5], [6500, 1, 1, 0.07, 2.9e5], (count, 5))
        points[:, 1:3] *= np.abs(points[:, 1:3]) * [0.6, 0.3]
        points[0::3, 1] = points[1::3, 2] = 0
        at = [TirPoint(values, *point) for point in points]
        if not values.is_mf6:
            points[:, 4] = np.nan
        return points.T, np.transpose([(point.Fx(), point.Fy(), point.Mz()) for point in at])

    (points, outputs), (unseen, wanted) = measured(2400), measured(300)
    peaks = np.abs(wanted).max(axis=1, keepdims=True)
    rows = Rows(*points, *outputs + 0.01 * peaks * random.standard_normal(outputs.shape))
    tire = fit_tire(RigData(rows, [], []), pac2002=not values.is_mf6).tire
    found = evaluate_tire(tire, *np.nan_to_num(unseen))[:3]
    assert np.sqrt(np.mean(((found - wanted) / peaks) ** 2, axis=1)).max() < FIT_ERROR
