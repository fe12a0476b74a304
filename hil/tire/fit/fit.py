"""From rig data, or from a tire of another form, to a tire of form tir."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hil.errors import InputError
from hil.jit import Lanes
from hil.settings import validate
from hil.tire.checks import check_can_run
from hil.tire.evaluate import evaluate_tire
from hil.tire.fit.data import OUTPUTS, RigData, Rows, joined
from hil.tire.fit.parameters import PARAMETERS
from hil.tire.fit.quality import Errors, errors_of, gaps, warnings
from hil.tire.fit.solver import POLISH_ROWS, Solver
from hil.tire.forms.tir import has_weights
from hil.tire.model import factors_of, running_of
from hil.tire.settings import USUAL_LOAD_N, Tire

HELD_OUT_SHARE = 0.2
LEAST_ROWS = 8
USUAL_RADIUS_M = 0.31
USUAL_SPEED_MPS = 16.7

_SLIPS = np.concatenate([-np.geomspace(1, 0.004, 20), [0], np.geomspace(0.004, 1, 20)])


class Fit(NamedTuple):
    tire: Tire
    data: RigData
    errors: dict[str, Errors]  # on held-out rows
    warnings: list[str]
    fitted: list[str]

    def summary(self) -> Iterator[str]:
        yield from self.data.notes
        for output, errors in self.errors.items():
            yield f"{output}, RMS error on held-out rows as a share of the peak: {errors}."
        yield from (f"Warning: {warning}" for warning in self.warnings)

    def sources(self) -> list[str]:
        return [f"Fitted to {name}, SHA-256 {digest}." for name, digest in self.data.sources]

    def provenance(self) -> Iterator[str]:
        yield from self.sources()
        yield from self.summary()
        for name in self.fitted:
            yield "Bounds of {}: {:g} to {:g}.".format(name, *PARAMETERS[name].bounds)


def fit_tire(
    data: RigData, base: Tire | None = None, radius_m: float | None = None, pac2002: bool = False
) -> Fit:
    """A force that the data lack comes from `base`, or from the default tire scaled to their load."""
    rows, source = data.rows, ", ".join(name for name, _ in data.sources)
    outputs = [output for output in OUTPUTS if rows.sweeps(output)]
    if not outputs or any(len(rows.having(output).Fz) < LEAST_ROWS for output in outputs):
        raise InputError(f"{source}: too little to fit. Give each force at {LEAST_ROWS} or more slips.")
    fixed = _fixed(rows, radius_m or data.radius_m or _usual_radius_m(rows.Fz.mean()), pac2002)
    rows = rows._replace(pressure=np.nan_to_num(rows.pressure, nan=fixed.get("NOMPRES", 0.0)))
    rows = rows._replace(**{output: rows.Fz * np.nan for output in OUTPUTS if output not in outputs})
    borrowed = [force for force in ("Fx", "Fy") if force not in outputs]
    lent = _borrowed_rows(base, borrowed, fixed)

    is_held_out = np.random.default_rng(1).permutation(len(rows.Fz)) < HELD_OUT_SHARE * len(rows.Fz)
    solver = _solved(joined([rows.at(~is_held_out), lent]), fixed, always_weights=False)
    errors = {output: errors_of(_tire(solver, source), rows.at(is_held_out), output) for output in outputs}
    if len(rows.Fz) < POLISH_ROWS / 2:  # after the check, a small table needs the held-out rows too
        for output in outputs:
            solver.polish(joined([rows, lent]), output)
    tire = _tire(solver, source)
    check_can_run(tire, f"the fit to {source}")

    found = list(gaps(rows, outputs))
    for output in outputs:
        found += warnings(tire, solver, rows, output, errors[output])
    origin = "the base tire's" if base else "the default tire's, not measured (--base)"
    found += [f"The data have no sweep of {force}, so {force} is {origin}." for force in borrowed]
    if not has_weights(solver.p):
        found.append(
            "No combined-slip terms were fitted. The bench uses its general rule; other programs do not."
        )
    if not radius_m:
        origin = "from the column RE" if data.radius_m else "as is usual for that load"
        found.append(f"UNLOADED_RADIUS is set to {fixed['UNLOADED_RADIUS']} m, {origin} (--radius-m).")
    fitted = [name for output in outputs for name in solver.free[output]]
    return Fit(tire, data._replace(rows=rows), errors, found, fitted)


def as_tir(tire: Tire, radius_m: float | None = None, pac2002: bool = False) -> Fit:
    """The nearest .tir tire to one of another form or version. Its combined-slip terms are always fitted."""
    radius_m = radius_m or tire.coefficients.get("UNLOADED_RADIUS") or _usual_radius_m(tire.nominal_load_n)
    check_can_run(tire, tire.name or "tire")
    nominal_n = tire.nominal_load_n
    loads_n = np.linspace(min(tire.loads_n), max(tire.loads_n), 5) if tire.loads_n[1:] else _around(nominal_n)
    cambers_rad = [0.0] if tire.form in ("constants", "table") else [-0.05, 0.0, 0.05]
    sweeps = [(_SLIPS, 0), (0, _SLIPS / 2)] * 3 + [(_SLIPS[::3], _SLIPS[1::4] / 3)]  # pure slip counts most
    rows = joined([_sampled(tire, loads_n, kappa, alpha, cambers_rad) for kappa, alpha in sweeps])
    outputs = [output for output in OUTPUTS if getattr(rows, output).any()]
    rows = rows._replace(Mz=rows.Mz if "Mz" in outputs else rows.Mz * np.nan)

    fixed = _fixed(rows, radius_m, pac2002) | {"FNOMIN": nominal_n}
    solver = _solved(rows, fixed | _relaxation(tire, radius_m, pac2002), always_weights=True)
    result = _tire(solver, "tire").model_copy(update={"side": tire.side})
    between = _sampled(tire, (loads_n[1:] + loads_n[:-1]) / 2, _SLIPS * 0.9, _SLIPS * 0.3, [0.0])
    errors = {output: errors_of(result, between, output) for output in outputs}
    return Fit(result, RigData(rows, [], [f"Fitted to a tire of form {tire.form}."]), errors, [], [])


def _usual_radius_m(load_n: float) -> float:
    """It changes no force, but a run refuses a tire whose radius is far from the wheel's."""
    return round(float(USUAL_RADIUS_M * (load_n / USUAL_LOAD_N) ** 0.25), 2)


