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


def fault(kind, target, at_s, **more):
    return {"kind": kind, "target": target, "at_s": at_s, **more}


HARD_DRIVES = {
    "deep snow at top speed": {
        "speed_kph": 244,
        "road": "deep_snow",
        "driver.master_pressure_bar": [[0.3, 0], [0.5, 110]],
    },
    "both pedals uphill": {
        "speed_kph": 41,
        "road": "snow",
        "slope_percent": 12,
        "driver.master_pressure_bar": [[2.6, 0], [2.8, 88]],
        "driver.drive_torque_nm": [[0.5, 0], [0.7, 650], [2.6, 650], [2.8, 2490]],
    },
    "a second press while wheels that the driver locked spin up": {
        "speed_kph": 160,
        "road": "snow",
        "driver.master_pressure_bar": [[0.5, 0], [0.7, 170], [2.8, 170], [3.2, 0], [4.2, 160]],
        "faults": [fault("wrong_checksum", "ax", 0.6, for_s=1.5)],
    },
    "a dead axle when driving off": {
        "speed_kph": 0,
        "driver.drive_torque_nm": [[1, 0], [1.2, 950]],
        "faults": [fault("silent", f"wheel_speed_{wheel}", 0.5) for wheel in ("rl", "rr")],
    },
    "a spinning wheel that reads backwards": {
        "speed_kph": 28,
        "road": "ice",
        "patches": [{"road": "snow", "from_x_m": 0, "to_y_m": 0}],
        "driver.drive_torque_nm": [[0.5, 0], [0.7, 1400]],
        "faults": [fault("reversed", "wheel_speed_fl", 1.5)],
    },
}


@pytest.mark.parametrize("name", HARD_DRIVES)
def test_a_misleading_drive_trips_no_monitor(name):
    changes = {"brake_mode": "valve", **HARD_DRIVES[name]}
    assert not simulate("drive", changes, monitored=True, controller="classic").findings


@pytest.mark.parametrize("road", ["dry", "snow", "ice"])
@pytest.mark.parametrize("car", ["compact", "saloon", "ev"])
def test_with_every_part_on_no_wheel_stays_locked_and_the_lamp_is_dark(car, road):
    run = classic("all-parts", runs=[], vehicle=car, road=road, speed_kph=50)
    assert run.metrics["longest_lock_s"] < 0.2
    assert run.metrics["braking_efficiency"] > 0.7
    assert not run.record["command_warning_lamp"].any()
