"""`hil tire plot`, `fit` and `convert`. A tire is a `Tire`, a file, or "default"."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hil.errors import InputError
from hil.recording.folder import new_file
from hil.reports.page import Figure, write_figures
from hil.settings import validate
from hil.tire.charts import TireChart, tire_charts
from hil.tire.checks import assumptions
from hil.tire.points import Conventions
from hil.tire.tir_file import tir_text
from hil.tire.tire import Tire, load_tire

if TYPE_CHECKING:
    from hil.tire.fit.fit import Fit

AnyTire = Tire | str | Path


class Written(NamedTuple):
    tire: Tire
    files: list[Path]  # the .tir file and, after a fit, its report
    fit: "Fit | None" = None


def plot_tire(
    *tires: AnyTire, out: str | Path | None = None, load: Sequence[float] = (), camber: Sequence[float] = ()
) -> Path:
    """Draws the tires over each other, at loads in N and cambers in degrees."""
    models = [_loaded(tire) for tire in tires or ["default"]]
    names = [Path(model.name).stem or "default" for model in models]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    named = dict(zip(names, models, strict=True))
    notes = ["Signs are those of a .tir file: a positive slip angle gives a negative Fy."]
    notes += [f"{name}: {note}" for name, model in named.items() for note in assumptions(model)]
    page = Path(out) if out else _unused(Path("tires.html"))
    return write_charts(page, ", ".join(named), tire_charts(named, load, camber), notes)


def fit_tire(
    *data: str | Path,
    out: str | Path,
    base: AnyTire | None = None,
    radius_m: float | None = None,
    pac2002: bool = False,
    **conventions: str | None,
) -> Written:
    """Fits tables of rig data. `conventions` are `signs`, and units such as `angle_unit`."""
    from hil.tire.fit import fit
    from hil.tire.fit.data import read_rig_data

    out = _new_tir(out)
    rows = read_rig_data([Path(path) for path in data], validate(Conventions, conventions, "options"))
    return _write_fit(out, fit.fit_tire(rows, _loaded(base) if base else None, radius_m, pac2002))


def convert_tire(
    tire: AnyTire, *, out: str | Path, radius_m: float | None = None, pac2002: bool = False
) -> Written:
    """Writes a .tir file in SI units. Another form or version is fitted."""
    out, model = _new_tir(out), _loaded(tire)
    if model.form == "tir" and not (pac2002 and model.coefficients["FITTYP"] > 60):
        return Written(model, [_write_tir(out, model, [f"Converted from {model.name}."])])
    from hil.tire.fit.fit import as_tir

    return _write_fit(out, as_tir(model, radius_m, pac2002))


def write_charts(out: Path, title: str, charts: Iterable[TireChart], notes: list[str]) -> Path:
    with new_file(out) as path:
        write_figures(path, title, [Figure(*chart) for chart in charts], notes)
    return out


def _loaded(tire: AnyTire) -> Tire:
    return tire if isinstance(tire, Tire) else load_tire(tire)


def _unused(path: Path) -> Path:
    """For a name that the user did not choose."""
    candidate, number = path, 1
    while candidate.exists():
        number += 1
        candidate = path.with_stem(f"{path.stem}-{number}")
    return candidate


def _new_tir(out: str | Path) -> Path:
    """Checked before the work, not after it."""
    out = Path(out)
    if out.suffix.lower() != ".tir" or out.exists():
        raise InputError(f"--out {out}: name a new .tir file. An existing one is never overwritten.")
    return out


def _write_fit(out: Path, fit: "Fit") -> Written:
    from hil.tire.fit.charts import fit_charts

    _write_tir(out, fit.tire, fit.provenance())
    notes = [*fit.sources(), *fit.summary()]
    page = write_charts(_unused(out.with_suffix(".html")), f"Fit of {out.name}", fit_charts(fit), notes)
    return Written(fit.tire, [out, page], fit)


def _write_tir(out: Path, tire: Tire, comments: Iterable[str]) -> Path:
    with new_file(out) as path:
        path.write_text(tir_text(tire, comments), encoding="ascii")
    return out
