#include "dtc.h"

/* Two bytes of code, and one for the type of failure: 87 is a missing message, and 81 is invalid data. */
const uint32_t DTC_NUMBER[DTCS] = {
    [DTC_WHEEL_FL] = 0x403500, /* C0035 */
    [DTC_WHEEL_FR] = 0x404000,
    [DTC_WHEEL_RL] = 0x404500,
    [DTC_WHEEL_RR] = 0x405000,
    [DTC_WHEEL_SPEEDS_LOST] = 0xD00087, /* U1000 */
    [DTC_WHEEL_SPEEDS_CORRUPT] = 0xD00081,
    [DTC_MOTION_LOST] = 0xC12587, /* U0125 */
    [DTC_MOTION_CORRUPT] = 0xC12581,
    [DTC_DRIVER_LOST] = 0xC12687, /* U0126 */
    [DTC_DRIVER_CORRUPT] = 0xC12681,
    [DTC_POWERTRAIN_LOST] = 0xC10087, /* U0100 */
    [DTC_POWERTRAIN_CORRUPT] = 0xC10081,
};

static dtc_memory *memory;

void dtc_power_on(dtc_memory *kept) {
    memory = kept;
    for (dtc code = 0; code < DTCS; code++) {
        if (memory->tested_this_cycle[code] && !(memory->status[code] & DTC_FAILED_THIS_CYCLE)) {
            memory->status[code] &= ~DTC_PENDING;
        }
        memory->status[code] &= ~(DTC_TEST_FAILED | DTC_FAILED_THIS_CYCLE);
        memory->tested_this_cycle[code] = false;
    }
}

void dtc_report(dtc code, bool failed) {
    memory->tested_this_cycle[code] = true;
    memory->status[code] = failed ? DTC_AVAILABLE_BITS : memory->status[code] & ~DTC_TEST_FAILED;
}

uint8_t dtc_status(dtc code) { return memory->status[code]; }

void dtc_clear(dtc code) {
    memory->status[code] = 0;
    memory->tested_this_cycle[code] = false;
}
