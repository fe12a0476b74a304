"""A Ferrari 250 LM on a race track, logged by the Revs Program at Stanford: half fitted, half replayed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from hil.plant.road import RoadSettings
from hil.plant.vehicle import Vehicle
from hil.reports.charts import line
from hil.reports.page import COLOURS, INK, Figure, axis
from hil.units import GRAVITY_MPS2
from hil.validation.open_loop import Array, OpenLoop, proportional_tire
from hil.validation.study import Agreement, Study, read_log, rms

LOG = "revs_250lm_120s.csv"
TARGET_DEGPS = 2

# Published with the log, down to the tracks. The rest is assumed; the log's steering is at the road wheels.
CAR = Vehicle(
    mass_kg=982,
    yaw_inertia_kgm2=1605,
    cg_to_front_m=1.33,
    cg_to_rear_m=1.07,
    track_front_m=1.35,
    track_rear_m=1.35,
    cg_height_m=0.4,
    steering_ratio=1,
    drive="rear",
    max_power_kw=240,
    max_drive_torque_nm=3000,
    torque_rise_s=0,
    torque_fall_s=0,
)
PUBLISHED_N_PER_RAD = np.array([70e3, 120e3])
AXLE_LOADS_N = CAR.mass_kg * GRAVITY_MPS2 * np.array([CAR.weight_share_front, 1 - CAR.weight_share_front])
BRAKING_PER_CORNERING_MU = 1.1  # as on the default tire


class Lap(NamedTuple):
    time_s: Array
    steer_rad: Array
    vx_mps: Array
    vy_mps: Array
    yaw_rate_radps: Array


def ferrari_study(logs: Path) -> Study:
    columns = read_log(logs / LOG, "t", "delta", "vx", "vy", "yawrate")
    columns[0] -= columns[0, 0]
    first, second = (Lap(*half) for half in np.array_split(columns, 2, axis=1))
    fit = least_squares(
        lambda axles: _errors(_replay(first, axles), first).ravel(),
        [*PUBLISHED_N_PER_RAD / AXLE_LOADS_N, 1.1, 1.4],
        bounds=([5, 5, 0.5, 0.5], [60, 60, 2.5, 2.5]),
        x_scale=[10, 10, 1, 1],
        diff_step=1e-3,
        ftol=1e-3,
    )
    replay = _replay(second, fit.x)
    errors_degps, errors_deg = _errors(replay, second)
    linear_degps = np.degrees(_linear_yaw_rate(second) - second.yaw_rate_radps)
    front_kn, rear_kn = fit.x[:2] * AXLE_LOADS_N / 1000
    return Study(
        "Ferrari 250 LM on a track, replayed from its steering and speed",
        f"To yaw rate and sideslip of the first half: axle cornering stiffness {front_kn:.0f} and "
        f"{rear_kn:.0f} kN/rad, and peak friction {fit.x[2]:.2f} and {fit.x[3]:.2f}, front and rear.",
        [
            Agreement("Second half: RMS yaw rate error", rms(errors_degps), "°/s", TARGET_DEGPS),
            Agreement("The same for the published linear model", rms(linear_degps), "°/s"),
            Agreement("First half, as fitted: RMS yaw rate error", rms(np.split(fit.fun, 2)[0]), "°/s"),
            Agreement("Second half: largest yaw rate error", np.abs(errors_degps).max(), "°/s"),
            Agreement("Second half: RMS sideslip error", rms(errors_deg), "°"),
        ],
        [
            _overlay(
                "Yaw rate, °/s", second.time_s, *(np.degrees(lap.yaw_rate_radps) for lap in (second, replay))
            ),
            _overlay("Sideslip, °", second.time_s, _sideslip_deg(second), _sideslip_deg(replay)),
        ],
    )


def _replay(lap: Lap, axles: Sequence[float]) -> Lap:
    """`axles` holds the cornering stiffnesses over load, then the peak frictions, each front and rear."""
    front, rear = (
        proportional_tire(stiffness, a2=mu, b2=BRAKING_PER_CORNERING_MU * mu)
        for stiffness, mu in zip(axles[:2], axles[2:], strict=True)
    )
    car, time_s = OpenLoop(CAR, (front, rear), RoadSettings(), lap.vx_mps[0]), lap.time_s - lap.time_s[0]
    car.signals.truth.yaw_rate_radps = lap.yaw_rate_radps[0]
    run = car.drive(
        time_s[-1],
        speed_mps=lambda now_s: np.interp(now_s, time_s, lap.vx_mps),
        steering_wheel_rad=lambda now_s: np.interp(now_s, time_s, lap.steer_rad),
    )
    motion = (
        np.interp(time_s, run.time_s, values) for values in (run.vx_mps, run.vy_mps, run.yaw_rate_radps)
    )
    return Lap(lap.time_s, lap.steer_rad, *motion)


def _linear_yaw_rate(lap: Lap) -> Array:
    """A linear single-track model with the published stiffnesses, as the baseline."""
    arms_m = np.array([CAR.cg_to_front_m, -CAR.cg_to_rear_m])
    vy_mps, yaw_rates = lap.vy_mps[0], [lap.yaw_rate_radps[0]]
    for step_s, steer_rad, vx_mps in zip(np.diff(lap.time_s), lap.steer_rad, lap.vx_mps, strict=False):
        fy_n = PUBLISHED_N_PER_RAD * ([steer_rad, 0] - (vy_mps + arms_m * yaw_rates[-1]) / vx_mps)
        vy_mps += step_s * (fy_n.sum() / CAR.mass_kg - vx_mps * yaw_rates[-1])
        yaw_rates.append(yaw_rates[-1] + step_s * (arms_m @ fy_n) / CAR.yaw_inertia_kgm2)
    return np.array(yaw_rates)


def _errors(replay: Lap, lap: Lap) -> Array:
    """Of yaw rate in °/s and of sideslip in °. Yaw rate alone leaves the stiffnesses' common scale open."""
    yaw_rate_degps = np.degrees(replay.yaw_rate_radps - lap.yaw_rate_radps)
    return np.array([yaw_rate_degps, _sideslip_deg(replay) - _sideslip_deg(lap)])


def _sideslip_deg(lap: Lap) -> Array:
    return np.degrees(np.arctan2(lap.vy_mps, lap.vx_mps))


def _overlay(quantity: str, time_s: Array, measured: Array, plant: Array) -> Figure:
    data = [line("Measured", time_s, measured, INK, width=1), line("Plant", time_s, plant, COLOURS[1])]
    title = f"Ferrari 250 LM, the half that was not fitted: {quantity.partition(',')[0].lower()}"
    return Figure(title, data, {"xaxis": axis("Time, s"), "yaxis": axis(quantity)})
