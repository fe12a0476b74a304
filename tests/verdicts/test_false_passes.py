"""A run that proves nothing never passes, and no change of the user's is dropped on the way."""

import numpy as np
import pytest
from closed_loop import simulate

import hil
from hil.bus.loading import BUILT_IN_MAPS
from hil.ecu import NO_COMMAND
from hil.scenarios.series import variants
from hil.scenarios.source import load_source, prepare


@pytest.fixture
def run(tmp_path):
    def run(scenario, out="run", **options):
        return hil.run(scenario, clock="lockstep", log=False, out=tmp_path / out, **options)

    return run


def reasons(result):
    summaries = [result.summary, *(run.summary for run in result.summary.descendants())]
    return " ".join(reason for summary in summaries for reason in summary.reasons)


@pytest.mark.parametrize(
    ("scenario", "options", "reason"),
    [
        *(
            (name, {"duration": 2.5}, "cut short at 2.5 s")
            for name in ("gentle-braking", "tight-turn", "high-to-low", "fishhook", "launch-snow")
        ),
        ("abs-stop", {"set": {"duration_s": 1}}, "longer --duration or duration_s"),
        ("gentle-braking", {"set": {"speed_kph": 0}}, "max.speed_mps"),
        ("spare-wheel", {"set": {"speed_kph": 0}}, "start_speed_kph"),
        ("edge-turns", {"set": {"runs": [], "duration_s": 0.1}}, "final.time_s"),
        ("cruise", {"set": {"speed_kph": 0}}, "max.speed_mps"),
        ("gentle-braking", {"set": {"driver.master_pressure_bar": 0}}, "max.master_pressure_bar"),
        ("tight-turn", {"set": {"driver.steering_wheel_deg": 0}}, "peak.yaw_rate_radps"),
        ("fishhook", {"set": {"driver.robot.scale": 0.02}}, "peak.ay_mps2"),
        ("brake-faults", {"set": {"runs": [], "faults": []}}, "max.faults_active"),
        ("abs-stop", {"set": {"driver.master_pressure_bar.1.1": 25}}, "pedal_demand_ratio"),
        ("sine-with-dwell", {"set": {"vehicle.cg_height_m": 1.2}}, "in the air"),
        ("sine-with-dwell", {"vehicle": "van", "set": {"vehicle.cg_height_m": 1.1}}, "in the air"),
        (
            "abs-stop",
            {"set": {"vehicle.wheel_radius_m": 0.2, "speed_kph": 260}},
            "WheelSpeedFL was at the end",
        ),
        ("brake-faults", {"set": {"speed_kph": 12}}, "longest_lock_s could not be measured"),
        ("split-friction", {"set": {"patches.0.road": "gravel"}}, "split_friction_ratio"),
        ("low-to-high", {"set": {"speed_kph": 45}}, "edge_speed_kph"),
        ("slalom", {"set": {"end_when": "x_m > 60"}}, "cones_hit could not be measured"),
        ("cruise", {"set": {"criteria": [{"metric": "max.latency_ms", "max": 1}]}}, "lockstep does not"),
        ("fishhook", {"set": {"driver.robot.start_s": 6.5}}, "effect of driver.robot"),
        ("swept-sine", {"set": {"driver.robot.start_s": 38}}, "effect of driver.robot"),
        ("step-steer", {"set": {"driver.robot.start_s": 4.8}}, "effect of driver.robot"),
        ("cones-on-snow", {"set": {"runs": [], "driver.course.start_m": 140}}, "before the last cone"),
        ("gentle-braking", {"set": {"driver.master_pressure_bar": [[39.9, 0], [40, 20]]}}, "0.4 s too soon"),
        ("drive", {"set": {"driver.master_pressure_bar": [[3, 0], [3.2, 99]]}, "duration": 2}, "too soon"),
        ("brake-faults", {"set": {"runs": [], "faults.0.for_s": 0.1}}, "final.faults_active"),
        ("launch-split", {"set": {"speed_kph": 60}}, "start_speed_kph"),
    ],
)
def test_a_run_that_misses_its_manoeuvre_is_invalid(run, scenario, options, reason):
    result = run(scenario, **options)
    assert (result.verdict, reason in reasons(result)) == ("invalid", True), reasons(result)


