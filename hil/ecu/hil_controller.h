/* A controller as a shared library for hil. Wheels are in the order FL, FR, RL, RR; axes are ISO 8855.
 *
 *     cc -O2 -shared -fPIC -I "$(hil include)" my_abs.c -o my_abs.so
 *     hil run --controller my_abs.so
 */
#ifndef HIL_CONTROLLER_H
#define HIL_CONTROLLER_H

#include <stddef.h>
#include <stdint.h>

#define HIL_VERSION 1
#define HIL_NO_COMMAND (-1e300) /* an output with this value is sent as its signal's fault code */

typedef struct {
    double wheel_speed_radps[4], wheel_pulses[4], wheel_pressure_bar[4];
    double yaw_rate_radps, ax_mps2, ay_mps2, steering_wheel_rad;
    double master_pressure_bar, brake_switch, torque_request_nm, drive_torque_nm, ignition;
} hil_sensors;

typedef struct {
    double value, age_s;
} hil_reading;

typedef struct {
    double wheel_speed_radps[4], wheel_pulses[4], wheel_pressure_bar[4];
    double yaw_rate_radps, ax_mps2, ay_mps2, steering_wheel_rad;
    double master_pressure_bar, brake_switch, torque_request_nm, drive_torque_nm, ignition;
    hil_sensors age_s; /* time since each arrived intact; infinite if it never has */
    double time_s, dt_s;
    const hil_reading *signals; /* the further signals that it reads, in the order of HIL_SIGNALS */
} hil_inputs;

/* Before each step these follow the driver, so set only what you control. */
typedef struct {
    double brake_pressure_bar[4], brake_pressure_limit_bar[4], brake_torque_nm[4];
    double inlet_valve[4], outlet_valve[4], wheel_torque_nm[4];
    double cut_valve_1, cut_valve_2, suction_valve_1, suction_valve_2, pump;
    double drive_torque_nm, drive_torque_limit_nm;
    double abs_active, tcs_active, esc_active, warning_lamp, ecu_ready, speed_estimate_mps;
    double drag_control_active; /* while it is 1, drive_torque_limit_nm is a lower limit */
    double *signals; /* those that it writes */
} hil_outputs;

/* A table of these ends with {0}. The step function gets their values as doubles, in the same order.
 * Names of the variant coding, such as "wheel_radius_m", are filled in by the bench. */
typedef struct {
    const char *name;
    double initial, low, high;
    const char *meaning;
} hil_parameter;

/* Returns 0, or a status that ends the run. `state` is zeroed for each run. */
typedef int32_t hil_step(const hil_inputs *inputs, hil_outputs *outputs, const void *parameters, void *state);

typedef struct {
    int32_t version, period_ms;
    size_t state_bytes;
    const hil_parameter *parameters;
    hil_step *step;
} hil_description;

/* A number in the state that a run records. A table of these ends with {0}. */
typedef struct {
    const char *name, *unit;
    size_t offset, size;
    int32_t is_float, is_signed;
} hil_measurement;

#define HIL_AS(state_type, member, value) ((__typeof__(((state_type *)0)->member))(value))
#define HIL_MEASUREMENT(name, unit, state_type, member)                          \
    {name, unit, offsetof(state_type, member), sizeof(((state_type *)0)->member), \
     HIL_AS(state_type, member, 0.5) * 2 == 1, HIL_AS(state_type, member, -1) < 1}

typedef struct {
    const char *const *reads, *const *writes; /* "MESSAGE.SIGNAL", ending with NULL */
    const hil_measurement *measurements;
} hil_signal_lists;

#ifdef _WIN32
#define HIL_EXPORT __declspec(dllexport)
#else
#define HIL_EXPORT __attribute__((visibility("default")))
#endif
#ifdef __cplusplus
extern "C" {
#endif
extern HIL_EXPORT const hil_description hil_controller;
extern HIL_EXPORT const hil_signal_lists hil_further;
#ifdef __cplusplus
}
#endif

/* Write this once, after the step function. `parameters` may be NULL. */
#define HIL_CONTROLLER(step, state_type, period_ms, parameters) \
    const hil_description hil_controller = {HIL_VERSION, period_ms, sizeof(state_type), parameters, step}

/* Write this once if there are further signals or measurements. Any of the three may be NULL. */
#define HIL_SIGNALS(reads, writes, measurements) const hil_signal_lists hil_further = {reads, writes, measurements}

#endif
