"""ABS and brake-force distribution: each wheel gets what is asked of it, up to what its tire can take."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .hydraulics import assume_pressure
from .peak_search import search_peak
from .state import FL, FR, MAX_BAR, RL, STEP_S

START_ABOVE_MPS, END_BELOW_MPS = 2.0, 0.8

EBD_MARGIN_MPS = 0.1
FULL_TURN_MPS2 = 4.0
WARY_S = 1.5
BLIND_GUESS_BAR = 45.0  # at the first skid, when the bus does not carry the pedal
EBD_YIELDS_AT_BAR = 100.0  # its margin has doubled by this pedal pressure
ROAD_MEMORY_S, BEST_MEMORY_S = 0.06, 0.3
RESUME_S, RESUME_SHARE = 0.03, 0.9  # after a probe, straight back to nearly the pressure before it
TURN_BAR_PER_MPS2 = 10.0  # the outer wheel carries more load, and braking it steadies the car
REAR_SPLIT_SHARE = 0.25  # nearly select-low, so that the rear keeps its side force


@kernel
def limit_slip(parameters: Record, state: Record) -> None:
    mu, speed_mps = min(state.mu, 1.0), max(state.speed_mps, END_BELOW_MPS)

    # Teeth come seldom at low speed, and the delay calls for a gentler loop.
    state.slip_gain_per_s = (
        parameters.slip_gain_per_s * speed_mps / (speed_mps + parameters.gain_halved_at_mps)
    )
    peak_mps = speed_mps * (parameters.slip_low_mu + mu * (parameters.slip_high_mu - parameters.slip_low_mu))
    peak_mps *= search_peak(state)
    # At low speed a small error in the speed estimate would put the wheel past the peak.
    margin_mps = parameters.slip_margin * mu * math.sqrt(state.speed_variance)
    front_mps = max(peak_mps - margin_mps, 0.5 * peak_mps)
    rear_mps = front_mps * parameters.rear_slip_ratio / (1.0 + 15.0 * abs(state.drift_rad))
    even_mps = _even_sliding_mps(parameters, state)
    state.abs_active = False
    for index in range(4):
        wheel = state.wheels[index]
        distributing = index >= RL and even_mps < rear_mps
        target_mps = even_mps if distributing else front_mps * wheel.slip_ratio if index < RL else rear_mps
        limit_bar = _limit_bar(wheel, target_mps, parameters, state)
        probed = index >= RL and index == state.last_probe and not state.probe
        if probed and state.probe_s < RESUME_S:
            limit_bar = max(limit_bar, RESUME_SHARE * wheel.road_bar)
        _switch(wheel, limit_bar, parameters, state)
        wheel.antilock |= distributing and wheel.sliding_mps > even_mps and limit_bar < wheel.demand_bar
        wheel.antilock &= speed_mps > END_BELOW_MPS and not (
            wheel.failed or (state.failed_wheels > 0 and index < RL)
        )
        wheel.command_bar = wheel.demand_bar
        if wheel.antilock:
            wheel.command_bar = min(limit_bar, wheel.demand_bar if state.has_pedal else MAX_BAR)
            state.abs_active |= not distributing and (state.master_bar > 0.0 or not state.has_pedal)
        if index < RL or not (index == state.probe or (probed and state.probe_s < 5 * RESUME_S)):
            memory_s = ROAD_MEMORY_S if wheel.antilock else STEP_S
            wheel.road_bar += STEP_S / memory_s * (wheel.hold_bar - wheel.road_bar)
    if state.abs_active:
        _limit_yaw_moment(parameters, state)
    else:
        state.wheels[FL].split_bar = state.wheels[FR].split_bar = 0.0
    if state.probe:
        state.wheels[state.probe].command_bar = 0.0


@kernel
def _even_sliding_mps(parameters: Record, state: Record) -> float:
    """Brake-force distribution: until ABS acts in front, the rear may slip only a little more than the front."""
    left, right = state.wheels[FL], state.wheels[FR]
    if left.antilock or right.antilock or not state.master_bar or state.speed_mps < START_ABOVE_MPS:
        return math.inf
    slip = parameters.ebd_slip * (1.0 + (state.master_bar / EBD_YIELDS_AT_BAR) ** 2)
    # Straight ahead, a front brake that has failed must not hold the rear back. In a turn, side force comes first.
    turning = min(abs(state.ay_mps2) / FULL_TURN_MPS2, 1.0)
    front_mps = max(left.sliding_mps, right.sliding_mps) - turning * abs(left.sliding_mps - right.sliding_mps)
    return max(front_mps, 0.0) + (1.0 - 0.7 * turning) * slip * state.speed_mps + EBD_MARGIN_MPS


@kernel
def _limit_bar(wheel: Record, target_mps: float, parameters: Record, state: Record) -> float:
    """Far below its peak a tire is a stiff spring, and far beyond it loses grip. Both need bigger steps."""
    # After a skid it aims lower for a while, or the climb back would end in the next one.
    skids = wheel.sliding_mps > 2.0 * target_mps + 0.3
    wheel.wariness = 1.0 if skids else wheel.antilock * wheel.wariness * (1.0 - STEP_S / WARY_S)
    target_mps *= 1.0 - parameters.wariness * min(state.mu, 1.0) * wheel.wariness
    wheel.reserve = min(max(1.0 - wheel.sliding_mps / target_mps, 0.0), 1.0)
    wheel.underuse += STEP_S / parameters.climb_lag_s * (wheel.antilock * wheel.reserve**2 - wheel.underuse)
    excess = min(max(wheel.foreseen_mps / target_mps - 1.0, 0.0), 3.0)
    boldness = parameters.low_mu_boldness + min(state.mu, 1.0) * (1.0 - parameters.low_mu_boldness)
    share = boldness * parameters.climb * min(wheel.underuse, wheel.reserve) - parameters.drop * excess
    wheel.best_bar += STEP_S / BEST_MEMORY_S * (1.0 - wheel.reserve) * (wheel.road_bar - wheel.best_bar)
    wheel.best_bar = max(wheel.best_bar, wheel.road_bar) * wheel.antilock
    recalled_bar = (
        boldness
        * parameters.recall
        * wheel.reserve
        * max(RESUME_SHARE * wheel.best_bar - wheel.hold_bar, 0.0)
    )
    error_bar = state.slip_gain_per_s * (target_mps - wheel.foreseen_mps) / wheel.mps2_per_bar
    return wheel.hold_bar + error_bar + recalled_bar + share * max(wheel.hold_bar, 0.0)


@kernel
def _switch(wheel: Record, limit_bar: float, parameters: Record, state: Record) -> None:
    """ABS takes a wheel that is about to pass the tire's peak, and returns it once it could take more."""
    most_bar = wheel.demand_bar if state.has_pedal else 0.7 * MAX_BAR
    soon_mps = wheel.sliding_mps + parameters.entry_lead_s * (state.acceleration_mps2 - wheel.rim_mps2)
    if most_bar <= 0.0:
        wheel.antilock = False
    elif soon_mps > parameters.entry_slip * state.speed_mps + parameters.entry_margin_mps:
        if not wheel.antilock and state.speed_mps > START_ABOVE_MPS:
            wheel.antilock = True
            if not state.has_pedal:
                assume_pressure(wheel, BLIND_GUESS_BAR)
    elif min(limit_bar, wheel.road_bar + 3.0) > most_bar:
        wheel.antilock = False


@kernel
def _limit_yaw_moment(parameters: Record, state: Record) -> None:
    """On split friction the grippy side gains pressure slowly enough for the driver to steer against it."""
    for side in range(2):
        towards = 1.0 - 2.0 * side  # the sign of the yaw that braking this side causes
        front = state.wheels[side]
        allowed_bar = parameters.split_step_bar + front.split_bar
        allowed_bar -= parameters.split_yaw_bar_per_radps * max(towards * state.yaw_error_radps, 0.0)
        outer_bar = TURN_BAR_PER_MPS2 * max(-towards * state.ay_mps2 - 1.0, 0.0)
        for index in (side, side + RL):
            wheel, other = state.wheels[index], state.wheels[index ^ 1]
            share = 1.0 if index < RL else REAR_SPLIT_SHARE
            most_bar = other.road_bar + share * allowed_bar + outer_bar
            if other.antilock and most_bar < wheel.command_bar:
                wheel.command_bar = most_bar
                wheel.split_bar += STEP_S * parameters.split_rise_bar_per_s * (index < RL)
