"""Asks the operating system for what steadies a paced loop, takes what it may, and gives it back."""

import contextlib
import ctypes
import functools
import gc
import os
import platform
import signal
import struct
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hil.system import C_LIBRARY, FROM_TERMINAL, STOP_SIGNALS

PRIORITY = 40  # below the kernel's interrupt threads at 50, which carry the frames
LONGEST_SPIN_US = 10_000_000  # at that priority; then the kernel ends the process with SIGXCPU
SLICE_NS = 300_000
SWITCH_INTERVAL_S = 0.0001
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274, "riscv64": 274}
_PR_SET_TIMERSLACK, _PR_GET_TIMERSLACK = 29, 30
_MCL_CURRENT, _MCL_ONFAULT = 1, 4
_THREAD_PRIORITY_TIME_CRITICAL = 15


@dataclass
class Grants:
    """What the host gave."""

    realtime_priority: bool = False
    pinned_cpu: int | None = None
    memory_locked: bool = False


@contextlib.contextmanager
def _prompt_threads() -> Iterator[None]:
    """Bounds how long the rest of this Python process can keep a paced thread waiting."""
    interval_s = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    # A full collection takes tens of milliseconds. Frozen objects are left out, and new garbage still goes.
    gc.freeze()
    try:
        yield
    finally:
        if interval_s > 2 * SWITCH_INTERVAL_S:  # no other paced thread had asked before
            gc.unfreeze()
        sys.setswitchinterval(interval_s)


@contextlib.contextmanager
def realtime_thread(*, exclusive: bool = True) -> Iterator[Grants]:
    """Favours the calling thread. An `exclusive` one also stays on its CPU and locks the process's memory.

    Start other processes first: they would inherit the pinning.
    """
    grants = Grants()
    with _prompt_threads(), contextlib.ExitStack() as undo:
        if sys.platform == "linux":
            libc = C_LIBRARY
            undo.callback(libc.prctl, _PR_SET_TIMERSLACK, ctypes.c_ulong(libc.prctl(_PR_GET_TIMERSLACK)))
            libc.prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(1))
            grants.realtime_priority = _take_priority(undo)
            if not grants.realtime_priority:
                _shorten_slice(libc, undo)
            if exclusive and libc.mlockall(_MCL_CURRENT | _MCL_ONFAULT) == 0:
                undo.callback(libc.munlockall)
                grants.memory_locked = True
            if exclusive and grants.realtime_priority:  # an ordinary thread is better off free to move
                if libc.sched_getcpu() == 0:  # which serves most interrupts
                    leave_cpu()
                grants.pinned_cpu = _pin(libc.sched_getcpu(), undo)
        elif sys.platform == "win32":
            _hurry_on_windows(undo)
        yield grants


def leave_cpu() -> None:
    """Moves the calling thread to another of its CPUs, from which it is free to move on."""
    if sys.platform == "linux":
        allowed = os.sched_getaffinity(0)
        with contextlib.suppress(OSError):  # there is no other
            os.sched_setaffinity(0, allowed - {C_LIBRARY.sched_getcpu()})
            os.sched_setaffinity(0, allowed)


@contextlib.contextmanager
def stop_requests() -> Iterator[list[signal.Signals]]:
    """Notes Ctrl-C or another request to stop, so that a loop ends between ticks. A second acts as usual."""
    received: list[signal.Signals] = []
    usual = _stop_handlers()
    if usual.get(FROM_TERMINAL) == signal.SIG_IGN:  # as under nohup
        del usual[FROM_TERMINAL]

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def note(number: int, _frame: object) -> None:
        received.append(signal.Signals(number))
        restore()

    for number in usual:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()


@contextlib.contextmanager
def terminations_interrupt() -> Iterator[None]:
    """The other requests to stop act as Ctrl-C does, where they would end the process at once."""
    with contextlib.ExitStack() as undo:
        for number, handler in _stop_handlers().items():
            if handler == signal.SIG_DFL:
                undo.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        yield


def _stop_handlers() -> dict[signal.Signals, Any]:
    """Those that this thread may replace."""
    if sys.platform == "win32":
        _outlive_the_console()
    on_main_thread = threading.current_thread() is threading.main_thread()
    return {number: signal.getsignal(number) for number in STOP_SIGNALS if on_main_thread}


if sys.platform == "win32":

    @ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_ulong)
    def _on_console_event(event: int) -> bool:
        """Windows calls it on a new thread. For a closed console, it ends the process once this returns."""
        if event > signal.CTRL_BREAK_EVENT:
            signal.raise_signal(signal.SIGTERM)
            threading.Event().wait()  # until the process ends by itself, for which Windows allows 5 s
        return False

    @functools.cache
    def _outlive_the_console() -> None:
        """For good: a handler cannot be removed while it waits."""
        ctypes.windll.kernel32.SetConsoleCtrlHandler(_on_console_event, True)

    def _hurry_on_windows(undo: contextlib.ExitStack) -> None:
        """It needs no privilege. Otherwise a wait for a lock, the GIL too, lasts a multiple of 15.6 ms."""
        kernel, timers, this_thread = ctypes.windll.kernel32, ctypes.windll.winmm, ctypes.c_void_p(-2)
        timers.timeBeginPeriod(1)
        undo.callback(timers.timeEndPeriod, 1)
        undo.callback(kernel.SetThreadPriority, this_thread, kernel.GetThreadPriority(this_thread))
        kernel.SetThreadPriority(this_thread, _THREAD_PRIORITY_TIME_CRITICAL)


if sys.platform == "linux":

    def _take_priority(undo: contextlib.ExitStack) -> bool:
        import resource

        policy, before = os.sched_getscheduler(0), os.sched_getparam(0)
        if before.sched_priority:  # the user has chosen one, with chrt
            return True
        allowed = resource.getrlimit(resource.RLIMIT_RTPRIO)[0]
        priority = allowed if 0 < allowed < PRIORITY else PRIORITY
        try:
            os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(priority))
        except OSError:
            return False

        limits = resource.getrlimit(resource.RLIMIT_RTTIME)
        if limits[0] == resource.RLIM_INFINITY:  # an endless loop in a controller must not keep a CPU
            resource.setrlimit(resource.RLIMIT_RTTIME, (LONGEST_SPIN_US, limits[1]))
            undo.callback(resource.setrlimit, resource.RLIMIT_RTTIME, limits)

        @undo.callback
        def restore() -> None:
            try:
                os.sched_setscheduler(0, policy, before)
            except PermissionError:  # only root may clear the flag
                os.sched_setscheduler(0, policy | os.SCHED_RESET_ON_FORK, before)

        return True

    def _shorten_slice(libc: ctypes.CDLL, undo: contextlib.ExitStack) -> None:
        """Since Linux 6.12 a thread that asks for short turns gets them sooner. It needs no privilege."""
        call = _SCHED_SETATTR.get(platform.machine())
        if call and os.sched_getscheduler(0) == os.SCHED_OTHER:

            def request(slice_ns: int) -> None:
                attributes = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, 0, os.nice(0), 0, slice_ns, 0, 0)
                libc.syscall(call, 0, attributes, 0)

            request(SLICE_NS)
            undo.callback(request, 0)

    def _pin(cpu: int, undo: contextlib.ExitStack) -> int | None:
        """Stays where the kernel has put the thread, which spreads several benches over the CPUs."""
        allowed = os.sched_getaffinity(0)
        try:
            os.sched_setaffinity(0, {cpu})
        except (OSError, ValueError):
            return None
        undo.callback(os.sched_setaffinity, 0, allowed)
        return cpu
