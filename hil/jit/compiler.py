"""numba's options in one place, and a disk cache that an edit cannot leave stale."""

import contextlib
import functools
import hashlib
import importlib.util
import logging
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numba
import platformdirs
from numba.core import caching, sigutils
from numba.core.ccallback import CFunc
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No "nnan" or "ninf", which make isnan() false; no "reassoc", which makes left and right round differently.
OPTIONS = {"fastmath": {"contract", "nsz", "arcp"}, "error_model": "numpy"}
INLINED = {**OPTIONS, "forceinline": True, "no_cfunc_wrapper": True}

_OWN_IMPORT = re.compile(r"^from (hil[\w.]*|\.[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compiled into whichever compiled function calls it; plain Python when Python calls it."""
    return register_jitable(**INLINED)(function)


def entry(function: Function) -> Function:
    """A compiled function for Python to call, cached on disk."""
    dispatcher = numba.njit(**OPTIONS, no_cfunc_wrapper=True)(function)
    dispatcher._cache = _Cache(function)
    return dispatcher


def c_function(
    function: Callable[..., Any], signature: Any, cached_as: Callable[..., Any] | None = None
) -> Any:
    """Compiles a function to the C calling convention; the result has an `address`.

    It is cached only under a function of hil's own (`cached_as`), whose imports can all be followed.
    """
    compiled: Any = CFunc(function, sigutils.normalize_signature(signature), locals={}, options=dict(OPTIONS))
    if cached_as:
        compiled._cache = _Cache(cached_as)
    compiled.compile()
    return compiled


@functools.cache
def _source_and_imports(module_name: str) -> tuple[bytes, set[str]]:
    module = sys.modules[module_name]
    source = Path(str(module.__file__)).read_bytes()
    imported = set()
    for origin, names in _OWN_IMPORT.findall(source.decode()):
        parent = importlib.util.resolve_name(origin, module.__package__)
        imported |= {parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))}
    return source, imported & sys.modules.keys()


def source_digest(module_name: str) -> str:
    """A hash of a module and of all of hil that it imports. numba alone watches only the first."""
    modules = [module_name]
    for name in modules:
        modules += sorted(_source_and_imports(name)[1] - set(modules))
    return hashlib.sha256(b"".join(_source_and_imports(name)[0] for name in modules)).hexdigest()[:20]


class _Locator(caching._CacheLocator):
    """Names cache files after the source digest, in the user's cache folder: an install may be read-only."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._digest = source_digest(function.__module__)

    @classmethod
    def from_function(cls, function: Callable[..., Any], _file: str) -> "_Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return numba.config.CACHE_DIR or platformdirs.user_cache_dir("hil")

    def get_source_stamp(self) -> str:
        return self._digest

    get_disambiguator = get_source_stamp


class _Cache(caching.FunctionCache):
    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes: ClassVar = [_Locator]

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Unlike numba's own, it does not first import all that only compiling needs, SciPy included."""
        rtsys.initialize(context)
        with contextlib.suppress(OSError):
            if compiled := self._load_overload(signature, context):
                return compiled
        _say_once("Compiling for this machine. The result is cached for later runs.")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            _say_once("The cache is not writable, so each start compiles. Set NUMBA_CACHE_DIR.")


@functools.cache
def _say_once(message: str) -> None:
    logging.getLogger("hil").warning(message)
