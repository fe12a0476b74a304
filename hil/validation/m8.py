"""A full stop of a BMW M8, logged by the ROADVIEW project, against the plant under the reference ABS."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from hil.errors import InputError
from hil.plant.vehicle_file import vehicle_data
from hil.quantities import WHEELS, each_wheel
from hil.reports.charts import line
from hil.reports.page import COLOURS, INK, Figure, axis
from hil.scenarios.build import Builder
from hil.scenarios.source import load_source
from hil.units import KPH
from hil.validation.open_loop import Array
from hil.validation.study import Agreement, Study, read_log

LOG = "roadview_m8_braking_fast.csv"
CAR = Path(__file__).with_suffix(".toml")
PEDAL_S = 6.75  # in the log
LEAD_IN_S = 0.5
FULL_PEDAL_BAR = 160
STOPPED_MPS = 0.05
SLIP_ABOVE_MPS = 3  # below this, the log's wheel speeds lag too much to give slip


class Stop(NamedTuple):
    """From the first touch of the pedal to rest."""

    time_s: Array
    speed_mps: Array
    slip: Array  # a row for each wheel, NaN at low speed

    def figures(self) -> dict[tuple[str, str], float]:
        fast_mps, slow_mps = 0.8 * self.speed_mps[0], 0.1 * self.speed_mps[0]
        fast_s, slow_s = (self.time_s[np.argmax(self.speed_mps < speed)] for speed in (fast_mps, slow_mps))
        deepest = np.nanmin(self.slip, axis=1)
        return {
            ("Distance", "m"): float(np.trapezoid(self.speed_mps, self.time_s)),
            ("Time", "s"): self.time_s[-1],
            ("Deceleration from 80% to 10% of the speed", "m/s²"): (fast_mps - slow_mps) / (slow_s - fast_s),
            ("Mean slip at that deceleration", ""): float(np.nanmean(self.slip[:, self.time_s > fast_s])),
            ("Deepest slip, on the wheel with the least", ""): deepest.max(),
            ("Deepest slip, on the wheel with the most", ""): deepest.min(),
        }


def m8_study(logs: Path) -> Study:
    time_s, speed_mps, *wheels = read_log(logs / LOG, "time", "velocity_x", *each_wheel("v_wheel_{}"))
    if not 10 < np.interp(PEDAL_S, time_s, speed_mps) < 30 or speed_mps[time_s > PEDAL_S].min() > STOPPED_MPS:
        raise InputError(
            f"{logs / LOG}: no stop starts at {PEDAL_S} s. Give the whole log, in m/s and rad/s."
        )
    measured = _stop(time_s - PEDAL_S, speed_mps, np.array(wheels))

    def speed_errors(fitted: Array) -> Array:
        stop = _simulate(measured.speed_mps[0], *fitted)
        return np.interp(measured.time_s, stop.time_s, stop.speed_mps) - measured.speed_mps

    # Wide differences, because an ABS makes the result rough on a fine scale.
    peak_mu, rise_s = least_squares(speed_errors, (1.05, 1), bounds=(0.1, 3), diff_step=0.05, ftol=1e-3).x
    plant = _simulate(measured.speed_mps[0], peak_mu, rise_s)
    references = measured.figures()
    return Study(
        f"BMW M8 full stop from {measured.speed_mps[0] / KPH:.0f} km/h, under the reference ABS",
        f"To this stop's speed: the tire's peak friction, {peak_mu:.2f}, and the pedal's rise, "
        f"{FULL_PEDAL_BAR / rise_s:.0f} bar/s. So only the slips are predictions.",
        [
            Agreement(key[0], value, key[1], reference=references[key])
            for key, value in plant.figures().items()
        ],
        [_speed_figure(measured, plant), _slip_figure(measured, plant)],
    )


def _simulate(speed_mps: float, peak_mu: float, rise_s: float) -> Stop:
    changes = {
        "vehicle": CAR,
        "tire.b2": peak_mu,
        "speed_kph": speed_mps / KPH,
        "duration_s": 10,
        "driver.hold_speed_until_s": LEAD_IN_S,
        "driver.master_pressure_bar": [(LEAD_IN_S, 0), (LEAD_IN_S + rise_s, FULL_PEDAL_BAR)],
    }
    scenario, wheels = load_source("abs-stop").changed(changes).scenario, each_wheel("wheel_speed_{}_radps")
    builder = Builder(controller=None)
    record = builder.run_in_memory(builder.build(scenario), ["time_s", "vx_mps", *wheels])
    return _stop(record["time_s"] - LEAD_IN_S, record["vx_mps"], np.array([record[name] for name in wheels]))


def _stop(time_s: Array, speed_mps: Array, wheels_radps: Array) -> Stop:
    """Slip is found in the same way for the log and for the plant."""
    during = (time_s >= 0) & ~np.logical_or.accumulate((time_s >= 0) & (speed_mps < STOPPED_MPS))
    treads_mps = wheels_radps * vehicle_data(CAR).vehicle["wheel_radius_m"]
    slip = treads_mps / np.where(speed_mps > SLIP_ABOVE_MPS, speed_mps, np.nan) - 1
    return Stop(time_s[during], speed_mps[during], slip[:, during])


def _speed_figure(measured: Stop, plant: Stop) -> Figure:
    data = [
        line("Measured", measured.time_s, measured.speed_mps, INK),
        line("Plant", plant.time_s, plant.speed_mps, COLOURS[1]),
    ]
    return Figure("BMW M8: speed", data, {"xaxis": axis("Time, s"), "yaxis": axis("Speed, m/s")})


def _slip_figure(measured: Stop, plant: Stop) -> Figure:
    data = [
        line(f"{name}, {wheel.upper()}", stop.time_s, stop.slip[WHEELS.index(wheel)], colour, dash=dash)
        for name, stop, colour in (("Measured", measured, INK), ("Plant", plant, COLOURS[1]))
        for wheel, dash in (("fl", "solid"), ("rl", "dot"))
    ]
    return Figure("BMW M8: wheel slip", data, {"xaxis": axis("Time, s"), "yaxis": axis("Slip")})
