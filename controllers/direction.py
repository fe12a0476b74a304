"""Which way the car travels. All that is estimated along the car counts in that direction."""

from hil.ecu import Record
from hil.jit import kernel

REVERSES_ABOVE_MPS, FORWARDS_BELOW_MPS = 2.0, 0.5


@kernel
def direction(state: Record) -> float:
    return -1.0 if state.reversing else 1.0


@kernel
def follow_direction(state: Record) -> None:
    """A car that only rolls back a little counts as going forwards, so that traction control can catch it."""
    if state.speed_mps >= (FORWARDS_BELOW_MPS if state.reversing else -REVERSES_ABOVE_MPS):
        return
    state.reversing = not state.reversing
    state.speed_mps, state.acceleration_mps2 = -state.speed_mps, -state.acceleration_mps2
    state.bias_mps2, state.drive_nm = -state.bias_mps2, -state.drive_nm
    for index in range(4):
        wheel = state.wheels[index]
        wheel.speed_mps, wheel.observed_mps = -wheel.speed_mps, -wheel.observed_mps
        wheel.rim_mps2, wheel.sliding_mps = -wheel.rim_mps2, -wheel.sliding_mps
        wheel.read_mps, wheel.spun_nm = -wheel.read_mps, -wheel.spun_nm
        wheel.grip_bar, wheel.frozen_mps, wheel.trend_mps2 = wheel.pressure_bar, 0.0, 0.0
