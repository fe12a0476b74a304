/* A crude ABS as a hil library and as an FMU, for FMI 2 or 3. Like generated code, the FMU has global state.
 * A value reference is 1000 * unit + 100 * record + the index of a double in that record. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "hil_controller.h"

typedef struct {
    double slip, dump_per_s, build_bar_per_s, wheel_radius_m;
} Parameters;

typedef struct {
    double speed_mps, relief_bar[4];
} State;

static int32_t step(const hil_inputs *in, hil_outputs *out, const void *values, void *memory) {
    const Parameters *p = values;
    State *s = memory;
    s->speed_mps += fmin(in->ax_mps2, -4) * in->dt_s;
    for (int n = 0; n < 4; n++) s->speed_mps = fmax(s->speed_mps, in->wheel_speed_radps[n] * p->wheel_radius_m);
    for (int n = 0; n < 4; n++) {
        int slips = in->wheel_speed_radps[n] * p->wheel_radius_m < (1 - p->slip) * s->speed_mps - 0.5;
        double rate = slips ? p->dump_per_s * (in->master_pressure_bar - s->relief_bar[n]) : -p->build_bar_per_s;
        s->relief_bar[n] = fmax(s->relief_bar[n] + rate * in->dt_s, 0);
        out->brake_pressure_bar[n] = in->master_pressure_bar - s->relief_bar[n];
        out->abs_active = out->abs_active || slips;
    }
    out->speed_estimate_mps = s->speed_mps;
    return 0;
}

static const hil_parameter declared[] = {
    {"slip", 0.1, 0, 1}, {"dump_per_s", 10, 1, 40}, {"build_bar_per_s", 150, 20, 1000}, {"wheel_radius_m"}, {0}};
HIL_CONTROLLER(step, State, 5, declared);

enum { WORKS, ERRS, CRASHES, ENDS, DOES_NOT_START, FATAL };
static hil_inputs in;
static hil_outputs out;
static Parameters calibration = {0.1, 10, 150, 0};
static State state;
static double own[4], now_s; /* how it fails, the step that it insists on, and two numbers that it echoes */
static double *records[] = {(double *)&in, (double *)&out, (double *)&calibration, own};

static double *place(unsigned reference) { return records[reference / 100 % 10] + reference % 100; }

static double factor(unsigned reference) { /* the bench's, kPa, rpm, g, km/h at the tread, mm */
    return (double[]){1, 100, 30 / M_PI, 1 / 9.81, 3.6 * calibration.wheel_radius_m, 1000}[reference / 1000];
}

static int note(const char *event) {
    FILE *file = getenv("FMU_EVENTS") ? fopen(getenv("FMU_EVENTS"), "a") : NULL;
    if (file) fprintf(file, "%s\n", event), fclose(file);
    return 0;
}

#if FMI == 2
#include "fmi2Functions.h"
#define FN(name) fmi2##name
#define VALUES(type) type values[]
#define COUNT count
static fmi2CallbackLogger logger;
#define LOG() logger(NULL, "abs", fmi2Error, "", "%s %d overflowed at %.1f s", "integrator", 3, 1.0)
#else
#include "fmi3Functions.h"
#define FN(name) fmi3##name
#define VALUES(type) type values[], size_t value_count
#define COUNT value_count
static fmi3LogMessageCallback logger;
#define LOG() logger(NULL, fmi3Error, "", "integrator 3 overflowed at 1.0 s")
#endif

#define ACCESS(name, type) \
    FN(Status) FN(Set##name)(void *c, const unsigned references[], size_t count, VALUES(const type)) { \
        for (size_t n = 0; n < COUNT; n++) place(*references)[n] = values[n] / factor(*references); \
        return count == 1 ? FN(OK) : FN(Error); \
    } \
    FN(Status) FN(Get##name)(void *c, const unsigned references[], size_t count, VALUES(type)) { \
        for (size_t n = 0; n < COUNT; n++) values[n] = place(*references)[n] * factor(*references); \
        return count == 1 ? FN(OK) : FN(Error); \
    }

static int do_step(double time_s, double step_s) {
    if (fabs(time_s - now_s) > 1e-9 || (own[1] && fabs(step_s - own[1]) > 1e-12)) return FN(Discard);
    now_s += step_s;
    if (time_s >= 1 && own[0] == ERRS) return LOG(), FN(Error);
    if (time_s >= 1 && own[0] == FATAL) return FN(Fatal);
    if (time_s >= 1 && own[0] == CRASHES) *(volatile int *)8 = 0;
    out = (hil_outputs){0};
    in.dt_s = step_s;
    step(&in, &out, &calibration, &state);
    own[3] = now_s;
    return FN(OK);
}

FN(Status) FN(ExitInitializationMode)(void *c) { return own[0] == DOES_NOT_START ? LOG(), FN(Error) : FN(OK); }
FN(Status) FN(Terminate)(void *c) { return note("terminate"); }
void FN(FreeInstance)(void *c) { note("free"); }

#if FMI == 2
ACCESS(Real, double) ACCESS(Integer, int) ACCESS(Boolean, int)
void *fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                      const fmi2CallbackFunctions *host, int visible, int logging) {
    host->freeMemory(host->allocateMemory(1, 8));
    return logger = host->logger, note("instantiate"), &state;
}
fmi2Status fmi2DoStep(void *c, double time_s, double step_s, int final) { return do_step(time_s, step_s); }
#else
ACCESS(Float64, double) ACCESS(Float32, float) ACCESS(Int16, int16_t) ACCESS(UInt8, uint8_t)
ACCESS(Int32, int32_t) ACCESS(Boolean, bool)
void *fmi3InstantiateCoSimulation(fmi3String name, fmi3String token, fmi3String resources, bool visible,
                                  bool logging, bool events, bool early, const unsigned required[], size_t count,
                                  void *environment, fmi3LogMessageCallback log, fmi3IntermediateUpdateCallback u) {
    return logger = log, note("instantiate"), &state;
}
fmi3Status fmi3DoStep(void *c, double time_s, double step_s, bool final, bool *event, bool *terminate,
                      bool *early, double *last_s) {
    *event = *early = false, *last_s = time_s + step_s, *terminate = time_s >= 1 && own[0] == ENDS;
    return do_step(time_s, step_s);
}
#endif
