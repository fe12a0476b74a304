#include "uds.h"

#include <math.h>

#include "control.h"
#include "dtc.h"
#include "inputs.h"
#include "isotp.h"

#define VIN "HILEXAMPLE0000001"
#define SOFTWARE_VERSION "1.0.0"
#define P2_MS 50
#define P2_STAR_MS 5000
#define S3_MS 5000 /* without a request, after which the default session is back */

enum { DEFAULT_SESSION = 1, EXTENDED_SESSION = 3 };
enum { POSITIVE = 0x40, NEGATIVE = 0x7F, SUPPRESS_POSITIVE = 0x80 };

typedef enum {
    ACCEPTED = 0x00,
    SERVICE_NOT_SUPPORTED = 0x11,
    SUBFUNCTION_NOT_SUPPORTED = 0x12,
    INCORRECT_LENGTH = 0x13,
    RESPONSE_TOO_LONG = 0x14,
    CONDITIONS_NOT_CORRECT = 0x22,
    OUT_OF_RANGE = 0x31,
} response_code;

static isotp_message response;
static uint8_t session = DEFAULT_SESSION;
static unsigned idle_ms;
static bool wants_reset;

/* The highest byte goes first. What finds no room is only counted. */
static void put(uint32_t value, int bytes) {
    for (; bytes--; response.length++) {
        if (response.length < ISOTP_MAX_BYTES) {
            response.data[response.length] = (uint8_t)(value >> 8 * bytes);
        }
    }
}

static void put_text(const char *text) {
    while (*text) {
        put((uint8_t)*text++, 1);
    }
}

/* The services. Each gets its subfunction, if it has one, and the bytes that follow. */

static response_code session_control(uint8_t wanted, size_t count) {
    if (wanted != DEFAULT_SESSION && wanted != EXTENDED_SESSION) {
        return SUBFUNCTION_NOT_SUPPORTED;
    }
    if (count != 0) {
        return INCORRECT_LENGTH;
    }
    session = wanted;
    put(P2_MS, 2);
    put(P2_STAR_MS / 10, 2);
    return ACCEPTED;
}

static response_code ecu_reset(uint8_t kind, size_t count) {
    enum { HARD = 1, KEY_OFF_ON, SOFT };
    if (kind < HARD || kind > SOFT) {
        return SUBFUNCTION_NOT_SUPPORTED;
    }
    if (count != 0) {
        return INCORRECT_LENGTH;
    }
    wants_reset = !control_state.stopping;
    return wants_reset ? ACCEPTED : CONDITIONS_NOT_CORRECT;
}

static response_code tester_present(uint8_t zero, size_t count) {
    return zero != 0 ? SUBFUNCTION_NOT_SUPPORTED : count != 0 ? INCORRECT_LENGTH : ACCEPTED;
}

static response_code read_dtcs(uint8_t report, const uint8_t *mask, size_t count) {
    enum { NUMBER_BY_MASK = 0x01, BY_MASK = 0x02, SUPPORTED = 0x0A, ISO_14229_FORMAT = 0x01 };
    if (report != NUMBER_BY_MASK && report != BY_MASK && report != SUPPORTED) {
        return SUBFUNCTION_NOT_SUPPORTED;
    }
    if (count != (report == SUPPORTED ? 0 : 1)) {
        return INCORRECT_LENGTH;
    }
    put(DTC_AVAILABLE_BITS, 1);
    unsigned matches = 0;
    for (dtc code = 0; code < DTCS; code++) {
        if (report == SUPPORTED || dtc_status(code) & *mask) {
            matches++;
            if (report != NUMBER_BY_MASK) {
                put(DTC_NUMBER[code], 3);
                put(dtc_status(code), 1);
            }
        }
    }
    if (report == NUMBER_BY_MASK) {
        put(ISO_14229_FORMAT, 1);
        put(matches, 2);
    }
    return ACCEPTED;
}

