"""hil against the published equations on tires of our own, and those equations against MFeval."""

import csv
import re

import numpy as np
import pytest
from tir_equations import TIR_FILES, TirPoint, TirValues, tir_values
from tire_samples import CAN_BRAKE, LATERAL_ONLY

from hil import evaluate_tire, load_tire
from hil.tire.model import factors_of, running_of
from hil.tire.names import TIR_SECTIONS
from hil.tire.tir_file import tir_text

TOLERANCE = 0.002  # N, N·m and mm. The compiled functions are good to 2e-7, on forces of up to 8000 N.
OUTPUTS = ("Fx", "Fy", "Mz", "Mx", "My")
# Fz, kappa, alpha, gamma and pressure: no slip, each slip alone, and both, from the linear range to sliding
POINTS = [
    (load_n, kappa, alpha, gamma, pressure_pa)
    for load_n, gamma, pressure_pa in [(1700, -0.09, 2.9e5), (4300, 0, 2.3e5), (7400, 0.07, 1.7e5)]
    for kappa in (-1, -0.12, -0.02, 0, 0.05, 0.4)
    for alpha in (-0.35, -0.03, 0, 0.015, 0.11)
]


def published(values, outputs=OUTPUTS, points=POINTS):
    return np.array([[getattr(TirPoint(values, *point), name)() for point in points] for name in outputs])


def relaxation_mm(values):
    return 1000 * np.transpose([TirPoint(values, *point[:4]).relaxation() for point in POINTS])


def assert_agrees(tire, values, compiled=False):
    found = evaluate_tire(tire, *np.transpose(POINTS), compiled=compiled)
    for name, column, wanted in zip(OUTPUTS, found, published(values), strict=True):
        assert column == pytest.approx(wanted, abs=TOLERANCE), name


def written(tmp_path, text):
    (tmp_path / "mine.tir").write_text(text)
    return tmp_path / "mine.tir"


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("mf52", {}),
        ("mf61", {}),
        ("mf62", {}),
        ("mf61", {"PEX1": 1.1, "PEY1": 1.2, "QEZ1": 0.9, "REX1": 1.6, "REY1": 1.3}),  # E stops at 1
        ("mf61", {"PDY1": -1.02, "PDY2": 0.13, "PKY1": 21, "PKY4": -1.9}),  # a fit may end on these signs
        ("mf61", {"PCX1": -1.6, "PCY1": -1.3, "QDZ1": -0.09}),
        ("mf61", {"PCX1": 0, "PDX1": 0, "PDX2": 0, "PKX1": 0, "PKX2": 0}),  # measured in cornering only
    ],
    ids=str,
)
def test_forces_and_moments(name, changes, compiled):
    assert_agrees(load_tire(TIR_FILES[name], **changes), tir_values(TIR_FILES[name], **changes), compiled)


@pytest.mark.parametrize("point", [(4300, -0.1, 0.05, -0.08), (4300, 0.1, -0.05, 0.08)])
@pytest.mark.parametrize("changes", [{}, {"QDZ1": 0, "QDZ2": 0}, {"QDZ1": -0.09}], ids=str)
def test_a_point_alone_takes_no_short_cut_that_changes_mz(point, changes):
    """Terms are left out where no point of a batch needs them."""
    wanted_nm = TirPoint(tir_values(TIR_FILES["mf61"], **changes), *point).Mz()
    found = evaluate_tire(load_tire(TIR_FILES["mf61"], **changes), *point, compiled=False)
    assert found.Mz == pytest.approx(wanted_nm, abs=TOLERANCE)


@pytest.mark.parametrize("name", TIR_FILES)
def test_relaxation_lengths(name):
    tire, (load_n, _, _, camber_rad, _) = load_tire(TIR_FILES[name]), np.transpose(POINTS)
    running = running_of(tire, factors_of(tire, load_n, camber_rad), load_n, camber_rad)
    found_mm = 1000 * np.array([running.relaxation_x_m, running.relaxation_y_m])
    assert found_mm == pytest.approx(relaxation_mm(tir_values(TIR_FILES[name])), abs=TOLERANCE)


@pytest.mark.parametrize("left_out", [r"L(?!ONG|ENG)\w+|PKY4", r"\w+[2-9](?<!PKY2)", r"[QS]\w+", "INFLPRES"])
def test_what_a_file_leaves_out_has_the_standards_value(tmp_path, left_out):
    path = written(tmp_path, re.sub(f"(?m)^({left_out}) = .*", "", TIR_FILES["mf61"].read_text()))
    assert_agrees(load_tire(path), tir_values(path))


