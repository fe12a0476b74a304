/* The frames that wait for the bus. */
#ifndef CAN_H
#define CAN_H

#include "hil_firmware.h"

/* Never waits: a frame that finds no room is dropped. */
void can_send(const hil_frame *frame);

/* For the driver. Takes the oldest frame and returns 1, or returns 0. */
int32_t can_take(hil_frame *frame);

#endif
