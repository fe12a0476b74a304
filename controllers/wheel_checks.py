"""Whether the wheel speeds can be true, and whether the speed estimate still fits them."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .monitor import JUDGED_ABOVE_MPS, evidence_s
from .state import COASTING_NM, RELEASED_BAR, STANDING_MPS, STEP_S, TOOTH_M

MAX_JUMPS, JUMPS_FORGOTTEN_PER_S = 3.5, 1.0
MAX_SPIKE_MPS, MAX_SPIKE_SHARE = 0.7, 0.02
TOOTH_STEP_M2PS2 = 500.0 * TOOTH_M  # a rim's greatest acceleration, over one tooth
MAX_FROZEN_MPS = 0.5
MAX_ASTRAY_S = 0.15
MAX_BIAS_MPS2 = 5.5  # more than any road's slope
RECOVERING_MPS2 = 3.0


@kernel
def check_continuity(wheel: Record, speed_mps: float, state: Record) -> None:
    """A wheel has inertia, so one change in its reading cannot stand far out from those before and after."""
    step_mps, middle_mps, older_mps = speed_mps - wheel.read_mps, wheel.step_mps, wheel.older_step_mps
    spike_mps = max(middle_mps - max(step_mps, older_mps), min(step_mps, older_mps) - middle_mps)
    # A slow wheel's reading moves in steps, one for each tooth.
    faster_mps = max(abs(wheel.read_mps), abs(wheel.read_mps - middle_mps), 0.1)
    possible_mps = MAX_SPIKE_MPS * max(wheel.step_s / STEP_S, 1.0) ** 2 + MAX_SPIKE_SHARE * faster_mps
    zigzags = max(middle_mps * older_mps, middle_mps * step_mps) < 0.0
    wheel.jumps += zigzags and spike_mps > possible_mps
    possible_mps += 1.5 * abs(older_mps)  # the teeth of a wheel that dives or leaps come unevenly
    behind_mps = state.speed_mps - (wheel.read_mps - middle_mps)
    # It leaps towards the car's speed out of a lock, or when a better road snatches it.
    if behind_mps * middle_mps > 0.0 and (behind_mps > 0.5 * state.speed_mps or state.jolt_mps2 > 0.4):
        possible_mps = max(possible_mps, abs(behind_mps) + 0.3)
    wheel.failed |= spike_mps > possible_mps + TOOTH_STEP_M2PS2 / faster_mps
    wheel.older_step_mps, wheel.step_mps, wheel.step_s = middle_mps, step_mps, wheel.unread_s
    wheel.read_mps, wheel.unread_s = speed_mps, 0.0


@kernel
def is_credible(wheel: Record, speed_mps: float, state: Record) -> bool:
    """Whether a new reading may be used. A wheel that neither slips nor carries torque cannot jump."""
    if speed_mps != wheel.speed_mps or abs(speed_mps) < STANDING_MPS or races(wheel, state):
        wheel.frozen_mps = wheel.frozen_m = 0.0
    else:
        wheel.frozen_mps += wheel.unseen_s * state.acceleration_mps2
        wheel.frozen_m += wheel.unseen_s * abs(speed_mps)
    pressure_bar = wheel.pressure_bar if state.has_pedal else 100.0
    drive_nm = wheel.drive_share * (abs(state.drive_nm) if state.has_torque else 2000.0)
    possible_mps2 = 120.0 + 15.0 * pressure_bar + drive_nm + 800.0 * abs(wheel.sliding_mps)
    credible = abs(speed_mps - wheel.speed_mps) < possible_mps2 * max(wheel.unseen_s, STEP_S)
    wheel.jumps = max(wheel.jumps - JUMPS_FORGOTTEN_PER_S * STEP_S, 0.0) + (not credible)
    return credible


@kernel
def races(wheel: Record, state: Record) -> bool:
    """It spins so fast that its reading may be stuck at the end of the signal's range."""
    return wheel.drive_share > 0.0 and abs(wheel.read_mps) > 2.0 * abs(state.speed_mps) + 50.0


