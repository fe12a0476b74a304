"""The coefficients that a fit may move, and what the data must cover for each."""

from typing import NamedTuple

import numpy as np

from hil.jit import Lanes
from hil.tire.fit.data import NO_SLIP, SLIP_OF, Rows


class Unknown(NamedTuple):
    start: float
    spread: float  # among real tires; where the data say nothing, the value stays near its start
    needs: str = ""
    low: float = -np.inf
    high: float = np.inf

    @property
    def bounds(self) -> tuple[float, float]:
        return max(self.low, self.start - 20 * self.spread), min(self.high, self.start + 20 * self.spread)


P = Unknown
PURE = {
    "Fx": {
        "PCX1": P(1.6, 0.3, "", 0.5, 2.5),
        "PDX1": P(1, 0.5, "", 0.03, 5),
        "PKX1": P(20, 15, "", 0.5),
        "PEX1": P(0, 2, "", high=1),
        "PHX1": P(0, 0.005),
        "PVX1": P(0, 0.05, "sides"),
        "PEX4": P(0, 1, "sides"),
        "PDX2": P(0, 0.2, "load"),
        "PKX2": P(0, 8, "load"),
        "PKX3": P(0, 0.4, "load"),
        "PEX2": P(0, 2, "load"),
        "PEX3": P(0, 0.5, "load"),
        "PHX2": P(0, 0.002, "load"),
        "PVX2": P(0, 0.02, "load sides"),
        "PDX3": P(0, 10, "camber"),
        **dict.fromkeys(["PPX1", "PPX2", "PPX3", "PPX4"], P(0, 1, "pressure mf6")),
    },
    "Fy": {
        "PCY1": P(1.3, 0.3, "", 0.5, 2.5),
        "PDY1": P(1, 0.5, "", 0.03, 5),
        "PKY1": P(-20, 20, "", high=-0.5),
        "PEY1": P(0, 1, "", high=1),
        "PHY1": P(0, 0.005),
        "PVY1": P(0, 0.05, "sides"),
        "PEY3": P(0, 3, "sides"),
        "PDY2": P(0, 0.2, "load"),
        "PKY2": P(2, 3, "load", 0.2),
        "PKY4": P(2, 0.3, "load mf6", 1, 4),
        "PEY2": P(0, 0.7, "load"),
        "PHY2": P(0, 0.004, "load"),
        "PVY2": P(0, 0.02, "load sides"),
        "PDY3": P(0, 10, "camber"),
        "PKY3": P(0, 1, "camber"),
        "PVY3": P(0, 0.5, "camber"),
        "PEY4": P(0, 100, "camber sides"),
        "PEY5": P(0, 200, "camber mf6"),
        "PHY3": P(0, 0.05, "camber mf5"),
        "PKY6": P(0, 1, "camber mf6"),
        "PKY5": P(0, 100, "camber load mf6"),
        "PKY7": P(0, 0.5, "camber load mf6"),
        "PVY4": P(0, 0.5, "camber load"),
        **dict.fromkeys(["PPY1", "PPY3", "PPY4"], P(0, 1, "pressure mf6")),
        "PPY2": P(0, 1, "pressure load mf6"),
        "PPY5": P(0, 1, "pressure camber mf6"),
    },
    "Mz": {
        "QBZ1": P(10, 6, "", 0.5),
        "QCZ1": P(1.2, 0.3, "", 0.5, 2.5),
        "QDZ1": P(0.09, 0.06, "", 0),
        "QEZ1": P(-1, 5, "", high=1),
        "QHZ1": P(0, 0.01),
        "QDZ6": P(0, 0.01, "sides"),
        "QBZ9": P(10, 30, "sides", 0),
        "QEZ4": P(0, 0.5, "sides"),
        **dict.fromkeys(["QBZ2", "QBZ3", "QEZ2", "QEZ3"], P(0, 4, "load")),
        "QDZ2": P(0, 0.03, "load"),
        "QHZ2": P(0, 0.005, "load"),
        "QDZ7": P(0, 0.005, "load sides"),
        **dict.fromkeys(["QBZ4", "QBZ5", "QDZ3", "QDZ8", "QHZ3"], P(0, 1, "camber")),
        **dict.fromkeys(["QDZ4", "QEZ5"], P(0, 20, "camber")),
        **dict.fromkeys(["QDZ9", "QHZ4"], P(0, 0.3, "camber load")),
        "PPZ1": P(0, 1, "pressure mf6"),
    },
}
COMBINED = {
    "Fx": {
        "RBX1": P(12, 10, "", 0.05),
        "RBX2": P(10, 10, "", 0),
        "RCX1": P(1, 0.2, "", 0.5, 1.5),
        "REX1": P(0, 1.5, "", high=1),
        "RHX1": P(0, 0.01),
        "REX2": P(0, 2, "load"),
        "RBX3": P(0, 500, "camber mf6"),
    },
    "Fy": {
        "RBY1": P(10, 10, "", 0.05),
        "RBY2": P(8, 10, "", 0),
        "RBY3": P(0, 0.05),
        "RCY1": P(1, 0.2, "", 0.5, 1.5),
        "REY1": P(0, 1, "", high=1),
        "RHY1": P(0, 0.01),
        "RVY1": P(0, 0.05),
        "RVY4": P(20, 50, "", 0),
        "RVY5": P(1.9, 0.3),
        "RVY6": P(15, 15, "", 0),
        "REY2": P(0, 0.5, "load"),
        "RHY2": P(0, 0.005, "load"),
        "RVY2": P(0, 0.05, "load"),
        "RVY3": P(0, 1, "camber"),
        "RBY4": P(0, 1000, "camber mf6"),
    },
    "Mz": {"SSZ1": P(0, 0.05), "SSZ2": P(0, 0.05), "SSZ3": P(0, 1, "camber"), "SSZ4": P(0, 1, "camber load")},
}
PARAMETERS = {name: p for stage in (PURE, COMBINED) for group in stage.values() for name, p in group.items()}


def covered(rows: Rows, output: str) -> set[str]:
    """What varies in the data by more than a rig's wobble."""
    low, high = np.percentile(getattr(rows, SLIP_OF[output]), [2, 98])
    found = {
        "sides": min(-low, high) > max(2 * NO_SLIP, (high - low) / 10),
        "load": _span(rows.Fz) > 0.25 * np.median(rows.Fz),
        "camber": _span(rows.gamma) > 2 * NO_SLIP,
        "pressure": _span(rows.pressure) > 0.1 * np.median(rows.pressure),
    }
    return {name for name, is_covered in found.items() if is_covered}


def _span(values: Lanes) -> float:
    return float(np.ptp(np.percentile(values, [1, 99])))
