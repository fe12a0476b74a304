"""The parameters of a driveline that is in gear, and the estimates for those that nobody gave."""

import itertools
import math
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, field_validator

from hil.settings import Settings
from hil.units import KPH

RPM = math.tau / 60
MOST_GEARS = 20
USUAL_STEPS = (1, 0.57, 0.39, 0.30, 0.24, 0.20)  # each gear's ratio, to that of the first
FIRST_GEAR_TOP_MPS = (25 * KPH, 70 * KPH)
MOTOR_TOP_MPS = 260 * KPH
PEAK_TORQUE_RATIO = 1.18  # to power over the greatest speed, as is the next
DRAG_RATIO = 0.3
SPIN_UP_S = 0.75  # inertia times the square of the greatest speed, over power
CRUISING_SPEED_SHARE = 1 / 3  # of the engine's greatest: below it a driver changes down
REGENERATION_SHARE = 0.4  # of the drive's torque and power
SHAFT_FREQUENCY_HZ, SHAFT_DAMPING_RATIO = 13, 0.1  # of a free wheel on its half-shaft

GearRatio = Annotated[float, Field(ge=0.5, le=200)]


class DrivelineParameters(Settings):
    """None is estimated from the car. A ratio is that of the engine's speed to the wheels'."""

    gear: int | Literal["auto"] = 0  # declutched
    electric: bool = False
    lift_off_mps2: float | None = Field(None, ge=0, le=5)  # in place of the drag or regeneration below
    half_shaft_stiffness_nm_per_rad: float | None = Field(None, ge=200, le=1e7)
    half_shaft_damping_nms_per_rad: float | None = Field(None, ge=0, le=1e4)

    gear_ratios: tuple[GearRatio, ...] | None = Field(None, min_length=1, max_length=MOST_GEARS)
    engine_inertia_kgm2: float | None = Field(None, ge=0.002, le=20)
    engine_drag_nm: float | None = Field(None, ge=0, le=3000)  # at its greatest speed
    idle_speed_rpm: float = Field(800, ge=300, le=3000)
    max_engine_speed_rpm: float = Field(6500, ge=1500, le=20_000)

    motor_ratio: float | None = Field(None, ge=0.5, le=200)
    motor_inertia_kgm2: float | None = Field(None, ge=0.0005, le=20)
    max_motor_speed_rpm: float = Field(16_000, ge=500, le=30_000)
    max_regeneration_nm: float | None = Field(None, ge=0, le=200_000)  # at the wheels
    max_regeneration_kw: float | None = Field(None, ge=0, le=2000)
    lift_off_regeneration_share: float = Field(0.5, ge=0, le=1)

    @field_validator("gear", mode="before")
    @classmethod
    def _is_a_gear(cls, given: Any) -> int | str:
        gear = str(given).lower().removesuffix(".0")
        if gear not in ("auto", *map(str, range(MOST_GEARS + 1))):
            raise ValueError(
                'it must be a gear\'s number, 0 for declutched, or "auto". Reverse needs no gear of its own'
            )
        return gear if gear == "auto" else int(gear)

    @field_validator("gear_ratios")
    @classmethod
    def _fall(cls, ratios: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if any(low <= high for low, high in itertools.pairwise(ratios or ())):
            raise ValueError("each must be less than the one before. Start with first gear")
        return ratios


class Powertrain(NamedTuple):
    """An engine or a motor with its gears, with every estimate made. Speeds are its own."""

    ratios: tuple[float, ...]
    inertia_kgm2: float
    idle_radps: float
    top_radps: float
    drag_nm: float  # or regeneration
    drag_w: float
    shaft_nm_per_rad: float
    shaft_nms_per_rad: float

    def usual_gear(self, wheel_radps: float, fastest_radps: float) -> int:
        """For cruising at the first speed, unless the second needs a higher one."""
        least_radps = max(CRUISING_SPEED_SHARE * self.top_radps, 1.5 * self.idle_radps)
        fastest_radps = max(abs(wheel_radps), abs(fastest_radps))
        too_low = sum(fastest_radps * ratio > self.top_radps for ratio in self.ratios[:-1])
        return max(sum(abs(wheel_radps) * ratio >= least_radps for ratio in self.ratios), too_low + 1)


def powertrain_of(
    given: DrivelineParameters, power_w: float, torque_nm: float, radius_m: float, wheel_kgm2: float
) -> Powertrain:
    """Nothing follows from the mass, so a payload changes no gear."""
    top_radps = RPM * (given.max_motor_speed_rpm if given.electric else given.max_engine_speed_rpm)
    rated_nm = power_w / top_radps
    stiffness = given.half_shaft_stiffness_nm_per_rad or wheel_kgm2 * (math.tau * SHAFT_FREQUENCY_HZ) ** 2
    damping = _or(
        given.half_shaft_damping_nms_per_rad, 2 * SHAFT_DAMPING_RATIO * math.sqrt(stiffness * wheel_kgm2)
    )
    if given.electric:
        ratios: tuple[float, ...] = (given.motor_ratio or top_radps * radius_m / MOTOR_TOP_MPS,)
        inertia_kgm2, idle_radps = given.motor_inertia_kgm2, 0.0
        drag_nm = _or(given.max_regeneration_nm, REGENERATION_SHARE * torque_nm) / ratios[0]
        drag_w = 1000 * _or(given.max_regeneration_kw, REGENERATION_SHARE * power_w / 1000)
    else:
        most, least = (top_radps * radius_m / top_mps for top_mps in FIRST_GEAR_TOP_MPS)
        first = min(max(torque_nm / (PEAK_TORQUE_RATIO * rated_nm), least), most)
        ratios = given.gear_ratios or tuple(first * step for step in USUAL_STEPS)
        inertia_kgm2, idle_radps = given.engine_inertia_kgm2, RPM * given.idle_speed_rpm
        drag_nm, drag_w = _or(given.engine_drag_nm, DRAG_RATIO * rated_nm), math.inf
    inertia_kgm2 = inertia_kgm2 or SPIN_UP_S * rated_nm / top_radps
    return Powertrain(ratios, inertia_kgm2, idle_radps, top_radps, drag_nm, drag_w, stiffness, damping)


def check_in_gear(given: DrivelineParameters, train: Powertrain, radius_m: float, mass_kg: float) -> None:
    """Refuses values that do not fit together."""
    source, gears = ("motor", "motor_ratio") if given.electric else ("engine", "gear_ratios")
    if not given.electric and given.gear != "auto" and given.gear > len(train.ratios):
        raise ValueError(f"gear = {given.gear}, but the car has {len(train.ratios)}. Give more gear_ratios")
    if train.top_radps < 2 * train.idle_radps:
        raise ValueError(
            f"idle_speed_rpm = {given.idle_speed_rpm:g} is more than half of max_engine_speed_rpm"
        )
    if (top_kph := train.top_radps * radius_m / train.ratios[-1] / KPH) > 700:
        raise ValueError(
            f"with that {gears}, the {source} reaches max_{source}_speed_rpm only at {top_kph:.0f} km/h. "
            "Multiply by the ratio of the final drive"
        )
    # Real cars are near 0.01 in top gear.
    if (share := train.inertia_kgm2 * (train.ratios[-1] / radius_m) ** 2 / mass_kg) > 1:
        raise ValueError(
            f"{source}_inertia_kgm2 = {train.inertia_kgm2:.3g} weighs {share:.1f} times as much as the car "
            f"at the wheels. Give it at the {source}'s own shaft, and check {gears} and max_power_kw"
        )


def _or(given: float | None, estimate: float) -> float:
    return estimate if given is None else given
