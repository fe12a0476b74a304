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

/* All zero at power-on. */
typedef struct {
    bool reversing; /* the speeds below then count backwards */
    float speed_mps;
    float wheel_speed_mps[WHEELS]; /* smoothed */
    float grip_bar[WHEELS];        /* the pressure that the road is thought to bear */
    float limit_bar[WHEELS];       /* the result: an upper limit on the driver's pressure */
    bool engaged[WHEELS];          /* the wheel has been limited since the pedal was pressed */
    bool active;
    float standing_s; /* of a wheel, while the car moves */
    bool failed;      /* a wheel's sensor; the driver's pressure then stands */
} abs_state;

void abs_step(abs_state *state, const abs_inputs *inputs, float step_s);

#endif
