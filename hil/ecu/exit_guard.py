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

from hil.ecu.assembly import assembled
from hil.errors import INVALID_STATUS, exit_statuses

_EXITED = "hil: the controller called exit(), so the run is invalid. `hil report` recovers its record.\n"
_WRITE, _REGISTER = ("_write", "_crt_atexit") if sys.platform == "win32" else ("write", "__cxa_atexit")
# For quick_exit(). Not every version of macOS has it.
_REGISTER_QUICK = {"linux": "__cxa_at_quick_exit", "win32": "_crt_at_quick_exit"}.get(sys.platform)
_REGISTERS = [name for name in (_REGISTER, _REGISTER_QUICK) if name]
_ASSEMBLY = f"""
@guards = global i32 0
@exited = internal constant [{len(_EXITED)} x i8] c"{_EXITED}"

{" ".join(f"declare i32 @{name}(ptr, ptr, ptr)" for name in _REGISTERS)}
declare i32 @fflush(ptr)
declare i64 @{_WRITE}(i32, ptr, i64)
declare void @_exit(i32) noreturn

define void @at_exit() {{
    %guards = load volatile i32, ptr @guards
    %is_guarded = icmp sgt i32 %guards, 0
    br i1 %is_guarded, label %invalid, label %elsewhere
invalid:
    call i32 @fflush(ptr null)
    call i64 @{_WRITE}(i32 2, ptr @exited, i64 {len(_EXITED)})
    call void @_exit(i32 {INVALID_STATUS})
    unreachable
elsewhere:
    ret void
}}

define void @install() {{
    {" ".join(f"call i32 @{name}(ptr @at_exit, ptr null, ptr null)" for name in _REGISTERS)}
    ret void
}}
"""
_guarded_pids: list[int] = []  # a process that a controller forks may end as it likes


@contextlib.contextmanager
def exit_is_invalid() -> Iterator[None]:
    """For as long as a controller's code may run."""
    guards = _install()
    _guarded_pids.append(os.getpid())
    guards.value = len(_guarded_pids)
    try:
        yield
    finally:
        _guarded_pids.pop()
        guards.value = len(_guarded_pids)


@functools.cache
def _install() -> ctypes.c_int32:
    engine, exit_at_once = assembled(_ASSEMBLY), os._exit
    ctypes.CFUNCTYPE(None)(engine.get_function_address("install"))()

    def exit_guarded(status: int) -> NoReturn:
        if status % 256 < INVALID_STATUS and os.getpid() in _guarded_pids:
            ctypes.CFUNCTYPE(None)(engine.get_function_address("at_exit"))()
        exit_at_once(exit_statuses.get(os.getpid(), status) if status % 256 < INVALID_STATUS else status)

    os._exit = exit_guarded  # it would skip C's handlers
    return ctypes.c_int32.from_address(engine.get_global_value_address("guards"))
