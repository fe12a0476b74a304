"""ESC: brakes the outer front wheel against oversteer and the inner rear against understeer."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .motion import DRIFT_RAD_PER_MPS2, TOWN_MPS
from .state import FL, FR, RL, RR, STEP_S

ACTS_ABOVE_MPS = 4.0
MOST_BAR = 140.0
USEFUL_BAR, LEAST_KEPT = 100.0, 0.2
BAND_SHARE = 0.15  # of the wanted yaw rate, since one reference serves cars that differ
REAR_BAR_PER_MPS2 = 10.0
STEERING_DOUBTED_S, MOST_VAIN_S = 0.15, 0.3
LEAST_GRIP_MPS2 = 0.3
TORQUE_GONE_AT_RADPS = 0.1


@kernel
def control_stability(inputs: Record, parameters: Record, state: Record, can_brake: bool) -> None:
    yaw_radps, wanted_radps = state.yaw_rate_radps, state.wanted_yaw_radps
    drift_band_rad = parameters.drift_band_rad * (0.6 + 0.4 * state.mu)
    # Positive: the car turns too much to the left.
    oversteer_radps = parameters.drift_gain_per_s * _beyond(state.drift_rad, drift_band_rad)
    if state.speed_mps < TOWN_MPS and abs(yaw_radps - wanted_radps) < 0.1:  # a slide would show there
        oversteer_radps = 0.0
    excess_radps = understeer_radps = 0.0
    if state.yaw_error_radps * yaw_radps > 0.0:
        band_radps = parameters.yaw_band_radps + BAND_SHARE * abs(yaw_radps - state.yaw_error_radps)
        excess_radps = _beyond(state.yaw_error_radps, band_radps)
    if not excess_radps and abs(state.drift_rad) < drift_band_rad / 2 and wanted_radps * yaw_radps > 0.0:
        band_radps = parameters.plough_band_radps + 2 * BAND_SHARE * abs(wanted_radps)
        understeer_radps = max(abs(wanted_radps) - abs(yaw_radps) - band_radps, 0.0)
    if _trusts_steering(excess_radps, understeer_radps, state):
        oversteer_radps += excess_radps
    else:
        understeer_radps = 0.0

    trouble_radps = abs(oversteer_radps) + understeer_radps
    state.esc_active = trouble_radps > 0.0 and state.speed_mps > ACTS_ABOVE_MPS
    if not state.esc_active:
        return
    if inputs.torque_request_nm > 0.0:
        kept = max(1.0 - trouble_radps / TORQUE_GONE_AT_RADPS, 0.0)
        state.torque_limit_nm = kept * inputs.torque_request_nm
    if oversteer_radps and state.master_bar > 0.0:  # the driver's braking on the inner side feeds it
        kept = max(1.0 - parameters.relief_per_radps * abs(oversteer_radps), LEAST_KEPT)
        for index in (FL, RL) if oversteer_radps > 0.0 else (FR, RR):
            state.wheels[index].demand_bar = kept * min(state.master_bar, USEFUL_BAR)
    # A car that grips and yet turns against the steering may only have a sensor at fault.
    slides = abs(state.drift_rad) > 0.02 and state.drift_rad * state.ay_mps2 > 0.0
    if can_brake and (slides or not state.grips or wanted_radps * yaw_radps >= 0.0):
        if oversteer_radps:
            wheel = state.wheels[FR if oversteer_radps > 0.0 else FL]
            wheel.slip_ratio = 1.0 if state.master_bar else parameters.yaw_slip_ratio
            extra_bar = parameters.yaw_gain_bar_per_radps * abs(oversteer_radps)
        else:
            wheel = state.wheels[RL if wanted_radps > 0.0 else RR]
            # Front tires that plough give all the side force that they can, which shows the road's grip.
            useful_bar = REAR_BAR_PER_MPS2 * max(abs(state.ay_mps2) - 0.4, 0.0)
            extra_bar = min(parameters.plough_gain_bar_per_radps * understeer_radps, useful_bar)
        wheel.demand_bar = max(wheel.demand_bar, min(wheel.demand_bar + extra_bar, MOST_BAR))


@kernel
def _trusts_steering(oversteer_radps: float, understeer_radps: float, state: Record) -> bool:
    """If it is right, oversteer soon shows in the rear's slip angle, and understeer in side force."""
    side_mps2 = math.copysign(1.0, state.wanted_yaw_radps) * (state.ay_mps2 - state.bank_mps2)
    surplus_rad = abs(state.drift_rad - DRIFT_RAD_PER_MPS2 * state.ay_mps2)
    slides = surplus_rad > 0.01 + 0.2 / max(state.speed_mps, 1.0) or abs(state.ay_mps2) > 4.5
    if slides or state.abs_active:
        state.vain_esc_s = 0.0
    elif state.steering_jumps:
        state.vain_esc_s = 2 * MOST_VAIN_S
    elif oversteer_radps or (understeer_radps and side_mps2 < LEAST_GRIP_MPS2):
        state.vain_esc_s = min(state.vain_esc_s + STEP_S, 2 * MOST_VAIN_S)
    elif not understeer_radps:
        state.vain_esc_s = max(state.vain_esc_s - STEP_S / 4, 0.0)
    return state.vain_esc_s < MOST_VAIN_S and state.steering_doubt_s < STEERING_DOUBTED_S


@kernel
def _beyond(value: float, band: float) -> float:
    return math.copysign(max(abs(value) - band, 0.0), value)
