"""Whether a signal can hold what its quantity does in ordinary tests."""

import math

from hil.bus.binding import Binding
from hil.errors import InputError
from hil.units import KPH

AROUND_REST = 0.01  # the share of the ordinary range that nearly every run needs
_TREAD_SPEED_MPS = (0.0, 100 * KPH)
# By field, in its unit. How far a command goes is the ECU's choice, but it must be able to be 0.
_SENT = {
    "wheel_speed_radps": (0.0, 80.0),
    "wheel_pressure_bar": (0.0, 80.0),
    "master_pressure_bar": (0.0, 80.0),
    "yaw_rate_radps": (math.radians(-30), math.radians(30)),
    "ax_mps2": (-8.0, 3.0),
    "ay_mps2": (-8.0, 8.0),
    "steering_wheel_rad": (math.radians(-90), math.radians(90)),
}
_RECEIVED = dict.fromkeys(["brake_pressure_bar", "brake_torque_nm"], (0.0, 0.0))


def shortfall(binding: Binding, share: float = 1.0) -> str | None:
    """Words for how the signal fails to hold that share of the range, if it does."""
    link, quantity = binding.link, binding.quantity
    ordinary = (_RECEIVED if binding.is_command else _SENT).get(quantity.field)
    if link.range:
        needed = list(link.range)
    elif ordinary:
        ends = _TREAD_SPEED_MPS if binding.through_radius else ordinary
        needed = [link.gain * binding.factor * end + link.offset for end in ends]
    else:
        return None
    rest = min(max(link.offset, min(needed)), max(needed))
    tried = [rest + share * (end - rest) for end in needed]
    if binding.is_magnitude:
        tried = [abs(value) for value in (*tried, rest)]
    (low, high), step = binding.physical_range, 0 if binding.signal.is_float else abs(binding.signal.scale)
    is_one_sided = min(tried) < 0 <= low or high <= 0 < max(tried)
    if not is_one_sided and low - step <= min(tried) and max(tried) <= high + step:
        return None
    need = " to ".join(dict.fromkeys(f"{end + 0.0:.4g}" for end in sorted(needed)))
    return f"holds {low:.6g} to {high:.6g} {binding.unit}, and {quantity.name} needs {need}"


def check_range(binding: Binding, share: float = 1.0) -> None:
    if words := shortfall(binding, share):
        raise InputError(
            f"{binding.name} {words}. Check its scale, offset and unit. "
            'If another signal holds its sign, add sign = "SIGNAL". '
            "If your tests need less, state that in the signal's unit, with range = [LOW, HIGH]."
        )
