import numpy as np
import pytest
import scipy.io
from tire_samples import CAN_BRAKE, LATERAL_ONLY, OWN, error_share, exactly, noisy, sweeps

from hil import InputError, Tire
from hil.tire.fit.data import RigData, Rows, read_rig_data
from hil.tire.fit.fit import as_tir, fit_tire
from hil.tire.points import Conventions
from hil.tire.tire import build_tires

LOADS = [0.5, 0.8, 1.2, 1.5]
TARGET = 0.01  # of the peak force, RMS, at a load that the fit never saw


def fitted(rows, **options):
    return fit_tire(RigData(rows, [], []), **options)


def without(rows, *outputs):
    return rows._replace(**dict.fromkeys(outputs, rows.Fz * np.nan))


@pytest.mark.parametrize("name", [*CAN_BRAKE[:-1], LATERAL_ONLY])  # the MF 6.2 tire's forces are the 6.1's
def test_noisy_data_give_the_curves_at_an_unseen_load(corpus_tire, name):
    tire = corpus_tire(name)
    fit, truth = fitted(noisy(sweeps(tire, LOADS, 41))), sweeps(tire, [1.0])
    assert list(fit.errors) == ["Fx", "Fy", "Mz"][name == LATERAL_ONLY :]
    for output in fit.errors:
        assert error_share(fit.tire, truth, output) < TARGET * (2 if output == "Mz" else 1)
    assert 1 < np.mean(list(fit.errors["Fy"].percent.values())) < 3.5  # the noise
    build_tires(fit.tire, fit.tire, 0.012)


@pytest.mark.parametrize("pac2002", [False, True])
def test_camber_is_fitted(corpus_tire, pac2002):
    tire = corpus_tire("chrono_suv_pac2002")
    rows = without(noisy(sweeps(tire, LOADS, 31, [-0.06, 0, 0.06], combined=False)), "Mz")
    fit = fitted(rows, pac2002=pac2002)
    assert (6 if pac2002 else 61) == fit.tire.FITTYP
    assert error_share(fit.tire, sweeps(tire, [1.0], cambers=[0.04], combined=False), "Fy") < TARGET


def test_pressure_is_fitted(corpus_tire):
    tire = corpus_tire("mfeval_mf61")
    random = np.random.default_rng(0)
    points = random.uniform([3000, 0, -0.25, 0, 2e5], [10_000, 0, 0.25, 0, 3.2e5], (1500, 5)).T
    fit = fitted(without(Rows(*points, *exactly(tire, *points)[:3]), "Mz"))
    soft = 6000, 0, np.linspace(-0.2, 0.2, 21), 0, 2.1e5
    assert exactly(fit.tire, *soft).Fy == pytest.approx(exactly(tire, *soft).Fy, abs=30)


def test_scattered_points_with_no_pure_sweep(corpus_tire):
    tire = corpus_tire("chrono_185_80R14_pac2002")
    points = np.random.default_rng(0).uniform([2000, -0.5, -0.2, 0, 0], [6000, 0.5, 0.2, 0, 0], (1500, 5)).T
    rows = without(Rows(*points, *exactly(tire, *points)[:3]), "Mz")
    fit = fitted(rows)
    assert max(error_share(fit.tire, rows, force) for force in ("Fx", "Fy")) < TARGET


def test_outliers_are_resisted_and_counted():
    rows = without(noisy(sweeps(Tire(), LOADS, 101, combined=False)), "Mz")
    rows.Fx[::10], rows.Fy[::10] = rows.Fx[::10] + rows.Fz[::10], 99_999
    fit, truth = fitted(rows), sweeps(Tire(), [1.0], combined=False)
    assert max(error_share(fit.tire, truth, force) for force in ("Fx", "Fy")) < TARGET
    assert fit.errors["Fx"].outliers / fit.errors["Fx"].rows == pytest.approx(0.1, abs=0.05)


def test_one_short_sweep_gives_a_tire_that_runs_and_says_what_is_assumed():
    rows = noisy(sweeps(Tire(), [1.0], 201, combined=False))
    fit = fitted(without(rows.at((rows.kappa == 0) & (np.abs(rows.alpha) < 0.04)), "Mz"))
    told = " ".join(fit.warnings)
    for part in (
        "one load only",
        "stop before its peak",
        "do not determine PCY1",
        "Fx is the default tire's",
    ):
        assert part in told
    assert exactly(fit.tire, 4000, -0.1).Fx == pytest.approx(-4197.74, rel=0.005)
    build_tires(fit.tire, fit.tire, 0.012)


