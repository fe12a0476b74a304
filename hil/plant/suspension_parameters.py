"""What a car with suspension needs besides, and the estimates for what nobody gave."""

import functools
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pydantic import Field

from hil.jit import Lanes, lanes
from hil.plant.axles import by_axle
from hil.settings import Settings
from hil.units import GRAVITY_MPS2

# Of a usual car without a payload.
UNSPRUNG_SHARE = 0.12  # of each axle's load
RIDE_RADPS = math.tau * lanes(1.45, 1.45, 1.6, 1.6)  # of each corner, on its spring alone
DAMPING_RATIO = 0.33
TIRE_DEFLECTION_RATIO = 0.055  # to the wheel's radius
TIRE_ROLL_SHARE = 0.6  # of the roll gradient, at most
TIRE_DAMPING_RATIO = 0.03  # of the wheel on its tire
FORE_AFT_RADPS = math.tau * 2.7  # of the car on its braked wheels, if it did not pitch
ROLL_CENTRE_RATIOS = lanes(0.12, 0.12, 0.2, 0.2)  # to the height of the centre of gravity
ROLL_GYRATION_RATIO = 0.38  # to the track
PITCH_INERTIA_RATIO = 0.8  # to the yaw inertia

LOWEST_CG_M = 0.1
LEFT = lanes(1, -1, 1, -1)


class SuspensionParameters(Settings):
    """Rates are at the wheel, and for one wheel. What is `None` is estimated from the car's size."""

    suspension: bool = False
    unsprung_front_kg: float | None = Field(None, ge=1, le=2000)
    unsprung_rear_kg: float | None = Field(None, ge=1, le=2000)
    roll_inertia_kgm2: float | None = Field(None, ge=2, le=200_000)  # of the sprung mass
    pitch_inertia_kgm2: float | None = Field(None, ge=5, le=1_000_000)
    spring_front_n_per_m: float | None = Field(None, ge=1000, le=1e7)
    spring_rear_n_per_m: float | None = Field(None, ge=1000, le=1e7)
    damper_front_ns_per_m: float | None = Field(None, ge=30, le=1e6)
    damper_rear_ns_per_m: float | None = Field(None, ge=30, le=1e6)
    anti_roll_bar_front_nm_per_rad: float | None = Field(None, ge=-1e7, le=1e8)
    anti_roll_bar_rear_nm_per_rad: float | None = Field(None, ge=-1e7, le=1e8)
    bump_travel_m: float = Field(0.08, ge=0.005, le=0.5)  # to the stop, at rest without a payload
    rebound_travel_m: float = Field(0.1, ge=0.005, le=0.5)
    bump_stop_n_per_m: float | None = Field(None, ge=2000, le=1e8)
    tire_spring_n_per_m: float | None = Field(None, ge=5000, le=1e8)
    tire_damper_ns_per_m: float | None = Field(None, ge=0, le=1e5)
    fore_aft_spring_n_per_m: float | None = Field(None, ge=5000, le=1e8)  # tire and bushings, at rest

    roll_centre_front_m: float | None = Field(None, ge=-0.2, le=1.2)
    roll_centre_rear_m: float | None = Field(None, ge=-0.2, le=1.2)
    anti_dive_deg: float = Field(4, ge=-10, le=25)  # the slope of the line that takes the tire's force
    anti_lift_deg: float = Field(12, ge=-10, le=30)
    anti_squat_deg: float = Field(4, ge=-10, le=25)
    roll_steer_front: float = Field(0.03, ge=-0.3, le=0.3)  # steer over roll; positive understeers
    roll_steer_rear: float = Field(0.02, ge=-0.3, le=0.3)
    compliance_steer_front_deg_per_g: float = Field(0, ge=-0.5, le=3)  # positive yields to the side force
    compliance_steer_rear_deg_per_g: float = Field(0, ge=-0.5, le=3)

    # A payload sets these, so that the estimates stay those of the car without it.
    laden_ratio_front: float = 1  # of the axle's load
    laden_ratio_rear: float = 1
    laden_cg_rise_m: float = 0

    if TYPE_CHECKING:  # what the rest of the car's parameters bring
        mass_kg: float
        yaw_inertia_kgm2: float
        cg_to_front_m: float
        cg_to_rear_m: float
        cg_height_m: float
        track_front_m: float
        track_rear_m: float
        wheel_radius_m: float
        roll_gradient_deg_per_g: float
        roll_stiffness_share_front: float | None


