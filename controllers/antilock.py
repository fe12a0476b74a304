"""ABS and brake-force distribution: each wheel gets what is asked of it, up to what its tire can take."""

from hil.ecu import Record
from hil.jit import kernel

from .state import MAX_BAR, RL, STEP_S

START_ABOVE_MPS, END_BELOW_MPS = 1.5, 0.8
ENTRY_MARGIN_MPS = 0.3
EBD_MARGIN_MPS = 0.1
EBD_FROM_MPS2 = 3.0
ROAD_MEMORY_S = 0.06
RESUME_S, RESUME_SHARE = 0.03, 0.9  # after a probe, straight back to nearly the pressure before it
TURN_BAR_PER_MPS2 = 10.0  # the outer wheel carries more load, and braking it steadies the car
REAR_SPLIT_SHARE = 0.25  # nearly select-low, so that the rear keeps its side force


@kernel
def pressure_for_bar(wheel: Record, sliding_mps: float, parameters: Record) -> float:
    """The command that brings the wheel to this sliding speed."""
    error_mps = sliding_mps - wheel.foreseen_mps
    return wheel.hold_bar + parameters.slip_gain_per_s * error_mps / wheel.mps2_per_bar


@kernel
def limit_slip(parameters: Record, state: Record) -> None:
    slip = parameters.slip_low_mu + min(state.mu, 1.0) * (parameters.slip_high_mu - parameters.slip_low_mu)
    rear_slip = slip * parameters.rear_slip_ratio / (1.0 + 15.0 * abs(state.drift_rad))
    state.abs_active = False
    for index in range(4):
        wheel = state.wheels[index]
        target_mps = (slip if index < RL else rear_slip) * state.speed_mps
        limit_bar = _limit_bar(
            wheel, max(target_mps - parameters.slip_margin_mps, 0.5 * target_mps, 0.01), parameters
        )
        if index >= RL and index == state.last_probe and state.probe_s < RESUME_S and not state.probe:
            limit_bar = max(limit_bar, RESUME_SHARE * wheel.road_bar)
        _switch(wheel, limit_bar, parameters, state)
        if state.failed_wheels and index < RL:
            wheel.antilock = False
        if not (wheel.antilock and state.has_pedal):
            wheel.command_bar = wheel.demand_bar
        if wheel.antilock:
            wheel.command_bar = min(limit_bar, wheel.demand_bar if state.has_pedal else MAX_BAR)
            state.abs_active |= state.master_bar > 0.0 or not state.has_pedal
        if index != state.probe or index < RL:
            memory_s = ROAD_MEMORY_S if wheel.antilock else STEP_S
            wheel.road_bar += STEP_S / memory_s * (wheel.hold_bar - wheel.road_bar)
    if state.abs_active:
        _limit_yaw_moment(parameters, state)
    else:
        state.wheels[0].split_bar = state.wheels[1].split_bar = 0.0
    if state.speed_mps > START_ABOVE_MPS and state.acceleration_mps2 < -EBD_FROM_MPS2 and state.has_pedal:
        _distribute(parameters, state)
    if state.probe:
        state.wheels[state.probe].command_bar = 0.0


@kernel
def _limit_bar(wheel: Record, target_mps: float, parameters: Record) -> float:
    """Far below its peak a tire is a stiff spring, and far beyond it loses grip. Both call for bigger steps."""
    wheel.reserve = min(max(1.0 - wheel.sliding_mps / target_mps, 0.0), 1.0)
    shortfall = min(max(1.0 - wheel.foreseen_mps / target_mps, 0.0), wheel.reserve)
    excess = min(max(wheel.foreseen_mps / target_mps - 1.0, 0.0), 3.0)
    share = parameters.climb * shortfall * shortfall - parameters.drop * excess
    return pressure_for_bar(wheel, target_mps, parameters) + share * max(wheel.hold_bar, 5.0)


@kernel
def _switch(wheel: Record, limit_bar: float, parameters: Record, state: Record) -> None:
    """ABS takes a wheel that is about to pass the tire's peak, and returns it once it could take more."""
    most_bar = wheel.demand_bar if state.has_pedal else 0.7 * MAX_BAR
    growth_mps2 = state.acceleration_mps2 - wheel.rim_mps2
    soon_mps = wheel.sliding_mps + parameters.entry_lead_s * growth_mps2
    if most_bar <= 0.0 or state.speed_mps < END_BELOW_MPS or wheel.failed:
        wheel.antilock = False
    elif soon_mps > parameters.entry_slip * state.speed_mps + ENTRY_MARGIN_MPS:
        wheel.antilock |= state.speed_mps > START_ABOVE_MPS
    elif min(limit_bar, wheel.road_bar + 3.0) > most_bar:
        wheel.antilock = False


@kernel
def _limit_yaw_moment(parameters: Record, state: Record) -> None:
    """On split friction the grippy side gains pressure slowly enough for the driver to steer against it."""
    for side in range(2):
        towards = 1.0 - 2.0 * side  # the sign of the yaw that braking this side causes
        front = state.wheels[side]
        allowed_bar = parameters.split_step_bar + front.split_bar
        allowed_bar -= parameters.split_yaw_bar_per_radps * max(towards * state.yaw_error_radps, 0.0)
        outer_bar = TURN_BAR_PER_MPS2 * max(-towards * state.ay_mps2 - 1.0, 0.0)
        for index in (side, side + RL):
            wheel, other = state.wheels[index], state.wheels[index ^ 1]
            share = 1.0 if index < RL else REAR_SPLIT_SHARE
            most_bar = other.road_bar + share * allowed_bar + outer_bar
            if other.antilock and most_bar < wheel.command_bar:
                wheel.command_bar = most_bar
                wheel.split_bar += STEP_S * parameters.split_rise_bar_per_s * (index < RL)


@kernel
def _distribute(parameters: Record, state: Record) -> None:
    """Before ABS is needed, keeps a rear wheel from slipping much more than the front one on its side."""
    for side in range(2):
        front, rear = state.wheels[side], state.wheels[side + RL]
        most_mps = max(front.sliding_mps, 0.0) + parameters.ebd_slip * state.speed_mps + EBD_MARGIN_MPS
        if rear.foreseen_mps > most_mps and not (front.antilock or front.failed or rear.failed):
            rear.command_bar = min(rear.command_bar, pressure_for_bar(rear, most_mps, parameters))
