"""The data processing of a sine-with-dwell run, based on FMVSS 126."""

import contextlib
import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hil.quantities import TICK_S, each_wheel
from hil.recording.record import Column, Record
from hil.units import KPH
from hil.verdicts.metrics.registry import (
    Figures,
    Manoeuvre,
    NotMeasurable,
    at,
    falls_to,
    first,
    measures,
    rows,
    wheels,
)

START_RATE_DEGPS, START_ANGLE_DEG = 75.0, 5.0
LEAST_PEAK_SHARE = 0.05  # of the first half-wave's yaw rate: anything less is ripple


@functools.cache
def _butterworth(cutoff_hz: float) -> Any:
    from scipy import signal

    return functools.partial(signal.sosfiltfilt, signal.butter(6, cutoff_hz, fs=1 / TICK_S, output="sos"))


def _zeroing_end(steering_deg: Column, commanded_deg: Column) -> tuple[int, bool]:
    """Where the rate first stays above 75°/s for 200 ms, or the commanded start if the wave is too small."""
    commanded = first(commanded_deg != commanded_deg[0]) - 1
    rate_degps = np.convolve(np.gradient(steering_deg, TICK_S), np.ones(rows(0.1)) / rows(0.1), "same")
    stays = np.convolve(np.abs(rate_degps) > START_RATE_DEGPS, np.ones(rows(0.2)), "valid") == rows(0.2)
    with contextlib.suppress(NotMeasurable):
        if (found := first(stays)) < commanded + rows(0.2):
            return found, False
    return commanded, True


@measures(
    ["steering_wheel_rad", "yaw_rate_radps", "ay_mps2", "heading_rad", "speed_mps"],
    yaw_ratio_1s_percent="Signed yaw rate 1 s after the steering ends ÷ its first peak after reversal",
    yaw_ratio_1_75s_percent="The same after 1.75 s",
    lateral_displacement_m="1.07 s after the beginning of steer",
    peak_yaw_rate_degps="That first peak. In a spin that has none, the yaw rate when the steering ends",
    heading_change_deg="From the start to the end of the run; above 90° is a spin",
    steer_entry_speed_kph="At the beginning of steer",
    beginning_of_steer_s="When the filtered angle reaches 5°",
    completion_of_steer_s="When the filtered angle returns to zero after the dwell",
    zeroed_at_commanded_start="1 if the wave was too small for the 75°/s rule",
)
def _sine_with_dwell(record: Record, _: Manoeuvre) -> Figures:
    if record.rows < rows(2):
        raise NotMeasurable
    commanded_deg = np.degrees(record["steering_wheel_rad"])
    steering_deg = _butterworth(10)(commanded_deg)
    yaw_degps = _butterworth(6)(np.degrees(record["yaw_rate_radps"]))
    ay_mps2 = _butterworth(6)(record["ay_mps2"])
    zeroed, fell_back = _zeroing_end(steering_deg, commanded_deg)
    quiet = slice(max(zeroed - rows(1), 0), max(zeroed, 1))
    turn = np.sign(commanded_deg[first(np.abs(commanded_deg - commanded_deg[0]) > START_ANGLE_DEG)])
    steering_deg, yaw_degps, ay_mps2 = (
        turn * (x - x[quiet].mean()) for x in (steering_deg, yaw_degps, ay_mps2)
    )

    begin = falls_to(-steering_deg, -START_ANGLE_DEG, quiet.start)
    reversal = first(steering_deg < 0, math.ceil(begin))
    complete = falls_to(-steering_deg, 0, int(steering_deg.argmin()))
    turned_back = yaw_degps[:-1] < -LEAST_PEAK_SHARE * yaw_degps[:reversal].max()
    peak_degps = at(yaw_degps, complete)
    with contextlib.suppress(NotMeasurable):
        past_peak = turned_back & (np.diff(yaw_degps) > 0)
        peak_degps = yaw_degps[first(past_peak[: int(complete) + rows(1)], reversal)]
    if not peak_degps:
        raise NotMeasurable

    since_s = np.linspace(0, 1.07, 1071)
    since_mps2 = np.interp(begin + since_s / TICK_S, np.arange(len(ay_mps2)), ay_mps2)
    displacement_m = np.trapezoid((1.07 - since_s) * since_mps2, since_s)  # both integrals at once
    return {
        "yaw_ratio_1s_percent": 100 * at(yaw_degps, complete + rows(1)) / peak_degps,
        "yaw_ratio_1_75s_percent": 100 * at(yaw_degps, complete + rows(1.75)) / peak_degps,
        "lateral_displacement_m": float(displacement_m),
        "peak_yaw_rate_degps": abs(peak_degps),
        "heading_change_deg": math.degrees(abs(record["heading_rad"][-1])),
        "steer_entry_speed_kph": at(record["speed_mps"], begin) / KPH,
        "beginning_of_steer_s": begin * TICK_S,
        "completion_of_steer_s": complete * TICK_S,
        "zeroed_at_commanded_start": fell_back,
    }


def instants_s(metrics: Mapping[str, float | None]) -> dict[str, float]:
    """When each metric of a run was read, or nothing if it has no such metrics."""
    begin_s, complete_s = metrics.get("beginning_of_steer_s"), metrics.get("completion_of_steer_s")
    if begin_s is None or complete_s is None:
        return {}
    return {
        "beginning_of_steer_s": begin_s,
        "steer_entry_speed_kph": begin_s,
        "lateral_displacement_m": begin_s + 1.07,
        "completion_of_steer_s": complete_s,
        "yaw_ratio_1s_percent": complete_s + 1,
        "yaw_ratio_1_75s_percent": complete_s + 1.75,
    }


@measures(
    ["vx_mps", "vy_mps", *each_wheel("brake_pressure_{}_bar")],
    wrong_side_braking_percent="Share of the left-right pressure difference that fed a slide of over 5°",
)
def _braked_side(record: Record, _: Manoeuvre) -> Figures:
    difference_bar, is_sliding = _against_a_slide(record)
    helping_bar = difference_bar[is_sliding]
    least_bar = 5.0 * len(helping_bar) + 1  # a few bar either way is no decision
    harming_bar = np.maximum(-helping_bar, 0).sum()
    return {"wrong_side_braking_percent": 100 * harming_bar / max(np.abs(helping_bar).sum(), least_bar)}


def _against_a_slide(record: Record) -> tuple[Column, NDArray[np.bool_]]:
    """The pressure difference between the sides that works against a slide, and whether there is one."""
    fl, fr, rl, rr = wheels(record, "brake_pressure_{}_bar")
    sideslip_rad = np.arctan2(record["vy_mps"], np.abs(record["vx_mps"]))
    # A tail that slides to the right (negative sideslip) is caught by braking on the right.
    return (fl + rl - fr - rr) * np.sign(sideslip_rad), np.abs(sideslip_rad) > math.radians(5)


def feeds_a_slide(record: Record, _: Manoeuvre) -> NDArray[np.bool_]:
    helping_bar, is_sliding = _against_a_slide(record)
    return is_sliding & (helping_bar < -1)


@measures([], vehicle_mass_kg="The car's mass in this run")
def _mass(_: Record, manoeuvre: Manoeuvre) -> Figures:
    return {"vehicle_mass_kg": manoeuvre.vehicle.mass_kg}


@measures([], gross_mass_kg="The car's gross mass, or its mass if that is more. It sets the displacement")
def _gross_mass(_: Record, manoeuvre: Manoeuvre) -> Figures:
    return {"gross_mass_kg": max(manoeuvre.vehicle.gross_mass_kg or 0, manoeuvre.vehicle.mass_kg)}