class CornerValues(NamedTuple):
    """Every value, given or estimated, for each wheel."""

    x_m: Lanes  # from the whole car's centre of gravity
    y_m: Lanes
    carried_kg: Lanes
    unsprung_kg: Lanes
    spring_n_per_m: Lanes
    damper_ns_per_m: Lanes
    bar_n_per_m: Lanes  # on the difference between an axle's travels
    stop_n_per_m: Lanes
    tire_n_per_m: Lanes
    tire_ns_per_m: Lanes
    fore_aft_n_per_m: Lanes
    roll_centre_m: Lanes


class SprungBody(NamedTuple):
    mass_kg: float
    x_m: float  # from the whole car's centre of gravity
    z_m: float
    roll_kgm2: float  # about its own centre of gravity
    pitch_kgm2: float


def _chosen(car: SuspensionParameters, key: str, usual: Lanes, least: float, most: float) -> Lanes:
    """Given values must be within these multiples of the usual ones. The rest get the usual values."""
    values = usual.copy()
    for axle, wheels in (("front", slice(0, 2)), ("rear", slice(2, 4))):
        if (given := getattr(car, name := key.format(axle))) is not None:
            about = usual[wheels].mean() if "{}" in key else usual.mean()
            if not least * about <= given <= most * about:
                raise ValueError(
                    f"{name} = {given:g} does not fit this car of {car.mass_kg:g} kg, where about "
                    f"{about:.0f} is usual. Give {least * about:.0f} to {most * about:.0f}, or leave it out"
                )
            values[wheels] = given
    return values


def _given(car: SuspensionParameters, key: str, otherwise: Lanes) -> Lanes:
    given = by_axle(getattr(car, key.format("front")), getattr(car, key.format("rear")))  # None is NaN
    return np.where(np.isnan(given), otherwise, given)


@functools.lru_cache(512)  # a sweep checks hundreds of cars before it builds the first
def corners_of(car: SuspensionParameters) -> CornerValues:
    """Raises a `ValueError` that names a parameter which does not fit the others."""
    height_m, ratios = (
        car.cg_height_m - car.laden_cg_rise_m,
        by_axle(car.laden_ratio_front, car.laden_ratio_rear),
    )
    if min(height_m, car.cg_height_m) < LOWEST_CG_M:
        raise ValueError(f"with suspension, cg_height_m must be at least {LOWEST_CG_M}, laden and unladen")
    if not 0.2 <= ratios.min() <= ratios.max() <= 6:
        raise ValueError(
            "the payload changes an axle's load too much for the suspension. Check payload_kg, "
            "payload_share_front, laden_ratio_front and laden_ratio_rear"
        )
    levers_m = by_axle(car.cg_to_rear_m, car.cg_to_front_m)
    carried_kg = car.mass_kg * levers_m / levers_m.sum()
    unladen_kg = carried_kg / ratios
    unsprung_kg = _chosen(car, "unsprung_{}_kg", UNSPRUNG_SHARE * np.minimum(unladen_kg, carried_kg), 0.2, 4)
    sprung_kg = unladen_kg - unsprung_kg
    spring = _chosen(car, "spring_{}_n_per_m", sprung_kg * RIDE_RADPS**2, 0.2, 25)
    usual_tire = unladen_kg * GRAVITY_MPS2 / (TIRE_DEFLECTION_RATIO * car.wheel_radius_m)
    tire = _chosen(car, "tire_spring_n_per_m", usual_tire, 0.2, 25)
    y_m = by_axle(car.track_front_m, car.track_rear_m) / 2 * LEFT
    if car.tire_spring_n_per_m is None:  # a tall car that rolls little has stiffer tires
        moments_nm = _roll_shares(car, unladen_kg) * unladen_kg.sum() * GRAVITY_MPS2 * height_m
        most_rad = TIRE_ROLL_SHARE * math.radians(car.roll_gradient_deg_per_g)
        tire = np.clip(moments_nm / (most_rad * y_m**2), tire, 4 * tire)
    corners = CornerValues(
        x_m=by_axle(car.cg_to_front_m, -car.cg_to_rear_m),
        y_m=y_m,
        carried_kg=carried_kg,
        unsprung_kg=unsprung_kg,
        spring_n_per_m=spring,
        damper_ns_per_m=_chosen(
            car, "damper_{}_ns_per_m", 2 * DAMPING_RATIO * np.sqrt(spring * sprung_kg), 0.1, 6
        ),
        bar_n_per_m=np.zeros(4),
        stop_n_per_m=_chosen(car, "bump_stop_n_per_m", usual_tire, 0.05, 25),
        tire_n_per_m=tire,
        tire_ns_per_m=_chosen(
            car, "tire_damper_ns_per_m", 2 * TIRE_DAMPING_RATIO * np.sqrt(tire * unsprung_kg), 0, 20
        ),
        fore_aft_n_per_m=_chosen(car, "fore_aft_spring_n_per_m", unladen_kg * FORE_AFT_RADPS**2, 0.3, 25),
        roll_centre_m=_given(car, "roll_centre_{}_m", ROLL_CENTRE_RATIOS * height_m),
    )
    if np.any(corners.roll_centre_m >= np.minimum(height_m, abs(corners.y_m))):
        raise ValueError(
            "roll_centre_front_m and roll_centre_rear_m must be below cg_height_m and below half the track"
        )
    return corners._replace(bar_n_per_m=_bars_n_per_m(car, corners, unladen_kg, height_m))


