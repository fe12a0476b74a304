"""A Kalman filter of the speed, and of the accelerometer's two errors.

Its bias takes in the road's slope. Its excess is the share that it reads too much, because the body pitches.
"""

from hil.ecu import Record
from hil.jit import kernel

from .state import STEP_S

FIRST_BIAS_VARIANCE = 0.3
DRIFTED_S = 2.5  # in which a wrong bias would have caused a surprise
USUAL_EXCESS, EXCESS_DOUBT = 0.018, 0.012


@kernel
def restart_filter(state: Record, speed_mps: float) -> None:
    state.speed_mps, state.bias_mps2, state.excess = speed_mps, 0.0, USUAL_EXCESS
    state.bias_variance, state.excess_variance = FIRST_BIAS_VARIANCE, EXCESS_DOUBT * EXCESS_DOUBT
    state.speed_with_bias = state.speed_with_excess = state.bias_with_excess = 0.0


@kernel
def spread_filter(
    state: Record, read_mps2: float, dt_s: float, speed_noise: float, bias_noise: float
) -> None:
    """The covariance after a step of speed' = read − bias − excess · read."""
    with_bias = state.bias_variance + read_mps2 * state.bias_with_excess  # of the acceleration's error
    with_excess = state.bias_with_excess + read_mps2 * state.excess_variance
    with_speed = state.speed_with_bias + read_mps2 * state.speed_with_excess
    state.speed_variance += dt_s * (
        dt_s * (with_bias + read_mps2 * with_excess) - 2 * with_speed + speed_noise
    )
    state.speed_with_bias -= dt_s * with_bias
    state.speed_with_excess -= dt_s * with_excess
    state.bias_variance += dt_s * bias_noise


@kernel
def correct_filter(state: Record, measured_mps: float, noise_mps: float) -> None:
    error_mps = measured_mps - state.speed_mps
    if abs(error_mps) > 4 * noise_mps:  # a surprise: the speed is less certain than the filter thought
        surprise = STEP_S * error_mps * error_mps
        state.speed_variance += surprise
        state.speed_with_bias -= surprise / DRIFTED_S
        state.bias_variance += surprise / (DRIFTED_S * DRIFTED_S)
    weight = 1.0 / (state.speed_variance + noise_mps * noise_mps)
    with_bias, with_excess, kept = (
        state.speed_with_bias,
        state.speed_with_excess,
        weight * noise_mps * noise_mps,
    )
    state.speed_mps += weight * state.speed_variance * error_mps
    state.bias_mps2 += weight * with_bias * error_mps
    state.excess = min(max(state.excess + weight * with_excess * error_mps, -0.01), 0.04)
    state.bias_variance -= weight * with_bias * with_bias
    state.bias_with_excess -= weight * with_bias * with_excess
    state.excess_variance -= weight * with_excess * with_excess
    state.speed_with_bias, state.speed_with_excess = kept * with_bias, kept * with_excess
    state.speed_variance *= kept
