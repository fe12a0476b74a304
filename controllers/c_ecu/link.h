/* The CAN driver. To move the ECU to a microcontroller, write these three functions for it. */
#ifndef LINK_H
#define LINK_H

#include <stdbool.h>
#include <stdint.h>

/* A classic frame with an 11-bit id. */
typedef struct {
    uint32_t id;
    uint8_t length;
    uint8_t data[8];
} link_frame;

/* Opens a SocketCAN interface or, given NULL, a new pty that speaks slcan. Returns the channel's name. */
const char *link_open(const char *interface);

/* Waits for the next frame. */
void link_receive(link_frame *frame);

/* Never waits: a frame that finds no room is dropped. */
void link_send(const link_frame *frame);

#endif
