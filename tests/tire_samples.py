"""Tires of every form, and rig data made from a known tire."""

import numpy as np

from hil import Tire, evaluate_tire
from hil.tire.fit.data import Rows, joined

CAN_BRAKE = [
    "chrono_185_80R14_pac2002",
    "chrono_sedan_pac2002",
    "chrono_suv_pac2002",
    "chrono_truck_60psi_fittyp5",
    "chrono_truck_95psi_mf05",
    "mfeval_mf52",
    "mfeval_mf61",
    "mfeval_mf62",
]
LATERAL_ONLY = "mfeval_lateral_only_mf61"

SI = {"angle_unit": "rad", "slip_unit": "ratio"}
PUBLISHED = {"force_unit": "kN", "angle_unit": "deg", "slip_unit": "percent"}


def numbered(stem, *values):
    return {f"{stem}{number}": value for number, value in enumerate(values)}


OWN = {
    "default": Tire(moments=True),
    "constants": Tire(
        form="constants", **SI, load_n=4000,
        fx_b=12, fx_c=1.6, fx_d=4200, fx_e=0.4, fx_sh=0.002, fx_sv=30,
        fy_b=9, fy_c=1.3, fy_mu=0.9, fy_e=-0.5, fy_sh=-0.003, fy_sv=60,
    ),
    "table": Tire(
        form="table", **SI, load_n=[2000, 4100, 7000],
        fx_b=[14, 12, 11], fx_c=1.6, fx_d=[2300, 4400, 6900], fx_e=[0.2, 0.3, 0.5],
        fy_b=[12, 10, 7], fy_c=1.3, fy_mu=[1.05, 0.95, 0.85], fy_e=-0.5,
        mz_b=12, mz_c=2.2, mz_d=[-20, -55, -110], mz_e=-1,
    ),
    "pacejka89": Tire(
        form="pacejka89", **PUBLISHED,
        **numbered("b", 1.6, -15, 1120, 20, 230, 0.05, -0.005, 0.05, 0.3, 0.01, -0.1),
        **numbered("a", 1.35, -30, 1080, 1300, 7.5, 0.01, -0.1, 0.1, 0.03, 0.01, 0.05, 6, 5, 12),
        **numbered("c", 2.3, -2.5, -2.2, -1.8, -2.7, 0.1, 0.01, -0.05, 0.5, -3, 0.02, 0.01, 0.02, 0.03,
                   -0.05, 0.3, 0.2, 0.4),
    ),
    "pacejka94": Tire(
        form="pacejka94", **PUBLISHED,
        **numbered("b", 1.6, -15, 1120, 20, 230, 0.05, -0.005, 0.05, 0.3, 0.01, -0.1, 4, 9, 0.2),
        **numbered("a", 1.35, -30, 1080, 1300, 7.5, 0.01, -0.1, 0.1, 0.01, 0.05, 0.03, 5, 12, 0.4, 6, 0.001,
                   0.02, 0.1),
        **numbered("c", 2.3, -2.5, -2.2, -1.8, -2.7, 0.1, 0.01, -0.05, 0.5, -3, 0.02, 0.01, 0.02, 0.03,
                   0.2, 0.4, -0.05, 0.3, 0.002, 0.01, 0.1),
    ),
}  # fmt: skip


def exactly(tire, *points, **named):
    return evaluate_tire(tire, *points, **named, compiled=False)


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
