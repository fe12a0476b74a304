"""What the driver asks for, and what the car's state calls for, from the truth in the record."""

import math

from hil.jit import Lanes, Struct, any_lane, kernel, lanes, maximum, minimum, total, where
from hil.plant.driveline_gear import at_the_wheels
from hil.plant.lag import lag_gain
from hil.plant.vehicle import Vehicle
from hil.verdicts.monitors.evidence import SAMPLE_S
from hil.verdicts.monitors.sample import Sample

REACTION_S = 0.05  # of any ECU, with the periods of its frames
PRESSED_BAR = 1.0
AT_REST_MPS = 0.03
NEAR_LIMIT, SLIPPING = 0.7, 0.05  # share of a tire's peak force, and its slip
CORNERING, SLIDING, SLIDING_RAD = 0.2, 0.45, 0.05  # shares of an axle's peak force, and its slip angle
SKIDDING = 0.8  # the same share, from which slowing the whole car may be what keeps it on the road
SPLIT = 0.5  # of the other side's grip: a wheel that spins there lets the drive pull the car aside
SLIDES_ABOVE_MPS = 2.0
CHARACTERISTIC_MPS = 30.0  # of a car that understeers little
GRIP_FOUND_S = 0.5  # an ABS takes time to find that the road has become better
SPIN_UP_S = 0.1  # the least time in which drag-torque control brings an engine back to the road's speed


class Demand(Struct):
    """The range in which an actuator that follows a pedal may be by now."""

    gain: float
    most_step: float
    low: float
    high: float


class Situation(Struct):
    mass_kg: float
    radius_m: float
    n_per_bar: Lanes
    contact_bar: float
    drive_shares: Lanes
    max_torque_nm: float
    max_power_w: float
    curvature_per_rad: float
    is_in_gear: bool
    body_share: float  # of the brakes' force; the rest slows the engine
    spin_up_nm_per_mps: float

    pedal_bar: Demand
    torque_nm: Demand
    spin_up_nm: Demand  # what an engine takes whose wheels lag behind the car
    direction: float  # of travel: 1 or -1, and 0 at rest
    grip_n: Lanes  # of the worse side of each axle, as select-low would use it
    has_stood: bool  # since the pedal went down
    # The time since each last held.
    pressed_s: float
    limit_s: Lanes
    spin_s: Lanes
    turn_s: float
    slide_s: float
    skid_s: float


def brake_lag_s(car: Vehicle, bus_delay_s: float) -> float:
    """With a by-wire unit or with valves."""
    by_wire_s = car.brake_delay_s + 1 / (2 * math.pi * car.brake_bandwidth_hz * car.fluidity)
    by_wire_s += car.soft_bar / (min(car.brake_rise_bar_per_s, car.brake_fall_bar_per_s) * car.fluidity)
    flow = min(*car.flows_sqrt_bar_per_s("inlet"), *car.flows_sqrt_bar_per_s("outlet"))
    valves_s = car.valve_delay_s + car.valve_lag_s + 3 / flow
    if car.has_detailed_hydraulics:
        valves_s += car.valve_shortest_pulse_s + car.pedal_damping_s + 3 * (car.caliper_soft_ratio - 1) / flow
    return 2 * bus_delay_s + max(by_wire_s, valves_s)


def build_situation(car: Vehicle, bus_delay_s: float) -> Situation:
    front, rear = car.brake_gain_front_nm_per_bar, car.brake_gain_rear_nm_per_bar
    share = car.torque_share_front
    drive_lag_s = 2 * bus_delay_s + max(car.torque_rise_s, car.torque_fall_s)
    engine_kgm2, drive_gain = at_the_wheels(car).inertia_kgm2, lag_gain(REACTION_S + drive_lag_s, SAMPLE_S)
    turning_kgm2 = engine_kgm2 + 2 * car.wheel_inertia_kgm2 if car.gear else 0
    return Situation(
        mass_kg=car.mass_kg,
        radius_m=car.wheel_radius_m,
        n_per_bar=lanes(front, front, rear, rear) / car.wheel_radius_m,
        contact_bar=car.pad_contact_bar,
        drive_shares=lanes(share, share, 1 - share, 1 - share) / 2,
        max_torque_nm=car.max_drive_torque_nm,
        max_power_w=car.max_power_kw * 1000,
        curvature_per_rad=1 / (car.steering_ratio * car.wheelbase_m),
        is_in_gear=bool(car.gear),
        body_share=car.mass_kg / (car.mass_kg + engine_kgm2 / car.wheel_radius_m**2),
        spin_up_nm_per_mps=turning_kgm2 / (car.wheel_radius_m * SPIN_UP_S),
        pedal_bar=Demand(
            gain=lag_gain(REACTION_S + brake_lag_s(car, bus_delay_s), SAMPLE_S),
            most_step=min(car.brake_rise_bar_per_s, car.brake_fall_bar_per_s) * car.fluidity * SAMPLE_S,
        ),
        torque_nm=Demand(gain=drive_gain, most_step=math.inf),
        spin_up_nm=Demand(gain=drive_gain, most_step=math.inf),
        pressed_s=math.inf,
        limit_s=math.inf,
        spin_s=math.inf,
        turn_s=math.inf,
        slide_s=math.inf,
        skid_s=math.inf,
    )


