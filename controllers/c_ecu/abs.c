/* Holds each wheel near a target slip, with a PID controller on its pressure limit. */
#include "abs.h"

#include <math.h>

#define BRAKING_BAR 3.0f
#define DROP_OUT_MPS 1.5f
#define LEAST_SLIP_MPS 0.5f
#define SMOOTHING_S 0.008f
#define CORRECTION_S 0.1f
#define INTEGRAL_S 0.07f
#define DERIVATIVE_S 0.03f

/* The rear wheels slip less, which keeps the car stable. Their brakes are weaker, so their gain is higher. */
static const float TARGET_SLIP[WHEELS] = {0.11f, 0.11f, 0.07f, 0.07f};
static const float GAIN_BAR_PER_MPS[WHEELS] = {6.0f, 6.0f, 12.0f, 12.0f};

static float clamp(float value, float low, float high) { return fminf(fmaxf(value, low), high); }

/* Braked wheels all turn too slowly, so the accelerometer carries the estimate and they only bound it. */
static float vehicle_speed_mps(const abs_state *state, const abs_inputs *inputs, bool braking, float step_s) {
    int fastest = FL;
    for (int wheel = FR; wheel < WHEELS; wheel++) {
        fastest = inputs->wheel_speed_mps[wheel] > inputs->wheel_speed_mps[fastest] ? wheel : fastest;
    }
    const float fastest_mps = inputs->wheel_speed_mps[fastest];
    /* A released wheel rolls at the car's speed, which corrects an estimate that has drifted too high. */
    const bool released = state->limit_bar[fastest] < BRAKING_BAR;
    const float correction_mps2 = released ? (fastest_mps - state->speed_mps) / CORRECTION_S : 0.0f;
    const float carried_mps = state->speed_mps + (inputs->ax_mps2 + correction_mps2) * step_s;
    return braking ? fmaxf(fastest_mps, carried_mps) : fastest_mps;
}

void abs_step(abs_state *state, const abs_inputs *inputs, float step_s) {
    const float master_bar = inputs->master_pressure_bar;
    const bool braking = master_bar > BRAKING_BAR;
    state->speed_mps = vehicle_speed_mps(state, inputs, braking, step_s);
    state->active = false;

    for (int wheel = 0; wheel < WHEELS; wheel++) {
        const float speed_mps = inputs->wheel_speed_mps[wheel];
        if (!braking || state->speed_mps < DROP_OUT_MPS) {
            state->wheel_speed_mps[wheel] = speed_mps;
            state->grip_bar[wheel] = master_bar;
            state->limit_bar[wheel] = ABS_NO_LIMIT_BAR;
            continue;
        }
        const float wheel_mps2 = (speed_mps - state->wheel_speed_mps[wheel]) / (SMOOTHING_S + step_s);
        state->wheel_speed_mps[wheel] += wheel_mps2 * step_s;

        const float target_mps = state->speed_mps - fmaxf(TARGET_SLIP[wheel] * state->speed_mps, LEAST_SLIP_MPS);
        const float error_bar = GAIN_BAR_PER_MPS[wheel] * (speed_mps - target_mps);
        const float trend_bar = GAIN_BAR_PER_MPS[wheel] * (wheel_mps2 - inputs->ax_mps2) * DERIVATIVE_S;
        state->grip_bar[wheel] = clamp(state->grip_bar[wheel] + error_bar * step_s / INTEGRAL_S, 0.0f, master_bar);
        state->limit_bar[wheel] = clamp(state->grip_bar[wheel] + error_bar + trend_bar, 0.0f, ABS_NO_LIMIT_BAR);
        state->active |= state->limit_bar[wheel] < master_bar;
    }
}
