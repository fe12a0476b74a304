"""The names of each form's coefficients."""

from collections.abc import Mapping
from typing import Any

from hil.jit import Struct


def _numbered(**counts: int) -> list[str]:
    return [f"{stem}{number}" for stem, count in counts.items() for number in range(1, count + 1)]


def _from_zero(**last: int) -> list[str]:
    return [f"{stem}{number}" for stem, count in last.items() for number in range(count + 1)]


def _words(text: str) -> list[str]:
    return text.split()


TIR_SECTIONS = {
    "MODEL": ["FITTYP", "LONGVL", "VXLOW"],
    "DIMENSION": ["UNLOADED_RADIUS", "WIDTH", "ASPECT_RATIO", "RIM_RADIUS", "RIM_WIDTH"],
    "OPERATING_CONDITIONS": ["INFLPRES", "NOMPRES"],
    "VERTICAL": ["FNOMIN", "VERTICAL_STIFFNESS", "VERTICAL_DAMPING", "BREFF", "DREFF", "FREFF"],
    "STRUCTURAL": ["LONGITUDINAL_STIFFNESS", "LATERAL_STIFFNESS", *_numbered(PCFX=3, PCFY=3)],
    "INFLATION_PRESSURE_RANGE": ["PRESMIN", "PRESMAX"],
    "VERTICAL_FORCE_RANGE": ["FZMIN", "FZMAX"],
    "LONG_SLIP_RANGE": ["KPUMIN", "KPUMAX"],
    "SLIP_ANGLE_RANGE": ["ALPMIN", "ALPMAX"],
    "INCLINATION_ANGLE_RANGE": ["CAMMIN", "CAMMAX"],
    "SCALING_COEFFICIENTS": _words(
        "LFZO LCX LMUX LEX LKX LHX LVX LGAX LCY LMUY LEY LKY LKYC LKZC LHY LVY LGAY LTR LRES LGAZ "
        "LMUV LXAL LYKA LVYKA LS LSGKP LSGAL LMX LVMX LMY"
    ),
    "LONGITUDINAL_COEFFICIENTS": _numbered(
        PCX=1, PDX=3, PEX=4, PKX=3, PHX=2, PVX=2, PPX=4, RBX=3, RCX=1, REX=2, RHX=1, PTX=3
    ),
    "OVERTURNING_COEFFICIENTS": _numbered(QSX=14, PPMX=1),
    "LATERAL_COEFFICIENTS": _numbered(
        PCY=1, PDY=3, PEY=5, PKY=7, PHY=3, PVY=4, PPY=5, RBY=4, RCY=1, REY=2, RHY=2, RVY=6, PTY=2
    ),
    "ROLLING_COEFFICIENTS": _numbered(QSY=8),
    "ALIGNING_COEFFICIENTS": _numbered(QBZ=10, QCZ=1, QDZ=11, QEZ=5, QHZ=4, PPZ=2, SSZ=4),
}
TIR_NAMES = [name for names in TIR_SECTIONS.values() for name in names]
# The standard's values for what a file leaves out. All others are 0.
TIR_DEFAULTS = {**dict.fromkeys(TIR_SECTIONS["SCALING_COEFFICIENTS"], 1.0), "LMUV": 0.0, "PKY4": 2.0}

FORCES = ("fx", "fy", "mz")
CURVE_NAMES = [f"{force}_{factor}" for force in FORCES for factor in _words("b c d mu e sh sv")]

NAMES = {
    "constants": CURVE_NAMES,
    "table": CURVE_NAMES,
    "polynomial": _from_zero(b=13, a=18, c=20),
    "pacejka94": _from_zero(b=13, a=17, c=20),
    "pacejka89": _from_zero(b=10, a=13, c=17),
    "tir": TIR_NAMES,
}


def struct_of(name: str, module: str, fields: Mapping[str, Any]) -> Any:
    """A `Struct` class from a list of fields."""
    return type(name, (Struct,), {"__annotations__": dict(fields), "__module__": module})
