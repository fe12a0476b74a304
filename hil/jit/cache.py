"""Compiled code on disk: one file for each function, named after all that the code depends on."""

import contextlib
import functools
import hashlib
import importlib.util
import inspect
import logging
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

MAX_BYTES = 100_000_000  # one version of the package needs a few MB
_SUFFIX = ".hil-code"  # other programs may use the same folder, and only these files are ever deleted
_PACKAGES = ("hil", "hil.controllers")  # in a checkout, the second lies outside the first
_VERSIONS = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _package_digest() -> bytes:
    """Of every module, wherever the package lies. numba alone watches only the function's own file."""
    digests = []
    for package in _PACKAGES:
        spec: Any = importlib.util.find_spec(package)
        root = Path(spec.origin).parent
        for path in sorted(root.rglob("[!.]*.py"), key=str):  # an editor's lock files begin with a dot
            digests.append(_digest(os.fsencode(path).removeprefix(os.fsencode(root)) + path.read_bytes()))
    return _digest(b"".join(digests))


_AS_IMPORTED = _package_digest()


class DiskCache(caching.NullCache):
    """Takes the place of a numba function's cache, in the user's folder: an install may be read-only."""

    def __init__(self, function: Callable[..., Any]) -> None:
        code, cells = function.__code__, [cell.cell_contents for cell in function.__closure__ or ()]
        self._name = f"{function.__module__}.{function.__name__.strip('<>')}"
        own_file = _digest(Path(inspect.getfile(function)).read_bytes())
        self._source = (_AS_IMPORTED, own_file, code.co_firstlineno, code.co_code, serialize.dumps(cells))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Unlike numba's own, it does not first import all that only compiling needs, SciPy included."""
        rtsys.initialize(context)
        if data := _read(self._path(signature, context.codegen())):
            return CompileResult._rebuild(context, *pickle.loads(data))
        _say_once("Compiling for this machine. The result is cached for later runs.")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            # Neither this process's addresses nor a mix of modules from before and after an edit may be kept.
            if not compiled.library.has_dynamic_globals and _package_digest() == _AS_IMPORTED:
                path = self._path(signature, compiled.codegen)
                _write(path, serialize.dumps(compiled._reduce()))
                _trim(path.parent)
        except OSError:
            _say_once("The cache is not writable, so each start compiles. Set NUMBA_CACHE_DIR.")

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = (self._source, signature, codegen.magic_tuple(), _VERSIONS, bool(numba.config.BOUNDSCHECK))
        folder = numba.config.CACHE_DIR or platformdirs.user_cache_dir("hil")
        return Path(folder, f"{self._name}-{_digest(repr(key).encode()).hex()[:24]}{_SUFFIX}")


def _read(path: Path) -> bytes | None:
    """None if the file is missing or damaged. Damaged machine code would load, and then crash."""
    stored = b""
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        os.utime(path)  # the time of last use, for `_trim`
    checksum, _, data = stored.partition(b"\n")
    return data if checksum == _digest(data).hex().encode() else None


def _write(path: Path, data: bytes) -> None:
    """Other processes see all of the file or none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_stem(uuid.uuid4().hex)
    draft.write_bytes(_digest(data).hex().encode() + b"\n" + data)
    draft.replace(path)


def _trim(folder: Path) -> None:
    """Keeps the files that were used last. A process that misses one only compiles it again."""
    files = []
    for path in folder.glob(f"*{_SUFFIX}"):
        with contextlib.suppress(FileNotFoundError):  # another process was first
            status = path.stat()
            files.append((status.st_mtime_ns, status.st_size, path))
    total_bytes = 0
    for _, size_bytes, path in sorted(files, reverse=True):
        total_bytes += size_bytes
        if total_bytes > MAX_BYTES:
            with contextlib.suppress(OSError):  # or it is another user's
                path.unlink()


@functools.cache
def _say_once(message: str) -> None:
    logging.getLogger("hil").warning(message)
