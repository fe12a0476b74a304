"""Tables of operating points and rig data: their column names and their stated units."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import field_validator

from hil.errors import InputError
from hil.jit import Lanes
from hil.settings import Settings
from hil.tables import DataTable
from hil.tire.settings import spelled
from hil.units import sizes_in

_FORCE = sizes_in("N", "n kn dan lbf lb")
_ANGLE = sizes_in("rad", "rad radian deg degree °")
_SLIP = sizes_in("1", "ratio - 1 none percent pct %")
_PRESSURE = sizes_in("Pa", "pa kpa mpa bar psi")
_MOMENT = sizes_in("Nm", "nm knm nmm ftlb lbft lbfft")


class ColumnKind(NamedTuple):
    names: str  # the first that a table has is taken
    units: dict[str, float]
    option: str


KINDS = {
    "Fz": ColumnKind(
        "fz f_z fzw load vertical_load normal_load vertical_force normal_force", _FORCE, "force_unit"
    ),
    "kappa": ColumnKind(
        "kappa κ sl sr slip_ratio longitudinal_slip longslip long_slip slip sx", _SLIP, "slip_unit"
    ),
    "alpha": ColumnKind("alpha α sa slip_angle slipangle slipangl", _ANGLE, "angle_unit"),
    "gamma": ColumnKind(
        "gamma γ ia camber camber_angle inclination inclination_angle inclangl", _ANGLE, "angle_unit"
    ),
    "pressure": ColumnKind("pressure p inflation_pressure inflpres", _PRESSURE, "pressure_unit"),
    "Fx": ColumnKind("fx f_x fxw longitudinal_force", _FORCE, "force_unit"),
    "Fy": ColumnKind("fy f_y fyw lateral_force side_force", _FORCE, "force_unit"),
    "Mz": ColumnKind("mz m_z mzw aligning_moment aligning_torque", _MOMENT, "moment_unit"),
}
INPUTS = ("Fz", "kappa", "alpha", "gamma", "pressure")
# Beyond these a value cannot be in SI units.
LARGEST = {"Fz": 1e6, "kappa": 3.0, "alpha": 1.6, "gamma": 0.8, "pressure": 5e6}
LEAST_PRESSURE_PA = 1e4


class Conventions(Settings):
    """For the columns whose table does not state their unit."""

    force_unit: Literal["N", "kN", "lbf"] | None = None
    moment_unit: Literal["Nm", "kNm", "lbft"] | None = None
    angle_unit: Literal["rad", "deg"] | None = None
    slip_unit: Literal["ratio", "percent"] | None = None
    pressure_unit: Literal["Pa", "kPa", "bar", "psi"] | None = None
    signs: Literal["iso", "sae", "adapted-iso", "adapted-sae"] | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return spelled(value, "N kN lbf Nm kNm lbft Pa kPa")


class Column(NamedTuple):
    name: str  # in the table
    values: Lanes  # in SI units if it has a `scale`
    scale: float | None  # the size of its unit in SI units, if that is stated


def option_for(quantity: str) -> str:
    return "--" + KINDS[quantity].option.replace("_", "-")


def read_column(table: DataTable, quantity: str, given: Conventions, gaps: bool = False) -> Column | None:
    kind = KINDS[quantity]
    for name, suffix in _spellings(kind):
        if name in table:
            values = table.with_gaps(name) if gaps else table[name]
            stated = table.units.get(name)
            stated = None if stated == "-" and quantity != "kappa" else stated
            unit = stated or suffix or getattr(given, kind.option)
            scale = _scale(unit, kind, table, name) if unit else None
            return Column(name, values * (scale or 1.0), scale)
    return None


def required_column(table: DataTable, quantity: str, given: Conventions, gaps: bool = False) -> Column:
    if column := read_column(table, quantity, given, gaps):
        return column
    found = ", ".join(list(table)[:20])
    raise InputError(f"{table.path}: no column {quantity} among {found:.300}. Add it, or rename one.")


def _spellings(kind: ColumnKind) -> Iterator[tuple[str, str]]:
    for name in kind.names.split():
        yield name, ""
        yield from ((f"{name}_{unit}", unit) for unit in kind.units)


def _scale(unit: str, kind: ColumnKind, table: DataTable, name: str) -> float:
    plain = unit.lower().translate(dict.fromkeys(map(ord, " ·*._-"))) or "-"
    for spelling in (plain, plain.removesuffix("s")):
        if spelling in kind.units:
            return kind.units[spelling]
    raise InputError(f"{table.path}, column {name}: unknown unit {unit:.20}. Use {', '.join(kind.units)}.")


def read_points(table: DataTable, given: Conventions, usual_pressure_pa: float) -> dict[str, Lanes]:
    """The arguments of `evaluate_tire`. Without a stated unit a column is in SI units, or it is refused."""
    points = {}
    for quantity in INPUTS:
        is_required = quantity in ("Fz", "kappa", "alpha")
        column = (required_column if is_required else read_column)(table, quantity, given, not is_required)
        if column is None:
            continue
        if quantity == "gamma" and not np.isnan(column.values).all():
            column = required_column(table, quantity, given)  # refuses its gaps
        leeway = 1000 if column.scale and quantity == "kappa" else 1  # a spinning wheel
        wrong = abs(column.values) > leeway * LARGEST[quantity]
        if quantity == "pressure" and usual_pressure_pa:
            wrong |= column.values < LEAST_PRESSURE_PA
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(
                f"{table.where(row, column.name)}: {column.values[row]:g} is out of range in SI units. "
                f"Give the column's unit with {option_for(quantity)}."
            )
        points[quantity] = np.nan_to_num(column.values, nan=usual_pressure_pa * (quantity == "pressure"))
    if points["Fz"].max() < 0:
        raise InputError(f"{table.path}: every Fz is negative. Use ISO signs, where a load is positive.")
    return points
