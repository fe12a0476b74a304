/* Holds each wheel near a target slip, with a PID controller on its pressure limit. */
#include "abs.h"

#include <math.h>

#define BRAKING_BAR 3.0f
#define DROP_OUT_MPS 1.5f
#define LEAST_SLIP_MPS 1.4f
#define SMOOTHING_S 0.011f
#define CORRECTION_S 0.03f
#define FORESIGHT_S 0.11f
#define LEARNING_S 0.38f
#define LEAST_GRIP_BAR 6.0f
#define MOVING_MPS 3.0f
#define LONGEST_STAND_S 0.5f

/* The rear wheels slip less, which keeps the car stable. Their brakes are weaker, so their gain is higher. */
static const float TARGET_SLIP[WHEELS] = {0.11f, 0.11f, 0.07f, 0.07f};
static const float GAIN_BAR_PER_MPS[WHEELS] = {1.6f, 1.6f, 2.1f, 2.1f};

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

/* The law is the same in reverse, with speeds and acceleration counted backwards. */
static abs_inputs along_travel(abs_inputs inputs, bool reversing) {
    for (int wheel = 0; reversing && wheel < WHEELS; wheel++) {
        inputs.wheel_speed_mps[wheel] = -inputs.wheel_speed_mps[wheel];
    }
    inputs.ax_mps2 = reversing ? -inputs.ax_mps2 : inputs.ax_mps2;
    return inputs;
}

/* A wheel that stands for long, or turns backwards, while the car moves has a faulty sensor. */
static void check_wheels(abs_state *state, const abs_inputs *inputs, float step_s) {
    const float *wheel_mps = inputs->wheel_speed_mps;
    const float slowest_mps = fminf(fminf(wheel_mps[FL], wheel_mps[FR]), fminf(wheel_mps[RL], wheel_mps[RR]));
    const float axle_mps = fminf(fmaxf(wheel_mps[FL], wheel_mps[FR]), fmaxf(wheel_mps[RL], wheel_mps[RR]));
    state->standing_s = slowest_mps <= 0.0f && axle_mps > MOVING_MPS ? state->standing_s + step_s : 0.0f;
    state->failed |= state->standing_s > LONGEST_STAND_S;
}

void abs_step(abs_state *state, const abs_inputs *sensed, float step_s) {
    const float *sensed_mps = sensed->wheel_speed_mps;
    state->reversing = sensed_mps[FL] + sensed_mps[FR] + sensed_mps[RL] + sensed_mps[RR] < 0.0f;
    const abs_inputs turned = along_travel(*sensed, state->reversing), *inputs = &turned;
    check_wheels(state, inputs, step_s);
    const float master_bar = inputs->master_pressure_bar;
    const bool braking = master_bar > BRAKING_BAR && !state->failed;
    state->speed_mps = vehicle_speed_mps(state, inputs, braking, step_s);
    state->active = false;

    for (int wheel = 0; wheel < WHEELS; wheel++) {
        const float speed_mps = inputs->wheel_speed_mps[wheel];
        if (!braking || state->speed_mps < DROP_OUT_MPS) {
            state->wheel_speed_mps[wheel] = speed_mps;
            state->engaged[wheel] = false;
            state->limit_bar[wheel] = ABS_NO_LIMIT_BAR;
            continue;
        }
        const float wheel_mps2 = (speed_mps - state->wheel_speed_mps[wheel]) / (SMOOTHING_S + step_s);
        state->wheel_speed_mps[wheel] += wheel_mps2 * step_s;

        const float margin_mps = fmaxf(TARGET_SLIP[wheel] * state->speed_mps, LEAST_SLIP_MPS);
        const float error_mps = speed_mps - (state->speed_mps - margin_mps);
        const float foreseen_mps = error_mps + (wheel_mps2 - inputs->ax_mps2) * FORESIGHT_S;

        /* The grip is learnt in proportion to itself, which suits ice and asphalt alike. */
        float grip_bar = state->engaged[wheel] ? state->grip_bar[wheel] : master_bar;
        const float reserve = clamp(foreseen_mps / margin_mps, -2.0f, 1.0f);
        grip_bar += (grip_bar + LEAST_GRIP_BAR) * reserve * step_s / LEARNING_S;
        state->grip_bar[wheel] = clamp(grip_bar, 0.0f, master_bar);
        const float limit_bar = grip_bar + GAIN_BAR_PER_MPS[wheel] * foreseen_mps;
        state->limit_bar[wheel] = clamp(limit_bar, 0.0f, ABS_NO_LIMIT_BAR);
        state->engaged[wheel] |= state->limit_bar[wheel] < master_bar;
        state->active |= state->limit_bar[wheel] < master_bar;
    }
}
