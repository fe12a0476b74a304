"""A fit's curves over its points."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hil.tire.charts import AXES, COLOURS, TireChart, chart, shown, trace
from hil.tire.evaluate import evaluate_tire
from hil.tire.fit.data import OTHER_SLIP, SLIP_OF, Rows
from hil.tire.fit.fit import Fit
from hil.tire.fit.solver import thinned
from hil.tire.settings import Tire

MAX_SWEEPS = 8
MAX_POINTS = 400  # of each sweep
_RESOLUTION = {"gamma": np.radians(1), "alpha": np.radians(1), "kappa": 0.02, "pressure": 2e4}


def fit_charts(fit: Fit) -> Iterator[TireChart]:
    for output in fit.errors:
        rows, slip = fit.data.rows.having(output), SLIP_OF[output]
        is_pure = rows.is_pure(output)
        yield from _over_points(f"{output} under pure slip", fit.tire, rows.at(is_pure), slip, output)
        mixed = rows.at(~rows.is_pure("Fx") & ~rows.is_pure("Fy"))
        yield from _over_points(f"{output} under combined slip", fit.tire, mixed, "kappa", output)
        some = thinned(rows, 2000)
        errors = getattr(some, output) - getattr(evaluate_tire(fit.tire, *some[:5], compiled=False), output)
        points = _points("Measured minus fitted", shown(slip, getattr(some, slip)), errors, 0)
        yield chart(f"Error in {output}", AXES[slip], AXES[output], [points])


def _over_points(title: str, tire: Tire, rows: Rows, slip: str, output: str) -> Iterator[TireChart]:
    """Rows that share their other inputs form a sweep. Some are drawn, from the first to the last."""
    if not len(rows.Fz):
        return
    held = [OTHER_SLIP[slip], "gamma", "pressure"]
    keys = [np.round(getattr(rows, name) / _RESOLUTION[name]) for name in held]
    keys.insert(0, np.round(rows.Fz / (0.1 * tire.nominal_load_n)))
    varied = [name for name, key in zip(held, keys[1:], strict=True) if np.ptp(key)]
    _, sweep_of, counts = np.unique(np.array(keys), axis=1, return_inverse=True, return_counts=True)
    full = np.flatnonzero(counts >= counts.max() / 4)
    traces = []
    for colour, sweep in enumerate(
        np.unique(full[np.linspace(0, len(full) - 1, MAX_SWEEPS).round().astype(int)])
    ):
        part = thinned(rows.at(sweep_of == sweep), MAX_POINTS)
        at = {name: float(np.median(getattr(part, name))) for name in ("Fz", *held)}
        x = np.linspace(getattr(part, slip).min(), getattr(part, slip).max(), 200)
        curve = getattr(evaluate_tire(tire, **at, **{slip: x}, compiled=False), output)
        label = ", ".join(_label(name, at[name]) for name in ("Fz", *varied))
        points = _points(label, shown(slip, getattr(part, slip)), getattr(part, output), colour)
        traces.append(points | {"legendgroup": label, "showlegend": False})
        traces.append(trace(label, shown(slip, x), curve, colour, legendgroup=label))
    yield chart(title, AXES[slip], AXES[output], traces)


def _points(name: str, x: Any, y: Any, colour: int) -> dict[str, Any]:
    marker = {"size": 4, "color": COLOURS[colour], "opacity": 0.45}
    return trace(name, x, y, colour, mode="markers", marker=marker)


def _label(name: str, value: float) -> str:
    return {
        "Fz": f"{value:.0f} N",
        "kappa": f"κ {value:.2f}",
        "alpha": f"α {np.degrees(value):.1f}°",
        "gamma": f"γ {np.degrees(value):.1f}°",
        "pressure": f"{value / 1e5:.2f} bar",
    }[name]
