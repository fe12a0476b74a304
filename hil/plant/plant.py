"""The whole car, and one step of it."""

from hil.jit import Struct, cos, kernel, sin, splat, unlikely
from hil.jit.reuse import PartCache
from hil.plant.brakes import Brakes, apply_brakes, build_brakes, start_brakes
from hil.plant.chassis import Chassis, build_chassis, move_body, wheel_loads, wheel_positions
from hil.plant.driveline import Driveline, build_driveline, drive, start_driveline
from hil.plant.hills import Hills, follow_hills, start_on_hills
from hil.plant.road import Road, grip_at, ground_at, over_roughness
from hil.plant.suspension import Suspension, bounce, build_suspension, settle, stand, steered
from hil.plant.timed_commands import TimedCommands, new_timed_commands
from hil.plant.vehicle import Vehicle
from hil.plant.wheels import Wheels, build_wheels, contact, spin_wheels
from hil.quantities import TICK_S, Controls, Signals, Truth
from hil.tire.forces import Tires, age_tires, load_tires, rolling_resistance_nm, start_tires, tire_forces

_NO_HILLS = Hills()


class Plant(Struct):
    step_s: float
    truth: Truth
    controls: Controls
    timed: TimedCommands
    road: Road
    hills: Hills  # only if the road has any
    tires: Tires
    chassis: Chassis
    has_suspension: bool
    suspension: Suspension
    wheels: Wheels
    brakes: Brakes
    driveline: Driveline


def build_plant(
    car: Vehicle,
    tires: Tires,
    road: Road,
    signals: Signals,
    speed_mps: float,
    has_valves: bool = False,
    step_s: float = TICK_S,
    timed: TimedCommands | None = None,
    reuse: PartCache | None = None,
) -> Plant:
    """A car that rolls straight ahead at `speed_mps`, and keeps its state in `signals.truth`."""
    car = car.geared_for(speed_mps)
    reuse = reuse or PartCache()
    chassis, wheels, brakes, driveline = reuse(_parts, car, has_valves, step_s)
    truth = signals.truth
    truth.vx_mps, truth.speed_mps = speed_mps, abs(speed_mps)
    truth.wheel_speed_radps = speed_mps / wheels.radius_m
    start_tires(tires, truth)
    start_brakes(brakes, signals)
    start_driveline(driveline, signals)
    suspension = reuse(build_suspension, car, step_s)
    hills = start_on_hills(road, chassis) if len(road.hills) else _NO_HILLS
    if car.suspension:
        settle(suspension, signals, road.gravity_normal_mps2, ground_at(road, chassis.wheel_x_m).height_m)
    return Plant(
        step_s=step_s,
        truth=truth,
        controls=signals.controls,
        timed=timed or new_timed_commands(signals.commands),
        road=road,
        hills=hills,
        tires=tires,
        chassis=chassis,
        has_suspension=car.suspension,
        suspension=suspension,
        wheels=wheels,
        brakes=brakes,
        driveline=driveline,
    )


def _parts(car: Vehicle, has_valves: bool, step_s: float) -> tuple[Chassis, Wheels, Brakes, Driveline]:
    return (
        build_chassis(car),
        build_wheels(car),
        build_brakes(car, has_valves, step_s),
        build_driveline(car, step_s),
    )


@kernel
def step_plant(plant: Plant) -> None:
    body, truth, step_s = plant.chassis, plant.truth, plant.step_s
    brake_nm = apply_brakes(plant.brakes, plant.timed, plant.controls, truth)
    drive_nm, brake_nm = drive(
        plant.driveline, plant.timed, plant.controls.torque_request_nm, brake_nm, truth
    )

    x_m, y_m = wheel_positions(body, truth)
    station_m = plant.road.travel_m + body.wheel_x_m
    plant.road.travel_m += step_s * truth.vx_mps
    grip = grip_at(plant.road, x_m, y_m, station_m)
    if plant.has_suspension:
        if unlikely(len(plant.road.hills) > 0):
            follow_hills(plant.hills, plant.road, body, plant.suspension, truth)
        load_n = stand(plant.suspension, body, truth, ground_at(plant.road, station_m))
    else:
        load_n = wheel_loads(body, plant.road)
    truth.load_n = over_roughness(plant.road, load_n, x_m)

    cos_steer, sin_steer = splat(1.0), splat(0.0)
    if plant.controls.steering_wheel_rad:
        steer_rad = plant.controls.steering_wheel_rad * body.steer_per_steering_wheel
        cos_steer, sin_steer = cos(steer_rad), sin(steer_rad)
    hub_x_mps = truth.vx_mps - truth.yaw_rate_radps * body.wheel_y_m
    hub_y_mps = truth.vy_mps + truth.yaw_rate_radps * body.wheel_x_m
    if plant.has_suspension:
        hub_x_mps, hub_y_mps = (
            hub_x_mps + plant.suspension.sway_x_mps,
            hub_y_mps + plant.suspension.sway_y_mps,
        )
        cos_steer, sin_steer = steered(plant.suspension, cos_steer, sin_steer)
    along_mps = hub_x_mps * cos_steer + hub_y_mps * sin_steer
    across_mps = hub_y_mps * cos_steer - hub_x_mps * sin_steer
    tires, wheels = plant.tires, plant.wheels
    tread_mps = truth.wheel_speed_radps * wheels.radius_m
    load_tires(tires, truth, along_mps, tread_mps)
    forces = tire_forces(
        tires, truth, contact(wheels, tires, truth, grip, along_mps, across_mps, step_s), grip
    )

    rolling_nm = rolling_resistance_nm(tires, truth, along_mps, wheels.radius_m)
    spin_wheels(wheels, truth, forces, drive_nm, brake_nm + rolling_nm, step_s)
    if tires.ages:
        age_tires(tires, truth, tread_mps - along_mps, across_mps, step_s)

    x_n = truth.fx_n * cos_steer - truth.fy_n * sin_steer
    y_n = truth.fx_n * sin_steer + truth.fy_n * cos_steer
    if plant.has_suspension:
        x_n = bounce(plant.suspension, body, truth, x_n, y_n, step_s)
    move_body(body, plant.road, truth, x_n, y_n, step_s)
    truth.time_s += step_s
