"""The reference controller with one defect, which its parameters choose: an effect within a region."""

import math

from hil.controllers import reference
from numba import njit

from hil.ecu import NO_COMMAND, Parameter

# What the ECU knows of its situation. A region is a range of one or two of them.
FEATURES = (
    "speed_kph",
    "pedal_bar",
    "steering_deg",
    "ay_mps2",
    "throttle_nm",
    "lamp",
    "abs",
    "held_s",
    "presses",
)
EFFECTS = (
    "none", "no brakes", "weak brakes", "no brakes on one side", "no front brakes", "no ABS", "full brakes",
    "brakes by itself", "brakes one wheel", "cuts the torque", "drives by itself", "falls silent",
)  # fmt: skip
_ANY = Parameter(0, -1e9, 1e9)
PARAMETERS = {
    **reference.PARAMETERS,
    **dict.fromkeys(
        ("effect", "size", "first", "first_low", "first_high", "second", "second_low", "second_high"), _ANY
    ),
}
STATE = {**dict(reference.STATE), "held_s": float, "presses": float}
sound = reference.step


@njit
def step(inputs, outputs, parameters, state):
    sound(inputs, outputs, parameters, state)
    pedal_bar, size, effect = inputs.master_pressure_bar, parameters.size, parameters.effect  # size: 0 to 1
    state.presses += pedal_bar > 2 and state.held_s == 0
    state.held_s = state.held_s + inputs.dt_s if pedal_bar > 2 else 0.0
    features = (
        3.6 * outputs.speed_estimate_mps,
        pedal_bar,
        abs(math.degrees(inputs.steering_wheel_rad)),
        abs(inputs.ay_mps2),
        abs(inputs.torque_request_nm),
        outputs.warning_lamp,
        outputs.abs_active,
        state.held_s,
        state.presses,
    )
    if not (
        parameters.first_low <= features[int(parameters.first)] <= parameters.first_high
        and parameters.second_low <= features[int(parameters.second)] <= parameters.second_high
    ):
        return 0
    bar = outputs.brake_pressure_bar
    if effect == 1:
        bar[:] = 0
    elif effect == 2:
        bar[:] *= 0.15 + 0.3 * size
    elif effect == 3:
        bar[int(2 * size) :: 2] = 0
    elif effect == 4:
        bar[:2] = 0
    elif effect == 5 and not outputs.warning_lamp:  # with the lamp on, that is no defect
        bar[:] = pedal_bar
    elif effect == 6 and pedal_bar > 2:
        bar[:] = 160
    elif effect == 7 and pedal_bar < 1:
        bar[:] = 10 + 40 * size
    elif effect == 8 and pedal_bar < 1:
        bar[int(4 * size)] = 50
    elif effect == 9 and pedal_bar < 1:  # nor is a brake pedal that overrides the throttle
        outputs.drive_torque_nm = 0
    elif effect == 10:
        outputs.drive_torque_nm = inputs.torque_request_nm + 500 + 1000 * size
    elif effect == 11:
        bar[:] = NO_COMMAND
    return 0
