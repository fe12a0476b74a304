"""A tire as users describe it, and the compiled form of four of them."""

from pydantic import Field

from hil.jit import lanes
from hil.settings import Settings
from hil.tire.forces import Tires


class Tire(Settings):
    """The defaults are an illustrative passenger tire, in N and rad."""

    b0: float = 1.65
    b1: float = -1e-7
    b2: float = 1.05
    b3: float = 0.0
    b4: float = 28.0
    b8: float = 0.3
    a0: float = 1.3
    a1: float = -1e-7
    a2: float = 0.95
    a3: float = 60000.0
    a4: float = 5000.0
    a8: float = -0.1
    relaxation_x_m: float = Field(0.2, ge=0.02, le=3)
    relaxation_y_m: float = Field(0.5, ge=0.02, le=3)


def build_tires(front: Tire, rear: Tire, rolling_resistance: float) -> Tires:
    fields = {name: lanes(value, value, getattr(rear, name), getattr(rear, name)) for name, value in front}
    return Tires(inverse_a4=1 / fields.pop("a4"), rolling_resistance=rolling_resistance, **fields)
