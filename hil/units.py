"""The one table of units: their sizes, and how names, files and pages spell them."""

import functools
import math
import re
from typing import NamedTuple

GRAVITY_MPS2 = 9.81
KPH = 1 / 3.6  # in m/s
MM_PER_INCH = 25.4
PA_PER_BAR = 1e5


class Unit(NamedTuple):
    symbol: str
    base: str
    per_base: float = 1.0  # how many of it make one of its base
    suffix: str = ""  # at the end of a name
    shown: str = ""  # to people, where that is not its symbol


_TABLE = [
    Unit("s", "s", suffix="s"),
    Unit("ms", "s", 1e3, "ms"),
    Unit("us", "s", 1e6, "us", "µs"),
    Unit("ns", "s", 1e9),
    Unit("min", "s", 1 / 60),
    Unit("day", "s", 1 / 86_400),
    Unit("Hz", "Hz", suffix="hz"),
    Unit("m", "m", suffix="m"),
    Unit("cm", "m", 100.0),
    Unit("mm", "m", 1000.0),
    Unit("km", "m", 0.001),
    Unit("in", "m", 1 / 0.0254),
    Unit("ft", "m", 1 / 0.3048),
    Unit("mi", "m", 1 / 1609.344),
    Unit("cm^3", "cm^3", suffix="cm3", shown="cm³"),
    Unit("m/s", "m/s", suffix="mps"),
    Unit("km/h", "m/s", 3.6, "kph"),
    Unit("mph", "m/s", 1 / 0.44704),
    Unit("knot", "m/s", 3600 / 1852),
    Unit("ft/s", "m/s", 1 / 0.3048),
    Unit("cm/s", "m/s", 100.0),
    Unit("mm/s", "m/s", 1000.0),
    Unit("m/s^2", "m/s^2", 1.0, "mps2", "m/s²"),
    Unit("ft/s^2", "m/s^2", 1 / 0.3048),
    Unit("g", "m/s^2", 1 / GRAVITY_MPS2, "g"),
    Unit("mg", "m/s^2", 1000 / GRAVITY_MPS2),
    Unit("rad", "rad", suffix="rad"),
    Unit("deg", "rad", math.degrees(1), "deg", "°"),
    Unit("mrad", "rad", 1000.0),
    Unit("rad/s", "rad/s", suffix="radps"),
    Unit("deg/s", "rad/s", math.degrees(1), "degps", "°/s"),
    Unit("rpm", "rad/s", 60 / math.tau),
    Unit("mrad/s", "rad/s", 1000.0),
    Unit("N", "N", suffix="n"),
    Unit("kN", "N", 0.001),
    Unit("daN", "N", 0.1),
    Unit("lbf", "N", 1 / 4.4482216152605),
    Unit("kgf", "N", 1 / 9.80665),
    Unit("Nm", "Nm", suffix="nm"),
    Unit("kNm", "Nm", 0.001),
    Unit("cNm", "Nm", 100.0),
    Unit("Nmm", "Nm", 1000.0),
    Unit("lbft", "Nm", 1 / 1.355818),
    Unit("lbin", "Nm", 12 / 1.355818),
    Unit("bar", "bar", suffix="bar"),
    Unit("mbar", "bar", 1000.0),
    Unit("Pa", "bar", PA_PER_BAR),
    Unit("hPa", "bar", 1000.0),
    Unit("kPa", "bar", 100.0),
    Unit("MPa", "bar", 0.1),
    Unit("psi", "bar", 14.5037738),
    Unit("kgf/cm^2", "bar", 1 / 0.980665),
    Unit("degC", "degC", 1.0, "degc", "°C"),
    Unit("1", ""),
    Unit("%", "", 100.0, "percent"),
]
_TIRE_PSI_PA = 6894.757  # as tire files have always been read
UNITS = {unit.symbol: unit for unit in _TABLE} | {"": Unit("", "")}
_BY_SUFFIX = {unit.suffix: unit.symbol for unit in _TABLE if unit.suffix}
# Applied in order, to lower case without spaces.
_SPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in {
        r"^unit_|[\s\[\]()*·._-]": "",
        r"^(per|pro)[cz]ent(dutycycle)?$|^pct$": "%",
        r"^forceofgravi$": "g",
        r"^minutinver$|^(1|r|u|rev)/min$": "rpm",
        r"^kph$|^kmp?h$|^km\^h$": "km/h",
        r"^mps": "m/s",
        r"^[µμ]s$|^micros.*": "us",
        r"^(ratio|none)$": "1",
        r"inch(es)?": "in",
        r"foot|feet": "ft",
        r"(pounds?|lbs?)(force|f(?!t))?": "lbf",
        r"^(ft|in)lbf$|^lbf(ft|in)$": r"lb\1\2",
        r"^k(ilo)?g(f|force)?$": "kgf",
        r"^k(gf?|p)/?cm\^?[2²]$": "kgf/cm^2",
        r"^(knots|kts?)$": "knot",
        r"^(bar|psi)g$": r"\1",
        r"^days$": "day",
        r"^dps$": "deg/s",
        r"per": "/",
        r"kilo": "k",
        r"milli": "m",
        r"mega": "m",
        r"centi": "c",
        r"de[ck]a": "da",
        r"pascals?": "pa",
        r"newto(ns?)?": "n",
        r"met(er|re)s?": "m",
        r"degreofarc|degr[eé]e?s?|grad|[°º˚]": "deg",
        r"radians?": "rad",
        r"se[ck]([ou]n(d(s|en?)?)?)?": "s",
        r"hours?|hr": "h",
        r"/s(2|²|squar(ed)?|quares|/s|s)$": "/s^2",
        r"miles?": "mi",
        r"^mi/h$": "mph",
    }.items()
]


