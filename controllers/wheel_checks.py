"""Whether the wheel speeds can be true, and whether the speed estimate still fits them."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .monitor import JUDGED_ABOVE_MPS, evidence_s
from .speed_filter import restart_filter
from .state import (
    COASTING_NM,
    DOUBTED_MPS,
    DRAINED_S,
    RELEASED_BAR,
    STANDING_MPS,
    STEP_S,
    TIGHT_TURN_RAD,
    TOOTH_M,
    TURNS_MPS,
)

MAX_JUMPS, JUMPS_FORGOTTEN_PER_S = 3.5, 1.0
MAX_SPIKE_MPS, MAX_SPIKE_SHARE = 0.7, 0.02
TOOTH_STEP_M2PS2 = 500.0 * TOOTH_M  # a rim's greatest acceleration, over one tooth
DIVE_MPS_PER_BAR = 0.03
MAX_FROZEN_MPS = 0.5
MAX_ASTRAY_S, MAX_REVERSED_S, LONGEST_STALL_S = 0.15, 0.3, 0.8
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
    if middle_mps < 0.0 and state.jolt_mps2 > 0.4:  # a worse road leaves it to its brake
        possible_mps += DIVE_MPS_PER_BAR * wheel.pressure_bar
    # A wheel that the drive spins up from rest reads zero until its second tooth has passed.
    starts = (
        abs(wheel.read_mps - middle_mps) < STANDING_MPS and wheel.drive_share * state.drive_nm > COASTING_NM
    )
    wheel.failed |= spike_mps > possible_mps + (4.0 if starts else 1.0) * TOOTH_STEP_M2PS2 / faster_mps
    wheel.older_step_mps, wheel.step_mps, wheel.step_s = middle_mps, step_mps, wheel.unread_s
    wheel.read_mps, wheel.unread_s = speed_mps, 0.0


@kernel
def is_credible(wheel: Record, speed_mps: float, state: Record) -> bool:
    """Whether a new reading may be used. A wheel that neither slips nor carries torque cannot jump."""
    if speed_mps != wheel.speed_mps or abs(speed_mps) < TURNS_MPS or races(wheel, state):
        wheel.frozen_mps = wheel.frozen_m = 0.0
    else:
        wheel.frozen_mps += wheel.unseen_s * state.acceleration_mps2
        wheel.frozen_m += wheel.unseen_s * abs(speed_mps)
    pressure_bar = wheel.pressure_bar if state.has_pedal else 100.0
    drive_nm = wheel.drive_share * (abs(state.drive_nm) if state.has_torque else 2000.0)
    possible_mps2 = 120.0 + 15.0 * pressure_bar + drive_nm + 800.0 * abs(wheel.sliding_mps)
    if wheel.drive_share and state.jolt_mps2 > 1.0:  # a clutch has closed, and the body feels it too
        possible_mps2 += 1000.0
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
        astray = judged and _is_astray(index, state)
        wheel.astray_s = evidence_s(wheel.astray_s, (astray and not state.lost_s) or _is_dead(index, state))
        wheel.reversed_s = evidence_s(wheel.reversed_s, _is_reversed(index, state))
        frozen = abs(wheel.frozen_mps) > MAX_FROZEN_MPS and wheel.frozen_m > 4 * TOOTH_M
        wheel.failed |= wheel.jumps > MAX_JUMPS or frozen or wheel.reversed_s > MAX_REVERSED_S
        # Valves leave a little pressure, from which a wheel on ice recovers slowly.
        wheel.failed |= wheel.astray_s > MAX_ASTRAY_S * (3.0 if state.pump_s and wheel.antilock else 1.0)


@kernel
def _is_astray(index: int, state: Record) -> bool:
    wheel, other = state.wheels[index], state.wheels[index ^ 1]
    apart_mps = min(abs(wheel.sliding_mps), abs(wheel.sliding_mps - other.sliding_mps))
    if apart_mps <= 0.8 + 0.08 * state.speed_mps:
        return False
    if wheel.sliding_mps > 0.0:
        unexplained = state.has_pedal and wheel.released_s > DRAINED_S and wheel.trend_mps2 < RECOVERING_MPS2
        unexplained &= not _is_dragged(wheel, state)
    else:
        coasts = state.has_torque and state.drive_nm < COASTING_NM and not (state.spun or races(wheel, state))
        unexplained = (coasts or not wheel.drive_share) and wheel.trend_mps2 > -RECOVERING_MPS2
        unexplained &= not other.antilock  # or the estimate may be too low
    return unexplained and (not state.after_esc_s or wheel.speed_mps < 0.1 * state.speed_mps)


@kernel
def _is_dragged(wheel: Record, state: Record) -> bool:
    """By the engine, which may even stop it, but does not hold it quite still for long."""
    stands = abs(wheel.read_mps) < STANDING_MPS and wheel.released_s > LONGEST_STALL_S
    return wheel.drive_share > 0.0 and state.dragged and not stands


@kernel
def _is_dead(index: int, state: Record) -> bool:
    """Nothing holds it, and yet it stands while the other three turn, or one that no drive can spin."""
    wheel, turning = state.wheels[index], 0
    if abs(wheel.read_mps) > STANDING_MPS or wheel.pressure_bar > 1.0 or not state.has_pedal:
        return False
    if wheel.released_s < DRAINED_S or _is_dragged(wheel, state):
        return False
    for each in range(4):
        other = state.wheels[each]
        is_held = wheel.drive_share * state.drive_nm * math.copysign(1.0, other.read_mps) < -COASTING_NM / 2
        if abs(other.read_mps) > 0.8 + 2.0 * abs(state.yaw_rate_radps) and not is_held:
            turning += 3 if other.steady_s > 0.2 and (state.coasts or not other.drive_share) else 1
    return turning >= 3


@kernel
def _is_reversed(index: int, state: Record) -> bool:
    """It turns against the other three, and no drive has spun it that way, or it mirrors its neighbour."""
    wheel, beside_mps = state.wheels[index], state.wheels[index ^ 1].read_mps
    if wheel.drive_share * state.drive_nm * wheel.read_mps > 0.0 or abs(wheel.sliding_mps) < 0.5:
        wheel.spun_nm = wheel.drive_share * state.drive_nm
    if wheel.read_mps * beside_mps >= 0.0:
        return False
    sense = math.copysign(1.0, beside_mps)
    others_mps = min(sense * state.wheels[index ^ 2].read_mps, sense * state.wheels[index ^ 3].read_mps)
    against = min(others_mps, abs(beside_mps), abs(wheel.read_mps)) > 1.0 + 2.0 * abs(state.yaw_rate_radps)
    mirrors = others_mps > 3.0 and abs(wheel.read_mps + beside_mps) < 0.3 * abs(beside_mps)
    is_spun = sense * wheel.spun_nm < 0.0 or (wheel.drive_share > 0.0 and not state.has_torque)
    return against and (mirrors or not is_spun)


@kernel
def check_speed(state: Record, middle_mps: float) -> None:
    """Four wheels that agree, one of them free, outvote the estimate. If that repeats, `ax` is to blame."""
    may_be_locked = middle_mps < 0.5 * state.speed_mps
    agree = doubted = False
    if abs(middle_mps - state.speed_mps) > 0.15:
        agree, doubted = _vote(state, middle_mps, may_be_locked)
    state.lost_s = evidence_s(state.lost_s, agree and abs(middle_mps - state.speed_mps) > lost_mps(state))
    state.found_s = max(state.found_s - STEP_S, 0.0)
    slides = abs(state.drift_rad) > 0.02 or state.after_esc_s > 0.0 or abs(state.ay_mps2) > 4.0
    slides |= abs(state.steer_rad) > TIGHT_TURN_RAD
    if doubted or state.lost_s > (0.3 if may_be_locked else 0.03):
        state.ax_failed |= state.has_ax and state.found_s > 0.0 and not (slides or doubted)
        restart_filter(state, middle_mps)
        state.lost_s, state.found_s = 0.0, 2.0
        for index in range(4):
            state.wheels[index].antilock = False
    if state.has_ax and abs(state.bias_mps2) > MAX_BIAS_MPS2:
        state.ax_failed |= not slides
        state.bias_mps2 = 0.0


@kernel
def _vote(state: Record, middle_mps: float, may_be_locked: bool) -> tuple[bool, bool]:
    """Whether all four agree, and whether three ignore their release or turn the other way."""
    agree, free, unmoved = True, 0, 0
    for index in range(4):
        wheel = state.wheels[index]
        pulls = state.drive_nm > 0.0 and middle_mps < state.speed_mps and wheel.pressure_bar < RELEASED_BAR
        free += (wheel.free or pulls) and wheel.command_bar <= 0.0 and wheel.released_s > DRAINED_S
        is_near = abs(wheel.vehicle_mps - middle_mps) < 0.15 + 0.02 * abs(middle_mps)
        backwards = wheel.speed_mps < -TURNS_MPS and state.speed_mps > 1.0 and abs(wheel.rim_mps2) < 3.0
        unmoved += is_near and (backwards or (wheel.slack_mps > DOUBTED_MPS and wheel.steady_s > 0.1))
        agree &= is_near
        agree &= abs(wheel.trend_mps2) < 8.0
    agree &= free == 4 if may_be_locked or middle_mps > state.speed_mps else free > 0
    agree &= not (may_be_locked and state.acceleration_mps2 < -0.3)
    return agree, unmoved >= 3


@kernel
def lost_mps(state: Record) -> float:
    """An error in the speed estimate that drift cannot explain."""
    return 1.2 + 3.0 * math.sqrt(state.speed_variance)