def test_a_base_tire_gives_the_missing_force():
    rows = sweeps(Tire(), [1.0], combined=False)
    fit = fitted(without(rows, "Fx", "Mz"), base=Tire(b2=0.7))
    assert exactly(fit.tire, 4000, -0.1).Fx == pytest.approx(exactly(Tire(b2=0.7), 4000, -0.1).Fx, rel=0.005)


@pytest.mark.parametrize("name", ["default", "table"])
def test_another_form_converts_to_tir(name):
    tire = as_tir(OWN[name]).tire
    pure, both = sweeps(OWN[name], [0.9], combined=False), sweeps(OWN[name], [0.9])
    for force in ("Fx", "Fy"):
        assert error_share(tire, pure, force) < TARGET
        assert (
            error_share(tire, both, force) < 3 * TARGET
        )  # the standard's weights differ from the general rule


ROWS = sweeps(OWN["pacejka94"], [0.6, 1.3], 21, [0, 0.05], combined=False)
CLEAN = {name: column for name, column in ROWS._asdict().items() if name != "pressure"}
POUNDS = CLEAN | {name: CLEAN[name] / 4.448222 for name in ("Fz", "Fx", "Fy")} | {"Mz": ROWS.Mz / 0.1129848}
SAE = CLEAN | {name: -CLEAN[name] for name in ("Fz", "alpha", "Fy", "Mz")}
DEGREES = {name: np.degrees(CLEAN[name]) for name in ("alpha", "gamma")}


@pytest.fixture
def read(tmp_path):
    def from_columns(columns, header=None, **options):
        path = tmp_path / "rig.csv"
        table = np.column_stack(list(columns.values()))
        np.savetxt(
            path, table, delimiter=",", header=header or ",".join(columns), comments="", encoding="utf-8"
        )
        return read_rig_data([path], Conventions(**options))

    return from_columns


@pytest.mark.parametrize(
    ("columns", "header", "options"),
    [
        (CLEAN | DEGREES, None, {}),
        (CLEAN | {"kappa": 100 * ROWS.kappa}, None, {}),
        (CLEAN | {"Fz": ROWS.Fz / 1000}, None, {}),
        (CLEAN | {name: CLEAN[name] / 1000 for name in ("Fz", "Fx", "Fy", "Mz")}, None, {}),
        (
            CLEAN | {name: CLEAN[name] / 4.4482216152605 for name in ("Fz", "Fx", "Fy")},
            None,
            {"force_unit": "lbf", "moment_unit": "Nm"},
        ),
        (SAE, "FZ,SL,SA,IA,FX,FY,MZ", {}),
        (SAE | {"Fz": ROWS.Fz}, None, {"signs": "sae"}),
        (CLEAN | {"Fz": -ROWS.Fz}, None, {"signs": "iso"}),
        (CLEAN | {"alpha": -ROWS.alpha, "gamma": -ROWS.gamma}, None, {"signs": "adapted-iso"}),
        (CLEAN | {"Fy": -ROWS.Fy, "Mz": -ROWS.Mz, "gamma": -ROWS.gamma}, None, {"signs": "adapted-sae"}),
        (CLEAN | DEGREES, "Test 7\nLoad,Slip Ratio,Slip Angle,Camber,Fx,Fy,Mz\nN,-,deg,°,N,N,N·m", {}),
        (CLEAN | DEGREES, "fz_n,kappa,alpha_deg,gamma [deg],Fx (N),Fy,Mz", {"angle_unit": "rad"}),
        (CLEAN | DEGREES, "Fz (Newtons),kappa,SA (Grad),IA (degs),fx_newton,Fy,mz_n_m", {}),
        (CLEAN | {"kappa": 100 * ROWS.kappa}, "Fz,Slip Ratio [%],alpha,gamma,Fx,Fy,Mz", {}),
        (CLEAN | {"kappa": 100 * ROWS.kappa}, "Fz,slip_ratio,alpha,gamma,Fx,Fy,Mz", {}),
        (POUNDS, "fz_lbs,kappa,alpha,gamma,Fx [pounds],Fy (lb_f),Mz (in-lb)", {}),
    ],
)
def test_a_table_as_a_rig_writes_it_gives_the_same_rows(read, columns, header, options):
    assert np.allclose(read(columns, header, **options).rows, ROWS, equal_nan=True)


def test_a_small_sweep_in_degrees_is_told_by_its_slope(read):
    alpha = np.radians(np.linspace(-1, 1, 21))
    columns = {"Fz": alpha * 0 + 4000, "SA": np.degrees(alpha), "Fy": exactly(Tire(), 4000, 0, alpha).Fy}
    assert read(columns).rows.alpha == pytest.approx(alpha)


