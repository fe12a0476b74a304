"""The road: a surface, patches of others laid on it, slope, bank, height and grip that varies."""

import math
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from hil.jit import Lanes, Struct, Table, kernel, lanes, maximum, sin, splat, where
from hil.jit.reuse import PartCache
from hil.plant.profiles import Profile, along, new_profile, random_tracks
from hil.plant.unevenness import Bump, RoadClass, class_profile, laid_profiles
from hil.settings import Settings, suggest
from hil.tire.formula import Grip
from hil.tire.surface import SURFACES, Surface
from hil.units import GRAVITY_MPS2

FAR_M = 1e9
MAX_PATCHES = 256
HEIGHT_KEYS = ("road_class", "bumps", "road_profile")
GRIP_STEPS, GRIP_STEPS_PER_LENGTH = 2048, 8


def _by_name(surface: Any) -> Any:
    if not isinstance(surface, str):
        return surface
    if surface.lower() not in SURFACES:
        raise ValueError(f"no such road. {suggest(surface, SURFACES)}")
    return SURFACES[surface.lower()]


NamedSurface = Annotated[Surface, BeforeValidator(_by_name)]


class Patch(Settings):
    """A rectangle of another surface. The car starts at the origin, heading along x, with y to its left."""

    road: NamedSurface
    from_x_m: float = -FAR_M
    to_x_m: float = FAR_M
    from_y_m: float = -FAR_M
    to_y_m: float = FAR_M

    @model_validator(mode="after")
    def _has_an_area(self) -> Self:
        if self.from_x_m >= self.to_x_m or self.from_y_m >= self.to_y_m:
            raise ValueError("the patch is empty: from_x_m and from_y_m must be below to_x_m and to_y_m")
        return self


class RoadSettings(Settings):
    road: NamedSurface = SURFACES["dry"]
    patches: tuple[Patch, ...] = Field((), max_length=MAX_PATCHES)  # later ones lie on top
    slope_percent: float = Field(0, ge=-60, le=60)  # uphill along x
    bank_percent: float = Field(0, ge=-60, le=60)  # higher on the left
    roughness: float = Field(0, ge=0, le=0.5)  # RMS change of each wheel's load, as a share of it
    road_class: RoadClass = None
    bumps: tuple[Bump, ...] = Field((), max_length=MAX_PATCHES)
    road_profile: Path | None = None  # a table of heights
    grip_variation: float = Field(0, ge=0, le=0.5)  # RMS, as a share of the peak friction
    grip_variation_length_m: float = Field(3, ge=0.2, le=100)  # the correlation length

    @property
    def may_slope(self) -> bool:
        return bool(self.slope_percent or self.road_profile)


class Area(Struct):
    from_x_m: float
    to_x_m: float
    from_y_m: float
    to_y_m: float
    height: float
    slip_scale: float
    tail: float
    plough: float


class Road(Struct):
    base: Area
    patches: Table[Area]
    gravity_x_mps2: float
    gravity_y_mps2: float
    gravity_normal_mps2: float
    roughness: float
    heights: Table[Profile]  # they add up
    hills: Table[Profile]  # on which those heights lie: the grade, and the left side's rise over the right
    grips: Table[Profile]

    travel_m: float  # of the centre of gravity; it falls in reverse


class Ground(NamedTuple):
    height_m: Lanes
    slope: Lanes  # forwards


_NO_PROFILES = Table(Profile, 0)


def build_area(patch: Patch) -> Area:
    return _area(patch.road, **{name: value for name, value in patch if name != "road"})


def _area(surface: Surface, **bounds: float) -> Area:
    return Area(**bounds, **dict(zip(Grip._fields, surface.grip(), strict=True)))


def build_road(
    settings: RoadSettings, wheel_radius_m: float, seed: int = 0, reuse: PartCache | None = None
) -> Road:
    reuse, heights, grips = reuse or PartCache(), [], []
    hills: list[Profile] = []
    if settings.road_class:
        heights.append(reuse(class_profile, settings.road_class, wheel_radius_m, seed))
    if settings.bumps or settings.road_profile:
        laid, hills = reuse(laid_profiles, settings.bumps, settings.road_profile, wheel_radius_m)
        heights += laid
    if settings.grip_variation:
        grips.append(reuse(_grip_profile, settings.grip_variation, settings.grip_variation_length_m, seed))
    slope, bank = settings.slope_percent / 100, settings.bank_percent / 100
    slope_rad, bank_rad = math.atan(slope), math.atan(bank)
    return Road(
        base=_area(settings.road),
        patches=Table.of(Area, [build_area(patch) for patch in settings.patches]),
        gravity_x_mps2=-GRAVITY_MPS2 * math.sin(slope_rad),
        gravity_y_mps2=-GRAVITY_MPS2 * math.cos(slope_rad) * math.sin(bank_rad),
        gravity_normal_mps2=GRAVITY_MPS2 * math.cos(slope_rad) * math.cos(bank_rad),
        roughness=settings.roughness,
        heights=_table(heights),
        hills=_table(hills),
        grips=_table(grips),
    )


def _table(profiles: list[Profile]) -> Table[Profile]:
    return Table.of(Profile, profiles) if profiles else _NO_PROFILES


def _grip_profile(variation: float, length_m: float, seed: int) -> Profile:
    """Factors with a mean of 1. They are log-normal, so that they stay above 0."""
    step_m = length_m / GRIP_STEPS_PER_LENGTH
    tracks = random_tracks(
        lambda per_m: np.arctan(math.tau * length_m * per_m), GRIP_STEPS, step_m, [seed, 1]
    )
    factors = np.exp(tracks * math.sqrt(math.log1p(variation**2) / tracks.var()))
    return new_profile(factors / factors.mean(), 0.0, step_m, repeats=True)


@kernel
def ground_at(road: Road, station_m: Lanes) -> Ground:
    """A station is a distance along the car's own path, so the rear wheels follow the front."""
    height_m, slope = splat(0.0), splat(0.0)
    for profile in road.heights:
        rise_m, rise_per_m = along(profile, station_m)
        height_m, slope = height_m + rise_m, slope + rise_per_m
    return Ground(height_m, slope)


@kernel
def grip_at(road: Road, x_m: Lanes, y_m: Lanes, station_m: Lanes) -> Grip:
    base = road.base
    grip = Grip(splat(base.height), splat(base.slip_scale), splat(base.tail), splat(base.plough))
    for patch in road.patches:
        on = (x_m >= patch.from_x_m) & (x_m < patch.to_x_m) & (y_m >= patch.from_y_m) & (y_m < patch.to_y_m)
        grip = Grip(
            where(on, patch.height, grip.height),
            where(on, patch.slip_scale, grip.slip_scale),
            where(on, patch.tail, grip.tail),
            where(on, patch.plough, grip.plough),
        )
    for profile in road.grips:
        grip = Grip(grip.height * along(profile, station_m)[0], grip.slip_scale, grip.tail, grip.plough)
    return grip


@kernel
def over_roughness(road: Road, load_n: Lanes, x_m: Lanes) -> Lanes:
    """Two waves that never line up, 1.7 m and 4.3 m long, out of phase between left and right."""
    if road.roughness == 0.0:
        return load_n
    angle = 2.0 * math.pi * (x_m + lanes(0.0, 1.1, 0.0, 1.1))
    return load_n * maximum(1.0 + road.roughness * (sin(angle / 1.7) + sin(angle / 4.3)), 0.0)
