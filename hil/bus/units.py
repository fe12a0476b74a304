"""Units as DBC files spell them."""

import math
import re

from hil.quantities import GRAVITY_MPS2

# For each unit of the bench: how many of another make one.
_FACTORS = {
    "m/s": {"m/s": 1.0, "km/h": 3.6, "mph": 1 / 0.44704, "cm/s": 100.0, "mm/s": 1000.0},
    "m/s^2": {"m/s^2": 1.0, "g": 1 / GRAVITY_MPS2, "mg": 1000 / GRAVITY_MPS2},
    "rad": {"rad": 1.0, "deg": math.degrees(1), "mrad": 1000.0},
    "rad/s": {"rad/s": 1.0, "deg/s": math.degrees(1), "rpm": 60 / math.tau, "mrad/s": 1000.0},
    "bar": {
        "bar": 1.0,
        "mbar": 1000.0,
        "Pa": 1e5,
        "hPa": 1000.0,
        "kPa": 100.0,
        "MPa": 0.1,
        "psi": 14.5037738,
    },
    "Nm": {"Nm": 1.0, "kNm": 0.001, "cNm": 100.0},
    "": {"1": 1.0, "%": 100.0},
}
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
        r"^dps$": "deg/s",
        r"per": "/",
        r"kilo": "k",
        r"milli": "m",
        r"mega": "m",
        r"centi": "c",
        r"pascals?": "pa",
        r"newton?": "n",
        r"met(er|re)s?": "m",
        r"degreofarc|degrees?|grad|[°º˚]": "deg",
        r"radians?": "rad",
        r"sec(on(ds?)?)?": "s",
        r"hours?|hr": "h",
        r"/s(2|²|squar(ed)?|/s|s)$": "/s^2",
        r"^miles?/h$": "mph",
    }.items()
]


def units_like(bench_unit: str) -> list[str]:
    return list(_FACTORS[bench_unit])


def factor(bench_unit: str, spelling: str) -> float | None:
    """How many of the spelled unit make one of the bench's, or None if that is not known."""
    spelling = spelling.lower()
    for pattern, plain in _SPELLINGS:
        spelling = pattern.sub(plain, spelling)
    return next((size for unit, size in _FACTORS[bench_unit].items() if unit.lower() == spelling), None)
