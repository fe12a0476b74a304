"""The step of the exported car, and its machine code as an object file."""

import functools

import llvmlite.binding as llvm
import numba

from hil.jit import Struct, c_function, entry
from hil.plant.plant import Plant, step_plant
from hil.plant.sensors import Sensing, sense
from hil.quantities import Signals

SYMBOL = "hil_step"  # as wrapper.c declares it


class Car(Struct):
    plant: Plant
    sensing: Sensing
    signals: Signals


@entry
def step_car(car: Car) -> None:
    step_plant(car.plant)
    sense(car.sensing, car.signals)


@functools.cache
def object_code() -> bytes:
    """For any processor of this architecture. It calls nothing but the C library."""
    function = c_function(lambda car: step_car(car), numba.void(Car._numba_type_))
    module = llvm.parse_assembly(function.inspect_llvm())
    module.get_function(function.native_name).name = SYMBOL
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name != SYMBOL and not symbol.is_declaration:
            symbol.linkage = "internal"

    # With the rest internal, LLVM drops numba's reporting of exceptions, which would need Python.
    machine = llvm.Target.from_default_triple().create_target_machine(opt=3, reloc="pic", codemodel="small")
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)
