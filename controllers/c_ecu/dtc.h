/* Fault codes, with the status bits of ISO 14229-1. An operation cycle lasts from one power-on to the next. */
#ifndef DTC_H
#define DTC_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    DTC_WHEEL_FL, DTC_WHEEL_FR, DTC_WHEEL_RL, DTC_WHEEL_RR,
    DTC_WHEEL_SPEEDS_LOST, DTC_WHEEL_SPEEDS_CORRUPT,
    DTC_MOTION_LOST, DTC_MOTION_CORRUPT,
    DTC_DRIVER_LOST, DTC_DRIVER_CORRUPT,
    DTC_POWERTRAIN_LOST, DTC_POWERTRAIN_CORRUPT,
    DTCS
} dtc;

enum {
    DTC_TEST_FAILED = 0x01,
    DTC_FAILED_THIS_CYCLE = 0x02,
    DTC_PENDING = 0x04,
    DTC_CONFIRMED = 0x08,
    DTC_FAILED_SINCE_CLEAR = 0x20,
    DTC_AVAILABLE_BITS = 0x2F
};

/* All zero in a new unit. */
typedef struct {
    uint8_t status[DTCS];
    bool tested_this_cycle[DTCS];
} dtc_memory;

extern const uint32_t DTC_NUMBER[DTCS];

void dtc_power_on(dtc_memory *kept);

/* The result of a test that has run to its end. One failure confirms the code. */
void dtc_report(dtc code, bool failed);

uint8_t dtc_status(dtc code);
void dtc_clear(dtc code);

#endif
