"""A controller's Python file. It is run again for each run, which sets its globals as at power-on."""

import importlib.util
import itertools
import sys
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from numba.extending import is_jitted

from hil.ecu.controller import Controller
from hil.ecu.python_code import from_object, raised
from hil.errors import InputError

_package_numbers = itertools.count()
_lent: set[str] = set()  # the packages beside the last file that was run, which its step may import from


def load_file(path: Path) -> Controller:
    program = _Program(path)
    return from_object(program.module, path.name, program.files, afresh=program.power_on)


class _Program:
    """The file can import its neighbours by name or relatively."""

    def __init__(self, path: Path) -> None:
        self._path, self._package = path, f"_hil_controller_{next(_package_numbers)}"
        self._code: CodeType | None = None
        self._has_run = False
        self.module, modules = self._execute()
        files = {Path(file) for module in modules.values() if (file := getattr(module, "__file__", None))}
        self.files = path, *sorted(files - {path})
        self._jitted = [
            (name, key, value)
            for name in modules
            for key, value in vars(modules[name]).items()
            if is_jitted(value)
        ]

    def power_on(self) -> ModuleType:
        if self._has_run:
            self.module, modules = self._execute()
            for name, key, function in self._jitted:  # or each run would compile it again
                if name in modules:
                    setattr(modules[name], key, function)
        self._has_run = True
        return self.module

    def _execute(self) -> tuple[ModuleType, dict[str, ModuleType]]:
        """Its module, and by name that and its neighbours."""
        path, package = self._path, ModuleType(self._package)
        package.__path__ = [str(path.parent)]
        spec: Any = importlib.util.spec_from_file_location(f"{self._package}.__controller__", path)
        module = importlib.util.module_from_spec(spec)
        stale = tuple(f"{name}." for name in (self._package, *_lent))
        for name in [*_lent, *(name for name in sys.modules if name.startswith(stale))]:
            sys.modules.pop(name, None)
        _lent.clear()
        known = set(sys.modules)
        sys.modules.update({self._package: package, spec.name: module})
        sys.path.insert(0, str(path.parent))
        try:
            self._code = self._code or compile(
                path.read_bytes(), path, "exec"
            )  # cached bytecode may be stale
            exec(self._code, vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(f"{path}: loading it {raised(error)}. Correct the file.") from error
        finally:
            sys.path.remove(str(path.parent))
        new = {name: sys.modules[name] for name in sys.modules.keys() - known}
        beside = {name for name in new if "." not in name and self._is_neighbour(name, new)}
        for name in beside:  # another controller must import its own
            if hasattr(new[name], "__path__"):
                _lent.add(name)
            else:
                del sys.modules[name]
        return module, {name: new[name] for name in new if name.partition(".")[0] in {*beside, self._package}}

    def _is_neighbour(self, name: str, new: dict[str, ModuleType]) -> bool:
        """A package that holds machine code cannot be imported twice."""
        module = new[name]
        places = getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]
        files = (getattr(new[part], "__file__", None) for part in new if part.partition(".")[0] == name)
        is_beside = any(map(self._is_within, map(Path, places)))
        return is_beside and all(file.endswith(".py") for file in files if file)

    def _is_within(self, place: Path) -> bool:
        """In the controller's folder or below it, but not in an installation of Python there."""
        installed = (Path(sys.prefix), Path(sys.base_prefix))
        is_installed = "site-packages" in place.parts or any(
            place.is_relative_to(root / "lib") for root in installed
        )
        return place.parent == self._path.parent or (
            place.is_relative_to(self._path.parent) and not is_installed
        )
