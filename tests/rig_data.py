"""Rig data made from a known tire."""

import numpy as np

from hil.tire.evaluate import evaluate_tire
from hil.tire.fit.data import Rows, joined


def sweeps(tire, loads, count=61, cambers=(0.0,), combined=True):
    """Noise-free sweeps at shares of the nominal load, within the slips that the tire's file covers."""
    given, loads_n = tire.coefficients, tire.nominal_load_n * np.array(loads)
    kappa = np.linspace(max(given.get("KPUMIN", -1), -1), min(given.get("KPUMAX", 1), 0.5), count)
    alpha = np.linspace(-1, 1, count) * min(given.get("ALPMAX", 1), 0.3)
    can_brake = given.get("PCX1", 1)
    grids = [(0, alpha), *[(kappa, 0), *[(kappa, [-0.1, 0.04, 0.15])] * combined] * bool(can_brake)]
    parts = []
    for slips in grids:
        points = [grid.ravel().astype(float) for grid in np.meshgrid(loads_n, *slips, cambers)]
        points.append(np.full_like(points[0], tire.pressure_pa or np.nan))
        parts.append(Rows(*points, *evaluate_tire(tire, *points[:4], compiled=False)[:3]))
    return joined(parts)


def noisy(rows, share=0.02, seed=0):
    """Adds noise of `share` of each output's peak at that load."""
    random, changed = np.random.default_rng(seed), {}
    for name in ("Fx", "Fy", "Mz"):
        values, peaks = getattr(rows, name), np.zeros_like(rows.Fz)
        for load_n in np.unique(rows.Fz):
            peaks[rows.Fz == load_n] = np.abs(values[rows.Fz == load_n]).max()
        changed[name] = values + share * peaks * random.standard_normal(len(values))
    return rows._replace(**changed)


def error_share(tire, rows, output):
    """RMS, over the peak."""
    wanted = getattr(rows, output)
    errors = getattr(evaluate_tire(tire, *rows[:4], compiled=False), output) - wanted
    return np.sqrt(np.mean(errors**2)) / np.abs(wanted).max()
