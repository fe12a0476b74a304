"""The body: motion in the road's plane, load transfer and, where it is modelled, roll."""

import math

from hil.jit import Lanes, Struct, kernel, lanes, total
from hil.plant.road import Road
from hil.plant.vehicle import Vehicle
from hil.quantities import Truth
from hil.units import GRAVITY_MPS2

AIR_DENSITY_KG_M3 = 1.2
TRAVELLING_MPS = 0.5  # faster than a car rocks back after a stop


class Chassis(Struct):
    mass_kg: float
    yaw_inertia_kgm2: float
    wheel_x_m: Lanes  # a suspension moves these
    wheel_y_m: Lanes
    n_per_roll_nm: Lanes
    steer_per_steering_wheel: Lanes
    drag_kg_per_m: float
    cg_height_m: float
    wheelbase_m: float
    weight_share_front: float
    roll_share_front: float
    track_front_m: float
    track_rear_m: float
    roll_rad_per_mps2: float  # 0 where roll is not modelled, or is the suspension's
    roll_frequency_radps: float
    roll_damping_ratio: float

    is_reversing: bool  # or was, before it stopped
    cos_heading: float
    sin_heading: float
    # The tire forces of the previous step, over mass: loads depend on them, and they on loads.
    pitching_mps2: float
    rolling_mps2: float


def build_chassis(car: Vehicle) -> Chassis:
    roll_share, rolls = car.roll_stiffness_share_front, car.roll and not car.suspension
    tracks_m = lanes(car.track_front_m, -car.track_front_m, car.track_rear_m, -car.track_rear_m)
    return Chassis(
        mass_kg=car.mass_kg,
        yaw_inertia_kgm2=car.yaw_inertia_kgm2,
        wheel_x_m=lanes(car.cg_to_front_m, car.cg_to_front_m, -car.cg_to_rear_m, -car.cg_to_rear_m),
        wheel_y_m=tracks_m / 2,
        n_per_roll_nm=1 / tracks_m,
        steer_per_steering_wheel=lanes(1, 1, 0, 0) / car.steering_ratio,
        drag_kg_per_m=AIR_DENSITY_KG_M3 * car.drag_area_m2 / 2,
        cg_height_m=car.cg_height_m,
        wheelbase_m=car.wheelbase_m,
        weight_share_front=car.weight_share_front,
        roll_share_front=car.weight_share_front if roll_share is None else roll_share,
        track_front_m=car.track_front_m,
        track_rear_m=car.track_rear_m,
        roll_rad_per_mps2=math.radians(car.roll_gradient_deg_per_g) / GRAVITY_MPS2 if rolls else 0.0,
        roll_frequency_radps=2 * math.pi * car.roll_frequency_hz,
        roll_damping_ratio=car.roll_damping_ratio,
        cos_heading=1.0,
    )


@kernel
def wheel_loads(body: Chassis, road: Road) -> Lanes:
    """Sums to the weight: what a lifted wheel's axle cannot take of the roll moment goes to the other."""
    weight_n = body.mass_kg * road.gravity_normal_mps2
    moment_arm = body.mass_kg * body.cg_height_m
    front_n = weight_n * body.weight_share_front - body.pitching_mps2 * (moment_arm / body.wheelbase_m)
    front_n = min(max(front_n, 0.0), weight_n)
    rear_n = weight_n - front_n

    roll_nm = moment_arm * body.rolling_mps2
    front_limit_nm, rear_limit_nm = front_n * (body.track_front_m / 2), rear_n * (body.track_rear_m / 2)
    front_nm = roll_nm * body.roll_share_front
    rear_nm = roll_nm - front_nm
    if abs(front_nm) > front_limit_nm or abs(rear_nm) > rear_limit_nm:
        front_nm = _within(front_nm, front_limit_nm)
        rear_nm = _within(roll_nm - front_nm, rear_limit_nm)
        front_nm = _within(roll_nm - rear_nm, front_limit_nm)
    axle_n = lanes(front_n, front_n, rear_n, rear_n)
    return abs(0.5 * axle_n - lanes(front_nm, front_nm, rear_nm, rear_nm) * body.n_per_roll_nm)


