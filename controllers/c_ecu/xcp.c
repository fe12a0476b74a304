#include "xcp.h"

#include <stdbool.h>
#include <string.h>

#include "can.h"
#include "control.h"
#include "epk.h"

#define PAYLOAD 7 /* bytes of a frame, after its PID */

enum {
    CONNECT = 0xFF, DISCONNECT = 0xFE, GET_STATUS = 0xFD, SYNCH = 0xFC, SET_MTA = 0xF6, UPLOAD = 0xF5,
    DOWNLOAD = 0xF0, SET_DAQ_PTR = 0xE2, WRITE_DAQ = 0xE1, SET_DAQ_LIST_MODE = 0xE0,
    START_STOP_DAQ_LIST = 0xDE, START_STOP_SYNCH = 0xDD, FREE_DAQ = 0xD6, ALLOC_DAQ = 0xD5, ALLOC_ODT = 0xD4,
    ALLOC_ODT_ENTRY = 0xD3,
};
typedef enum {
    DONE = -1, ERR_CMD_SYNCH = 0x00, ERR_CMD_UNKNOWN = 0x20, ERR_CMD_SYNTAX = 0x21, ERR_OUT_OF_RANGE = 0x22,
    ERR_WRITE_PROTECTED = 0x23, ERR_ACCESS_DENIED = 0x24, ERR_MODE_NOT_VALID = 0x27, ERR_DAQ_CONFIG = 0x2A,
    ERR_MEMORY_OVERFLOW = 0x30,
} outcome;

/* The fewest bytes of each command that has arguments. */
static const uint8_t LENGTH[256] = {
    [SET_MTA] = 8, [UPLOAD] = 2, [DOWNLOAD] = 3, [SET_DAQ_PTR] = 6, [WRITE_DAQ] = 8, [SET_DAQ_LIST_MODE] = 8,
    [START_STOP_DAQ_LIST] = 4, [START_STOP_SYNCH] = 2, [ALLOC_DAQ] = 4, [ALLOC_ODT] = 5, [ALLOC_ODT_ENTRY] = 6,
};

/* A tool reads these and nothing else, and writes only the calibration. */
static const struct {
    uint32_t address, size;
    const void *memory;
} REGIONS[] = {
    {XCP_EPK_ADDRESS, sizeof EPK, EPK},
    {XCP_CALIBRATION_ADDRESS, sizeof abs_tuning, &abs_tuning},
    {XCP_STATE_ADDRESS, sizeof control_state, &control_state},
};

static bool is_connected;
static uint32_t mta; /* where the next UPLOAD or DOWNLOAD starts */
static struct {
    bool is_selected, is_running;
    uint8_t odts, next_odt, next_entry;
    uint8_t entries[XCP_MAX_ODTS];
    struct {
        const uint8_t *memory;
        uint8_t size;
    } entry[XCP_MAX_ODTS][PAYLOAD];
} daq;

static uint16_t word_at(const uint8_t *bytes) { return (uint16_t)(bytes[0] | bytes[1] << 8); }
static uint32_t dword_at(const uint8_t *bytes) { return word_at(bytes) | (uint32_t)word_at(bytes + 2) << 16; }

static const uint8_t *memory_at(uint32_t address, uint8_t size) {
    for (size_t region = 0; region < sizeof REGIONS / sizeof *REGIONS; region++) {
        const uint32_t offset = address - REGIONS[region].address;
        if (offset < REGIONS[region].size && size <= REGIONS[region].size - offset) {
            return (const uint8_t *)REGIONS[region].memory + offset;
        }
    }
    return NULL;
}

static outcome append(hil_frame *frame, const uint8_t *bytes, uint8_t size) {
    memcpy(frame->data + frame->length, bytes, size);
    frame->length += size;
    return DONE;
}

static outcome upload(uint8_t size, hil_frame *reply) {
    const uint8_t *memory = memory_at(mta, size);
    if (size > PAYLOAD || !memory) {
        return memory ? ERR_OUT_OF_RANGE : ERR_ACCESS_DENIED;
    }
    mta += size;
    return append(reply, memory, size);
}

static outcome download(const hil_frame *command) {
    const uint8_t size = command->data[1];
    const uint32_t offset = mta - XCP_CALIBRATION_ADDRESS;
    if (size > command->length - 2) {
        return ERR_OUT_OF_RANGE;
    }
    if (!memory_at(mta, size) || offset >= sizeof abs_tuning) {
        return memory_at(mta, size) ? ERR_WRITE_PROTECTED : ERR_ACCESS_DENIED;
    }
    memcpy((uint8_t *)&abs_tuning + offset, command->data + 2, size);
    mta += size;
    return DONE;
}

