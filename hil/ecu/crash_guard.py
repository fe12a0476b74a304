"""Turns a crash inside a C controller into a status, so that the run ends with its cause and its record.

The guard needs setjmp, which neither Python nor numba can call, so it is written in LLVM's assembly.
"""

import ctypes
import functools
import signal
import sys
from typing import Any

from hil.ecu.assembly import assembled, c_symbol
from hil.ecu.controller import returned
from hil.system import C_LIBRARY, WINDOWS_CRASHES

CRASHED = -(2**31)  # plus the signal's number

# With a second argument of 0, the first saves no signal mask, and on Windows the jump unwinds no frames.
if sys.platform == "win32":
    _SIGNALS = ["SIGABRT"]  # the others come as exceptions
    _SAVE, _JUMP, _THREAD = "__intrinsic_setjmp", "longjmp", "__threadid"
else:
    _SIGNALS = ["SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT", "SIGTRAP"]
    _SAVE = "__sigsetjmp" if sys.platform == "linux" else "sigsetjmp"
    _JUMP, _THREAD = "siglongjmp", "pthread_self"

_ON_EXCEPTION = "on{}: call void @escape_if_in_step(i32 {:d}) br label %pass_on"
_ASSEMBLY = f"""
@way_back = internal global [128 x i64] zeroinitializer, align 16
@guarded_thread = internal global i64 0
@earlier_handlers = internal global [65 x ptr] zeroinitializer

define i32 @guard(ptr %inputs, ptr %outputs, ptr %parameters, ptr %state, ptr %step) {{
    %number = call i32 {c_symbol(_SAVE)}(ptr @way_back, i64 0) returns_twice
    %has_crashed = icmp ne i32 %number, 0
    br i1 %has_crashed, label %crashed, label %run
run:
    %thread = call i64 {c_symbol(_THREAD)}()
    store volatile i64 %thread, ptr @guarded_thread
    %status = call i32 %step(ptr %inputs, ptr %outputs, ptr %parameters, ptr %state)
    store volatile i64 0, ptr @guarded_thread
    ret i32 %status
crashed:
    store volatile i64 0, ptr @guarded_thread
    %cause = add i32 {CRASHED}, %number
    ret i32 %cause
}}

define internal void @escape_if_in_step(i32 %number) {{
    %thread = call i64 {c_symbol(_THREAD)}()
    %guarded = load volatile i64, ptr @guarded_thread
    %in_step = icmp eq i64 %thread, %guarded
    br i1 %in_step, label %escape, label %elsewhere
escape:
    call void {c_symbol(_JUMP)}(ptr @way_back, i32 %number)
    unreachable
elsewhere:
    ret void
}}

define internal void @handle(i32 %number) {{
    call ptr {c_symbol("signal")}(i32 %number, ptr @handle)  ; Windows has just removed it
    call void @escape_if_in_step(i32 %number)
    ; the fault repeats, and then meets the handler that was there before
    %slot = getelementptr ptr, ptr @earlier_handlers, i32 %number
    %earlier = load ptr, ptr %slot
    call ptr {c_symbol("signal")}(i32 %number, ptr %earlier)
    ret void
}}

define i32 @handle_exception(ptr %exception) {{
    %record = load ptr, ptr %exception
    %code = load i32, ptr %record
    switch i32 %code, label %pass_on [{" ".join(f"i32 {code}, label %on{code}" for code in WINDOWS_CRASHES)}]
    {" ".join(_ON_EXCEPTION.format(*crash) for crash in WINDOWS_CRASHES.items())}
pass_on:
    ret i32 0
}}

define void @install(i32 %number) {{
    %earlier = call ptr {c_symbol("signal")}(i32 %number, ptr @handle)
    %slot = getelementptr ptr, ptr @earlier_handlers, i32 %number
    store ptr %earlier, ptr %slot
    ret void
}}
"""


def guard_address() -> int:
    """To call in place of the step function, which becomes its fifth argument."""
    return _engine().get_function_address("guard")


def explain(status: int) -> str:
    if status - CRASHED not in signal.valid_signals():
        return returned(status)
    number = signal.Signals(status - CRASHED)
    if sys.platform == "win32":  # its handler never returned
        C_LIBRARY._resetstkoflw()
    else:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    return f"crashed with {number.name} ({signal.strsignal(number)})"


@functools.cache
def _engine() -> Any:
    engine = assembled(_ASSEMBLY)
    install = ctypes.CFUNCTYPE(None, ctypes.c_int)(engine.get_function_address("install"))
    for name in _SIGNALS:
        install(getattr(signal, name))
    if sys.platform == "win32":
        handler = ctypes.c_void_p(engine.get_function_address("handle_exception"))
        ctypes.windll.kernel32.AddVectoredExceptionHandler(True, handler)
    return engine
