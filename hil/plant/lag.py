"""Dead time and first-order lag, as the actuators and sensors share them."""

import math

from hil.jit import Lanes, Struct, Table, kernel


class _Slot(Struct):
    value: Lanes


class Delay(Struct):
    slots: Table[_Slot]
    cursor: int


def new_delay(delay_s: float, step_s: float) -> Delay:
    return Delay(slots=Table(_Slot, round(delay_s / step_s) + 1))


@kernel
def delayed(delay: Delay, value: Lanes) -> Lanes:
    delay.slots[delay.cursor].value = value
    delay.cursor = delay.cursor + 1 if delay.cursor + 1 < len(delay.slots) else 0
    return delay.slots[delay.cursor].value


def lag_gain(time_constant_s: float, step_s: float) -> float:
    """The share of the remaining error that a first-order lag closes in one step."""
    return -math.expm1(-step_s / time_constant_s) if time_constant_s else 1.0


def bandwidth_gain(bandwidth_hz: float, step_s: float) -> float:
    return lag_gain(1 / (2 * math.pi * bandwidth_hz), step_s)
