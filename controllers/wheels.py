"""Each wheel's speed, its size, and an observer of the torque that the road puts on it."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .hydraulics import advance_pressure, nm_per_bar
from .monitor import is_credible
from .state import COASTING_NM, FL, FR, RELEASED_BAR, RL, RR, STEP_S

TOOTH_M = 0.04
SIZE_MEMORY_S = 20.0
MAX_SIZE_ERROR = 0.25
LIGHT_DRIVE_NM = 120.0  # at one wheel; it causes too little slip to matter
SETTLED_MPS2 = 5.0


@kernel
def observe_wheels(inputs: Record, parameters: Record, state: Record) -> None:
    sin_steer = state.steer_rad * (1.0 - state.steer_rad * state.steer_rad / 6.0)
    cos_steer = math.sqrt(1.0 - sin_steer * sin_steer)
    # A reading is about one tooth old, and the car's speed has changed since.
    stale_mps = state.acceleration_mps2 * TOOTH_M / max(state.speed_mps, 1.0)
    front_axle_mps = state.yaw_rate_radps * parameters.wheelbase_m - state.drift_rad * state.speed_mps
    for index in range(4):
        wheel = state.wheels[index]
        outward_radps = state.yaw_rate_radps * (index % 2 - 0.5)
        if index < RL:
            wheel.mps2_per_bar = parameters.front_mps2_per_bar
            wheel.drive_share = parameters.drive_share_front / 2
            wheel.hub_per_speed = cos_steer
            wheel.hub_turn_mps = (
                outward_radps * parameters.track_front_m * cos_steer + front_axle_mps * sin_steer
            )
        else:
            wheel.mps2_per_bar = parameters.rear_mps2_per_bar
            wheel.drive_share = (1.0 - parameters.drive_share_front) / 2
            wheel.hub_per_speed = 1.0
            wheel.hub_turn_mps = outward_radps * parameters.track_rear_m

        wheel.hub_turn_mps -= stale_mps

        before_bar = wheel.pressure_bar
        advance_pressure(wheel, parameters)
        wheel.grip_bar += parameters.tire_follows * wheel.reserve * (wheel.pressure_bar - before_bar)
        if (
            wheel.sliding_mps < -parameters.spin_floor_mps
        ):  # a spinning tire takes no more, whatever the drive adds
            wheel.grip_bar += (
                wheel.drive_share * (inputs.drive_torque_nm - state.drive_nm) / nm_per_bar(index)
            )
        wheel.observed_mps += STEP_S * wheel.mps2_per_bar * (wheel.grip_bar - wheel.pressure_bar)
        wheel.unseen_s += inputs.dt_s
        speed_mps = inputs.wheel_speed_radps[index] * parameters.wheel_radius_m * (1.0 + wheel.size_error)
        age_s = inputs.age_s.wheel_speed_radps[index]
        if not state.started:
            wheel.speed_mps = wheel.observed_mps = speed_mps
        elif age_s < inputs.dt_s - 1e-6 and is_credible(wheel, speed_mps, inputs, state):
            _correct(wheel, speed_mps, parameters.observer_gain)

        wheel.vehicle_mps = (wheel.speed_mps - wheel.hub_turn_mps) / wheel.hub_per_speed

        wheel.driven = abs(inputs.drive_torque_nm) * wheel.drive_share > LIGHT_DRIVE_NM
        was_free, wheel.free = wheel.free, wheel.pressure_bar < RELEASED_BAR and not wheel.driven
        rim_mps2 = wheel.mps2_per_bar * (wheel.grip_bar - wheel.pressure_bar)
        steady = (
            abs(rim_mps2 - state.acceleration_mps2) < SETTLED_MPS2
            and wheel.free == was_free
            and not wheel.failed
        )
        wheel.steady_s = wheel.steady_s + STEP_S if steady else 0.0
    state.drive_nm = inputs.drive_torque_nm


@kernel
def _correct(wheel: Record, speed_mps: float, gain: float) -> None:
    """A critically damped observer of rim' = mps2_per_bar · (grip − pressure)."""
    if wheel.unseen_s > 1.5 * STEP_S:
        gain *= 2.0 - gain
    error_mps = speed_mps - wheel.observed_mps
    wheel.observed_mps += gain * (2.0 - gain) * error_mps
    wheel.grip_bar += gain * gain * error_mps / (wheel.mps2_per_bar * wheel.unseen_s)
    wheel.rim_mps2 += gain * (2.0 - gain) * ((speed_mps - wheel.speed_mps) / wheel.unseen_s - wheel.rim_mps2)
    wheel.speed_mps, wheel.unseen_s = speed_mps, 0.0


@kernel
def middle_speed_mps(state: Record) -> float:
    """The mean of the two wheels that are neither fastest nor slowest."""
    total_mps, slowest_mps, fastest_mps = 0.0, math.inf, -math.inf
    for index in range(4):
        speed_mps = state.wheels[index].vehicle_mps
        total_mps += speed_mps
        slowest_mps, fastest_mps = min(slowest_mps, speed_mps), max(fastest_mps, speed_mps)
    return (total_mps - slowest_mps - fastest_mps) / 2


@kernel
def learn_sizes(state: Record) -> None:
    """While all four roll freely: at once after the start, then ever more slowly.

    Drive slip looks like a small wheel, so the axles are compared only while the car coasts.
    """
    wheels = state.wheels
    for index in range(4):
        if not (wheels[index].free and wheels[index].steady_s and wheels[index].vehicle_mps > 2.0):
            return
    state.sides_learnt_s = min(state.sides_learnt_s + STEP_S, SIZE_MEMORY_S)
    if abs(state.drive_nm) < COASTING_NM:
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
        wheel.observed_mps += change_mps
        wheel.vehicle_mps += change_mps


@kernel
def _learnt(so_far: float, remaining_ratio: float, learnt_s: float) -> float:
    return min(max(so_far + STEP_S / learnt_s * (remaining_ratio - 1.0), -MAX_SIZE_ERROR), MAX_SIZE_ERROR)
