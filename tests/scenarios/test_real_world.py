"""Each scenario of the suite fails an ECU that lacks the function, and is invalid without its challenge."""

import pytest
from closed_loop import simulate

import hil
from hil.ecu import coded
from hil.scenarios.source import load_source


class DragControl:
    """It withdraws the drag for good, once a wheel slows much faster than the car."""

    PARAMETERS = coded("wheel_radius_m")

    def __init__(self):
        self.expected_mps, self.slips = 0, False

    def step(self, inputs, outputs, parameters):
        slowest_mps = inputs.wheel_speed_radps.min() * parameters.wheel_radius_m
        self.expected_mps = max(slowest_mps, self.expected_mps + (inputs.ax_mps2 - 0.3) * inputs.dt_s)
        self.slips |= inputs.torque_request_nm < 0 and slowest_mps < 0.96 * self.expected_mps
        if self.slips:
            outputs.drag_control_active, outputs.drive_torque_limit_nm = 1, 0


def test_every_run_fails_without_a_controller(tmp_path):
    result = hil.suite("real-world", controller="none", log=False, out=tmp_path, jobs=1)
    assert {run.summary.verdict for run in result.summary.descendants()} == {"fail"}


@pytest.mark.parametrize("vehicle", ["compact", "saloon", "ev", "van-laden"])
@pytest.mark.parametrize("scenario", ["drag-in-a-bend", "regeneration-step"])
def test_drag_control_is_needed_and_is_enough_on_any_car(scenario, vehicle):
    without, run = (
        simulate(scenario, {"vehicle": vehicle}, monitored=True, controller=each)
        for each in ("none", DragControl)
    )
    assert (without.verdict, run.verdict) == ("fail", "pass"), run.reasons


@pytest.mark.parametrize(
    ("scenario", "changes", "metric"),
    [
        ("stops-in-gear", {"vehicle.gear": 0}, "engine_inertia_ratio"),
        ("drag-in-a-bend", {"road": "snow"}, "drag_demand_ratio"),
        ("drag-in-a-bend", {"driver.course.radius_m": 5000}, "steering_demand_ratio"),
        ("drag-in-a-bend", {"driver.hold_speed_until_s": 11.3}, "excess_drag_s"),
        ("regeneration-step", {"driver.hold_speed_until_s": 6.3}, "excess_drag_s"),
        ("regeneration-step", {"patches.0.to_x_m": 50}, "excess_drag_s"),
        ("regeneration-step", {"vehicle.gear": 0}, "drag_demand_ratio"),
        ("regeneration-step", {"road": "ice"}, "grip_ripple_percent"),
        ("bumps", {"bumps": []}, "load_ripple_percent"),
        ("patchy-snow", {"grip_variation": 0}, "grip_ripple_percent"),
        ("cold-fluid", {"vehicle.fluid_temperature_degc": 10}, "fluid_flow_ratio"),
        ("all-parts", {"road_class": "none"}, "load_ripple_percent"),
    ],
)
def test_a_run_without_its_challenge_is_invalid(scenario, changes, metric):
    run = simulate(scenario, changes, controller=DragControl)
    assert run.verdict == "invalid"
    assert metric in run.reasons[0]


def test_regeneration_that_is_withdrawn_before_the_ice_fails():
    def hasty(inputs, outputs):
        if inputs.time_s > 0.9:
            outputs.drag_control_active, outputs.drive_torque_limit_nm = 1, 0

    run = simulate("regeneration-step", controller=hasty)
    assert run.verdict == "fail"
    assert "Keeps slowing on the dry road" in run.reasons[0]


@pytest.mark.parametrize("scenario", ["bumps", "cold-fluid"])
def test_no_use_of_the_grip_is_asked_where_locked_wheels_stop_as_short(scenario):
    run = simulate(scenario, {"road": "gravel", "criteria.1.min": 1}, controller="reference")
    assert run.verdict == "pass", run.reasons


def test_the_usual_gear_follows_a_changed_speed():
    source = load_source("stops-in-gear")
    assert source.scenario.geared_vehicle.gear == 3
    assert source.changed({"speed_kph": 100}).scenario.geared_vehicle.gear == 6


def test_a_slow_stop_is_measured_though_the_body_rocks_back():
    run = simulate(changes={"speed_kph": 25, "vehicle.suspension": True}, controller="reference")
    assert run.record["vx_mps"].min() < -0.05
    assert run.verdict == "pass", run.reasons


@pytest.mark.parametrize("brake_mode", ["pressure", "valve"])
def test_no_brake_fault_lets_an_ecu_pass_that_does_nothing(brake_mode, tmp_path):
    def idle(inputs, outputs):
        pass

    result = hil.suite(
        "brake-faults", controller=idle, set={"brake_mode": brake_mode}, log=False, out=tmp_path, jobs=1
    )
    assert {run.summary.verdict for run in result.summary.descendants()} == {"fail"}