@kernel
def other_side(x: Lanes) -> Lanes:
    return lanes(x[1], x[0], x[3], x[2])


@kernel
def lowest(x: Lanes) -> float:
    return min(x[0], x[1], x[2], x[3])


@kernel
def assess(car: Situation, now: Sample, pedal_error_bar: float) -> None:
    grip_n = minimum(now.peak_fx_n, other_side(now.peak_fx_n))
    if now.time_s == 0.0:  # the car brings its torque from the lead-in
        car.torque_nm.low = car.torque_nm.high = now.drive_torque_nm
        car.grip_n = grip_n
    car.grip_n = minimum(grip_n, car.grip_n + (grip_n - car.grip_n) * (SAMPLE_S / GRIP_FOUND_S))
    _follow(car.pedal_bar, now.master_pressure_bar, pedal_error_bar)
    _follow(car.torque_nm, min(max(now.torque_request_nm, -car.max_torque_nm), car.max_torque_nm), 0.0)
    car.direction = math.copysign(1.0, now.vx_mps) if abs(now.vx_mps) > AT_REST_MPS else 0.0
    lag_mps = -now.vx_mps * total(car.drive_shares * now.slip)
    _follow(car.spin_up_nm, car.spin_up_nm_per_mps * max(lag_mps, 0.0), 0.0)
    car.pressed_s = 0.0 if car.pedal_bar.high > PRESSED_BAR else car.pressed_s + SAMPLE_S
    car.has_stood = not car.pressed_s and (car.has_stood or not car.direction)

    at_limit = (abs(now.fx_n) >= NEAR_LIMIT * now.peak_fx_n) | (abs(now.slip) > SLIPPING)
    car.limit_s = where(at_limit, 0.0, car.limit_s + SAMPLE_S)
    driven = now.slip * car.drive_shares * now.drive_torque_nm > 0.0
    is_drag = car.is_in_gear and now.drive_torque_nm * car.direction < 0.0  # its skid is no wheelspin
    car.spin_s = car.spin_s + SAMPLE_S
    if not is_drag:
        car.spin_s = where(at_limit & driven, 0.0, car.spin_s)

    car.turn_s += SAMPLE_S
    car.slide_s += SAMPLE_S
    car.skid_s += SAMPLE_S
    if now.speed_mps > SLIDES_ABOVE_MPS:
        usage = _lateral_usage(car, now)
        if usage > CORNERING:
            car.turn_s = 0.0
        pulls = any_lane(at_limit & driven & (now.peak_fx_n < SPLIT * other_side(now.peak_fx_n)))
        if usage > SLIDING or pulls:
            car.slide_s = 0.0
        if usage > SKIDDING or pulls:
            car.skid_s = 0.0


@kernel
def _follow(demand: Demand, asked: float, error: float) -> None:
    low, high = asked - error, asked + error
    demand.low = min(low, demand.low + min(demand.gain * (low - demand.low), demand.most_step))
    demand.high = max(high, demand.high + max(demand.gain * (high - demand.high), -demand.most_step))


@kernel
def _lateral_usage(car: Situation, now: Sample) -> float:
    """The most that an axle's side force, its slip angle or the steering asks of the grip."""
    by_force = abs(now.fy_n + other_side(now.fy_n)) / maximum(now.peak_fx_n + other_side(now.peak_fx_n), 1.0)
    by_angle = abs(now.slip_angle_rad + other_side(now.slip_angle_rad)) * (0.5 * SLIDING / SLIDING_RAD)
    squared = now.speed_mps * now.speed_mps
    steered_mps2 = abs(now.steering_wheel_rad) * car.curvature_per_rad * squared
    steered_mps2 /= 1.0 + squared / CHARACTERISTIC_MPS**2
    by_steering = steered_mps2 * car.mass_kg / max(total(now.peak_fx_n), 1.0)
    return max(-lowest(-maximum(by_force, by_angle)), by_steering)
