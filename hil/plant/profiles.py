"""What varies along the road, as a table for the left wheels and the right: height or grip."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hil.jit import Lanes, Struct, Table, clamp, floor, kernel, lanes

Array = NDArray[np.float64]

# The two sides share long waves, and have their own short ones: their coherence is exp(−this · cycles/m).
COHERENCE_M = 5.0


class Profile(Struct):
    samples: Table[float]  # left, right, left, right...
    from_m: float
    per_m: float
    last: float  # the place of the last pair
    per_period: float  # 0 if it does not repeat, and keeps its end values instead


def new_profile(tracks: Array, from_m: float, step_m: float, repeats: bool = False) -> Profile:
    """`tracks` has a row for each step, and a column for each side."""
    closed = np.concatenate([tracks, tracks[:2] if repeats else tracks[[-1, -1]]])
    return Profile(
        samples=Table(float, np.ascontiguousarray(closed), holds_state=False),
        from_m=from_m,
        per_m=1 / step_m,
        last=len(tracks),
        per_period=repeats / len(tracks),
    )


def random_tracks(
    variance_below: Callable[[Array], Array], count: int, step_m: float, seed: list[int]
) -> Array:
    """One period of waves in random phase. `variance_below` integrates their spectrum, over cycles/m."""
    sizes = _wave_sizes(variance_below, count, step_m)
    phases_rad = np.random.default_rng(seed).uniform(0, 2 * np.pi, sizes.shape)
    waves = np.zeros((2, count // 2 + 1), complex)
    waves[:, 1 : sizes.shape[1] + 1] = sizes * np.exp(1j * phases_rad)
    common, opposed = np.fft.irfft(waves) * (count / 2)
    return np.column_stack([common + opposed, common - opposed])


@functools.lru_cache(8)  # in a sweep, only the seed changes
def _wave_sizes(variance_below: Callable[[Array], Array], count: int, step_m: float) -> Array:
    """Of the waves that both sides have in common, and of those that oppose each other."""
    width = 1 / (count * step_m)
    variances = np.trim_zeros(np.diff(variance_below((np.arange(count // 2) + 0.5) * width)), "b")
    coherence = np.exp(-COHERENCE_M * width * np.arange(1, len(variances) + 1))
    return np.sqrt(variances * [1 + coherence, 1 - coherence])


@kernel
def along(profile: Profile, station_m: Lanes) -> tuple[Lanes, Lanes]:
    """The value under each wheel, and its change for each metre. The wheels of an axle share a station."""
    place = (station_m - profile.from_m) * profile.per_m
    wrapped = place - profile.last * floor(place * profile.per_period)
    place = clamp(wrapped, 0.0, profile.last)
    whole = floor(place)
    front, rear, samples = 2 * int(whole[0]), 2 * int(whole[2]), profile.samples
    before = lanes(samples[front], samples[front + 1], samples[rear], samples[rear + 1])
    rise = lanes(samples[front + 2], samples[front + 3], samples[rear + 2], samples[rear + 3]) - before
    return before + rise * (place - whole), rise * profile.per_m
