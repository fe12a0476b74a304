#include "isotp.h"

#include <string.h>

#include "can.h"

#define TIMEOUT_MS 1000 /* N_Bs and N_Cr */
#define BLOCK_SIZE 8    /* what this end asks of a sender */
#define ST_MIN_MS 1
#define PADDING 0xAA

enum { SINGLE = 0x00, FIRST = 0x10, CONSECUTIVE = 0x20, FLOW_CONTROL = 0x30 };
enum { CLEAR_TO_SEND, WAIT, TOO_LONG };

/* It is under way while `done` is less than its length. */
typedef struct {
    isotp_message message;
    size_t done;
    unsigned frames;     /* so far; the low four bits are the next sequence number */
    unsigned timeout_ms; /* left for the other end's next frame; 0 if none is awaited */
} transfer;

static transfer in, out;
static unsigned block_left, gap_ms, pause_ms; /* of `out`. A block of 0 has no end. */

static size_t left(const transfer *each, size_t most) {
    const size_t count = each->message.length - each->done;
    return count < most ? count : most;
}

static void abandon(transfer *each) {
    each->done = each->message.length;
    each->timeout_ms = 0;
}

static hil_frame padded(uint8_t first_byte) {
    hil_frame frame = {.id = ISOTP_RESPONSE_ID, .length = 8, .data = {first_byte}};
    memset(frame.data + 1, PADDING, 7);
    return frame;
}

/* Sending */

static void send_part(hil_frame frame, size_t start) {
    const size_t count = left(&out, 8 - start);
    memcpy(frame.data + start, out.message.data + out.done, count);
    out.done += count;
    out.frames++;
    can_send(&frame);
}

void isotp_send(const isotp_message *message) {
    out = (transfer){.message = *message};
    if (message->length <= 7) {
        send_part(padded(SINGLE | message->length), 1);
        return;
    }
    hil_frame frame = padded(FIRST | message->length >> 8);
    frame.data[1] = (uint8_t)message->length;
    send_part(frame, 2);
    out.timeout_ms = TIMEOUT_MS;
    pause_ms = 0;
}

static void on_flow_control(const hil_frame *frame) {
    const uint8_t status = frame->data[0] & 0x0F, st_min = frame->data[2];
    if (!out.timeout_ms || frame->length < 3) {
        return;
    }
    if (status == CLEAR_TO_SEND) {
        out.timeout_ms = 0;
        block_left = frame->data[1];
        /* F1 to F9 are under a millisecond. A reserved value counts as the longest. */
        gap_ms = st_min <= 0x7F ? st_min : st_min >= 0xF1 && st_min <= 0xF9 ? 1 : 0x7F;
    } else if (status == WAIT) {
        out.timeout_ms = TIMEOUT_MS;
    } else {
        abandon(&out);
    }
}

/* Receiving */

static void send_flow_control(uint8_t status) {
    hil_frame frame = padded(FLOW_CONTROL | status);
    frame.data[1] = BLOCK_SIZE;
    frame.data[2] = ST_MIN_MS;
    can_send(&frame);
}

static const isotp_message *take_part(const hil_frame *frame, size_t start) {
    const size_t count = left(&in, 8 - start);
    memcpy(in.message.data + in.done, frame->data + start, count);
    in.done += count;
    in.timeout_ms = left(&in, 1) ? TIMEOUT_MS : 0;
    if (in.timeout_ms && in.frames++ % BLOCK_SIZE == 0) {
        send_flow_control(CLEAR_TO_SEND);
    }
    return in.timeout_ms ? NULL : &in.message;
}

static const isotp_message *on_single(const hil_frame *frame) {
    static isotp_message single; /* apart from `in`, which a functional request must not disturb */
    single.length = frame->data[0];
    if (single.length == 0 || single.length >= frame->length) {
        return NULL;
    }
    if (frame->id == ISOTP_PHYSICAL_ID) {
        abandon(&in);
    }
    memcpy(single.data, frame->data + 1, single.length);
    return &single;
}

static const isotp_message *on_first(const hil_frame *frame) {
    const size_t length = (frame->data[0] & 0x0F) << 8 | frame->data[1]; /* 0 stands for over 4095 */
    if (frame->length < 8 || (length > 0 && length <= 7)) {
        return NULL;
    }
    if (length == 0 || length > ISOTP_MAX_BYTES) {
        abandon(&in);
        send_flow_control(TOO_LONG);
        return NULL;
    }
    in = (transfer){.message.length = length};
    return take_part(frame, 2);
}

static const isotp_message *on_consecutive(const hil_frame *frame) {
    if (!in.timeout_ms || frame->length <= left(&in, 7)) {
        return NULL;
    }
    if ((frame->data[0] & 0x0F) != in.frames % 16) {
        abandon(&in);
        return NULL;
    }
    return take_part(frame, 1);
}

const isotp_message *isotp_receive(const hil_frame *frame) {
    const uint8_t kind = frame->data[0] & 0xF0;
    if (frame->id != ISOTP_PHYSICAL_ID && !(frame->id == ISOTP_FUNCTIONAL_ID && kind == SINGLE)) {
        return NULL;
    }
    switch (kind) {
    case SINGLE: return on_single(frame);
    case FIRST: return on_first(frame);
    case CONSECUTIVE: return on_consecutive(frame);
    case FLOW_CONTROL: on_flow_control(frame);
    }
    return NULL;
}

static void count_down(transfer *each) {
    if (each->timeout_ms && --each->timeout_ms == 0) {
        abandon(each);
    }
}

void isotp_step(void) {
    count_down(&in);
    count_down(&out);
    if (pause_ms) {
        pause_ms--;
    } else if (left(&out, 1) && !out.timeout_ms) {
        send_part(padded(CONSECUTIVE | out.frames % 16), 1);
        pause_ms = gap_ms;
        if (block_left && --block_left == 0 && left(&out, 1)) {
            out.timeout_ms = TIMEOUT_MS;
        }
    }
}
