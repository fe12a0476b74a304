"""Finds the controller that a user names. This is the only place where users' code is loaded."""

import functools
import importlib.util
import os
from pathlib import Path
from typing import Any

from hil.ecu.c_library import load_library
from hil.ecu.controller import Controller
from hil.ecu.python_code import from_object, load_file
from hil.errors import InputError

REFERENCE = "reference"
LIBRARY_SUFFIXES = (".so", ".dylib", ".dll")


def load_controller(source: Any) -> Controller:
    """From "reference", the path of a Python file, a shared library or an FMU, or a Python object."""
    if isinstance(source, Controller):
        return source
    if not isinstance(source, str | os.PathLike):
        return from_object(source)
    if isinstance(source, str) and source.lower() == REFERENCE:
        return _reference()
    path = Path(source).expanduser()
    if path.suffix.lower() not in (".py", ".fmu", *LIBRARY_SUFFIXES):
        raise InputError(
            f"{source}: not a controller. Name {REFERENCE}, none, external, a .py file, a .fmu file "
            f"or a shared library ({', '.join(LIBRARY_SUFFIXES)})."
        )
    if not path.is_file():
        raise InputError(f"{source}: no such file. Check the controller's path.")
    return _from_file(path.resolve(), path.stat().st_mtime_ns)


@functools.cache
def _reference() -> Controller:
    return from_object(importlib.import_module("hil.controllers.reference"), REFERENCE, built_in=True)


@functools.cache
def _from_file(path: Path, _modified_ns: int) -> Controller:
    return {".py": load_file, ".fmu": _load_fmu}.get(path.suffix.lower(), load_library)(path)


def _load_fmu(path: Path) -> Controller:
    if not importlib.util.find_spec("fmpy"):
        raise InputError(f"{path}: running an FMU needs FMPy. Install hil with its extra: hil[fmi].")
    from hil.ecu.fmu import load_fmu

    return load_fmu(path)
