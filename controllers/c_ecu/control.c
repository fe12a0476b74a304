/* A cycle starts as a Motion frame arrives, so that it has the newest data. Without those, a timer starts it. */
#include "control.h"

#include <math.h>

#include "bench.h"
#include "can.h"
#include "dtc.h"
#include "e2e.h"
#include "inputs.h"
#include "xcp.h"

#define CYCLE_MS BENCH_MOTION_CYCLE_TIME_MS
#define CYCLES_PER_STATUS (BENCH_ECU_STATUS_CYCLE_TIME_MS / CYCLE_MS)
#define PATIENCE_MS 3 /* with a late Motion frame */
#define NO_TORQUE_LIMIT_NM 30000.0f

abs_state control_state;
static int due_in_ms = CYCLE_MS;

static void send_pressures(const abs_state *state) {
    static e2e_counter counter;
    float bar[WHEELS];
    for (int wheel = 0; wheel < WHEELS; wheel++) {
        bar[wheel] = fminf(inputs.values.master_pressure_bar, state->active ? state->limit_bar[wheel] : INFINITY);
    }
    const struct bench_brake_pressure_t message = {
        .pressure_fl = bench_brake_pressure_pressure_fl_encode(bar[FL]),
        .pressure_fr = bench_brake_pressure_pressure_fr_encode(bar[FR]),
        .pressure_rl = bench_brake_pressure_pressure_rl_encode(bar[RL]),
        .pressure_rr = bench_brake_pressure_pressure_rr_encode(bar[RR]),
    };
    hil_frame frame = {.id = BENCH_BRAKE_PRESSURE_FRAME_ID, .length = BENCH_BRAKE_PRESSURE_LENGTH};
    bench_brake_pressure_pack(frame.data, &message, frame.length);
    e2e_protect(&frame, &counter);
    can_send(&frame);
}

static void send_status(const abs_state *state) {
    static e2e_counter counter;
    const float speed_mps = state->reversing ? -state->speed_mps : state->speed_mps;
    const struct bench_ecu_status_t message = {
        .abs_active = state->active,
        .torque_limit = bench_ecu_status_torque_limit_encode(NO_TORQUE_LIMIT_NM),
        .speed_estimate = bench_ecu_status_speed_estimate_encode(speed_mps),
        .warning_lamp = inputs.has_lost || state->failed,
        .ready = 1,
    };
    hil_frame frame = {.id = BENCH_ECU_STATUS_FRAME_ID, .length = BENCH_ECU_STATUS_LENGTH};
    bench_ecu_status_pack(frame.data, &message, frame.length);
    e2e_protect(&frame, &counter);
    can_send(&frame);
}

/* Without sound inputs the driver's pressure stands. Without the pedal's, the brakes get no command at all. */
static void cycle(abs_state *state) {
    static unsigned cycles;
    if (inputs.has_all) {
        abs_step(state, &inputs.values, CYCLE_MS / 1000.0f);
    } else {
        *state = (abs_state){.failed = state->failed};
    }
    for (int wheel = 0; wheel < WHEELS; wheel++) {
        if (state->sensor[wheel] != SENSOR_UNTESTED) {
            dtc_report(DTC_WHEEL_FL + wheel, state->sensor[wheel] == SENSOR_FAULTY);
        }
    }
    if (inputs.has_pedal) {
        send_pressures(state);
    }
    if (cycles++ % CYCLES_PER_STATUS == 0) {
        send_status(state);
    }
    xcp_event();
}

void control_receive(const hil_frame *frame) {
    if (inputs.ignition && frame->id == BENCH_MOTION_FRAME_ID) {
        due_in_ms = CYCLE_MS + PATIENCE_MS;
        cycle(&control_state);
    }
}

void control_step(void) {
    if (inputs.ignition && --due_in_ms == 0) {
        due_in_ms = CYCLE_MS;
        cycle(&control_state);
    }
}
