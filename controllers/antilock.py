"""ABS: each wheel gets the pressure that is asked of it, up to what holds its tire at the slip target."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .distribution import even_sliding_mps, hold_heading, limit_yaw_moment, relief_per_radps, understeer_radps
from .hydraulics import assume_pressure
from .peak_search import search_peak
from .state import (
    ABS_STARTS_ABOVE_MPS,
    DOUBTED_MPS,
    DRAINED_S,
    MAX_BAR,
    RL,
    RR,
    STEP_S,
    TIGHT_TURN_RAD,
    TURNS_MPS,
)

END_BELOW_MPS, FULL_LEAD_MPS = 1.4, 7.1
REAR_SLIP_HALVED_AT_RAD = 0.067  # of drift, when the rear needs its side force
ROAD_MEMORY_S, USUAL_MEMORY_S, WARY_S = 0.06, 0.13, 9.0
SKID_RATIO, SKID_MARGIN_MPS, WARY_BELOW_MPS = 1.4, 0.15, 8.2
SKID_MPS2 = 8.0  # by which the rim slows faster than the car
FIRST_SKID_S = 0.14  # that one comes from the pedal
GRIP_HASTE, USUAL_UNDERUSE = 50.0, 0.1
FALLING_HASTE = 0.43  # a skid takes grip away only while it lasts
ENTRY_S, ENTRY_HASTE = 0.47, 18.0  # ABS starts ahead of the skid, so its first pressure may be too low
RESUME_S, RESUME_SHARE = 0.03, 0.9  # after a release, straight back to nearly the pressure before it
SLACK_PER_S, SLACK_UNDONE_S, MOST_SLACK_MPS = 30.0, 0.05, 3.0
IGNORED_SLACK_MPS = 0.1  # the start of any skid gives so much
SLOW_MPS, TRIAL_MPS2 = 8.0, 1.0
DAMPING = 0.4  # share of the rim's deceleration that is answered beyond what the observer sees
DRY_MPS2 = 9.0
DIVES_MPS2, ICY_MU = 15.0, 0.17
# When the bus does not carry the pedal: the pressure assumed at the first skid, and the one that ends ABS.
BLIND_GUESS_BAR, BLIND_END_BAR = 45.0, 175.0


@kernel
def limit_slip(parameters: Record, state: Record) -> None:
    front_mps = _best_sliding_mps(parameters, state)
    drift_rad = 0.0 if state.reversing else abs(state.drift_rad)
    rear_mps = front_mps * parameters.rear_slip_ratio / (1.0 + drift_rad / REAR_SLIP_HALVED_AT_RAD)
    even_mps = even_sliding_mps(parameters, state)
    # At a crawl a lock does less harm than brakes that fade, so there it takes a speed that is sure.
    unsure = state.fades or state.lamp or abs(state.steer_rad) > TIGHT_TURN_RAD
    slowest_mps = ABS_STARTS_ABOVE_MPS if unsure else END_BELOW_MPS
    state.abs_s = state.abs_s + STEP_S if state.abs_active else 0.0
    state.wariness *= state.abs_active * (1.0 - STEP_S / WARY_S)
    state.abs_active = False
    short_radps = understeer_radps(state)
    slowness = 1.0 / (1.0 + (state.speed_mps / WARY_BELOW_MPS) ** 4)
    # Teeth come seldom at low speed, and that delay calls for a gentler loop.
    speed_mps = max(state.speed_mps, END_BELOW_MPS)
    gain_per_s = parameters.slip_gain_per_s * speed_mps / (speed_mps + parameters.gain_halved_at_mps)
    for index in range(4):
        wheel = state.wheels[index]
        target_mps = front_mps * wheel.slip_ratio if index < RL else rear_mps
        if short_radps:
            target_mps /= 1.0 + short_radps * relief_per_radps(index, state)
        target_mps += _slack_mps(wheel, target_mps, state)
        target_mps = target_mps if index < RL else min(target_mps, even_mps)
        target_mps *= 1.0 - parameters.wariness * slowness * _wariness(wheel, target_mps, state)
        limit_bar = _limit_bar(wheel, target_mps, gain_per_s, parameters, state)
        if wheel.since_probe_s < RESUME_S:
            limit_bar = max(limit_bar, RESUME_SHARE * wheel.road_bar)

        _switch(wheel, limit_bar, parameters, state)
        # The front is well short of its peak, or may be if the speed estimate is too high.
        distributing = index >= RL and even_mps < 1.25 * rear_mps + DOUBTED_MPS
        wheel.antilock |= distributing and wheel.sliding_mps > even_mps and limit_bar < wheel.demand_bar
        # With a sensor gone the front follows the driver. The rear must still not lock first.
        trusted = not (wheel.failed or (state.failed_wheels > 0 and index < RL))
        wheel.antilock &= trusted and state.speed_mps > slowest_mps
        wheel.antilock &= wheel.speed_mps > -TURNS_MPS  # no brake turns a wheel backwards
        wheel.command_bar = wheel.demand_bar
        if wheel.antilock:
            wheel.command_bar = min(limit_bar, wheel.demand_bar if state.has_pedal else MAX_BAR)
            state.abs_active |= not distributing and (state.master_bar > 0.0 or not state.has_pedal)
        if wheel.since_probe_s > 5 * RESUME_S:
            gain = STEP_S / ROAD_MEMORY_S if wheel.antilock else 1.0
            wheel.road_bar += gain * (wheel.hold_bar - wheel.road_bar)

    limit_yaw_moment(parameters, state)
    hold_heading(state)
    for index in (RL, RR):
        if state.wheels[index].failed:
            state.wheels[index].command_bar = state.wheels[index ^ 1].command_bar
    if state.probe:
        state.wheels[state.probe].command_bar = 0.0


@kernel
def _best_sliding_mps(parameters: Record, state: Record) -> float:
    mu = min(state.mu, 1.0)
    slip = parameters.slip_low_mu + mu * (parameters.slip_high_mu - parameters.slip_low_mu)
    peak_mps = slip * search_peak(state) * max(state.speed_mps, END_BELOW_MPS)
    # At low speed a small error in the speed estimate would put the wheel past the peak.
    return max(peak_mps - parameters.slip_margin * mu * math.sqrt(state.speed_variance), 0.5 * peak_mps)


@kernel
def _slack_mps(wheel: Record, target_mps: float, state: Record) -> float:
    """A wheel that slips too much answers a release by speeding up.

    One that just keeps pace only seems to slip, whichever estimate is wrong, so its target yields.
    """
    if not wheel.antilock:
        wheel.slack_mps = 0.0
    elif wheel.rim_mps2 < -DIVES_MPS2 or wheel.speed_mps < TURNS_MPS:
        wheel.slack_mps *= 1.0 - STEP_S / SLACK_UNDONE_S
    else:
        growth_mps2 = -wheel.slack_mps
        answers = state.mu > ICY_MU or wheel.released_s > DRAINED_S  # a low pressure falls slowly
        if answers and wheel.steady_s > 0.08 and abs(state.drift_rad) < 0.1:
            excess_mps = wheel.sliding_mps - wheel.slack_mps - 1.3 * target_mps - 0.05
            growth_mps2 += SLACK_PER_S * max(excess_mps, 0.0)
            if state.speed_mps < SLOW_MPS and (state.lamp or wheel.slack_mps > DOUBTED_MPS):
                growth_mps2 += wheel.slack_mps + TRIAL_MPS2  # until the wheel shows where its limit is
        most_mps = min(max(wheel.sliding_mps, 0.0), MOST_SLACK_MPS)
        wheel.slack_mps = min(wheel.slack_mps + STEP_S * growth_mps2, most_mps)
    return max(wheel.slack_mps - IGNORED_SLACK_MPS, 0.0)


@kernel
def _wariness(wheel: Record, target_mps: float, state: Record) -> float:
    """A skid shows a road that varies. The slower the car, the sooner the next one would lock a wheel."""
    skids = wheel.sliding_mps > SKID_RATIO * target_mps + SKID_MARGIN_MPS and state.abs_s > FIRST_SKID_S
    if skids and wheel.antilock and wheel.rim_mps2 < state.acceleration_mps2 - SKID_MPS2:
        state.wariness, state.skid_mu = 1.0, min(state.mu, 1.0)
    mu = min(state.mu, state.skid_mu)  # a skid on snow says nothing about the dry road after it
    return mu * state.wariness


@kernel
def _limit_bar(
    wheel: Record, target_mps: float, gain_per_s: float, parameters: Record, state: Record
) -> float:
    """The pressure that the wheel has lately taken, plus what closes the foreseen error in sliding speed."""
    per_target = 1.0 / target_mps
    # Far below its peak a tire is a stiff spring, and far beyond it loses grip. Both need bigger steps.
    wheel.overshoot = min(max(wheel.foreseen_mps * per_target - 1.0, 0.0), 5.0)
    wheel.reserve = min(max(1.0 - wheel.sliding_mps * per_target, 0.0), 1.0)
    regulated = wheel.antilock and wheel.since_probe_s > 5 * RESUME_S
    wheel.underuse += STEP_S / parameters.climb_lag_s * (regulated * wheel.reserve**2 - wheel.underuse)
    spare = max(min(wheel.underuse, wheel.reserve) - USUAL_UNDERUSE, 0.0)
    spare *= max(1.0 - state.braking_mps2 / DRY_MPS2, 0.0)  # no road is much better than a dry one

    # Bumps, patches and wound-up shafts pass, so the holding pressure is followed only in part at once.
    if not wheel.antilock:
        wheel.usual_bar = wheel.hold_bar
    elif regulated:
        haste = 1.0 + GRIP_HASTE * spare
        if wheel.hold_bar < wheel.usual_bar:
            haste *= FALLING_HASTE
        elif state.abs_s < ENTRY_S:
            haste += ENTRY_HASTE * wheel.reserve
        wheel.usual_bar += STEP_S / USUAL_MEMORY_S * haste * (wheel.hold_bar - wheel.usual_bar)
    change_bar = (1.0 - parameters.recall) * (wheel.hold_bar - wheel.usual_bar)
    change_bar -= parameters.drop * wheel.overshoot * max(wheel.usual_bar + change_bar, 0.0)

    closing_mps2 = gain_per_s * (target_mps - wheel.foreseen_mps)
    closing_mps2 += DAMPING * min(wheel.rim_mps2 - state.acceleration_mps2, 0.0)
    change_bar += closing_mps2 / wheel.mps2_per_bar
    if wheel.drive_share:  # on ice a tire hardly damps the half-shafts, and a bold answer would ring them
        change_bar *= 1.0 - (1.0 - parameters.low_mu_boldness) * max(1.0 - 2.0 * state.mu, 0.0)
    return wheel.usual_bar + change_bar + parameters.climb * spare * max(wheel.hold_bar, 0.0)


@kernel
def _switch(wheel: Record, limit_bar: float, parameters: Record, state: Record) -> None:
    """ABS takes a wheel that is about to pass the tire's peak, and returns it once it could take more."""
    most_bar = wheel.demand_bar if state.has_pedal else BLIND_END_BAR
    # At low speed a false start costs more than a late one.
    lead_s = parameters.entry_lead_s * min(state.speed_mps / FULL_LEAD_MPS, 1.0) ** 2
    soon_mps = wheel.sliding_mps + lead_s * (state.acceleration_mps2 - wheel.rim_mps2)
    if most_bar <= 0.0:
        wheel.antilock = False
    elif soon_mps > parameters.entry_slip * state.speed_mps + parameters.entry_margin_mps:
        if not wheel.antilock and state.speed_mps > ABS_STARTS_ABOVE_MPS:
            wheel.antilock = True
            if not state.has_pedal:
                assume_pressure(wheel, BLIND_GUESS_BAR)
    elif min(limit_bar, wheel.road_bar + 3.0) > most_bar:
        wheel.antilock = False
