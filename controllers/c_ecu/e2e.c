#include "e2e.h"

#define POLYNOMIAL 0x1D
#define COUNTS 15

static uint8_t crc_add(uint8_t crc, uint8_t byte) {
    crc ^= byte;
    for (int bit = 0; bit < 8; bit++) {
        crc = (uint8_t)(crc << 1 ^ (crc & 0x80 ? POLYNOMIAL : 0));
    }
    return crc;
}

static uint8_t checksum(const hil_frame *frame) {
    uint8_t crc = crc_add(crc_add(0, (uint8_t)frame->id), (uint8_t)(frame->id >> 8));
    for (int i = 1; i < frame->length; i++) {
        crc = crc_add(crc, frame->data[i]);
    }
    return crc;
}

void e2e_protect(hil_frame *frame, e2e_counter *counter) {
    frame->data[1] = (frame->data[1] & 0xF0) | counter->next;
    frame->data[0] = checksum(frame);
    counter->next = (counter->next + 1) % COUNTS;
}

bool e2e_check(const hil_frame *frame, e2e_counter *counter) {
    const uint8_t next = (frame->data[1] & 0x0F) + 1;
    if (frame->length < 2 || frame->data[0] != checksum(frame) || next > COUNTS || next == counter->next) {
        return false;
    }
    counter->next = next;
    return true;
}
