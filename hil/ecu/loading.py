"""Finds the controller that a user names. This is the only place where users' code is loaded."""

import functools
import importlib.util
import os
from pathlib import Path
from typing import Any

from hil.ecu.c_library import load_library
from hil.ecu.controller import Controller
from hil.ecu.exit_guard import exit_is_invalid
from hil.ecu.python_code import from_object
from hil.ecu.python_file import load_file
from hil.ecu.shared_library import rebuilt
from hil.errors import InputError

REFERENCE, NONE, EXTERNAL = "reference", "none", "external"
BUILT_IN = (REFERENCE, "classic")  # modules of hil.controllers
LIBRARY_SUFFIXES = (".so", ".dylib", ".dll")

_loaded: dict[Path, tuple[Controller, list[int]]] = {}


def load_controller(source: Any) -> Controller:
    """From a built-in name, the path of a Python file, a shared library or an FMU, or a Python object."""
    if isinstance(source, Controller):
        return source
    if not isinstance(source, str | os.PathLike):
        return from_object(source)
    if isinstance(source, str) and source.lower() in BUILT_IN:
        return _built_in(source.lower())
    path = Path(source).expanduser()
    if path.suffix.lower() not in (".py", ".fmu", *LIBRARY_SUFFIXES):
        raise InputError(
            f"{source}: not a controller. Name {', '.join(BUILT_IN)}, none, external, a .py file, "
            f"a .fmu file or a shared library ({', '.join(LIBRARY_SUFFIXES)})."
        )
    if not path.is_file():
        raise InputError(f"{source}: no such file. Check the controller's path.")
    return _from_file(path.resolve())


@functools.cache
def _built_in(name: str) -> Controller:
    return from_object(importlib.import_module(f"hil.controllers.{name}"), name, built_in=True)


@exit_is_invalid()
def _from_file(path: Path) -> Controller:
    """Loads it once, and again whenever one of its files has changed."""
    controller, stamps = _loaded.get(path, (None, []))
    if controller and stamps == _stamps(controller):
        return controller
    load = {".py": load_file, ".fmu": _load_fmu}.get(path.suffix.lower(), load_library)
    if controller and load is load_library:  # the system would hand back the code that it has already mapped
        raise rebuilt(path)
    controller = load(path)
    _loaded[path] = controller, _stamps(controller)
    return controller


def _stamps(controller: Controller) -> list[int]:
    return [file.stat().st_mtime_ns for file in controller.files if file.exists()]


def _load_fmu(path: Path) -> Controller:
    if not importlib.util.find_spec("fmpy"):
        raise InputError(f"{path}: running an FMU needs FMPy. Install hil with its extra: hil[fmi].")
    from hil.ecu.fmu import load_fmu

    return load_fmu(path)
