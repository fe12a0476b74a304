"""Metrics of a stop."""

import math

import numpy as np
from numpy.typing import NDArray

from hil.quantities import TICK_S, WHEELS, each_wheel
from hil.recording.record import Column, Record
from hil.tire.grip import locked_ratio
from hil.units import GRAVITY_MPS2, KPH
from hil.verdicts.metrics.registry import (
    Figures,
    Manoeuvre,
    NotMeasurable,
    at,
    downhill_mps2,
    falls_to,
    first,
    forwards,
    friction,
    longest_s,
    measures,
    rows,
    wheels,
)

STANDSTILL_MPS = 0.05
LOCKED_SLIP, LOCK_MATTERS_MPS = -0.9, 15 * KPH
SKIDDING_SLIP = -0.15
BUILD_UP_S = 0.3
BOUNCE_S = 0.3  # several hops of a wheel
SLIP, PRESSURE, PEAK, LOAD = "slip_{}", "brake_pressure_{}_bar", "peak_fx_{}_n", "load_{}_n"
_SLIPS = each_wheel(SLIP)
ONTO_LOW, ONTO_HIGH = ("fl", 0.6), ("rl", 1.6)  # the wheel, and the factor on its friction
PEDAL = ["master_pressure_bar", "speed_mps"]


def pedal_row(record: Record) -> int:
    """The last row before the pedal moves."""
    return record.once(_pedal_row)


def _pedal_row(record: Record) -> int:
    return max(first(record["master_pressure_bar"] > 0) - 1, 0)


def _downhill_mps2(record: Record, manoeuvre: Manoeuvre) -> Column:
    return downhill_mps2(record, manoeuvre, record["speed_mps"])


def _grip_mps2(record: Record, manoeuvre: Manoeuvre) -> Column:
    """The peak deceleration as `ax_mps2` would show it, without the slope."""
    peak_mps2 = record["peak_braking_mps2"]
    return peak_mps2 + _downhill_mps2(record, manoeuvre) if manoeuvre.may_slope else peak_mps2


def developed_rows(speed_mps: Column, pedal: int) -> tuple[float, float]:
    """Where the speed has fallen to 80% and to 10% of that at the pedal's row."""
    entry_mps = speed_mps[pedal]
    return falls_to(speed_mps, 0.8 * entry_mps, pedal), falls_to(speed_mps, 0.1 * entry_mps, pedal)


