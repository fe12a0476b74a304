"""numba's options in one place, and the three ways to compile a function."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import sigutils
from numba.core.ccallback import CFunc
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import register_jitable

from hil.jit.cache import DiskCache
from hil.jit.pipelines import EntryCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# No "nnan" or "ninf", which make isnan() false; no "reassoc", which makes left and right round differently.
OPTIONS = {"fastmath": {"contract", "nsz", "arcp"}, "error_model": "numpy"}
INLINED = {**OPTIONS, "forceinline": True, "no_cfunc_wrapper": True, "pipeline_class": KernelCompiler}


def declare(function: Callable[..., Any], typer: Callable[[Any], Any]) -> None:
    """`typer` takes the types of a call's arguments, and gives its signature or None."""
    members = {"key": function, "generic": lambda _self, given, _keywords: typer(given)}
    infer_global(function, numba.types.Function(type("Template", (AbstractTemplate,), members)))


def kernel(function: Function) -> Function:
    """Compiled into whichever compiled function calls it; plain Python when Python calls it."""
    return register_jitable(**INLINED)(function)


def entry(function: Function) -> Function:
    """A compiled function for Python to call, cached on disk."""
    dispatcher = numba.njit(**OPTIONS, no_cfunc_wrapper=True, pipeline_class=EntryCompiler)(function)
    dispatcher._cache = DiskCache(function)
    return dispatcher


def c_function(
    function: Callable[..., Any], signature: Any, cached_as: Callable[..., Any] | None = None
) -> Any:
    """Compiles a function to the C calling convention; the result has an `address`.

    It is cached only under a function of hil's own (`cached_as`), because only hil's source is watched.
    """
    compiled: Any = CFunc(function, sigutils.normalize_signature(signature), {}, dict(OPTIONS), EntryCompiler)
    if cached_as:
        compiled._cache = DiskCache(cached_as)
    compiled.compile()
    return compiled
