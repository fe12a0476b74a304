"""An FMU's archive, unpacked, and the instances that FMPy makes of it."""

import contextlib
import ctypes
import io
import itertools
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hil.errors import InputError

with contextlib.redirect_stdout(io.StringIO()):  # on Arm, FMPy prints that it lacks a logging helper
    import fmpy
    from fmpy import fmi2, fmi3

MAX_UNPACKED_BYTES = 2_000_000_000
MAX_DESCRIPTION_BYTES = 50_000_000
MAX_FILES = 50_000
DESCRIPTION = "modelDescription.xml"

Log = Callable[[int, bytes], None]  # takes a status and a message

# FMI 2 logs as printf does, which ctypes cannot express. On Linux the arguments arrive as fixed ones would,
# and on Windows each as a word.
_WORDS, _DOUBLES = (ctypes.c_void_p,) * 8, (ctypes.c_double,) * 8
_PRINTF_ARGUMENTS = {"linux": _WORDS + _DOUBLES, "win32": _WORDS * 2}.get(sys.platform, ())
_LOGGER = ctypes.CFUNCTYPE(None, *fmi2.fmi2CallbackLoggerTYPE._argtypes_, *_PRINTF_ARGUMENTS)


class Archive:
    """Its folder lasts as long as it does."""

    def __init__(self, path: Path) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="hil-fmu-", ignore_cleanup_errors=True)
        self._in_use: set[str] = set()
        try:
            self.description = _unpack(path, self._folder.name)
            self.version = _version(self.description)
            self._binary = self._find_binary()
        except BaseException:
            self._folder.cleanup()
            raise

    def _find_binary(self) -> Path:
        binaries = Path(self._folder.name, "binaries")
        platforms = [fmpy.platform_tuple, fmpy.platform] if self.version == 2 else [fmpy.platform_tuple]
        name = f"{self.description.coSimulation.modelIdentifier}{fmpy.sharedLibraryExtension}"
        for platform in platforms:
            if (binaries / platform / name).is_file():
                return binaries / platform / name
        found = ", ".join(sorted({file.parent.name for file in binaries.glob("*/*")})) or "no platform"
        raise InputError(
            f"it has no binary for this machine (binaries/{platforms[-1]}/{name}), and has one for {found}. "
            f"Export it for {fmpy.platform_tuple}, or compile its sources here."
        )

    def load(self) -> Any:
        """A copy of the binary that no other instance uses: generated code keeps its state in globals."""
        stem = self._binary.stem
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        name = next(name for name in names if name not in self._in_use)
        if not (copy := self._binary.with_stem(name)).exists():
            shutil.copy(self._binary, copy)
        slave = fmi2.FMU2Slave if self.version == 2 else fmi3.FMU3Slave
        try:
            with contextlib.chdir("."):  # FMPy stays in the binary's folder if it fails
                fmu = slave(
                    guid=self.description.guid,
                    modelIdentifier=name,
                    unzipDirectory=self._folder.name,
                    libraryPath=str(copy),
                )
        except Exception as error:
            cause = str(error.__context__ or error).replace(self._folder.name + "/", "")
            raise InputError(
                f"its binary does not load ({cause}). Export it for {fmpy.platform_tuple}, "
                "and install the libraries that it needs."
            ) from error
        self._in_use.add(name)
        return fmu

    def instantiate(self, fmu: Any, log: Log) -> None:
        if self.version == 3:
            fmu.instantiate(logMessage=lambda _environment, status, _category, text: log(status, text or b""))
            return

        def log_formatted(
            _environment: int, _name: bytes, status: int, _category: bytes, *printf: Any
        ) -> None:
            log(status, _formatted(*printf))

        callbacks = fmi2.fmi2CallbackFunctions(
            ctypes.cast(_LOGGER(log_formatted), fmi2.fmi2CallbackLoggerTYPE),
            ctypes.cast(fmpy.calloc, fmi2.fmi2CallbackAllocateMemoryTYPE),
            ctypes.cast(fmpy.free, fmi2.fmi2CallbackFreeMemoryTYPE),
        )
        fmu.instantiate(callbacks=callbacks)

    def unload(self, fmu: Any) -> None:
        if fmu.component:
            fmu.freeInstance()  # the library too
        else:
            fmu.freeLibrary()
        self._in_use.remove(fmu.modelIdentifier)


def _unpack(path: Path, folder: str) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            files = archive.infolist()
            if (
                len(files) > MAX_FILES
                or sum(file.file_size for file in files) > MAX_UNPACKED_BYTES
                or archive.getinfo(DESCRIPTION).file_size > MAX_DESCRIPTION_BYTES
            ):
                raise InputError(
                    f"it is too large. The limits are {MAX_FILES} files, {MAX_UNPACKED_BYTES / 1e9:g} GB "
                    f"unpacked and {MAX_DESCRIPTION_BYTES / 1e6:g} MB for {DESCRIPTION}."
                )
            archive.extractall(folder)
        return fmpy.read_model_description(folder, validate=False)
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib, lxml and FMPy each have their own
        raise InputError(f"it cannot be read as an FMU ({error}). Export it again.") from error


def _version(description: Any) -> int:
    if description.fmiVersion == "1.0":
        raise InputError("it is for FMI 1.0. Export it for FMI 2.0 or 3.0.")
    if description.coSimulation is None:
        kind = "model exchange" if description.modelExchange else "scheduled execution"
        raise InputError(f"it is for {kind} only. Export it for co-simulation.")
    return int(description.fmiVersion[0])


def _formatted(text: bytes | None, *arguments: Any) -> bytes:
    if not (text and arguments):
        return text or b""
    line = ctypes.create_string_buffer(1000)
    typed = (kind(value) for kind, value in zip(_PRINTF_ARGUMENTS, arguments, strict=True))
    ctypes.pythonapi.PyOS_snprintf(line, ctypes.c_size_t(len(line)), text, *typed)
    return line.value
