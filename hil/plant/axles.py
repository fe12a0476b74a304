"""Values that both wheels of an axle share."""

from hil.jit import Lanes, lanes


def by_axle(front: float, rear: float) -> Lanes:
    return lanes(front, front, rear, rear)
