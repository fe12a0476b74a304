"""Whether a suspension's parameters make a car that the plant can step."""

import numpy as np

from hil.plant.suspension_parameters import SuspensionParameters, corners_of, sprung_body
from hil.quantities import TICK_S
from hil.units import GRAVITY_MPS2

UPRIGHT_MARGIN = 1.5  # of the springs' moment over that of the weight, as the body leans
# Of (ω·step)² + 2·(damping·step / mass), which a step survives up to 4. The rest is for the tires' slip.
STIFFEST = 2.0


def check_suspension(car: SuspensionParameters) -> None:
    """Refuses a car that would not stand upright, or would oscillate faster than a step can follow."""
    corners = corners_of(car)
    body, rolling = sprung_body(car, corners), corners.spring_n_per_m + 2 * corners.bar_n_per_m
    if rolling.min() <= 0:
        raise ValueError(
            "anti_roll_bar_front_nm_per_rad or anti_roll_bar_rear_nm_per_rad is so far below zero that it "
            "cancels the springs"
        )
    toppling_nm = UPRIGHT_MARGIN * car.mass_kg * GRAVITY_MPS2 * car.cg_height_m
    for motion, arms_m, springs, keys in (
        ("roll", corners.y_m, rolling, "roll_gradient_deg_per_g, the anti-roll bars"),
        ("pitch", corners.x_m, corners.spring_n_per_m, "spring_front_n_per_m, spring_rear_n_per_m"),
    ):
        rates = 1 / (1 / springs + 1 / corners.tire_n_per_m)
        if rates @ arms_m**2 - (rates @ arms_m) ** 2 / rates.sum() < toppling_nm:
            raise ValueError(f"the car is too soft in {motion} to stay upright. Check {keys} and cg_height_m")
    if car.cg_height_m**2 * car.mass_kg > 8 * min(body.roll_kgm2, body.pitch_kgm2):
        raise ValueError(
            f"cg_height_m = {car.cg_height_m:g} is too high for roll_inertia_kgm2 = {body.roll_kgm2:.0f} "
            f"and pitch_inertia_kgm2 = {body.pitch_kgm2:.0f}"
        )

    body_per_kg = 4 / body.mass_kg + corners.y_m @ corners.y_m / body.roll_kgm2
    body_per_kg += np.sum((corners.x_m - body.x_m) ** 2) / body.pitch_kgm2
    springs = np.maximum(rolling, corners.spring_n_per_m) + corners.stop_n_per_m + corners.tire_n_per_m
    dampers = corners.damper_ns_per_m + corners.tire_ns_per_m
    stiffness = (springs * TICK_S**2 + 2 * dampers * TICK_S) * (1 / corners.unsprung_kg + body_per_kg)
    if stiffness.max() > STIFFEST:
        axle = "front" if stiffness.argmax() < 2 else "rear"
        raise ValueError(
            f"the {axle} suspension is too stiff for a step of 1 ms. Raise unsprung_{axle}_kg, or lower "
            f"damper_{axle}_ns_per_m, tire_spring_n_per_m, bump_stop_n_per_m or the anti-roll bar"
        )
