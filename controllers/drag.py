"""Braking by the drive: a motor takes a share of a gentle stop, and drag is withdrawn on slip."""

from hil.ecu import Record
from hil.jit import kernel

from .direction import direction
from .hydraulics import size
from .state import PAD_CONTACT_BAR, STEP_S, TURNS_MPS

ACTS_ABOVE_MPS, DRAG_MARGIN_MPS = 2.0, 0.08
LEAST_DRAG_NM, FIRST_SHARE, RETURN_SHARE = 40.0, 0.6, 0.2
SLIP_HALVED_AT_RAD = 0.04  # of drift, when the tires need their side force
GENTLE_BAR, GENTLE_AY_MPS2 = 50.0, 4.0  # blending fades out from half of these
BLENDS_ABOVE_MPS = 2.0  # and from twice this


@kernel
def blend(inputs: Record, outputs: Record, parameters: Record, state: Record) -> None:
    """Asks the motor for its share of the pedal's torque, and takes what it delivers off the brakes."""
    state.blend_barred = state.master_bar > 0.0 and (state.blend_barred or state.drag_limited or state.lamp)
    pedal_nm = 0.0
    for index in range(4):
        pedal_nm += outputs.brake_torque_nm[index]
    if state.blend_barred or pedal_nm <= 0.0 or inputs.torque_request_nm > 0.0 or state.reversing:
        return
    severity = max(state.master_bar / GENTLE_BAR, abs(state.ay_mps2) / GENTLE_AY_MPS2)
    fade = min(2.0 - 2.0 * severity, state.speed_mps / BLENDS_ABOVE_MPS - 1.0, 1.0)
    spare_nm = parameters.max_regeneration_nm + inputs.torque_request_nm
    state.blended_nm = max(fade, 0.0) * min(parameters.regeneration_share * pedal_nm, max(spare_nm, 0.0))
    delivered_nm = min(max(inputs.torque_request_nm - inputs.drive_torque_nm, 0.0), state.blended_nm)
    for index in range(4):
        wheel = state.wheels[index]
        wheel.demand_bar -= delivered_nm / pedal_nm * max(state.master_bar - PAD_CONTACT_BAR, 0.0)


@kernel
def control_drag(inputs: Record, parameters: Record, state: Record) -> None:
    """Limits the torque that holds the wheels back, to what keeps the worst of them at a small slip."""
    asked_nm = state.blended_nm - direction(state) * inputs.torque_request_nm
    if asked_nm <= 0.0 or state.speed_mps < ACTS_ABOVE_MPS:
        state.drag_limited = False
        return
    slip = parameters.drag_slip / (1.0 + abs(state.drift_rad) / SLIP_HALVED_AT_RAD)
    target_mps, excess = slip * state.speed_mps + DRAG_MARGIN_MPS, -1.0
    for index in range(4):
        wheel = state.wheels[index]
        if wheel.drive_share and not wheel.failed and wheel.speed_mps > -TURNS_MPS:
            excess = max(excess, min(wheel.sliding_mps / target_mps - 1.0, 2.0))
    if not state.drag_limited:
        state.drag_nm = FIRST_SHARE * asked_nm
    least_nm = LEAST_DRAG_NM * size(parameters)
    rate_per_s = parameters.drag_rate_per_s * max(excess, RETURN_SHARE * excess)
    state.drag_nm = max(state.drag_nm * (1.0 - STEP_S * rate_per_s), least_nm)
    state.drag_limited = excess > 0.0 or state.abs_active or (state.drag_limited and state.drag_nm < asked_nm)
    if state.drag_limited:
        limit_nm = state.drag_nm * max(1.0 - parameters.drag_gain * max(excess, 0.0), 0.0)
        state.torque_limit_nm = min(state.torque_limit_nm, limit_nm)