@kernel
def check_wheels(state: Record) -> None:
    """A wheel that is free of brake and drive must roll with the car, or be on its way there."""
    # A lifted or skidding wheel turns as it likes, so a hard turn, a slide or ESC's work proves little.
    state.after_esc_s = 1.0 if state.esc_active else max(state.after_esc_s - STEP_S, 0.0)
    judged = state.speed_mps > JUDGED_ABOVE_MPS and abs(state.ay_mps2) < 4.0 and abs(state.drift_rad) < 0.1
    for index in range(4):
        wheel = state.wheels[index]
        rim_mps2 = wheel.mps2_per_bar * (wheel.grip_bar - wheel.pressure_bar)
        if wheel.sliding_mps > 0.0:
            unexplained = state.has_pedal and wheel.pressure_bar < RELEASED_BAR and rim_mps2 < RECOVERING_MPS2
            unexplained &= not (wheel.drive_share and state.drive_nm < -4 * COASTING_NM and wheel.read_mps)
        else:
            coasts = state.has_torque and state.drive_nm < COASTING_NM and not races(wheel, state)
            unexplained = (coasts or not wheel.drive_share) and rim_mps2 > -RECOVERING_MPS2
            unexplained &= not state.wheels[index ^ 1].antilock  # or the estimate may be too low
        apart_mps = min(abs(wheel.sliding_mps), abs(wheel.sliding_mps - state.wheels[index ^ 1].sliding_mps))
        astray = apart_mps > 0.8 + 0.08 * state.speed_mps and unexplained and judged
        astray &= not state.after_esc_s or wheel.speed_mps < 0.1 * state.speed_mps
        wheel.astray_s = evidence_s(wheel.astray_s, (astray and not state.lost_s) or _is_dead(index, state))
        frozen = abs(wheel.frozen_mps) > MAX_FROZEN_MPS and wheel.frozen_m > 4 * TOOTH_M
        wheel.failed |= wheel.jumps > MAX_JUMPS or frozen
        # Valves leave a little pressure, from which a wheel on ice recovers slowly.
        wheel.failed |= wheel.astray_s > MAX_ASTRAY_S * (3.0 if state.pump_s and wheel.antilock else 1.0)


@kernel
def _is_dead(index: int, state: Record) -> bool:
    """It stands while it is free and the other three turn."""
    wheels = state.wheels
    released = wheels[index].free and wheels[index].pressure_bar < 1.0 and state.has_pedal
    if abs(wheels[index].read_mps) > STANDING_MPS or not released:
        return False
    others_mps = min(abs(wheels[index ^ 1].read_mps), abs(wheels[index ^ 2].read_mps))
    return min(others_mps, abs(wheels[index ^ 3].read_mps)) > 1.5 + 2.0 * abs(state.yaw_rate_radps)


@kernel
def check_speed(state: Record, middle_mps: float) -> None:
    """Four wheels that agree, one of them free, outvote the estimate. If that repeats, `ax` is to blame."""
    agree, free = True, 0
    for index in range(4):
        wheel = state.wheels[index]
        pulls = state.drive_nm > 0.0 and middle_mps < state.speed_mps and wheel.pressure_bar < RELEASED_BAR
        free += (wheel.free or pulls) and wheel.command_bar <= 0.0
        agree &= abs(wheel.vehicle_mps - middle_mps) < 0.15 + 0.02 * abs(middle_mps)
        agree &= abs(wheel.mps2_per_bar * (wheel.grip_bar - wheel.pressure_bar)) < 8.0
    may_be_locked = middle_mps < 0.5 * state.speed_mps
    agree &= free == 4 if may_be_locked or middle_mps > state.speed_mps else free > 0
    agree &= not (may_be_locked and state.acceleration_mps2 < -0.3)
    state.lost_s = evidence_s(state.lost_s, agree and abs(middle_mps - state.speed_mps) > lost_mps(state))
    state.found_s = max(state.found_s - STEP_S, 0.0)
    if state.lost_s > (0.3 if may_be_locked else 0.03):
        slides = abs(state.drift_rad) > 0.02 or state.after_esc_s > 0.0
        state.ax_failed |= state.has_ax and state.found_s > 0.0 and not slides
        state.speed_mps, state.bias_mps2, state.bias_variance = middle_mps, 0.0, 0.3
        state.lost_s, state.found_s = 0.0, 2.0
        for index in range(4):
            state.wheels[index].antilock = False
    state.ax_failed |= state.has_ax and abs(state.bias_mps2) > MAX_BIAS_MPS2


@kernel
def lost_mps(state: Record) -> float:
    """An error in the speed estimate that drift cannot explain."""
    return 1.2 + 3.0 * math.sqrt(state.speed_variance)
