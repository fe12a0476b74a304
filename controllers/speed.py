"""The car's speed, which no wheel shows while all four slip."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .direction import direction
from .hydraulics import nm_per_bar, sliding_to_come_mps
from .probe import MOST_DOUBT_MPS, RECOVERS_MPS2, STEADY_AFTER_S, doubt_fading, rolls, schedule_probe
from .speed_filter import FIRST_BIAS_VARIANCE, correct_filter, restart_filter, spread_filter
from .state import COASTING_NM, FL, FR, RL, RR, STANDING_MPS, STEEPEST_MPS2, STEP_S
from .wheel_checks import lost_mps, races
from .wheels import middle_speed_mps

WHEEL_NOISE_MPS = 0.05
OVERSHOOT_MPS = 2.0  # of a wheel that springs back from a skid
SLIP_PER_MPS2 = 0.004  # of a tire in its linear range
GRIPPING_AXLE_SLIP = 0.05  # with all-wheel drive, while the other axle spins
SLOPE_SEEN_S = 0.3  # by the accelerometer of a car that stands
# A typical car's deceleration for each bar at one wheel.
FRONT_MPS2_PER_BAR, REAR_MPS2_PER_BAR = 0.05, 0.021


@kernel
def estimate_speed(inputs: Record, parameters: Record, state: Record) -> None:
    if not state.started:
        restart_filter(state, middle_speed_mps(state))
        state.speed_variance = 1.0
        for index in (FL, RL):  # the other axle may spin
            undriven_mps = math.inf if state.wheels[index].drive_share else state.wheels[index].vehicle_mps
            if abs(state.speed_mps) > abs(undriven_mps) + MOST_DOUBT_MPS and not _lags(index, state):
                state.speed_mps = undriven_mps
    if state.used_ax and state.ax_failed:
        _forget_ax(state)
    state.used_ax = state.has_ax
    _predict(inputs, parameters, state)
    _catch_up(state)
    _measure(state)
    doubt_fading(state)
    schedule_probe(parameters, state)


@kernel
def _forget_ax(state: Record) -> None:
    """It may have misled the filter for a while, so that starts again just above the fastest wheel."""
    fastest_mps = 0.0
    for index in range(4):
        fastest_mps = max(fastest_mps, state.wheels[index].vehicle_mps)
    restart_filter(state, min(state.speed_mps, 1.08 * fastest_mps))


@kernel
def _lags(index: int, state: Record) -> bool:
    """Far behind both its neighbours, which agree. Its sensor may be at fault."""
    beside_mps, in_line_mps = state.wheels[index ^ 1].vehicle_mps, state.wheels[index ^ 2].vehicle_mps
    agree = abs(beside_mps - in_line_mps) < 0.2 * abs(beside_mps) and abs(beside_mps) > 1.0
    return agree and state.wheels[index].vehicle_mps * beside_mps < 0.5 * beside_mps * beside_mps


@kernel
def _is_held(state: Record) -> bool:
    """The pedal is down and no wheel turns."""
    held = state.master_bar > 0.0
    for index in range(4):
        held &= abs(state.wheels[index].speed_mps) < STANDING_MPS
    return held


@kernel
def _catch_up(state: Record) -> None:
    """An axle that is not driven cannot outrun the car, so it brings back an estimate that was lost."""
    for index in (FL, RL):
        left, right = state.wheels[index], state.wheels[index + 1]
        ahead_mps = max(left.vehicle_mps, right.vehicle_mps) - state.speed_mps
        if ahead_mps < 0.6 and min(left.vehicle_mps, right.vehicle_mps) > -0.5:
            continue
        if (_lags(index, state) or _lags(index + 1, state)) and not state.failed_wheels:
            left = right = right if _lags(index, state) else left
        sense = math.copysign(1.0, left.vehicle_mps)
        coasts = state.coasts and not races(left, state)
        recovers = min(sense * left.rim_mps2, sense * right.rim_mps2) > RECOVERS_MPS2
        if left.drive_share and not (coasts and recovers):
            continue
        least_mps = min(sense * left.vehicle_mps, sense * right.vehicle_mps)
        margin_mps = 0.6 + 0.05 * least_mps if left.steady_s > STEADY_AFTER_S else OVERSHOOT_MPS
        if least_mps > max(sense * state.speed_mps + margin_mps, 0.5):
            state.speed_mps, state.bias_variance = (
                sense * least_mps,
                max(state.bias_variance, FIRST_BIAS_VARIANCE),
            )


@kernel
def _measure(state: Record) -> None:
    """Takes the best evidence that the wheels offer: rest, free rolling, a bound, or a small slip."""
    standing = state.speed_mps < 1.0 and _is_held(state)
    held_back = state.master_bar > 0.0 or state.drive_nm < -COASTING_NM
    braked = (held_back and state.acceleration_mps2 < 0.0) or state.abs_active
    rolling, rolling_mps, slowest_mps, fastest_mps = 0, 0.0, math.inf, -math.inf
    for index in range(4):
        wheel = state.wheels[index]
        outruns = braked and wheel.driven and state.drive_nm > 0.0 and wheel.sliding_mps < 0.0
        if wheel.steady_s < STEADY_AFTER_S or outruns or _lags(index, state):
            continue
        slowest_mps, fastest_mps = min(slowest_mps, wheel.vehicle_mps), max(fastest_mps, wheel.vehicle_mps)
        if rolls(wheel, index == state.probe, state):
            rolling += 1
            rolling_mps += wheel.vehicle_mps
    nearest_mps = fastest_mps if braked else slowest_mps
    near = abs(nearest_mps - state.speed_mps) < 1.0 + 0.05 * abs(state.speed_mps) + state.speed_variance
    if standing:
        correct_filter(state, 0.0, WHEEL_NOISE_MPS)
        if abs(state.acceleration_mps2 + state.bias_mps2) < STEEPEST_MPS2:  # or it still slides
            state.bias_mps2 += STEP_S / SLOPE_SEEN_S * state.acceleration_mps2
    elif rolling:
        # So large an overestimate is for the monitor to judge, which asks all four wheels.
        lost = state.speed_mps - rolling_mps / rolling > lost_mps(state)
        if not (lost and state.abs_active and not state.lamp and state.has_ax):
            correct_filter(state, rolling_mps / rolling, WHEEL_NOISE_MPS + 0.1 / (abs(state.speed_mps) + 0.2))
    elif near and (nearest_mps > state.speed_mps) == braked:
        # No braked wheel outruns the car, and no driven one lags it.
        correct_filter(state, nearest_mps, 4 * WHEEL_NOISE_MPS)
    elif near and not (state.abs_active or (state.wheels[RL].antilock and state.wheels[RR].antilock)):
        slip = GRIPPING_AXLE_SLIP if state.tcs_active else SLIP_PER_MPS2 * state.acceleration_mps2
        linear_mps = nearest_mps * (1.0 - slip)
        # The slower the car, the less speed an unknown slip can hide.
        pull_per_s = 1.0 + 100.0 / (11.0 + state.speed_mps**2) if state.has_ax else 10.0
        state.speed_mps += STEP_S * pull_per_s * (linear_mps - state.speed_mps)
        if state.drive_nm > COASTING_NM:  # on a loose road the slip is far larger
            state.speed_variance += STEP_S * (0.015 * state.speed_mps) ** 2


@kernel
def estimate_sliding(parameters: Record, state: Record) -> None:
    for index in range(4):
        wheel = state.wheels[index]
        wheel.sliding_mps = wheel.hub_per_speed * state.speed_mps + wheel.hub_offset_mps - wheel.observed_mps
        wheel.hold_bar = wheel.grip_bar - state.acceleration_mps2 / wheel.mps2_per_bar
        to_come_mps = sliding_to_come_mps(wheel, parameters)
        wheel.foreseen_mps = wheel.sliding_mps + parameters.prediction * to_come_mps


@kernel
def typical_braking_mps2(front_bar: float, rear_bar: float, drive_nm: float, parameters: Record) -> float:
    """A typical car's deceleration, from the sum of the two pressures on each axle."""
    braking_mps2 = FRONT_MPS2_PER_BAR * front_bar + REAR_MPS2_PER_BAR * rear_bar
    return braking_mps2 - FRONT_MPS2_PER_BAR * drive_nm / nm_per_bar(FL, parameters)


