"""A car as the plant needs it. The bounds refuse a value in the wrong unit."""

import contextlib
import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, field_validator, model_validator

from hil.plant.brake_parameters import BrakeParameters
from hil.plant.driveline_parameters import DrivelineParameters, Powertrain, check_in_gear, powertrain_of
from hil.plant.suspension_checks import check_suspension
from hil.plant.suspension_parameters import SuspensionParameters
from hil.units import KPH, PA_PER_BAR, sizes_in

Ratio = Annotated[float, Field(ge=0.5, le=1.5)]
Drive = Annotated[Literal["front", "rear", "all"], BeforeValidator(lambda word: str(word).lower())]

# By the end of the key's name: the units that get typed instead, and what they are worth.
_UNIT_SLIPS = {
    "_kg": {"tonnes": 1e3, "grams": 1e-3},
    "_kgm2": {"t·m²": 1e3, "kg·mm²": 1e-6},
    "_n_per_m": {"N/mm": 1e3},
    "_ns_per_m": {"N·s/mm": 1e3},
    "_m": sizes_in("m", "mm cm"),
    "_m2": {"cm²": 1e-4},
    "_per_s": {},
    "_s": sizes_in("s", "ms"),
    "_kw": {"W": 1e-3},
    "_nm_per_rad": {"N·m/°": math.degrees(1), "kN·m/rad": 1e3},
    "_speed_hz": {"rpm": 1 / 60},
    "_rpm": {"thousands": 1e3},
    "_per_bar": {"N·m/Pa": PA_PER_BAR},
    "_bar": sizes_in("bar", "kPa Pa"),
    "_share_front": sizes_in("1", "percent"),
    "_resistance": sizes_in("1", "percent"),
}


class Parameters(BrakeParameters, DrivelineParameters, SuspensionParameters):
    """Each is plausible by itself."""

    mass_kg: float = Field(1500, ge=100, le=40_000)
    gross_mass_kg: float | None = Field(None, ge=100, le=40_000)  # the most that it may weigh, laden
    yaw_inertia_kgm2: float = Field(2500, ge=20, le=1_000_000)
    cg_to_front_m: float = Field(1.2, ge=0.2, le=6)
    cg_to_rear_m: float = Field(1.5, ge=0.2, le=6)
    cg_height_m: float = Field(0.55, ge=0, le=2.5)
    track_front_m: float = Field(1.55, ge=0.6, le=3)
    track_rear_m: float = Field(1.55, ge=0.6, le=3)
    width_m: float = Field(1.8, ge=0.6, le=3.5)
    length_m: float = Field(4.4, ge=1, le=20)
    steering_ratio: float = Field(16, ge=1, le=40)
    drag_area_m2: float = Field(0.65, ge=0, le=15)

    wheel_radius_m: float = Field(0.31, ge=0.1, le=1)
    wheel_radius_ratios: tuple[Ratio, Ratio, Ratio, Ratio] = (1, 1, 1, 1)  # a worn tire, a small spare
    wheel_inertia_kgm2: float = Field(1.2, ge=0.05, le=100)
    rolling_resistance: float = Field(0.012, ge=0, le=0.3)

    roll_stiffness_share_front: float | None = Field(None, ge=0, le=1)  # default: the front's share of weight
    roll: bool = False
    roll_gradient_deg_per_g: float = Field(5, ge=0.2, le=20)
    roll_frequency_hz: float = Field(1.6, ge=0.3, le=10)
    roll_damping_ratio: float = Field(0.35, ge=0.05, le=2)

    drive: Drive = "front"
    drive_share_front: float = Field(0.5, ge=0, le=1)  # with all-wheel drive
    max_drive_torque_nm: float = Field(2500, ge=0, le=200_000)
    max_power_kw: float = Field(110, ge=1, le=2000)
    torque_rise_s: float = Field(0.15, ge=0, le=2)
    torque_fall_s: float = Field(0.03, ge=0, le=2)

    @field_validator("*", mode="wrap")
    @classmethod
    def _name_the_slip(cls, value: Any, check: Callable[[Any], Any], field: ValidationInfo) -> Any:
        try:
            return check(value)
        except ValidationError as error:
            key = str(field.field_name)
            slips = next((units for end, units in _UNIT_SLIPS.items() if key.endswith(end)), {})
            guesses = []
            for unit, worth in slips.items() if isinstance(value, int | float) else ():
                with contextlib.suppress(ValidationError, OverflowError):
                    guesses.append(f"in {unit}, write {check(value * worth):g}")
            if guesses:
                raise ValueError(f"not plausible. If that is {'; if '.join(guesses)}") from error
            raise


