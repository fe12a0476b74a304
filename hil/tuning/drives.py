"""Random drives that cover the envelope: what the driver does, on which road, and what goes wrong."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any

from hil.bus.layout import Layout
from hil.errors import InputError
from hil.plant.vehicle import Vehicle
from hil.quantities import WHEELS, Role
from hil.scenarios.inputs import duration_s
from hil.scenarios.scenario import Scenario
from hil.sim.faults import PUMPS, Fault, build_injector
from hil.tire.surface import SURFACES
from hil.tuning.drive_parts import MOST_ENGINE_SHARE
from hil.units import GRAVITY_MPS2, KPH

SPEEDS_KPH = {(0, 0): 10, (-50, -3): 13, (3, 30): 12, (30, 130): 35, (130, 250): 30}  # and how often
ROADS = {"dry": 40, "wet": 18, "snow": 18, "ice": 12, "gravel": 7, "deep_snow": 5}
PEDALS = {"brake": 50, "coast": 15, "throttle": 25, "both": 10}
MOST_BAR, MOST_STEERING_DEG, STEERING_DEG_PER_S = 200, 500, 600
MOST_SLOPE_PERCENT, MOST_BANK_PERCENT = 30, 6
REVERSE_THROTTLE = 0.3  # of the engine's torque, so that reverse stays at a likely speed

Points = list[list[float]]
Trouble = tuple[str, str, tuple[float, float] | None]  # a fault's kind, target and range of amounts

_LOST = ("dropped", "invalid_value", "wrong_checksum", "frozen_counter")
_STUCK_VALVES = ("stuck_inlet", "stuck_outlet", "open_inlet", "open_outlet")
_WHEEL_SPEEDS = [f"wheel_speed_{wheel}" for wheel in WHEELS]
_MOTION_OFFSETS = {"yaw_rate": (0.2, 0.6), "ay": (3.0, 6.0), "ax": (3.0, 6.0), "steering_wheel": (0.5, 2.0)}


def troubles_on(layout: Layout) -> list[list[Trouble]]:
    """The faults that this bus allows, in families that are drawn equally often."""
    brakes = [quantity.name for quantity in layout.received if quantity.role == Role.BRAKE]
    messages = [
        "wheel_speed_fl",
        "yaw_rate",
        "master_pressure",
        "torque_request",
        "warning_lamp",
        *brakes[:1],
    ]
    families: list[list[Trouble]] = [
        [("silent", wheel, None) for wheel in _WHEEL_SPEEDS],
        [
            *((kind, wheel, None) for kind in ("stuck", "reversed") for wheel in _WHEEL_SPEEDS),
            *(("noisy", wheel, (5, 20)) for wheel in _WHEEL_SPEEDS),
            *(("missing_tooth", wheel, None) for wheel in WHEELS),
        ],
        [
            *(("offset", sensor, amounts) for sensor, amounts in _MOTION_OFFSETS.items()),
            *((kind, sensor, None) for kind in ("silent", "stuck", "reversed") for sensor in _MOTION_OFFSETS),
        ],
        [*((kind, name, None) for kind in _LOST for name in messages), ("delayed", messages[0], (20, 200))],
        [
            *((kind, wheel, None) for kind in _STUCK_VALVES for wheel in WHEELS),
            *(("leak", wheel, (50, 1000)) for wheel in WHEELS),
            *(("dead_pump", pump, None) for pump in PUMPS),
            *(("lost_circuit", circuit, None) for circuit in ("circuit_1", "circuit_2")),
            *(("fade", wheels, (0.2, 0.7)) for wheels in ("front", "all")),
        ],
    ]
    return list(filter(None, ([each for each in family if _fits(each, layout)] for family in families)))


def _fits(trouble: Trouble, layout: Layout) -> bool:
    kind, target, amounts = trouble
    try:
        build_injector(
            Fault.model_validate({"kind": kind, "target": target, "amount": amounts and amounts[0]}),
            layout,
            layout.channels.find,
        )
    except InputError:
        return False
    return True


def random_drive(
    seed: int, base: Scenario, troubles: Sequence[Sequence[Trouble]], speed_kph: float | None = None
) -> dict[str, Any]:
    """As changes for --set. The steering and the road suit the speed, which is drawn unless it is given."""
    dice, car, end_s = random.Random(seed), base.vehicle, duration_s(base)
    speeds_kph = (round(dice.uniform(*_choice(dice, SPEEDS_KPH))) for _ in itertools.count())
    drawn_kph = next(kph for kph in speeds_kph if abs(kph) < MOST_ENGINE_SHARE * car.top_speed_kph)
    speed_mps, road = (drawn_kph if speed_kph is None else speed_kph) * KPH, _choice(dice, ROADS)
    direction = math.copysign(1, speed_mps or dice.uniform(-1, 3))
    patches = _patches(dice, direction * max(abs(speed_mps), 3)) if dice.random() < 0.3 else []
    least_mu = min(SURFACES[name].peak_mu for name in (road, *(patch["road"] for patch in patches)))
    steepest_percent = min(MOST_SLOPE_PERCENT, 50 * least_mu)  # one on which the car can stand
    pedal_bar, torque_nm = _pedals(
        dice, end_s, car.max_drive_torque_nm * (1 if direction > 0 else -REVERSE_THROTTLE)
    )
    is_sloped, is_steered = dice.random() < (0.7 if abs(speed_mps) < 10 else 0.3), dice.random() < 0.5
    return {
        "speed_kph": drawn_kph,
        "road": road,
        "patches": patches,
        "slope_percent": round(dice.uniform(-1, 1) * steepest_percent) * is_sloped,
        "bank_percent": round(dice.uniform(-1, 1) * min(MOST_BANK_PERCENT, 30 * least_mu))
        * (dice.random() < 0.2),
        "roughness": round(dice.uniform(0.02, 0.15), 2) if dice.random() < 0.1 else 0,
        "driver.master_pressure_bar": pedal_bar,
        "driver.drive_torque_nm": torque_nm,
        "driver.steering_wheel_deg": _steering(dice, end_s, car, speed_mps, SURFACES[road].peak_mu)
        * is_steered,
        "faults": [_fault(dice, end_s, troubles) for _ in range(_choice(dice, {0: 60, 1: 30, 2: 10}))],
    }


def _choice(dice: random.Random, weights: dict[Any, int]) -> Any:
    return dice.choices(list(weights), list(weights.values()))[0]


def _moments_s(dice: random.Random, end_s: float) -> Iterator[tuple[float, float]]:
    """When each move begins, and the time until the next."""
    time_s = round(dice.uniform(0.2, 1), 1)
    while time_s < end_s - 0.5:
        lasts_s = round(dice.uniform(*dice.choice([(0.3, 1), (1, 3), (1, 3), (3, 7)])), 1)
        yield time_s, lasts_s
        time_s = round(time_s + lasts_s, 1)


def _move(points: Points, time_s: float, ramp_s: float, value: float) -> None:
    if value != (before := points[-1][1] if points else 0):
        points += [[time_s, before], [round(time_s + ramp_s, 2), value]]


def _pedals(dice: random.Random, end_s: float, most_nm: float) -> tuple[Points, Points]:
    pedal_bar: Points = []
    torque_nm: Points = []
    for time_s, lasts_s in _moments_s(dice, end_s):
        pedals, ramp_s = _choice(dice, PEDALS), min(dice.choice([0.1, 0.2, 0.2, 0.5, 1.5]), lasts_s)
        bar = round(3 + (MOST_BAR - 3) * dice.random() ** 2)  # more often gentle than hard
        _move(pedal_bar, time_s, ramp_s, bar * (pedals in ("brake", "both")))
        _move(
            torque_nm,
            time_s,
            ramp_s,
            round(most_nm * dice.uniform(0.05, 1)) * (pedals in ("throttle", "both")),
        )
    return pedal_bar, torque_nm


def _steering(dice: random.Random, end_s: float, car: Vehicle, speed_mps: float, peak_mu: float) -> Points:
    """Up to somewhat more than the road allows at the first speed."""
    per_mps2 = car.wheelbase_m * (1 / max(speed_mps**2, 1) + 1 / 30**2) * car.steering_ratio
    most_deg = min(math.degrees(1.2 * peak_mu * GRAVITY_MPS2 * per_mps2), MOST_STEERING_DEG)
    points: Points = []
    for time_s, lasts_s in _moments_s(dice, end_s):
        before_deg = points[-1][1] if points else 0
        reach_deg, ramp_s = STEERING_DEG_PER_S * lasts_s, dice.uniform(0.2, 1.5)
        wanted_deg = most_deg * dice.uniform(-1, 1) * (dice.random() < 0.75)
        deg = round(min(max(wanted_deg, before_deg - reach_deg), before_deg + reach_deg))
        _move(points, time_s, min(max(ramp_s, abs(deg - before_deg) / STEERING_DEG_PER_S), lasts_s), deg)
    return points


def _patches(dice: random.Random, speed_mps: float) -> list[dict[str, Any]]:
    """Another surface under one side, or across the road, for a while or for good."""
    near_m = dice.uniform(0, 3) * speed_mps
    far_m = near_m + dice.choice([1, 3, 100]) * speed_mps
    ends_m = {"from_x_m": math.floor(min(near_m, far_m)), "to_x_m": math.ceil(max(near_m, far_m))}
    side = dice.choice([{}, {}, {"to_y_m": 0}, {"from_y_m": 0}])
    return [{"road": dice.choice(["dry", "wet", "snow", "ice"]), **ends_m, **side}]


def _fault(dice: random.Random, end_s: float, troubles: Sequence[Sequence[Trouble]]) -> dict[str, Any]:
    kind, target, amounts = dice.choice(dice.choice(troubles))
    fault = {"kind": kind, "target": target, "at_s": round(dice.uniform(0.05, 0.6) * end_s, 1)}
    if amounts:
        fault["amount"] = round(dice.uniform(*amounts), 2) * (dice.choice([-1, 1]) if kind == "offset" else 1)
    if dice.random() < 0.5:
        fault["for_s"] = round(dice.uniform(0.2, 3), 1)
    return fault
