"""Builds the tick's driver from a scenario's settings."""

import math
from collections.abc import Mapping

import numpy as np

from hil.channels import ChannelTable
from hil.errors import InputError
from hil.jit import Table
from hil.jit.reuse import PartCache
from hil.plant.driveline import preload
from hil.plant.lag import new_delay
from hil.plant.plant import Plant
from hil.quantities import CHANNELS, TICK_S
from hil.scenarios.drive_logs.samples import Points
from hil.scenarios.inputs import brake_points, scripted_points
from hil.scenarios.practice import Skill
from hil.scenarios.scenario import SCRIPTED, Profile, Scenario
from hil.sim.conditions import Condition, build_condition
from hil.sim.driver import Driver, PathFollower, Point, SpeedController, Track, Waypoint
from hil.units import KPH

FISHHOOK_TRIGGER_RADPS = math.radians(1.5)
_NO_PATH = PathFollower(path=Table(Waypoint, 0))


def build_driver(
    scenario: Scenario, plant: Plant, skill: Skill, pedals: Mapping[str, Points], reuse: PartCache
) -> Driver:
    if problem := scenario.too_fast:  # not with the settings: a series or a sweep may never drive that speed
        raise InputError(f"{scenario.name}: {problem}.")
    settings, points = scenario.driver, scripted_points(scenario) | dict(pedals)
    cruise = _speed_controller(scenario, plant, reuse)
    if cruise.bar_per_nm:  # this track releases the pedal
        points.setdefault("master_pressure_bar", np.zeros((1, 2)))
    wait_at_s, wait_for = math.inf, None
    if robot := settings.robot:
        rolls = scenario.vehicle.roll or scenario.vehicle.suspension
        if robot.shape == "fishhook" and rolls:  # it turns back when the roll has peaked
            robot = robot.model_copy(update={"dwell_s": 0})
            wait_at_s, relation = robot.first_peak_s(skill.amplitude_deg), "<" if robot.sign > 0 else ">"
            wait_for = f"roll_rate_radps {relation} {robot.sign * FISHHOOK_TRIGGER_RADPS}"
        points["steering_wheel_deg"] = robot.program(skill.amplitude_deg)
    if "steering_wheel_deg" in points:
        points["steering_wheel_deg"] = points["steering_wheel_deg"] * (1, math.radians(1))
    return Driver(
        tracks=reuse(_tracks, {name: line.tobytes() for name, line in points.items()}),
        cruise=cruise,
        follower=_path_follower(scenario, skill) if settings.course else _NO_PATH,
        wait_at_s=wait_at_s,
        wait_for=reuse(_waiting, wait_for),
    )


def _tracks(lines: Mapping[str, bytes]) -> Table[Track]:
    """The points come as bytes, which compare as a whole."""
    columns = (CHANNELS[SCRIPTED[name][0]].column for name in lines)
    return Table.of(Track, list(map(build_track, map(np.frombuffer, lines.values()), columns)))


def build_track(points: Points, column: int = 0) -> Track:
    return Track(column=column, points=Table(Point, points.view(Point.dtype), holds_state=False))


def _speed_track(points_kph: Profile) -> Track:
    return build_track(np.array(points_kph, float) * (1, KPH))


def _waiting(condition: str | None) -> Condition:
    return build_condition(condition, ChannelTable().find, otherwise=True)


def _speed_controller(scenario: Scenario, plant: Plant, reuse: PartCache) -> SpeedController:
    """A driver who holds the speed has already found the torque for it."""
    car, settings, speed_mps = scenario.vehicle, scenario.driver, plant.truth.vx_mps
    direction = (speed_mps > 0) - (speed_mps < 0)
    rolling_mps2 = car.rolling_resistance * plant.road.gravity_normal_mps2 * direction
    drag_n = plant.chassis.drag_kg_per_m * speed_mps * abs(speed_mps)
    resistance_nm = car.wheel_radius_m * (drag_n + car.mass_kg * (rolling_mps2 - plant.road.gravity_x_mps2))
    if settings.hold_speed_until_s:
        preload(plant.driveline, min(resistance_nm, car.max_drive_torque_nm))
    cruise = SpeedController(
        target_mps=reuse(_speed_track, settings.speed_kph or ((0, scenario.speed_kph),)),
        waiting_mps=speed_mps,
        until_s=min(settings.hold_speed_until_s, _release_s(scenario)),
        nm_per_mps2=car.mass_kg * car.wheel_radius_m,
        resistance_nm=resistance_nm,
    )
    if car.gear:
        cruise.is_in_gear, cruise.gear = True, plant.driveline.gear
        # A scripted stop is measured from the pedal's first movement, so only a profile comes before it.
        if settings.hold_speed_until_s and (settings.speed_kph or not brake_points(scenario)):
            cruise.bar_per_nm = 1 / (2 * (car.brake_gain_front_nm_per_bar + car.brake_gain_rear_nm_per_bar))
            cruise.contact_bar = car.pad_contact_bar
    return cruise


def _release_s(scenario: Scenario) -> float:
    """ISO 3888-2 lifts the throttle once the nose is 2 m into the first lane."""
    course = scenario.driver.course
    if not (course and course.kind == "iso3888-2" and scenario.speed_kph > 0):
        return math.inf
    return (course.start_m + 2 - scenario.vehicle.length_m / 2) / (scenario.speed_kph * KPH)


def _path_follower(scenario: Scenario, skill: Skill) -> PathFollower:
    return PathFollower(
        path=skill.path,
        until_s=scenario.driver.follow_until_s,
        rad_per_curvature=scenario.vehicle.steering_ratio * scenario.vehicle.wheelbase_m,
        understeer_rad_per_mps2=skill.understeer_rad_per_mps2,
        reaction=new_delay(scenario.driver.reaction_s, TICK_S),
    )
