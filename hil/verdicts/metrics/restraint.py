"""Metrics of what an ECU did when it should have done nothing. They judge its effect, not its flags."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from hil.plant.axles import by_axle
from hil.plant.driveline_gear import REGENERATION_FADE_MPS, drag_of
from hil.plant.vehicle import Vehicle
from hil.quantities import TICK_S, each_wheel
from hil.recording.record import CHUNK_ROWS, Column, Record
from hil.units import KPH
from hil.verdicts.metrics.registry import Figures, Manoeuvre, measures, rows, wheels
from hil.verdicts.metrics.traction import available_nm

PRESSURE_TOLERANCE_BAR, TORQUE_TOLERANCE_NM = 3.0, 50.0
PRESSURE_LAG_S, TORQUE_LAG_S = 0.2, 0.6  # what the actuators and the bus may take to follow the driver
INTERVENTION_CHANNELS = [
    "master_pressure_bar",
    "torque_request_nm",
    "drive_torque_nm",
    "speed_mps",
    *each_wheel("brake_pressure_{}_bar"),
]


def _recent(pick: np.ufunc, column: Column, lag_s: float) -> Column:
    """The column's maximum or minimum over eleven moments of the last `lag_s`."""
    picked = np.concatenate([np.zeros(rows(lag_s)), column])
    for tenths in (1, 2, 4, 3):  # each pass widens the span
        shift = tenths * rows(lag_s / 10)
        picked = pick(picked[shift:], picked[:-shift])
    return picked


def intervenes(part: Mapping[str, Column], car: Vehicle) -> NDArray[np.bool_]:
    return np.any(_deviations(part, car), axis=0)


def _deviations(part: Mapping[str, Column], car: Vehicle) -> NDArray[np.bool_]:
    """From what the driver asks: a row for each wheel's pressure, and one for the drive torque."""
    least_bar, most_bar = (
        _recent(pick, part["master_pressure_bar"], PRESSURE_LAG_S) for pick in (np.minimum, np.maximum)
    )
    wheel_bar = wheels(part, "brake_pressure_{}_bar")
    off_bar = np.maximum(wheel_bar - most_bar, least_bar - wheel_bar)
    is_off = off_bar > PRESSURE_TOLERANCE_BAR
    if car.electric and car.gear:
        is_off &= ~_is_blended(part, car, least_bar - wheel_bar) | (wheel_bar > most_bar)
    most_nm = available_nm(car, part["speed_mps"])
    asked_nm = np.minimum(_recent(np.minimum, part["torque_request_nm"], TORQUE_LAG_S), most_nm)
    least_nm = 0.8 * asked_nm - TORQUE_TOLERANCE_NM
    cut = part["drive_torque_nm"] < least_nm
    return np.vstack([is_off, cut & (asked_nm > 0)])


def _is_blended(part: Mapping[str, Column], car: Vehicle, lacking_bar: Column) -> NDArray[np.bool_]:
    """Where further regeneration makes up for the pressure that both sides lack."""
    drag, speed_mps = drag_of(car), part["speed_mps"]
    most_nm = np.minimum(drag.most_nm, drag.most_w * car.wheel_radius_m / np.maximum(speed_mps, 1))
    lift_off_nm = drag.lift_off_share * most_nm * np.minimum(speed_mps / REGENERATION_FADE_MPS, 1)
    further_nm = _recent(np.maximum, np.abs(part["drive_torque_nm"]), PRESSURE_LAG_S) - lift_off_nm
    nm_per_bar = by_axle(car.brake_gain_front_nm_per_bar, car.brake_gain_rear_nm_per_bar)
    is_even = (np.abs(lacking_bar[::2] - lacking_bar[1::2]) <= PRESSURE_TOLERANCE_BAR).all(axis=0)
    return np.asarray(is_even & (nm_per_bar @ (lacking_bar - PRESSURE_TOLERANCE_BAR).clip(0) <= further_nm))


@measures(
    INTERVENTION_CHANNELS,
    intervention_s="Time for which a wheel pressure or the drive torque was not what the driver asked for",
)
def _intervention(record: Record, manoeuvre: Manoeuvre) -> Figures:
    return {"intervention_s": np.count_nonzero(interventions(record, manoeuvre).any(axis=0)) * TICK_S}


def interventions(record: Record, manoeuvre: Manoeuvre) -> NDArray[np.bool_]:
    pieces = []
    for start in range(0, record.rows, CHUNK_ROWS):
        history = min(start, rows(TORQUE_LAG_S))
        part = record.window(start - history, start + CHUNK_ROWS, INTERVENTION_CHANNELS)
        pieces.append(_deviations(part, manoeuvre.geared_vehicle)[:, history:])
    return np.hstack(pieces)


@measures(["vx_mps"], speed_error_kph="Largest difference from speed_kph")
def _speed_held(record: Record, manoeuvre: Manoeuvre) -> Figures:
    speeds_kph = (part["vx_mps"] / KPH for part in record.chunks(["vx_mps"]))
    return {"speed_error_kph": max(np.abs(part - manoeuvre.speed_kph).max() for part in speeds_kph)}


@measures(["speed_mps"], start_speed_kph="Speed at the start of the run")
def _start(record: Record, _: Manoeuvre) -> Figures:
    return {"start_speed_kph": record.window(0, 1, ["speed_mps"])["speed_mps"][0] / KPH}


@measures(["command_warning_lamp"], lamp_on_s="Time for which the warning lamp was lit")
def _lamp(record: Record, _: Manoeuvre) -> Figures:
    lit = (part["command_warning_lamp"] > 0.5 for part in record.chunks(["command_warning_lamp"]))
    return {"lamp_on_s": sum(map(np.count_nonzero, lit)) * TICK_S}
