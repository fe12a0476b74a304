"""What the driver and the steering robot learn about a car beforehand, on a dry road and with no ECU."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hil.errors import InputError
from hil.jit import Table
from hil.plant.vehicle import Vehicle
from hil.quantities import TICK_S
from hil.recording.record import Record
from hil.scenarios.scenario import DriverSettings, Scenario
from hil.sim.course import lanes_of, path_of
from hil.sim.driver import DRIFT_GAIN_PER_S, LOOK_AHEAD_S, OFFSET_GAIN_PER_S2, WAYPOINT_SPACING_M, Waypoint
from hil.tire.tire import Tire
from hil.units import KPH

FEEL_KPH, FEEL_MPS2 = 60.0, 3.0  # where the driver learns how much the car understeers
RAMP_S = 200
PRACTICE_RUNS = 20
LEARNING_RATE = 0.5
SMOOTHING_S = 0.5
MOST_PRACTISED_MPS2 = 6.0


class Skill(NamedTuple):
    amplitude_deg: float = 0.0
    understeer_rad_per_mps2: float = 0.0
    path: Table[Waypoint] = Table(Waypoint, 0)


class _Car(NamedTuple):
    vehicle: Vehicle
    tire: Tire
    rear_tire: Tire


Rehearse = Callable[[Scenario, Sequence[str], Skill], Record]


def practise(scenario: Scenario, rehearse: Rehearse) -> Skill:
    car, driver = _Car(scenario.vehicle, scenario.tire, scenario.rear_tire), scenario.driver
    if robot := driver.robot:
        steady_deg = robot.amplitude_deg or _steady_deg(
            car, scenario.speed_kph, robot.amplitude_mps2, rehearse
        )
        return Skill(amplitude_deg=robot.scale * steady_deg)
    return _on_course(car, scenario.speed_kph, driver, rehearse) if driver.course else Skill()


def untrained(scenario: Scenario, rehearse: Rehearse) -> Skill | None:
    """For a run that is only checked: it refuses the same cars as `practise`, but learns no course."""
    if not scenario.driver.course or scenario.driver.robot:
        return None
    _steady_deg(_Car(scenario.vehicle, scenario.tire, scenario.rear_tire), FEEL_KPH, FEEL_MPS2, rehearse)
    return Skill()


@functools.lru_cache(64)
def _steady_deg(car: _Car, speed_kph: float, lateral_mps2: float, rehearse: Rehearse) -> float:
    """The steering-wheel angle for that lateral acceleration, found by turning very slowly."""
    if speed_kph > car.vehicle.top_speed_kph:  # the run itself may be slower
        car = car._replace(vehicle=car.vehicle.model_copy(update={"gear": 0}))
    most_deg = min(8 * math.degrees(_neutral_rad(car.vehicle, speed_kph)) * lateral_mps2, 1080)
    ramp = Scenario(
        name="steering ramp",
        **car._asdict(),
        speed_kph=speed_kph,
        driver=DriverSettings(steering_wheel_deg=((0, 0), (RAMP_S, most_deg)), hold_speed_until_s=RAMP_S),
        duration_s=RAMP_S,
        end_when=f"ay_mps2 > {lateral_mps2}",
        end_after_s=0,
    )
    record = rehearse(ramp, ["steering_wheel_rad", "ay_mps2"], Skill())
    if record["ay_mps2"][-1] <= lateral_mps2:
        manoeuvre = f"{lateral_mps2:g} m/s² at {speed_kph:g} km/h"
        raise InputError(f"This car cannot corner at {manoeuvre}. Check its tires and speed_kph.")
    return math.degrees(record["steering_wheel_rad"][-1])


def _neutral_rad(vehicle: Vehicle, speed_kph: float) -> float:
    """The steering-wheel angle for 1 m/s² in a car that neither understeers nor oversteers."""
    return vehicle.steering_ratio * vehicle.wheelbase_m / max(speed_kph * KPH, 1) ** 2


@functools.lru_cache(64)
def _on_course(car: _Car, speed_kph: float, driver: DriverSettings, rehearse: Rehearse) -> Skill:
    """Cones are driven until the errors are learnt, as a test driver does. The best attempt is kept."""
    assert driver.course
    felt_rad = math.radians(_steady_deg(car, FEEL_KPH, FEEL_MPS2, rehearse)) / FEEL_MPS2
    path = path_of(driver.course, car.vehicle.width_m, car.vehicle.length_m)
    best = skill = Skill(0.0, max(felt_rad - _neutral_rad(car.vehicle, FEEL_KPH), 0), path)
    if not (lanes := lanes_of(driver.course, car.vehicle.width_m)) or speed_kph < 10:
        return best
    end_when = f"x_m > {lanes[-1].to_x_m + 15}"
    attempt = Scenario(
        name="practice", **car._asdict(), speed_kph=speed_kph, driver=driver, duration_s=60, end_when=end_when
    )
    least_error_m = math.inf
    for _ in range(PRACTICE_RUNS):
        record = rehearse(attempt, ["path_error_m", "distance_m"], skill)
        if (error_m := float(np.std(record["path_error_m"]))) < least_error_m:
            best, least_error_m = skill, error_m
        skill = skill._replace(path=_corrected(skill.path, record))
    return best


def _corrected(path: Table[Waypoint], record: Record) -> Table[Waypoint]:
    """Takes away part of the lateral acceleration that, against the driver's feedback, made the error."""
    window = np.hanning(round(SMOOTHING_S / TICK_S))
    error_m = np.convolve(np.pad(record["path_error_m"], len(window), "edge"), window / window.sum(), "same")
    drift_mps = np.gradient(error_m, TICK_S)
    cause_mps2 = np.gradient(drift_mps, TICK_S) + DRIFT_GAIN_PER_S * drift_mps + OFFSET_GAIN_PER_S2 * error_m
    coming_mps2 = cause_mps2[len(window) + round(LOOK_AHEAD_S / TICK_S) :][: record.rows]
    points = path.array.copy()
    along_m = np.arange(len(points)) * WAYPOINT_SPACING_M
    surplus_mps2 = np.interp(along_m, record["distance_m"], coming_mps2, right=0)
    learnt_mps2 = points["practised_mps2"] - LEARNING_RATE * surplus_mps2
    points["practised_mps2"] = np.clip(learnt_mps2, -MOST_PRACTISED_MPS2, MOST_PRACTISED_MPS2)
    return Table(Waypoint, points)