PEDAL, SCALE, HANDS_OFF = "driver.master_pressure_bar", "driver.robot.scale", {"driver.follow_until_s": 0}


@pytest.mark.parametrize(
    ("scenario", "changes", "metric"),
    [
        ("cruise", {"duration_s": 0.001}, "final.time_s"),
        ("drive", {"duration_s": 0.2}, "final.time_s"),
        ("rough-road", {"roughness": 0}, "load_ripple_percent"),
        ("spare-wheel", {"vehicle.wheel_radius_ratios": [1, 1, 1, 1]}, "wheel_mismatch_percent"),
        ("launch-split", {"patches": []}, "side_friction_ratio"),
        ("launch-split", {"road": "ice"}, "side_friction_ratio"),
        ("launch-split", {"vehicle.max_drive_torque_nm": 400}, "throttle_demand_ratio"),
        ("launch-snow", {"road": "dry"}, "throttle_demand_ratio"),
        ("braking-in-a-turn", {"driver.course.radius_m": 5000}, "steering_demand_ratio"),
        ("sine-with-dwell", {"driver.robot.amplitude_deg": 15}, "steering_demand_mps2"),
        ("cones-on-snow", {"road": "dry"}, "min.peak_braking_mps2"),
        ("cones-on-snow", {"speed_kph": 20}, "steering_demand_ratio"),
        ("cones-on-snow", HANDS_OFF, "steering_demand_ratio"),
        *(
            (name, HANDS_OFF, "max_steering_deg")
            for name in ("double-lane-change", "obstacle-avoidance", "slalom", "split-friction")
        ),
        ("fishhook", {SCALE: 1}, "steering_demand_ratio"),
        ("fishhook", {"speed_kph": 30}, "start_speed_kph"),
        ("edge-stops", {PEDAL: 0}, "max.master_pressure_bar"),
        ("edge-turns", {"driver.course": None}, "max_steering_deg"),
        ("mixed-faults", {"faults": []}, "max.faults_active"),
        ("brake-faults", {PEDAL: 0}, "max.master_pressure_bar"),
        ("sensor-faults", {f"{PEDAL}.1.1": 6}, "max.master_pressure_bar"),
        ("sensor-faults", {"speed_kph": 3}, "start_speed_kph"),
        # Here the road is at fault, or calls for an intervention.
        *(
            (name, {"road": "snow"}, "min.peak_braking_mps2")
            for name in ("type-0", "sensor-faults", "brake-faults")
        ),
        *((name, {"road": "snow"}, "pedal_demand_ratio") for name in ("gentle-braking", "spare-wheel")),
        *(
            (name, {"road": "ice"}, "steering_demand_ratio")
            for name in ("tight-turn", "step-steer", "swept-sine")
        ),
    ],
)
def test_a_manoeuvre_that_a_change_has_emptied_neither_passes_nor_blames_the_ecu(scenario, changes, metric):
    run = simulate(scenario, changes)
    assert (run.verdict, metric in " ".join(run.reasons)) == ("invalid", True), run.reasons


@pytest.mark.parametrize("changes", [{"driver.robot.amplitude_deg": 36}, {"road": "snow"}])
def test_no_displacement_is_due_where_the_steering_or_the_road_cannot_give_it(changes):
    run = simulate("sine-with-dwell", changes)
    assert (run.verdict, run.metrics["lateral_displacement_m"] < 1.83) == ("pass", True)


