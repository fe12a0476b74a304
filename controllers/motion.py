"""How far the car strays from where the driver steers it."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .direction import direction
from .state import FL, FR, GRAVITY_MPS2, RL, RR, STEEPEST_MPS2, STEP_S

YAW_BIAS_MEMORY_S = 10.0
MOST_UNDERSTEER_ERROR, MOST_STEER_RAD = 2e-3, 1.3
MOST_STEERING_STEP_RAD = 0.45  # that hands can turn the wheel between two frames
VEER_MEMORY_S, BANK_MEMORY_S = 20.0, 1.0
TOWN_MPS, TIGHT_BELOW_MPS = 9.0, 15.0
DRIFT_RAD_PER_MPS2 = 0.007  # a typical rear axle's compliance


@kernel
def estimate_yaw(inputs: Record, parameters: Record, state: Record) -> None:
    if not state.has_yaw:
        state.yaw_error_radps = state.ay_mps2 = state.drift_rad = state.veer_rad = 0.0
        _turn_by_wheels(parameters, state)
        return
    steer_rad = inputs.steering_wheel_rad / parameters.steering_ratio
    steer_rad = min(max(steer_rad, -MOST_STEER_RAD), MOST_STEER_RAD)
    jump_rad, state.steer_rad = abs(steer_rad - state.steer_rad) * parameters.steering_ratio, steer_rad
    state.steering_jumps = jump_rad > MOST_STEERING_STEP_RAD and state.started
    speed_mps = max(state.speed_mps, 1.0)
    understeer = parameters.understeer_s2_per_m2 + state.understeer_error
    linear_radps = speed_mps * state.steer_rad / (parameters.wheelbase_m * (1.0 + understeer * speed_mps**2))
    linear_radps *= direction(state)
    state.wanted_yaw_radps += STEP_S / parameters.yaw_lag_s * (linear_radps - state.wanted_yaw_radps)
    if abs(state.wanted_yaw_radps) < 0.003 and abs(inputs.yaw_rate_radps) < 0.03 and not state.abs_active:
        state.straight_s = min(state.straight_s + STEP_S, YAW_BIAS_MEMORY_S)
        state.yaw_bias_radps += STEP_S / state.straight_s * (inputs.yaw_rate_radps - state.yaw_bias_radps)
    yaw_rate_radps = inputs.yaw_rate_radps - state.yaw_bias_radps
    state.ay_mps2 += 0.3 * (inputs.ay_mps2 - state.ay_mps2)

    straight = abs(state.yaw_error_radps) < 0.03 and abs(yaw_rate_radps) < 0.05
    swing_mps = 0.5 * parameters.wheelbase_m * (yaw_rate_radps - state.yaw_rate_radps)
    state.yaw_rate_radps = yaw_rate_radps
    _estimate_drift(STEP_S * (inputs.ay_mps2 - state.bank_mps2) - swing_mps, straight, state)
    _follow_gravity(straight, state)
    _learn_understeer(parameters, state)

    possible_radps = (state.mu * GRAVITY_MPS2 + 1.0) / speed_mps
    state.yaw_error_radps = yaw_rate_radps - min(max(state.wanted_yaw_radps, -possible_radps), possible_radps)
    if state.abs_active and abs(state.steer_rad) < 0.002:
        state.veer_rad += STEP_S * (state.yaw_error_radps - state.veer_rad / VEER_MEMORY_S)
    else:
        state.veer_rad *= 0.98


@kernel
def _estimate_drift(sideways_mps: float, straight: bool, state: Record) -> None:
    """Kinematics give its change. A pull towards the linear tire's keeps offsets from adding up."""
    speed_mps, yaw_radps, ay_mps2 = max(state.speed_mps, 1.0), state.yaw_rate_radps, state.ay_mps2
    drift_rad = state.drift_rad + STEP_S * direction(state) * yaw_radps - sideways_mps / speed_mps
    pull_per_s = (0.2 if state.esc_active else 0.7) + 40.0 / speed_mps**2
    # At town speeds, or with grip to spare, a slide would show in the yaw rate.
    state.grips = abs(ay_mps2) < 0.4 * GRAVITY_MPS2 * state.mu
    oversteers = state.yaw_error_radps * math.copysign(1.0, yaw_radps) >= 0.05
    town_mps = TOWN_MPS if state.has_ax else TIGHT_BELOW_MPS  # without it, a hill's bank is lost in a turn
    calm = (speed_mps < town_mps or state.grips) and not oversteers
    pushes_back = ay_mps2 * math.copysign(1.0, drift_rad) > (0.3 if abs(drift_rad) > 0.04 else -1.0)
    if straight or calm or not pushes_back:
        pull_per_s += 6.0
    drift_rad += STEP_S * pull_per_s * (DRIFT_RAD_PER_MPS2 * ay_mps2 - drift_rad)
    state.drift_rad = min(max(drift_rad, -0.7), 0.7)


