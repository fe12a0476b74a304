"""Metrics are functions of the record. Importing a module of them enters them in the registry."""

from hil.verdicts.metrics import braking, challenge, handling, restraint, sine_with_dwell, traction  # noqa: F401