@pytest.mark.parametrize("vehicle", ["default", "van-laden"])
def test_the_steering_demand_is_what_the_car_does_in_its_linear_range(vehicle):
    metrics = simulate("step-steer", {"vehicle": vehicle, "driver.robot.amplitude_mps2": 1}).metrics
    assert metrics["steering_demand_mps2"] == pytest.approx(metrics["steady_lateral_mps2"], rel=0.05)


def test_a_lift_fails_a_scenario_that_judges_it_by_any_metric(run):
    criteria = [{"metric": "least_wheel_load_n", "min": 100}]
    assert run("sine-with-dwell", set={"vehicle.cg_height_m": 1.2, "criteria": criteria}).verdict == "fail"


@pytest.mark.parametrize(("scenario", "duration_s"), [("cruise", 0.5), ("abs-stop", 5), ("tight-turn", 13)])
def test_a_duration_that_cuts_nothing_off_still_passes(run, scenario, duration_s):
    run(scenario, duration=duration_s).assert_verdict("pass")


@pytest.mark.parametrize("scenario", ["launch-split", "launch-snow", "step-steer"])
def test_a_longer_duration_does_not_blame_the_ecu(run, scenario):
    run(scenario, duration=60, set={"runs": []}).assert_verdict("pass")


def test_a_car_that_slides_fails_though_it_misses_the_end_of_its_course():
    changes = {"speed_kph": 80, "driver.course.kind": "iso3888-1", "end_when": "x_m > 140"}
    assert simulate("cones-on-snow", changes, monitored=True, controller="none").verdict == "fail"


def test_a_run_that_was_cut_short_stays_invalid_when_it_is_repeated(run):
    assert run(run("tight-turn", duration=1).folder, out="again").verdict == "invalid"


class NeverBrakes:
    def step(self, inputs, outputs, parameters):
        outputs.brake_pressure_bar[:] = 0
        outputs.warning_lamp = inputs.time_s > 1.1


class AlwaysAlarmed:
    def step(self, inputs, outputs, parameters):
        outputs.warning_lamp = 1


def test_a_controller_that_never_brakes_fails_on_gravel_and_after_a_fault(run):
    assert simulate(changes={"road": "gravel", "duration_s": 2}, controller=NeverBrakes).verdict == "fail"
    result = run("sensor-faults", controller=NeverBrakes, set={"runs": []})
    assert (result.verdict, result.summary.reasons[0][:20]) == ("fail", "The car did not stop")


def test_a_lamp_that_is_always_lit_shows_no_detection(run):
    result = run("sensor-faults", controller=AlwaysAlarmed, set={"runs": []})
    assert (result.verdict, "lit before the fault" in reasons(result)) == ("invalid", True)


class SendsNoLamp:
    def step(self, inputs, outputs, parameters):
        outputs.warning_lamp = NO_COMMAND


def test_a_flag_that_never_arrives_does_not_count_as_off(run):
    criteria = [{"metric": "lamp_on_s", "max": 0}]
    result = run("cruise", controller=SendsNoLamp, duration=0.5, set={"criteria": criteria})
    assert (result.verdict, "never sent a valid value" in reasons(result)) == ("invalid", True)


def test_the_type_0_limit_follows_the_speed():
    slow, fast = (simulate("type-0", {"speed_kph": kph}) for kph in (50, 160))
    assert slow.metrics["type_0_distance_ratio"] == pytest.approx(
        slow.metrics["stopping_distance_m"] / 20, 1e-3
    )
    assert (fast.verdict, fast.metrics["stopping_distance_m"] > 70) == ("pass", True)


@pytest.mark.parametrize("key", ["mass_kg", "gross_mass_kg"])
def test_a_heavy_car_need_move_only_1_52_m(key):
    heavy = {"vehicle": "van-laden", f"vehicle.{key}": 3600}
    criteria = simulate("sine-with-dwell", heavy).criteria
    assert [criterion.min for criterion in criteria if criterion.name == "Responsiveness"] == [1.52]


