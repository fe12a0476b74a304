"""The master cylinder under the driver's foot, which gives way to the fluid only with some damping."""

from hil.jit import Struct, kernel
from hil.plant.brake_parameters import BrakeParameters

RINGING_SHARE = 0.25  # the cylinder's own lag, to the damping's


class Pedal(Struct):
    gain: float
    bar_per_cm3: float  # of the fluid that leaves in one step
    m_per_cm3: float

    bar: float
    outflow_cm3: float  # in the last step
    drawn_cm3: float  # since the pedal was last up


def build_pedal(car: BrakeParameters, step_s: float) -> Pedal:
    cm3_per_bar = 2 * (car.caliper_front_cm3_per_100bar + car.caliper_rear_cm3_per_100bar) / 100
    at_100bar_cm3 = cm3_per_bar * (100 + car.soft_bar)
    # With this gain, the new pressure lies between the old one, the foot's and the calipers'.
    rate_per_s = RINGING_SHARE / step_s + max(car.flows_sqrt_bar_per_s("inlet"))
    return Pedal(
        gain=1 / (1 + car.pedal_damping_s * rate_per_s),
        bar_per_cm3=car.pedal_damping_s / step_s / cm3_per_bar,
        m_per_cm3=car.pedal_travel_at_100bar_m / at_100bar_cm3,
    )


@kernel
def push(pedal: Pedal, foot_bar: float) -> float:
    """The cylinder's pressure. While the pedal is up, the cylinder is open to the reservoir."""
    if foot_bar > 0.0:
        wanted_bar = foot_bar - pedal.bar_per_cm3 * pedal.outflow_cm3
        pedal.bar = max(pedal.bar + pedal.gain * (wanted_bar - pedal.bar), 0.0)
    else:
        pedal.bar = 0.0
    return pedal.bar


@kernel
def draw(pedal: Pedal, outflow_cm3: float, foot_bar: float) -> float:
    """The pedal's travel once that much more fluid has left the cylinder."""
    pedal.outflow_cm3 = outflow_cm3
    pedal.drawn_cm3 = max(pedal.drawn_cm3 + outflow_cm3, 0.0) if foot_bar > 0.0 else 0.0
    return pedal.drawn_cm3 * pedal.m_per_cm3
