"""The reference brake controller."""

from hil.ecu import Record
from hil.jit import entry

from .calibration import PARAMETERS
from .state import STATE

__all__ = ["PARAMETERS", "STATE", "step"]


@entry
def step(inputs: Record, outputs: Record, parameters: Record, state: Record) -> int:
    dt_s, fastest_mps = 0.005, 0.0
    for index in range(4):
        wheel = state.wheels[index]
        wheel.speed_mps = inputs.wheel_speed_radps[index] * parameters.wheel_radius_m
        fastest_mps = max(fastest_mps, wheel.speed_mps)
    state.speed_mps = max(state.speed_mps + inputs.ax_mps2 * inputs.dt_s, fastest_mps)
    if inputs.master_pressure_bar < 1.0:
        state.speed_mps = fastest_mps
    for index in range(4):
        wheel = state.wheels[index]
        k = parameters.front_mps2_per_bar if index < 2 else parameters.rear_mps2_per_bar
        before_bar = wheel.pressure_bar
        wheel.pressure_bar += min(max(0.38 * (wheel.oldest_bar - before_bar), -4.0), 4.0)
        wheel.observed_mps += dt_s * k * (wheel.grip_bar - 0.5 * (before_bar + wheel.pressure_bar))
        if inputs.master_pressure_bar < 1.0:
            wheel.observed_mps = wheel.speed_mps
        error_mps, gain = wheel.speed_mps - wheel.observed_mps, parameters.observer_gain
        wheel.observed_mps += gain * (2.0 - gain) * error_mps
        wheel.grip_bar += gain * gain * error_mps / (k * dt_s)
        hold_bar = wheel.grip_bar - inputs.ax_mps2 / k
        sliding_mps = state.speed_mps - wheel.observed_mps
        growth_mps2 = k * (wheel.pressure_bar - hold_bar)
        if (
            sliding_mps + parameters.entry_lead_s * growth_mps2
            > parameters.entry_slip * state.speed_mps + 0.3
        ):
            wheel.limited = 1.0
        ahead_bar = wheel.pressure_bar
        for pending_bar in (wheel.older_bar, wheel.sent_bar):
            ahead_bar += min(max(0.38 * (pending_bar - ahead_bar), -4.0), 4.0)
            sliding_mps += dt_s * k * (ahead_bar - hold_bar)
        sliding_mps += k * (ahead_bar - hold_bar) * 0.011
        limit_bar = hold_bar + parameters.slip_gain_per_s / k * (
            parameters.slip_high_mu * state.speed_mps - sliding_mps
        )
        if limit_bar > inputs.master_pressure_bar or state.speed_mps < 1.0:
            wheel.limited = 0.0
        if wheel.limited:
            outputs.brake_pressure_bar[index] = max(limit_bar, 0.0)
            outputs.abs_active = 1.0
        wheel.oldest_bar, wheel.older_bar = wheel.older_bar, wheel.sent_bar
        wheel.sent_bar = outputs.brake_pressure_bar[index]
    outputs.speed_estimate_mps = state.speed_mps
    return 0