@measures(
    [*PEDAL, "distance_m", "peak_braking_mps2"],
    stopping_distance_m="From the first pedal movement to standstill",
    stopping_time_s="From the first pedal movement to standstill",
    braking_efficiency="Mean deceleration from 80% to 10% of entry speed ÷ that with all tires at peak",
    mfdd_mps2="Mean fully developed deceleration, over the distance from 80% to 10% of the entry speed",
    entry_speed_kph="Speed at the first pedal movement",
)
def _stop(record: Record, manoeuvre: Manoeuvre) -> Figures:
    speed_mps, distance_m, pedal = record["speed_mps"], record["distance_m"], pedal_row(record)
    entry_mps = speed_mps[pedal]
    try:
        begin, end = developed_rows(speed_mps, pedal)
        stopped = first(speed_mps < STANDSTILL_MPS, math.ceil(end))
    except NotMeasurable:
        return {"entry_speed_kph": entry_mps / KPH}
    low, high = int(begin), math.ceil(end)
    lost_mps = speed_mps[low:high] - speed_mps[low + 1 : high + 1]
    peak_mps2 = record["peak_braking_mps2"][low + 1 : high + 1]
    if manoeuvre.vehicle.suspension:  # tires in the air have no grip to divide by
        peak_mps2 = _piecewise_mean(peak_mps2, max(len(peak_mps2) // rows(BOUNCE_S), 1))
    ideal_s = (lost_mps / peak_mps2).sum()
    return {
        "stopping_distance_m": distance_m[stopped] - distance_m[pedal],
        "stopping_time_s": (stopped - pedal) * TICK_S,
        "braking_efficiency": ideal_s / ((high - low) * TICK_S),
        "mfdd_mps2": (0.8**2 - 0.1**2) * entry_mps**2 / (2 * (at(distance_m, end) - at(distance_m, begin))),
        "entry_speed_kph": entry_mps / KPH,
    }


def _piecewise_mean(column: Column, pieces: int) -> Column:
    """Each row as the mean of its piece. The first pieces take the rows that are left over."""
    size, left_over = divmod(len(column), pieces)
    sizes = np.array([size + 1] * left_over + [size] * (pieces - left_over))
    return (np.add.reduceat(column, sizes.cumsum() - sizes) / sizes).repeat(sizes)


@measures(
    [*PEDAL, "distance_m", "peak_braking_mps2"],
    type_0_distance_ratio="Stopping distance ÷ the 0.1·v + 0.006·v² that a Type-0 stop may take",
)
def _type_0(record: Record, manoeuvre: Manoeuvre) -> Figures:
    stop = _stop(record, manoeuvre)
    if "stopping_distance_m" not in stop:
        raise NotMeasurable
    entry_kph = stop["entry_speed_kph"]
    return {"type_0_distance_ratio": stop["stopping_distance_m"] / (0.1 * entry_kph + 0.006 * entry_kph**2)}


@measures(
    [*PEDAL, "ax_mps2", "peak_braking_mps2"],
    pedal_demand_ratio="The deceleration that the pedal asks for ÷ that with all tires at peak",
    slow_stop_ratio="Stopping time ÷ (0.3 s + twice the time with all tires at peak)",
)
def _demand(record: Record, manoeuvre: Manoeuvre) -> Figures:
    car, pedal = manoeuvre.vehicle, pedal_row(record)
    speed_mps = record["speed_mps"][pedal:]
    peak_mps2 = record["peak_braking_mps2"][pedal:].sum() / len(speed_mps)
    is_moving = speed_mps >= STANDSTILL_MPS
    if car.suspension and not is_moving[stopped := is_moving.argmin()]:  # the body rocks back after the stop
        is_moving[stopped:] = False
    if peak_mps2 <= 0:
        raise NotMeasurable
    nm_per_bar = 2 * (car.brake_gain_front_nm_per_bar + car.brake_gain_rear_nm_per_bar)
    asked_n = nm_per_bar * (record["master_pressure_bar"].max() - car.pad_contact_bar) / car.wheel_radius_m
    if manoeuvre.may_slope:
        asked_n -= car.mass_kg * _downhill_mps2(record, manoeuvre)[pedal:].mean()
    moving_s = np.count_nonzero(is_moving) * TICK_S
    ratio = moving_s / (BUILD_UP_S + 2 * speed_mps[0] / peak_mps2)
    is_settled = moving_s and (not is_moving[-1] or ratio > 1)
    return {
        "pedal_demand_ratio": asked_n / car.mass_kg / peak_mps2,
        "slow_stop_ratio": ratio if is_settled else math.nan,
    }


@measures(PEDAL, entry_speed_error_percent="How far the speed at the first pedal movement is from speed_kph")
def _entry(record: Record, manoeuvre: Manoeuvre) -> Figures:
    wanted_mps = abs(manoeuvre.speed_kph) * KPH
    error_mps = abs(record["speed_mps"][pedal_row(record)] - wanted_mps)
    return {"entry_speed_error_percent": 100 * error_mps / wanted_mps} if wanted_mps else {}


@measures(
    ["speed_mps", *_SLIPS],
    longest_lock_s="Longest time that a wheel slid at 90% slip or more above 15 km/h",
)
def _locks(record: Record, manoeuvre: Manoeuvre) -> Figures:
    return {"longest_lock_s": _longest_slide_s(record, manoeuvre, LOCKED_SLIP)}


@measures(
    ["speed_mps", *_SLIPS],
    longest_skid_s="Longest time that a wheel slid at 15% slip or more above 15 km/h",
)
def _skids(record: Record, manoeuvre: Manoeuvre) -> Figures:
    return {"longest_skid_s": _longest_slide_s(record, manoeuvre, SKIDDING_SLIP)}


def _longest_slide_s(record: Record, manoeuvre: Manoeuvre, slip: float) -> float:
    return max(map(longest_s, sliding(record, manoeuvre, slip)))


def sliding(record: Record, manoeuvre: Manoeuvre, slip: float) -> list[NDArray[np.bool_]]:
    if not np.count_nonzero(fast := record["speed_mps"] > LOCK_MATTERS_MPS):
        raise NotMeasurable
    return [(forwards(record[wheel], manoeuvre) <= slip) & fast for wheel in _SLIPS]


@measures([], road_locked_ratio="Locked ÷ peak friction of the scenario's road; near 1, no ABS can gain")
def _road(_: Record, manoeuvre: Manoeuvre) -> Figures:
    return {"road_locked_ratio": manoeuvre.road.locked_ratio}


@measures([], tire_locked_ratio="Locked ÷ peak friction of the tires on a dry road; 1 without a peak")
def _tires(_: Record, manoeuvre: Manoeuvre) -> Figures:
    return {"tire_locked_ratio": max(locked_ratio(manoeuvre.tire), locked_ratio(manoeuvre.rear_tire))}


@measures(
    [*PEDAL, "ax_mps2", "peak_braking_mps2"],
    longest_underbraking_s="Longest time above 15 km/h at under a third of the possible deceleration",
)
def _underbraking(record: Record, manoeuvre: Manoeuvre) -> Figures:
    return {"longest_underbraking_s": longest_s(underbraked(record, manoeuvre))}


def underbraked(record: Record, manoeuvre: Manoeuvre) -> NDArray[np.bool_]:
    possible_mps2 = np.minimum(record["peak_braking_mps2"], _grip_mps2(record, manoeuvre))
    weak = forwards(record["ax_mps2"], manoeuvre) * -3 < possible_mps2
    weak[: pedal_row(record) + rows(BUILD_UP_S)] = False
    return weak & (record["speed_mps"] > LOCK_MATTERS_MPS)


def rate_window(record: Record) -> tuple[slice, float]:
    """The rows from 45 to 15 km/h, and the deceleration over them, in g."""
    begin, end = (falls_to(record["speed_mps"], kph * KPH, pedal_row(record)) for kph in (45, 15))
    return slice(int(begin), int(end)), 30 * KPH / ((end - begin) * TICK_S) / GRAVITY_MPS2


@measures([*PEDAL, "ax_mps2"], braking_rate="Mean deceleration from 45 to 15 km/h, in g, as on a level road")
def _rate(record: Record, manoeuvre: Manoeuvre) -> Figures:
    window, rate = rate_window(record)
    sine = _downhill_mps2(record, manoeuvre)[window].mean() / GRAVITY_MPS2
    return {"braking_rate": (rate + sine) / math.sqrt(1 - sine**2)}


@measures([*PEDAL, "ax_mps2"], stop_slope_percent="Mean slope from 80% to 10% of entry speed, up or down")
def _slope(record: Record, manoeuvre: Manoeuvre) -> Figures:
    begin, end = developed_rows(record["speed_mps"], pedal_row(record))
    sine = _downhill_mps2(record, manoeuvre)[int(begin) : math.ceil(end)].mean() / GRAVITY_MPS2
    return {"stop_slope_percent": 100 * abs(sine) / math.sqrt(1 - sine**2)}


@measures(
    [
        *PEDAL,
        "ax_mps2",
        "y_m",
        "heading_rad",
        "steering_wheel_rad",
        *each_wheel(PEAK),
        *each_wheel(LOAD),
        *each_wheel(PRESSURE),
    ],
    split_rate_ratio="Braking rate ÷ the larger of 0.75·(4·k_L + k_H)/5 and k_L",
    split_friction_ratio="k_H ÷ k_L, under the front wheels as braking begins",
    low_side_pressure_ratio="Front pressure on the slippery side ÷ that on the other, in the first second",
    boundary_margin_m="How near a tire came to the line y = 0 between the surfaces",
    early_steering_deg="Largest steering-wheel angle in the first 2 s of braking",
)
def _split(record: Record, manoeuvre: Manoeuvre) -> Figures:
    pedal = pedal_row(record)
    k_left, k_right = (friction(record[PEAK.format(w)], record[LOAD.format(w)])[pedal] for w in WHEELS[:2])
    k_low, k_high = sorted((k_left, k_right))
    left_bar, right_bar = wheels(record, PRESSURE)[:2, pedal + rows(BUILD_UP_S) : pedal + rows(1)].sum(axis=1)
    low_bar, high_bar = (left_bar, right_bar) if k_left < k_right else (right_bar, left_bar)
    early_rad = record["steering_wheel_rad"][pedal : pedal + rows(2)]
    rate = _rate(record, manoeuvre)["braking_rate"]
    return {
        "split_rate_ratio": rate / max(0.75 * (4 * k_low + k_high) / 5, k_low),
        "split_friction_ratio": k_high / k_low,
        "low_side_pressure_ratio": low_bar / max(high_bar, 1e-9),
        "boundary_margin_m": boundary_margin_m(record, manoeuvre).min(),
        "early_steering_deg": math.degrees(np.abs(early_rad).max()),
    }


def boundary_margin_m(record: Record, manoeuvre: Manoeuvre) -> Column:
    car, y_m, heading_rad = manoeuvre.vehicle, record["y_m"], record["heading_rad"]
    axles = (car.cg_to_front_m, car.track_front_m), (-car.cg_to_rear_m, car.track_rear_m)
    cos, sin = np.cos(heading_rad), np.sin(heading_rad)
    return np.minimum(*(track_m / 2 * cos - np.abs(y_m + x_m * sin) for x_m, track_m in axles))


def crossing_row(record: Record, wheel: str, factor: float) -> int:
    """The row at which a braked wheel's friction has fallen or risen by that factor."""
    pedal = pedal_row(record)
    mu = friction(record[PEAK.format(wheel)], record[LOAD.format(wheel)])
    return first(mu > factor * mu[pedal] if factor > 1 else mu < factor * mu[pedal], pedal)


@measures(
    [*PEDAL, "peak_fx_fl_n", "load_fl_n", "brake_pressure_fl_bar"],
    release_time_ms="From the front wheel reaching the slippery surface until its pressure is 25% down",
    crossing_speed_kph="Speed as the front wheel reaches the slippery surface",
)
def _high_to_low(record: Record, _: Manoeuvre) -> Figures:
    crossing, pressure_bar = crossing_row(record, *ONTO_LOW), record["brake_pressure_fl_bar"]
    released = np.append(pressure_bar[crossing:] < 0.75 * pressure_bar[crossing], True)
    return {
        "release_time_ms": first(released) * (TICK_S * 1000),
        "crossing_speed_kph": record["speed_mps"][crossing] / KPH,
    }


@measures(
    [*PEDAL, "peak_fx_rl_n", "load_rl_n", "ax_mps2", "peak_braking_mps2"],
    recovery_time_s="From the rear axle reaching the better surface until 75% of its deceleration",
    edge_speed_kph="Speed as the rear axle reaches the better surface",
)
def _low_to_high(record: Record, manoeuvre: Manoeuvre) -> Figures:
    since = slice(crossing_row(record, *ONTO_HIGH), None)
    recovered = np.append(-record["ax_mps2"][since] > 0.75 * _grip_mps2(record, manoeuvre)[since], True)
    return {
        "recovery_time_s": first(recovered) * TICK_S,
        "edge_speed_kph": record["speed_mps"][since][0] / KPH,
    }


@measures(
    [*PEDAL, "yaw_rate_radps", "ay_mps2", "ax_mps2"],
    yaw_rate_excess_degps="Yaw rate 1 s after braking, less that of the original circle at the same speed",
    yaw_rate_ratio="The same two as a ratio",
    lateral_acceleration_ratio="Lateral acceleration 1 s after braking ÷ that of the original circle",
    first_second_deceleration_mps2="Mean deceleration in that second",
)
def _in_a_turn(record: Record, _: Manoeuvre) -> Figures:
    speed_mps, yaw_radps, pedal = record["speed_mps"], record["yaw_rate_radps"], pedal_row(record)
    later = pedal + rows(1)
    reference_radps = at(speed_mps, later) * yaw_radps[pedal] / max(speed_mps[pedal], STANDSTILL_MPS)
    if abs(reference_radps) < 1e-3:
        raise NotMeasurable
    ratio = yaw_radps[later] / reference_radps
    return {
        "yaw_rate_excess_degps": math.degrees((ratio - 1) * abs(reference_radps)),
        "yaw_rate_ratio": ratio,
        "lateral_acceleration_ratio": record["ay_mps2"][later] / (reference_radps * speed_mps[later]),
        "first_second_deceleration_mps2": speed_mps[pedal] - speed_mps[later],
    }
