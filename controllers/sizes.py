"""Learns how the wheels differ in size, so that a worn tire or a spare is not taken for slip."""

from hil.ecu import Record
from hil.jit import kernel

from .state import COASTING_NM, FL, FR, RL, RR, STEP_S

SIZE_MEMORY_S = 20.0
MAX_SIZE_ERROR = 0.25
LEAST_MPS = 4.0  # below it, a little wheelspin is a large share
MOST_STEER_RAD, MOST_AY_MPS2 = 0.1, 4.0  # in a harder turn, the hubs' speeds are known too roughly


@kernel
def learn_sizes(state: Record) -> None:
    """While all four roll freely: at once after the start, then ever more slowly.

    Drive slip looks like a small wheel, so the axles are compared only while the car coasts.
    """
    if state.lamp or abs(state.steer_rad) > MOST_STEER_RAD or abs(state.ay_mps2) > MOST_AY_MPS2:
        return
    coasts = abs(state.drive_nm) < COASTING_NM and not state.flywheel_s
    if state.tcs_active or state.speed_mps < (LEAST_MPS if coasts else 2 * LEAST_MPS):
        return
    wheels = state.wheels
    for index in range(4):
        if not (wheels[index].free and wheels[index].steady_s and wheels[index].vehicle_mps > 2.0):
            return
    state.sides_learnt_s = min(state.sides_learnt_s + STEP_S, SIZE_MEMORY_S)
    if coasts:
        state.axles_learnt_s = min(state.axles_learnt_s + STEP_S, SIZE_MEMORY_S)
        front_mps = min(wheels[FL].vehicle_mps, wheels[FR].vehicle_mps)
        rear_mps = min(wheels[RL].vehicle_mps, wheels[RR].vehicle_mps)
        state.front_faster = _learnt(state.front_faster, front_mps / rear_mps, state.axles_learnt_s)
    for axle in range(2):
        ratio = wheels[2 * axle].vehicle_mps / wheels[2 * axle + 1].vehicle_mps
        state.left_faster[axle] = _learnt(state.left_faster[axle], ratio, state.sides_learnt_s)

    for index in range(4):  # a worn tire or a spare is small, so the faster wheel is the odd one
        wheel, left_faster = wheels[index], state.left_faster[index // 2]
        size_error = -max(-left_faster if index % 2 else left_faster, 0.0)
        size_error -= max(state.front_faster if index < RL else -state.front_faster, 0.0)
        change_mps = wheel.speed_mps * (size_error - wheel.size_error)
        wheel.size_error = size_error
        wheel.speed_mps += change_mps
        wheel.read_mps += change_mps
        wheel.observed_mps += change_mps
        wheel.vehicle_mps += change_mps


@kernel
def _learnt(so_far: float, remaining_ratio: float, learnt_s: float) -> float:
    return min(max(so_far + STEP_S / learnt_s * (remaining_ratio - 1.0), -MAX_SIZE_ERROR), MAX_SIZE_ERROR)
