"""Each form against its check values, its printed equations or another implementation."""

import pickle

import numpy as np
import pytest
from tire_samples import CAN_BRAKE, LATERAL_ONLY, OWN, SI, exactly

from hil import InputError, Tire, evaluate_tire, load_tire
from hil.settings import validate
from hil.tables import read_table
from hil.tire.formula import LAST_KNEE, Curve, pure
from hil.tire.model import peak_slip
from hil.tire.tire import build_tires

SLIPS = np.linspace(-1, 1, 41)
ANGLES_RAD = np.linspace(-0.4, 0.4, 40)


def magic(x, b, c, d, e, sh=0.0, sv=0.0):
    bx = b * (x + sh)
    return d * np.sin(c * np.arctan(bx - e * (bx - np.arctan(bx)))) + sv


def test_the_default_tire_has_its_check_values():
    assert exactly(Tire(), 4000, [-0.02, -0.1, -1]).Fx == pytest.approx(
        [-2054.21, -4197.74, -2671.23], abs=0.005
    )
    side_n = exactly(Tire(), 4000, alpha=-np.radians([1, 5, 15])).Fy
    assert side_n == pytest.approx([996.99, 3308.85, 3783.90], abs=0.005)


def test_constants():
    tire = OWN["constants"]
    assert exactly(tire, 4000, SLIPS).Fx == pytest.approx(magic(SLIPS, 12, 1.6, 4200, 0.4, 0.002, 30))
    expected_n = magic(ANGLES_RAD, 9, 1.3, 1800, -0.5, -0.003, 30)
    assert exactly(tire, 2000, alpha=-ANGLES_RAD).Fy == pytest.approx(expected_n, abs=0.01)


def test_a_table_is_interpolated_and_scales_with_load_beyond_its_ends():
    tire = OWN["table"]
    assert exactly(tire, 3050, SLIPS).Fx == pytest.approx(magic(SLIPS, 13, 1.6, 3350, 0.25), abs=1e-6)
    assert exactly(tire, 14_000, SLIPS).Fx == pytest.approx(magic(SLIPS, 11, 1.6, 13_800, 0.5), abs=1e-6)
    assert exactly(tire, 4100, alpha=-ANGLES_RAD).Mz == pytest.approx(magic(ANGLES_RAD, 12, 2.2, -55, -1))


def test_units_change_nothing():
    in_degrees = {"angle_unit": "deg", "slip_unit": "percent", "fx_b": 0.12, "fx_sh": 0.2}
    in_degrees |= {"fy_b": np.radians(9), "fy_sh": np.degrees(-0.003)}
    tire = Tire(**OWN["constants"].model_dump() | in_degrees)
    assert np.allclose(exactly(tire, 3000, SLIPS, 0.1), exactly(OWN["constants"], 3000, SLIPS, 0.1))


