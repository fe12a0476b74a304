"""A threshold ABS in plain Python. Run it with `hil run --controller THIS_FILE`."""

from hil.ecu import NO_COMMAND, Parameter, coded

PARAMETERS = {
    "slip": Parameter(0.1, 0.03, 0.3, "Slip at which pressure is dumped"),
    "dump_per_s": Parameter(14, 1, 40, "Share of the pressure that is dumped each second"),
    "build_bar_per_s": Parameter(150, 20, 1000, "Rate at which it is built up again"),
    **coded("wheel_radius_m"),
}


class Abs:
    def __init__(self):
        self.speed_mps = self.slope_mps2 = self.standing_s = 0.0
        self.last_mps = [0.0] * 4
        self.limits_bar = [None] * 4

    def step(self, inputs, outputs, parameters):
        pedal_bar, dt_s = inputs.master_pressure_bar, inputs.dt_s
        direction = 1.0 if inputs.wheel_speed_radps.sum() >= 0 else -1.0
        wheels_mps = (inputs.wheel_speed_radps * (direction * parameters.wheel_radius_m)).tolist()
        # The estimate is low on purpose, and wheels that recover raise it. One axle may be spinning.
        fastest_mps = min(max(wheels_mps[0], wheels_mps[1]), max(wheels_mps[2], wheels_mps[3]))
        carried_mps = self.speed_mps + direction * (inputs.ax_mps2 - self.slope_mps2) * dt_s
        if pedal_bar <= 0 and abs(carried_mps - fastest_mps) < 0.5:  # the accelerometer shows the slope too
            self.slope_mps2 += 4 * direction * (carried_mps - fastest_mps)
        self.speed_mps = carried_mps - 0.3 * dt_s if pedal_bar > 0 else fastest_mps
        self.speed_mps += 0.2 * max(fastest_mps - self.speed_mps, 0.0)
        outputs.speed_estimate_mps = direction * self.speed_mps

        # The lamp: an input is late, or (latched) a wheel has read zero for a second while the car moves.
        stands = self.speed_mps > 3 and min(wheels_mps) <= 0
        self.standing_s = self.standing_s + dt_s if stands or self.standing_s > 1 else 0.0
        age_s = inputs.age_s
        late = max(age_s.wheel_speed_radps.max(), age_s.ax_mps2, age_s.master_pressure_bar) > 0.1
        outputs.warning_lamp = failed = self.standing_s > 1 or late
        if age_s.master_pressure_bar > 0.1:
            outputs.brake_pressure_bar[:] = NO_COMMAND  # leaves the brakes to the pedal

        for wheel, speed_mps in enumerate(wheels_mps):
            soon_mps = speed_mps + 0.02 * (speed_mps - self.last_mps[wheel]) / dt_s
            limit_bar = self.limits_bar[wheel]
            if failed or pedal_bar <= 0 or self.speed_mps < 2:
                limit_bar = None
            elif soon_mps < (1 - parameters.slip) * self.speed_mps - 0.3:
                limit_bar = (limit_bar or 0.7 * pedal_bar) * (1 - parameters.dump_per_s * dt_s)
            elif limit_bar is not None:
                limit_bar = min(limit_bar + parameters.build_bar_per_s * dt_s, pedal_bar)
            self.last_mps[wheel], self.limits_bar[wheel] = speed_mps, limit_bar
            if limit_bar is not None:  # otherwise the output follows the driver
                outputs.brake_pressure_bar[wheel] = limit_bar
                outputs.abs_active = 1
