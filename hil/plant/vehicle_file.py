"""Vehicle files and presets: from what a data sheet gives to what the plant needs."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from hil.errors import InputError
from hil.plant.vehicle import Parameters, Vehicle
from hil.settings import read_toml, suggest, validate
from hil.tire.tire import Tire
from hil.units import MM_PER_INCH

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}
NAMES = ("default", *PRESETS)
AXLE_TIRES = ("tire_front", "tire_rear")

ROLLING_RADIUS_RATIO = 0.97  # to the unloaded radius
CG_HEIGHT_RATIO = 0.38  # to the roof
FRONTAL_AREA_RATIO = 0.84  # to width times height
USUAL_DRAG_COEFFICIENT = 0.3
PAYLOAD_PLACE = {"payload_share_front", "payload_height_m"}
USUAL_GROSS_RATIO = 1.25  # to the mass without a payload
_TIRE_SIZE = re.compile(r"[A-Z]* ?(\d{3}) ?/ ?(\d\d) ?Z?[R-]F? ?(\d\d(?:\.5)?)(?![\d.,]).*", re.IGNORECASE)

TireSource = str | dict[str, Any]  # a name, a file or a table of coefficients


class VehicleData(NamedTuple):
    vehicle: dict[str, Any]  # for `Vehicle`
    tires: dict[str, TireSource]  # under tire_front and tire_rear, where the car has its own
    files: list[Path]
    estimated: list[str]  # the keys that nobody gave
    payload: Mapping[str, float] = {}  # its place, and the payload_kg that is part of the mass


class DataSheet(Parameters):
    """A vehicle file: any of the plant's parameters, and these."""

    preset: str | None = None
    wheelbase_m: float | None = Field(None, ge=0.8, le=10)
    weight_share_front: float | None = Field(None, ge=0.1, le=0.9)
    height_m: float | None = Field(None, ge=0.5, le=4.5)
    drag_coefficient: float | None = Field(None, ge=0.1, le=1.5)
    tire_size: str | None = None
    payload_kg: float = Field(0, ge=0, le=30_000)
    payload_share_front: float = Field(0.3, ge=-0.5, le=1)
    payload_height_m: float | None = Field(None, ge=0.1, le=4)
    tire: TireSource | None = None
    tire_front: TireSource | None = None
    tire_rear: TireSource | None = None

    @field_validator("tire_size")
    @classmethod
    def _is_a_size(cls, size: str) -> str:
        _rolling_radius_m(size)
        return size

    @field_validator("payload_kg")
    @classmethod
    def _is_not_in_tonnes(cls, payload_kg: float) -> float:
        if 0 < payload_kg < 5:
            raise ValueError(f"not plausible. If that is in tonnes, write {payload_kg * 1000:g}")
        return payload_kg

    @field_validator("preset")
    @classmethod
    def _is_a_preset(cls, preset: str) -> str:
        if preset.lower() not in NAMES:
            raise ValueError(f"no such preset. {suggest(preset, NAMES)}")
        return preset

    @model_validator(mode="after")
    def _says_each_thing_once(self) -> Self:
        given = self.model_fields_set
        if not given:
            raise ValueError("it describes no car. Give at least mass_kg, or a preset")
        if given & {"wheelbase_m", "weight_share_front"} and given & {"cg_to_front_m", "cg_to_rear_m"}:
            raise ValueError(
                "give wheelbase_m and weight_share_front, or cg_to_front_m and cg_to_rear_m, not a mix"
            )
        if self.drag_coefficient and not self.height_m:
            raise ValueError("drag_coefficient needs height_m. Add it, or give drag_area_m2 instead")
        return self


def vehicle_data(name_or_path: str | Path) -> VehicleData:
    """The default car, a preset, or a TOML file."""
    name, path = str(name_or_path).lower(), Path(name_or_path)
    if name == "default":
        return VehicleData({}, {}, [], [])
    if name in PRESETS:
        return _read(PRESETS[name])
    if not path.suffix and not path.exists():
        raise InputError(f"vehicle {name_or_path}: no such preset or file. {suggest(name, NAMES)}")
    return _read(path)