@pytest.mark.parametrize("form", ["pacejka89", "pacejka94"])
def test_published_polynomials_follow_their_printed_equations(form):
    tire, z, g, slip, angle = OWN[form], 5.0, 3.0, 100 * SLIPS, np.degrees(ANGLES_RAD)
    a, b, c = ([tire.coefficients.get(f"{stem}{n}", 0) for n in range(21)] for stem in "abc")
    dx, dy, dz = b[1] * z**2 + b[2] * z, a[1] * z**2 + a[2] * z, c[1] * z**2 + c[2] * z
    ex, ey, ez = b[6] * z**2 + b[7] * z + b[8], a[6] * z + a[7], c[7] * z**2 + c[8] * z + c[9]
    x_shifts = b[9] * z + b[10], b[11] * z + b[12]
    if form == "pacejka89":
        y_shifts = a[8] * g + a[9] * z + a[10], a[11] * z * g + a[12] * z + a[13]
        z_shifts = c[11] * g + c[12] * z + c[13], (c[14] * z**2 + c[15] * z) * g + c[16] * z + c[17]
        ez *= 1 - c[10] * g
    else:
        y_shifts = a[8] * z + a[9] + a[10] * g, a[11] * z + a[12] + (a[13] * z**2 + a[14] * z) * g
        z_shifts = c[11] * z + c[12] + c[13] * g, c[14] * z + c[15] + (c[16] * z**2 + c[17] * z) * g
        dy, dz = dy * (1 - a[15] * g**2), dz * (1 - c[18] * g**2)
        ex *= 1 - b[13] * np.sign(slip + x_shifts[0])
        ey *= 1 - (a[16] * g + a[17]) * np.sign(angle + y_shifts[0])
        ez *= (1 - (c[19] * g + c[20]) * np.sign(angle + z_shifts[0])) / (1 - c[10] * g)
    bx = (b[3] * z**2 + b[4] * z) * np.exp(-b[5] * z) / (b[0] * dx)
    by = a[3] * np.sin(2 * np.arctan(z / a[4])) * (1 - a[5] * g) / (a[0] * dy)
    bz = (c[3] * z**2 + c[4] * z) * (1 - c[6] * g) * np.exp(-c[5] * z) / (c[0] * dz)

    cornering = exactly(tire, 5000, 0, -ANGLES_RAD, -np.radians(g))
    assert exactly(tire, 5000, SLIPS).Fx == pytest.approx(magic(slip, bx, b[0], dx, ex, *x_shifts))
    assert cornering.Fy == pytest.approx(magic(angle, by, a[0], dy, ey, *y_shifts))
    assert cornering.Mz == pytest.approx(magic(angle, bz, c[0], dz, ez, *z_shifts))


@pytest.mark.parametrize("name", [*CAN_BRAKE, LATERAL_ONLY])
@pytest.mark.parametrize("compiled", [False, True])
def test_tir_files_match_mfeval(corpus, corpus_tire, name, compiled):
    table = read_table(corpus / "tires" / "expected" / f"{name}.csv")
    points = [table[column] for column in ("fz", "kappa", "alpha", "gamma")]
    found = evaluate_tire(
        corpus_tire(name), *points, np.nan_to_num(table.with_gaps("pressure")), compiled=compiled
    )
    for output in ("Fx", "Fy", "Mz"):
        assert getattr(found, output) == pytest.approx(table[output.lower()], abs=0.05)


def test_overturning_and_rolling_moments(corpus_tire):
    p, g = corpus_tire("mfeval_mf52"), 0.05
    found = exactly(p, 7000, -0.03, 0.06, g)
    assert found.Mx == pytest.approx(0.4 * 7000 * (p.QSX1 - p.QSX2 * g + p.QSX3 * found.Fy / p.FNOMIN))
    assert found.My == pytest.approx(-0.4 * 7000 * 0.01)

    p = corpus_tire("mfeval_mf61")
    found, load = exactly(p, 5000, 0, 0.06, g, 1.2 * p.NOMPRES), 5000 / p.FNOMIN
    side = found.Fy / p.FNOMIN
    wave = np.cos(p.QSX5 * np.arctan((p.QSX6 * load) ** 2)) * np.sin(
        p.QSX7 * g + p.QSX8 * np.arctan(p.QSX9 * side)
    )
    by_camber = g * (p.QSX10 * np.arctan(p.QSX11 * load) - p.QSX2 * (1 + 0.2 * p.PPMX1))
    assert found.Mx == pytest.approx(0.3943 * 5000 * (p.QSX1 + by_camber + p.QSX3 * side + p.QSX4 * wave))
    assert found.My == pytest.approx(-0.3943 * p.FNOMIN * 0.01044 * load**0.85 * 1.2**-0.4)


@pytest.mark.parametrize("name", OWN)
def test_compiled_points_match_exact_ones_in_any_shape(name):
    random = np.random.default_rng(0)
    points = random.uniform([-100, -1, -1.5, -0.1], [9000, 1, 1.5, 0.1], (3, 3001, 4)).T
    found, exact = np.array(evaluate_tire(OWN[name], *points)), np.array(exactly(OWN[name], *points))
    assert found.shape == (5, 3001, 3)
    assert np.abs(found - exact).max() < 0.02
    assert not found[:, points[0] <= 0].any()


