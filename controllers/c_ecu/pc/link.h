/* The CAN driver on a PC: SocketCAN, or a pty on which this process looks like a USB adapter. */
#ifndef LINK_H
#define LINK_H

#include <stdbool.h>

#include "hil_firmware.h"

/* All of its state, so that it can outlast a reset. */
typedef struct {
    int descriptor;
    bool is_serial, serial_is_open;
    char received[512], line[160];
    size_t count, position, length;
} can_link;

/* After a failure, ends the process with the system's error. */
void require(bool succeeded, const char *what);

/* Opens a SocketCAN interface or, given NULL, a new pty that speaks slcan. Returns the channel's name. */
const char *link_open(can_link *link, const char *interface);

/* False if no frame has come within about a millisecond. */
bool link_receive(can_link *link, hil_frame *frame);

/* Never waits: a frame that finds no room, or is not for the first bus, is dropped. */
void link_send(can_link *link, const hil_frame *frame);

#endif
