"""A driveline in gear: an engine or motor, a clutch, and the half-shafts that wind up between.

All is as the wheels feel it. Open differentials give each shaft a fixed share of the torque, so the shafts
act as one spring between the engine and the mean of the wheels, weighted by those shares.
"""

import math
from typing import NamedTuple

from hil.jit import Lanes, Struct, kernel, unlikely
from hil.plant.vehicle import Vehicle

LIFTED_SHARE = 0.01  # of the drive torque: with less pedal, drag sets in
DRAG_AT_REST_SHARE = 0.4  # an engine's friction rises in a line from it
CLOSED_IDLE_RATIO = 1.5  # the clutch is open at idle speed, and closed at this multiple
CLUTCH_RESERVE = 1.5  # its torque, to the engine's
DRAG_FADE_IDLE_RATIO = 0.5
REGENERATION_FADE_MPS = 2.5
FUEL_CUT_SHARE = 0.02  # of the greatest speed: over it the torque fades


class Gear(Struct):
    step_s: float
    ratio: float
    radps_per_nm: float  # in one step
    shaft_nm_per_rad: float
    shaft_nms_per_rad: float
    shaft_rad_per_nm: float
    most_nm: float
    top_radps: float
    cut_nm_per_radps: float
    idle_radps: float
    drag_nm: float
    drag_nm_per_radps: float
    drag_w: float
    fade_nm_per_radps: float
    lift_off_share: float
    per_lifted_nm: float
    has_clutch: bool
    clutch_nm: float
    clutch_nm_per_radps: float
    reverses_below_radps: float

    direction: float  # 1, or -1 in reverse. The engine's speed and torques are along it.
    engine_radps: float
    twist_rad: float
    low_nm: float
    high_nm: float


class AtTheWheels(NamedTuple):
    ratio: float
    inertia_kgm2: float
    most_nm: float
    top_radps: float


class Drag(NamedTuple):
    """An engine's friction or a motor's regeneration, at the wheels."""

    most_nm: float
    rest_share: float = 1
    most_w: float = math.inf
    lift_off_share: float = 1


def at_the_wheels(car: Vehicle) -> AtTheWheels:
    """The engine or motor, through the car's gear. Declutched, it is a torque with no inertia."""
    if not car.gear:
        return AtTheWheels(0, 0, car.max_drive_torque_nm, math.inf)
    train = car.powertrain
    ratio = train.ratios[0 if car.electric else int(car.gear) - 1]
    most_nm = car.max_drive_torque_nm * ratio / train.ratios[0]
    return AtTheWheels(ratio, train.inertia_kgm2 * ratio**2, most_nm, train.top_radps / ratio)


def drag_of(car: Vehicle) -> Drag:
    if car.lift_off_mps2 is not None:
        return Drag(car.lift_off_mps2 * car.mass_kg * car.wheel_radius_m)
    train = car.powertrain
    most_nm = train.drag_nm * at_the_wheels(car).ratio
    if car.electric:
        return Drag(most_nm, most_w=train.drag_w, lift_off_share=car.lift_off_regeneration_share)
    return Drag(most_nm, rest_share=DRAG_AT_REST_SHARE)


def build_gear(car: Vehicle, shares: Lanes, step_s: float) -> Gear:
    train = car.powertrain
    ratio, inertia_kgm2, most_nm, top_radps = at_the_wheels(car)
    idle_radps = train.idle_radps / ratio
    drag_nm, rest_share, drag_w, lift_off_share = drag_of(car)
    strength_nm = max(most_nm, car.max_power_kw * 1000 / top_radps, drag_nm)
    fade_radps = DRAG_FADE_IDLE_RATIO * idle_radps or REGENERATION_FADE_MPS / car.wheel_radius_m
    closing_radps = (CLOSED_IDLE_RATIO - 1) * idle_radps or fade_radps

    # No spring, damper or fading torque may reverse a motion within one step. Such a shaft acts as rigid.
    in_series = float(shares @ shares)
    radps_per_nm = step_s * (1 / inertia_kgm2 + in_series / car.wheel_inertia_kgm2)
    stiffness = min(train.shaft_nm_per_rad / in_series, 0.5 / (step_s * radps_per_nm))
    steepest = 0.25 * inertia_kgm2 / step_s
    return Gear(
        step_s=step_s,
        ratio=ratio,
        radps_per_nm=step_s / inertia_kgm2,
        shaft_nm_per_rad=stiffness,
        shaft_nms_per_rad=min(train.shaft_nms_per_rad / in_series, 0.5 / radps_per_nm),
        shaft_rad_per_nm=1 / stiffness,
        most_nm=most_nm,
        top_radps=top_radps,
        cut_nm_per_radps=min(strength_nm / (FUEL_CUT_SHARE * top_radps), steepest),
        idle_radps=idle_radps,
        drag_nm=rest_share * drag_nm,
        drag_nm_per_radps=(1 - rest_share) * drag_nm / top_radps,
        drag_w=drag_w,
        fade_nm_per_radps=min(drag_nm / fade_radps, steepest),
        lift_off_share=lift_off_share,
        per_lifted_nm=1 / (LIFTED_SHARE * max(car.max_drive_torque_nm, 1)),
        has_clutch=not car.electric,
        clutch_nm=CLUTCH_RESERVE * strength_nm,
        clutch_nm_per_radps=min(CLUTCH_RESERVE * strength_nm / closing_radps, steepest),
        reverses_below_radps=idle_radps or fade_radps,
    )