@pytest.mark.parametrize(("force", "other_slip"), [("Fx", 2), ("Fy", 1)])
def test_without_combined_slip_terms_the_pure_curves_hold(force, other_slip):
    points = [point for point in POINTS if not point[other_slip]]
    found = getattr(evaluate_tire(load_tire(TIR_FILES["mf52"], RBY1=0), *np.transpose(points)), force)
    (wanted,) = published(tir_values(TIR_FILES["mf52"]), [f"{force}0"], points)
    assert found == pytest.approx(wanted, abs=TOLERANCE)


@pytest.mark.parametrize(
    "version", ["FITTYP = 5", "FITTYP = 6", "FITTYP = 21", "FITTYP = 52", "PROPERTY_FILE_FORMAT = 'MF_05'"]
)
def test_older_versions_have_the_equations_of_mf_52(tmp_path, version):
    path = written(tmp_path, re.sub("PROPERTY_FILE_FORMAT.*", version, TIR_FILES["mf52"].read_text()))
    assert_agrees(load_tire(path, LGAZ=1), tir_values(path, LGAZ=1))


@pytest.mark.parametrize(
    ("length", "m", "force", "n", "pressure", "pa"),
    [
        ("inch", 0.0254, "pound_force", 0.45359237 * 9.80665, "psi", 0.45359237 * 9.80665 / 0.0254**2),
        ("foot", 12 * 0.0254, "kg_force", 9.80665, "bar", 1e5),
        ("cm", 0.01, "dekanewton", 10, "MPa", 1e6),
    ],
)
def test_a_file_in_other_units_is_the_same_tire(tmp_path, length, m, force, n, pressure, pa):
    values, text = tir_values(TIR_FILES["mf61"]), TIR_FILES["mf61"].read_text()
    sizes = {"UNLOADED_RADIUS": m, "LONGVL": m, "FNOMIN": n, "INFLPRES": pa, "NOMPRES": pa}
    sizes |= {"LONGITUDINAL_STIFFNESS": n / m, "LATERAL_STIFFNESS": n / m}
    for name, size in sizes.items():
        text = re.sub(f"{name} = .*", f"{name} = {values[name] / size}", text)
    text = text.replace("'meter'", length).replace("'newton'", f"{force}\nPRESSURE = {pressure}")
    found = load_tire(written(tmp_path, text)).coefficients
    assert [found[name] for name in sizes] == pytest.approx([values[name] for name in sizes])


@pytest.mark.parametrize("name", TIR_FILES)
def test_a_written_file_has_the_same_forces_and_side(tmp_path, name):
    tire = load_tire(TIR_FILES[name])
    path = written(tmp_path, tir_text(tire, ["A comment\nPCX1 = 9 °"]))
    assert published(tir_values(path)) == pytest.approx(published(tir_values(TIR_FILES[name])))
    again = load_tire(path)
    assert (again.side, again.coefficients) == (tire.side, again.coefficients | tire.coefficients)


@pytest.mark.parametrize("name", TIR_FILES)
def test_an_error_of_5_percent_in_any_value_would_show(name):
    def outputs(values):
        for point in POINTS:
            yield from published(values, points=[point]).flat
        yield from relaxation_mm(values).flat

    values = tir_values(TIR_FILES[name])
    assert len({abs(value) for value in values.values()} - {0, 1}) == len(values)
    right = list(outputs(values))
    for key in values.keys() - {"FILE_VERSION", "FITTYP", "LONGVL"}:  # speed has its test on the drum
        wrong = outputs(TirValues(values | {key: 1.05 * values[key]}))
        assert any(abs(one - other) > 2 * TOLERANCE for one, other in zip(right, wrong, strict=True)), key


def test_our_files_have_every_coefficient_that_hil_applies():
    given = {name for path in TIR_FILES.values() for name in tir_values(path)}
    sections = [names for section, names in TIR_SECTIONS.items() if section.endswith("COEFFICIENTS")]
    assert set().union(*sections) - given == {"LMUV", "QBZ6", "QBZ7", "QBZ8", "QDZ5"}  # in no equation


@pytest.mark.parametrize("name", [*CAN_BRAKE, LATERAL_ONLY])
def test_the_equations_here_match_mfeval(corpus, name):
    rows = list(csv.DictReader((corpus / "tires" / "expected" / f"{name}.csv").read_text().splitlines()))
    points = [[float(row[key] or 0) for key in ("Fz", "kappa", "alpha", "gamma", "pressure")] for row in rows]
    wanted = np.array([[float(row[output]) for row in rows] for output in OUTPUTS[:3]])
    found = published(tir_values(corpus / "tires" / f"{name}.tir"), OUTPUTS[:3], points)
    assert found == pytest.approx(wanted, abs=TOLERANCE)
