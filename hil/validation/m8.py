"""A full stop of a BMW M8, logged by the ROADVIEW project, against the whole plant under the classic ABS."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from hil.ecu.loading import load_controller
from hil.errors import InputError
from hil.plant.suspension_parameters import corners_of
from hil.plant.vehicle import Vehicle
from hil.plant.vehicle_file import vehicle_data
from hil.quantities import each_wheel
from hil.reports.charts import line
from hil.reports.page import COLOURS, INK, Figure, axis
from hil.scenarios.build import Builder
from hil.scenarios.source import load_source
from hil.units import KPH
from hil.validation.m8_stop import CYCLING, DEEPEST, PITCH, RIPPLE, SAMPLE_S, SETTLED_S, STOPPED_MPS, Stop
from hil.validation.open_loop import Array
from hil.validation.study import Agreement, Study, read_log

LOG, INERTIAL_LOG = "roadview_m8_braking_fast.csv", "roadview_m8_braking_imu.csv"
CAR = Path(__file__).with_suffix(".toml")
PEDAL_S = 6.75  # in the log
LEAD_IN_S = 0.5
FULL_PEDAL_BAR = 160
TIME_S = np.arange(0, 5, SAMPLE_S)
SEEDS = 9  # of the road and the sensors, on which an ABS's cycles depend
# Found once by CMA-ES, on seeds from 100 up, for this stop's distance, deceleration, ripple, cycles and slip.
CALIBRATION = {
    "controller.deceleration_mps2": 13.8,
    "controller.acceleration_mps2": 3.9,
    "controller.high_acceleration_mps2": 92,
    "controller.slip": 0.036,
    "controller.rear_slip": 0.1,
    "controller.refill": 0.43,
    "controller.pulse_pause_s": 0.039,
    "vehicle.inlet_flow_sqrt_bar_per_s": 208,
    "vehicle.outlet_flow_sqrt_bar_per_s": 210,
    "tire.b0": 1.23,
    "tire.b4": 36,
}


def m8_study(logs: Path) -> Study:
    car = Vehicle(**vehicle_data(CAR).vehicle)
    measured = _measured(logs, car.wheel_radius_m)
    references = {key: value for key, value in measured.figures().items() if np.isfinite(value)}
    simulate = functools.partial(_simulate, car, measured.speed_mps[0])

    def errors(fitted: Array) -> Array:
        stops = simulate(*fitted)
        speeds_mps = np.mean([stop.speed_mps for stop in stops], axis=0) - measured.speed_mps
        pitch_deg = [_medians(stops)[PITCH] - references[PITCH]] if PITCH in references else []
        return np.append(speeds_mps[: measured.end] / measured.end**0.5, pitch_deg)

    # Wide differences, because an ABS makes the result rough on a fine scale.
    start = [1.3, 1, 1.5][: 2 + (PITCH in references)]
    peak_mu, rise_s, *stiffer = fitted = least_squares(
        errors, start, bounds=(0.5, 4), diff_step=0.1, xtol=0.01, max_nfev=5
    ).x
    stops = simulate(*fitted)
    how = (
        f"To this stop's speed: the tire's peak friction, {peak_mu:.2f}, and the pedal's rise, "
        f"{FULL_PEDAL_BAR / rise_s:.0f} bar/s. "
    )
    if stiffer:
        how += (
            f"To its pitch: the springs, {stiffer[0]:.2f} times the estimate, which itself gives "
            f"{_medians(simulate(peak_mu, rise_s))[PITCH]:.2f}°. "
        )
    else:
        how += f"The measured pitch, ripple and rock-back need {INERTIAL_LOG}. "
    plant, usual = stops[0], _medians(simulate(peak_mu, rise_s, stiffer[0] if stiffer else 1, {}))
    return Study(
        f"BMW M8 full stop from {measured.speed_mps[0] / KPH:.0f} km/h, with every part on and the classic "
        f"ABS: the median of {SEEDS} seeds",
        how + "Every car's default fore-aft stiffness and damping were chosen by this rock-back. "
        "To its ripple, cycling and slip: seven parameters of the ABS, the valves' two flows, and the tire's "
        f"stiffness and shape. With their defaults, the ripple is {usual[RIPPLE]:.2f} m/s², the front wheels "
        f"cycle at {usual[CYCLING]:.1f} Hz, and the deepest slip is {usual[DEEPEST]:.2f}.",
        [
            Agreement(key[0], value, key[1], reference=references.get(key))
            for key, value in _medians(stops).items()
        ],
        [
            _overlay("speed", "Speed, m/s", measured.speed_mps, plant.speed_mps),
            _overlay("slip of the front left wheel", "Slip", measured.slip[0], plant.slip[0]),
            _overlay("accelerometer", "Acceleration, m/s²", measured.ax_mps2, plant.ax_mps2),
            _overlay("pitch", "Pitch, °", measured.dive_deg, plant.dive_deg),
        ],
    )


def _medians(stops: list[Stop]) -> dict[tuple[str, str], float]:
    figures = [stop.figures() for stop in stops]
    return {key: float(np.median([each[key] for each in figures])) for key in figures[0]}


def _measured(logs: Path, radius_m: float) -> Stop:
    motion = read_log(logs / LOG, "time", "velocity_x", *each_wheel("v_wheel_{}"))
    speed_mps, *wheels_radps = _sampled(motion, PEDAL_S)
    if not 10 < speed_mps[0] < 30 or speed_mps[TIME_S[-1] > TIME_S + SETTLED_S].min() >= STOPPED_MPS:
        raise InputError(
            f"{logs / LOG}: no stop starts at {PEDAL_S} s. Give the whole log, in m/s and rad/s."
        )
    unknown = np.full_like(TIME_S, np.nan)
    stop = Stop(TIME_S, speed_mps, radius_m * np.array(wheels_radps), unknown, unknown)
    if (path := logs / INERTIAL_LOG).exists():
        ax_mps2, pitch_rad = _sampled(read_log(path, "car_time", "acceleration_x", "pitch"), PEDAL_S)
        stop = stop._replace(ax_mps2=ax_mps2, pitch_rad=pitch_rad)
        if not (5 < -ax_mps2[: stop.end].mean() < 15 and 0.1 < stop.dive_deg.max() < 10):
            raise InputError(f"{path}: it does not show that stop. Give the whole log, in m/s² and rad.")
    return stop


def _sampled(log: Array, start_s: float) -> Array:
    """The first row is the time."""
    return np.array([np.interp(TIME_S + start_s, log[0], row) for row in log[1:]])


def _simulate(
    car: Vehicle,
    speed_mps: float,
    peak_mu: float,
    rise_s: float,
    stiffer: float = 1,
    calibration: Mapping[str, float] = CALIBRATION,
) -> list[Stop]:
    springs_n_per_m = stiffer * corners_of(car).spring_n_per_m
    changes = {
        "vehicle": CAR,
        **calibration,
        "vehicle.spring_front_n_per_m": springs_n_per_m[0],
        "vehicle.spring_rear_n_per_m": springs_n_per_m[2],
        "tire.b2": peak_mu,
        "brake_mode": "valve",
        "road_class": "A",
        "speed_kph": speed_mps / KPH,
        "duration_s": 10,
        "end_after_s": SETTLED_S + 0.5,
        "driver.hold_speed_until_s": LEAD_IN_S,
        "driver.master_pressure_bar": [(LEAD_IN_S, 0), (LEAD_IN_S + rise_s, FULL_PEDAL_BAR)],
    }
    names = ["time_s", "vx_mps", "sensor_ax_mps2", "pitch_rad", *each_wheel("wheel_speed_{}_radps")]
    scenario, builder = (
        load_source("abs-stop").changed(changes).scenario,
        Builder(controller=load_controller("classic")),
    )
    stops = []
    for seed in range(SEEDS):
        record = builder.run_in_memory(builder.build(scenario.model_copy(update={"seed": seed})), names)
        rows = _sampled(np.array([record[name] for name in names]), LEAD_IN_S)
        stops.append(Stop(TIME_S, rows[0], rows[3:] * car.wheel_radius_m, rows[1], rows[2]))
    return stops


def _overlay(name: str, label: str, measured: Array, plant: Array) -> Figure:
    data = [line("Measured", TIME_S, measured, INK), line("Plant", TIME_S, plant, COLOURS[1])]
    return Figure(f"BMW M8: {name}", data, {"xaxis": axis("Time, s", range=[0, 3]), "yaxis": axis(label)})
