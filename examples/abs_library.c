/* A threshold ABS as a shared library.
 *
 *     cc -O2 -shared -fPIC -I "$(hil include)" THIS_FILE -o controller.so -lm
 *     hil run --controller controller.so
 */
#include <math.h>

#include "hil_controller.h"

typedef struct {
    double slip, dump_per_s, build_bar_per_s, wheel_radius_m;
} Parameters;

static const hil_parameter declared[] = {
    {"slip", 0.1, 0.03, 0.3, "Slip at which pressure is dumped"},
    {"dump_per_s", 14, 1, 40, "Share of the pressure that is dumped each second"},
    {"build_bar_per_s", 150, 20, 1000, "Rate at which it is built up again"},
    {.name = "wheel_radius_m"},
    {0},
};

typedef struct {
    double speed_mps, slope_mps2, standing_s, last_mps[4], limit_bar[4]; /* a limit of 0 is none */
} State;

static int32_t step(const hil_inputs *inputs, hil_outputs *outputs, const void *values, void *memory) {
    const Parameters *parameters = values;
    State *state = memory;
    double pedal_bar = inputs->master_pressure_bar, dt_s = inputs->dt_s;
    const double *radps = inputs->wheel_speed_radps;
    double direction = radps[0] + radps[1] + radps[2] + radps[3] >= 0 ? 1 : -1;
    double wheels_mps[4], slowest_mps = INFINITY;
    double oldest_s = fmax(inputs->age_s.ax_mps2, inputs->age_s.master_pressure_bar);
    for (int wheel = 0; wheel < 4; wheel++) {
        wheels_mps[wheel] = radps[wheel] * (direction * parameters->wheel_radius_m);
        slowest_mps = fmin(slowest_mps, wheels_mps[wheel]);
        oldest_s = fmax(oldest_s, inputs->age_s.wheel_speed_radps[wheel]);
    }
    /* The estimate errs low on purpose, and wheels that recover pull it up. One axle may be spinning. */
    double fastest_mps = fmin(fmax(wheels_mps[0], wheels_mps[1]), fmax(wheels_mps[2], wheels_mps[3]));
    double carried_mps = state->speed_mps + direction * (inputs->ax_mps2 - state->slope_mps2) * dt_s;
    if (pedal_bar <= 0 && fabs(carried_mps - fastest_mps) < 0.5) /* the accelerometer shows the slope too */
        state->slope_mps2 += 4 * direction * (carried_mps - fastest_mps);
    state->speed_mps = pedal_bar > 0 ? carried_mps - 0.3 * dt_s : fastest_mps;
    state->speed_mps += 0.2 * fmax(fastest_mps - state->speed_mps, 0);
    outputs->speed_estimate_mps = direction * state->speed_mps;

    /* The lamp: an input is late, or a wheel has stood for a second while the car moves. That lasts. */
    int stands = state->speed_mps > 3 && slowest_mps <= 0;
    state->standing_s = stands || state->standing_s > 1 ? state->standing_s + dt_s : 0;
    int failed = state->standing_s > 1 || oldest_s > 0.1;
    outputs->warning_lamp = failed;

    for (int wheel = 0; wheel < 4; wheel++) {
        if (inputs->age_s.master_pressure_bar > 0.1)
            outputs->brake_pressure_bar[wheel] = HIL_NO_COMMAND; /* leaves the brake to the pedal */
        double speed_mps = wheels_mps[wheel];
        double soon_mps = speed_mps + 0.02 * (speed_mps - state->last_mps[wheel]) / dt_s;
        double limit_bar = state->limit_bar[wheel];
        if (failed || pedal_bar <= 0 || state->speed_mps < 2)
            limit_bar = 0;
        else if (soon_mps < (1 - parameters->slip) * state->speed_mps - 0.3)
            limit_bar = (limit_bar > 0 ? limit_bar : 0.7 * pedal_bar) * (1 - parameters->dump_per_s * dt_s);
        else if (limit_bar > 0)
            limit_bar = fmin(limit_bar + parameters->build_bar_per_s * dt_s, pedal_bar);
        state->last_mps[wheel] = speed_mps;
        state->limit_bar[wheel] = limit_bar;
        if (limit_bar > 0) { /* otherwise the output follows the driver */
            outputs->brake_pressure_bar[wheel] = limit_bar;
            outputs->abs_active = 1;
        }
    }
    return 0;
}

HIL_CONTROLLER(step, State, 5, declared);