static outcome write_daq(uint8_t size, uint32_t address) {
    const uint8_t odt = daq.next_odt, entry = daq.next_entry;
    unsigned total = size;
    for (int other = 0; other < PAYLOAD; other++) {
        total += other == entry ? 0 : daq.entry[odt][other].size;
    }
    if (entry >= daq.entries[odt] || total > PAYLOAD) {
        return ERR_DAQ_CONFIG;
    }
    if (!memory_at(address, size)) {
        return ERR_ACCESS_DENIED;
    }
    daq.entry[odt][entry].memory = memory_at(address, size);
    daq.entry[odt][entry].size = size;
    daq.next_entry++;
    return DONE;
}

/* Each of these names the list in bytes 2 and 3. */
static outcome serve_list(const uint8_t *data, hil_frame *reply) {
    if (word_at(data + 2) != 0) {
        return ERR_OUT_OF_RANGE;
    }
    switch (data[0]) {
    case ALLOC_ODT:
        if (data[4] > XCP_MAX_ODTS) {
            return ERR_MEMORY_OVERFLOW;
        }
        daq.odts = data[4];
        return DONE;
    case ALLOC_ODT_ENTRY:
        if (data[4] >= daq.odts || data[5] > PAYLOAD) {
            return ERR_OUT_OF_RANGE;
        }
        daq.entries[data[4]] = data[5];
        return DONE;
    case SET_DAQ_PTR:
        if (data[4] >= daq.odts || data[5] >= daq.entries[data[4]]) {
            return ERR_OUT_OF_RANGE;
        }
        daq.next_odt = data[4];
        daq.next_entry = data[5];
        return DONE;
    case SET_DAQ_LIST_MODE: /* no time stamp, event 0, no prescaler */
        return data[1] == 0 && word_at(data + 4) == 0 && data[6] == 1 ? DONE : ERR_MODE_NOT_VALID;
    default: /* START_STOP_DAQ_LIST: stop, start or select. The reply is the first PID. */
        daq.is_selected = data[1] == 2;
        daq.is_running = daq.is_selected ? daq.is_running : data[1] == 1;
        return append(reply, (const uint8_t[]){0}, 1);
    }
}

static outcome serve(const hil_frame *command, hil_frame *reply) {
    const uint8_t *data = command->data;
    switch (data[0]) {
    case CONNECT: /* calibration and DAQ; low byte first; packets of 8 bytes; versions 1 */
        is_connected = true;
        return append(reply, (const uint8_t[]){0x05, 0, 8, 8, 0, 1, 1}, 7);
    case DISCONNECT: is_connected = daq.is_running = false; return DONE;
    case GET_STATUS: return append(reply, (const uint8_t[]){daq.is_running ? 0x40 : 0, 0, 0, 0, 0}, 5);
    case SYNCH: return ERR_CMD_SYNCH;
    case SET_MTA: mta = dword_at(data + 4); return DONE;
    case UPLOAD: return upload(data[1], reply);
    case DOWNLOAD: return download(command);
    case FREE_DAQ: memset(&daq, 0, sizeof daq); return DONE;
    case ALLOC_DAQ: return word_at(data + 2) > 1 ? ERR_MEMORY_OVERFLOW : DONE;
    case WRITE_DAQ: return write_daq(data[2], dword_at(data + 4));
    case ALLOC_ODT:
    case ALLOC_ODT_ENTRY:
    case SET_DAQ_PTR:
    case SET_DAQ_LIST_MODE:
    case START_STOP_DAQ_LIST: return serve_list(data, reply);
    case START_STOP_SYNCH: /* stop all, start the selected or stop the selected */
        daq.is_running = daq.is_selected ? data[1] == 1 : daq.is_running && data[1] != 0;
        daq.is_selected = false;
        return DONE;
    default: return ERR_CMD_UNKNOWN;
    }
}

void xcp_receive(const hil_frame *frame) {
    if (frame->id != XCP_COMMAND_ID || frame->length == 0 || !(is_connected || frame->data[0] == CONNECT)) {
        return;
    }
    hil_frame reply = {.id = XCP_REPLY_ID, .length = 1, .data = {0xFF}};
    const outcome result = frame->length < LENGTH[frame->data[0]] ? ERR_CMD_SYNTAX : serve(frame, &reply);
    if (result != DONE) {
        reply = (hil_frame){.id = XCP_REPLY_ID, .length = 2, .data = {0xFE, (uint8_t)result}};
    }
    can_send(&reply);
}

void xcp_event(void) {
    for (uint8_t odt = 0; daq.is_running && odt < daq.odts; odt++) {
        hil_frame frame = {.id = XCP_REPLY_ID, .length = 1, .data = {odt}};
        for (int entry = 0; entry < daq.entries[odt] && daq.entry[odt][entry].memory; entry++) {
            append(&frame, daq.entry[odt][entry].memory, daq.entry[odt][entry].size);
        }
        can_send(&frame);
    }
}
