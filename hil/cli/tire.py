"""`hil tire`: evaluate, plot, fit and convert tires, and try one on a single wheel."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import hil
from hil.options import changes_of

if TYPE_CHECKING:
    from hil.api.tires import Written
    from hil.tire.tire import Tire

app = typer.Typer(help="Evaluate, plot, fit and convert tires.", no_args_is_help=True, rich_markup_mode=None)

TIRE_HELP = "default, a .tir file or a .toml file."
TireName = Annotated[str, typer.Argument(metavar="TIRE", help=TIRE_HELP)]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the tire: LMUX=0.8.")
]
ForceUnit = Annotated[str | None, typer.Option(metavar="N|kN|lbf", help="For columns that state no unit.")]
MomentUnit = Annotated[str | None, typer.Option(metavar="Nm|kNm|lbft", help="Likewise.")]
AngleUnit = Annotated[str | None, typer.Option(metavar="rad|deg", help="Likewise.")]
SlipUnit = Annotated[str | None, typer.Option(metavar="ratio|percent", help="Likewise.")]
PressureUnit = Annotated[str | None, typer.Option(metavar="Pa|kPa|bar|psi", help="Likewise.")]
TirOut = Annotated[Path, typer.Option(metavar="FILE.tir", help="The new tire file.")]
Radius = Annotated[
    float | None, typer.Option(min=0.05, max=3, metavar="METRES", help="The unloaded radius, for the file.")
]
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
    """Print the forces and moments at each point of a table.

    They are Fx, Fy, Mz, Mx and My, as CSV in SI units with the signs of a .tir file.
    """
    from hil.settings import validate
    from hil.tables import read_table
    from hil.tire.checks import assumptions
    from hil.tire.points import Conventions, read_points

    units = {name: value for name, value in locals().items() if name.endswith("_unit")}
    given = validate(Conventions, units, "options")
    model = _load(tire, changes)
    inputs = read_points(read_table(points), given, model.pressure_pa)
    notes = list(assumptions(model))
    if "pressure" in inputs and inputs["pressure"].any() and not model.coefficients.get("NOMPRES"):
        notes.append("The tire has no terms for pressure, so that column has no effect.")
    if inputs["Fz"].max() < 50:
        notes.append("Every Fz is below 50 N. If the column is in kN, give --force-unit kN.")
    for note in notes:
        print(note, file=sys.stderr)
    _print_table(inputs | hil.evaluate_tire(model, **inputs, compiled=False)._asdict())


@app.command()
def plot(
    tires: Annotated[list[str] | None, typer.Argument(metavar="TIRE", help=TIRE_HELP)] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Default: tires.html.")] = None,
    load: Annotated[
        list[float] | None, typer.Option(min=1, max=1_000_000, metavar="NEWTONS", help="Repeatable.")
    ] = None,
    camber: Annotated[
        list[float] | None, typer.Option(min=-45, max=45, metavar="DEGREES", help="Repeatable.")
    ] = None,
    changes: Changes = None,
) -> None:
    """Draw the curves and friction ellipses of one or more tires."""
    models = [_load(name, changes) for name in tires or ["default"]]
    print(f"Wrote {hil.plot_tire(*models, out=out, load=load or (), camber=camber or ())}")


@app.command()
def fit(
    data: Annotated[
        list[Path], typer.Argument(metavar="DATA", help="Tables or .mat files, with Fx, Fy or Mz.")
    ],
    out: TirOut,
    base: Annotated[
        str | None, typer.Option(metavar="TIRE", help="The tire for any force that the data lack.")
    ] = None,
    radius_m: Radius = None,
    pac2002: Pac2002 = False,
    signs: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="iso, sae, adapted-iso or adapted-sae. Default: inferred."),
    ] = None,
    force_unit: ForceUnit = None,
    moment_unit: MomentUnit = None,
    angle_unit: AngleUnit = None,
    slip_unit: SlipUnit = None,
    pressure_unit: PressureUnit = None,
) -> None:
    """Fit a tire to rig data. Writes a .tir file, and a report beside it."""
    options = dict(locals())
    _print_written(hil.fit_tire(*options.pop("data"), **options))


@app.command()
def convert(
    tire: TireName, out: TirOut, changes: Changes = None, radius_m: Radius = None, pac2002: Pac2002 = False
) -> None:
    """Write a tire as a .tir file in SI units. Another form is fitted, and the error is reported."""
    _print_written(hil.convert_tire(_load(tire, changes), out=out, radius_m=radius_m, pac2002=pac2002))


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
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page of plots instead of CSV.")
    ] = None,
) -> None:
    """Print one wheel's response to a step of torque on a drum."""
    from hil.api.tires import write_charts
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
    write_charts(out, f"Torque step on {Path(tire).stem}", charts, changes)
    print(f"Wrote {out}")


def _load(name: str, changes: list[str] | None) -> "Tire":
    changed = {key.removeprefix("tire."): value for key, value in changes_of(changes or []).items()}
    return hil.load_tire(name, **changed)


def _print_table(columns: Mapping[str, Any]) -> None:
    import numpy as np

    print(*columns, sep=",")
    table, line = np.column_stack(list(columns.values())) + 0.0, ",".join(["%.10g"] * len(columns)) + "\n"
    for block in np.array_split(table, len(table) // 10_000 + 1):
        sys.stdout.write(line * len(block) % tuple(block.ravel().tolist()))


def _print_written(written: "Written") -> None:
    print(*written.fit.summary() if written.fit else [], *(f"Wrote {f}" for f in written.files), sep="\n")