class Vehicle(Parameters):
    """Parameters that are also plausible together."""

    @property
    def parts(self) -> list[str]:
        """Those of `quantities.PARTS` that are switched on."""
        switched = {
            "suspension": self.suspension,
            "driveline": self.gear != 0,
            "hydraulics": self.has_detailed_hydraulics,
        }
        return [part for part, is_on in switched.items() if is_on]

    @property
    def torque_share_front(self) -> float:
        return {"front": 1.0, "rear": 0.0, "all": self.drive_share_front}[self.drive]

    @property
    def powertrain(self) -> Powertrain:
        drive = 1000 * self.max_power_kw, self.max_drive_torque_nm
        return powertrain_of(self, *drive, self.wheel_radius_m, self.wheel_inertia_kgm2)

    def geared_for(self, speed_mps: float, fastest_mps: float = 0) -> Self:
        """With a number in place of the gear "auto"."""
        if self.gear != "auto":
            return self
        gear = self.powertrain.usual_gear(speed_mps / self.wheel_radius_m, fastest_mps / self.wheel_radius_m)
        return self.model_copy(update={"gear": gear})

    @property
    def top_speed_kph(self) -> float:
        """At which the engine or motor has its greatest speed, in this gear. "auto" has all of them."""
        if not self.gear:
            return math.inf
        train = self.powertrain
        ratio = train.ratios[-1 if self.electric or self.gear == "auto" else self.gear - 1]
        return train.top_radps / ratio * self.wheel_radius_m / KPH

    def too_fast(self, key: str, speed_kph: float) -> str:
        """Why the car cannot drive at that speed, if it cannot."""
        if abs(speed_kph) <= (top_kph := self.top_speed_kph) + 0.5:
            return ""
        source = "motor" if self.electric else "engine"
        return (
            f"{key} = {speed_kph:g} is too fast for vehicle.gear = {self.gear}, in which the {source} "
            f"reaches max_{source}_speed_rpm at {top_kph:.0f} km/h. Lower the speed, or change the gear"
        )

    @property
    def wheelbase_m(self) -> float:
        return self.cg_to_front_m + self.cg_to_rear_m

    @property
    def weight_share_front(self) -> float:
        return self.cg_to_rear_m / self.wheelbase_m

    @model_validator(mode="after")
    def _is_one_car(self) -> Self:
        if not 0.099 < self.weight_share_front < 0.901:
            raise ValueError(
                f"cg_to_front_m and cg_to_rear_m put {self.weight_share_front:.0%} of the weight on the "
                "front axle. Measure both from the centre of gravity"
            )
        gyration_m = math.sqrt(self.yaw_inertia_kgm2 / self.mass_kg)
        # Real cars are near 0.45. Below 0.2 the tires' damping at rest is too stiff for the step.
        if not 0.2 <= gyration_m / max(self.wheelbase_m, self.track_front_m, self.track_rear_m) <= 1:
            usual_kgm2 = self.mass_kg * self.cg_to_front_m * self.cg_to_rear_m
            raise ValueError(
                f"yaw_inertia_kgm2 = {self.yaw_inertia_kgm2:g} does not fit mass_kg = {self.mass_kg:g} on a "
                f"wheelbase of {self.wheelbase_m:g} m. Check the mass, or set the inertia to about "
                f"{usual_kgm2:.0f}"
            )
        if 2 * self.wheel_radius_m > self.wheelbase_m:
            raise ValueError(
                f"wheels of wheel_radius_m = {self.wheel_radius_m:g} overlap on a wheelbase of "
                f"{self.wheelbase_m:g} m. Give the radius, not the diameter"
            )
        # Real cars are near 0.01. Far below, a tire's force reverses its wheel within one step.
        rolling_kgm2 = self.mass_kg * self.wheel_radius_m**2
        if not 3e-4 <= self.wheel_inertia_kgm2 / rolling_kgm2 <= 0.25:
            raise ValueError(
                f"wheel_inertia_kgm2 = {self.wheel_inertia_kgm2:g} does not fit mass_kg = {self.mass_kg:g}. "
                f"Give the inertia of one wheel, about {0.008 * rolling_kgm2:.2g}"
            )
        if self.cg_height_m > min(self.track_front_m, self.track_rear_m, self.wheelbase_m):
            raise ValueError(
                f"cg_height_m = {self.cg_height_m:g} is more than the track or the wheelbase, so the car "
                "would tip over. Give the height of the centre of gravity, not of the roof"
            )
        if self.gear:
            check_in_gear(self, self.powertrain, self.wheel_radius_m, self.mass_kg)
        if self.suspension:
            check_suspension(self)
        return self