def start_gear(gear: Gear, wheels_radps: float) -> None:
    gear.direction = math.copysign(1, wheels_radps or 1)
    gear.engine_radps = max(abs(wheels_radps), gear.idle_radps)


@kernel
def pedal_torque(gear: Gear, request_nm: float, wheels_radps: float) -> float:
    """The pedal's torque. A request in the other direction reverses the gear once the car is slow."""
    is_slow = wheels_radps * gear.direction < gear.reverses_below_radps
    if unlikely(request_nm * gear.direction < 0.0 and is_slow):
        gear.direction = -gear.direction
        if not gear.has_clutch:
            gear.engine_radps = -gear.engine_radps
    _find_range(gear)
    lifted = min(max(1.0 - gear.direction * request_nm * gear.per_lifted_nm, 0.0), 1.0)
    return within_range(gear, request_nm + gear.direction * lifted * gear.lift_off_share * gear.low_nm)


@kernel
def lift_off_nm(gear: Gear) -> float:
    """The drag or regeneration with the pedal released."""
    _find_range(gear)
    return -gear.lift_off_share * gear.low_nm


@kernel
def pedal_for(gear: Gear, torque_nm: float) -> tuple[float, float]:
    """The request that gives this torque, and what is left for the brakes. All are along the gear."""
    if torque_nm * gear.per_lifted_nm >= 1.0:
        return torque_nm, 0.0
    drag_nm = lift_off_nm(gear)
    over_nm = torque_nm + drag_nm
    return max(over_nm, 0.0) / (1.0 + drag_nm * gear.per_lifted_nm), max(-over_nm, 0.0)


@kernel
def _find_range(gear: Gear) -> None:
    """From the greatest drag, which fades towards idle or rest, to the greatest drive."""
    speed_radps = gear.engine_radps
    drag_nm = gear.drag_nm + gear.drag_nm_per_radps * speed_radps
    drag_nm = max(min(drag_nm, gear.fade_nm_per_radps * (speed_radps - gear.idle_radps)), 0.0)
    if drag_nm * speed_radps > gear.drag_w:
        drag_nm = gear.drag_w / speed_radps
    gear.low_nm = -drag_nm
    gear.high_nm = min(gear.most_nm, gear.cut_nm_per_radps * (gear.top_radps - speed_radps))


@kernel
def within_range(gear: Gear, torque_nm: float) -> float:
    return gear.direction * max(min(gear.direction * torque_nm, gear.high_nm), gear.low_nm)


@kernel
def wind_shafts(gear: Gear, source_nm: float, wheels_radps: float) -> float:
    """Advances the engine, and returns the shafts' torque. When the clutch slips, they untwist."""
    winding_radps = gear.direction * gear.engine_radps - wheels_radps
    gear.twist_rad += gear.step_s * winding_radps
    shaft_nm = gear.shaft_nm_per_rad * gear.twist_rad + gear.shaft_nms_per_rad * winding_radps
    if gear.has_clutch:
        above_idle_radps = max(gear.engine_radps, gear.direction * wheels_radps) - gear.idle_radps
        holds_nm = min(max(gear.clutch_nm_per_radps * above_idle_radps, 0.0), gear.clutch_nm)
        most_rad = holds_nm * gear.shaft_rad_per_nm
        gear.twist_rad = min(max(gear.twist_rad, -most_rad), most_rad)
        shaft_nm = min(max(shaft_nm, -holds_nm), holds_nm)
    gear.engine_radps += gear.radps_per_nm * gear.direction * (source_nm - shaft_nm)
    return shaft_nm
