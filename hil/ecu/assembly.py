"""Machine code for the little that neither Python nor numba can do."""

import ctypes
from typing import Any

import llvmlite.binding as llvm

from hil.system import C_LIBRARY


def c_symbol(name: str, library: ctypes.CDLL = C_LIBRARY) -> str:
    """By its address: a Windows process has several C libraries, and LLVM would take any of them."""
    return f"inttoptr (i64 {ctypes.cast(library[name], ctypes.c_void_p).value} to ptr)"


def assembled(source: str) -> Any:
    """An engine that gives the addresses of what is in this LLVM assembly."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(source), machine)
    engine.finalize_object()
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))  # its code must outlive the interpreter
    return engine
