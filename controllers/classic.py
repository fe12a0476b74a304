"""A classic ABS: on/off valves, switched by thresholds on each wheel's deceleration and slip.

It has three channels: one for each front wheel, and one for the rear axle. It uses no model of the car.
"""

from collections.abc import Mapping

import numpy as np

from hil.ecu import Parameter, Record, coded
from hil.jit import entry, kernel

from .classic_checks import REAR, SPIN_UP_S, TIMEOUT_S, TURNING_MPS2, check_reading, has_fault, is_locking

DRIVER, HOLD, DUMP, RECOVER, BUILD = range(5)  # a channel's phases
OPEN, SHUT, DRAIN = range(3)  # what its two valves do for one step

PARAMETERS = {
    "deceleration_mps2": Parameter(18, 10, 60, "Rim deceleration at which pressure is held (-a)"),
    "acceleration_mps2": Parameter(3, 1, 30, "Rim acceleration that shows a wheel recovering (+a)"),
    "high_acceleration_mps2": Parameter(50, 20, 200, "Rim acceleration that shows a grippy road (+A)"),
    "slip": Parameter(0.07, 0.03, 0.3, "Slip at which a front wheel's pressure is dumped"),
    "rear_slip": Parameter(0.04, 0.02, 0.3, "The same for the rear axle"),
    "refill": Parameter(0.35, 0, 1, "Quick build pulses for each dump pulse, on a grippy road"),
    "pulse_pause_s": Parameter(0.045, 0.01, 0.3, "Time between the first pulses of a stepped build"),
    "yaw_pause_s": Parameter(0.12, 0.01, 0.5, "The same on the grippy side of a split road"),
    **coded("wheel_radius_m", "drive_share_front"),
}
WHEEL = {
    "speed_mps": float,  # of the rim, whichever way it turns
    "read_mps": float,  # with its sign
    "step_mps": float,  # its last change
    "smooth_mps": float,
    "rim_mps2": float,
    "dive_mps2": float,  # the deceleration that counts as too fast (-a)
    "reference_mps": float,  # what it would be without slip
    "same_s": float,  # since the reading last changed
    "doubt_s": float,
}
CHANNEL = {
    "phase": int,
    "phase_s": float,
    "dumping_s": float,
    "pause_s": float,  # since the inlet was last open
    "futile_s": float,  # for how long dumping has not changed the wheel's pace
    "best_mps2": float,  # the rim's greatest acceleration since the last dump
    "owed": float,  # quick build pulses
    "yaw_delay": bool,
}
STATE = {
    "wheels": (np.dtype(list(WHEEL.items())), 4),
    "channels": (np.dtype(list(CHANNEL.items()), align=True), 3),
    "grade_mps2": float,  # deceleration that the accelerometer does not show
    "pump_s": float,  # left to run
    "spin_up_s": float,  # left since the pedal was released
    "awake_s": float,
    "started": bool,
    "failed": bool,
    "lamp": bool,
    "withdraws": bool,  # the engine's drag
}

SMOOTHING_S_PER_MPS = 0.0005  # the teeth's pitch error makes noise in proportion to speed
REFERENCE_RISE_S, GRADE_LAG_S = 0.05, 0.3
TIGHTEST_RATIO = 0.65  # of the inner wheel's speed to the outer's
DRIVING_NM, SPINS_DOWN_MPS2 = 100.0, 6.0
PEAK_TRUST = 0.4  # in the speed to which a wheel has recovered
MARGIN_MPS2, STEEPEST_MPS2 = 0.4, 3.0
ACTS_ABOVE_MPS, LEAST_SLIP_MPS = 2.5, 0.3
CREEPS_ABOVE_MPS = 35.0
SETTLING_S, RELEASED_S = 0.015, 0.15
# On a slippery road a wheel recovers slowly: a soft caliper drains late, and an engine must speed up too.
SLIPPERY_MPS2, SLIPPERY_RELEASED_S, SLIPPERY_MARGIN_MPS2, SLIPPERY_PEAK_TRUST = 4.0, 0.8, 0.12, 0.05
SLIPPERY_DIVE_SHARE = 0.7
QUICKENS_S, BUILT_UP_S = 0.2, 1.2
PUMP_OVERRUN_S = 0.8


