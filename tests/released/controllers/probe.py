"""Reads every input and sets every output, so that a field that moves changes the record. As probe.c."""

from hil.ecu import NO_COMMAND, PER_WHEEL, Parameter, Record, coded

PERIOD_MS = 4
PARAMETERS = {
    "slip": Parameter(0.15, 0.05, 0.5, "Slip at which no pressure is left"),
    "rear_share": Parameter(0.6, 0.2, 1),
    **coded("wheel_radius_m", "wheelbase_m", "reads_wheel_pulses", "sends_outlet_valve"),
}
STATE = {"speed_mps": float, "share": PER_WHEEL, "steps": int}


def step(inputs: Record, outputs: Record, parameters: Record, state: Record) -> int:
    age, pedal_bar = inputs.age_s, inputs.master_pressure_bar
    fastest_mps = inputs.wheel_speed_radps.max() * parameters.wheel_radius_m
    state.speed_mps = max(fastest_mps, state.speed_mps - 9.7 * inputs.dt_s)
    state.steps += 1
    mix = inputs.yaw_rate_radps + 0.13 * inputs.ax_mps2 + 0.17 * inputs.ay_mps2 + inputs.steering_wheel_rad
    mix += 0.31 * inputs.brake_switch + 0.37 * inputs.ignition + 0.0011 * inputs.drive_torque_nm
    mix += 0.41 * inputs.time_s + parameters.wheelbase_m + parameters.reads_wheel_pulses
    mix += 7.3 * min(age.master_pressure_bar, 0.1) + 0.43 * parameters.sends_outlet_valve
    for wheel in range(4):
        lag_mps = state.speed_mps - inputs.wheel_speed_radps[wheel] * parameters.wheel_radius_m
        slip = lag_mps / max(state.speed_mps, 5.0)
        state.share[wheel] += 0.23 * (min(max(1 - slip / parameters.slip, 0.0), 1.0) - state.share[wheel])
        share = state.share[wheel] * (0.93 if wheel < 2 else parameters.rear_share)
        outputs.brake_pressure_bar[wheel] *= share
        outputs.brake_pressure_limit_bar[wheel] = 0.91 * share * pedal_bar
        outputs.brake_torque_nm[wheel] *= share
        outputs.inlet_valve[wheel] = 1 - share
        outputs.outlet_valve[wheel] = max(0.87 - state.share[wheel], 0.0)
        outputs.wheel_torque_nm[wheel] = (wheel + 1) * 0.071 * inputs.torque_request_nm
        mix += (wheel + 1) * (0.0013 * inputs.wheel_pulses[wheel] + 0.0031 * inputs.wheel_pressure_bar[wheel])
    outputs.cut_valve_1, outputs.cut_valve_2, outputs.pump = 0.08, 0.16, 0.8
    outputs.suction_valve_1, outputs.suction_valve_2 = 0.04, 0.12
    outputs.drive_torque_nm = 0.83 * inputs.torque_request_nm + 0.003
    outputs.drive_torque_limit_nm = NO_COMMAND if 100 < state.steps < 104 else 900.0
    outputs.abs_active = state.share[0] < 0.8
    outputs.tcs_active = inputs.torque_request_nm > 500
    outputs.esc_active = abs(inputs.yaw_rate_radps) > 0.0501
    outputs.warning_lamp = (
        inputs.time_s > 0.101 and max(age.yaw_rate_radps, age.wheel_speed_radps[3]) > 0.0305
    )
    outputs.ecu_ready = 1
    outputs.speed_estimate_mps = state.speed_mps + mix
    return 0
