"""ESC: brakes the outer front wheel against oversteer and the inner rear against understeer."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .state import FL, FR, RL, RR

ACTS_ABOVE_MPS = 4.0
MOST_BAR = 140.0
USEFUL_BAR, LEAST_KEPT = 100.0, 0.2
BAND_SHARE = 0.15  # of the wanted yaw rate, since one reference serves cars that differ
REAR_BAR_PER_MPS2 = 10.0
STEERING_DOUBTED_S = 0.15
TORQUE_GONE_AT_RADPS = 0.1


@kernel
def control_stability(inputs: Record, parameters: Record, state: Record, can_brake: bool) -> None:
    yaw_radps, wanted_radps = state.yaw_rate_radps, state.wanted_yaw_radps
    drift_band_rad = parameters.drift_band_rad * (0.6 + 0.4 * state.mu)
    # Positive: the car turns too much to the left.
    oversteer_radps = parameters.drift_gain_per_s * _beyond(state.drift_rad, drift_band_rad)
    trusts_steering = state.steering_doubt_s < STEERING_DOUBTED_S
    if state.yaw_error_radps * yaw_radps > 0.0 and trusts_steering:
        band_radps = parameters.yaw_band_radps + BAND_SHARE * abs(yaw_radps - state.yaw_error_radps)
        oversteer_radps += _beyond(state.yaw_error_radps, band_radps)
    understeer_radps = 0.0
    grips = not oversteer_radps and abs(state.drift_rad) < drift_band_rad / 2
    if grips and wanted_radps * yaw_radps > 0.0 and trusts_steering:
        band_radps = parameters.plough_band_radps + 2 * BAND_SHARE * abs(wanted_radps)
        understeer_radps = max(abs(wanted_radps) - abs(yaw_radps) - band_radps, 0.0)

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
def _beyond(value: float, band: float) -> float:
    return math.copysign(max(abs(value) - band, 0.0), value)
