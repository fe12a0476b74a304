"""A tire as users describe it: a form, that form's coefficients, and how the tire is mounted and used."""

import functools
import math
import operator
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from hil.settings import Settings, suggest
from hil.tire.names import FORCES, NAMES
from hil.units import PA_PER_BAR, UNITS

USUAL_LOAD_N = 4000.0
MAX_COEFFICIENT = 1e12
MAX_LOADS = 64
_CHOICES = ("form", "force_unit", "angle_unit", "slip_unit", "side")
_TIR_RANGES = {
    "FNOMIN": (50, 250_000),
    "LFZO": (0.01, 100),
    "UNLOADED_RADIUS": (0.02, 3),
    "LONGVL": (0.01, 200),
    "NOMPRES": (1e4, 5e6),
    "INFLPRES": (1e4, 5e6),
}

# An illustrative passenger tire. Its trail is 28 mm at 4000 N, where Mz peaks near 3°.
DEFAULT = {
    "form": "polynomial",
    **{"force_unit": "N", "angle_unit": "rad", "slip_unit": "ratio", "moments": False},
    **{"b0": 1.65, "b1": -1e-7, "b2": 1.05, "b3": 0.0, "b4": 28.0, "b8": 0.3},
    **{"a0": 1.3, "a1": -1e-7, "a2": 0.95, "a3": 60000.0, "a4": 5000.0, "a8": -0.1},
    **{"a5": 0.5, "a13": 0.015, "a14": 0.6, "a15": 2.0},
    **{"c0": 2.1, "c1": -2.5e-6, "c2": -2.5e-3, "c3": -1e-4, "c4": -0.15, "c5": 7.5e-5, "c9": -1.5},
}

Coefficient = float | tuple[float, ...]
Load = Annotated[float, Field(ge=20, le=250_000)]


class Tire(Settings):
    """Other keys are coefficients. With no `form`, or with `default`, they change those of DEFAULT."""

    __slots__ = ("_hash",)  # a slot is neither copied, pickled nor compared
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Coefficient] = Field(init=False)

    name: str = Field("", max_length=300)  # for messages; by default its file's
    form: Literal["constants", "table", "polynomial", "pacejka89", "pacejka94", "tir"] = "polynomial"
    force_unit: Literal["N", "kN"] | None = None  # of Fz in a polynomial; forces come out in N
    angle_unit: Literal["rad", "deg"] | None = None
    slip_unit: Literal["ratio", "percent"] | None = None
    load_n: Load | tuple[Load, ...] | None = None  # where D holds; for a polynomial, its usual load
    side: Literal["left", "right"] = "left"  # where the coefficients hold; the other side is mirrored

    camber_deg: float = Field(0, ge=-10, le=10)  # negative: the top leans towards the car
    camber_per_roll: float = Field(0, ge=-1.5, le=1.5)  # 1: the wheels lean with the body
    pressure_bar: float | None = Field(None, ge=0.3, le=15)
    relaxation_x_m: float | None = Field(None, ge=0.02, le=3)
    relaxation_y_m: float | None = Field(None, ge=0.02, le=3)
    moments: bool = True  # record Mx and Mz

    thermal: bool = False
    start_temperature_degc: float = Field(25, ge=-50, le=200)
    air_temperature_degc: float = Field(25, ge=-50, le=70)
    reference_temperature_degc: float = Field(25, ge=-50, le=200)
    grip_loss_per_degc: float = Field(0.002, ge=-0.02, le=0.02)
    heat_capacity_j_per_degc: float = Field(4000, ge=100, le=1e6)
    cooling_w_per_degc: float = Field(10, ge=0, le=1000)  # at rest; twice that at 5 m/s
    wear: float = Field(0, ge=0, le=1)
    life_km: float | None = Field(None, ge=0.01)  # the distance over which wear grows from 0 to 1

    @model_validator(mode="before")
    @classmethod
    def _spelled(cls, data: Any) -> Any:
        """Letter case is free. Of two spellings the later wins, so that a change overrides a file."""
        if not isinstance(data, Mapping):
            return data
        given = {str(key).lower(): value for key, value in data.items()}
        given |= {key: spelled(given[key], "N kN") for key in _CHOICES if key in given}
        if given.get("form", "default") == "default":
            given = DEFAULT | given | {"form": DEFAULT["form"]}
        if not isinstance(given["form"], str) or given["form"] not in NAMES:
            raise ValueError(f"no form {given['form']!r:.40}. {suggest(str(given['form']), NAMES)}")
        known, fields = _spellings(given["form"]), cls.model_fields
        for key, value in given.items():
            if key not in known:
                raise ValueError(
                    f"unknown key {key} for form {given['form']}. {suggest(key, known.values())}"
                )
            if key not in fields:
                given[key] = _coefficient(known[key], value, given["form"] == "table")
        return {known[key]: value for key, value in given.items()}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.form == "tir":
            _check_tir(self)
            return self
        if self.pressure_bar:
            raise ValueError(f"form {self.form} has no terms for pressure. Remove pressure_bar")
        stated = {
            name: value for name, value in (vars(self) | self.coefficients).items() if value is not None
        }
        _require(stated, ["angle_unit", "slip_unit"], "A tire states its units: rad or deg, ratio or percent")
        if self.form in ("constants", "table"):
            _check_curves(self)
            return self
        _require(stated, ["force_unit"], "State the unit of Fz: N or kN")
        letters = {name[0] for name in self.coefficients}
        for group in (["b0", "b2", "b4"], ["a0", "a2", "a3", "a4"], ["c0", "c2", "c4"]):
            if group[0][0] in letters:
                _require(stated, group, "Add it")
        return self

    @property
    def coefficients(self) -> dict[str, Any]:
        return self.__pydantic_extra__

    @property
    def per_rad(self) -> float:
        return UNITS[self.angle_unit or "rad"].per_base

    @property
    def per_slip(self) -> float:
        return UNITS["%" if self.slip_unit == "percent" else "1"].per_base

    @property
    def loads_n(self) -> tuple[float, ...]:
        return self.load_n if isinstance(self.load_n, tuple) else (self.load_n or USUAL_LOAD_N,)

    @property
    def nominal_load_n(self) -> float:
        if self.form == "tir":
            return self.coefficients["FNOMIN"] * self.coefficients.get("LFZO", 1)
        return (min(self.loads_n) + max(self.loads_n)) / 2

    @property
    def camber_rad(self) -> float:
        """On the tire's own side, as a .tir file counts it: positive where the top leans to the right."""
        return math.radians(self.camber_deg) * (-1 if self.side == "left" else 1)

    @property
    def pressure_pa(self) -> float:
        """0 for a tire that has no terms for it."""
        given = self.coefficients
        return (self.pressure_bar or 0) * PA_PER_BAR or given.get("INFLPRES") or given.get("NOMPRES", 0.0)

    @property
    def has_rolling_moment(self) -> bool:
        return any(self.coefficients.get(f"QSY{number}") for number in range(1, 7))

    def __hash__(self) -> int:
        if not hasattr(self, "_hash"):
            object.__setattr__(self, "_hash", hash((_fields_of(self), frozenset(self.coefficients.items()))))
        return self._hash  # type: ignore[attr-defined]