@kernel
def _turn_by_wheels(parameters: Record, state: Record) -> None:
    """In a tight turn the wheels' speeds differ as if they slipped. Both axles must show it."""
    wheels, speed_mps = state.wheels, max(state.speed_mps, 1.0)
    front_radps = (wheels[FR].speed_mps - wheels[FL].speed_mps) / parameters.track_front_m
    rear_radps = (wheels[RR].speed_mps - wheels[RL].speed_mps) / parameters.track_rear_m
    shown_radps = min(max(rear_radps, min(1.5 * front_radps, 0.0)), max(1.5 * front_radps, 0.0))
    shown_rad = min(max(shown_radps * parameters.wheelbase_m / speed_mps, -0.6), 0.6)
    rolls = min(wheels[RL].steady_s, wheels[RR].steady_s) > 0.05 and not state.failed_wheels
    if rolls and state.speed_mps < TIGHT_BELOW_MPS and not state.abs_active:
        state.steer_rad += STEP_S / 0.1 * (shown_rad - state.steer_rad)
    else:
        state.steer_rad *= 1.0 - STEP_S
    state.yaw_rate_radps = direction(state) * state.speed_mps * state.steer_rad / parameters.wheelbase_m


@kernel
def _follow_gravity(straight: bool, state: Record) -> None:
    """As the car turns on a hill, slope becomes bank and bank becomes slope."""
    if straight and abs(state.speed_mps * state.yaw_rate_radps) < 0.5 and abs(state.drift_rad) < 0.02:
        turning_mps2 = direction(state) * state.speed_mps * state.yaw_rate_radps
        state.bank_mps2 += STEP_S / BANK_MEMORY_S * (state.ay_mps2 - turning_mps2 - state.bank_mps2)
        state.bank_mps2 = min(max(state.bank_mps2, -STEEPEST_MPS2), STEEPEST_MPS2)
    turned_rad = STEP_S * direction(state) * state.yaw_rate_radps
    if state.has_ax:
        state.bias_mps2 += turned_rad * state.bank_mps2
        state.bank_mps2 -= turned_rad * state.bias_mps2


@kernel
def _learn_understeer(parameters: Record, state: Record) -> None:
    """From steady, moderate turns in which nothing intervenes."""
    speed_mps, ay_mps2 = state.speed_mps, state.ay_mps2
    steady = abs(ay_mps2 - speed_mps * state.yaw_rate_radps) < 0.2 * abs(ay_mps2)
    moderate = 1.5 < abs(ay_mps2) < 5.5 and speed_mps > 10.0 and ay_mps2 * state.wanted_yaw_radps > 0.0
    calm = not (state.master_bar or state.esc_active or state.tcs_active or state.reversing)
    if steady and moderate and calm:
        surplus = min(state.wanted_yaw_radps / state.yaw_rate_radps - 1.0, 0.3)
        learnt = state.understeer_error + STEP_S * surplus / speed_mps**2
        state.understeer_error = min(max(learnt, -parameters.understeer_s2_per_m2), MOST_UNDERSTEER_ERROR)
