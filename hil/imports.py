"""For hil's own processes only: a user's program may want python-can whole."""

import importlib
import sys
from typing import Any


def import_can_quickly() -> None:
    """Imports python-can without its MDF logger, which hil seldom needs and which loads pandas."""
    if "asammdf" not in sys.modules:
        sys.modules["asammdf"] = None  # type: ignore[assignment]
        importlib.import_module("can")
        del sys.modules["asammdf"]


def can_mf4() -> Any:
    """python-can's module for MDF, even after that."""
    module = importlib.import_module("can.io.mf4")
    return module if module.asammdf else importlib.reload(module)
