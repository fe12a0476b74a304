"""Road surfaces, described by what they make of the default tire at 4000 N."""

import math

from pydantic import Field

from hil.settings import Settings
from hil.tire.formula import PEAK_PHASE_RAD

# The default tire's longitudinal curve at that load.
_C, _MU, _E = 1.65, 1.0496, 0.3
_B = 28 / (_C * _MU)

# Where the peak is at lock, grip is flat from twice the dry peak slip and a wedge of material adds the
# rest. Holding 20% slip then stops 29% longer than locked wheels, as cars do on gravel.
_LOOSE_SLIP_SCALE, _LOOSE_PLOUGH = 0.5, 0.28


def _dry_phase(slip: float) -> float:
    return _C * math.atan(_B * slip - _E * (_B * slip - math.atan(_B * slip)))


def _dry_peak_slip() -> float:
    bx = 1.0
    for _ in range(40):
        bx = (math.tan(PEAK_PHASE_RAD / _C) - _E * math.atan(bx)) / (1 - _E)
    return bx / _B


class Surface(Settings):
    peak_mu: float = Field(ge=0.01, le=3)
    peak_slip: float = Field(ge=0.01, le=1)  # 1: a loose surface, whose peak is at lock
    locked_ratio: float = Field(ge=0.15, le=1)

    def grip(self) -> tuple[float, float, float, float]:
        """The fields of `Grip` that give this surface."""
        height = self.peak_mu / _MU
        if self.peak_slip == 1:
            return height, _LOOSE_SLIP_SCALE, 0.0, _LOOSE_PLOUGH
        return height, DRY.peak_slip / self.peak_slip, (1 - self.locked_ratio) / (1 - DRY.locked_ratio), 0.0


DRY = Surface(peak_mu=_MU, peak_slip=_dry_peak_slip(), locked_ratio=math.sin(_dry_phase(1.0)))
SURFACES = {
    "dry": DRY,
    "wet": Surface(peak_mu=0.75, peak_slip=0.09, locked_ratio=0.62),
    "snow": Surface(peak_mu=0.30, peak_slip=0.12, locked_ratio=0.70),
    "ice": Surface(peak_mu=0.10, peak_slip=0.06, locked_ratio=0.65),
    "deep_snow": Surface(peak_mu=0.30, peak_slip=0.30, locked_ratio=0.95),
    "gravel": Surface(peak_mu=0.60, peak_slip=1.0, locked_ratio=1.0),
}
