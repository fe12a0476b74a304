/* FMI 2.0 co-simulation around the plant's compiled step. An instance is a copy of the image in image.h. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fmi2Functions.h"

typedef struct {
    const char *name;
    size_t word, copies;
    int is_input;
    double start, low, high;
} Variable;

#include "image.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ROUNDING_STEPS 1e-4 /* a host's clock is a sum of floating-point steps */

typedef union {
    uint64_t bits;
    double number;
} Word;

typedef struct {
    fmi2CallbackLogger logger;
    fmi2ComponentEnvironment environment;
    char name[256];
    double start_s, time_s;
    int64_t steps;
    Word words[COUNT(image)];
} Instance;

void hil_step(void *car);

static fmi2Status refuse(const Instance *car, const char *what, const char *why) {
    char message[256]; /* whole, since some hosts cannot format one */
    snprintf(message, sizeof message, "%s %s", what, why);
    if (car->logger) car->logger(car->environment, car->name, fmi2Error, "logStatusError", message);
    return fmi2Error;
}

/* Inputs saturate, as actuators do. */
static void set(Instance *car, const Variable *variable, double value) {
    for (size_t copy = 0; copy < variable->copies; copy++)
        car->words[variable->word + copy].number = fmin(fmax(value, variable->low), variable->high);
}

fmi2Status fmi2Reset(fmi2Component component) {
    Instance *car = component;
    memcpy(car->words, image, sizeof image);
    for (size_t n = 0; n < COUNT(pointers); n++) car->words[pointers[n]].bits += (uintptr_t)car->words;
    for (size_t n = 0; n < COUNT(variables); n++)
        if (variables[n].is_input) set(car, &variables[n], variables[n].start);
    car->start_s = car->time_s = 0;
    car->steps = 0;
    return fmi2OK;
}

fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                              const fmi2CallbackFunctions *host, fmi2Boolean visible, fmi2Boolean logging) {
    Instance *car = calloc(1, sizeof *car);
    if (!car) return NULL;
    snprintf(car->name, sizeof car->name, "%s", name ? name : "");
    if (host) car->logger = host->logger, car->environment = host->componentEnvironment;
    if (type != fmi2CoSimulation || !guid || strcmp(guid, GUID)) {
        refuse(car, "This FMU", "is for co-simulation, with the GUID " GUID ".");
        free(car);
        return NULL;
    }
    fmi2Reset(car);
    return car;
}

void fmi2FreeInstance(fmi2Component component) { free(component); }

fmi2Status fmi2SetupExperiment(fmi2Component component, fmi2Boolean has_tolerance, fmi2Real tolerance,
                               fmi2Real start_s, fmi2Boolean has_stop, fmi2Real stop_s) {
    Instance *car = component;
    car->start_s = car->time_s = start_s;
    return fmi2OK;
}

fmi2Status fmi2SetReal(fmi2Component component, const fmi2ValueReference references[], size_t count,
                       const fmi2Real values[]) {
    for (size_t n = 0; n < count; n++) {
        if (references[n] >= COUNT(variables)) return refuse(component, "A value reference", "is unknown.");
        const Variable *variable = &variables[references[n]];
        if (!variable->is_input) return refuse(component, variable->name, "is an output, and cannot be set.");
        if (isnan(values[n])) return refuse(component, variable->name, "was set to NaN.");
        set(component, variable, values[n]);
    }
    return fmi2OK;
}

fmi2Status fmi2GetReal(fmi2Component component, const fmi2ValueReference references[], size_t count,
                       fmi2Real values[]) {
    const Instance *car = component;
    for (size_t n = 0; n < count; n++) {
        if (references[n] >= COUNT(variables)) return refuse(car, "A value reference", "is unknown.");
        values[n] = car->words[variables[references[n]].word].number;
    }
    return fmi2OK;
}

