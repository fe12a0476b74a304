"""`hil tire`: evaluate, plot, fit and convert tires, and try one on a single wheel."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hil.cli.run_options import changes_of
from hil.errors import InputError

if TYPE_CHECKING:
    from hil.tire.charts import Chart
    from hil.tire.fit.fit import Fit
    from hil.tire.tire import Tire

app = typer.Typer(help="Evaluate, plot, fit and convert tires.", no_args_is_help=True, rich_markup_mode=None)

TIRE_HELP = "default, a .tir file or a .toml file."
TireName = Annotated[str, typer.Argument(metavar="TIRE", help=TIRE_HELP)]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the tire: LMUX=0.8.")
]
ForceUnit = Annotated[str | None, typer.Option(metavar="N|kN|lbf", help="For columns that state no unit.")]
MomentUnit = Annotated[str | None, typer.Option(metavar="Nm|kNm|lbft")]
AngleUnit = Annotated[str | None, typer.Option(metavar="rad|deg")]
SlipUnit = Annotated[str | None, typer.Option(metavar="ratio|percent")]
PressureUnit = Annotated[str | None, typer.Option(metavar="Pa|kPa|bar|psi")]
TirOut = Annotated[Path, typer.Option(metavar="FILE.tir", help="The new tire file.")]
Radius = Annotated[float | None, typer.Option(min=0.05, max=3, help="The unloaded radius, for the file.")]
Pac2002 = Annotated[bool, typer.Option("--pac2002", help="Write PAC2002 (MF 5.2) in place of MF 6.1.")]


@app.command("eval")
def evaluate_points(
    tire: TireName,
    points: Annotated[Path, typer.Argument(metavar="POINTS.csv", help="Fz, kappa, alpha; gamma, pressure.")],
    changes: Changes = None,
    force_unit: ForceUnit = None,
    angle_unit: AngleUnit = None,
    slip_unit: SlipUnit = None,
    pressure_unit: PressureUnit = None,
) -> None:
    """Print Fx, Fy, Mz, Mx and My at each point, as CSV in SI units with the signs of a .tir file."""
    from hil.tables import read_table
    from hil.tire.checks import assumptions
    from hil.tire.evaluate import evaluate_tire
    from hil.tire.points import read_points

    given = _conventions(
        force_unit=force_unit, angle_unit=angle_unit, slip_unit=slip_unit, pressure_unit=pressure_unit
    )
    model = _load(tire, changes)
    inputs = read_points(read_table(points), given, model.pressure_pa)
    notes = list(assumptions(model))
    if "pressure" in inputs and inputs["pressure"].any() and not model.coefficients.get("NOMPRES"):
        notes.append("The tire has no terms for pressure, so that column has no effect.")
    if inputs["Fz"].max() < 50:
        notes.append("Every Fz is below 50 N. If the column is in kN, give --force-unit kN.")
    for note in notes:
        print(note, file=sys.stderr)
    _print_table(inputs | evaluate_tire(model, **inputs, compiled=False)._asdict())


@app.command()
def plot(
    tires: Annotated[list[str] | None, typer.Argument(metavar="TIRE...", help=TIRE_HELP)] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Default: tires.html.")] = None,
    load: Annotated[list[float] | None, typer.Option(min=1, max=1e6, help="In N; repeatable.")] = None,
    camber: Annotated[
        list[float] | None, typer.Option(min=-45, max=45, help="In degrees; repeatable.")
    ] = None,
    changes: Changes = None,
) -> None:
    """Draw the curves and the friction ellipse of one tire, or of several on top of each other."""
    from hil.tire.charts import tire_charts
    from hil.tire.checks import assumptions

    names = tires or ["default"]
    is_distinct = len({Path(name).stem for name in names}) == len(names)
    models = {Path(name).stem if is_distinct else name: _load(name, changes) for name in names}
    notes = ["Signs are those of a .tir file: a positive slip angle gives a negative Fy."]
    notes += [f"{name}: {note}" for name, model in models.items() for note in assumptions(model)]
    charts = tire_charts(models, load or (), camber or ())
    _write_page(out or _unused(Path("tires.html")), ", ".join(models), charts, notes)


@app.command()
def fit(
    data: Annotated[list[Path], typer.Argument(metavar="DATA.csv...", help="Points, with Fx, Fy or Mz.")],
    out: TirOut,
    base: Annotated[
        str | None, typer.Option(metavar="TIRE", help="Gives a force that the data lack.")
    ] = None,
    radius_m: Radius = None,
    pac2002: Pac2002 = False,
    signs: Annotated[str | None, typer.Option(metavar="iso|sae|adapted-iso|adapted-sae")] = None,
    force_unit: ForceUnit = None,
    moment_unit: MomentUnit = None,
    angle_unit: AngleUnit = None,
    slip_unit: SlipUnit = None,
    pressure_unit: PressureUnit = None,
) -> None:
    """Fit a tire to rig data. Writes a .tir file, and a report beside it."""
    from hil.tire.fit.data import read_rig_data
    from hil.tire.fit.fit import fit_tire

    given = _conventions(
        signs=signs,
        force_unit=force_unit,
        moment_unit=moment_unit,
        angle_unit=angle_unit,
        slip_unit=slip_unit,
        pressure_unit=pressure_unit,
    )
    _check_new_tir(out)
    _write_fit(out, fit_tire(read_rig_data(data, given), _load(base) if base else None, radius_m, pac2002))


@app.command()
def convert(
    tire: TireName, out: TirOut, changes: Changes = None, radius_m: Radius = None, pac2002: Pac2002 = False
) -> None:
    """Write a tire as a .tir file in SI units. Another form is fitted, and the error is reported."""
    _check_new_tir(out)
    model = _load(tire, changes)
    if model.form == "tir" and not (pac2002 and model.coefficients["FITTYP"] > 60):
        _write_tir(out, model, [f"Converted from {Path(tire).name}."])
    else:
        from hil.tire.fit.fit import as_tir

        _write_fit(out, as_tir(model, radius_m, pac2002))


@app.command()
def rig(
    tire: TireName = "default",
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="torque_nm (negative brakes), load_n, speed_kph, slip_angle_deg, road, duration_s, "
            "wheel_radius_m, wheel_inertia_kgm2 or tire.KEY.",
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Draw it in place of CSV.")] = None,
) -> None:
    """Apply a step of torque to one wheel on a drum, and print its response as CSV."""
    from hil.plant.wheel_rig import WheelRig, torque_step
    from hil.settings import validate
    from hil.tire.charts import chart, trace

    changes = changes or []
    model = _load(tire, [change for change in changes if change.startswith("tire.")])
    own = changes_of([change for change in changes if not change.startswith("tire.")])
    signals = torque_step(model, validate(WheelRig, own, "--set"))
    if not out:
        _print_table(signals)
        return
    time_s = signals.pop("time_s")
    charts = [
        chart(name, "time_s", name, [trace(name, time_s, values, 0, showlegend=False)])
        for name, values in signals.items()
        if values.max() > values.min()
    ]
    _write_page(out, f"Torque step on {Path(tire).stem}", charts, changes)


def _load(name: str, changes: list[str] | None = None) -> "Tire":
    from hil.tire.tire import load_tire

    return load_tire(name, **{key.removeprefix("tire."): value for key, value in changes_of(changes).items()})


def _conventions(**options: str | None) -> Any:
    from hil.settings import validate
    from hil.tire.points import Conventions

    return validate(Conventions, options, "options")


def _print_table(columns: Mapping[str, Any]) -> None:
    import numpy as np

    print(*columns, sep=",")
    table, line = np.column_stack(list(columns.values())) + 0.0, ",".join(["%.10g"] * len(columns)) + "\n"
    for block in np.array_split(table, len(table) // 10_000 + 1):
        sys.stdout.write(line * len(block) % tuple(block.ravel().tolist()))


def _unused(path: Path) -> Path:
    """For a name that the user did not choose."""
    candidate, number = path, 1
    while candidate.exists():
        number += 1
        candidate = path.with_stem(f"{path.stem}-{number}")
    return candidate


def _check_new_tir(out: Path) -> None:
    """Before the work, not after it."""
    if out.suffix.lower() != ".tir" or out.exists():
        raise InputError(f"--out {out}: name a new .tir file. An existing one is never overwritten.")


def _write_fit(out: Path, result: "Fit") -> None:
    from hil.tire.fit.charts import fit_charts

    print(*result.summary(), sep="\n")
    _write_tir(out, result.tire, result.provenance())
    notes = [*result.sources(), *result.summary()]
    _write_page(_unused(out.with_suffix(".html")), f"Fit of {out.name}", fit_charts(result), notes)


def _write_tir(out: Path, tire: "Tire", comments: Iterable[str]) -> None:
    from hil.results.folder import new_file
    from hil.tire.tir_file import tir_text

    with new_file(out) as path:
        path.write_text(tir_text(tire, comments), encoding="ascii")
    print(f"Wrote {out}")


def _write_page(out: Path, title: str, charts: Iterable["Chart"], notes: list[str]) -> None:
    from hil.results.folder import new_file
    from hil.results.page import Figure, write_figures

    with new_file(out) as path:
        write_figures(path, title, [Figure(*chart) for chart in charts], notes)
    print(f"Wrote {out}")
