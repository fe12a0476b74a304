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
#include <linux/can/raw.h>
#include <net/if.h>
#include <sys/socket.h>
#endif

void require(bool succeeded, const char *what) {
    if (!succeeded) {
        perror(what);
        exit(2);
    }
}

static size_t get(int descriptor, void *bytes, size_t room) {
    fd_set set;
    FD_ZERO(&set);
    FD_SET(descriptor, &set);
    select(descriptor + 1, &set, NULL, NULL, &(struct timeval){.tv_usec = 1000});
    const ssize_t count = read(descriptor, bytes, room);
    require(count >= 0 || errno == EAGAIN, "receive");
    return count > 0 ? (size_t)count : 0;
}

static void put(int descriptor, const void *bytes, size_t count) {
    require(write(descriptor, bytes, count) >= 0 || errno == EAGAIN || errno == ENOBUFS, "send");
}

/* slcan: one line for each frame or command. A frame has a letter, its id, a length code and its data. */

static const char LETTERS[] = "tTrRdDbB"; /* a capital has an extended id */
static const uint8_t FLAGS[] = {0, HIL_REMOTE, HIL_FD, HIL_FD | HIL_BITRATE_SWITCH};
static const uint8_t LENGTHS[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 20, 24, 32, 48, 64};

static uint8_t flags_of(size_t letter) { return FLAGS[letter / 2] | (letter % 2 ? HIL_EXTENDED : 0); }
static int id_digits(const hil_frame *frame) { return frame->flags & HIL_EXTENDED ? 8 : 3; }
static int data_bytes(const hil_frame *frame) { return frame->flags & HIL_REMOTE ? 0 : frame->length; }

static const char *serial_open(can_link *link) {
    const int descriptor = link->descriptor = posix_openpt(O_RDWR | O_NOCTTY);
    require(descriptor >= 0 && grantpt(descriptor) == 0 && unlockpt(descriptor) == 0, "pty");
    /* Holding the far end open lets the bench come and go. */
    const int far_end = open(ptsname(descriptor), O_RDWR | O_NOCTTY);
    struct termios mode;
    require(far_end >= 0 && tcgetattr(far_end, &mode) == 0, "pty");
    cfmakeraw(&mode);
    tcsetattr(far_end, TCSANOW, &mode);
    return ptsname(descriptor);
}

static bool serial_parse(can_link *link, hil_frame *frame) {
    const char *line = link->line, *letter = memchr(LETTERS, line[0], strlen(LETTERS));
    if (line[0] == 'O' || line[0] == 'C') {
        link->serial_is_open = line[0] == 'O';
    }
    if (!letter) {
        return false;
    }
    *frame = (hil_frame){.flags = flags_of((size_t)(letter - LETTERS))};
    unsigned id, code;
    if (sscanf(line + 1, frame->flags & HIL_EXTENDED ? "%8x%1x" : "%3x%1x", &id, &code) != 2 ||
        code > (frame->flags & HIL_FD ? 15 : 8)) {
        return false;
    }
    frame->id = id;
    frame->length = LENGTHS[code];
    const char *data = line + 2 + id_digits(frame);
    bool is_whole = line + strlen(line) == data + 2 * data_bytes(frame);
    for (int i = 0; is_whole && i < data_bytes(frame); i++) {
        is_whole = sscanf(data + 2 * i, "%2hhx", &frame->data[i]) == 1;
    }
    return is_whole;
}

static bool serial_receive(can_link *link, hil_frame *frame) {
    if (link->position == link->count) {
        link->position = 0;
        link->count = get(link->descriptor, link->received, sizeof link->received);
    }
    while (link->position < link->count) {
        const char next = link->received[link->position++];
        if (next == '\r') {
            link->line[link->length] = '\0';
            link->length = 0;
            if (serial_parse(link, frame)) {
                return true;
            }
        } else if (link->length < sizeof link->line - 1) {
            link->line[link->length++] = next;
        }
    }
    return false;
}

static void serial_send(can_link *link, const hil_frame *frame) {
    unsigned letter = 0, code = 0;
    while (letter < 7 && flags_of(letter) != frame->flags) {
        letter++;
    }
    while (code < 15 && LENGTHS[code] < frame->length) {
        code++;
    }
    char line[sizeof link->line];
    int length = snprintf(line, sizeof line, "%c%0*X%X", LETTERS[letter], id_digits(frame), (unsigned)frame->id, code);
    for (int i = 0; i < data_bytes(frame) && i < LENGTHS[code]; i++) {
        length += snprintf(line + length, 3, "%02X", frame->data[i]);
    }
    line[length++] = '\r';
    if (link->serial_is_open) {
        put(link->descriptor, line, (size_t)length);
    }
}

/* SocketCAN */

#ifdef __linux__
static const char *socket_open(can_link *link, const char *interface) {
    const struct sockaddr_can address = {.can_family = AF_CAN, .can_ifindex = (int)if_nametoindex(interface)};
    require(address.can_ifindex != 0, interface);
    link->descriptor = socket(PF_CAN, SOCK_RAW, CAN_RAW);
    require(link->descriptor >= 0, interface);
    setsockopt(link->descriptor, SOL_CAN_RAW, CAN_RAW_FD_FRAMES, &(int){1}, sizeof(int));
    require(bind(link->descriptor, (const struct sockaddr *)&address, sizeof address) == 0, interface);
    return interface;
}

static bool socket_receive(can_link *link, hil_frame *frame) {
    struct canfd_frame raw = {0};
    const size_t size = get(link->descriptor, &raw, sizeof raw);
    *frame = (hil_frame){.id = raw.can_id & CAN_EFF_MASK, .length = raw.len};
    frame->flags = (raw.can_id & CAN_EFF_FLAG ? HIL_EXTENDED : 0) | (raw.can_id & CAN_RTR_FLAG ? HIL_REMOTE : 0);
    if (size == CANFD_MTU) {
        frame->flags |= HIL_FD | (raw.flags & CANFD_BRS ? HIL_BITRATE_SWITCH : 0);
    }
    memcpy(frame->data, raw.data, sizeof frame->data);
    return size > 0;
}

static void socket_send(can_link *link, const hil_frame *frame) {
    struct canfd_frame raw = {.can_id = frame->id, .len = frame->length};
    raw.can_id |= (frame->flags & HIL_EXTENDED ? CAN_EFF_FLAG : 0) | (frame->flags & HIL_REMOTE ? CAN_RTR_FLAG : 0);
    raw.flags = frame->flags & HIL_BITRATE_SWITCH ? CANFD_BRS : 0;
    memcpy(raw.data, frame->data, sizeof raw.data);
    put(link->descriptor, &raw, frame->flags & HIL_FD ? CANFD_MTU : CAN_MTU);
}
#else
#define socket_open(link, interface) (errno = ENODEV, require(false, interface), interface)
#define socket_receive(link, frame) false
#define socket_send(link, frame) (void)0
#endif

const char *link_open(can_link *link, const char *interface) {
    link->is_serial = interface == NULL;
    const char *channel = link->is_serial ? serial_open(link) : socket_open(link, interface);
    fcntl(link->descriptor, F_SETFL, O_NONBLOCK);
    return channel;
}

bool link_receive(can_link *link, hil_frame *frame) {
    return link->is_serial ? serial_receive(link, frame) : socket_receive(link, frame);
}

void link_send(can_link *link, const hil_frame *frame) {
    if (frame->bus == 0) {
        link->is_serial ? serial_send(link, frame) : socket_send(link, frame);
    }
}
