"""Finds the slip at which this tire grips best on this road, by trying a little more or less of it."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .state import FL, FR, VEER_BAND_RAD

TRIAL_STEPS, SETTLING_STEPS = 50, 25
FACTOR = 1.2
LOWEST, HIGHEST = -1, 5  # powers of that factor
WORTHWHILE = 0.025  # relative gain in deceleration over relative gain in slip
CAUTION = 2.0  # on a road whose grip varies, a gain may be luck


@kernel
def search_peak(state: Record) -> float:
    """The factor on the calibrated slip target."""
    search, left, right = state.search, state.wheels[FL], state.wheels[FR]
    slowest_mps = 7.0 + 9.0 * state.mu  # below it, a wheel past the peak cannot be held there
    undisturbed = left.antilock and right.antilock and not state.probe and abs(state.drift_rad) < 0.02
    undisturbed &= abs(state.veer_rad) < VEER_BAND_RAD
    if not (undisturbed and state.has_ax and state.speed_mps > slowest_mps):
        search.level = (
            max(search.level - (search.last_slip > 0.0 and not state.probe), 0.0) * state.abs_active
        )
        search.steps, search.slip, search.deceleration, search.last_slip = 0, 0.0, 0.0, 0.0
    else:
        search.steps += 1
        if search.steps == SETTLING_STEPS:
            search.settled_mps2 = state.braking_mps2
        if search.steps > SETTLING_STEPS:
            search.slip += (left.sliding_mps + right.sliding_mps) / state.speed_mps
            search.deceleration -= state.acceleration_mps2
        if search.steps == TRIAL_STEPS:
            drift = abs(state.braking_mps2 - search.settled_mps2) / max(state.braking_mps2, 0.5)
            search.noise += 0.3 * (drift - search.noise)
            _judge_trial(search)
    return math.exp(search.level * math.log(FACTOR)) if search.level else 1.0


@kernel
def _judge_trial(search: Record) -> None:
    rises = search.level <= 0.0
    if search.last_slip > 0.0 and search.last_deceleration > 0.0:
        more_slip = search.slip / search.last_slip - 1.0
        more_grip = search.deceleration / search.last_deceleration - 1.0
        if abs(more_slip) > 0.05:
            rises = more_grip / more_slip > WORTHWHILE + CAUTION * search.noise
    search.level = min(max(search.level + (1.0 if rises else -1.0), LOWEST), HIGHEST)
    search.last_slip, search.last_deceleration = search.slip, search.deceleration
    search.steps, search.slip, search.deceleration = 0, 0.0, 0.0
