"""The plant's compiled, tabulated tires, held at one operating point at a time."""

import numpy as np
import pytest
from tire_samples import CAN_BRAKE, OWN, exactly

from hil import Tire
from hil.jit import Struct, Table, atan, entry, splat
from hil.quantities import Truth
from hil.tire.forces import Tires, load_tires, start_tires, tire_forces
from hil.tire.formula import Grip
from hil.tire.grip import grip_of
from hil.tire.steady import Contact
from hil.tire.surface import DRY, SURFACES
from hil.tire.tire import build_tires

EVERY_TIRE = [*OWN, *CAN_BRAKE]
MAX_ERROR = 0.001  # of the peak force


class Points(Struct):
    tires: Tires
    rows: Table[Truth]


@entry
def _hold(points, road):
    tires = points.tires
    grip = Grip(splat(road[0]), splat(road[1]), splat(road[2]), splat(road[3]))
    for truth in points.rows:
        hub_mps, tangent = splat(truth.vx_mps), truth.slip_angle_rad
        load_tires(tires, truth, hub_mps, truth.wheel_speed_radps)
        forces = tire_forces(tires, truth, Contact(truth.load_n, truth.slip, atan(tangent), tangent), grip)
        truth.fx_n, truth.fy_n, truth.peak_fx_n = forces.fx_n, forces.fy_n, forces.peak_fx_n


def held(tire, load_n, slip=0.0, angle_rad=0.0, road=DRY, roll_rad=0.0, tread_mps=20.0, rear=None):
    """All four wheels at each point, with the bench's signs."""
    load_n, slip, angle_rad, roll_rad = np.broadcast_arrays(*np.atleast_1d(load_n, slip, angle_rad, roll_rad))
    tires, table = build_tires(tire, rear or tire, 0.0), Table(Truth, len(load_n))
    start_tires(tires, table[0])
    rows = table.array
    rows[:] = rows[0]
    rows["vx_mps"], rows["roll_rad"], rows["wheel_speed_radps"] = 20, roll_rad, tread_mps
    for name, values in {"load_n": load_n, "slip": slip, "slip_angle_rad": np.tan(angle_rad)}.items():
        rows[name] = values[:, np.newaxis]
    _hold(Points(tires=tires, rows=table), road.grip())
    return rows


@pytest.fixture
def any_tire(request):
    def find(name, **changes):
        if name in OWN:
            return Tire(**OWN[name].model_dump() | changes)
        return request.getfixturevalue("corpus_tire")(name, **changes)

    return find


@pytest.mark.parametrize("name", EVERY_TIRE)
@pytest.mark.parametrize("camber_per_roll", [0, 0.6])
def test_the_plant_is_within_its_bound_of_the_exact_formula(any_tire, name, camber_per_roll):
    tire = any_tire(name, camber_deg=-1.2, camber_per_roll=camber_per_roll)
    random = np.random.default_rng(0)
    share, slip, angle_rad, roll_rad = random.uniform([0.1, -1, -1, -0.1], [1.8, 1, 1, 0.1], (3000, 4)).T
    load_n, slip, angle_rad = tire.nominal_load_n * share, slip**3, 0.35 * angle_rad**3
    rows = held(tire, load_n, slip, angle_rad, roll_rad=roll_rad)
    for wheel, leans_right in enumerate([1, -1, 1, -1]):
        mirror = leans_right * (1 if tire.side == "left" else -1)
        camber_rad = np.radians(1.2) * leans_right + camber_per_roll * roll_rad
        exact = exactly(tire, load_n, slip, -mirror * angle_rad, mirror * camber_rad)
        peak_n = rows["peak_fx_n"][:, wheel]
        assert np.abs((rows["fx_n"][:, wheel] - exact.Fx) / peak_n).max() < MAX_ERROR
        # Near lock some fitted weights turn negative, and the plant stops them at 0.
        is_kept = np.abs(slip) < 0.5
        for found, wanted in (("fy_n", exact.Fy), ("mz_nm", exact.Mz), ("mx_nm", exact.Mx)):
            errors = (mirror * rows[found][:, wheel] - wanted)[is_kept]
            scale = peak_n[is_kept] if found == "fy_n" else 5 * np.abs(wanted).max() + 1e-9
            assert np.abs(errors / scale).max() < MAX_ERROR, found


def test_front_and_rear_may_be_of_different_forms(corpus_tire):
    front, rear = corpus_tire("mfeval_mf61"), OWN["table"]
    point = np.linspace(500, 8000, 50), -0.05, 0.04
    mixed = held(front, *point, rear=rear)
    for name in ("fx_n", "fy_n", "mz_nm"):
        assert mixed[name][:, :2] == pytest.approx(held(front, *point)[name][:, :2], rel=1e-3)
        assert mixed[name][:, 2:] == pytest.approx(held(rear, *point)[name][:, 2:], rel=1e-3)