def split_unit(name: str) -> tuple[str, str]:
    """`speed_mps` is `speed`, in m/s."""
    stem, _, suffix = name.rpartition("_")
    return (stem, _BY_SUFFIX[suffix]) if stem and suffix in _BY_SUFFIX else (name, "")


def shown(symbol: str) -> str:
    return UNITS[symbol].shown or symbol if symbol in UNITS else symbol


def units_like(symbol: str) -> list[str]:
    return [unit.symbol for unit in _TABLE if unit.base == UNITS[symbol].base]


def factor(symbol: str, spelling: str) -> float | None:
    """How many of the spelled unit make one of `symbol`, or None if that is not known."""
    unit = _spelled(symbol, _plain(spelling))
    return unit.per_base / UNITS[symbol].per_base if unit else None


def size_in(symbol: str, spelling: str) -> float | None:
    """The size of a unit in a tire's or a vehicle's file, where a dash stands for a ratio."""
    plain = _plain(spelling) or "1"
    if (symbol, plain) == ("Pa", "psi"):
        return _TIRE_PSI_PA
    unit = _spelled(symbol, plain)
    return UNITS[symbol].per_base / unit.per_base if unit else None


def sizes_in(symbol: str, spellings: str) -> dict[str, float]:
    sizes = {word: size for word in spellings.split() if (size := size_in(symbol, word))}
    assert list(sizes) == spellings.split()
    return sizes


def named_unit(name: str, symbol: str) -> tuple[str, str]:
    """A column's stem, and the unit like `symbol` in which its name ends, if any: `speed_km_h`."""
    words = name.split("_")
    for count in range(min(len(words) - 1, 3), 0, -1):
        spelled = ("*" if symbol == "Nm" else "/").join(words[-count:])
        for unit in (spelled, split_unit(name)[1] * (count == 1)):
            if unit and factor(symbol, unit):
                return "_".join(words[:-count]), unit
    return name, ""


def column_unit(name: str, stated: str, *symbols: str) -> str:
    """As the file states it, or as the column's name ends. Two that differ raise a `ValueError`."""
    stated = stated.strip("-")
    for symbol in symbols:
        if named := named_unit(name, symbol)[1]:
            if any(factor(other, stated) not in (None, factor(other, named)) for other in symbols if stated):
                raise ValueError(f"it has two units, {named} and {stated}")
            return stated or named
    return stated


def _spelled(symbol: str, plain: str) -> Unit | None:
    return next((UNITS[other] for other in units_like(symbol) if other.lower() == plain), None)


@functools.lru_cache(1024)
def _plain(spelling: str) -> str:
    spelling = spelling.lower()
    for pattern, plain in _SPELLINGS:
        spelling = pattern.sub(plain, spelling)
    return spelling
