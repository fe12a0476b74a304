/* A whole firmware as a shared library for hil. It sees CAN frames and a 1 ms step, and nothing else.
 *
 *     cc -O2 -shared -fPIC -fvisibility=hidden -I "$(hil include)" my_ecu.c -o my_ecu.so
 *     hil run --controller my_ecu.so --clock lockstep
 *
 * In each millisecond, hil calls `receive` for each frame, then `step`, then `send` until that returns 0.
 * While the ignition is off, it calls nothing.
 */
#ifndef HIL_FIRMWARE_H
#define HIL_FIRMWARE_H

#include <stddef.h>
#include <stdint.h>

#define HIL_FIRMWARE_VERSION 1
#define HIL_FRAMES_PER_STEP 64 /* the most that it may send */
#define HIL_RESET INT32_MAX    /* send what is waiting, then power on again */

enum { HIL_EXTENDED = 1, HIL_FD = 2, HIL_BITRATE_SWITCH = 4, HIL_REMOTE = 16 };

typedef struct {
    uint32_t id;
    uint8_t flags;
    uint8_t bus;    /* 0 for the first */
    uint8_t length; /* in bytes */
    uint8_t reserved;
    uint8_t data[64];
} hil_frame;

/* The first three functions return 0, HIL_RESET, or a status that ends the run. */
typedef struct {
    int32_t version;
    size_t kept_bytes;
    /* Static variables are as freshly loaded. Only `kept` survives an ignition cycle or a reset.
     * It stays at this address, and is all zero when a run starts. */
    int32_t (*power_on)(void *kept);
    int32_t (*receive)(const hil_frame *frame);
    int32_t (*step)(void);
    /* Fills in the next frame and returns 1, or returns 0 if none is waiting. */
    int32_t (*send)(hil_frame *frame);
} hil_firmware_description;

#ifdef _WIN32
#define HIL_EXPORT __declspec(dllexport)
#else
#define HIL_EXPORT __attribute__((visibility("default")))
#endif
#ifdef __cplusplus
extern "C" {
#endif
extern HIL_EXPORT const hil_firmware_description hil_firmware;
#ifdef __cplusplus
}
#endif

/* Write this once, after the four functions. */
#define HIL_FIRMWARE(power_on, receive, step, send, kept_bytes) \
    const hil_firmware_description hil_firmware = {HIL_FIRMWARE_VERSION, kept_bytes, power_on, receive, step, send}

#endif
