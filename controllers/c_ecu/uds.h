/* A UDS server (ISO 14229-1). */
#ifndef UDS_H
#define UDS_H

#include <stdbool.h>

#include "hil_firmware.h"

void uds_receive(const hil_frame *frame);
void uds_step(void);
bool uds_wants_reset(void);

#endif