@kernel
def _predict(inputs: Record, parameters: Record, state: Record) -> None:
    dt_s, wheels, read_mps2 = inputs.dt_s, state.wheels, 0.0
    if state.has_ax:
        outward_mps = state.drift_rad * state.speed_mps - 0.5 * parameters.wheelbase_m * state.yaw_rate_radps
        sideways_mps2 = state.yaw_rate_radps * outward_mps
        read_mps2 = direction(state) * inputs.ax_mps2
        measured_mps2 = (1.0 - state.excess) * read_mps2 - direction(state) * sideways_mps2
        speed_noise = 1e-4 + 0.1 * sideways_mps2 * sideways_mps2
        bias_noise = 2e-4 + 0.1 * state.yaw_rate_radps**2  # the bank is known only roughly
        bias_noise += 0.2 * state.lamp  # and a turn on a hill may go unseen
    else:
        front_bar = wheels[FL].grip_bar + wheels[FR].grip_bar
        rear_bar = wheels[RL].grip_bar + wheels[RR].grip_bar
        measured_mps2 = -typical_braking_mps2(front_bar, rear_bar, state.drive_nm, parameters)
        if abs(state.speed_mps) < STANDING_MPS:  # the brakes of a standing car do not slow it
            measured_mps2 = state.bias_mps2 = 0.0
        speed_noise, bias_noise = 0.01, 0.1 + 0.05 * measured_mps2 * measured_mps2
    state.acceleration_mps2 = measured_mps2 - state.bias_mps2
    speed_mps = state.speed_mps + dt_s * state.acceleration_mps2
    stops = state.master_bar > 0.0 and speed_mps < 0.0 <= state.speed_mps  # brakes never reverse a car
    stops |= not state.has_ax and speed_mps < 0.0 < state.master_bar
    if not (abs(speed_mps) > abs(state.speed_mps) and _is_held(state)):  # that would be a slope
        state.speed_mps = 0.0 if stops else speed_mps
    spread_filter(state, read_mps2, dt_s, speed_noise, bias_noise)
