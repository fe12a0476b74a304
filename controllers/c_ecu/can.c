#include "can.h"

#define SLOTS 32

static hil_frame queue[SLOTS];
static unsigned queued, taken;

void can_send(const hil_frame *frame) {
    if (queued - taken < SLOTS) {
        queue[queued++ % SLOTS] = *frame;
    }
}

int32_t can_take(hil_frame *frame) {
    if (taken == queued) {
        return 0;
    }
    *frame = queue[taken++ % SLOTS];
    return 1;
}