def test_signs_need_no_option_where_both_readings_agree(read):
    alpha = np.linspace(-0.2, 0.2, 41)
    rows = read({"Fz": alpha * 0 + 4000, "alpha": alpha, "Fy": exactly(Tire(), 4000, 0, -alpha).Fy}).rows
    assert rows.Fy == pytest.approx(exactly(Tire(), 4000, 0, rows.alpha).Fy)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (CLEAN | {"alpha": -ROWS.alpha}, "--signs adapted-iso"),
        (CLEAN | {"Fx": -ROWS.Fx}, "Fx falls as kappa rises"),
        (CLEAN | {"Mz": -ROWS.Mz}, "Negate or drop Mz"),
        (CLEAN | {"pressure": ROWS.Fz * 0 + 12}, "bar, psi or kPa.*--pressure-unit"),
        (CLEAN | {"Fy": 20 * ROWS.Fy}, "column fy: .*--force-unit"),
        (CLEAN | {name: CLEAN[name] / 4.448 for name in ("Fz", "Fx", "Fy")}, "in N or in lbf.*--force-unit"),
        ({"Fz [lb]": ROWS.Fz / 4.448, "alpha": ROWS.alpha, "Fy": ROWS.Fy / 4.448}, "column fy: .*pounds"),
        (CLEAN | {"V [mph]": ROWS.Fz * 0 + 25}, "mentions mph.*--force-unit"),
        ({"Fz": ROWS.Fz / 4.448, "alpha": ROWS.alpha, "Fy [N]": ROWS.Fy}, "column fz: it could be in lbf"),
        ({"fz_n [lbf]": ROWS.Fz, "alpha": ROWS.alpha, "Fy": ROWS.Fy}, "two units"),
        ({"Fz": ROWS.Fz, "alpha": ROWS.alpha}, "nothing to fit"),
        ({"alpha": ROWS.alpha, "Fy": ROWS.Fy}, "no column Fz"),
    ],
)
def test_what_is_ambiguous_names_its_remedy(read, columns, message):
    with pytest.raises(InputError, match=f"rig.csv.*{message}"):
        read(columns)


def save_as_version_7_3(path, variables):
    """HDF5 behind a header. Text is UTF-16, and a cell holds references."""
    pytest.importorskip("pymatreader")
    h5py = pytest.importorskip("h5py")

    def put(group, name, value):
        if isinstance(value, dict):
            kind, item = "struct", group.create_group(name)
            for field in value.items():
                put(item, *field)
        elif isinstance(value, str):
            kind, item = "char", group.create_dataset(name, data=np.array([[ord(c)] for c in value], "u2"))
        elif value.dtype == object:
            cells = [
                [put(group.file.require_group("#refs#"), f"{name}{n}", v).ref] for n, v in enumerate(value)
            ]
            kind, item = "cell", group.create_dataset(name, data=cells, dtype=h5py.ref_dtype)
        else:
            kind, item = "double", group.create_dataset(name, data=[value])
        item.attrs["MATLAB_class"] = np.bytes_(kind)
        return item

    with h5py.File(path, "w", userblock_size=512) as file:
        for variable in variables.items():
            put(file, *variable)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def test_a_mat_file_with_two_runs_loses_neither_in_silence(tmp_path):
    scipy.io.savemat(tmp_path / "run.mat", {"a": CLEAN, "b": {name: v[:50] for name, v in CLEAN.items()}})
    with pytest.raises(InputError, match="more than once"):
        read_rig_data([tmp_path / "run.mat"], Conventions())


TRUCK_LBF = CLEAN | {name: 4 * CLEAN[name] / 4.448222 for name in ("Fz", "Fx", "Fy")}
del TRUCK_LBF["Mz"]


@pytest.mark.parametrize("pattern", ["{}_units", "{}Unit", "unit_{}"])
def test_a_unit_in_a_variable_beside_its_vector_is_used(tmp_path, pattern):
    units = {pattern.format(name): "lbf" for name in ("Fz", "Fx", "Fy")}
    scipy.io.savemat(tmp_path / "run.mat", TRUCK_LBF | units)
    assert read_rig_data([tmp_path / "run.mat"], Conventions()).rows.Fz == pytest.approx(4 * ROWS.Fz)


@pytest.mark.parametrize(
    "words",
    [
        {"Units": "US"},
        {"unitSystem": "USCS"},
        {"setup": "EnglishUnits"},
        {"test": {"setup": {"system": "Imperial"}}},
        {"log": np.array(["Run 4", "lbs"], object)},
    ],
)
def test_any_text_of_a_mat_file_may_name_another_system(tmp_path, words):
    scipy.io.savemat(tmp_path / "run.mat", TRUCK_LBF | words)
    with pytest.raises(InputError, match=r"mentions .*--force-unit"):
        read_rig_data([tmp_path / "run.mat"], Conventions())
    rows = read_rig_data([tmp_path / "run.mat"], Conventions(force_unit="lbf")).rows
    assert rows.Fz == pytest.approx(4 * ROWS.Fz)


