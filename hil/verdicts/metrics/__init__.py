"""Metrics are functions of the record, so a stored run can be scored again."""

from hil.verdicts.metrics import braking, handling, restraint, sine_with_dwell, traction
from hil.verdicts.metrics.registry import MEANINGS, channels_for, known_metric, measure

__all__ = [
    "MEANINGS",
    "braking",
    "channels_for",
    "handling",
    "known_metric",
    "measure",
    "restraint",
    "sine_with_dwell",
    "traction",
]
