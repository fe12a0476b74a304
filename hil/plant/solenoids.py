"""Valves that are either on or off. Times are in steps."""

from hil.jit import Lanes, Struct, any_lane, clamp, kernel, maximum, minimum, splat, where


class Solenoids(Struct):
    steps_per_ms: float
    shortest: float

    stamp: Lanes  # of the command in use
    phase: Lanes  # within its period
    flux: Lanes  # the armature pulls in when it has risen to `shortest`, and drops out at 0
    pulled_in: Lanes


def build_solenoids(shortest_pulse_s: float, step_s: float) -> Solenoids:
    # Rounding must not decide about a pulse of exactly the shortest length.
    return Solenoids(steps_per_ms=0.001 / step_s, shortest=shortest_pulse_s / step_s * (1 - 1e-6))


@kernel
def switched(coil: Solenoids, duty: Lanes, stamp: Lanes, period_ms: Lanes) -> Lanes:
    """The share of this step for which the armature is pulled in.

    A period begins with each command, or when the last is over, and the coil is on for the first part of it.
    Both edges come `shortest` late, so a shorter pulse or gap moves nothing. A longer one keeps its length.
    """
    if not any_lane(duty + coil.flux > 0.0):
        coil.phase = splat(0.0)
        return duty
    period = period_ms * coil.steps_per_ms
    phase = where((stamp == coil.stamp) & (coil.phase + 0.5 < period), coil.phase, 0.0)
    coil.stamp, coil.phase = stamp, phase + 1.0
    on = clamp(duty * period - phase, 0.0, 1.0)

    peak = coil.flux + on
    while_on = maximum(coil.pulled_in * on, peak - coil.shortest)
    pulled_in = where(peak >= coil.shortest, 1.0, coil.pulled_in)
    peak = minimum(peak, coil.shortest)
    fall = minimum(peak, 1.0 - on)
    coil.flux = peak - fall
    coil.pulled_in = where(peak > fall, pulled_in, 0.0)
    return while_on + pulled_in * fall
