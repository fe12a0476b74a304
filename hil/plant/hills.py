"""The hills and banks of a road profile. The car's axes follow them, as they follow a slope and a bank.

So gravity turns in those axes, and the body lags behind where the road curves away under it.
"""

import math

from hil.jit import Struct, kernel, splat
from hil.plant.chassis import Chassis
from hil.plant.profiles import along
from hil.plant.road import Road
from hil.plant.suspension import Suspension
from hil.quantities import Truth


class Hills(Struct):
    per_track_m: float
    # The road's gravity without its hills.
    gravity_x_mps2: float
    gravity_y_mps2: float
    gravity_normal_mps2: float

    climb_radps: float  # how fast the axes turn
    lean_radps: float


def start_on_hills(road: Road, body: Chassis) -> Hills:
    hills = Hills(
        per_track_m=2 / (body.track_front_m + body.track_rear_m),
        gravity_x_mps2=road.gravity_x_mps2,
        gravity_y_mps2=road.gravity_y_mps2,
        gravity_normal_mps2=road.gravity_normal_mps2,
    )
    _turn_gravity(hills, road, body)
    return hills


@kernel
def _turn_gravity(hills: Hills, road: Road, body: Chassis) -> tuple[float, float]:
    """Returns by how much the grade's angle and the bank's grow in a metre."""
    shape, per_m = along(road.hills[0], splat(road.travel_m))
    grade, bank = shape[0], shape[1] * hills.per_track_m
    cos_grade, cos_bank = 1.0 / math.sqrt(1.0 + grade * grade), 1.0 / math.sqrt(1.0 + bank * bank)
    cosine, sine = body.cos_heading, body.sin_heading  # the hills lie along the car's own path
    ahead = hills.gravity_x_mps2 * cosine + hills.gravity_y_mps2 * sine
    left = hills.gravity_y_mps2 * cosine - hills.gravity_x_mps2 * sine
    normal = hills.gravity_normal_mps2
    ahead, normal = (ahead - grade * normal) * cos_grade, (normal + grade * ahead) * cos_grade
    left, normal = (left - bank * normal) * cos_bank, (normal + bank * left) * cos_bank
    road.gravity_x_mps2, road.gravity_y_mps2 = ahead * cosine - left * sine, ahead * sine + left * cosine
    road.gravity_normal_mps2 = normal
    return per_m[0] * cos_grade * cos_grade, per_m[1] * hills.per_track_m * cos_bank * cos_bank


@kernel
def follow_hills(hills: Hills, road: Road, body: Chassis, parts: Suspension, truth: Truth) -> None:
    climb_rad_per_m, lean_rad_per_m = _turn_gravity(hills, road, body)
    climb_radps, lean_radps = climb_rad_per_m * truth.vx_mps, lean_rad_per_m * truth.vx_mps
    parts.gravity_mps2 = road.gravity_normal_mps2 + climb_radps * truth.vx_mps  # a crest lightens the car
    parts.ride.pitch_rate_radps += climb_radps - hills.climb_radps
    truth.roll_rate_radps -= lean_radps - hills.lean_radps
    hills.climb_radps, hills.lean_radps = climb_radps, lean_radps
