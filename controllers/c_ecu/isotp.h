/* ISO 15765-2 on classic CAN with normal addressing: messages that are longer than a frame. */
#ifndef ISOTP_H
#define ISOTP_H

#include <stdbool.h>

#include "hil_firmware.h"

#define ISOTP_PHYSICAL_ID 0x7E0
#define ISOTP_FUNCTIONAL_ID 0x7DF
#define ISOTP_RESPONSE_ID 0x7E8
#define ISOTP_MAX_BYTES 256

typedef struct {
    size_t length;
    uint8_t data[ISOTP_MAX_BYTES];
} isotp_message;

/* The message that this frame completes, or NULL. It lasts until the next call. */
const isotp_message *isotp_receive(const hil_frame *frame);

/* Takes the place of a message that is still being sent. */
void isotp_send(const isotp_message *message);

void isotp_step(void);

#endif
