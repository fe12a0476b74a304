"""The Magic Formula, and what a road does to it."""

import math
from typing import NamedTuple

from hil.jit import Lanes, atan, kernel, maximum, minimum, sin

PEAK_PHASE_RAD = math.pi / 2
LAST_PHASE_RAD = 3.0  # short of π, where a sliding tire would start to push


class Grip(NamedTuple):
    """The road under each wheel, as changes to the tire's dry curves."""

    height: Lanes  # scales the force
    slip_scale: Lanes  # scales the slip, so the peak moves by its inverse
    tail: Lanes  # scales the fall past the peak
    plough: Lanes  # the share of the force that loose material adds in proportion to slip


@kernel
def phase(bx: Lanes, c: Lanes, e: Lanes) -> Lanes:
    """The angle in y = D·sin(C·atan(B·x − E·(B·x − atan(B·x))))."""
    return c * atan(bx - e * (bx - atan(bx)))


@kernel
def on_road(dry_phase: Lanes, sliding: Lanes, grip: Grip) -> Lanes:
    """y / D on this road, for a phase that is not negative. `sliding` runs from 0 to 1 at lock."""
    past_peak = maximum(dry_phase - PEAK_PHASE_RAD, 0.0)
    shape = sin(minimum(dry_phase + (grip.tail - 1.0) * past_peak, LAST_PHASE_RAD))
    return grip.height * ((1.0 - grip.plough) * shape + grip.plough * sliding)
