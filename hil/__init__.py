"""An open hardware-in-the-loop test bench for ABS and ESC controllers.

This is the public API. Each name is imported on first use, so that `import hil` costs nothing.
"""

import importlib
from typing import Any

_HOMES = {
    "run": "hil.api",
    "suite": "hil.api",
    "sweep": "hil.tuning.sweep",
    "rerun": "hil.tuning.sweep",
    "tune": "hil.tuning.tune",
    "export_fmu": "hil.plant_fmu.export",
    "Rig": "hil.rig",
    "Result": "hil.result",
    "Fault": "hil.loop.faults",
    "Tire": "hil.tire.tire",
    "load_tire": "hil.tire.tire",
    "evaluate_tire": "hil.tire.evaluate",
    "HilError": "hil.errors",
    "InputError": "hil.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hil' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
