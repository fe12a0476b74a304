import hashlib
import io
import sys

import numpy as np
import pytest
from tire_samples import LATERAL_ONLY, exactly, noisy, sweeps

from hil import Tire, load_tire
from hil.cli import main
from hil.tire.charts import tire_charts


@pytest.fixture
def hil_tire(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["hil", "tire", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        printed = capsys.readouterr()
        assert end.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


def table_of(text):
    return np.genfromtxt(io.StringIO(text), delimiter=",", names=True)


@pytest.mark.parametrize("name", ["mfeval_mf61", "chrono_sedan_pac2002", LATERAL_ONLY])
def test_eval_prints_the_reference_rows(hil_tire, corpus, name):
    points = corpus / "tires" / "expected" / f"{name}.csv"
    found, wanted = (
        table_of(hil_tire("eval", corpus / "tires" / f"{name}.tir", points)),
        table_of(points.read_text()),
    )
    for column in ("Fz", "kappa", "Fx", "Fy", "Mz"):
        assert found[column] == pytest.approx(wanted[column], abs=0.05)


def test_eval_takes_stated_units_and_guesses_none(hil_tire, tmp_path):
    (tmp_path / "points.csv").write_text("Fz [kN];kappa;alpha\n4,0;0;-5\n")
    assert "line 2, column alpha: -5 is out of range" in hil_tire("eval", "default", "points.csv", status=2)
    found = table_of(hil_tire("eval", "default", "points.csv", "--angle-unit", "deg"))
    assert found["Fy"] == pytest.approx(3308.85, abs=0.005)


def test_fit_writes_a_tire_with_its_provenance_and_a_report(hil_tire, tmp_path):
    rows = noisy(sweeps(Tire(), [0.6, 1.4], combined=False))
    for name, slip, force in (("x.csv", "kappa", "Fx"), ("y.csv", "alpha", "Fy")):
        part = rows.at(rows.is_pure(force))
        table = np.column_stack([part.Fz, getattr(part, slip), getattr(part, force)])
        np.savetxt(tmp_path / name, table, delimiter=",", header=f"Fz,{slip},{force}", comments="")
    (tmp_path / "mine.html").write_text("notes")
    printed = hil_tire("fit", "x.csv", "y.csv", "--out", "mine.tir")

    text = (tmp_path / "mine.tir").read_text()
    assert hashlib.sha256((tmp_path / "y.csv").read_bytes()).hexdigest() in text
    assert "Bounds of PCX1: 0.5 to 2.5" in text
    assert all(
        "held-out rows" in where for where in (printed, text, (tmp_path / "mine-2.html").read_text("utf-8"))
    )
    assert exactly(load_tire("mine.tir"), 4000, -0.1).Fx == pytest.approx(-4197.74, rel=0.02)
    assert "never overwritten" in hil_tire("fit", "x.csv", "--out", "mine.tir", status=2)
    assert ((tmp_path / "mine.tir").read_text(), (tmp_path / "mine.html").read_text("utf-8")) == (
        text,
        "notes",
    )


def test_convert_keeps_a_tir_files_coefficients_and_takes_changes(hil_tire, corpus):
    hil_tire("convert", corpus / "tires" / "mfeval_mf62.tir", "--set", "lmux=0.7", "--out", "wet.tir")
    tire = load_tire("wet.tir")
    assert (tire.LMUX, tire.PKY4, tire.FITTYP, tire.side) == (0.7, 2.7364, 62, "right")


def test_plot_overlays_tires_and_overwrites_nothing(hil_tire, tmp_path, corpus):
    hil_tire("plot")
    hil_tire("plot", "default", corpus / "tires" / f"{LATERAL_ONLY}.tir", "--load", 3000)
    assert f"{LATERAL_ONLY}, 3000 N" in (tmp_path / "tires-2.html").read_text("utf-8")
    assert "never overwritten" in hil_tire("plot", "--out", "tires.html", status=2)


def test_charts_hold_the_curves_and_keep_names_as_text():
    charts = tire_charts({"<b>one</b>": Tire(), "two": Tire(b2=0.5)}, [4000])
    one, two = charts[0].data
    assert (one["name"], one["x"][0]) == ("&lt;b&gt;one&lt;/b&gt;, 4000 N", -1)
    assert (one["y"][0], max(two["y"])) == pytest.approx((-2671.23, 2000), rel=0.002)
    assert "Friction ellipse" in charts[-1].title


def test_rig_prints_a_torque_step(hil_tire):
    run = table_of(hil_tire("rig", "--set", "torque_nm=-3000", "--set", "road=ice", "--set", "tire.b2=0.5"))
    assert run["fx_n"][-1] == pytest.approx(-4000 * 0.1 * 0.5 / 1.05 * 0.6, rel=0.1)
    assert "Did you mean torque_nm" in hil_tire("rig", "--set", "torque=1", status=2)
