/* An ABS ECU: frames in, control law, frames out. bench.h is generated from bench.dbc.
 *
 *   ecu          speaks slcan on a new pty, and prints its name
 *   ecu can0     uses a SocketCAN interface
 *
 * It steps on each Motion frame, so it follows the bench's clock even when that is slowed.
 */
#include <math.h>
#include <stdio.h>

#include "abs.h"
#include "bench.h"
#include "e2e.h"
#include "link.h"

#define WHEEL_RADIUS_M 0.31f
#define STEP_S (BENCH_MOTION_CYCLE_TIME_MS / 1000.0f)
#define STEPS_PER_STATUS (BENCH_ECU_STATUS_CYCLE_TIME_MS / BENCH_MOTION_CYCLE_TIME_MS)
#define FRESH_STEPS 10
#define NO_TORQUE_LIMIT_NM 30000.0f

static abs_inputs inputs;
static abs_state state;
static bool ignition, motion_is_valid;
static int wheel_speeds_fresh, pedal_fresh; /* steps until the input is too old to use */

static void send_pressures(void) {
    static e2e_counter counter;
    float bar[WHEELS];
    for (int wheel = 0; wheel < WHEELS; wheel++) {
        bar[wheel] = fminf(inputs.master_pressure_bar, state.active ? state.limit_bar[wheel] : INFINITY);
    }
    const struct bench_brake_pressure_t message = {
        .pressure_fl = bench_brake_pressure_pressure_fl_encode(bar[FL]),
        .pressure_fr = bench_brake_pressure_pressure_fr_encode(bar[FR]),
        .pressure_rl = bench_brake_pressure_pressure_rl_encode(bar[RL]),
        .pressure_rr = bench_brake_pressure_pressure_rr_encode(bar[RR]),
    };
    link_frame frame = {.id = BENCH_BRAKE_PRESSURE_FRAME_ID, .length = BENCH_BRAKE_PRESSURE_LENGTH};
    bench_brake_pressure_pack(frame.data, &message, frame.length);
    e2e_protect(&frame, &counter);
    link_send(&frame);
}

static void send_status(bool healthy) {
    static e2e_counter counter;
    const struct bench_ecu_status_t message = {
        .abs_active = state.active,
        .torque_limit = bench_ecu_status_torque_limit_encode(NO_TORQUE_LIMIT_NM),
        .speed_estimate = bench_ecu_status_speed_estimate_encode(state.reversing ? -state.speed_mps : state.speed_mps),
        .warning_lamp = !healthy,
        .ready = 1,
    };
    link_frame frame = {.id = BENCH_ECU_STATUS_FRAME_ID, .length = BENCH_ECU_STATUS_LENGTH};
    bench_ecu_status_pack(frame.data, &message, frame.length);
    e2e_protect(&frame, &counter);
    link_send(&frame);
}

/* Without sound inputs the driver's pressure stands. Without the pedal's, the brakes get no command at all. */
static void step(void) {
    static unsigned steps;
    const bool healthy = motion_is_valid && wheel_speeds_fresh && pedal_fresh;
    if (healthy) {
        abs_step(&state, &inputs, STEP_S);
    } else {
        state = (abs_state){.failed = state.failed};
    }
    if (pedal_fresh) {
        send_pressures();
    }
    if (steps++ % STEPS_PER_STATUS == 0) {
        send_status(healthy && !state.failed);
    }
    wheel_speeds_fresh -= wheel_speeds_fresh > 0;
    pedal_fresh -= pedal_fresh > 0;
}

static void on_wheel_speeds(const link_frame *frame) {
    struct bench_wheel_speeds_t message;
    if (bench_wheel_speeds_unpack(&message, frame->data, frame->length) != 0) {
        return;
    }
    const int16_t raw[WHEELS] = {
        message.wheel_speed_fl, message.wheel_speed_fr, message.wheel_speed_rl, message.wheel_speed_rr};
    for (int wheel = 0; wheel < WHEELS; wheel++) {
        if (!bench_wheel_speeds_wheel_speed_fl_is_in_range(raw[wheel])) {
            return;
        }
        inputs.wheel_speed_mps[wheel] = bench_wheel_speeds_wheel_speed_fl_decode(raw[wheel]) * WHEEL_RADIUS_M;
    }
    wheel_speeds_fresh = FRESH_STEPS;
}

static void on_driver(const link_frame *frame) {
    static e2e_counter counter;
    struct bench_driver_t message;
    if (e2e_check(frame, &counter) && bench_driver_unpack(&message, frame->data, frame->length) == 0 &&
        bench_driver_master_pressure_is_in_range(message.master_pressure)) {
        inputs.master_pressure_bar = bench_driver_master_pressure_decode(message.master_pressure);
        pedal_fresh = FRESH_STEPS;
    }
}

static void on_powertrain(const link_frame *frame) {
    static e2e_counter counter;
    struct bench_powertrain_t message;
    if (e2e_check(frame, &counter) && bench_powertrain_unpack(&message, frame->data, frame->length) == 0) {
        ignition = message.ignition == 1;
    }
}

static void on_motion(const link_frame *frame) {
    static e2e_counter counter;
    struct bench_motion_t message;
    motion_is_valid = e2e_check(frame, &counter) &&
                      bench_motion_unpack(&message, frame->data, frame->length) == 0 &&
                      bench_motion_accel_x_is_in_range(message.accel_x);
    if (motion_is_valid) {
        inputs.ax_mps2 = bench_motion_accel_x_decode(message.accel_x);
    }
    if (ignition) {
        step();
    }
}

int main(int count, char **arguments) {
    puts(link_open(count > 1 ? arguments[1] : NULL));
    fflush(stdout);
    for (;;) {
        link_frame frame;
        link_receive(&frame);
        switch (frame.id) {
        case BENCH_WHEEL_SPEEDS_FRAME_ID: on_wheel_speeds(&frame); break;
        case BENCH_DRIVER_FRAME_ID: on_driver(&frame); break;
        case BENCH_POWERTRAIN_FRAME_ID: on_powertrain(&frame); break;
        case BENCH_MOTION_FRAME_ID: on_motion(&frame); break;
        }
    }
}