def missing_signals(coding: Mapping[str, float]) -> str | None:
    needed = ("reads_wheel_speed_radps", "reads_brake_switch", "reads_ax_mps2")
    if all(coding[name] for name in (*needed, "sends_inlet_valve", "sends_outlet_valve", "sends_pump")):
        return None
    return (
        "works only with valves. Add --set brake_mode=valve. A map of your own must send the four wheel "
        "speeds, ax and brake_switch, and receive the four inlet valves, the four outlet valves and pump."
    )


@entry
def step(inputs: Record, outputs: Record, parameters: Record, state: Record) -> int:
    _read_wheels(inputs, parameters, state)
    outputs.speed_estimate_mps = _follow_references(inputs, parameters, state)
    # Wheels that the driver has locked show no speed, so the ABS stays off until they have spun up.
    state.spin_up_s = SPIN_UP_S if inputs.brake_switch else max(state.spin_up_s - inputs.dt_s, 0.0)
    state.lamp = has_fault(inputs, state) or (state.lamp and state.spin_up_s > 0.0)
    outputs.warning_lamp = state.lamp
    acts = inputs.brake_switch and not state.lamp
    state.pump_s = max(state.pump_s - inputs.dt_s, 0.0)
    for index in range(3):
        channel, wheel = state.channels[index], state.wheels[index]
        if index == REAR and _slip_mps(state.wheels[3]) > _slip_mps(wheel):
            wheel = state.wheels[3]  # select-low: the wheel with less grip speaks for the axle
        threshold = parameters.rear_slip if index == REAR else parameters.slip
        slip = _slip_mps(wheel) / (threshold * wheel.reference_mps + LEAST_SLIP_MPS)
        has_drive = parameters.drive_share_front != (index == REAR)
        is_driven = has_drive and abs(inputs.drive_torque_nm) > DRIVING_NM and slip < 0.0  # against its brake
        _watch(channel, wheel, parameters, inputs.dt_s)
        phase = DRIVER
        if acts and wheel.reference_mps > ACTS_ABOVE_MPS:
            phase = _next_phase(channel, wheel, slip, is_driven, parameters)
        if channel.phase <= HOLD <= phase and index < REAR and abs(inputs.ay_mps2) < TURNING_MPS2:
            _delay_yaw_moment(state, index)
        if channel.phase == RECOVER != phase and channel.best_mps2 > parameters.acceleration_mps2:
            trust = SLIPPERY_PEAK_TRUST if _is_slippery(inputs) else PEAK_TRUST
            wheel.reference_mps -= trust * max(wheel.reference_mps - wheel.smooth_mps, 0.0)
        _enter(channel, phase, parameters)

        valves = _valves(channel, wheel, slip, is_driven, parameters)
        for served in range(index, 4 if index == REAR else index + 1):
            outputs.inlet_valve[served], outputs.outlet_valve[served] = valves != OPEN, valves == DRAIN
        if phase > HOLD:
            outputs.abs_active, state.pump_s = 1.0, PUMP_OVERRUN_S
    outputs.pump = state.pump_s > 0.0
    _withdraw_drag(inputs, outputs, state)
    return 0


@kernel
def _withdraw_drag(inputs: Record, outputs: Record, state: Record) -> None:
    """It would keep a released wheel from recovering."""
    begins = outputs.abs_active > 0.0 and _is_slippery(inputs)
    drags = inputs.torque_request_nm * outputs.speed_estimate_mps < 0.0
    state.withdraws = (state.withdraws or begins) and drags and inputs.brake_switch > 0.0
    if state.withdraws:
        outputs.drive_torque_limit_nm, outputs.drag_control_active = 0.0, inputs.torque_request_nm < 0.0


@kernel
def _is_slippery(inputs: Record) -> bool:
    return abs(inputs.ax_mps2) < SLIPPERY_MPS2


