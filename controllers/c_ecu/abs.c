/* Holds each wheel near a target slip, with a PID controller on its pressure limit. */
#include "abs.h"

#include <math.h>

#define BRAKING_BAR 3.0f
#define MOVING_MPS 3.0f
#define LONGEST_LOCK_S 0.5f
#define LONGEST_UNBRAKED_STAND_S 0.15f

/* The rear wheels slip less, which keeps the car stable. Their brakes are weaker, so their gain is higher. */
abs_calibration abs_tuning = {
    .target_slip_front = 0.11f,
    .target_slip_rear = 0.07f,
    .gain_front_bar_per_mps = 1.6f,
    .gain_rear_bar_per_mps = 2.1f,
    .least_slip_mps = 1.4f,
    .drop_out_mps = 1.5f,
    .smoothing_s = 0.011f,
    .correction_s = 0.03f,
    .foresight_s = 0.11f,
    .learning_s = 0.38f,
    .least_grip_bar = 6.0f,
};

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
    const float correction_mps2 = released ? (fastest_mps - state->speed_mps) / abs_tuning.correction_s : 0.0f;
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
    const float axle_mps = fminf(fmaxf(wheel_mps[FL], wheel_mps[FR]), fmaxf(wheel_mps[RL], wheel_mps[RR]));
    const float longest_s = inputs->master_pressure_bar > BRAKING_BAR ? LONGEST_LOCK_S : LONGEST_UNBRAKED_STAND_S;
    for (int wheel = 0; wheel < WHEELS; wheel++) {
        const bool stands = wheel_mps[wheel] <= 0.0f && axle_mps > MOVING_MPS;
        state->suspicion[wheel] = stands ? state->suspicion[wheel] + step_s / longest_s : 0.0f;
        const bool is_faulty = state->suspicion[wheel] > 1.0f, turns = wheel_mps[wheel] > MOVING_MPS;
        state->sensor[wheel] = is_faulty ? SENSOR_FAULTY : turns ? SENSOR_SOUND : SENSOR_UNTESTED;
        state->failed |= is_faulty;
    }
}

void abs_step(abs_state *state, const abs_inputs *sensed, float step_s) {
    const float *sensed_mps = sensed->wheel_speed_mps;
    state->reversing = sensed_mps[FL] + sensed_mps[FR] + sensed_mps[RL] + sensed_mps[RR] < 0.0f;
    const abs_inputs turned = along_travel(*sensed, state->reversing), *inputs = &turned;
    check_wheels(state, inputs, step_s);
    const float master_bar = inputs->master_pressure_bar;
    const bool braking = master_bar > BRAKING_BAR && !state->failed;
    state->speed_mps = vehicle_speed_mps(state, inputs, braking, step_s);
    state->stopping = master_bar > BRAKING_BAR && state->speed_mps > abs_tuning.drop_out_mps;
    state->active = false;

    for (int wheel = 0; wheel < WHEELS; wheel++) {
        const float speed_mps = inputs->wheel_speed_mps[wheel];
        if (!braking || state->speed_mps < abs_tuning.drop_out_mps) {
            state->wheel_speed_mps[wheel] = speed_mps;
            state->engaged[wheel] = false;
            state->limit_bar[wheel] = ABS_NO_LIMIT_BAR;
            continue;
        }
        const float wheel_mps2 = (speed_mps - state->wheel_speed_mps[wheel]) / (abs_tuning.smoothing_s + step_s);
        state->wheel_speed_mps[wheel] += wheel_mps2 * step_s;

        const bool is_front = wheel < RL;
        const float target_slip = is_front ? abs_tuning.target_slip_front : abs_tuning.target_slip_rear;
        const float gain = is_front ? abs_tuning.gain_front_bar_per_mps : abs_tuning.gain_rear_bar_per_mps;
        const float margin_mps = fmaxf(target_slip * state->speed_mps, abs_tuning.least_slip_mps);
        const float error_mps = speed_mps - (state->speed_mps - margin_mps);
        const float foreseen_mps = error_mps + (wheel_mps2 - inputs->ax_mps2) * abs_tuning.foresight_s;

        /* The grip is learnt in proportion to itself, which suits ice and asphalt alike. */
        float grip_bar = state->engaged[wheel] ? state->grip_bar[wheel] : master_bar;
        const float reserve = clamp(foreseen_mps / margin_mps, -2.0f, 1.0f);
        grip_bar += (grip_bar + abs_tuning.least_grip_bar) * reserve * step_s / abs_tuning.learning_s;
        state->grip_bar[wheel] = clamp(grip_bar, 0.0f, master_bar);
        const float limit_bar = grip_bar + gain * foreseen_mps;
        state->limit_bar[wheel] = clamp(limit_bar, 0.0f, ABS_NO_LIMIT_BAR);
        state->engaged[wheel] |= state->limit_bar[wheel] < master_bar;
        state->active |= state->limit_bar[wheel] < master_bar;
    }
}
