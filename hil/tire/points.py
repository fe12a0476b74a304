"""Tables of operating points and rig data: their column names and their stated units."""

from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import field_validator

from hil.errors import InputError
from hil.jit import Lanes
from hil.settings import Settings
from hil.tables import DataTable
from hil.tire.settings import spelled
from hil.units import column_unit, named_unit, size_in, units_like


class ColumnKind(NamedTuple):
    names: str  # the first that a table has is taken
    unit: str  # the SI unit
    option: str


KINDS = {
    "Fz": ColumnKind(
        "fz f_z fzw load vertical_load normal_load vertical_force normal_force", "N", "force_unit"
    ),
    "kappa": ColumnKind(
        "kappa κ sl sr slip_ratio longitudinal_slip longslip long_slip slip sx", "1", "slip_unit"
    ),
    "alpha": ColumnKind("alpha α sa slip_angle slipangle slipangl", "rad", "angle_unit"),
    "gamma": ColumnKind(
        "gamma γ ia camber camber_angle inclination inclination_angle inclangl", "rad", "angle_unit"
    ),
    "pressure": ColumnKind("pressure p inflation_pressure inflpres", "Pa", "pressure_unit"),
    "Fx": ColumnKind("fx f_x fxw longitudinal_force", "N", "force_unit"),
    "Fy": ColumnKind("fy f_y fyw lateral_force side_force", "N", "force_unit"),
    "Mz": ColumnKind("mz m_z mzw aligning_moment aligning_torque", "Nm", "moment_unit"),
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
    stems = {named_unit(name, kind.unit)[0]: name for name in table} | {name: name for name in table}
    if not (name := next((stems[stem] for stem in kind.names.split() if stem in stems), None)):
        return None
    stated, place = table.units.get(name, ""), f"{table.path}, column {name}"
    with_suffix = "" if name in kind.names.split() else name  # slip_ratio states no unit
    try:
        unit = "ratio" if (stated, kind.unit) == ("-", "1") else column_unit(with_suffix, stated, kind.unit)
    except ValueError as error:
        raise InputError(f"{place}: {error}. Remove one.") from error
    unit = unit or getattr(given, kind.option)
    # A rig has no rates, so its degs are degrees.
    scale = unit and (size_in(kind.unit, unit) or size_in(kind.unit, unit.lower().removesuffix("s") or unit))
    if unit and not scale:
        raise InputError(f"{place}: unknown unit {unit:.20}. Use {', '.join(units_like(kind.unit))}.")
    values = table.with_gaps(name) if gaps else table[name]
    return Column(name, values * (scale or 1.0), scale or None)


def required_column(table: DataTable, quantity: str, given: Conventions, gaps: bool = False) -> Column:
    if column := read_column(table, quantity, given, gaps):
        return column
    found = ", ".join(list(table)[:20])
    raise InputError(f"{table.path}: no column {quantity} among {found:.300}. Add it, or rename one.")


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
