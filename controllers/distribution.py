"""How braking is shared: between the axles before ABS is needed, and between the sides on split friction."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .direction import direction
from .state import FL, FR, RL, STEP_S, VEER_BAND_RAD

EBD_ABOVE_MPS, EBD_MARGIN_MPS = 2.0, 0.1
EBD_YIELDS_AT_BAR = 100.0  # its slip allowance has doubled by this pedal pressure
VEER_SHARE_PER_RAD = 9.0
LEAST_SIDE_SHARE = 0.5  # of the other side's pressure, since the yaw rate may be wrong
UNEVEN_SHARE = 0.5  # by which the sides of one dry road may seem to differ
STRAIGHT_RADPS = 0.03
UNDERSTEER_BAND_RADPS, MOST_UNDERSTEER_RADPS = 0.02, 0.1
FRONT_RELIEF_PER_RADPS, OUTER_RELIEF_PER_RADPS = 8.0, 12.0
FULL_TURN_MPS2 = 4.0
TURN_BAR_PER_MPS2 = 10.0  # the outer wheel carries more load, and braking it steadies the car
REAR_SPLIT_SHARE = 0.25  # nearly select-low, so that the rear keeps its side force


@kernel
def even_sliding_mps(parameters: Record, state: Record) -> float:
    """The most that a rear wheel may slide: a little more than the front, until ABS acts there."""
    left, right = state.wheels[FL], state.wheels[FR]
    if (
        left.antilock
        or right.antilock
        or not state.master_bar
        or state.speed_mps < EBD_ABOVE_MPS
        or state.reversing
    ):
        return math.inf
    slip = parameters.ebd_slip * (1.0 + (state.master_bar / EBD_YIELDS_AT_BAR) ** 2)
    # Straight ahead, a failed front brake must not hold the rear back. In a turn, side force comes first.
    turning = min(abs(state.ay_mps2) / FULL_TURN_MPS2, 1.0)
    front_mps = max(left.sliding_mps, right.sliding_mps) - turning * abs(left.sliding_mps - right.sliding_mps)
    return max(front_mps, 0.0) + (1.0 - 0.7 * turning) * slip * state.speed_mps + EBD_MARGIN_MPS


@kernel
def limit_yaw_moment(parameters: Record, state: Record) -> None:
    """On split friction the grippy side gains pressure slowly enough for the driver to steer against it."""
    for side in range(2):
        if not state.abs_active:
            state.split_bar[side] = 0.0
            continue
        towards = 1.0 - 2.0 * side  # the sign of the yaw that braking this side causes, going forwards
        allowed_bar = parameters.split_step_bar + state.split_bar[side]
        # It may take away this side's lead, but gives the other side one only against yaw that is real.
        error_radps = max(direction(state) * towards * state.yaw_error_radps, 0.0)
        real_radps = max(direction(state) * towards * state.yaw_rate_radps, 0.0)
        gain = 0.0 if state.failed_wheels else parameters.split_yaw_bar_per_radps
        allowed_bar = max(allowed_bar - gain * error_radps, -gain * real_radps)
        outer_bar = TURN_BAR_PER_MPS2 * max(-towards * state.ay_mps2 - 1.0, 0.0)
        # In a turn, more braking on the outside would make the car run straight on.
        uneven_share = UNEVEN_SHARE * state.mu * (abs(state.wanted_yaw_radps) < STRAIGHT_RADPS)
        for index in (side, side + RL):
            wheel, other = state.wheels[index], state.wheels[index ^ 1]
            most_bar = other.road_bar + (1.0 if index < RL else REAR_SPLIT_SHARE) * allowed_bar + outer_bar
            # If that wheel has grip to spare, the road is not split.
            most_bar = max(most_bar, LEAST_SIDE_SHARE * other.road_bar)
            most_bar += (uneven_share + max(2.0 * other.underuse - 0.5, 0.0)) * other.road_bar
            if other.antilock and most_bar < wheel.command_bar:
                wheel.command_bar = most_bar
                state.split_bar[side] += STEP_S * parameters.split_rise_bar_per_s * (index < RL)


@kernel
def understeer_radps(state: Record) -> float:
    """By how much the car turns too little, beyond what is tolerated."""
    sense = math.copysign(1.0, state.wanted_yaw_radps)
    short_radps = min(-sense * state.yaw_error_radps, abs(state.wanted_yaw_radps)) - UNDERSTEER_BAND_RADPS
    return 0.0 if state.reversing else min(max(short_radps, 0.0), MOST_UNDERSTEER_RADPS)


@kernel
def relief_per_radps(index: int, state: Record) -> float:
    """A car that turns too little needs its front tires' side force, and less braking on the outside."""
    is_outer = (index % 2 == 1) == (state.wanted_yaw_radps > 0.0)
    return FRONT_RELIEF_PER_RADPS * (index < RL) + OUTER_RELIEF_PER_RADPS * is_outer


@kernel
def hold_heading(state: Record) -> None:
    """A bank turns a car on ice too slowly for ESC to see. The front wheel that it turns towards yields."""
    veer_rad = direction(state) * state.veer_rad
    inner, outer = (
        (state.wheels[FL], state.wheels[FR]) if veer_rad > 0.0 else (state.wheels[FR], state.wheels[FL])
    )
    share = min(VEER_SHARE_PER_RAD * (abs(veer_rad) - VEER_BAND_RAD), 1.0 - LEAST_SIDE_SHARE)
    share *= max(1.0 - state.mu, 0.0)
    # Once the car turns back the outer wheel yields, and each would follow the other down.
    turns_back = math.copysign(1.0, state.veer_rad) * state.yaw_rate_radps < -0.01
    if share > 0.0 and outer.antilock and not turns_back:
        inner.command_bar = min(inner.command_bar, (1.0 - share) * outer.road_bar)
