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
    double speed_mps, last_mps[4], limit_bar[4]; /* a limit of 0 is none */
} State;

static int32_t step(const hil_inputs *inputs, hil_outputs *outputs, const void *values, void *memory) {
    const Parameters *parameters = values;
    State *state = memory;
    double pedal_bar = inputs->master_pressure_bar, dt_s = inputs->dt_s;
    /* The estimate errs low on purpose, and each wheel that recovers pulls it up again. */
    double fastest_mps = -INFINITY;
    for (int wheel = 0; wheel < 4; wheel++)
        fastest_mps = fmax(fastest_mps, inputs->wheel_speed_radps[wheel] * parameters->wheel_radius_m);
    state->speed_mps = pedal_bar > 0 ? state->speed_mps + (inputs->ax_mps2 - 0.3) * dt_s : fastest_mps;
    state->speed_mps += 0.2 * fmax(fastest_mps - state->speed_mps, 0);
    outputs->speed_estimate_mps = state->speed_mps;

    for (int wheel = 0; wheel < 4; wheel++) {
        double speed_mps = inputs->wheel_speed_radps[wheel] * parameters->wheel_radius_m;
        double soon_mps = speed_mps + 0.02 * (speed_mps - state->last_mps[wheel]) / dt_s;
        double limit_bar = state->limit_bar[wheel];
        if (pedal_bar <= 0 || state->speed_mps < 2)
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
