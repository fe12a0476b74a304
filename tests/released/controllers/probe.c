/* Reads every input and sets every output, so that a field that moves changes the record. As probe.py. */
#include <math.h>

#include "hil_controller.h"

typedef struct {
    double slip, rear_share, wheel_radius_m, wheelbase_m, reads_wheel_pulses, sends_outlet_valve;
} Parameters;

static const hil_parameter declared[] = {
    {"slip", 0.15, 0.05, 0.5, "Slip at which no pressure is left"},
    {"rear_share", 0.6, 0.2, 1, ""},
    {.name = "wheel_radius_m"},
    {.name = "wheelbase_m"},
    {.name = "reads_wheel_pulses"},
    {.name = "sends_outlet_valve"},
    {0},
};

typedef struct {
    double speed_mps, share[4];
    int steps;
} State;

static int32_t step(const hil_inputs *in, hil_outputs *out, const void *values, void *memory) {
    const Parameters *parameters = values;
    State *state = memory;
    double fastest_radps = -INFINITY;
    for (int wheel = 0; wheel < 4; wheel++)
        fastest_radps = fmax(fastest_radps, in->wheel_speed_radps[wheel]);
    state->speed_mps = fmax(fastest_radps * parameters->wheel_radius_m, state->speed_mps - 9.7 * in->dt_s);
    state->steps++;
    double mix = in->yaw_rate_radps + 0.13 * in->ax_mps2 + 0.17 * in->ay_mps2 + in->steering_wheel_rad;
    mix += 0.31 * in->brake_switch + 0.37 * in->ignition + 0.0011 * in->drive_torque_nm;
    mix += 0.41 * in->time_s + parameters->wheelbase_m + parameters->reads_wheel_pulses;
    mix += 7.3 * fmin(in->age_s.master_pressure_bar, 0.1) + 0.43 * parameters->sends_outlet_valve;
    for (int wheel = 0; wheel < 4; wheel++) {
        double lag_mps = state->speed_mps - in->wheel_speed_radps[wheel] * parameters->wheel_radius_m;
        double slip = lag_mps / fmax(state->speed_mps, 5);
        state->share[wheel] += 0.23 * (fmin(fmax(1 - slip / parameters->slip, 0), 1) - state->share[wheel]);
        double share = state->share[wheel] * (wheel < 2 ? 0.93 : parameters->rear_share);
        out->brake_pressure_bar[wheel] *= share;
        out->brake_pressure_limit_bar[wheel] = 0.91 * share * in->master_pressure_bar;
        out->brake_torque_nm[wheel] *= share;
        out->inlet_valve[wheel] = 1 - share;
        out->outlet_valve[wheel] = fmax(0.87 - state->share[wheel], 0);
        out->wheel_torque_nm[wheel] = (wheel + 1) * 0.071 * in->torque_request_nm;
        mix += (wheel + 1) * (0.0013 * in->wheel_pulses[wheel] + 0.0031 * in->wheel_pressure_bar[wheel]);
    }
    out->cut_valve_1 = 0.08, out->cut_valve_2 = 0.16, out->pump = 0.8;
    out->suction_valve_1 = 0.04, out->suction_valve_2 = 0.12;
    out->drive_torque_nm = 0.83 * in->torque_request_nm + 0.003;
    out->drive_torque_limit_nm = 100 < state->steps && state->steps < 104 ? HIL_NO_COMMAND : 900;
    out->abs_active = state->share[0] < 0.8;
    out->tcs_active = in->torque_request_nm > 500;
    out->esc_active = fabs(in->yaw_rate_radps) > 0.0501;
    out->warning_lamp = in->time_s > 0.101 && fmax(in->age_s.yaw_rate_radps, in->age_s.wheel_speed_radps[3]) > 0.0305;
    out->ecu_ready = 1;
    out->speed_estimate_mps = state->speed_mps + mix;
    return 0;
}

HIL_CONTROLLER(step, State, 4, declared);
