"""A shared library that can be loaded again, which sets its static variables as at power-on."""

import _ctypes
import ctypes
import os
import sys
from pathlib import Path

from hil.errors import InputError

STUCK_REMEDY = (
    "cannot be unloaded, so its static variables carry over. If it is C++, build it with -fno-gnu-unique."
)
_BESIDE_IT_AND_ON_THE_PATH = 8  # where Windows finds the DLLs that it needs, such as its compiler's
_unload = getattr(_ctypes, "FreeLibrary" if sys.platform == "win32" else "dlclose")


class SharedLibrary:
    def __init__(self, path: Path) -> None:
        self.path, self._built_ns = path, path.stat().st_mtime_ns
        self._has_run = False
        self.code = self._load()

    def renew(self) -> bool:
        """Call it before its code runs. False if the system has kept the old static variables."""
        is_fresh, self._has_run = not self._has_run, True
        if not is_fresh:
            self.check_unchanged()
            _unload(self.code._handle)
            is_fresh = not self._is_loaded()
            self.code = self._load()
        return is_fresh

    def check_unchanged(self) -> None:
        if not self.path.is_file() or self.path.stat().st_mtime_ns != self._built_ns:
            raise rebuilt(self.path)

    def _load(self) -> ctypes.CDLL:
        try:
            return ctypes.CDLL(str(self.path), winmode=_BESIDE_IT_AND_ON_THE_PATH)
        except OSError as error:
            cause = str(error).removeprefix(f"{self.path}: ").rstrip(".")
            raise InputError(
                f"{self.path}: {cause}. Build it as a shared library for this machine."
            ) from error

    def _is_loaded(self) -> bool:
        if sys.platform == "win32":
            return bool(ctypes.windll.kernel32.GetModuleHandleW(str(self.path)))
        try:
            _unload(_ctypes.dlopen(str(self.path), os.RTLD_NOLOAD))
        except OSError:
            return False
        return True


def rebuilt(path: Path) -> InputError:
    return InputError(f"{path}: rebuilt since this process loaded it. Restart Python, or rename the file.")
