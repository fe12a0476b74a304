"""The figures of a full stop, found in the same way for a log and for the plant."""

from typing import NamedTuple

import numpy as np
from scipy import signal

from hil.validation.open_loop import Array

STOPPED_MPS = 0.05
SLIP_ABOVE_MPS = 3  # below this, the log's wheel speeds lag too much to give slip
SAMPLE_S = 0.01  # of the log's inertial sensor
SETTLED_S = 1.5  # after the stop
CYCLING_HZ = np.arange(2, 20, 0.1)
PITCH = "Pitch in that time", "°"
RIPPLE = "Ripple of the deceleration, RMS", "m/s²"
CYCLING = "Cycling of the front wheels", "Hz"
DEEPEST = "Deepest slip, on the wheel with the most", ""


class Stop(NamedTuple):
    """From the first touch of the pedal until the body has settled, at even steps."""

    time_s: Array
    speed_mps: Array
    treads_mps: Array  # a row for each wheel
    ax_mps2: Array  # as an accelerometer on the body reads it
    pitch_rad: Array

    @property
    def end(self) -> int:
        return int(np.argmax(self.speed_mps < STOPPED_MPS))

    @property
    def slip(self) -> Array:
        """NaN at low speed."""
        return self.treads_mps / np.where(self.speed_mps > SLIP_ABOVE_MPS, self.speed_mps, np.nan) - 1

    @property
    def dive_deg(self) -> Array:
        return np.degrees(self.pitch_rad - self.pitch_rad[self.end + round(SETTLED_S / SAMPLE_S)])

    def figures(self) -> dict[tuple[str, str], float]:
        fast, slow = (np.argmax(self.speed_mps < share * self.speed_mps[0]) for share in (0.8, 0.1))
        full, braking = slice(fast, slow), slice(self.end + 1)
        deceleration_mps2 = (self.speed_mps[fast] - self.speed_mps[slow]) / (SAMPLE_S * (slow - fast))
        deepest, after_mps2 = np.nanmin(self.slip, axis=1), self.ax_mps2[self.end :]
        return {
            ("Distance", "m"): np.trapezoid(self.speed_mps[braking], self.time_s[braking]),
            ("Time", "s"): self.time_s[self.end],
            ("Deceleration from 80% to 10% of the speed", "m/s²"): deceleration_mps2,
            PITCH: self.dive_deg[full].mean(),
            RIPPLE: self.ax_mps2[full].std(),
            CYCLING: _cycling_hz((self.treads_mps - self.speed_mps)[:2, full]),
            ("Mean slip", ""): np.nanmean(self.slip[:, full]),
            ("Deepest slip, on the wheel with the least", ""): deepest.max(),
            DEEPEST: deepest.min(),
            ("Rock-back after the stop", "m/s²"): after_mps2.max(),
            ("Its frequency", "Hz"): _rocking_hz(after_mps2),
        }


def _cycling_hz(sliding_mps: Array) -> float:
    """The strongest in their spectrum."""
    waves = np.exp(2j * np.pi * SAMPLE_S * np.outer(np.arange(sliding_mps.shape[1]), CYCLING_HZ))
    return CYCLING_HZ[np.sum(np.abs(signal.detrend(sliding_mps) @ waves) ** 2, axis=0).argmax()]


def _rocking_hz(ax_mps2: Array) -> float:
    """From the highest peak to the next."""
    peaks = signal.find_peaks(ax_mps2, prominence=0.1 * ax_mps2.max(), distance=round(0.15 / SAMPLE_S))[0]
    later = peaks[peaks > ax_mps2.argmax()]
    return 1 / (SAMPLE_S * (later[0] - ax_mps2.argmax())) if len(later) else np.nan
