/* What a car gives a unit besides frames: time and power. On a PC, both are read from the bench's frames. */
#ifndef VEHICLE_H
#define VEHICLE_H

#include "../e2e.h"

enum { PERIODIC_MESSAGES = 4 };

/* All zero at first: the ignition then counts as on, and time follows the wall clock. */
typedef struct {
    int64_t now_ms;
    int64_t heard_ms[PERIODIC_MESSAGES]; /* on that clock */
    int64_t wall_ms, bench_gone_wall_ms;
    bool ignition_is_off;
    e2e_counter ignition_counter;
} vehicle_state;

/* Call it for each frame, and with NULL when none has come for a millisecond. */
void vehicle_follow(vehicle_state *vehicle, const hil_frame *frame);

#endif
