"""Which wheel shows the car's speed, and when a rear one is let roll so that it does."""

import math

from hil.ecu import Record
from hil.jit import kernel

from .state import DRAINED_S, FL, FR, RELEASED_BAR, RL, RR, STEP_S

STEADY_AFTER_S = 0.02
RECOVERS_MPS2 = 5.0
LATE_SKID, SKID_DOUBT_MPS = 0.85, 0.35
LEAST_DOUBT_MPS, MOST_DOUBT_MPS = 0.11, 0.25
BRAKING_LAG_S, RESUMED_S, FADED_SHARE = 0.1, 0.1, 0.8
PROBE_LIMIT_S, PROBE_PAUSE_S, PROBE_SEEN_S = 0.6, 0.1, 0.025
PROBE_FITS_CM3 = 1.3  # with more in its accumulator, the front wheel of that circuit could not be released
PROBE_PAYS_S, PROBE_ABOVE_MPS = 0.5, 2.5  # it is no use if the car is slower than that so soon


@kernel
def rolls(wheel: Record, probed: bool, state: Record) -> bool:
    """Whether a steady wheel shows the car's speed. An undriven axle shows it better than a driven one."""
    if not wheel.free or (wheel.drive_share > 0.45 and not state.coasts):
        # The drive can only make it faster, so if it lags with no brake, the estimate is too high.
        unbraked = wheel.antilock and wheel.command_bar <= 0.0 and wheel.pressure_bar < RELEASED_BAR
        lags = 0.5 * state.speed_mps < wheel.vehicle_mps < state.speed_mps
        return unbraked and lags and state.drive_nm > 0.0
    expected = state.speed_mps - wheel.vehicle_mps < 0.1 + 2.5 * math.sqrt(state.speed_variance)
    if wheel.drive_share > 0.45 and state.dragged and not expected:
        return False
    drained = wheel.released_s > DRAINED_S and wheel.steady_s > 5 * STEADY_AFTER_S
    released = wheel.command_bar <= 0.0 and ((probed and expected) or drained)
    return not wheel.antilock or (released and wheel.vehicle_mps > 0.5 * state.speed_mps)


@kernel
def doubt_fading(state: Record) -> None:
    """An estimate that is too high looks like slip, so the brakes fade. A probe then settles it."""
    braking_mps2 = -state.acceleration_mps2 - state.bias_mps2 * state.has_ax
    state.braking_mps2 += STEP_S / BRAKING_LAG_S * (braking_mps2 - state.braking_mps2)
    skidded = False  # so the slip was real
    for index in (FL, FR):
        wheel = state.wheels[index]
        skidded |= wheel.rim_mps2 > RECOVERS_MPS2 and wheel.sliding_mps > 0.5 + 0.08 * state.speed_mps
    if not state.abs_active or state.probe or state.probe_s < RESUMED_S or skidded:
        state.best_braking_mps2 = 0.0
    state.best_braking_mps2 = max(state.best_braking_mps2, state.braking_mps2)
    state.fades = state.best_braking_mps2 > 0.0 and state.braking_mps2 < FADED_SHARE * state.best_braking_mps2
    if state.fades:
        state.speed_variance = max(state.speed_variance, MOST_DOUBT_MPS * MOST_DOUBT_MPS)


@kernel
def schedule_probe(parameters: Record, state: Record) -> None:
    """Under ABS all four wheels slip, so the rear ones take turns to roll freely and show the true speed."""
    state.probe_s += STEP_S
    for index in range(4):
        probed = index >= RL and index == state.probe
        wheel = state.wheels[index]
        wheel.since_probe_s = 0.0 if probed else wheel.since_probe_s + STEP_S if state.started else math.inf
    if state.probe:
        wheel = state.wheels[state.probe]
        seen = wheel.free and wheel.steady_s > PROBE_SEEN_S and rolls(wheel, True, state)
        if seen or state.probe_s > PROBE_LIMIT_S or not state.abs_active:
            state.last_probe, state.probe, state.probe_s = state.probe, 0, 0.0
    elif state.abs_active and state.probe_s > PROBE_PAUSE_S:
        stops_soon = state.speed_mps + PROBE_PAYS_S * state.acceleration_mps2 < PROBE_ABOVE_MPS
        tolerated_mps = min(max(parameters.speed_doubt * state.speed_mps, LEAST_DOUBT_MPS), MOST_DOUBT_MPS)
        if state.wariness > LATE_SKID:  # a wheel has just skidded, so the estimate is not much too high
            tolerated_mps = SKID_DOUBT_MPS
        if state.fades or (state.speed_variance > tolerated_mps * tolerated_mps and not stops_soon):
            index = RR if state.last_probe == RL else RL
            index ^= state.wheels[index].failed
            has_room = state.stored_cm3[RR - index] < PROBE_FITS_CM3
            if has_room and not state.wheels[index].driven:
                state.probe, state.probe_s = index, 0.0
