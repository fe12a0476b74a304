"""A threshold ABS at compiled speed. Run it with `hil run --controller THIS_FILE`."""

from numba import njit

from hil.ecu import PER_WHEEL, Parameter, coded

PERIOD_MS = 5
PARAMETERS = {
    "slip": Parameter(0.1, 0.03, 0.3, "Slip at which pressure is dumped"),
    "dump_per_s": Parameter(14, 1, 40, "Share of the pressure that is dumped each second"),
    "build_bar_per_s": Parameter(150, 20, 1000, "Rate at which it is built up again"),
    **coded("wheel_radius_m"),
}
STATE = {"speed_mps": float, "last_mps": PER_WHEEL, "limit_bar": PER_WHEEL}  # a limit of 0 is none


@njit
def step(inputs, outputs, parameters, state):
    pedal_bar, dt_s = inputs.master_pressure_bar, inputs.dt_s
    # The estimate errs low on purpose, and each wheel that recovers pulls it up again.
    fastest_mps = inputs.wheel_speed_radps.max() * parameters.wheel_radius_m
    state.speed_mps = state.speed_mps + (inputs.ax_mps2 - 0.3) * dt_s if pedal_bar > 0 else fastest_mps
    state.speed_mps += 0.2 * max(fastest_mps - state.speed_mps, 0.0)
    outputs.speed_estimate_mps = state.speed_mps

    for wheel in range(4):
        speed_mps = inputs.wheel_speed_radps[wheel] * parameters.wheel_radius_m
        soon_mps = speed_mps + 0.02 * (speed_mps - state.last_mps[wheel]) / dt_s
        limit_bar = state.limit_bar[wheel]
        if pedal_bar <= 0 or state.speed_mps < 2:
            limit_bar = 0.0
        elif soon_mps < (1 - parameters.slip) * state.speed_mps - 0.3:
            limit_bar = (limit_bar if limit_bar else 0.7 * pedal_bar) * (1 - parameters.dump_per_s * dt_s)
        elif limit_bar:
            limit_bar = min(limit_bar + parameters.build_bar_per_s * dt_s, pedal_bar)
        state.last_mps[wheel], state.limit_bar[wheel] = speed_mps, limit_bar
        if limit_bar:  # otherwise the output follows the driver
            outputs.brake_pressure_bar[wheel] = limit_bar
            outputs.abs_active = 1
