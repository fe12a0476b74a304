/* bench.h is generated from bench.dbc. */
#include "inputs.h"

#include "bench.h"
#include "dtc.h"
#include "e2e.h"

#define WHEEL_RADIUS_M 0.31f
#define TIMEOUT_MS 50

enum { WHEEL_SPEEDS, MOTION, DRIVER, POWERTRAIN, MESSAGES };

/* When something last happened, or else the time of power-on. */
typedef struct {
    bool ever;
    uint64_t ms;
} stamp;

input_state inputs;
static uint64_t now_ms; /* with the ignition on */
static stamp heard[MESSAGES], valid[MESSAGES], valid_wheel[WHEELS];
static e2e_counter counters[MESSAGES];

static bool is_overdue(stamp last) { return now_ms - last.ms > TIMEOUT_MS; }
static bool is_fresh(stamp last) { return last.ever && !is_overdue(last); }

static bool read_wheel_speeds(const hil_frame *frame) {
    struct bench_wheel_speeds_t message;
    if (bench_wheel_speeds_unpack(&message, frame->data, frame->length) != 0) {
        return false;
    }
    const int16_t raw[WHEELS] = {
        message.wheel_speed_fl, message.wheel_speed_fr, message.wheel_speed_rl, message.wheel_speed_rr};
    for (int wheel = 0; wheel < WHEELS; wheel++) {
        if (bench_wheel_speeds_wheel_speed_fl_is_in_range(raw[wheel])) {
            const float radps = bench_wheel_speeds_wheel_speed_fl_decode(raw[wheel]);
            inputs.values.wheel_speed_mps[wheel] = radps * WHEEL_RADIUS_M;
            valid_wheel[wheel] = (stamp){true, now_ms};
        }
    }
    return true;
}

static bool read_motion(const hil_frame *frame) {
    struct bench_motion_t message;
    if (!e2e_check(frame, &counters[MOTION]) || bench_motion_unpack(&message, frame->data, frame->length) != 0 ||
        !bench_motion_accel_x_is_in_range(message.accel_x)) {
        return false;
    }
    inputs.values.ax_mps2 = bench_motion_accel_x_decode(message.accel_x);
    return true;
}

static bool read_driver(const hil_frame *frame) {
    struct bench_driver_t message;
    if (!e2e_check(frame, &counters[DRIVER]) || bench_driver_unpack(&message, frame->data, frame->length) != 0 ||
        !bench_driver_master_pressure_is_in_range(message.master_pressure)) {
        return false;
    }
    inputs.values.master_pressure_bar = bench_driver_master_pressure_decode(message.master_pressure);
    return true;
}

static bool read_powertrain(const hil_frame *frame) {
    struct bench_powertrain_t message;
    if (!e2e_check(frame, &counters[POWERTRAIN]) ||
        bench_powertrain_unpack(&message, frame->data, frame->length) != 0 ||
        !bench_powertrain_ignition_is_in_range(message.ignition)) {
        return false;
    }
    inputs.ignition = message.ignition;
    return true;
}

static const struct {
    uint32_t id;
    bool (*read)(const hil_frame *frame);
    dtc lost, corrupt;
} MESSAGE[MESSAGES] = {
    {BENCH_WHEEL_SPEEDS_FRAME_ID, read_wheel_speeds, DTC_WHEEL_SPEEDS_LOST, DTC_WHEEL_SPEEDS_CORRUPT},
    {BENCH_MOTION_FRAME_ID, read_motion, DTC_MOTION_LOST, DTC_MOTION_CORRUPT},
    {BENCH_DRIVER_FRAME_ID, read_driver, DTC_DRIVER_LOST, DTC_DRIVER_CORRUPT},
    {BENCH_POWERTRAIN_FRAME_ID, read_powertrain, DTC_POWERTRAIN_LOST, DTC_POWERTRAIN_CORRUPT},
};

void inputs_receive(const hil_frame *frame) {
    for (int message = 0; message < MESSAGES; message++) {
        if (frame->id == MESSAGE[message].id) {
            heard[message] = (stamp){true, now_ms};
            if (MESSAGE[message].read(frame)) {
                valid[message] = heard[message];
            }
        }
    }
}

static void need(stamp last) {
    inputs.has_all &= is_fresh(last);
    inputs.has_lost |= is_overdue(last);
}

void inputs_step(void) {
    if (!inputs.ignition) {
        return;
    }
    now_ms++;
    for (int message = 0; message < MESSAGES; message++) {
        if (heard[message].ever || is_overdue(heard[message])) {
            dtc_report(MESSAGE[message].lost, is_overdue(heard[message]));
        }
        if (heard[message].ever && heard[message].ms + 1 == now_ms) { /* only a frame can be corrupt */
            dtc_report(MESSAGE[message].corrupt, is_overdue(valid[message]));
        }
    }
    inputs.has_pedal = inputs.has_all = is_fresh(valid[DRIVER]);
    inputs.has_lost = is_overdue(valid[DRIVER]);
    need(valid[MOTION]);
    for (int wheel = 0; wheel < WHEELS; wheel++) {
        need(valid_wheel[wheel]);
        if (is_overdue(valid_wheel[wheel]) && is_fresh(valid[WHEEL_SPEEDS])) {
            dtc_report(DTC_WHEEL_FL + wheel, true);
        }
    }
}
