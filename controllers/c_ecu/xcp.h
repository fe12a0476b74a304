/* An XCP server on CAN: calibration in RAM, and one dynamic DAQ list. a2l/describe.c tells tools of it. */
#ifndef XCP_H
#define XCP_H

#include "hil_firmware.h"

#define XCP_COMMAND_ID 0x7F0
#define XCP_REPLY_ID 0x7F1
#define XCP_MAX_ODTS 16

/* A PC's addresses have 64 bits and change with each start, so tools get these fixed ones. */
#define XCP_EPK_ADDRESS 0x08000000u
#define XCP_CALIBRATION_ADDRESS 0x20000000u
#define XCP_STATE_ADDRESS 0x20010000u

void xcp_receive(const hil_frame *frame);

/* Event 0, at the end of each control cycle. */
void xcp_event(void);

#endif
