"""A caliper that is soft at low pressure, and pads that let go late.

Its fluid is counted in bar: the pressure that it would give in a caliper that is stiff throughout.
"""

from hil.jit import Lanes, Struct, clamp, kernel, maximum, minimum
from hil.plant.brake_parameters import BrakeParameters


class Calipers(Struct):
    knee_bar: float
    softness: float  # further fluid for each bar below the knee
    soft_gain: float
    hysteresis: float
    pad_bar: Lanes  # the pressure that the pads feel


def build_calipers(car: BrakeParameters) -> Calipers:
    return Calipers(
        knee_bar=car.caliper_soft_below_bar,
        softness=car.caliper_soft_ratio - 1,
        soft_gain=1 / car.caliper_soft_ratio,
        hysteresis=car.pad_hysteresis_ratio,
    )


@kernel
def fluid_at(calipers: Calipers, bar: Lanes) -> Lanes:
    return bar + calipers.softness * minimum(bar, calipers.knee_bar)


@kernel
def after_inflow(calipers: Calipers, bar: Lanes, inflow: Lanes) -> Lanes:
    """The pressure once that much fluid has been added."""
    fluid = maximum(fluid_at(calipers, bar) + inflow, 0.0)
    return maximum(fluid * calipers.soft_gain, fluid - calipers.softness * calipers.knee_bar)


@kernel
def press_pads(calipers: Calipers, bar: Lanes) -> Lanes:
    """They follow a rising pressure at once. Friction holds them until it has fallen by a share."""
    calipers.pad_bar = clamp(calipers.pad_bar, bar, bar + calipers.hysteresis * bar)
    return calipers.pad_bar
