"""For hil's own processes only: a user's program may want python-can whole."""

import importlib
import sys


def import_can_quickly() -> None:
    """Imports python-can without its MDF logger, which hil does not use and which loads pandas."""
    if "asammdf" not in sys.modules:
        sys.modules["asammdf"] = None  # type: ignore[assignment]
        importlib.import_module("can")
        del sys.modules["asammdf"]
