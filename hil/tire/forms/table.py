"""B, C, D, E, Sh and Sv at one load or several. Beyond the loads, D and Sv are in proportion to load."""

import numpy as np

from hil.jit import Lanes, Struct, Table, clamp, copysign, kernel
from hil.tire.factors import Factors, of_curves
from hil.tire.formula import Curve
from hil.tire.names import FORCES
from hil.tire.settings import Tire


class Row(Struct):
    load_n: float
    b: float
    c: float
    d: float
    mu: float
    e: float
    sh: float
    sv: float


class ForceTables(Struct):
    fx: Table[Row]
    fy: Table[Row]
    mz: Table[Row]


def rows(tire: Tire) -> ForceTables:
    tables = {}
    for force in FORCES:
        table = np.zeros(len(tire.loads_n), Row.dtype)
        table["load_n"] = tire.loads_n
        for name in Row.dtype.names[1:]:  # type: ignore[index]
            table[name] = tire.coefficients.get(f"{force}_{name}", 0.0)
        per_unit = tire.per_slip if force == "fx" else tire.per_rad
        table["b"] *= per_unit
        table["sh"] /= per_unit
        tables[force] = Table(Row, np.sort(table, order="load_n"))
    return ForceTables(**tables)


@kernel
def _curve(table: Table[Row], load_n: Lanes) -> Curve:
    first, zero = table[0], 0.0 * load_n
    b, c, d, mu = zero + first.b, zero + first.c, zero + first.d, zero + first.mu
    e, sh, sv = zero + first.e, zero + first.sh, zero + first.sv
    for index in range(1, len(table)):
        low, high = table[index - 1], table[index]
        t = clamp((load_n - low.load_n) / (high.load_n - low.load_n), 0.0, 1.0)
        b, c, e = b + t * (high.b - low.b), c + t * (high.c - low.c), e + t * (high.e - low.e)
        d, mu = d + t * (high.d - low.d), mu + t * (high.mu - low.mu)
        sh, sv = sh + t * (high.sh - low.sh), sv + t * (high.sv - low.sv)
    per_load = 1.0 / clamp(load_n, first.load_n, table[len(table) - 1].load_n)
    mu = mu + d * per_load
    return Curve(b * copysign(1.0, mu * c), abs(c), abs(mu), e, zero, sh, sv * per_load)


@kernel
def table_factors(p: ForceTables, load_n: Lanes, _camber_rad: Lanes, _pressure_pa: Lanes) -> Factors:
    return of_curves(_curve(p.fx, load_n), _curve(p.fy, load_n), _curve(p.mz, load_n), 0.0 * load_n)