_fields_of = operator.attrgetter(*Tire.model_fields)


@functools.cache
def _spellings(form: str) -> dict[str, str]:
    return {name.lower(): name for name in [*Tire.model_fields, *NAMES[form]]}


def spelled(choice: Any, mixed_case: str) -> Any:
    """A word in lower case, unless it is one of those that have capitals."""
    if not isinstance(choice, str):
        return choice
    return next((word for word in mixed_case.split() if word.lower() == choice.lower()), choice.lower())


def _require(given: Mapping[str, Any], names: Iterable[str], remedy: str) -> None:
    if missing := [name for name in names if name not in given]:
        raise ValueError(f"{missing[0]} is missing. {remedy}")


def _check_curves(tire: Tire) -> None:
    given = tire.coefficients
    if tire.force_unit == "kN":
        raise ValueError(f"form {tire.form} takes forces in N. Convert them, and remove force_unit")
    if not 0 < len(set(tire.loads_n)) == len(tire.loads_n) <= MAX_LOADS:
        raise ValueError(f"load_n must hold 1 to {MAX_LOADS} different loads")
    for name, value in given.items():
        if tire.load_n is None and value and (name.endswith(("_d", "_sv")) or tire.form == "table"):
            raise ValueError(f"load_n is missing. Give the load at which {name} holds")
        if isinstance(value, tuple) and len(value) != len(tire.loads_n):
            raise ValueError(f"{name} has {len(value)} values for {len(tire.loads_n)} loads. Give one each")
    for force in FORCES:
        if any(name.startswith(force) for name in given):
            _require(given, [f"{force}_{factor}" for factor in "bce"], "Add it")
            if (f"{force}_d" in given) == (f"{force}_mu" in given):
                raise ValueError(f"give either {force}_d or {force}_mu")


def _check_tir(tire: Tire) -> None:
    given = tire.coefficients
    _require(given, ["FITTYP", "FNOMIN"], "Add it")
    if given["FITTYP"] not in (6, 61, 62):
        raise ValueError("FITTYP must be 6 (PAC2002 or MF 5.2), 61 or 62")
    if any(name.startswith(("Q", "SSZ", "PT")) and value for name, value in given.items()):
        _require(given, ["UNLOADED_RADIUS"], "Moments and relaxation lengths need it")
    if given.get("QSY3") or given.get("QSY4"):
        _require(given, ["LONGVL"], "QSY3 and QSY4 need it")
    for group in (["PCX1", "PDX1", "PKX1"], ["PCY1", "PDY1", "PKY1", "PKY2"]):
        if any(map(given.get, group)):
            _require(given, group, "Add it")
    for name, (low, high) in _TIR_RANGES.items():
        if not low <= given.get(name, low) <= high and (given[name] or name in ("FNOMIN", "LFZO")):
            raise ValueError(
                f"{name} is {given[name]:g} in SI units, not {low:g} to {high:g}. Check the units"
            )
    if tire.pressure_bar and not given.get("NOMPRES"):
        raise ValueError("the tire has no terms for pressure, as it has no NOMPRES. Remove pressure_bar")


def _coefficient(name: str, value: Any, for_each_load: bool) -> Coefficient:
    if for_each_load and isinstance(value, list | tuple) and 0 < len(value) <= MAX_LOADS:
        return tuple(_number(name, item) for item in value)
    return _number(name, value)


def _number(name: str, value: Any) -> float:
    try:
        if abs(float(value)) <= MAX_COEFFICIENT and not isinstance(value, bool):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{name} = {value!r:.40}: it must be a number below {MAX_COEFFICIENT:g}")