@kernel
def _read_wheels(inputs: Record, parameters: Record, state: Record) -> None:
    dive_share = SLIPPERY_DIVE_SHARE if state.pump_s and _is_slippery(inputs) else 1.0
    for index in range(4):
        wheel = state.wheels[index]
        speed_mps = abs(inputs.wheel_speed_radps[index]) * parameters.wheel_radius_m
        check_reading(wheel, inputs.wheel_speed_radps[index] * parameters.wheel_radius_m, state)
        wheel.same_s = wheel.same_s + inputs.dt_s if speed_mps == wheel.speed_mps else 0.0
        wheel.speed_mps = speed_mps
        if not state.started:
            wheel.smooth_mps = wheel.reference_mps = wheel.speed_mps
        wheel.dive_mps2 = parameters.deceleration_mps2 * dive_share
        smoothing_s = SMOOTHING_S_PER_MPS * wheel.smooth_mps + inputs.dt_s
        wheel.rim_mps2 = (wheel.speed_mps - wheel.smooth_mps) / smoothing_s
        wheel.smooth_mps += inputs.dt_s * wheel.rim_mps2
    state.started = inputs.age_s.wheel_speed_radps.max() < TIMEOUT_S


@kernel
def _follow_references(inputs: Record, parameters: Record, state: Record) -> float:
    """Each follows its wheel, but falls little faster than the car slows. Returns their mean."""
    wheels, dt_s = state.wheels, inputs.dt_s
    sense = 1.0 if inputs.wheel_speed_radps.sum() >= 0.0 else -1.0
    if not inputs.brake_switch:
        rolling = wheels[REAR if parameters.drive_share_front else 0]
        spins = 0.0 < parameters.drive_share_front < 1.0 and _may_spin(inputs, rolling)
        grade_mps2 = 0.0 if spins else min(max(sense * inputs.ax_mps2 - rolling.rim_mps2, -10.0), 10.0)
        state.grade_mps2 += dt_s / (GRADE_LAG_S + dt_s) * (grade_mps2 - state.grade_mps2)
    released_s = SLIPPERY_RELEASED_S if _is_slippery(inputs) else RELEASED_S
    margin_mps2 = SLIPPERY_MARGIN_MPS2 if _is_slippery(inputs) else MARGIN_MPS2
    mean_mps = 0.0
    for index in range(4):
        wheel, channel = wheels[index], state.channels[min(index, REAR)]
        gap_mps = wheel.smooth_mps - wheel.reference_mps
        takes_all_drive = parameters.drive_share_front == (index < REAR)
        if takes_all_drive:  # it may spin, and the wheel in line with it cannot
            gap_mps = min(gap_mps, wheels[index ^ 2].reference_mps - wheel.reference_mps)
        elif 0.0 < parameters.drive_share_front < 1.0 and _may_spin(inputs, wheel):
            gap_mps = min(gap_mps, dt_s * (abs(inputs.ax_mps2) + STEEPEST_MPS2 * (gap_mps < 0.5)))
        if not inputs.brake_switch:
            wheel.reference_mps += gap_mps
        elif channel.futile_s > released_s:  # a released wheel that gains nothing rolls with the car
            wheel.reference_mps += gap_mps
            state.grade_mps2 = max(state.grade_mps2, 0.0) + min(max(-gap_mps, 0.0), 1.0)
        else:
            hidden_mps2 = STEEPEST_MPS2 if channel.phase == DRIVER else margin_mps2
            fall_mps = dt_s * (abs(inputs.ax_mps2) + max(state.grade_mps2, 0.0) + hidden_mps2)
            rise_mps = gap_mps * dt_s / (REFERENCE_RISE_S + dt_s)
            wheel.reference_mps += rise_mps if gap_mps > 0.0 else max(gap_mps, -fall_mps)
            beside_mps = max(wheels[index ^ 1].reference_mps, wheels[index ^ 2].reference_mps)
            wheel.reference_mps = max(wheel.reference_mps, TIGHTEST_RATIO * beside_mps)
        mean_mps += wheel.reference_mps / 4
    return sense * mean_mps