@kernel
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@kernel
def wheel_positions(body: Chassis, truth: Truth) -> tuple[Lanes, Lanes]:
    x_m = truth.x_m + body.wheel_x_m * body.cos_heading - body.wheel_y_m * body.sin_heading
    y_m = truth.y_m + body.wheel_x_m * body.sin_heading + body.wheel_y_m * body.cos_heading
    return x_m, y_m


@kernel
def move_body(body: Chassis, road: Road, truth: Truth, x_n: Lanes, y_n: Lanes, step_s: float) -> None:
    """Newton and Euler, under the tire forces in the body's axes."""
    per_mass = 1.0 / body.mass_kg
    tires_x_mps2, tires_y_mps2 = total(x_n) * per_mass, total(y_n) * per_mass
    yaw_radps2 = total(body.wheel_x_m * y_n - body.wheel_y_m * x_n) * (1.0 / body.yaw_inertia_kgm2)
    drag_per_s = body.drag_kg_per_m * truth.speed_mps * per_mass
    ax_mps2 = tires_x_mps2 - drag_per_s * truth.vx_mps
    ay_mps2 = tires_y_mps2 - drag_per_s * truth.vy_mps
    cos_heading, sin_heading = body.cos_heading, body.sin_heading
    downhill_x_mps2, downhill_y_mps2 = _turned(
        road.gravity_x_mps2, road.gravity_y_mps2, cos_heading, -sin_heading
    )
    vx_mps = truth.vx_mps + step_s * (ax_mps2 + downhill_x_mps2)
    vy_mps = truth.vy_mps + step_s * (ay_mps2 + downhill_y_mps2)
    yaw_rate_radps = truth.yaw_rate_radps + step_s * yaw_radps2

    mean_vx_mps, mean_vy_mps = (truth.vx_mps + vx_mps) / 2, (truth.vy_mps + vy_mps) / 2
    dx_m, dy_m = _turned(mean_vx_mps * step_s, mean_vy_mps * step_s, cos_heading, sin_heading)
    truth.x_m += dx_m
    truth.y_m += dy_m
    speed_mps = math.sqrt(vx_mps * vx_mps + vy_mps * vy_mps)
    truth.distance_m += step_s * (truth.speed_mps + speed_mps) / 2
    truth.speed_mps = speed_mps

    # The terms v·r and u·r as a rotation of the axes, which adds no energy in a spin.
    turn_rad = step_s * (truth.yaw_rate_radps + yaw_rate_radps) / 2
    square = turn_rad * turn_rad
    cos_turn, sin_turn = 1.0 - square * (1 / 2 - square * (1 / 24)), turn_rad * (1.0 - square * (1 / 6))
    truth.vx_mps, truth.vy_mps = _turned(vx_mps, vy_mps, cos_turn, -sin_turn)
    body.cos_heading, body.sin_heading = _turned(cos_heading, sin_heading, cos_turn, sin_turn)
    truth.heading_rad += turn_rad
    truth.yaw_rate_radps = yaw_rate_radps
    truth.ax_mps2, truth.ay_mps2 = ax_mps2, ay_mps2
    if abs(vx_mps) > TRAVELLING_MPS:
        body.is_reversing = vx_mps < 0.0
    along = -1.0 if body.is_reversing else 1.0
    truth.peak_braking_mps2 = (
        total(truth.peak_fx_n) * per_mass + along * drag_per_s * vx_mps - along * downhill_x_mps2
    )

    body.pitching_mps2 = tires_x_mps2
    body.rolling_mps2 = _roll(body, truth, tires_y_mps2, step_s) if body.roll_rad_per_mps2 else tires_y_mps2


@kernel
def _turned(x: float, y: float, cosine: float, sine: float) -> tuple[float, float]:
    return x * cosine - y * sine, x * sine + y * cosine


@kernel
def _roll(body: Chassis, truth: Truth, ay_mps2: float, step_s: float) -> float:
    """A damped spring. Returns the lateral acceleration whose moment the suspension passes to the wheels."""
    frequency = body.roll_frequency_radps
    held_rad = truth.roll_rad + 2.0 * body.roll_damping_ratio * truth.roll_rate_radps / frequency
    truth.roll_rate_radps += step_s * frequency * frequency * (ay_mps2 * body.roll_rad_per_mps2 - held_rad)
    truth.roll_rad += step_s * truth.roll_rate_radps
    return held_rad / body.roll_rad_per_mps2