def _roll_shares(car: SuspensionParameters, unladen_kg: Lanes) -> Lanes:
    share = car.roll_stiffness_share_front
    return unladen_kg / unladen_kg.sum() if share is None else by_axle(share, 1 - share) / 2


def _bars_n_per_m(
    car: SuspensionParameters, corners: CornerValues, unladen_kg: Lanes, height_m: float
) -> Lanes:
    """By default, those that give the unladen car its roll gradient and its share of load transfer."""
    weights_n, squares_m2 = unladen_kg * GRAVITY_MPS2, corners.y_m**2
    shares = _roll_shares(car, unladen_kg)
    # Each wheel's part of the roll moment, for each g of a gentle turn.
    roll_rad, linked_nm = math.radians(car.roll_gradient_deg_per_g), weights_n * corners.roll_centre_m
    rad_per_nm = shares / (corners.tire_n_per_m * squares_m2)  # of each axle on its tires
    moment_nm = (weights_n.sum() * height_m * (1 + roll_rad) - linked_nm.sum() * roll_rad) / (
        1 - linked_nm @ rad_per_nm
    )
    sprung_nm, sprung_rad = shares * moment_nm - linked_nm * (1 + roll_rad), roll_rad - rad_per_nm * moment_nm
    given = _given(car, "anti_roll_bar_{}_nm_per_rad", np.full(4, np.nan)) / (4 * squares_m2)
    is_estimated = np.isnan(given)
    if np.any(is_estimated & (sprung_nm <= 0)):
        raise ValueError(
            f"roll_stiffness_share_front = {2 * shares[0]:g} leaves an axle less load transfer than its roll "
            "centre alone gives. Bring it nearer to 0.5, or lower roll_centre_front_m or roll_centre_rear_m"
        )
    if np.any(is_estimated & (sprung_rad < 0.1 * roll_rad)):
        raise ValueError(
            f"roll_gradient_deg_per_g = {car.roll_gradient_deg_per_g:g} is too low, because the tires alone "
            f"give {math.degrees(rad_per_nm.max() * moment_nm):.2g}. Raise it or tire_spring_n_per_m"
        )
    return np.where(is_estimated, (sprung_nm / (sprung_rad * squares_m2) - corners.spring_n_per_m) / 2, given)


def sprung_body(car: SuspensionParameters, corners: CornerValues) -> SprungBody:
    """What is left of the car without its wheels."""
    unsprung_kg = corners.unsprung_kg
    mass_kg = car.mass_kg - unsprung_kg.sum()
    usual_roll = np.full(4, mass_kg * (ROLL_GYRATION_RATIO * 2 * abs(corners.y_m).mean()) ** 2)
    usual_pitch = np.full(4, PITCH_INERTIA_RATIO * car.yaw_inertia_kgm2)
    return SprungBody(
        mass_kg=mass_kg,
        x_m=-(unsprung_kg @ corners.x_m) / mass_kg,
        z_m=unsprung_kg.sum() * (car.cg_height_m - car.wheel_radius_m) / mass_kg,
        roll_kgm2=_chosen(car, "roll_inertia_kgm2", usual_roll, 0.3, 4)[0],
        pitch_kgm2=_chosen(car, "pitch_inertia_kgm2", usual_pitch, 0.3, 3)[0],
    )