@kernel
def _may_spin(inputs: Record, wheel: Record) -> bool:
    if abs(inputs.drive_torque_nm) > DRIVING_NM:
        return True
    return wheel.speed_mps > 1.2 * wheel.reference_mps and (
        wheel.rim_mps2 < -SPINS_DOWN_MPS2 or wheel.same_s > 0.0
    )


@kernel
def _slip_mps(wheel: Record) -> float:
    return wheel.reference_mps - wheel.speed_mps


@kernel
def _watch(channel: Record, wheel: Record, parameters: Record, dt_s: float) -> None:
    channel.phase_s += dt_s
    channel.pause_s += dt_s
    channel.best_mps2 = max(channel.best_mps2, wheel.rim_mps2)
    steady = -wheel.dive_mps2 < wheel.rim_mps2 < parameters.acceleration_mps2
    futile = channel.phase in (DUMP, RECOVER) and steady and not is_locking(wheel)
    channel.dumping_s = channel.phase_s * (channel.phase == DUMP)
    channel.futile_s = channel.futile_s + dt_s if futile else 0.0


@kernel
def _next_phase(channel: Record, wheel: Record, slip: float, is_driven: bool, parameters: Record) -> int:
    """`slip` is 1 at the threshold."""
    dives = wheel.rim_mps2 < -wheel.dive_mps2
    gains = wheel.rim_mps2 > parameters.acceleration_mps2
    if channel.phase == DUMP:
        return DUMP if dives or (is_locking(wheel) and not gains) else RECOVER
    if channel.phase == RECOVER:
        recovered = channel.best_mps2 > parameters.acceleration_mps2
        creeps = slip < 0.5 and wheel.speed_mps > CREEPS_ABOVE_MPS  # through the last of its slip
        if (recovered and wheel.rim_mps2 > 0.0 and not (is_driven or creeps)) or channel.phase_s < SETTLING_S:
            return RECOVER
        return BUILD if slip < (1.0 if recovered else 0.5) else DUMP
    if slip > (0.75 if dives and channel.phase == BUILD else 1.0):
        return DUMP
    if channel.phase == BUILD:
        return BUILD if channel.phase_s < BUILT_UP_S else DRIVER
    return HOLD if dives and slip > 0.1 else DRIVER


@kernel
def _enter(channel: Record, phase: int, parameters: Record) -> None:
    if phase == channel.phase:
        return
    if channel.phase == BUILD or (phase == BUILD and channel.best_mps2 < parameters.high_acceleration_mps2):
        channel.owed = 0.0
    channel.phase, channel.phase_s, channel.best_mps2, channel.yaw_delay = phase, 0.0, 0.0, False


@kernel
def _delay_yaw_moment(state: Record, index: int) -> None:
    """If only this front wheel skids, the other gains pressure slowly enough to steer against it."""
    other = state.channels[1 - index]
    alone = _slip_mps(state.wheels[index]) > 2.0 * max(_slip_mps(state.wheels[1 - index]), LEAST_SLIP_MPS / 2)
    if alone and other.phase <= HOLD:
        other.phase, other.phase_s, other.pause_s, other.owed, other.yaw_delay = BUILD, 0.0, 0.0, 0.0, True


@kernel
def _valves(channel: Record, wheel: Record, slip: float, is_driven: bool, parameters: Record) -> int:
    if channel.phase == DUMP:
        channel.owed += parameters.refill
        return DRAIN
    if channel.phase == RECOVER:
        opens = wheel.rim_mps2 > parameters.high_acceleration_mps2 and slip < 1.0
    elif channel.phase == BUILD:
        pause_s = parameters.pulse_pause_s / (1.0 + (channel.phase_s / QUICKENS_S) ** 2)
        if channel.yaw_delay:
            pause_s = parameters.yaw_pause_s
        elif channel.owed >= 1.0 or is_driven:
            pause_s = SETTLING_S / 2
        opens = channel.pause_s > pause_s and wheel.rim_mps2 > -wheel.dive_mps2
    else:
        opens = channel.phase == DRIVER
    if opens:
        channel.pause_s, channel.owed = 0.0, max(channel.owed - 1.0, 0.0)
    return OPEN if opens else SHUT
