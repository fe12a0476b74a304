"""The steering robot's programs. It has no lag and no rate limit of its own."""

from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from hil.quantities import TICK_S
from hil.settings import Settings

FISHHOOK_HOLD_S, FISHHOOK_RETURN_S = 3.0, 2.0


class Robot(Settings):
    shape: Literal["step", "sine-with-dwell", "swept-sine", "fishhook"]
    direction: Literal["left", "right"] = "left"
    start_s: float = Field(2, ge=0, le=3600)
    amplitude_deg: float | None = Field(None, gt=0, le=1080)
    amplitude_mps2: float | None = Field(None, gt=0, le=15)  # or the steady lateral acceleration to steer for
    scale: float = Field(1, gt=0, le=20)
    rate_degps: float = Field(500, gt=0, le=5000)  # step and fishhook
    frequency_hz: float = Field(0.7, ge=0.01, le=20)
    dwell_s: float = Field(0.5, ge=0, le=60)
    end_frequency_hz: float = Field(3, ge=0.01, le=20)  # swept sine
    sweep_s: float = Field(40, gt=0, le=600)

    @model_validator(mode="after")
    def _has_an_amplitude(self) -> Self:
        if (self.amplitude_deg is None) == (self.amplitude_mps2 is None):
            raise ValueError("give either amplitude_deg or amplitude_mps2")
        return self

    @property
    def sign(self) -> int:
        return 1 if self.direction == "left" else -1

    def first_peak_s(self, amplitude_deg: float) -> float:
        return self.start_s + amplitude_deg / self.rate_degps

    def program(self, amplitude_deg: float) -> NDArray[np.float64]:
        """Points of time in s and steering-wheel angle in degrees."""
        rise_s = amplitude_deg / self.rate_degps
        if self.shape == "step":
            time_s, shape = np.array([[0, rise_s], [0, 1]])
        elif self.shape == "fishhook":
            time_s = np.cumsum([0, rise_s, self.dwell_s, 2 * rise_s, FISHHOOK_HOLD_S, FISHHOOK_RETURN_S])
            shape = np.array([0, 1, 1, -1, -1, 0])
        elif self.shape == "sine-with-dwell":
            period_s = 1 / self.frequency_hz
            time_s = np.append(np.arange(0, period_s + self.dwell_s, TICK_S), period_s + self.dwell_s)
            dwelt_s = np.clip(time_s - 0.75 * period_s, 0, self.dwell_s)
            shape = np.sin(2 * np.pi * (time_s - dwelt_s) / period_s)
        else:
            time_s = np.arange(0, self.sweep_s, TICK_S)
            turns = np.cumsum(np.linspace(self.frequency_hz, self.end_frequency_hz, len(time_s))) * TICK_S
            shape = np.sin(2 * np.pi * np.minimum(turns - turns[0], np.floor(turns[-1] - turns[0])))
        return np.column_stack([self.start_s + time_s, self.sign * amplitude_deg * shape])