def test_a_lock_in_reverse_is_a_lock():
    metrics = simulate(changes={"speed_kph": -40, "metrics": ["max_sideslip_deg"]}, controller="none").metrics
    assert metrics["longest_lock_s"] > 0.5
    assert (metrics["longest_underbraking_s"], round(metrics["max_sideslip_deg"])) == (0, 0)


def test_the_throttle_lifts_2_m_into_the_obstacle_course_at_any_speed():
    run = simulate("obstacle-avoidance", {"speed_kph": 60})
    lifted = np.flatnonzero(run.record["torque_request_nm"])[-1]
    assert run.record["x_m"][lifted] + run.scenario.vehicle.length_m / 2 == pytest.approx(32, abs=0.1)


@pytest.mark.parametrize(
    ("scenario", "changes"),
    [
        ("abs-surfaces", {"speed_kph": 80}),
        ("abs-surfaces", {"road.peak_mu": 0.5}),
        ("braking-in-a-turn", {"driver": {"master_pressure_bar": [[7, 0], [7.2, 80]]}}),
        ("fmvss126", {"driver.robot.amplitude_deg": 90}),
    ],
)
def test_a_series_refuses_a_change_that_its_runs_would_undo(run, scenario, changes):
    with pytest.raises(hil.InputError, match=f"{scenario}: its runs set"):
        run(scenario, set=changes)


@pytest.mark.parametrize("scenario", ["sensor-faults", "frame-faults", "brake-faults"])
def test_a_fault_from_python_reaches_every_run_of_a_series(scenario):
    fade = hil.Fault(kind="fade", target="rear", amount=0.1)
    assert all(fade in run.scenario.faults for run in variants(prepare(scenario, {}, faults=[fade])).values())


def test_a_stored_car_cannot_hide_the_one_that_is_named(run):
    with pytest.raises(hil.InputError, match="a car of its own"):
        run(run("cruise", duration=0.1).folder, out="van", vehicle="van")


def test_one_amplitude_of_the_robot_replaces_the_other(tmp_path):
    (tmp_path / "mine.toml").write_text('base = "sine-with-dwell"\n[driver.robot]\namplitude_mps2 = 4')
    changed = load_source("sine-with-dwell").changed({"driver.robot.amplitude_mps2": 4})
    for source in (changed, load_source(tmp_path / "mine.toml")):
        robot = source.scenario.driver.robot
        assert (robot.amplitude_deg, robot.amplitude_mps2) == (None, 4)


def test_an_assertion_without_a_limit_is_refused(run):
    with pytest.raises(hil.InputError, match="Give min, max or both"):
        run("abs-stop").assert_metric("stopping_distance_m")


def test_a_change_within_a_road_holds_whichever_is_given_first():
    assert prepare("abs-stop", {}, changes={"road.peak_mu": 0.5, "road": "wet"}).scenario.road.peak_mu == 0.5


def test_a_map_of_pressures_does_not_run_as_valve_mode(run):
    with pytest.raises(hil.InputError, match="no commands for brake_mode = valve"):
        run("abs-stop", map=BUILT_IN_MAPS["pressure"], set={"brake_mode": "valve"})


def test_a_sensor_that_a_fault_drives_out_of_its_range_spoils_nothing(run):
    result = run(
        "sensor-faults",
        set={
            "runs": [],
            "faults.0": {"kind": "offset", "target": "yaw_rate", "amount": 9},
            "expectations.0.within_s": 1,
        },
    )
    assert (result.verdict, result.summary.bus.counters["saturations"] > 100) == ("pass", True)


@pytest.mark.parametrize("road", ["dry", "ice"])
@pytest.mark.parametrize("speed_kph", [6, 14, 22])
def test_a_slow_stop_is_judged_by_whether_the_car_stops(road, speed_kph):
    changes = {"road": road, "speed_kph": speed_kph}
    assert [simulate(changes=changes, controller=each).verdict for each in (None, NeverBrakes)] == [
        "pass",
        "fail",
    ]