def curve_on(tire, road, direction="x"):
    """The peak, the slip there and what is left at a slip of 1."""
    slips, load_n = np.geomspace(0.01, 1, 2000), tire.nominal_load_n
    rows = held(tire, load_n, *((-slips, 0) if direction == "x" else (0, slips)), road=SURFACES[road])
    mu = np.abs(rows[f"f{direction}_n"][:, 0]) / load_n
    return mu.max(), slips[mu.argmax()], mu[-1] / mu.max()


@pytest.mark.parametrize(
    ("road", "figures"),
    {
        "dry": (1.05, 0.097, 0.64),
        "wet": (0.75, 0.09, 0.62),
        "snow": (0.30, 0.12, 0.70),
        "ice": (0.10, 0.06, 0.65),
        "deep_snow": (0.30, 0.30, 0.95),
        "gravel": (0.60, 1.0, 1.00),
    }.items(),
)
def test_the_default_tire_has_each_roads_figures(road, figures):
    assert curve_on(Tire(), road) == pytest.approx(figures, rel=0.006)
    told = grip_of(Tire(), 4000, SURFACES[road])
    assert (told.peak_mu, told.peak_slip, told.locked_mu / told.peak_mu) == pytest.approx(figures, rel=0.01)


@pytest.mark.parametrize("name", EVERY_TIRE)
@pytest.mark.parametrize("direction", "xy")
def test_a_road_keeps_its_ratios_and_the_sense_of_its_tail_on_any_tire(any_tire, name, direction):
    tire = any_tire(name)
    dry_peak, dry_slip, dry_tail = curve_on(tire, "dry", direction)
    for road in ("wet", "snow", "ice", "deep_snow"):
        (peak, slip, tail), usual = curve_on(tire, road, direction), SURFACES[road]
        assert peak / dry_peak == pytest.approx(usual.peak_mu / DRY.peak_mu, rel=0.002)
        if dry_slip < 0.25:
            assert slip / dry_slip == pytest.approx(usual.peak_slip / DRY.peak_slip, rel=0.01)
            assert (tail > dry_tail) == (usual.locked_ratio > DRY.locked_ratio)
    assert curve_on(tire, "gravel", direction)[1] == 1


@pytest.mark.parametrize("name", EVERY_TIRE)
def test_a_lifted_wheel_has_no_grip_and_an_overloaded_one_stays_sound(any_tire, name):
    load_n = np.array([0, 1, 10, 300, 1e5, 1e6])
    rows = held(any_tire(name), load_n, -0.3, 0.3)
    assert (rows["fx_n"][1:] < 0).all() and (rows["fy_n"][1:] > 0).all()
    assert (np.hypot(rows["fx_n"], rows["fy_n"]) <= 2 * load_n[:, np.newaxis]).all()


@pytest.mark.parametrize("name", [*OWN, "chrono_sedan_pac2002", "chrono_truck_60psi_fittyp5"])
def test_a_locked_wheel_opposes_its_sliding(any_tire, name):
    angle_rad, tire = np.linspace(-1.4, 1.4, 57), any_tire(name)
    for road in SURFACES.values():
        rows = held(tire, tire.nominal_load_n, -1, angle_rad, road, tread_mps=0)
        assert np.abs(np.arctan2(rows["fy_n"], -rows["fx_n"]).T - angle_rad).max() < np.radians(1)


def test_a_locked_default_tire_does_not_steer_again():
    assert held(Tire(), 4000, -1, np.radians(5))["fy_n"] == pytest.approx(230, abs=5)


@pytest.mark.parametrize("name", CAN_BRAKE)
def test_locked_it_keeps_under_a_third_of_its_side_force(corpus, corpus_tire, name):
    tire = corpus_tire(name)
    for angle_rad in (-0.1, 0.1):
        rolling, locked = held(tire, tire.nominal_load_n, [0, -1], angle_rad)["fy_n"]
        assert (np.abs(locked / rolling) < 1 / 3).all()


def test_temperature_scales_d_and_wear_scales_b():
    slips, new = np.linspace(-0.3, 0, 31), Tire()
    hot = Tire(thermal=True, start_temperature_degc=75, grip_loss_per_degc=0.004)
    assert held(hot, 4000, slips)["fx_n"] == pytest.approx(0.8 * held(new, 4000, slips)["fx_n"], abs=0.01)
    assert held(Tire(wear=0.5), 4000, slips)["fx_n"] == pytest.approx(held(new, 4000, 0.85 * slips)["fx_n"])


def test_inflation_pressure_reaches_the_plant(corpus_tire):
    tire = corpus_tire("mfeval_mf61", pressure_bar=2.0)
    found_n = held(tire, 6000, 0, 0.03)["fy_n"][0, 1]
    assert found_n == pytest.approx(exactly(tire, 6000, 0, -0.03, 0, 2e5).Fy, rel=1e-3)
    assert abs(found_n / exactly(tire, 6000, 0, -0.03, 0, 2.6e5).Fy - 1) > 0.05
