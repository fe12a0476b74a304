"""What Windows calls by another name than Linux and macOS do."""

import ctypes
import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterable

if sys.platform == "win32":
    C_LIBRARY = ctypes.CDLL("ucrtbase")
    FROM_TERMINAL = signal.SIGBREAK  # Ctrl-Break
else:
    C_LIBRARY = ctypes.CDLL(None)
    FROM_TERMINAL = signal.SIGHUP  # it has been closed

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, FROM_TERMINAL)
# The codes of the exceptions that are signals elsewhere. A process that one ends has it as its status.
WINDOWS_CRASHES = {
    0xC0000005: signal.SIGSEGV,  # access violation
    0xC0000006: signal.SIGSEGV,  # page error
    0xC00000FD: signal.SIGSEGV,  # stack overflow
    0xC0000094: signal.SIGFPE,  # integer division by zero
    0xC0000095: signal.SIGFPE,  # integer overflow
    0xC000001D: signal.SIGILL,  # illegal instruction
    0xC0000096: signal.SIGILL,  # privileged instruction
    0x80000003: signal.SIGILL,  # breakpoint
    0xC0000409: signal.SIGABRT,  # fail fast, as in abort()
}


def leave_the_terminal() -> None:
    """For a child process, so that Ctrl-C reaches only its parent."""
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, True)
        signal.signal(FROM_TERMINAL, signal.SIG_IGN)
    else:
        os.setsid()


def command_line(words: Iterable[str | os.PathLike[str]]) -> str:
    """As a user types it here. No path in it can be taken for an option."""
    texts = [
        f"./{w}" if isinstance(w, os.PathLike) and os.fspath(w)[:1] == "-" else os.fspath(w) for w in words
    ]
    return " ".join(map(_for_windows, texts)) if sys.platform == "win32" else shlex.join(texts)


def _for_windows(word: str) -> str:
    """Double quotes are the only ones that both cmd and PowerShell know."""
    if re.fullmatch(r"[\w./\\:=+-]+", word):
        return word
    return '"' + subprocess.list2cmdline([f" {word}"])[2:]  # the space makes it add the quotes
