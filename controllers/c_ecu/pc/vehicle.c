#define _GNU_SOURCE
#include "vehicle.h"

#include <time.h>

#include "bench.h"

#define BENCH_GONE_MS 2000 /* longer than a stall, or a tick of a slowed bench */
#define LONGEST_LEAP_MS 10 /* of the wall clock, as after a breakpoint */

static const struct {
    uint32_t id;
    int period_ms;
} PERIODIC[PERIODIC_MESSAGES] = {
    {BENCH_WHEEL_SPEEDS_FRAME_ID, BENCH_WHEEL_SPEEDS_CYCLE_TIME_MS},
    {BENCH_MOTION_FRAME_ID, BENCH_MOTION_CYCLE_TIME_MS},
    {BENCH_DRIVER_FRAME_ID, BENCH_DRIVER_CYCLE_TIME_MS},
    {BENCH_POWERTRAIN_FRAME_ID, BENCH_POWERTRAIN_CYCLE_TIME_MS},
};

static bool is(const hil_frame *frame, uint32_t id) { return frame && frame->id == id && frame->flags == 0; }

/* A periodic frame shows that its period has passed. So time follows the bench's clock, even a slowed one. */
static void keep_time(vehicle_state *vehicle, const hil_frame *frame) {
    struct timespec wall;
    clock_gettime(CLOCK_MONOTONIC, &wall);
    const int64_t wall_ms = (int64_t)wall.tv_sec * 1000 + wall.tv_nsec / 1000000, leap_ms = wall_ms - vehicle->wall_ms;
    vehicle->wall_ms = wall_ms;
    for (int message = 0; message < PERIODIC_MESSAGES; message++) {
        if (is(frame, PERIODIC[message].id)) {
            const int64_t due_ms = vehicle->heard_ms[message] + PERIODIC[message].period_ms;
            vehicle->now_ms = vehicle->heard_ms[message] = due_ms > vehicle->now_ms ? due_ms : vehicle->now_ms;
            vehicle->bench_gone_wall_ms = wall_ms + BENCH_GONE_MS;
        }
    }
    if (wall_ms > vehicle->bench_gone_wall_ms) {
        vehicle->now_ms += leap_ms < LONGEST_LEAP_MS ? leap_ms : LONGEST_LEAP_MS;
    }
}

void vehicle_follow(vehicle_state *vehicle, const hil_frame *frame) {
    keep_time(vehicle, frame);
    struct bench_powertrain_t message;
    if (is(frame, BENCH_POWERTRAIN_FRAME_ID) && e2e_check(frame, &vehicle->ignition_counter) &&
        bench_powertrain_unpack(&message, frame->data, frame->length) == 0 &&
        bench_powertrain_ignition_is_in_range(message.ignition)) {
        vehicle->ignition_is_off = !message.ignition;
    }
}
