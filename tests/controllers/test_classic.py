"""The classic ABS: a second design, against which the catalogue and the monitors must be fair."""

import numpy as np
import pytest
from closed_loop import simulate

from hil.errors import InputError
from hil.quantities import each_wheel


def classic(scenario="abs-stop", **changes):
    return simulate(scenario, {"brake_mode": "valve", **changes}, controller="classic")


@pytest.mark.parametrize("speed_kph", [-50, 80])
@pytest.mark.parametrize("road", ["dry", "wet", "snow", "ice"])
def test_it_stops_straight_and_without_a_lock_in_either_direction(road, speed_kph):
    run = classic(road=road, speed_kph=speed_kph)
    assert run.verdict == "pass", run.reasons
    assert not run.record["command_warning_lamp"].any()


def test_its_valves_are_on_or_off_and_the_rear_wheels_share_theirs():
    record = classic("split-friction").record
    for channel in [*each_wheel("command_inlet_valve_{}"), *each_wheel("command_outlet_valve_{}")]:
        assert set(np.unique(record[channel])) <= {0, 1}
    assert record["command_outlet_valve_rl"].any()
    assert np.allclose(record["brake_pressure_rl_bar"], record["brake_pressure_rr_bar"], atol=1)


def test_the_yaw_moment_delay_spares_the_driver_steering():
    delayed, prompt = (
        classic("split-friction", road="dry", controller=each) for each in ({}, {"yaw_pause_s": 0.01})
    )
    assert delayed.metrics["early_steering_deg"] < 0.8 * prompt.metrics["early_steering_deg"]


@pytest.mark.parametrize(
    ("kind", "target"),
    [
        ("dropped", "wheel_speed_fl"),
        ("dropped", "brake_switch"),
        ("wrong_checksum", "ax"),
        ("silent", "wheel_speed_rr"),
        ("reversed", "wheel_speed_fr"),
        ("stuck", "wheel_speed_rl"),
    ],
)
def test_a_fault_lights_the_lamp_and_leaves_the_brakes_to_the_driver(kind, target):
    record = classic(faults=[{"kind": kind, "target": target, "at_s": 1}]).record
    lit = record["command_warning_lamp"] > 0
    assert 1 < record["time_s"][lit][0] < 1.8
    assert record["brake_pressure_fl_bar"][lit].max() > 150


def test_it_says_what_it_needs_on_another_map():
    with pytest.raises(InputError, match=r"classic works only with valves.*brake_mode=valve"):
        simulate(controller="classic")
