"""Metrics of the car's course and of its answer to steering."""

import math

import numpy as np

from hil.quantities import TICK_S, each_wheel
from hil.recording.record import Column, Record
from hil.sim.course import cones_of
from hil.units import GRAVITY_MPS2
from hil.verdicts.metrics.registry import (
    Figures,
    Manoeuvre,
    NotMeasurable,
    falls_to,
    first,
    forwards,
    measures,
    rows,
    wheels,
)

SIDESLIP_MATTERS_MPS = 4.0
LINEAR_RANGE_MPS2 = 1.0, 4.0
RAMP_RANGE_G = 0.1, 0.375
STEADY = slice(-rows(0.5), None)  # the end of a steering step
LEAST_COHERENCE = 0.9
STEER = ["steering_wheel_rad", "yaw_rate_radps", "ay_mps2"]


@measures(
    ["y_m", "heading_rad"],
    max_lateral_offset_m="Furthest from the starting line, either side",
    max_heading_deg="Largest yaw angle",
)
def _straightness(record: Record, _: Manoeuvre) -> Figures:
    return {
        "max_lateral_offset_m": np.abs(record["y_m"]).max(),
        "max_heading_deg": math.degrees(np.abs(record["heading_rad"]).max()),
    }


@measures(
    ["vx_mps", "vy_mps", "speed_mps", "steering_wheel_rad"],
    max_sideslip_deg="Largest angle between heading and travel, above 4 m/s",
    max_steering_deg="Largest steering-wheel angle",
)
def _attitude(record: Record, manoeuvre: Manoeuvre) -> Figures:
    return {
        "max_sideslip_deg": math.degrees(sliding_rad(record, manoeuvre).max()),
        "max_steering_deg": math.degrees(np.abs(record["steering_wheel_rad"]).max()),
    }


def sliding_rad(record: Record, manoeuvre: Manoeuvre) -> Column:
    """The size of the sideslip angle. It is 0 near standstill, where it means nothing."""
    sideslip_rad = np.arctan2(np.abs(record["vy_mps"]), forwards(record["vx_mps"], manoeuvre))
    return sideslip_rad * (record["speed_mps"] > SIDESLIP_MATTERS_MPS)


@measures(
    each_wheel("load_{}_n"),
    load_transfer_ratio="Largest left-right load difference ÷ the weight; 1 is two wheels up",
    least_wheel_load_n="Smallest load on any wheel",
)
def _rollover(record: Record, _: Manoeuvre) -> Figures:
    loads_n = wheels(record, "load_{}_n")
    return {"load_transfer_ratio": load_transfer(loads_n).max(), "least_wheel_load_n": loads_n.min()}


def load_transfer(loads_n: Column) -> Column:
    fl, fr, rl, rr = loads_n
    return np.abs(fl + rl - fr - rr) / np.maximum(loads_n.sum(axis=0), 1)


def side_lift_m(lifts_m: Column) -> Column:
    """Of a row for each wheel. What both sides share is a jump, and no tip-up."""
    fl, fr, rl, rr = lifts_m
    return np.abs(np.minimum(fl, rl) - np.minimum(fr, rr))


def two_wheel_lift_m(lifts_m: Column) -> float:
    return float(side_lift_m(lifts_m).max())


@measures(
    each_wheel("lift_{}_m"),
    two_wheel_lift_m="Highest gap under both wheels of one side, less the other's; 0 without suspension",
)
def _tip_up(record: Record, _: Manoeuvre) -> Figures:
    return {"two_wheel_lift_m": two_wheel_lift_m(wheels(record, "lift_{}_m"))}


@measures(
    ["x_m", "y_m", "heading_rad"],
    cones_hit="Cones that the body touched, passed on the wrong side or never reached",
    cone_clearance_m="The nearest that the body's side came to a cone; negative is a hit",
)
def _cones(record: Record, manoeuvre: Manoeuvre) -> Figures:
    clearances_m = [clearance_m for clearance_m, _ in cone_passes(record, manoeuvre)]
    return {
        "cones_hit": sum(clearance < 0 for clearance in clearances_m),
        "cone_clearance_m": min(clearances_m),
    }


def cone_passes(record: Record, manoeuvre: Manoeuvre) -> list[tuple[float, int]]:
    """For each cone, the least clearance and its row."""
    car, course = manoeuvre.vehicle, manoeuvre.course
    if not course or not (cones := cones_of(course, car.width_m)):
        raise NotMeasurable
    cos, sin = np.cos(record["heading_rad"]), np.sin(record["heading_rad"])
    middle_m = (car.cg_to_front_m - car.cg_to_rear_m) / 2  # equal overhangs
    x_m, y_m = record["x_m"] + middle_m * cos, record["y_m"] + middle_m * sin
    passes = []
    for cone_x_m, cone_y_m, side in cones:
        ahead_m = (cone_x_m - x_m) * cos + (cone_y_m - y_m) * sin
        left_m = (cone_y_m - y_m) * cos - (cone_x_m - x_m) * sin
        beside = (np.abs(ahead_m) <= car.length_m / 2) & (np.abs(cone_x_m - x_m) <= car.length_m)
        gaps_m = np.where(beside, side * left_m - car.width_m / 2, math.inf)
        row = int(gaps_m.argmin() if beside.any() else np.abs(cone_x_m - x_m).argmin())
        passes.append((gaps_m[row] if beside.any() else -math.inf, row))
    if not any(-math.inf < clearance < 0 for clearance, _ in passes) and x_m.max() < cones[-1][0]:
        raise NotMeasurable  # it was clean as far as it got
    return passes


def half_step_row(record: Record) -> float:
    steering_rad = record["steering_wheel_rad"]
    return falls_to(-steering_rad / steering_rad[STEADY].mean(), -0.5)


