"""There is no way back from exit() in a controller, but its status must not look like a verdict.

C calls its exit handlers even after Python has gone, so this one is written in LLVM's assembly.
"""

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from typing import NoReturn

from hil.ecu.assembly import assembled, c_symbol
from hil.errors import INVALID_STATUS, exit_statuses

_EXITED = "hil: the controller called exit(), so the run is invalid. `hil report` recovers its record.\n"
_WRITE, _REGISTER = ("_write", "_crt_atexit") if sys.platform == "win32" else ("write", "__cxa_atexit")
# For quick_exit(). Not every version of macOS has it.
_REGISTER_QUICK = {"linux": "__cxa_at_quick_exit", "win32": "_crt_at_quick_exit"}.get(sys.platform)
_REGISTERS = [name for name in (_REGISTER, _REGISTER_QUICK) if name]
_ASSEMBLY = f"""
@guards = global i32 0
@exited = internal constant [{len(_EXITED)} x i8] c"{_EXITED}"

define void @at_exit() {{
    %guards = load volatile i32, ptr @guards
    %is_guarded = icmp sgt i32 %guards, 0
    br i1 %is_guarded, label %invalid, label %elsewhere
invalid:
    store volatile i32 0, ptr @guards
    call i32 {c_symbol("fflush")}(ptr null)
    call i64 {c_symbol(_WRITE)}(i32 2, ptr @exited, i64 {len(_EXITED)})
    call void {c_symbol("_exit")}(i32 {INVALID_STATUS})
    unreachable
elsewhere:
    ret void
}}

define void @install() {{
    {" ".join(f"call i32 {c_symbol(name)}(ptr @at_exit, ptr null, ptr null)" for name in _REGISTERS)}
    ret void
}}
"""
_guarded_pids: list[int] = []  # a process that a controller forks may end as it likes


@contextlib.contextmanager
def exit_is_invalid() -> Iterator[None]:
    """For as long as a controller's code may run."""
    guards, at_exit = _install()
    _guarded_pids.append(os.getpid())
    guards.value = len(_guarded_pids)
    try:
        with _also_from_other_c_libraries(at_exit):
            yield
    finally:
        _guarded_pids.pop()
        guards.value = len(_guarded_pids)


@contextlib.contextmanager
def _also_from_other_c_libraries(at_exit: int) -> Iterator[None]:
    """A DLL may bring its own exit(). Windows still calls the destructors of the thread's local storage."""
    if sys.platform == "win32":
        kernel, slot = ctypes.windll.kernel32, _local_storage(at_exit)
        earlier = kernel.FlsGetValue(slot)
        kernel.FlsSetValue(slot, 1)
        try:
            yield
        finally:
            kernel.FlsSetValue(slot, earlier)
    else:
        yield


if sys.platform == "win32":

    @functools.cache
    def _local_storage(destructor: int) -> int:
        return ctypes.windll.kernel32.FlsAlloc(ctypes.c_void_p(destructor))


@functools.cache
def _install() -> tuple[ctypes.c_int32, int]:
    engine, exit_at_once = assembled(_ASSEMBLY), os._exit
    ctypes.CFUNCTYPE(None)(engine.get_function_address("install"))()
    guards = ctypes.c_int32.from_address(engine.get_global_value_address("guards"))
    at_exit = engine.get_function_address("at_exit")

    def exit_guarded(status: int) -> NoReturn:
        if status % 256 < INVALID_STATUS and os.getpid() in _guarded_pids:
            ctypes.CFUNCTYPE(None)(at_exit)()
        guards.value = 0
        exit_at_once(exit_statuses.get(os.getpid(), status) if status % 256 < INVALID_STATUS else status)

    os._exit = exit_guarded  # it would skip C's handlers
    return guards, at_exit
