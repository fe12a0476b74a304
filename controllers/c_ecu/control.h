/* Runs the control law, and sends its commands and the warning lamp. */
#ifndef CONTROL_H
#define CONTROL_H

#include "abs.h"
#include "hil_firmware.h"

extern abs_state control_state;

void control_receive(const hil_frame *frame);
void control_step(void);

#endif
