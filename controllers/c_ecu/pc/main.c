/* The firmware as a process.
 *
 *   ecu          speaks slcan on a new pty, and prints its name
 *   ecu can0     uses a SocketCAN interface
 *
 * For a reset, and when the ignition goes off, the program starts itself again. That renews its static variables.
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "link.h"
#include "vehicle.h"

#define INHERITED "HIL_ECU_BOARD" /* in the environment: the descriptor of the board's file */

/* All that outlasts a new start. */
typedef struct {
    can_link link;
    vehicle_state vehicle;
    max_align_t kept[];
} board_state;

static board_state *open_board(const char *interface) {
    const char *inherited = getenv(INHERITED);
    const size_t size = sizeof(board_state) + hil_firmware.kept_bytes;
    FILE *file = inherited ? fdopen(atoi(inherited), "r+") : tmpfile();
    require(file && ftruncate(fileno(file), (off_t)size) == 0, "kept memory");
    board_state *board = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0);
    require(board != MAP_FAILED, "kept memory");
    if (!inherited) {
        char number[16];
        snprintf(number, sizeof number, "%d", dup(fileno(file)));
        setenv(INHERITED, number, 1);
        puts(link_open(&board->link, interface));
        fflush(stdout);
    }
    return board;
}

/* Follows each call of the firmware, and sends what that has left. False if it asks for a reset. */
static bool goes_on(board_state *board, int32_t status) {
    if (status != 0 && status != HIL_RESET) {
        fprintf(stderr, "the firmware returned status %d\n", (int)status);
        exit(3);
    }
    for (hil_frame frame = {0}; hil_firmware.send(&frame); frame = (hil_frame){0}) {
        link_send(&board->link, &frame);
    }
    return status != HIL_RESET;
}

static bool next_frame(board_state *board, hil_frame *frame) {
    const bool has_come = link_receive(&board->link, frame);
    vehicle_follow(&board->vehicle, has_come ? frame : NULL);
    return has_come;
}

/* From power-on until a reset, or until the ignition goes off. */
static void run(board_state *board) {
    hil_frame frame;
    bool has_frame = false;
    while (board->vehicle.ignition_is_off) {
        has_frame = next_frame(board, &frame);
    }
    bool runs = goes_on(board, hil_firmware.power_on(board->kept));
    int64_t stepped_ms = board->vehicle.now_ms;
    while (runs && !board->vehicle.ignition_is_off) {
        if (stepped_ms < board->vehicle.now_ms) {
            stepped_ms++;
            runs = goes_on(board, hil_firmware.step());
        } else if (has_frame) {
            has_frame = false;
            runs = goes_on(board, hil_firmware.receive(&frame));
        } else {
            has_frame = next_frame(board, &frame);
        }
    }
}

int main(int count, char **arguments) {
    run(open_board(count > 1 ? arguments[1] : NULL));
    fflush(NULL);
    execvp(arguments[0], arguments);
    require(false, arguments[0]);
}
