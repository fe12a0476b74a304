"""The road's height as a tire feels it: ISO 8608 classes, bumps and the user's own table."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from hil.errors import InputError
from hil.plant.profiles import Array, Profile, new_profile, random_tracks
from hil.settings import AnyCase, Settings
from hil.tables import DataTable, read_table
from hil.units import column_unit, factor

RoadClass = Annotated[
    Literal["A", "B", "C", "D", "E", "F", "G", "H"] | None,
    BeforeValidator(lambda given: None if str(given).lower() in ("none", "") else str(given).upper()),
]

# ISO 8608: the density falls with the square of the frequency, and each class has four times the last one's.
CLASS_A_M3, REFERENCE_PER_M, BAND_PER_M = 16e-6, 0.1, (0.011, 2.83)
RANDOM_STEP_M, RANDOM_STEPS = 0.08, 8192
STEP_M = 0.01
LONGEST_M = 20_000
CONTACT_LENGTH_RATIO = 0.5  # to the wheel's radius
HILL_LENGTH_M, HILL_STEP_M = 20, 0.5  # a grade is a mean over that length
END_LENGTH_M = 5  # of a table: beyond its ends, the road keeps the grade that it has there
STEEPEST = 0.25  # grade
HIGHEST_M = 0.4  # of a step, or of one side over the other: a wheel would not climb it
_OTHER_WORDS = {"distance": {"station", "chainage"}, "height": {"elevation", "z"}}


class Bump(Settings):
    """A bump is one smooth wave. A cleat and a pothole have square edges."""

    shape: Annotated[Literal["bump", "cleat", "pothole"], AnyCase] = "bump"
    at_m: float = Field(ge=-LONGEST_M / 2, le=LONGEST_M / 2)  # where it begins
    length_m: float = Field(ge=STEP_M, le=100)
    height_m: float = Field(gt=0, le=HIGHEST_M)  # or the depth of a pothole
    side: Annotated[Literal["both", "left", "right"], AnyCase] = "both"
    count: int = Field(1, ge=1, le=10_000)
    gap_m: float = Field(0, ge=0, le=1000)  # between one and the next

    @property
    def end_m(self) -> float:
        return self.at_m + self.count * (self.length_m + self.gap_m) - self.gap_m

    @model_validator(mode="after")
    def _is_within_reach(self) -> Self:
        if self.end_m > LONGEST_M / 2:
            raise ValueError(f"they end beyond the limit of {LONGEST_M / 2:,.0f} m. Lower count or gap_m")
        return self

    def heights_m(self, stations_m: Array) -> Array:
        """At stations from its start to its end."""
        share = (stations_m - self.at_m) % (self.length_m + self.gap_m) / self.length_m
        shape = np.sin(np.pi * share) ** 2 if self.shape == "bump" else -1 if self.shape == "pothole" else 1
        sides = self.side != "right", self.side != "left"
        return np.outer(self.height_m * shape * (share < 1), sides)


def class_profile(road_class: str, radius_m: float, seed: int) -> Profile:
    tracks_m = random_tracks(_spectrum(road_class, radius_m), RANDOM_STEPS, RANDOM_STEP_M, [seed, 8608])
    return new_profile(tracks_m, 0.0, RANDOM_STEP_M, repeats=True)


@functools.lru_cache(8)
def _spectrum(road_class: str, radius_m: float) -> Callable[[Array], Array]:
    density_m3 = CLASS_A_M3 * 4 ** (ord(road_class) - ord("A"))

    def variance_below(per_m: Array) -> Array:
        """The contact patch averages the short waves away."""
        per_m = np.clip(per_m, *BAND_PER_M)
        variances = -np.diff(density_m3 * REFERENCE_PER_M**2 / per_m, prepend=0.0)
        variances[0] = 0.0
        return np.cumsum(variances * np.sinc(per_m * CONTACT_LENGTH_RATIO * radius_m) ** 2)

    return variance_below


def laid_profiles(
    bumps: Sequence[Bump], file: Path | None, radius_m: float
) -> tuple[list[Profile], list[Profile]]:
    """The heights, with the bumps on the table's road. And the table's hills, on which those heights lie."""
    given_m, measured_m = _read_heights(file) if file else (np.array([bumps[0].at_m]), np.zeros((1, 2)))
    ends_m = [*given_m[[0, -1]], *(end for bump in bumps for end in (bump.at_m, bump.end_m))]
    if max(ends_m) - min(ends_m) > LONGEST_M:
        raise InputError(
            f"{file}: the road is longer than the limit of {LONGEST_M:,} m. Cut it, or check its unit."
        )
    margin_m = 2 * radius_m + (END_LENGTH_M + HILL_LENGTH_M if file else 0)
    stations_m = np.arange(min(ends_m) - margin_m, max(ends_m) + margin_m, STEP_M)
    tracks_m, hills = np.zeros((len(stations_m), 2)), []
    if file:
        tracks_m = _continued(given_m, measured_m, stations_m)
        nodes_m, shape = _hills(file, given_m, measured_m)
        grade, across_m = (np.interp(stations_m, nodes_m, column) for column in shape.T)
        hill_m = STEP_M * (np.cumsum(grade) - grade / 2)
        tracks_m -= (hill_m - np.interp(0, stations_m, hill_m))[:, None] + np.outer(across_m, [0.5, -0.5])
        hills = [new_profile(shape, nodes_m[0], HILL_STEP_M)]
    for bump in bumps:
        span = slice(*np.searchsorted(stations_m, [bump.at_m, bump.end_m]))
        tracks_m[span] += bump.heights_m(stations_m[span])
    felt_m = np.column_stack([_enveloped(side_m, radius_m) for side_m in tracks_m.T])
    return [new_profile(felt_m, stations_m[0], STEP_M)], hills


def _continued(given_m: Array, measured_m: Array, stations_m: Array) -> Array:
    """The table's heights at stations that may lie beyond its ends."""
    beyond_m = stations_m - stations_m.clip(0, given_m[-1])
    first, last = (_end_grade(given_m, measured_m, from_m) for from_m in (0, given_m[-1] - END_LENGTH_M))
    rise_m = beyond_m * np.where(beyond_m < 0, first, last)
    return np.column_stack([np.interp(stations_m, given_m, side_m) + rise_m for side_m in measured_m.T])


