"""Whether the classic ABS can trust its inputs."""

from hil.ecu import Record
from hil.jit import kernel

REAR = 2  # the channel of wheels 2 and 3
TIMEOUT_S, START_UP_S, SPIN_UP_S = 0.1, 0.3, 0.8
JUDGED_ABOVE_MPS, MOST_DOUBT_S = 4.0, 0.12
LONGEST_DUMP_S = 0.6
SPINS_ABOVE_MPS = 30.0  # at the engine's full power, a spinning wheel is steady too
TURNING_MPS2, ROLLING_MPS2 = 3.0, 4.0
ZIGZAG_MPS = 1.5  # up in one step and down in the next, as no wheel can
FLIP_MPS = 12.0  # from one direction to the other in one step, likewise


@kernel
def check_reading(wheel: Record, read_mps: float, state: Record) -> None:
    state.failed |= read_mps == 0.0 and wheel.speed_mps > JUDGED_ABOVE_MPS  # a lock takes longer
    flips = read_mps * wheel.read_mps < 0.0 and abs(read_mps - wheel.read_mps) > FLIP_MPS
    state.failed |= flips and state.started
    step_mps = abs(read_mps) - wheel.speed_mps
    if step_mps * wheel.step_mps < -ZIGZAG_MPS * ZIGZAG_MPS:
        wheel.doubt_s += MOST_DOUBT_S / 4
    wheel.read_mps, wheel.step_mps = read_mps, step_mps


@kernel
def has_fault(inputs: Record, state: Record) -> bool:
    """A missing input counts while it is missing. A wheel speed that cannot be true counts for good."""
    age_s = inputs.age_s
    state.awake_s += inputs.dt_s
    if max(age_s.wheel_speed_radps.max(), age_s.brake_switch, age_s.ax_mps2) > TIMEOUT_S:
        return state.failed or state.awake_s > START_UP_S
    for index in range(4):
        wheel = state.wheels[index]
        suspect = _is_dead(state, index) or _is_implausible(inputs, state, index)
        wheel.doubt_s = max(wheel.doubt_s + (inputs.dt_s if suspect else -inputs.dt_s), 0.0)
        state.failed |= wheel.doubt_s > MOST_DOUBT_S
    return state.failed


@kernel
def is_locking(wheel: Record) -> bool:
    return wheel.speed_mps < 0.5 * wheel.reference_mps


@kernel
def _is_dead(state: Record, index: int) -> bool:
    """It stands unbraked while a neighbour rolls. That holds with a second dead wheel too."""
    is_dumped = state.channels[min(index, REAR)].dumping_s > LONGEST_DUMP_S
    if state.wheels[index].speed_mps or (state.spin_up_s and not is_dumped):
        return False
    return _rolls(state.wheels[index ^ 1]) or _rolls(state.wheels[index ^ 2])


@kernel
def _rolls(wheel: Record) -> bool:
    is_steady = abs(wheel.rim_mps2) < ROLLING_MPS2 and wheel.same_s < TIMEOUT_S
    return is_steady and JUDGED_ABOVE_MPS < wheel.speed_mps < SPINS_ABOVE_MPS


@kernel
def _is_implausible(inputs: Record, state: Record, index: int) -> bool:
    wheel, other, in_line = state.wheels[index], state.wheels[index ^ 1], state.wheels[index ^ 2]
    others_mps = min(other.speed_mps, in_line.speed_mps, state.wheels[index ^ 3].speed_mps)
    if min(others_mps, other.reference_mps) < JUDGED_ABOVE_MPS:
        return False
    backwards = max(wheel.read_mps * other.read_mps, wheel.read_mps * in_line.read_mps) < 0.0
    # The drive may spin it so, but not at its neighbour's pace, nor ever faster against the torque.
    mirrors = abs(wheel.speed_mps - other.speed_mps) < 0.4 * other.speed_mps and abs(wheel.rim_mps2) < 10.0
    backwards &= mirrors or (wheel.read_mps * inputs.drive_torque_nm < 0.0 and wheel.rim_mps2 > 0.0)
    stays_locked = state.channels[min(index, REAR)].dumping_s > LONGEST_DUMP_S and is_locking(wheel)
    stays_locked &= abs(inputs.ay_mps2) < TURNING_MPS2  # a lifted wheel does so too
    frozen = inputs.brake_switch > 0.0 and wheel.same_s > TIMEOUT_S > other.same_s
    frozen &= JUDGED_ABOVE_MPS < wheel.speed_mps < 1.3 * others_mps  # a faster one may be beyond its range
    lags = not inputs.brake_switch and wheel.speed_mps < 0.1 * others_mps and wheel.rim_mps2 < 1.0
    return backwards or stays_locked or frozen or lags
