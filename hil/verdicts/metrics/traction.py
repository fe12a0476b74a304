"""Metrics of a launch."""

import numpy as np
from numpy.typing import NDArray

from hil.plant.driveline_gear import FUEL_CUT_SHARE, at_the_wheels
from hil.plant.vehicle import Vehicle
from hil.quantities import each_wheel
from hil.recording.record import Column, Record
from hil.units import KPH
from hil.verdicts.metrics.registry import (
    Figures,
    Manoeuvre,
    NotMeasurable,
    first,
    longest_s,
    measures,
    rows,
    wheels,
)

SETTLE_S = 1.0
SPIN_MPS, SPIN_SLIP = 3.0, 0.4
DRIVEN = {"front": slice(0, 2), "rear": slice(2, 4), "all": slice(0, 4)}


def open_differential_n(record: Record, car: Vehicle) -> Column:
    """The most drive force without the brakes: twice that of the weaker tire on each driven axle."""
    peaks_n = wheels(record, "peak_fx_{}_n")[DRIVEN[car.drive]]
    return 2 * np.minimum(peaks_n[::2], peaks_n[1::2]).sum(axis=0)


def available_nm(car: Vehicle, speed_mps: Column) -> Column:
    """The drive torque that the car is sure to have, by its gear, its power and its greatest speed."""
    engine, radps = at_the_wheels(car), np.maximum(speed_mps, 1) / car.wheel_radius_m
    is_fuelled = radps < (1 - 2 * FUEL_CUT_SHARE) * engine.top_radps  # the tires slip a little, too
    return np.minimum(engine.most_nm, car.max_power_kw * 1000 / radps) * is_fuelled


def settled_row(record: Record, manoeuvre: Manoeuvre) -> int:
    return first(record["torque_request_nm"] > manoeuvre.vehicle.max_drive_torque_nm / 2) + rows(SETTLE_S)


def spinning(record: Record, manoeuvre: Manoeuvre) -> NDArray[np.bool_]:
    vx_mps = record["vx_mps"]
    ahead_mps = wheels(record, "wheel_speed_{}_radps") * manoeuvre.vehicle.wheel_radius_m - vx_mps
    return ahead_mps > np.maximum(SPIN_MPS, SPIN_SLIP * vx_mps)


@measures(
    [
        "torque_request_nm",
        "vx_mps",
        *each_wheel("wheel_speed_{}_radps"),
        *each_wheel("fx_{}_n"),
        *each_wheel("peak_fx_{}_n"),
    ],
    traction_ratio="Drive force from 1 s on ÷ the most that open differentials pass unbraked",
    longest_spin_s="Longest time that a wheel outran the car by 3 m/s and by 40%",
    final_speed_kph="Forward speed at the end",
)
def _launch(record: Record, manoeuvre: Manoeuvre) -> Figures:
    car, vx_mps = manoeuvre.vehicle, record["vx_mps"]
    settled = slice(settled_row(record, manoeuvre), None)
    if settled.start >= record.rows:
        raise NotMeasurable
    driven = DRIVEN[car.drive]
    unbraked_n = open_differential_n(record, car)[settled]
    return {
        "traction_ratio": wheels(record, "fx_{}_n")[driven, settled].sum() / unbraked_n.sum(),
        "longest_spin_s": max(map(longest_s, spinning(record, manoeuvre))),
        "final_speed_kph": vx_mps[-1] / KPH,
    }
