"""Turns a crash inside a C controller into a status, so that the run ends with its cause and its record.

The guard needs sigsetjmp, which neither Python nor numba can call, so it is written in LLVM's assembly.
"""

import ctypes
import functools
import signal
import sys
from typing import Any

from hil.ecu.assembly import assembled
from hil.ecu.controller import returned

CRASHED = -(2**31)  # plus the signal's number
_SIGNALS = ("SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT", "SIGTRAP")
_SIGSETJMP = "__sigsetjmp" if sys.platform == "linux" else "sigsetjmp"
_ASSEMBLY = f"""
@way_back = internal global [128 x i64] zeroinitializer, align 16
@guarded_thread = internal global i64 0
@earlier_handlers = internal global [65 x ptr] zeroinitializer

declare i32 @{_SIGSETJMP}(ptr, i32) returns_twice
declare void @siglongjmp(ptr, i32) noreturn
declare ptr @signal(i32, ptr)
declare i64 @pthread_self()

define i32 @guard(ptr %inputs, ptr %outputs, ptr %parameters, ptr %state, ptr %step) {{
    %number = call i32 @{_SIGSETJMP}(ptr @way_back, i32 0) returns_twice
    %has_crashed = icmp ne i32 %number, 0
    br i1 %has_crashed, label %crashed, label %run
run:
    %thread = call i64 @pthread_self()
    store volatile i64 %thread, ptr @guarded_thread
    %status = call i32 %step(ptr %inputs, ptr %outputs, ptr %parameters, ptr %state)
    store volatile i64 0, ptr @guarded_thread
    ret i32 %status
crashed:
    store volatile i64 0, ptr @guarded_thread
    %cause = add i32 {CRASHED}, %number
    ret i32 %cause
}}

define internal void @handle(i32 %number) {{
    %thread = call i64 @pthread_self()
    %guarded = load volatile i64, ptr @guarded_thread
    %in_step = icmp eq i64 %thread, %guarded
    br i1 %in_step, label %escape, label %elsewhere
escape:
    call void @siglongjmp(ptr @way_back, i32 %number)
    unreachable
elsewhere:  ; the fault repeats, and then meets the handler that was there before
    %slot = getelementptr ptr, ptr @earlier_handlers, i32 %number
    %earlier = load ptr, ptr %slot
    call ptr @signal(i32 %number, ptr %earlier)
    ret void
}}

define void @install(i32 %number) {{
    %earlier = call ptr @signal(i32 %number, ptr @handle)
    %slot = getelementptr ptr, ptr @earlier_handlers, i32 %number
    store ptr %earlier, ptr %slot
    ret void
}}
"""


def guarded(step_address: int) -> int:
    """The address to call in place of the step function, which becomes its fifth argument."""
    return step_address if sys.platform == "win32" else _engine().get_function_address("guard")


def explain(status: int) -> str:
    if status - CRASHED not in signal.valid_signals():
        return returned(status)
    number = signal.Signals(status - CRASHED)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])  # its handler never returned
    return f"crashed with {number.name} ({signal.strsignal(number)})"


@functools.cache
def _engine() -> Any:
    engine = assembled(_ASSEMBLY)
    install = ctypes.CFUNCTYPE(None, ctypes.c_int)(engine.get_function_address("install"))
    for name in _SIGNALS:
        install(getattr(signal, name))
    return engine
