/* Frames to inputs, with timeouts and their fault codes. */
#ifndef INPUTS_H
#define INPUTS_H

#include "abs.h"
#include "hil_firmware.h"

typedef struct {
    abs_inputs values; /* the last valid ones */
    bool ignition;
    bool has_pedal; /* its value is fresh */
    bool has_all;   /* so are all that the ABS needs */
    bool has_lost;  /* one of those has timed out */
} input_state;

extern input_state inputs;

void inputs_receive(const hil_frame *frame);
void inputs_step(void);

#endif