@pytest.mark.parametrize(
    "title", ["English units", "Loads: kip", "at 110 psi", "Forces in daN", "Load in kg"]
)
@pytest.mark.parametrize("divisor", [1, 1000])
def test_a_title_with_another_unit_stops_any_guess(read, title, divisor):
    columns = TRUCK_LBF | {name: TRUCK_LBF[name] / divisor for name in ("Fz", "Fx", "Fy")}
    with pytest.raises(InputError, match=r"mentions .*--force-unit"):
        read(columns, f"{title}\n" + ",".join(columns))


def test_a_title_in_pounds_stops_a_guess_of_the_moment(read):
    with pytest.raises(InputError, match=r"column mz: .*mentions lb.*--moment-unit"):
        read(CLEAN, "Moments in ft-lb\n" + ",".join(CLEAN), force_unit="N")


def test_a_title_that_names_no_unit_of_force_stops_nothing(read):
    assert read(CLEAN, "Tire of 9 kg, run by Dan in May\n" + ",".join(CLEAN)).rows.Fz == pytest.approx(
        ROWS.Fz
    )


def test_newtons_are_never_assumed_in_silence(read):
    assert any("read in N" in note and "lbf" in note for note in read(CLEAN).notes)
    mixed = read({"Fz [N]": ROWS.Fz, "alpha": ROWS.alpha, "Fy": ROWS.Fy / 4.448})
    assert any("Fy has no unit" in note and "lbf" in note for note in mixed.notes)
    with pytest.raises(InputError, match="mentions lbf"):
        read(CLEAN, "All forces in lbf\n" + ",".join(CLEAN))


@pytest.mark.parametrize(
    "layout",
    [
        "variables",
        "struct",
        "struct array of channels",
        "struct of units",
        "struct for each",
        "matrix",
        "7.3",
    ],
)
@pytest.mark.parametrize(
    ("force", "newtons", "moment", "newton_metres", "length", "metres"),
    [("N", 1, "N-m", 1, "cm", 0.01), ("lb", 4.448222, "ft-lb", 1.355818, "in", 0.0254)],
)
def test_a_rigs_mat_file_gives_the_same_rows(
    tmp_path, layout, force, newtons, moment, newton_metres, length, metres
):
    channels = {
        **{name.upper(): (SAE[name] / newtons, force) for name in ("Fx", "Fy", "Fz")},
        "MZ": (SAE["Mz"] / newton_metres, moment),
        "SA": (np.degrees(SAE["alpha"]), "deg"),
        "IA": (np.degrees(SAE["gamma"]), "deg"),
        "SR": (SAE["kappa"] - 0.03, "none"),  # by the loaded radius
        "SL": (SAE["kappa"], "none"),
        "RE": (0 * ROWS.Fz + 0.25 / metres, length),
    }
    units = {
        "name": np.array(list(channels), object),
        "units": np.array([u for _, u in channels.values()], object),
    }
    if layout == "struct array of channels":
        units = np.rec.fromarrays(list(units.values()), names=list(units))
    variables = {name: values for name, (values, _) in channels.items()} | {
        "channel": units,
        "tireid": "Mine",
    }
    variables = {
        "struct": {"run": variables},
        "struct of units": variables | {"channel": 1, "units": {n: u for n, (_, u) in channels.items()}},
        "struct for each": {name: {"Data": v, "Units": u} for name, (v, u) in channels.items()},
        "matrix": {"data": np.column_stack([values for values, _ in channels.values()]), "channel": units},
    }.get(layout, variables)
    if layout == "7.3":
        save_as_version_7_3(tmp_path / "run.mat", variables)
    else:
        scipy.io.savemat(tmp_path / "run.mat", variables, oned_as="column")
    data = read_rig_data([tmp_path / "run.mat"], Conventions())
    assert np.allclose(data.rows, ROWS, equal_nan=True)
    assert data.radius_m == 0.25


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"MATLAB 7.3 MAT-file".ljust(600), "not a readable|hil.mat."), (b"FZ,SA,FY\n" * 40, "not a readable")],
    ids=len,
)
def test_a_mat_file_that_cannot_be_read_says_why(tmp_path, content, message):
    (tmp_path / "run.mat").write_bytes(content)
    with pytest.raises(InputError, match=f"run.mat: .*{message}"):
        read_rig_data([tmp_path / "run.mat"], Conventions())