def changed_vehicle(vehicle: Mapping[str, Any], changes: Mapping[str, Any], source: object) -> dict[str, Any]:
    """For `Vehicle`, with changes in its own keys or a data sheet's. Nothing is estimated again."""
    if not changes.keys() & (DataSheet.model_fields.keys() - Parameters.model_fields.keys()):
        return {**vehicle, **changes}
    if misplaced := changes.keys() & {"preset", "tire", *AXLE_TIRES}:
        raise InputError(
            f"{source}: vehicle.{min(misplaced)} belongs in a vehicle file. Use --vehicle or --tire."
        )
    sheet = validate(DataSheet, changes, f"{source}, vehicle")
    return _laden(validate(Vehicle, {**vehicle, **_given(sheet, vehicle)}, source), sheet)


def fully_laden(data: VehicleData, changes: Mapping[str, Any], source: object) -> dict[str, Any]:
    """As `changed_vehicle`, with the further payload that brings it to its gross mass."""
    car = validate(Vehicle, changed_vehicle(data.vehicle, changes, source), source)
    carried = _with_payload(data.payload, validate(DataSheet, {"mass_kg": car.mass_kg, **changes}, source))
    unladen_kg = car.mass_kg - carried.pop("payload_kg")
    gross_kg = car.gross_mass_kg or max(USUAL_GROSS_RATIO * unladen_kg, car.mass_kg)
    if gross_kg < car.mass_kg - 1:
        raise InputError(
            f"{source}: the vehicle has {car.mass_kg:g} kg, which is over its gross_mass_kg. Raise that."
        )
    payload = DataSheet.model_construct().model_copy(
        update=carried | {"payload_kg": max(gross_kg - car.mass_kg, 0)}
    )
    return _laden(car, payload) | {"gross_mass_kg": gross_kg}


def _read(path: Path) -> VehicleData:
    sheet = validate(DataSheet, {key.lower(): value for key, value in read_toml(path).items()}, path)
    base = vehicle_data(sheet.preset or "default")
    given = _given(sheet, base.vehicle)
    estimates = {} if sheet.preset else _estimates(Vehicle.model_construct(**given))
    unladen = validate(Vehicle, base.vehicle | estimates | given, path)
    car = validate(Vehicle, _laden(unladen, sheet), f"{path}, with its payload")
    return VehicleData(
        vehicle=car.model_dump(exclude_unset=True),
        tires=(base.tires if sheet.preset else _scaled_tires(unladen)) | _own_tires(sheet, path.parent),
        files=[*base.files, path],
        estimated=[key for key in [*base.estimated, *estimates] if key not in given],
        payload=_with_payload(base.payload, sheet),
    )


def _with_payload(payload: Mapping[str, float], sheet: DataSheet) -> dict[str, float]:
    place = sheet.model_dump(include=PAYLOAD_PLACE, exclude_unset=True)
    return {**payload, **place, "payload_kg": payload.get("payload_kg", 0) + sheet.payload_kg}