def test_a_point_that_is_not_a_number_gives_none():
    assert np.isnan(evaluate_tire(Tire(), [4000, np.nan], -0.1).Fx).tolist() == [False, True]


@pytest.mark.parametrize("tire", OWN.values(), ids=OWN)
def test_a_tire_survives_json_and_can_be_a_key(tire):
    assert {tire: 1}[Tire.model_validate_json(tire.model_dump_json())]


CURVES = {"form": "constants", **SI, "fx_b": 12, "fx_c": 1.6, "fx_e": 0}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"b22": 1}, "unknown key b22"),
        ({"form": "pacejka"}, "Did you mean pacejka"),
        ({"b2": float("nan")}, "b2 = nan"),
        ({"b2": [1, 2]}, "b2 = .1, 2.: it must be a number"),
        ({"pressure_bar": 2}, "no terms for pressure"),
        ({"form": "pacejka94", "b0": 1.6}, "angle_unit is missing"),
        ({"form": "polynomial", **SI, "force_unit": "N", "b0": 1.6}, "b2 is missing"),
        (CURVES, "either fx_d or fx_mu"),
        (CURVES | {"fx_d": 4000}, "load_n is missing"),
        (CURVES | {"form": "table", "load_n": [2000, 4000], "fx_mu": [1, 1, 1]}, "3 values for 2 loads"),
        ({"form": "tir", "FITTYP": 61, "FNOMIN": 4.0}, "FNOMIN is 4"),
    ],
)
def test_bad_keys_are_refused_by_name(keys, message):
    with pytest.raises(InputError, match=message):
        validate(Tire, keys, "mine.toml")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"b4": 0}, "cannot brake"),
        ({"a3": -60_000}, "Fy has the wrong sign"),
        ({"b2": 1050}, "peak of Fx is an implausible"),
        ({"angle_unit": "deg"}, "slope of Fy is an implausible"),
        ({"b0": 2.4}, "a sliding tire keeps under"),
    ],
)
def test_a_tire_that_cannot_run_is_refused_with_the_reason(changes, reason):
    with pytest.raises(InputError, match=f"rear_tire: .*{reason}"):
        build_tires(Tire(), Tire(**changes), 0.012)


def test_a_copy_of_a_tire_has_a_hash_of_its_own():
    tire = Tire()
    stored = pickle.dumps(tire)
    assert hash(tire) != hash(tire.model_copy(update={"wear": 0.5})) == hash(Tire(wear=0.5))
    assert pickle.dumps(tire) == stored  # another process hashes text differently


def test_a_toml_file_states_its_form_or_changes_a_tir_file(tmp_path, corpus):
    path = tmp_path / "mine.toml"
    path.write_text("b2 = 1.1")
    with pytest.raises(InputError, match="form is missing"):
        load_tire(path)
    path.write_text('Form = "Default"\nb2 = 1.1')
    assert load_tire(path) == Tire(b2=1.1, name="mine.toml")
    path.write_text(f"tir = '{corpus / 'tires' / 'mfeval_mf61.tir'}'\nlmux = 0.8")
    assert (load_tire(path).LMUX, load_tire(path).PCX1) == (0.8, 1.5482)


def test_the_peak_slip_is_where_a_fine_search_finds_the_later_peak():
    ranges = [(4, 40), (1.3, 2.2), (0.5, 1.2), (-5, 0.6), (-0.3, 0.3), (-0.01, 0.01), (0, 0)]
    curve = Curve(*np.random.default_rng(0).uniform(*np.transpose(ranges), (100, len(ranges))).T)
    slips = np.linspace(0, LAST_KNEE, 8001)[:, np.newaxis]
    peaks = [slips[(side * pure(curve, side * slips)).argmax(axis=0), 0] for side in (-1, 1)]
    np.testing.assert_allclose(peak_slip(curve), np.max(peaks, axis=0), atol=1e-4)