def _solved(rows: Rows, fixed: dict[str, float], always_weights: bool) -> Solver:
    solver = Solver(fixed)
    with np.errstate(all="ignore"):
        solver.fit_pure(rows, "Fx")
        solver.fit_pure(rows, "Fy")
        solver.fit_combined(rows, always_weights)
        if rows.sweeps("Mz"):
            solver.fit_aligning(rows)
    return solver


def _tire(solver: Solver, source: str) -> Tire:
    return validate(Tire, {"form": "tir", **solver.coefficients()}, f"the fit to {source}")


def _fixed(rows: Rows, radius_m: float, pac2002: bool) -> dict[str, float]:
    """The nominal values, and the ranges that the data cover."""
    fixed = {
        "FITTYP": 6 if pac2002 else 61,
        "UNLOADED_RADIUS": radius_m,
        "LONGVL": USUAL_SPEED_MPS,
        "VXLOW": 1,
    }
    fixed["FNOMIN"] = round(np.percentile(rows.Fz, [2, 98]).mean())
    ranges = {"FZ": rows.Fz, "KPU": rows.kappa, "ALP": rows.alpha, "CAM": rows.gamma}
    if not pac2002 and np.nan_to_num(rows.pressure).any():
        fixed["NOMPRES"] = fixed["INFLPRES"] = round(np.nanmedian(rows.pressure))
        ranges["PRES"] = rows.pressure
    for stem, values in ranges.items():
        if np.nanmax(values) > np.nanmin(values):
            fixed |= {f"{stem}MIN": float(np.nanmin(values)), f"{stem}MAX": float(np.nanmax(values))}
    return fixed


def _relaxation(tire: Tire, radius_m: float, pac2002: bool) -> dict[str, float]:
    """The coefficients that give the same relaxation lengths at the nominal load."""
    load_n = np.array([tire.nominal_load_n])
    factors = factors_of(tire, load_n, np.zeros(1))
    running = running_of(tire, factors, load_n, np.zeros(1))
    along_m, across_m = running.relaxation_x_m.item(), running.relaxation_y_m.item()
    if pac2002:
        return {"PTX1": along_m / radius_m, "PTY1": across_m / radius_m, "PTY2": 1.0}
    along_n, across_n = (float((c.b * c.c * c.mu * load_n)[0]) for c in factors[:2])
    return {
        "LONGITUDINAL_STIFFNESS": round(along_n / along_m),
        "LATERAL_STIFFNESS": round(across_n / across_m),
    }


def _borrowed_rows(base: Tire | None, forces: list[str], fixed: dict[str, float]) -> Rows:
    size, usual = fixed["FNOMIN"] / USUAL_LOAD_N, Tire().coefficients
    base = base or Tire.model_validate({name: usual[name] * size for name in ("a3", "a4")})
    loads_n = _around(fixed["FNOMIN"])
    parts = []
    for force, kappa, alpha in (("Fx", _SLIPS, 0), ("Fy", 0, _SLIPS / 2)):
        rows = _sampled(base, loads_n if force in forces else loads_n[:0], kappa, alpha, [0.0])
        others = {output: rows.Fz * np.nan for output in OUTPUTS if output != force}
        parts.append(rows._replace(pressure=np.full_like(rows.Fz, fixed.get("NOMPRES", 0.0)), **others))
    return joined(parts)


def _around(load_n: float) -> Lanes:
    return load_n * np.linspace(0.3, 1.9, 5)


def _sampled(tire: Tire, loads_n: Lanes, kappa: Any, alpha: Any, gamma: Any) -> Rows:
    points = [grid.ravel().astype(float) for grid in np.meshgrid(loads_n, kappa, alpha, gamma)]
    forces = evaluate_tire(tire, *points, compiled=False)
    return Rows._make([*points, np.zeros_like(points[0]), *forces[:3]])
