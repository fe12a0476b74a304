"""The road's friction, from the force that the tires give."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .state import ABS_STARTS_ABOVE_MPS, GRAVITY_MPS2, RL, STEP_S

RISE_S, FALL_S, MU_MEMORY_S = 0.03, 0.06, 1.5
DRAG_PER_M = 2.3e-4  # a typical car's air drag, over its speed squared
SENSOR_BIAS_MPS2 = 0.1  # a larger bias is the road's slope
REAR_LOAD, REAR_LOAD_PER_MU = 0.22, 0.1  # one wheel's share of the weight, and what braking takes off it
UNUSED_SHARE, LEAST_USED_SHARE = 0.9, 0.65
PEAK_SLIP, SLID_SLIP, SLID_LOSS = 0.15, 0.6, 0.3  # a typical tire gives so much less beyond its peak


@kernel
def estimate_friction(state: Record) -> None:
    """Under ABS it is the road's limit. Otherwise it is the most that was lately used, a lower bound."""
    along_mps2, used_share = state.acceleration_mps2, 1.0
    if state.abs_active:
        slope_mps2 = state.bias_mps2 - min(max(state.bias_mps2, -SENSOR_BIAS_MPS2), SENSOR_BIAS_MPS2)
        along_mps2 += slope_mps2 * state.has_ax + DRAG_PER_M * state.speed_mps * state.speed_mps
        rear_load = REAR_LOAD - REAR_LOAD_PER_MU * min(state.mu, 1.0)
        for index in range(4):  # a tire that is short of its peak, or beyond it, could give more
            wheel, load = state.wheels[index], 0.5 - rear_load if index < RL else rear_load
            slip = wheel.sliding_mps / max(state.speed_mps, ABS_STARTS_ABOVE_MPS)
            slid = min(max((slip - PEAK_SLIP) / (SLID_SLIP - PEAK_SLIP), 0.0), 1.0)
            used_share -= load * (UNUSED_SHARE * wheel.reserve**3 + SLID_LOSS * slid)
    mu = math.sqrt(along_mps2**2 + state.ay_mps2**2) / (GRAVITY_MPS2 * max(used_share, LEAST_USED_SHARE))
    memory_s = RISE_S if mu > state.mu else FALL_S if state.abs_active else MU_MEMORY_S
    state.mu += STEP_S / memory_s * (mu - state.mu)