@measures(
    STEER,
    yaw_gain_per_s="Steady yaw rate ÷ steering-wheel angle",
    steady_lateral_mps2="Steady lateral acceleration",
    yaw_response_s="From half the steering step to 90% of the steady yaw rate",
    yaw_peak_time_s="From half the steering step to the largest yaw rate",
    yaw_overshoot_percent="Largest yaw rate above the steady one",
    lateral_response_s="From half the steering step to 90% of the steady lateral acceleration",
)
def _step(record: Record, _: Manoeuvre) -> Figures:
    steering_rad, yaw_radps, ay_mps2 = (record[channel][STEADY].mean() for channel in STEER)
    if not (steering_rad and yaw_radps and ay_mps2):
        raise NotMeasurable
    zero = half_step_row(record)
    yaw = record["yaw_rate_radps"] / yaw_radps
    return {
        "yaw_gain_per_s": yaw_radps / steering_rad,
        "steady_lateral_mps2": abs(ay_mps2),
        "yaw_response_s": (falls_to(-yaw, -0.9) - zero) * TICK_S,
        "yaw_peak_time_s": (int(yaw.argmax()) - zero) * TICK_S,
        "yaw_overshoot_percent": 100 * (yaw.max() - 1),
        "lateral_response_s": (falls_to(-record["ay_mps2"] / ay_mps2, -0.9) - zero) * TICK_S,
    }


@measures(
    STEER,
    yaw_gain_0_2hz_per_s="Yaw rate ÷ steering-wheel angle at 0.2 Hz",
    yaw_gain_1hz_per_s="The same at 1 Hz",
    yaw_lag_1hz_deg="Phase lag of yaw rate at 1 Hz",
    yaw_resonance_hz="Frequency of the largest gain",
    yaw_resonance_ratio="The largest gain ÷ that at 0.2 Hz",
)
def _sweep(record: Record, _: Manoeuvre) -> Figures:
    """The cross-spectrum over the input's spectrum, where coherence is at least 0.9."""
    from scipy import signal

    thinning = 10
    steering_rad, yaw_radps = record["steering_wheel_rad"][::thinning], record["yaw_rate_radps"][::thinning]
    windows = {"fs": 1 / (thinning * TICK_S), "nperseg": 1000, "noverlap": 900, "detrend": False}
    if len(steering_rad) < 2000 or not steering_rad.any():
        raise NotMeasurable
    # Padded, so that the ends count fully.
    steering_rad, yaw_radps = np.pad(steering_rad, 1000), np.pad(yaw_radps, 1000)
    frequency_hz, power = signal.welch(steering_rad, **windows)
    response = signal.csd(steering_rad, yaw_radps, **windows)[1] / power
    coherence = signal.coherence(steering_rad, yaw_radps, **windows)[1]
    sound = (coherence >= LEAST_COHERENCE) & (power > power.max() / 100)
    gain = np.where(sound, np.abs(response), np.nan)
    slow, one_hz = (int(np.abs(frequency_hz - hz).argmin()) for hz in (0.2, 1))
    peak = slow + int(np.nan_to_num(gain[slow:]).argmax())
    return {
        "yaw_gain_0_2hz_per_s": gain[slow],
        "yaw_gain_1hz_per_s": gain[one_hz],
        "yaw_lag_1hz_deg": -math.degrees(np.angle(response[one_hz])) if sound[one_hz] else math.nan,
        "yaw_resonance_hz": frequency_hz[peak],
        "yaw_resonance_ratio": gain[peak] / gain[slow],
    }


def rising(column: Column, low: float, high: float) -> slice:
    return slice(first(column > low), first(column > high))


def _line(x: Column, y: Column) -> tuple[float, float]:
    """Slope and intercept."""
    if len(x) < rows(0.1) or np.allclose(x, x[0]):
        raise NotMeasurable
    slope, intercept = np.polyfit(x, y, 1)
    return slope, intercept


@measures(
    [*STEER, "speed_mps", "vy_mps"],
    understeer_deg_per_g="Road-wheel angle beyond the geometric one, per g, between 1 and 4 m/s²",
    sideslip_deg_per_g="Slope of the sideslip angle in the same range",
    max_lateral_mps2="Largest lateral acceleration",
)
def _circle(record: Record, manoeuvre: Manoeuvre) -> Figures:
    car, turn = manoeuvre.vehicle, np.sign(record["ay_mps2"].sum())
    ay_mps2 = turn * record["ay_mps2"]
    linear = rising(ay_mps2, *LINEAR_RANGE_MPS2)
    speed_mps, lateral_g = record["speed_mps"][linear], ay_mps2[linear] / GRAVITY_MPS2
    geometric_rad = car.wheelbase_m * record["yaw_rate_radps"][linear] / speed_mps
    beyond_rad = record["steering_wheel_rad"][linear] / car.steering_ratio - geometric_rad
    return {
        "understeer_deg_per_g": math.degrees(_line(lateral_g, turn * beyond_rad)[0]),
        "sideslip_deg_per_g": math.degrees(_line(lateral_g, turn * record["vy_mps"][linear] / speed_mps)[0]),
        "max_lateral_mps2": ay_mps2.max(),
    }


@measures(STEER, steering_for_0_3g_deg="From a line through lateral acceleration between 0.1 and 0.375 g")
def _slowly_increasing(record: Record, _: Manoeuvre) -> Figures:
    lateral_g = np.abs(record["ay_mps2"]) / GRAVITY_MPS2
    window = rising(lateral_g, *RAMP_RANGE_G)
    slope, intercept = _line(np.degrees(np.abs(record["steering_wheel_rad"][window])), lateral_g[window])
    return {"steering_for_0_3g_deg": round((0.3 - intercept) / slope, 1)}