static response_code clear_dtcs(const uint8_t *bytes, size_t count) {
    if (count != 3) {
        return INCORRECT_LENGTH;
    }
    const uint32_t group = (uint32_t)bytes[0] << 16 | bytes[1] << 8 | bytes[2], all = 0xFFFFFF;
    response_code result = OUT_OF_RANGE;
    for (dtc code = 0; code < DTCS; code++) {
        if (group == all || group == DTC_NUMBER[code]) {
            dtc_clear(code);
            result = ACCEPTED;
        }
    }
    return result;
}

static void put_wheel_speeds(void) {
    for (int wheel = 0; wheel < WHEELS; wheel++) {
        put((uint32_t)lroundf(100.0f * inputs.values.wheel_speed_mps[wheel]), 2);
    }
}

/* An unknown identifier is left out, and is an error only if all are. */
static response_code read_data(const uint8_t *bytes, size_t count) {
    if (count == 0 || count % 2 != 0) {
        return INCORRECT_LENGTH;
    }
    for (size_t i = 0; i < count; i += 2) {
        const uint16_t identifier = bytes[i] << 8 | bytes[i + 1];
        put(identifier, 2);
        switch (identifier) {
        case 0x0100: put_wheel_speeds(); break;
        case 0xF186: put(session, 1); break;
        case 0xF190: put_text(VIN); break;
        case 0xF189:
        case 0xF195: put_text(SOFTWARE_VERSION); break;
        default: response.length -= 2;
        }
    }
    return response.length > ISOTP_MAX_BYTES ? RESPONSE_TOO_LONG : response.length > 1 ? ACCEPTED : OUT_OF_RANGE;
}

enum { SESSION_CONTROL = 0x10, ECU_RESET = 0x11, CLEAR_DTCS = 0x14, READ_DTCS = 0x19, READ_DATA = 0x22,
       TESTER_PRESENT = 0x3E };

static bool has_subfunction(uint8_t service) {
    return service == SESSION_CONTROL || service == ECU_RESET || service == READ_DTCS || service == TESTER_PRESENT;
}

static response_code serve(const isotp_message *request) {
    const uint8_t service = request->data[0], subfunction = request->data[1] & ~SUPPRESS_POSITIVE;
    const size_t header = 1 + has_subfunction(service), count = request->length - header;
    if (request->length < header) {
        return INCORRECT_LENGTH;
    }
    response.length = 0;
    put(service + POSITIVE, 1);
    if (has_subfunction(service)) {
        put(subfunction, 1);
    }
    switch (service) {
    case SESSION_CONTROL: return session_control(subfunction, count);
    case ECU_RESET: return ecu_reset(subfunction, count);
    case CLEAR_DTCS: return clear_dtcs(request->data + header, count);
    case READ_DTCS: return read_dtcs(subfunction, request->data + header, count);
    case READ_DATA: return read_data(request->data + header, count);
    case TESTER_PRESENT: return tester_present(subfunction, count);
    default: return SERVICE_NOT_SUPPORTED;
    }
}

void uds_receive(const hil_frame *frame) {
    const isotp_message *request = isotp_receive(frame);
    if (!request) {
        return;
    }
    idle_ms = 0;
    const uint8_t service = request->data[0];
    const response_code code = serve(request);
    /* A request to all ECUs gets no answer from those that it does not concern. */
    const bool is_for_others = frame->id == ISOTP_FUNCTIONAL_ID &&
                               (code == SERVICE_NOT_SUPPORTED || code == SUBFUNCTION_NOT_SUPPORTED || code == OUT_OF_RANGE);
    if (code == ACCEPTED && !(has_subfunction(service) && request->data[1] & SUPPRESS_POSITIVE)) {
        isotp_send(&response);
    } else if (code != ACCEPTED && !is_for_others) {
        isotp_send(&(isotp_message){3, {NEGATIVE, service, code}});
    }
}

void uds_step(void) {
    isotp_step();
    if (++idle_ms > S3_MS) {
        session = DEFAULT_SESSION;
    }
}

bool uds_wants_reset(void) { return wants_reset; }
