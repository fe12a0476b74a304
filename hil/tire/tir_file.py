"""Reads and writes .tir property files."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from hil.errors import InputError
from hil.settings import read_bytes, suggest
from hil.text import as_text
from hil.tire.names import TIR_DEFAULTS, TIR_SECTIONS
from hil.tire.settings import Tire
from hil.units import sizes_in

MAX_BYTES = 2_000_000

_SECTION_OF = {name: section for section, names in TIR_SECTIONS.items() for name in names}
_ADAMS_NAMES = {"IP": "INFLPRES", "IP_NOM": "NOMPRES"}
_VERSIONS = {"5": 6, "6": 6, "21": 6, "50": 6, "52": 6, "2002": 6, "61": 61, "612": 61, "62": 62}
_UNITS = {
    "LENGTH": sizes_in("m", "meter metre m millimeter millimetre mm centimeter cm inch in foot ft"),
    "FORCE": sizes_in("N", "newton n knewton kilonewton kn dekanewton dan pound_force lbf kg_force"),
    "ANGLE": sizes_in("rad", "radian rad degree deg"),
    "TIME": sizes_in("s", "second sec s millisecond ms"),
    "PRESSURE": sizes_in("Pa", "pascal pa kpascal kpa mpa bar psi"),
}
# All other coefficients have no dimension, or are for radians whatever the file's units.
_DIMENSIONS = {
    "UNLOADED_RADIUS WIDTH RIM_RADIUS RIM_WIDTH": {"LENGTH": 1},
    "FNOMIN FZMIN FZMAX": {"FORCE": 1},
    "ALPMIN ALPMAX CAMMIN CAMMAX": {"ANGLE": 1},
    "LONGVL VXLOW": {"LENGTH": 1, "TIME": -1},
    "VERTICAL_STIFFNESS LONGITUDINAL_STIFFNESS LATERAL_STIFFNESS": {"FORCE": 1, "LENGTH": -1},
    "VERTICAL_DAMPING": {"FORCE": 1, "LENGTH": -1, "TIME": 1},
    "INFLPRES NOMPRES PRESMIN PRESMAX": {"PRESSURE": 1},
}


class _Entry(NamedTuple):
    text: str
    section: str
    where: str


def read_tir(path: Path) -> dict[str, Any]:
    """The keys of a `Tire`, in SI units."""
    entries = _entries(path)
    data: dict[str, Any] = {"form": "tir", "FITTYP": _version(entries, path)}
    data |= {
        name: _number(entry) for name, entry in entries.items() if name in _SECTION_OF and name != "FITTYP"
    }
    scales = {unit: _scale(unit, entries[unit]) if unit in entries else 1.0 for unit in _UNITS}
    if "PRESSURE" not in entries and data.get("NOMPRES", math.inf) < 1e4:  # else it is in Pa, as TNO has it
        scales["PRESSURE"] = scales["FORCE"] / scales["LENGTH"] ** 2
    for names, powers in _DIMENSIONS.items():
        for name in data.keys() & names.split():
            data[name] *= math.prod(scales[unit] ** power for unit, power in powers.items())
    is_right = "TYRESIDE" in entries and entries["TYRESIDE"].text.upper() == "RIGHT"
    is_mirrored = "USE_MODE" in entries and entries["USE_MODE"].text.startswith("-")
    return data | {"side": "right" if is_right != is_mirrored else "left"}


def _entries(path: Path) -> dict[str, _Entry]:
    """Keys may be in any section, but a key in its own section outranks the same key elsewhere."""
    lines = as_text(read_bytes(path, MAX_BYTES), path).split("\n")
    entries: dict[str, _Entry] = {}
    section = ""
    for number, whole_line in enumerate(lines, 1):
        line = re.split("[$!#;]", whole_line, maxsplit=1)[0].strip()
        if line.startswith("["):
            section = line.strip("[] \t").upper()
            continue
        key, equals, value = line.partition("=")
        word, *rest = re.split(r"[\s:]", line.upper(), maxsplit=1)
        if rest and not equals and word in _SECTION_OF and section in TIR_SECTIONS:
            raise InputError(f"{path}, line {number}: {word} has no =. Write {word} = value.")
        name = _ADAMS_NAMES.get(key.strip().upper(), key.strip().upper())
        entry = _Entry(value.strip(" \t'\"‘’“”\xa0"), section, f"{path}, line {number}: {name}")
        if not entry.text or (name in _UNITS and section != "UNITS" and not entry.text.isalpha()):
            continue
        earlier, home = entries.get(name), _SECTION_OF.get(name, "UNITS" if name in _UNITS else None)
        if earlier and home and (earlier.section == home) == (section == home) and _differ(earlier, entry):
            raise InputError(f"{entry.where} was already given as {earlier.text[:40]}. Keep one of the two.")
        if not earlier or section == home:
            entries[name] = entry
    return entries


def _differ(one: _Entry, other: _Entry) -> bool:
    try:
        return float(one.text) != float(other.text)
    except ValueError:
        return one.text.lower() != other.text.lower()


def _number(entry: _Entry) -> float:
    text = entry.text.lower().replace("d", "e").replace("−", "-")  # Fortran writes 1.0D+03
    if not re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):  # else the comma could group thousands
        text = text.replace(",", ".")
    if not re.fullmatch(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", text):
        raise InputError(f"{entry.where} = {entry.text[:40]} is not a number. Write it like 1234.5.")
    return float(text)


def _scale(quantity: str, entry: _Entry) -> float:
    units, name = _UNITS[quantity], entry.text.lower()
    for spelling in (name, name.removesuffix("s"), name.removesuffix("es")):
        if spelling in units:
            return units[spelling]
    raise InputError(f"{entry.where} = {entry.text[:40]} is not a known unit. {suggest(name[:40], units)}")


def _version(entries: dict[str, _Entry], path: Path) -> int:
    remedy = "Give FITTYP = 6 for PAC2002 or MF 5.2, 61 for MF 6.1 or 62 for MF 6.2."
    for entry in filter(None, map(entries.get, ("FITTYP", "PROPERTY_FILE_FORMAT"))):
        text = re.sub(r"\.0*(e\+?0+)?$", "", entry.text[:40].lower())
        if re.fullmatch(r"\d\.\d+e\+?0*[01]", text):
            text = f"{float(text):g}"
        if version := _VERSIONS.get(re.sub(r"\D", "", text).lstrip("0")):
            return version
        raise InputError(f"{entry.where} = {entry.text[:40]} names no version that hil reads. {remedy}")
    raise InputError(f"{path}: no FITTYP or PROPERTY_FILE_FORMAT, so its equations are unknown. {remedy}")


def tir_text(tire: Tire, comments: Iterable[str] = ()) -> str:
    """The file for a tire of form tir, in SI units. Other programs expect every scale factor."""
    is_mf6 = tire.coefficients["FITTYP"] > 60
    foreign = ("LGA", "LSG", "LMUV") if is_mf6 else ("LKYC", "LKZC", "LMUV", "PKY4")
    values = {name: value for name, value in TIR_DEFAULTS.items() if not name.startswith(foreign)}
    values |= tire.coefficients | ({"INFLPRES": tire.pressure_pa} if tire.pressure_bar else {})
    sections: dict[str, dict[str, Any]] = {
        "MDI_HEADER": {"FILE_TYPE": "tir", "FILE_VERSION": 3.0, "FILE_FORMAT": "ASCII"},
        "UNITS": {"LENGTH": "meter", "FORCE": "newton", "ANGLE": "radians", "MASS": "kg", "TIME": "second"},
        "MODEL": {
            "PROPERTY_FILE_FORMAT": "MF-TYRE" if is_mf6 else "PAC2002",
            "USE_MODE": 114 if is_mf6 else 14,
            "TYRESIDE": tire.side.upper(),
        },
    }
    for section, names in TIR_SECTIONS.items():
        sections.setdefault(section, {}).update({name: values[name] for name in names if name in values})
    lines = []
    for section, keys in sections.items():
        if keys:
            lines += [f"[{section}]", *(f"{k:<24} = {repr(v).removesuffix('.0')}" for k, v in keys.items())]
        if section == "MDI_HEADER":
            lines += [f"! : COMMENT : {' '.join(comment.split())}" for comment in comments]
    return "\n".join(lines).encode("ascii", "backslashreplace").decode() + "\n"
