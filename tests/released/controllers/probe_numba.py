"""probe.py, compiled."""

import probe
from numba import njit

PERIOD_MS, PARAMETERS, STATE = probe.PERIOD_MS, probe.PARAMETERS, probe.STATE
step = njit(probe.step)
