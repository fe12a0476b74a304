"""Traction control: drive torque holds the wheel with more grip, and the brake holds the one with less."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .direction import direction
from .hydraulics import nm_per_bar, size
from .state import FL, RL, STEP_S

BRAKES_BELOW_MPS, BRAKES_FADE_MPS = 16.0, 5.0
TORQUE_MEMORY_S, CEILING_LASTS_S = 1.0, 1.2
STALLED_SPIN_MPS = 3.0  # on a hill, torque that is cut before the brake bites leaves the car standing
FOLLOWED_SHARE = 0.33  # of a change in the holding pressure; the engine answers it too
RUNAWAY_MPS, RUNAWAY_BAR = 10.0, 40.0


@kernel
def control_traction(inputs: Record, parameters: Record, state: Record, can_brake: bool) -> None:
    if not state.tcs_active:
        state.ceiling_nm, state.recent_nm, state.gripping_s = math.inf, 0.0, 1.0
    if inputs.torque_request_nm <= 0.0 or state.abs_active:
        state.tcs_active = False
        return
    target_mps = max(parameters.spin_slip * state.speed_mps, parameters.spin_floor_mps)
    fade = min(max((BRAKES_BELOW_MPS - state.speed_mps) / BRAKES_FADE_MPS, 0.0), 1.0) * can_brake
    excess_mps, braking, breaking_away = -math.inf, False, False
    for left in (FL, RL):
        if not state.wheels[left].drive_share:
            continue
        faster = left + (state.wheels[left + 1].sliding_mps < state.wheels[left].sliding_mps)
        fast, slow = state.wheels[faster], state.wheels[faster ^ 1]
        if state.tcs_active:
            held_mps = min(slow.sliding_mps, 0.0) - parameters.spin_difference_mps
            most_bar = fade * parameters.spin_brake_bar * (1.0 if left == FL else 2.0)
            pushing_bar = state.recent_nm * fast.drive_share / nm_per_bar(left, parameters)
            most_bar = min(most_bar, 3.0 * pushing_bar)  # or the road turns the wheel, not the drive
            error_bar = parameters.spin_brake_per_s * (held_mps - fast.foreseen_mps) / fast.mps2_per_bar
            hold_bar = fast.pressure_bar + FOLLOWED_SHARE * (fast.hold_bar - fast.pressure_bar)
            wanted_bar = min(hold_bar + error_bar, most_bar)
            fast.demand_bar = max(fast.demand_bar, wanted_bar)
            braking |= wanted_bar > 0.0
        allowed_mps = target_mps + 2.0 * fade * parameters.spin_difference_mps  # the brake has the first go
        allowed_mps += fade * STALLED_SPIN_MPS * min(max(1.0 - state.speed_mps, 0.0), 1.0)
        unbraked_mps = _spin_soon_mps(fast, parameters) - allowed_mps
        excess_mps = max(excess_mps, _spin_soon_mps(slow, parameters) - target_mps, unbraked_mps)
        breaking_away |= -slow.sliding_mps > 1.3 * target_mps
        state.tcs_active |= -fast.sliding_mps > 1.5 * target_mps + 0.3

    if state.tcs_active:
        change_nm = -parameters.spin_gain_nm_per_mps * size(parameters) * excess_mps
        change_nm *= parameters.spin_rise_ratio if change_nm > 0.0 else 1.0
        limit_nm = max(inputs.drive_torque_nm + change_nm, 0.0)
        limit_nm = min(limit_nm, _ceiling_nm(inputs, parameters, state, breaking_away))
        state.torque_limit_nm = min(state.torque_limit_nm, limit_nm)
        state.tcs_active = braking or limit_nm < inputs.torque_request_nm


@kernel
def stop_runaway(state: Record, can_brake: bool) -> None:
    """What is left of traction control in reverse, or with a sensor gone. No limit cuts a backward torque."""
    for index in range(4):
        wheel = state.wheels[index]
        excess_mps = abs(wheel.read_mps) - 1.1 * abs(state.speed_mps) - RUNAWAY_MPS
        if excess_mps > 0.0 and wheel.drive_share and not wheel.failed:
            state.torque_limit_nm = 0.0
            if can_brake and direction(state) * wheel.read_mps < 0.0:
                wheel.demand_bar = max(wheel.demand_bar, min(excess_mps, RUNAWAY_BAR))


@kernel
def _ceiling_nm(inputs: Record, parameters: Record, state: Record, breaking_away: bool) -> float:
    """At low speed a tire gives no warning, so the torque creeps up from just below where it last let go."""
    state.recent_nm = max(inputs.drive_torque_nm, state.recent_nm * (1.0 - STEP_S / TORQUE_MEMORY_S))
    if breaking_away and state.gripping_s > 0.1:
        state.ceiling_nm = max(parameters.spin_retreat * state.recent_nm, 100.0 * size(parameters))
    state.gripping_s = 0.0 if breaking_away else state.gripping_s + STEP_S
    growth_per_s = parameters.spin_creep_per_s2 * state.gripping_s
    growth_per_s += 4.0 * max(state.gripping_s - CEILING_LASTS_S, 0.0)
    state.ceiling_nm *= 1.0 + STEP_S * growth_per_s
    return state.ceiling_nm


@kernel
def _spin_soon_mps(wheel: Record, parameters: Record) -> float:
    gaining_mps2 = wheel.mps2_per_bar * (wheel.hold_bar - wheel.pressure_bar)
    return parameters.spin_lead_s * gaining_mps2 - wheel.sliding_mps
