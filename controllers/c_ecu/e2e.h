/* AUTOSAR E2E profile 1 with the CAN id as data id: a CRC in byte 0, a counter in the low half of byte 1. */
#ifndef E2E_H
#define E2E_H

#include <stdbool.h>

#include "hil_firmware.h"

/* One for each message. Zero before its first frame. */
typedef struct {
    uint8_t next;
} e2e_counter;

void e2e_protect(hil_frame *frame, e2e_counter *counter);

/* False for a wrong checksum or a repeated counter. A lost frame is tolerated. */
bool e2e_check(const hil_frame *frame, e2e_counter *counter);

#endif