def _end_grade(given_m: Array, measured_m: Array, from_m: float) -> float:
    """What the mean and the median agree on, so that neither a step nor a ripple counts as a grade."""
    stations_m = from_m + np.arange(0, END_LENGTH_M, STEP_M)
    grades = np.diff(np.interp(stations_m, given_m, measured_m.mean(axis=1))) / STEP_M
    return float(np.median([0, grades.mean(), np.median(grades)]))


def _hills(file: Path, given_m: Array, measured_m: Array) -> tuple[Array, Array]:
    """The long waves: at each station, the grade and the height of the left side over the right."""
    stations_m = np.arange(-HILL_LENGTH_M, given_m[-1] + END_LENGTH_M + HILL_LENGTH_M, HILL_STEP_M)
    left_m, right_m = _continued(given_m, measured_m, stations_m).T
    shape = np.column_stack([np.gradient((left_m + right_m) / 2, HILL_STEP_M), left_m - right_m])
    reach = round(HILL_LENGTH_M / HILL_STEP_M / 2)
    smooth = np.column_stack([_averaged(_averaged(column, reach), reach // 2) for column in shape.T])
    if (grade := np.abs(smooth[:, 0]).max()) > STEEPEST + 1e-6:
        raise InputError(
            f"{file}: it has a grade of {grade:.0%}, and the limit is {STEEPEST:.0%}. "
            "Check its units, or give the hill as slope_percent."
        )
    # They are straight where the car starts, so that it starts settled.
    share = np.sin(np.pi / 2 * ((stations_m - END_LENGTH_M) / HILL_LENGTH_M).clip(0, 1)) ** 2
    return stations_m, shape[0] + share[:, None] * (smooth - shape[0])


def _averaged(heights_m: Array, reach: int) -> Array:
    """Over so many samples to each side."""
    count = 2 * reach + 1
    return np.convolve(np.pad(heights_m, reach, "edge"), np.full(count, 1 / count), "valid")


def _enveloped(heights_m: Array, radius_m: float) -> Array:
    """A round wheel meets an edge early and bridges a short hole, and its contact patch smooths the rest."""
    reach, contact = int(radius_m / STEP_M), round(CONTACT_LENGTH_RATIO * radius_m / STEP_M / 2)
    padded_m, rolled_m = np.pad(heights_m, reach, "edge"), heights_m.copy()
    for shift in range(-reach, reach + 1):
        rim_m = radius_m - np.sqrt(max(radius_m**2 - (shift * STEP_M) ** 2, 0))
        np.maximum(rolled_m, padded_m[reach + shift :][: len(heights_m)] - rim_m, out=rolled_m)
    return _averaged(rolled_m, contact)


def _read_heights(file: Path) -> tuple[Array, Array]:
    """Stations, and the heights of both sides. The car starts at the first row, whatever it is called."""
    table = read_table(file)
    has_sides = any(word in name.split("_") for name in table for word in ("left", "right"))
    stations_m = _lengths_m(table, "distance")
    tracks_m = np.column_stack(
        [_lengths_m(table, word) for word in (("left", "right") if has_sides else ("height",) * 2)]
    )
    if len(stations_m) < 2 or (np.diff(stations_m) < 0).any() or stations_m[-1] == stations_m[0]:
        raise InputError(f"{file}: the distance must rise from row to row. Sort the rows.")
    steps_m = np.abs(np.diff(tracks_m, axis=0)).max(axis=1) - np.diff(stations_m)
    if max(steps_m.max(), np.ptp(tracks_m, axis=1).max()) > HIGHEST_M:
        raise InputError(
            f"{file}: it has a step of over {HIGHEST_M} m, which no wheel climbs. Check its units."
        )
    return stations_m - stations_m[0], tracks_m - tracks_m[0].mean()


def _lengths_m(table: DataTable, word: str) -> Array:
    names = [name for name in table if word in name.split("_")]
    names = names or [name for name in table if _OTHER_WORDS.get(word, set()) & set(name.split("_"))]
    if len(names) != 1:
        raise InputError(
            f"{table.path}: it needs one column with {word} in its name, and has {len(names)}. "
            "Give distance_m and height_m, or distance_m, left_m and right_m."
        )
    try:
        unit = column_unit(names[0], table.units.get(names[0], ""), "m")
    except ValueError as error:
        raise InputError(f"{table.path}, column {names[0]}: {error}. Remove one.") from error
    if not (per_m := factor("m", unit)):
        raise InputError(
            f"{table.path}: {names[0]} has no unit of length. Write it as {word}_m or {word}_mm."
        )
    return table[names[0]] / per_m
