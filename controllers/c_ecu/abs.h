/* The control law. It knows no bus, clock or operating system, and allocates nothing. */
#ifndef ABS_H
#define ABS_H

#include <stdbool.h>

enum { FL, FR, RL, RR, WHEELS };

#define ABS_NO_LIMIT_BAR 250.0f

typedef struct {
    float wheel_speed_mps[WHEELS];
    float ax_mps2;
    float master_pressure_bar;
} abs_inputs;

/* What can be tuned. It is in RAM, so that a calibration tool can change it until the next power-on. */
typedef struct {
    float target_slip_front, target_slip_rear;
    float gain_front_bar_per_mps, gain_rear_bar_per_mps;
    float least_slip_mps; /* the target at low speed */
    float drop_out_mps;   /* below it the wheels may lock */
    float smoothing_s;    /* of the wheel speeds */
    float correction_s;   /* of the car's speed, by a released wheel */
    float foresight_s;
    float learning_s; /* of the grip */
    float least_grip_bar;
} abs_calibration;

extern abs_calibration abs_tuning;

typedef enum { SENSOR_UNTESTED, SENSOR_SOUND, SENSOR_FAULTY } abs_sensor_test;

/* All zero at power-on. */
typedef struct {
    bool reversing; /* the speeds below then count backwards */
    float speed_mps;
    float wheel_speed_mps[WHEELS]; /* smoothed */
    float grip_bar[WHEELS];        /* the pressure that the road is thought to bear */
    float limit_bar[WHEELS];       /* the result: an upper limit on the driver's pressure */
    bool engaged[WHEELS];          /* the wheel has been limited since the pedal was pressed */
    bool active;
    bool stopping;                  /* the car moves, and the driver brakes */
    float suspicion[WHEELS];        /* how long the wheel has stood while the car moves; 1 is too long */
    abs_sensor_test sensor[WHEELS]; /* what this step has shown */
    bool failed;                    /* a sensor, since power-on; the driver's pressure then stands */
} abs_state;

void abs_step(abs_state *state, const abs_inputs *inputs, float step_s);

#endif
