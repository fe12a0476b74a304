"""Bounded, robust least squares on force over load: pure slip, then combined slip, then Mz."""

import math
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.optimize import least_squares
from threadpoolctl import ThreadpoolController

from hil.jit import Lanes
from hil.tire.evaluate import dry_contact
from hil.tire.fit.data import OTHER_SLIP, SLIP_OF, Rows
from hil.tire.fit.parameters import COMBINED, PARAMETERS, PURE, covered
from hil.tire.forms import tir
from hil.tire.formula import LAST_KNEE, pure
from hil.tire.names import TIR_DEFAULTS, TIR_NAMES
from hil.tire.steady import aligning_nm, induced_mu, steady_forces, weight

SEARCH_ROWS = 1500  # enough to find the valley
POLISH_ROWS = 20_000  # beyond these, noise no longer limits the fit
LEAST_COMBINED_ROWS = 30
BOTH = "Fx Fy"  # the general rule ties the two curves together

Prediction = Callable[[], Lanes]


class Solver:
    """Holds the coefficients in `p`, and for each fitted one its standard error over its spread."""

    def __init__(self, fixed: dict[str, float]) -> None:
        self.fixed = fixed
        self.p: Any = SimpleNamespace(**dict.fromkeys(TIR_NAMES, 0.0) | TIR_DEFAULTS | fixed)
        self.free: dict[str, list[str]] = {}
        self.used: set[str] = set()
        self.doubt: dict[str, float] = {}

    def coefficients(self) -> dict[str, float]:
        return self.fixed | {name: float(f"{getattr(self.p, name):.7g}") for name in self.used}

    def fit_pure(self, rows: Rows, force: str) -> None:
        self._begin(PURE[force], rows.having(force), force)
        rows, axis = _purest(rows, force), force[1].upper()
        slip, mu = np.abs(getattr(rows, SLIP_OF[force])), np.abs(getattr(rows, force) / rows.Fz)
        peak = float(np.percentile(mu, 90))
        early = (slip > 0) & (slip <= np.percentile(slip[slip > 0], 15))
        slope = float(np.clip(np.median(mu[early] / slip[early]), 3 * peak, 100 * peak))
        start = {f"PD{axis}1": peak, f"PK{axis}1": slope if force == "Fx" else -slope / 0.8}
        usual_c = PARAMETERS[f"PC{axis}1"].start
        starts = [
            start | {f"PC{axis}1": c, f"PE{axis}1": e} for c, e in ((usual_c, 0.4), (1.3, -1), (1.8, -0.3))
        ]
        self._search(rows, force, self.free[force], starts)
        self.polish(rows, force)

    def fit_combined(self, rows: Rows, always: bool) -> None:
        """Keeps the weights only if they beat the general rule, unless `always`."""
        parts = {force: rows.having(force) for force in ("Fx", "Fy")}
        mixed = {force: part.at(~part.is_pure("Fx") & ~part.is_pure("Fy")) for force, part in parts.items()}
        if any(len(part.Fz) < LEAST_COMBINED_ROWS for part in mixed.values()):
            return
        self.free[BOTH] = self.free["Fx"] + self.free["Fy"]
        self._solve(thinned(rows, 2 * SEARCH_ROWS), BOTH, self.free[BOTH], "cauchy", 6)
        general = dict(vars(self.p)), dict(self.free), set(self.used), dict(self.doubt)
        general_error = self._force_error(rows)
        names = {force: self._begin(COMBINED[force], part, force) for force, part in mixed.items()}
        for force, part in mixed.items():
            starts = [{f"RB{force[1].upper()}{n}": b for n in (1, 2)} for b in (6.0, 18.0)]
            self._search(part, force, names[force], starts)
            self._search(parts[force], force, self.free[force], [{}])
            self.polish(parts[force], force)
        if not always and self._force_error(rows) > general_error:
            values, self.free, self.used, self.doubt = general
            vars(self.p).update(values)
            self.polish(rows, "Fx")

    def fit_aligning(self, rows: Rows) -> None:
        rows = rows.having("Mz")
        self._begin(PURE["Mz"], rows, "Mz")
        if not rows.is_pure("Mz").all():
            self._begin(COMBINED["Mz"], rows, "Mz")
        self._search(rows, "Mz", self.free["Mz"], [{"QBZ1": 6.0}, {"QBZ1": 12.0, "QEZ1": -3.0}])
        self.polish(rows, "Mz")

    def polish(self, rows: Rows, output: str) -> None:
        """Moves all of one output's coefficients together, on the rows that they describe."""
        if output == "Mz" or tir.has_weights(self.p):
            rows = rows.having(output)
        elif BOTH in self.free:
            rows, output = thinned(rows, POLISH_ROWS // 3), BOTH
        else:
            rows = _purest(rows, output)
        rows = thinned(rows, POLISH_ROWS)
        steps = int(np.clip(4 * POLISH_ROWS / len(rows.Fz), 4, 40))
        self._solve(rows, output, self.free[output], "cauchy", steps)

    def _begin(self, group: Iterable[str], rows: Rows, output: str) -> list[str]:
        version = {"mf6" if self.p.FITTYP > 60 else "mf5"}
        cover, names = covered(rows, output) | version, []
        for name in group:
            needs = set(PARAMETERS[name].needs.split())
            if not needs & ({"mf5", "mf6"} - version):
                setattr(self.p, name, float(PARAMETERS[name].start))
                self.used.add(name)
                names += [name] * (needs <= cover)
        self.free[output] = self.free.get(output, []) + names
        return names

    def _search(self, rows: Rows, output: str, names: list[str], starts: list[dict[str, float]]) -> None:
        rows, first, results = thinned(rows, SEARCH_ROWS), dict(vars(self.p)), []
        for start in starts:
            vars(self.p).update(first | start)
            self._solve(rows, output, names, "soft_l1", 10)
            results.append((self._solve(rows, output, names, "soft_l1", 20), dict(vars(self.p))))
        vars(self.p).update(min(results, key=lambda result: result[0])[1])

    @ThreadpoolController().wrap(limits=1)  # on a busy host, BLAS's threads make a fit many times slower
    def _solve(self, rows: Rows, output: str, names: list[str], loss: str, steps: int) -> float:
        """In units of the noise, and of each coefficient's spread. Returns the mean error."""
        predict, measured = self._prediction(rows, output), _measured(rows, output)
        known = np.flatnonzero(~np.isnan(measured))
        measured = measured[known]
        peak = np.percentile(np.abs(measured), 95) + 1e-9
        noise = float(np.clip(robust_sigma(predict()[known] - measured), 0.001 * peak, 0.05 * peak))
        start, spread = np.array([PARAMETERS[name][:2] for name in names]).T
        low, high = (np.array([PARAMETERS[name].bounds for name in names]).T - start) / spread

        def residuals(z: Lanes) -> Lanes:
            vars(self.p).update(zip(names, (start + spread * z).tolist(), strict=True))
            return np.concatenate([np.nan_to_num((predict()[known] - measured) / noise, nan=1e6), z])

        z = np.clip((np.array([getattr(self.p, name) for name in names]) - start) / spread, low, high)
        reach = max(2.5, 0.02 * peak / noise)  # errors below this are never taken for outliers
        result = least_squares(
            residuals, z, bounds=(low, high), loss=_only_on_data(loss, len(names)), f_scale=reach,
            max_nfev=steps, ftol=1e-5,
        )  # fmt: skip
        variances = np.diag(np.linalg.pinv(result.jac.T @ result.jac, hermitian=True))
        self.doubt |= dict(zip(names, np.sqrt(np.abs(variances)).tolist(), strict=True))
        return float(np.abs(residuals(result.x)[: -len(names)]).mean() * noise)

    def _prediction(self, rows: Rows, output: str) -> Prediction:
        """Output over load, computing no more than that output needs."""
        p, angle_rad, camber_rad = self.p, -rows.alpha, rows.gamma
        dfz, dpi = tir.changes(p, rows.Fz, rows.pressure)
        contact, dry = dry_contact(rows.Fz, rows.kappa, rows.alpha)
        is_mixed, knee = tir.has_weights(p), np.array(LAST_KNEE)

        def fx() -> Lanes:
            mu = pure(tir.longitudinal(p, dfz, camber_rad, dpi), rows.kappa)
            if not is_mixed:
                return mu
            return mu * weight(tir.weights(p, dfz, camber_rad, dpi)[0], rows.kappa, angle_rad, math.inf)

        def fy() -> Lanes:
            mu = pure(tir.lateral(p, dfz, camber_rad, dpi), angle_rad)
            if not is_mixed:
                return mu
            _, g, induced = tir.weights(p, dfz, camber_rad, dpi)
            weighted_mu = mu * weight(g, angle_rad, rows.kappa, math.inf)
            return weighted_mu + induced_mu(induced, rows.kappa, angle_rad)

        def both() -> Lanes:
            f = tir.tir_factors(p, rows.Fz, camber_rad, rows.pressure)
            return (np.array(steady_forces(f, contact, dry, knee, knee, math.inf)[:2]) / rows.Fz).ravel()

        if output != "Mz":
            return {"Fx": fx, "Fy": fy, BOTH: both}[output]
        f = tir.tir_factors(p, rows.Fz, camber_rad, rows.pressure)
        now = steady_forces(f, contact, dry, knee, knee, math.inf)

        def mz() -> Lanes:
            aligning = tir.aligning(p, f.x, f.y, dfz, camber_rad, dpi)
            return aligning_nm(f._replace(aligning=aligning), contact, now, dry, knee) / rows.Fz

        return mz

    def _force_error(self, rows: Rows) -> float:
        rows = thinned(rows, POLISH_ROWS)
        return float(np.nanmean(np.abs(self._prediction(rows, BOTH)() - _measured(rows, BOTH))))


def _measured(rows: Rows, output: str) -> Lanes:
    return np.concatenate([getattr(rows, name) / rows.Fz for name in output.split()])


def robust_sigma(errors: Lanes) -> float:
    return float(1.4826 * np.median(np.abs(errors)))


def _only_on_data(loss: str, priors: int) -> Callable[[Lanes], Lanes]:
    """SciPy's robust loss and its two derivatives; the last residuals, the priors, stay quadratic."""

    def rho(square: Lanes) -> Lanes:
        t = 1 + square
        terms = (np.log(t), 1 / t) if loss == "cauchy" else (2 * (np.sqrt(t) - 1), 1 / np.sqrt(t))
        values = np.array([*terms, np.zeros_like(t)])  # no second derivative: reweighted least squares
        values[0, -priors:], values[1, -priors:] = square[-priors:], 1
        return values

    return rho


def _purest(rows: Rows, force: str) -> Rows:
    """The rows of pure slip; failing those, the nearest thing, which the later stages correct."""
    rows = rows.having(force)
    pure_rows = rows.at(rows.is_pure(force))
    if len(pure_rows.Fz) >= 0.02 * len(rows.Fz) and pure_rows.sweeps(force):
        return pure_rows
    other = np.abs(getattr(rows, OTHER_SLIP[SLIP_OF[force]]))
    nearest = rows.at(other <= np.percentile(other, 15))
    return nearest if nearest.sweeps(force) else rows


def thinned(rows: Rows, most: int) -> Rows:
    count = len(rows.Fz)
    return rows if count <= most else rows.at(np.random.default_rng(0).choice(count, most, replace=False))