/* Takes every step of the plant that ends within the host's. */
fmi2Status fmi2DoStep(fmi2Component component, fmi2Real time_s, fmi2Real step_s, fmi2Boolean is_final) {
    Instance *car = component;
    if (!(fabs(time_s - car->time_s) < STEP_S / 2 && step_s >= 0 && isfinite(step_s)))
        return refuse(car, "A step", "must start where the last one ended, and go forward.");
    car->time_s = time_s + step_s;
    for (; car->steps + 1 <= (car->time_s - car->start_s) / STEP_S + ROUNDING_STEPS; car->steps++)
        hil_step(&car->words[ROOT]);
    return fmi2OK;
}

const char *fmi2GetTypesPlatform(void) { return fmi2TypesPlatform; }
const char *fmi2GetVersion(void) { return fmi2Version; }
fmi2Status fmi2SetDebugLogging(fmi2Component c, fmi2Boolean on, size_t n, const fmi2String s[]) { return fmi2OK; }
fmi2Status fmi2EnterInitializationMode(fmi2Component c) { return fmi2OK; }
fmi2Status fmi2ExitInitializationMode(fmi2Component c) { return fmi2OK; }
fmi2Status fmi2Terminate(fmi2Component c) { return fmi2OK; }

/* The standard wants the rest to exist, though the model description offers none of it. */
#define NONE_OF(name, type) \
    fmi2Status name(fmi2Component c, const fmi2ValueReference r[], size_t n, type v[]) { \
        return n ? refuse(c, #name, "finds no such variable: all are Real.") : fmi2OK; \
    }
#define NO_STATUS(name, type) \
    fmi2Status name(fmi2Component c, const fmi2StatusKind kind, type *value) { return fmi2Discard; }
#define UNSUPPORTED(name, ...) \
    fmi2Status name(__VA_ARGS__) { return refuse(c, #name, "is not supported."); }

NONE_OF(fmi2GetInteger, fmi2Integer)
NONE_OF(fmi2GetBoolean, fmi2Boolean)
NONE_OF(fmi2GetString, fmi2String)
NONE_OF(fmi2SetInteger, const fmi2Integer)
NONE_OF(fmi2SetBoolean, const fmi2Boolean)
NONE_OF(fmi2SetString, const fmi2String)
NO_STATUS(fmi2GetStatus, fmi2Status)
NO_STATUS(fmi2GetRealStatus, fmi2Real)
NO_STATUS(fmi2GetIntegerStatus, fmi2Integer)
NO_STATUS(fmi2GetBooleanStatus, fmi2Boolean)
NO_STATUS(fmi2GetStringStatus, fmi2String)
UNSUPPORTED(fmi2CancelStep, fmi2Component c)
UNSUPPORTED(fmi2GetFMUstate, fmi2Component c, fmi2FMUstate *s)
UNSUPPORTED(fmi2SetFMUstate, fmi2Component c, fmi2FMUstate s)
UNSUPPORTED(fmi2FreeFMUstate, fmi2Component c, fmi2FMUstate *s)
UNSUPPORTED(fmi2SerializedFMUstateSize, fmi2Component c, fmi2FMUstate s, size_t *n)
UNSUPPORTED(fmi2SerializeFMUstate, fmi2Component c, fmi2FMUstate s, fmi2Byte b[], size_t n)
UNSUPPORTED(fmi2DeSerializeFMUstate, fmi2Component c, const fmi2Byte b[], size_t n, fmi2FMUstate *s)
UNSUPPORTED(fmi2GetDirectionalDerivative, fmi2Component c, const fmi2ValueReference u[], size_t m,
            const fmi2ValueReference k[], size_t n, const fmi2Real dk[], fmi2Real du[])
UNSUPPORTED(fmi2SetRealInputDerivatives, fmi2Component c, const fmi2ValueReference r[], size_t n,
            const fmi2Integer o[], const fmi2Real v[])
UNSUPPORTED(fmi2GetRealOutputDerivatives, fmi2Component c, const fmi2ValueReference r[], size_t n,
            const fmi2Integer o[], fmi2Real v[])