def _given(sheet: DataSheet, base: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that the sheet names, and those that follow from its own keys."""
    named = sheet.model_dump(include=sheet.model_fields_set & set(Parameters.model_fields))
    car = Vehicle.model_construct(**{**base, **named})
    values: dict[str, float] = {}
    if sheet.wheelbase_m or sheet.weight_share_front:
        wheelbase_m = sheet.wheelbase_m or car.wheelbase_m
        share = sheet.weight_share_front or car.weight_share_front
        values |= {"cg_to_front_m": wheelbase_m * (1 - share), "cg_to_rear_m": wheelbase_m * share}
    if sheet.tire_size:
        values["wheel_radius_m"] = _rolling_radius_m(sheet.tire_size)
    if sheet.height_m:
        drag_coefficient = sheet.drag_coefficient or USUAL_DRAG_COEFFICIENT
        values["drag_area_m2"] = drag_coefficient * FRONTAL_AREA_RATIO * car.width_m * sheet.height_m
        values["cg_height_m"] = CG_HEIGHT_RATIO * sheet.height_m
    return values | named


def _rolling_radius_m(tire_size: str) -> float:
    if not (size := _TIRE_SIZE.fullmatch(tire_size.strip())):
        raise ValueError('write it as on the sidewall, such as "205/55 R16", or give wheel_radius_m')
    width_mm, aspect_percent, rim_inches = map(float, size.groups())
    return ROLLING_RADIUS_RATIO * (width_mm * aspect_percent / 100 + rim_inches * MM_PER_INCH / 2) / 1000


def _estimates(car: Vehicle) -> dict[str, float]:
    """The default car's parameters, scaled to this one's size so that it behaves alike."""
    usual = Vehicle()
    mass, length = car.mass_kg / usual.mass_kg, car.wheelbase_m / usual.wheelbase_m
    radius = car.wheel_radius_m / usual.wheel_radius_m
    front, rear = _axle_load_ratios(car)
    scales = {
        "yaw_inertia_kgm2": front * rear / mass * length**2,
        "length_m": length,
        "width_m": car.track_front_m / usual.track_front_m,
        "wheel_inertia_kgm2": mass**0.5 * radius**2,
        "max_drive_torque_nm": mass * radius,
        "max_power_kw": mass**0.5,
        "brake_gain_front_nm_per_bar": front * radius,
        "brake_gain_rear_nm_per_bar": rear * radius,
    }
    return {key: getattr(usual, key) * scale for key, scale in scales.items()}


def _axle_load_ratios(car: Vehicle) -> tuple[float, float]:
    """To those of the default car."""
    usual = Vehicle()
    mass, share, usual_share = car.mass_kg / usual.mass_kg, car.weight_share_front, usual.weight_share_front
    return mass * share / usual_share, mass * (1 - share) / (1 - usual_share)


def _laden(car: Vehicle, sheet: DataSheet) -> dict[str, Any]:
    """The payload is spread evenly over half a wheelbase."""
    unladen = car.model_dump(exclude_unset=True)
    if not sheet.payload_kg:
        return unladen
    mass_kg = car.mass_kg + sheet.payload_kg
    share = sheet.payload_kg / mass_kg
    behind_m = car.wheelbase_m * (1 - sheet.payload_share_front) - car.cg_to_front_m
    above_m = (sheet.payload_height_m or car.cg_height_m) - car.cg_height_m
    gyration_m2 = (car.wheelbase_m / 2) ** 2 / 12 + (1 - share) * behind_m**2
    front_kg = sheet.payload_kg * sheet.payload_share_front
    front_ratio = 1 + front_kg / (car.mass_kg * car.weight_share_front)
    rear_ratio = 1 + (sheet.payload_kg - front_kg) / (car.mass_kg * (1 - car.weight_share_front))
    return unladen | {
        "mass_kg": mass_kg,
        "yaw_inertia_kgm2": car.yaw_inertia_kgm2 + sheet.payload_kg * gyration_m2,
        "cg_to_front_m": car.cg_to_front_m + share * behind_m,
        "cg_to_rear_m": car.cg_to_rear_m - share * behind_m,
        "cg_height_m": car.cg_height_m + share * above_m,
        "laden_ratio_front": car.laden_ratio_front * front_ratio,
        "laden_ratio_rear": car.laden_ratio_rear * rear_ratio,
        "laden_cg_rise_m": car.laden_cg_rise_m + share * above_m,
    }


def _scaled_tires(car: Vehicle) -> dict[str, TireSource]:
    """The default tire, made to carry each axle's load as it carries the default car's."""
    usual = Tire().coefficients | {"load_n": Tire().nominal_load_n}
    return {
        axle: {key: usual[key] * ratio for key in ("a3", "a4", "load_n")}
        for axle, ratio in zip(AXLE_TIRES, _axle_load_ratios(car), strict=True)
    }


def _own_tires(sheet: DataSheet, folder: Path) -> dict[str, TireSource]:
    """A tire file is found from the vehicle file's folder."""
    sources = {axle: getattr(sheet, axle) or sheet.tire for axle in AXLE_TIRES}
    return {
        axle: str(folder / source) if isinstance(source, str) and Path(source).suffix else source
        for axle, source in sources.items()
        if source
    }
