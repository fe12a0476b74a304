/* A simulator with no Python: host LIBRARY GUID PEDAL_REFERENCE OUTPUT_REFERENCE brakes for two seconds. */
#include <stdio.h>
#include <stdlib.h>

#include "fmi2FunctionTypes.h"

#ifdef _WIN32
#include <windows.h>
#define dlopen(path, mode) LoadLibraryA(path)
#define dlsym GetProcAddress
#define dlerror() "it does not load"
#else
#include <dlfcn.h>
#endif

#define CALL(name) ((name##TYPE *)dlsym(library, #name))

int main(int count, char **arguments) {
    void *library = dlopen(arguments[1], RTLD_NOW);
    if (!library) return puts(dlerror()), 1;
    fmi2ValueReference pedal = atoi(arguments[3]), output = atoi(arguments[4]);
    fmi2CallbackFunctions callbacks = {0};
    void *car = CALL(fmi2Instantiate)("car", fmi2CoSimulation, arguments[2], "", &callbacks, 0, 0);
    double pedal_bar = 30, value;
    int status = CALL(fmi2SetupExperiment)(car, 0, 0, 0, 0, 0);
    status |= CALL(fmi2EnterInitializationMode)(car);
    status |= CALL(fmi2ExitInitializationMode)(car);
    status |= CALL(fmi2SetReal)(car, &pedal, 1, &pedal_bar);
    for (double time_s = 0; time_s < 1.995; time_s += 0.01) status |= CALL(fmi2DoStep)(car, time_s, 0.01, 1);
    status |= CALL(fmi2GetReal)(car, &output, 1, &value);
    status |= CALL(fmi2Terminate)(car);
    CALL(fmi2FreeInstance)(car);
    printf("%.17g\n", value);
    return status;
}
