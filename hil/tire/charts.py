"""Charts of tires and of fits, as the data and layout that Plotly draws."""

import html
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hil.jit import Lanes
from hil.tire.evaluate import evaluate_tire
from hil.tire.settings import Tire

COLOURS = ("#2563eb", "#dc2626", "#059669", "#d97706", "#7c3aed", "#0891b2", "#db2777", "#65a30d")
DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
AXES = {
    "kappa": "Slip κ",
    "alpha": "Slip angle α (°)",
    "Fx": "Fx (N)",
    "Fy": "Fy (N)",
    "Mz": "Mz (N·m)",
}
HEIGHT_PX = 420

_DENSE_NEAR_ZERO = np.sinh(np.linspace(-3, 3, 201)) / np.sinh(3)
_SWEEPS = {"kappa": _DENSE_NEAR_ZERO, "alpha": np.radians(20) * _DENSE_NEAR_ZERO}


class TireChart(NamedTuple):
    title: str
    data: list[dict[str, Any]]
    layout: dict[str, Any]


class CurveCase(NamedTuple):
    """One line of each tire."""

    label: str
    inputs: dict[str, Any]


def chart(title: str, x_title: str, y_title: str, traces: list[dict[str, Any]], **y_axis: Any) -> TireChart:
    axes = {"xaxis": {"title": {"text": x_title}}, "yaxis": {"title": {"text": y_title}, **y_axis}}
    return TireChart(title, traces, {"height": HEIGHT_PX, "legend": {"x": 1.02, "y": 1}, **axes})


def trace(name: str, x: Lanes, y: Lanes, colour: int, dash: int = 0, **more: Any) -> dict[str, Any]:
    """`name` is escaped, since Plotly reads tags in it."""
    line = {"color": COLOURS[colour % len(COLOURS)], "dash": DASHES[dash % len(DASHES)], "width": 1.8}
    points = {"x": np.round(x, 5).tolist(), "y": np.round(y, 5).tolist()}
    return {"name": html.escape(name, quote=False), "mode": "lines", "line": line, **points, **more}


def shown(quantity: str, values: Lanes) -> Lanes:
    return np.degrees(values) if quantity == "alpha" else values


def tire_charts(
    tires: Mapping[str, Tire], loads_n: Sequence[float] = (), cambers_deg: Sequence[float] = ()
) -> list[TireChart]:
    """All tires are drawn at the same loads: by default, around the first one's nominal load."""
    nominal_n = next(iter(tires.values())).nominal_load_n
    loads_n = sorted(loads_n) or [round(nominal_n * share, -1) for share in (0.5, 1, 1.5)]
    load_n = loads_n[len(loads_n) // 2]
    by_load = [CurveCase(f"{load:g} N", {"Fz": load}) for load in loads_n]
    by_camber = [
        CurveCase(f"γ {g:g}°", {"Fz": load_n, "gamma": np.radians(g)}) for g in cambers_deg or (-4, 0, 4)
    ]
    by_angle = [CurveCase(f"α {a}°", {"Fz": load_n, "alpha": np.radians(a)}) for a in (-8, -4, -2, 2, 4, 8)]
    with_straight = [CurveCase("α 0°", {"Fz": load_n}), *by_angle[3:]]
    at = f"at {load_n:g} N"
    plans = [
        ("Longitudinal force over load", "kappa", "kappa", "Fx", by_load),
        ("Side force over load", "alpha", "alpha", "Fy", by_load),
        ("Aligning moment over load", "alpha", "alpha", "Mz", by_load),
        (f"Longitudinal force over camber, {at}", "kappa", "kappa", "Fx", by_camber),
        (f"Side force over camber, {at}", "alpha", "alpha", "Fy", by_camber),
        (f"Aligning moment over camber, {at}", "alpha", "alpha", "Mz", by_camber),
        (f"Longitudinal force under combined slip, {at}", "kappa", "kappa", "Fx", with_straight),
        (f"Side force under combined slip, {at}", "kappa", "kappa", "Fy", with_straight[1:]),
        (f"Friction ellipse {at}, from lock to spin", "kappa", "Fx", "Fy", by_angle),
    ]
    charts = []
    for title, swept, x, y, cases in plans:
        if traces := list(_lines(tires, swept, x, y, cases)):
            charts.append(chart(title, AXES[x], AXES[y], traces, **{"scaleanchor": "x"} if x == "Fx" else {}))
    return charts


def _lines(tires: Mapping[str, Tire], swept: str, x: str, y: str, cases: list[CurveCase]) -> Iterator[Any]:
    """Colour tells tires apart, or the cases of a single tire. A force that a tire lacks is left out."""
    for (which, (name, tire)), (place, case) in itertools.product(enumerate(tires.items()), enumerate(cases)):
        inputs = {**case.inputs, swept: _SWEEPS[swept]}
        values = inputs | evaluate_tire(tire, **inputs, compiled=False)._asdict()
        needed = "Fx" if swept == "kappa" else "Fy"
        if np.ptp(
            evaluate_tire(tire, inputs["Fz"], **{swept: _SWEEPS[swept]}, compiled=False)._asdict()[needed]
        ):
            label, style = (
                (f"{name}, {case.label}", (which, place)) if len(tires) > 1 else (case.label, (place,))
            )
            if values[y].any():
                yield trace(label, shown(x, values[x]), values[y], *style)
