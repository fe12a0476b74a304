/* The link on a PC: SocketCAN, or a pty on which this process looks like a USB adapter. */
#define _GNU_SOURCE
#include "link.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <termios.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/can.h>
#include <net/if.h>
#include <sys/socket.h>
#endif

static int descriptor;
static bool is_serial, serial_is_open;

static void require(bool succeeded, const char *what) {
    if (!succeeded) {
        perror(what);
        exit(2);
    }
}

static size_t get(void *bytes, size_t room) {
    fd_set set;
    FD_ZERO(&set);
    FD_SET(descriptor, &set);
    select(descriptor + 1, &set, NULL, NULL, NULL);
    const ssize_t count = read(descriptor, bytes, room);
    require(count >= 0 || errno == EAGAIN, "receive");
    return count > 0 ? (size_t)count : 0;
}

static void put(const void *bytes, size_t count) {
    require(write(descriptor, bytes, count) >= 0 || errno == EAGAIN || errno == ENOBUFS, "send");
}

/* slcan: one line for each frame or command. */

static const char *serial_open(void) {
    descriptor = posix_openpt(O_RDWR | O_NOCTTY);
    require(descriptor >= 0 && grantpt(descriptor) == 0 && unlockpt(descriptor) == 0, "pty");
    /* Holding the far end open lets the bench come and go. */
    const int far_end = open(ptsname(descriptor), O_RDWR | O_NOCTTY);
    struct termios mode;
    require(far_end >= 0 && tcgetattr(far_end, &mode) == 0, "pty");
    cfmakeraw(&mode);
    tcsetattr(far_end, TCSANOW, &mode);
    return ptsname(descriptor);
}

static bool serial_parse(const char *line, link_frame *frame) {
    unsigned id, length;
    if (line[0] == 'O' || line[0] == 'C') {
        serial_is_open = line[0] == 'O';
    }
    if (sscanf(line, "t%3x%1u", &id, &length) != 2 || length > 8 || strlen(line) != 5 + 2 * length) {
        return false;
    }
    *frame = (link_frame){.id = id, .length = (uint8_t)length};
    for (unsigned i = 0; i < length; i++) {
        if (sscanf(line + 5 + 2 * i, "%2hhx", &frame->data[i]) != 1) {
            return false;
        }
    }
    return true;
}

static void serial_receive(link_frame *frame) {
    static char received[512], line[32];
    static size_t count, position, length;
    for (;;) {
        while (position == count) {
            position = 0;
            count = get(received, sizeof received);
        }
        const char next = received[position++];
        if (next == '\r') {
            line[length] = '\0';
            length = 0;
            if (serial_parse(line, frame)) {
                return;
            }
        } else if (length < sizeof line - 1) {
            line[length++] = next;
        }
    }
}

static void serial_send(const link_frame *frame) {
    char line[32];
    int length = snprintf(line, sizeof line, "t%03X%u", (unsigned)frame->id, frame->length);
    for (int i = 0; i < frame->length; i++) {
        length += snprintf(line + length, 3, "%02X", frame->data[i]);
    }
    line[length++] = '\r';
    if (serial_is_open) {
        put(line, (size_t)length);
    }
}

/* SocketCAN. Extended, remote and error frames keep their flags in the id, so they match no message. */

#ifdef __linux__
static const char *socket_open(const char *interface) {
    const struct sockaddr_can address = {.can_family = AF_CAN, .can_ifindex = (int)if_nametoindex(interface)};
    require(address.can_ifindex != 0, interface);
    descriptor = socket(PF_CAN, SOCK_RAW, CAN_RAW);
    require(descriptor >= 0, interface);
    require(bind(descriptor, (const struct sockaddr *)&address, sizeof address) == 0, interface);
    return interface;
}

static void socket_receive(link_frame *frame) {
    struct can_frame raw;
    while (get(&raw, sizeof raw) != sizeof raw) {
    }
    *frame = (link_frame){.id = raw.can_id, .length = raw.can_dlc};
    memcpy(frame->data, raw.data, sizeof frame->data);
}

static void socket_send(const link_frame *frame) {
    struct can_frame raw = {.can_id = frame->id, .can_dlc = frame->length};
    memcpy(raw.data, frame->data, frame->length);
    put(&raw, sizeof raw);
}
#else
#define socket_open(interface) (errno = ENODEV, require(false, interface), interface)
#define socket_receive(frame) (void)0
#define socket_send(frame) (void)0
#endif

const char *link_open(const char *interface) {
    is_serial = interface == NULL;
    const char *channel = is_serial ? serial_open() : socket_open(interface);
    fcntl(descriptor, F_SETFL, O_NONBLOCK);
    return channel;
}

void link_receive(link_frame *frame) { is_serial ? serial_receive(frame) : socket_receive(frame); }

void link_send(const link_frame *frame) { is_serial ? serial_send(frame) : socket_send(frame); }
