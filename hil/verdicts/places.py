"""For each metric: the channels that show it, and where in a run it was measured.

Only a criterion that is missed asks for its places, so a run that passes spends no time here.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hil.channels import OF_THE_LOG
from hil.quantities import CHANNELS, TICK_S, WHEELS
from hil.recording.record import Column, Record
from hil.recording.summary import Criterion
from hil.settings import spelt_as
from hil.units import GRAVITY_MPS2, KPH
from hil.verdicts.findings import Place, for_wheels, places_of
from hil.verdicts.metrics import braking, handling, restraint, sine_with_dwell, traction
from hil.verdicts.metrics.braking import LOAD, PEAK, PRESSURE, SLIP, pedal_row
from hil.verdicts.metrics.registry import ERRORS, Manoeuvre, channels_for, first, wheels


class Miss(NamedTuple):
    """A criterion whose metric was measured, and is beyond a limit."""

    record: Record
    manoeuvre: Manoeuvre
    metrics: Mapping[str, float | None]
    criterion: Criterion

    @property
    def value(self) -> float:
        return self.criterion.value or 0

    @property
    def is_above(self) -> bool:
        return self.criterion.max is not None and self.value > self.criterion.max

    @property
    def limit(self) -> float:
        return (self.criterion.max if self.is_above else self.criterion.min) or 0


Locate = Callable[[Miss], Sequence[Place]]
Masks = NDArray[np.bool_] | Sequence[NDArray[np.bool_]]  # one for the car, or one for each wheel


def _whole(miss: Miss) -> list[Place]:
    return [Place(0, miss.record.rows * TICK_S)]


def _where_true(masks: Masks, longer_than_s: float = 0) -> list[Place]:
    """A fifth mask, after those of the wheels, is of the car."""
    each = np.atleast_2d(masks)
    names = [*WHEELS, ""] if len(each) > 1 else [""]
    return [p for mask, name in zip(each, names, strict=False) for p in places_of(mask, name, longer_than_s)]


def _longest(masks: Callable[[Record, Manoeuvre], Masks]) -> Locate:
    """For the length of the longest stretch: those that are too long."""
    return lambda miss: _where_true(masks(miss.record, miss.manoeuvre), miss.limit * miss.is_above)


def _in_all(masks: Callable[[Record, Manoeuvre], Masks]) -> Locate:
    """For a sum over stretches: each of them."""
    return lambda miss: _where_true(masks(miss.record, miss.manoeuvre))


def _extreme(values: Callable[[Record, Manoeuvre], Column], is_largest: bool = True) -> Locate:
    """For the largest or least of some values: where they are beyond the limit, or else nearest to it."""

    def locate(miss: Miss) -> list[Place]:
        found = values(miss.record, miss.manoeuvre)
        if miss.is_above == is_largest:
            return _where_true(found > miss.limit if is_largest else found < miss.limit)
        time_s = int(np.nanargmin(np.abs(found - miss.value))) % miss.record.rows * TICK_S
        return [Place(time_s, time_s)]

    return locate


def _peak(channel: str, factor: float = 1) -> Locate:
    return _extreme(lambda record, _: np.abs(record[channel]) * factor)


def _from(row: Callable[[Record], float], for_s: float | None = None, unit_s: float = 1) -> Locate:
    """From that row on, for so long, or for as long as the metric itself says."""

    def locate(miss: Miss) -> list[Place]:
        start_s = row(miss.record) * TICK_S
        end_s = start_s + (miss.value * unit_s if for_s is None else for_s)
        return [Place(*sorted(np.clip([start_s, end_s], 0, miss.record.rows * TICK_S).tolist()))]

    return locate


def _rows(window: Callable[[Record], slice]) -> Locate:
    def locate(miss: Miss) -> list[Place]:
        start, stop, _ = window(miss.record).indices(miss.record.rows)
        return [Place(start * TICK_S, stop * TICK_S)]

    return locate


def _stop(record: Record) -> slice:
    pedal, speed_mps = pedal_row(record), record["speed_mps"]
    return slice(pedal, first(np.append(speed_mps < braking.STANDSTILL_MPS, True), pedal))


def _developed(record: Record) -> slice:
    begin, end = braking.developed_rows(record["speed_mps"], pedal_row(record))
    return slice(int(begin), math.ceil(end))


def _steer_instant(miss: Miss) -> list[Place]:
    time_s = sine_with_dwell.instants_s(miss.metrics)[miss.criterion.metric]
    return [Place(time_s, time_s)]


def _end(miss: Miss) -> list[Place]:
    time_s = (miss.record.rows - 1) * TICK_S
    return [Place(time_s, time_s)]


def _launch(miss: Miss) -> list[Place]:
    return [Place(traction.settled_row(miss.record, miss.manoeuvre) * TICK_S, miss.record.rows * TICK_S)]


def _at_cones(miss: Miss) -> list[Place]:
    passes = handling.cone_passes(miss.record, miss.manoeuvre)
    wanted_m = miss.limit if miss.criterion.metric == "cone_clearance_m" else 0
    return [Place(row * TICK_S, row * TICK_S) for gap_m, row in passes if gap_m < wanted_m]


def _slide(slip: float) -> Locate:
    return _longest(lambda record, manoeuvre: braking.sliding(record, manoeuvre, slip))


def _rate_window(record: Record) -> slice:
    return braking.rate_window(record)[0]


def _onto_low(record: Record) -> int:
    return braking.crossing_row(record, *braking.ONTO_LOW)


def _onto_high(record: Record) -> int:
    return braking.crossing_row(record, *braking.ONTO_HIGH)


_DEGREES = math.degrees(1)
_SPEED, _STEERING, _YAW, _SIDESLIP = "vx_mps", "steering_wheel_rad", "yaw_rate_radps", "sideslip_rad"
_BRAKING = ["ax_mps2", "peak_braking_mps2"]
_DRIVE = ["torque_request_nm", "drive_torque_nm"]
_WHEEL = ["wheel_speed_{}_radps", SLIP]

# The metrics that are the extreme of a curve which no channel holds.
CURVES: dict[str, Callable[[Record, Manoeuvre], Column]] = {
    "boundary_margin_m": braking.boundary_margin_m,
    "load_transfer_ratio": lambda record, _: handling.load_transfer(wheels(record, LOAD)),
    "two_wheel_lift_m": lambda record, _: handling.side_lift_m(wheels(record, "lift_{}_m")),
    "speed_error_kph": lambda record, manoeuvre: np.abs(record[_SPEED] / KPH - manoeuvre.speed_kph),
}

# The metrics; the channels that show them, where {} is a wheel; and their place.
_TABLE: list[tuple[str, list[str], Locate]] = [
    ("stopping_distance_m stopping_time_s type_0_distance_ratio slow_stop_ratio", _BRAKING, _rows(_stop)),
    ("pedal_demand_ratio", ["master_pressure_bar"], _rows(_stop)),
    ("braking_efficiency mfdd_mps2 stop_slope_percent", _BRAKING, _rows(_developed)),
    ("braking_rate split_rate_ratio", _BRAKING, _rows(_rate_window)),
    ("entry_speed_kph entry_speed_error_percent", [_SPEED], _from(pedal_row, 0)),
    ("longest_lock_s", [*_WHEEL, PRESSURE], _slide(braking.LOCKED_SLIP)),
    ("longest_skid_s", _WHEEL, _slide(braking.SKIDDING_SLIP)),
    ("longest_underbraking_s", [*_BRAKING, PRESSURE], _longest(braking.underbraked)),
    ("split_friction_ratio", [PEAK], _from(pedal_row, 0)),
    ("low_side_pressure_ratio", [PRESSURE], _from(pedal_row, 1)),
    ("boundary_margin_m", ["y_m"], _extreme(CURVES["boundary_margin_m"], is_largest=False)),
    ("early_steering_deg", [_STEERING], _from(pedal_row, 2)),
    ("release_time_ms", ["brake_pressure_fl_bar"], _from(_onto_low, unit_s=0.001)),
    ("crossing_speed_kph", [_SPEED], _from(_onto_low, 0)),
    ("recovery_time_s", _BRAKING, _from(_onto_high)),
    ("edge_speed_kph", [_SPEED], _from(_onto_high, 0)),
    ("yaw_rate_excess_degps yaw_rate_ratio", [_YAW, _SIDESLIP], _from(pedal_row, 1)),
    (
        "lateral_acceleration_ratio first_second_deceleration_mps2",
        ["ax_mps2", "ay_mps2"],
        _from(pedal_row, 1),
    ),
    ("max_lateral_offset_m", ["y_m"], _peak("y_m")),
    ("max_heading_deg", ["heading_rad"], _peak("heading_rad", _DEGREES)),
    ("heading_change_deg", ["heading_rad", _SIDESLIP], _peak("heading_rad", _DEGREES)),
    ("max_sideslip_deg", [_SIDESLIP], _extreme(lambda *run: np.degrees(handling.sliding_rad(*run)))),
    ("max_steering_deg", [_STEERING], _peak(_STEERING, _DEGREES)),
    ("max_lateral_mps2", ["ay_mps2"], _peak("ay_mps2")),
    ("load_transfer_ratio", [LOAD], _extreme(CURVES["load_transfer_ratio"])),
    ("least_wheel_load_n", [LOAD], _extreme(lambda record, _: wheels(record, LOAD), is_largest=False)),
    ("two_wheel_lift_m", ["lift_{}_m"], _extreme(CURVES["two_wheel_lift_m"])),
    ("cones_hit cone_clearance_m", ["y_m", _STEERING], _at_cones),
    ("yaw_response_s yaw_peak_time_s", [_STEERING, _YAW], _from(handling.half_step_row)),
    ("lateral_response_s", [_STEERING, "ay_mps2"], _from(handling.half_step_row)),
    ("yaw_overshoot_percent", [_YAW], _from(lambda record: int(np.abs(record[_YAW]).argmax()), 0)),
    ("yaw_gain_per_s steady_lateral_mps2", handling.STEER, _rows(lambda _: handling.STEADY)),
    ("yaw_gain_0_2hz_per_s yaw_gain_1hz_per_s yaw_lag_1hz_deg", [_STEERING, _YAW], _whole),
    ("yaw_resonance_hz yaw_resonance_ratio", [_STEERING, _YAW], _whole),
    (
        "understeer_deg_per_g sideslip_deg_per_g",
        [*handling.STEER, _SIDESLIP],
        _rows(lambda record: handling.rising(np.abs(record["ay_mps2"]), *handling.LINEAR_RANGE_MPS2)),
    ),
    (
        "steering_for_0_3g_deg",
        handling.STEER,
        _rows(
            lambda record: handling.rising(np.abs(record["ay_mps2"]) / GRAVITY_MPS2, *handling.RAMP_RANGE_G)
        ),
    ),
    ("yaw_ratio_1s_percent yaw_ratio_1_75s_percent", [_YAW, _SIDESLIP], _steer_instant),
    ("lateral_displacement_m", ["y_m", "ay_mps2"], _steer_instant),
    ("beginning_of_steer_s completion_of_steer_s steer_entry_speed_kph", [_STEERING], _steer_instant),
    ("peak_yaw_rate_degps zeroed_at_commanded_start", [_STEERING, _YAW], _whole),
    ("wrong_side_braking_percent", [PRESSURE, _SIDESLIP], _in_all(sine_with_dwell.feeds_a_slide)),
    ("traction_ratio", [*_DRIVE, "fx_{}_n"], _launch),
    ("longest_spin_s", [*_WHEEL, *_DRIVE], _longest(traction.spinning)),
    ("final_speed_kph", [_SPEED], _end),
    ("intervention_s", [PRESSURE, "master_pressure_bar", *_DRIVE], _in_all(restraint.interventions)),
    ("speed_error_kph", [_SPEED], _extreme(CURVES["speed_error_kph"])),
    ("start_speed_kph", [_SPEED], _from(lambda _: 0, 0)),
    ("lamp_on_s", ["command_warning_lamp"], _in_all(lambda record, _: record["command_warning_lamp"] > 0.5)),
    ("steering_demand_mps2 steering_demand_ratio", [_STEERING], _whole),
    ("throttle_demand_ratio drag_demand_ratio excess_drag_s hill_demand_ratio", _DRIVE, _whole),
    ("side_friction_ratio grip_ripple_percent", [PEAK], _whole),
    ("load_ripple_percent", [LOAD], _whole),
]
_PLACES = {metric: (channels, locate) for metrics, channels, locate in _TABLE for metric in metrics.split()}


def shown_by(metric: str) -> list[str]:
    """With {} for a wheel. A metric of the car's settings has no channels, and no place."""
    return _PLACES[metric][0] if metric in _PLACES else channels_for([metric]) if "." in metric else []


def channels_showing(metrics: Sequence[str]) -> Iterator[str]:
    return (channel for metric in metrics for channel in for_wheels(shown_by(metric)))


def places(miss: Miss) -> Sequence[Place]:
    if (metric := miss.criterion.metric) in _PLACES:
        return _PLACES[metric][1](miss) or _whole(miss)
    reduction, _, typed = metric.partition(".")
    if not typed:
        return []
    name = spelt_as(typed, miss.record) or typed
    locate = {
        "max": _extreme(lambda record, _: record[name]),
        "min": _extreme(lambda record, _: record[name], is_largest=False),
        "peak": _peak(name),
        "final": _end,
        **dict.fromkeys(ERRORS, _whole),
        "peak_error": _extreme(lambda record, _: np.abs(record[name] - record[OF_THE_LOG + name])),
    }[reduction]
    wheel = CHANNELS[name].wheel if name in CHANNELS else ""
    return [place._replace(wheels=(wheel,) if wheel else ()) for place in locate(miss)]
