/* Prints the firmware's A2L file. The compiler supplies addresses and types. Add your own lines in `main`. */
#include <stdio.h>

#include "../abs.h"
#include "../xcp.h"
#include "bench.h"
#include "epk.h"

#define TYPE(holder, member)                                                                                  \
    _Generic(((holder *)0)->member, float: "FLOAT32_IEEE", bool: "UBYTE", uint8_t: "UBYTE", int8_t: "SBYTE", \
             uint16_t: "UWORD", int16_t: "SWORD", uint32_t: "ULONG", int32_t: "SLONG")

#define PARAMETER(member, low, high, unit, meaning)                                                           \
    printf("/begin CHARACTERISTIC %s \"%s\" VALUE 0x%zX one_%s 0 NO_COMPU_METHOD %s %s PHYS_UNIT \"%s\" "     \
           "/end CHARACTERISTIC\n",                                                                           \
           #member, meaning, XCP_CALIBRATION_ADDRESS + offsetof(abs_calibration, member),                     \
           TYPE(abs_calibration, member), #low, #high, unit)

#define MEASUREMENT(name, member, low, high, unit, meaning)                                                   \
    printf("/begin MEASUREMENT %s \"%s\" %s NO_COMPU_METHOD 0 0 %s %s ECU_ADDRESS 0x%zX PHYS_UNIT \"%s\" "    \
           "/end MEASUREMENT\n",                                                                              \
           name, meaning, TYPE(abs_state, member), #low, #high,                                               \
           XCP_STATE_ADDRESS + offsetof(abs_state, member), unit)

#define EACH_WHEEL(member, ...)                          \
    MEASUREMENT(#member "_fl", member[FL], __VA_ARGS__); \
    MEASUREMENT(#member "_fr", member[FR], __VA_ARGS__); \
    MEASUREMENT(#member "_rl", member[RL], __VA_ARGS__); \
    MEASUREMENT(#member "_rr", member[RR], __VA_ARGS__)

static void print_memory(void) {
    const char *segment = "  /begin MEMORY_SEGMENT %s \"\" %s INTERN 0x%X %zu -1 -1 -1 -1 -1 /end MEMORY_SEGMENT\n";
    printf("/begin MOD_COMMON \"\" BYTE_ORDER MSB_LAST /end MOD_COMMON\n");
    printf("/begin MOD_PAR \"\"\n  EPK \"%s\"\n  ADDR_EPK 0x%X\n", EPK, XCP_EPK_ADDRESS);
    printf(segment, "identity", "CODE FLASH", XCP_EPK_ADDRESS, sizeof EPK);
    printf(segment, "calibration", "DATA RAM", XCP_CALIBRATION_ADDRESS, sizeof(abs_calibration));
    printf(segment, "state", "VARIABLES RAM", XCP_STATE_ADDRESS, sizeof(abs_state));
    printf("/end MOD_PAR\n");
    const char *types[] = {"FLOAT32_IEEE", "UBYTE", "SBYTE", "UWORD", "SWORD", "ULONG", "SLONG"};
    for (size_t n = 0; n < sizeof types / sizeof *types; n++) {
        printf("/begin RECORD_LAYOUT one_%s FNC_VALUES 1 %s ROW_DIR DIRECT /end RECORD_LAYOUT\n", types[n], types[n]);
    }
}

static void print_protocol(void) {
    printf("/begin IF_DATA XCP\n"
           "  /begin PROTOCOL_LAYER 0x100 100 100 0 0 0 0 0 8 8 BYTE_ORDER_MSB_LAST ADDRESS_GRANULARITY_BYTE\n"
           "    OPTIONAL_CMD SET_MTA OPTIONAL_CMD UPLOAD OPTIONAL_CMD FREE_DAQ OPTIONAL_CMD ALLOC_DAQ\n"
           "    OPTIONAL_CMD ALLOC_ODT OPTIONAL_CMD ALLOC_ODT_ENTRY\n"
           "  /end PROTOCOL_LAYER\n"
           "  /begin DAQ DYNAMIC 1 1 0 OPTIMISATION_TYPE_DEFAULT ADDRESS_EXTENSION_FREE\n"
           "    IDENTIFICATION_FIELD_TYPE_ABSOLUTE GRANULARITY_ODT_ENTRY_SIZE_DAQ_BYTE 7 NO_OVERLOAD_INDICATION\n"
           "    /begin EVENT \"control cycle\" \"cycle\" 0 DAQ 1 %u 6 0 /end EVENT\n"
           "  /end DAQ\n"
           "  /begin XCP_ON_CAN 0x100 CAN_ID_MASTER 0x%X CAN_ID_SLAVE 0x%X /end XCP_ON_CAN\n"
           "/end IF_DATA\n",
           BENCH_MOTION_CYCLE_TIME_MS, XCP_COMMAND_ID, XCP_REPLY_ID);
}

int main(void) {
    printf("ASAP2_VERSION 1 71\n/begin PROJECT abs \"\"\n/begin MODULE ecu \"An ABS ECU\"\n");
    print_memory();
    print_protocol();

    PARAMETER(target_slip_front, 0.02, 0.3, "", "The slip that the front wheels are held at");
    PARAMETER(target_slip_rear, 0.02, 0.3, "", "The same for the rear wheels");
    PARAMETER(gain_front_bar_per_mps, 0.2, 6, "bar/(m/s)", "Front pressure for each m/s off the target");
    PARAMETER(gain_rear_bar_per_mps, 0.2, 6, "bar/(m/s)", "The same for the rear wheels");
    PARAMETER(least_slip_mps, 0.3, 3, "m/s", "The target at low speed");
    PARAMETER(drop_out_mps, 0.5, 4, "m/s", "Below this speed the wheels may lock");
    PARAMETER(smoothing_s, 0, 0.05, "s", "Of the wheel speeds");
    PARAMETER(correction_s, 0.01, 0.2, "s", "Of the car's speed, by a released wheel");
    PARAMETER(foresight_s, 0, 0.3, "s", "How far ahead the slip is predicted");
    PARAMETER(learning_s, 0.1, 1.5, "s", "Of the grip");
    PARAMETER(least_grip_bar, 1, 20, "bar", "Keeps the learning alive on ice");

    MEASUREMENT("speed_mps", speed_mps, 0, 100, "m/s", "The car's estimated speed");
    MEASUREMENT("active", active, 0, 1, "", "A wheel's pressure is limited");
    MEASUREMENT("failed", failed, 0, 1, "", "A sensor has failed");
    EACH_WHEEL(grip_bar, 0, 250, "bar", "The pressure that the road is thought to bear");
    EACH_WHEEL(limit_bar, 0, 250, "bar", "The limit on the driver's pressure");
    EACH_WHEEL(engaged, 0, 1, "", "The wheel has been limited in this stop");

    printf("/end MODULE\n/end PROJECT\n");
}
