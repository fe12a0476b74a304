"""Rig data in SI units and the signs of a .tir file, however the rig wrote them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hil.errors import InputError
from hil.jit import Lanes, Mask
from hil.tables import DataTable, read_table
from hil.tire.points import KINDS, LARGEST, Column, Conventions, option_for, read_column, required_column
from hil.units import factor, size_in

OUTPUTS = ("Fx", "Fy", "Mz")
SLIP_OF = {"Fx": "kappa", "Fy": "alpha", "Mz": "alpha"}
OTHER_SLIP = {"kappa": "alpha", "alpha": "kappa"}
NO_SLIP = 0.006  # a rig that holds a slip at zero stays within this
LEAST_LOAD_SHARE = 0.03  # lighter rows are the tire being set down
SURELY_KN, SURELY_N = 40, 2500  # a largest load between these could be in pounds
POUNDS_MU = (0.45, 3.0)  # a friction beyond these may be pounds over newtons, or the reverse

# The columns whose sign differs from ISO's.
_FLIPPED = {
    "iso": (),
    "sae": ("alpha", "Fy", "Mz"),
    "adapted-iso": ("alpha", "gamma"),
    "adapted-sae": ("gamma", "Fy", "Mz"),
}
_OTHER_FORCE_UNIT = (
    r"k?lb[fs]?|(?:ft|in)lb[fs]?|lbf?(?:ft|in)|(?:kilo)?pound(?:s|force)?|kips?"
    r"|imperial|english|british|american.?units?|customary|uscs?|no[nt].?metric"
    r"|(?:us|u\.s\.|ips|fps)[ _-]?(?:units?|system)|(?:units?|system)\W{1,4}(?:us|u\.s|ips|fps|american)"
    r"|(?!(?-i:Dan))dan|de[ck]anewtons?|kgf|kiloponds?|(?<!\d)(?<!\d )(?:kg|kp|kilograms?|ton(?:ne)?s)"
)
_US_UNIT = r"psig?|mph|ft|feet|inch(?:es)?|(?:deg ?|°)f|fahrenheit|(?<=[\[(])in(?=[\])])"
_WORD_EDGE = r"(?:(?<![a-z])|(?![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))"  # also in camelCase
_PRESSURE_RANGES = {"bar": (0.5, 7.5), "psi": (16, 49), "kpa": (140, 1500), "pa": (2e4, 5e6)}


class Rows(NamedTuple):
    """NaN marks a force or a pressure that a row lacks."""

    Fz: Lanes
    kappa: Lanes
    alpha: Lanes
    gamma: Lanes
    pressure: Lanes
    Fx: Lanes
    Fy: Lanes
    Mz: Lanes

    def at(self, chosen: Any) -> "Rows":
        return Rows(*(column[chosen] for column in self))

    def having(self, output: str) -> "Rows":
        return self.at(~np.isnan(getattr(self, output)))

    def is_pure(self, output: str) -> Mask:
        return np.abs(getattr(self, OTHER_SLIP[SLIP_OF[output]])) <= NO_SLIP

    def sweeps(self, output: str) -> bool:
        slip = getattr(self.having(output), SLIP_OF[output])
        return len(slip) > 0 and bool(np.ptp(slip) > 2 * NO_SLIP)


class RigData(NamedTuple):
    rows: Rows
    sources: list[tuple[str, str]]  # each file's name and SHA-256
    notes: list[str]  # how the tables were understood
    radius_m: float | None = None  # where the rig has measured it


def joined(parts: Sequence[Rows]) -> Rows:
    return Rows(*map(np.concatenate, zip(*parts, strict=True)))


def read_rig_data(paths: Sequence[Path], given: Conventions) -> RigData:
    parts, sources, notes, radius_m = [], [], [], None
    for path in paths:
        table = read_table(path)
        reader = _Reader(table, given)
        parts.append(reader.rows())
        sources.append((path.name, table.sha256))
        notes += [f"{path.name}: {note}" for note in reader.notes]
        radius_m = radius_m or _radius_m(table)
    return RigData(joined(parts), sources, notes, radius_m)


def _radius_m(table: DataTable) -> float | None:
    """The effective radius, which is within a few percent of the unloaded one."""
    per_m = factor("m", table.units.get("re", ""))
    measured = table.with_gaps("re")[table.with_gaps("re") > 0] / per_m if per_m else ()
    return round(float(np.median(measured)), 3) if len(measured) else None


class _Reader:
    """Settles from the physics what a table does not state, and refuses what stays ambiguous."""

    def __init__(self, table: DataTable, given: Conventions) -> None:
        self.table, self.path, self.given = table, table.path, given
        self.notes: list[str] = []
        found = {quantity: read_column(table, quantity, given, gaps=True) for quantity in KINDS}
        found["Fz"] = required_column(table, "Fz", given, gaps=True)
        self.columns: dict[str, Column] = {name: column for name, column in found.items() if column}
        for name in [name for name, column in self.columns.items() if np.isnan(column.values).all()]:
            del self.columns[name]
        if not any({output, SLIP_OF[output], "Fz"} <= self.columns.keys() for output in OUTPUTS):
            raise InputError(
                f"{self.path}: nothing to fit. Give Fz, with kappa and Fx or alpha and Fy or Mz."
            )
        absent = {name: np.zeros(table.rows) for name in ("kappa", "alpha", "gamma")}
        absent |= {name: np.full(table.rows, np.nan) for name in ("pressure", *OUTPUTS)}
        self.values = absent | {name: column.values for name, column in self.columns.items()}

    def rows(self) -> Rows:
        is_upside_down = np.nanmedian(self.values["Fz"]) < 0
        self._keep_loaded_rows(-1 if is_upside_down else 1)
        self._settle_pounds()
        self._settle_forces()
        for slip, force, units in (("kappa", "Fx", ("ratio", "percent")), ("alpha", "Fy", ("rad", "deg"))):
            self._settle_slip(slip, force, units)
        self._settle_camber_and_pressure()
        self._settle_longitudinal_signs()
        self._settle_lateral_signs(bool(is_upside_down))
        return Rows(**self.values)

    def _keep_loaded_rows(self, sign: int) -> None:
        load = self.values["Fz"] = sign * self.values["Fz"]
        kept = load > max(LEAST_LOAD_SHARE * np.nanpercentile(load, 90), 0)
        kept &= ~np.isnan(self.values["kappa"] + self.values["alpha"] + self.values["gamma"])
        if not kept.any():
            raise InputError(f"{self.path}: no row has a load and its slips. Check the column Fz.")
        if not kept.all():
            self.notes.append(f"{(~kept).sum()} rows with no load or with an empty input are left out.")
        self.values = {name: column[kept] for name, column in self.values.items()}

    def _is_open(self, quantity: str) -> bool:
        has_values = np.nan_to_num(self.values[quantity]).any()
        return bool(has_values) and not self.columns[quantity].scale

    def _take(self, quantity: str, unit: str) -> None:
        if (scale := size_in(KINDS[quantity].unit, unit)) and scale != 1:
            self.values[quantity] = self.values[quantity] * scale
            self.notes.append(f"{quantity} is read in {unit}, judging by its size ({option_for(quantity)}).")

    def _unclear(self, quantity: str, cause: str) -> InputError:
        name = self.columns[quantity].name
        return InputError(f"{self.path}, column {name}: {cause}. Give its unit with {option_for(quantity)}.")

    def _size(self, quantity: str, per: Any = 1.0) -> float:
        """The largest value, outliers aside."""
        return float(np.nanpercentile(np.abs(self.values[quantity] / per), 98))

    def _settle_pounds(self) -> None:
        """Nothing in the curves tells pounds from newtons, and a rig does not mix the two."""
        forces = ("Fz", *OUTPUTS)
        scales = {self.columns[name].scale for name in forces if name in self.columns} - {None}
        if not (unstated := list(filter(self._is_open, forces))):
            return
        if not scales.isdisjoint([size_in("N", "lbf"), size_in("Nm", "lbft"), size_in("Nm", "lbin")]):
            raise self._unclear(unstated[0], "it has no unit, and another column is in pounds")
        # Any US unit is a reason to ask, unless some force is known to be metric.
        if word := self._mention(_OTHER_FORCE_UNIT if scales else f"{_OTHER_FORCE_UNIT}|{_US_UNIT}"):
            quantity = unstated[0]
            name, unit, option = self.columns[quantity].name, KINDS[quantity].unit, option_for(quantity)
            raise InputError(
                f"{self.path}, column {name}: it has no unit, and the file mentions "
                f"{word}. Give its unit with {option}, or convert it to {unit} and give {option} {unit}."
            )
        if "Fz" not in unstated:
            return
        if (size := self._size("Fz")) < SURELY_KN:
            self._take("Fz", "kN")
        elif size < SURELY_N and not scales:
            raise self._unclear("Fz", f"loads up to {size:.0f} could be in N or in lbf")
        else:
            self.notes.append("Fz has no unit, and is read in N. If it is in pounds, give --force-unit lbf.")

    def _mention(self, units: str) -> str:
        worded = re.findall(r"^.*[^\W\deE].*", self.table.text(), re.MULTILINE)  # numbers would take long
        text = "\n".join([*worded, *(f"[{unit}]" for unit in self.table.units.values())])
        found = re.search(f"{_WORD_EDGE}(?:{units}){_WORD_EDGE}", text, re.IGNORECASE)
        return " ".join(found[0].split()) if found else ""

    def _settle_forces(self) -> None:
        if not 50 <= self._size("Fz") <= 250_000:
            raise self._unclear("Fz", f"a load of {self._size('Fz'):g} N is implausible")
        for force, slip in (("Fx", "kappa"), ("Fy", "alpha")):
            if force in self.columns and self.values[slip].any():
                if self._is_open(force) and self._size(force, self.values["Fz"]) < 0.005:
                    self._take(force, "kN")
                if (mu := self._size(force, self.values["Fz"])) > 5:
                    raise self._unclear(force, f"{mu:.3g} times the load is implausible")
                if self._is_open("Fz") and not self._is_open(force) and mu > POUNDS_MU[1]:
                    raise self._unclear("Fz", f"it could be in lbf, as {force} is {mu:.3g} times as large")
                if self._is_open(force) and not self._is_open("Fz") and mu < POUNDS_MU[0]:
                    self.notes.append(
                        f"{force} has no unit, and is only {mu:.2g} times the load in N. "
                        "If it is in pounds, give --force-unit lbf."
                    )
            elif self._is_open(force):  # only an offset, too small to tell its unit by
                self.values[force] = np.full_like(self.values[force], np.nan)
        if self._is_open("Mz") and self._size("Mz", self.values["Fz"]) < 1e-4:
            self._take("Mz", "kNm")

    def _settle_slip(self, slip: str, force: str, units: tuple[str, str]) -> None:
        """Small values could be in either unit, but a tire's slope is 57 or 100 times less in the second."""
        if not self._is_open(slip):
            if self._size(slip) > LARGEST[slip] * 2:
                raise self._unclear(slip, f"{self._size(slip):g} is out of range in SI units")
            return
        size, values = self._size(slip), np.abs(self.values[slip])
        rows = (values > size / 20) & ~np.isnan(self.values[force])
        mu = np.abs(self.values[force] / self.values["Fz"])[rows]
        if size > LARGEST[slip]:
            self._take(slip, units[1])
        elif mu.any() and size > 0.2:
            slope = np.percentile(mu / values[rows], 95)
            if 0.8 < slope < 1.5:
                raise self._unclear(slip, f"values up to {size:g} could be in {units[0]} or in {units[1]}")
            self._take(slip, units[int(slope < 1)])
        elif size > 0.4 * LARGEST[slip]:
            raise self._unclear(slip, f"values up to {size:g} could be in {units[0]} or in {units[1]}")

    def _settle_camber_and_pressure(self) -> None:
        if self._is_open("gamma"):
            alpha_was_large = "alpha" in self.columns and np.nanmax(abs(self.columns["alpha"].values)) > 1.6
            self._take("gamma", "deg" if self._size("gamma") > 0.35 or alpha_was_large else "rad")
        self.values["pressure"] = np.where(self.values["pressure"] > 0, self.values["pressure"], np.nan)
        if self._is_open("pressure"):
            usual = np.nanmedian(self.values["pressure"])
            units = [unit for unit, (low, high) in _PRESSURE_RANGES.items() if low <= usual <= high]
            if not units:
                raise self._unclear("pressure", f"{usual:g} could be in bar, psi or kPa")
            self._take("pressure", units[0].replace("pa", "Pa"))

    def _slope_sign(self, output: str) -> float:
        """0 where the data do not show it."""
        rows = Rows(**self.values).having(output)
        if output == "Mz":  # it changes its sign in the tail, and under braking
            rows = rows.at(rows.is_pure("Mz") & (np.abs(rows.alpha) < 0.1))
        if not rows.sweeps(output):
            return 0.0
        slip, size = getattr(rows, SLIP_OF[output]), self._size(output)
        return float(np.sign(np.sum(np.sign(slip) * getattr(rows, output).clip(-size, size))))

    def _settle_longitudinal_signs(self) -> None:
        if self._slope_sign("Fx") >= 0:
            return
        low, high = np.percentile(self.values["kappa"], [2, 98])
        if min(-low, high) > 2 * NO_SLIP:
            raise InputError(
                f"{self.path}: Fx falls as kappa rises. Negate one: both are negative in braking."
            )
        flipped = "kappa" if high > -low else "Fx"
        self.values[flipped] = -self.values[flipped]
        self.notes.append(f"{flipped} is positive in braking, and is negated.")

    def _settle_lateral_signs(self, is_upside_down: bool) -> None:
        slope = self._slope_sign("Fy") or -self._slope_sign("Mz")
        signs = self.given.signs or ("adapted-iso" if slope > 0 else "sae" if is_upside_down else "iso")
        is_wrong = slope and (slope > 0) != signs.startswith("adapted")
        if is_wrong or (slope > 0 and not self.given.signs and not self._is_symmetric()):
            choices = "{0}iso if y points left, or {0}sae".format("adapted-" if slope > 0 else "")
            raise InputError(
                f"{self.path}: a positive slip angle gives a {'positive' if slope > 0 else 'negative'} Fy, "
                f"as in two conventions that mirror each other. Give --signs {choices} if it points right."
            )
        if signs != "iso" and not self.given.signs:
            cause = "Fy rises with alpha" if slope > 0 else "Fz is negative"
            self.notes.append(f"{cause}, so the signs are read as {signs} (--signs).")
        for name in _FLIPPED[signs]:
            self.values[name] = -self.values[name]
        if self._slope_sign("Mz") < 0:
            raise InputError(f"{self.path}: Mz would turn the wheel away from its travel. Negate or drop Mz.")

    def _is_symmetric(self) -> bool:
        """Then the tire is its own mirror image."""
        rows = Rows(**self.values).having("Fy")
        if not len(rows.Fy) or np.abs(rows.gamma).max() > NO_SLIP:
            return False
        near = rows.at(np.argsort(np.abs(rows.alpha))[: max(len(rows.Fy) // 8, 3)])
        terms = np.column_stack([np.ones_like(near.alpha), near.alpha])
        offset = np.linalg.lstsq(terms, near.Fy / near.Fz)[0][0]
        return bool(abs(offset) < 0.01 * self._size("Fy", self.values["Fz"]))
