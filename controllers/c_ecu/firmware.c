/* An ABS ECU: where frames and time come in, and are handed to each module. */
#include "can.h"
#include "control.h"
#include "dtc.h"
#include "inputs.h"
#include "uds.h"
#include "xcp.h"

/* What a real unit has in its EEPROM. */
typedef struct {
    dtc_memory faults;
} kept_memory;

static int32_t power_on(void *memory) {
    kept_memory *kept = memory;
    dtc_power_on(&kept->faults);
    return 0;
}

static int32_t receive(const hil_frame *frame) {
    if (frame->bus != 0 || frame->flags != 0) { /* all its messages are classic, with 11-bit ids */
        return 0;
    }
    inputs_receive(frame);
    control_receive(frame);
    uds_receive(frame);
    xcp_receive(frame);
    return uds_wants_reset() ? HIL_RESET : 0;
}

static int32_t step(void) {
    inputs_step();
    control_step();
    uds_step();
    return 0;
}

HIL_FIRMWARE(power_on, receive, step, can_take, sizeof(kept_memory));
