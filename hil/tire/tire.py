"""A tire as users describe it: a form, that form's coefficients, and how the tire is mounted and used."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from hil.errors import InputError
from hil.jit import lanes
from hil.settings import Settings, read_toml, suggest, validate
from hil.tire.forces import Tires
from hil.tire.names import NAMES

MAX_COEFFICIENT = 1e12
MAX_LOADS = 64

# An illustrative passenger tire. Its trail is 28 mm at 4000 N, and its Mz peaks near 3° and is gone by 12°.
DEFAULT = {
    "form": "polynomial",
    **{"force_unit": "N", "angle_unit": "rad", "slip_unit": "ratio", "moments": False},
    **{"b0": 1.65, "b1": -1e-7, "b2": 1.05, "b3": 0.0, "b4": 28.0, "b8": 0.3},
    **{"a0": 1.3, "a1": -1e-7, "a2": 0.95, "a3": 60000.0, "a4": 5000.0, "a8": -0.1},
    **{"a5": 0.5, "a13": 0.015, "a14": 0.6, "a15": 2.0},
    **{"c0": 2.4, "c1": -2.5e-6, "c2": -2.5e-3, "c3": -1e-4, "c4": -0.15, "c5": 7.5e-5, "c9": -1.5},
}

Coefficient = float | tuple[float, ...]


class Tire(Settings):
    """Keys other than these fields are coefficients. Without a `form`, they change the default tire's."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Coefficient] = Field(init=False)

    form: Literal["constants", "table", "polynomial", "pacejka89", "pacejka94", "tir"] = "polynomial"
    force_unit: Literal["N", "kN"] | None = None  # of Fz in a polynomial; forces come out in N
    angle_unit: Literal["rad", "deg"] | None = None
    slip_unit: Literal["ratio", "percent"] | None = None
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
        given = given if "form" in given else DEFAULT | given
        if not isinstance(given["form"], str) or given["form"] not in NAMES:
            raise ValueError(f"no form {given['form']!r:.40}. {suggest(str(given['form']), NAMES)}")
        known = {name.lower(): name for name in [*cls.model_fields, *NAMES[given["form"]]]}
        for key, value in given.items():
            if key not in known:
                raise ValueError(
                    f"unknown key {key} for form {given['form']}. {suggest(key, known.values())}"
                )
            if key not in cls.model_fields:
                given[key] = _coefficient(known[key], value, given["form"] == "table")
        return {known[key]: value for key, value in given.items()}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        return self

    @property
    def coefficients(self) -> dict[str, Any]:
        return self.__pydantic_extra__

    def __hash__(self) -> int:
        return hash(frozenset(self))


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


def tire_data(name_or_path: str | Path) -> tuple[dict[str, Any], list[Path]]:
    """The keys of a `Tire` for "default", a .toml file or a .tir file, and the files that were read."""
    path = Path(name_or_path)
    if str(name_or_path).lower() == "default":
        return dict(DEFAULT), []
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path}: not a tire. Give default, a .tir file or a .toml file.")
    data = read_toml(path)
    validate(Tire, data, path)
    return data, [path]


def build_tires(front: Tire, rear: Tire, rolling_resistance: float) -> Tires:
    names = "b0", "b1", "b2", "b3", "b4", "b8", "a0", "a1", "a2", "a3", "a4", "a8"
    fields = {n: lanes(*[tire.coefficients[n] for tire in (front, front, rear, rear)]) for n in names}
    fields |= {"relaxation_x_m": lanes(*[0.2] * 4), "relaxation_y_m": lanes(*[0.5] * 4)}
    return Tires(inverse_a4=1 / fields.pop("a4"), rolling_resistance=rolling_resistance, **fields)
