"""For hil's own processes only: a user's program may want python-can whole."""

import contextlib
import gc
import importlib
import sys
from collections.abc import Iterator
from typing import Any


def import_can_quickly() -> None:
    """Imports python-can without its MDF logger, which hil seldom needs and which loads pandas."""
    if "asammdf" not in sys.modules:
        sys.modules["asammdf"] = None  # type: ignore[assignment]
        importlib.import_module("can")
        del sys.modules["asammdf"]


@contextlib.contextmanager
def kept_for_good() -> Iterator[None]:
    """What is made within is never searched for garbage: not now, not by a fork, and not at the exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def can_mf4() -> Any:
    """python-can's module for MDF, even after that."""
    module = importlib.import_module("can.io.mf4")
    return module if module.asammdf else importlib.reload(module)
