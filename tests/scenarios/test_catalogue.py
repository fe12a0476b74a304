"""The reference controller passes the catalogue, and the catalogue catches controllers that are wrong."""

import collections
from xml.etree import ElementTree

import numpy as np
import pytest
from closed_loop import simulate
from hil.controllers import reference

import hil
from hil.plant.vehicle_file import NAMES
from hil.scenarios.source import load_source
from hil.scenarios.suites import SUITES


def grounds(result):
    return [
        f"{run.folder}: {reason}" for run in result.summary.descendants() for reason in run.summary.reasons
    ]


@pytest.mark.parametrize("vehicle", NAMES)
def test_the_reference_passes_everything_on_every_car(vehicle, tmp_path):
    result = hil.suite(vehicle=vehicle, log=False, out=tmp_path)
    assert result.verdict == "pass", grounds(result)
    assert [run.folder for run in result.summary.runs] == SUITES["all"]


def test_the_reference_passes_braking_and_stability_through_valves(tmp_path):
    result = hil.suite("braking", "stability", set={"brake_mode": "valve"}, log=False, out=tmp_path)
    assert result.verdict == "pass", grounds(result)


@pytest.mark.parametrize("road", ["dry", "wet", "snow"])
def test_the_abs_locks_no_wheel_and_stops_shorter_than_none(road):
    with_abs, without = (simulate(changes={"road": road}, controller=name) for name in ("reference", "none"))
    assert (with_abs.verdict, with_abs.metrics["longest_lock_s"]) == ("pass", 0)
    assert without.verdict == "fail"
    assert without.reasons[0].startswith("A wheel locked")
    assert with_abs.metrics["stopping_distance_m"] < 0.85 * without.metrics["stopping_distance_m"]


def test_without_a_controller_the_car_spins_and_the_suite_says_so(tmp_path):
    result = hil.suite("sine-with-dwell", "launch-snow", "cruise", controller="none", out=tmp_path, jobs=2)
    assert [run.summary.verdict for run in result.summary.runs] == ["fail", "fail", "pass"]
    assert any("The car spun" in reason for reason in grounds(result))
    counts = ElementTree.parse(tmp_path / "junit.xml").find("testsuite").attrib
    assert (counts["tests"], counts["failures"]) == ("4", "3")  # each launch is a case
    assert "sine-with-dwell/report.html" in (tmp_path / "report.html").read_text(encoding="utf-8")


class Sound:
    """The reference controller, with a place to go wrong on either side of it."""

    PARAMETERS, STATE = reference.PARAMETERS, reference.STATE

    def step(self, inputs, outputs, parameters, state):
        self.before(inputs)
        reference.step(inputs, outputs, parameters, state)
        self.after(inputs, outputs)

    def before(self, inputs):
        pass

    def after(self, inputs, outputs):
        pass


class SwappedWheels(Sound):
    def after(self, inputs, outputs):
        outputs.brake_pressure_bar[:] = outputs.brake_pressure_bar[[1, 0, 3, 2]]


class ReversedYaw(Sound):
    def before(self, inputs):
        if inputs.age_s.yaw_rate_radps < inputs.dt_s:
            inputs.yaw_rate_radps *= -1


class ReversedYawMoment(SwappedWheels):
    def after(self, inputs, outputs):
        outputs.brake_pressure_bar[:] = np.minimum(outputs.brake_pressure_bar, 25)  # short of locking
        super().after(inputs, outputs)


class Late(Sound):
    def __init__(self):
        self.queue = collections.deque([np.zeros(4)] * 6)  # of 5 ms steps

    def after(self, inputs, outputs):
        self.queue.append(outputs.brake_pressure_bar.copy())
        outputs.brake_pressure_bar[:] = self.queue.popleft()


class NeverReapplies(Sound):
    def __init__(self):
        self.ceiling_bar = np.full(4, 250.0)

    def after(self, inputs, outputs):
        if outputs.abs_active:
            self.ceiling_bar = np.minimum(self.ceiling_bar, outputs.brake_pressure_bar)
        outputs.brake_pressure_bar[:] = np.minimum(outputs.brake_pressure_bar, self.ceiling_bar)


@pytest.mark.parametrize(
    ("controller", "scenario", "trouble"),
    [
        (SwappedWheels, "split-friction", "as if left and right were swapped"),
        (ReversedYaw, "sine-with-dwell", "with its yaw sign reversed"),
        (ReversedYawMoment, "sine-with-dwell", "as if its yaw sign were reversed"),
        (Late, "high-to-low", "reacts too late"),
        (NeverReapplies, "low-to-high", "not reapplied"),
    ],
)
def test_a_broken_controller_is_caught_by_a_criterion_that_names_its_trouble(controller, scenario, trouble):
    assert simulate(scenario, controller=Sound).verdict == "pass"
    run = simulate(scenario, controller=controller)
    assert run.verdict == "fail"
    assert any(trouble in reason for reason in run.reasons), run.reasons


class Meddler:
    def step(self, inputs, outputs, parameters):
        outputs.brake_pressure_bar[2] += 8 * (2 < inputs.time_s < 2.2)


def test_an_intervention_without_cause_fails_even_if_no_flag_admits_it():
    run = simulate("cruise", {"duration_s": 3}, controller=Meddler)
    assert run.verdict == "fail"
    assert run.metrics["intervention_s"] == pytest.approx(0.2, abs=0.02)


def test_the_sine_series_runs_every_amplitude_both_ways(tmp_path):
    result = hil.run("fmvss126", clock="lockstep", log=False, out=tmp_path)
    names = [run.folder for run in result.summary.runs]
    a_deg = result.metrics["a_deg"]
    assert a_deg == pytest.approx(
        np.degrees(16 * 0.3 * 9.81 / (6.934 * 80 / 3.6)), abs=4
    )  # the ramp adds lag
    assert float(names[6].removeprefix("sine-left-")) == pytest.approx(1.5 * a_deg, abs=0.051)
    assert (names[-1], len(names)) == ("sine-right-270.0", 6 + 2 * (np.ceil(540 / a_deg) - 2))
    judged = [
        run.summary
        for run in result.summary.runs
        if "lateral_displacement_m" in {c.metric for c in run.summary.criteria}
    ]
    assert min(run.config["driver"]["robot"]["amplitude_deg"] for run in judged) == pytest.approx(5 * a_deg)


@pytest.mark.parametrize(("name", "peak_mu"), [("adhesion-high", 0.75), ("adhesion-low", 0.30)])
def test_k_is_measured_close_to_the_roads_peak(name, peak_mu, tmp_path):
    metrics = hil.run(name, clock="lockstep", log=False, out=tmp_path).metrics
    assert (metrics["k_front"], metrics["k_rear"]) == pytest.approx((peak_mu, peak_mu), rel=0.07)


def test_a_280_kg_race_car_from_its_data_sheet_does_an_abs_stop(tmp_path):
    sheet = "mass_kg = 280\nwheelbase_m = 1.55\nweight_share_front = 0.48\ncg_height_m = 0.28\n"
    (tmp_path / "car.toml").write_text(
        f"{sheet}track_front_m = 1.2\ntrack_rear_m = 1.2\nwheel_radius_m = 0.23"
    )
    run = simulate(changes={"vehicle": tmp_path / "car.toml"})
    assert run.verdict == "pass", run.reasons


class Forgiving:
    """It lights the lamp only while wheel speeds stay away."""

    def step(self, inputs, outputs, parameters):
        outputs.warning_lamp = inputs.time_s > 0.5 and inputs.age_s.wheel_speed_radps[0] > 0.05


def test_a_lamp_may_go_out_once_a_delay_can_no_longer_be_seen():
    changes = next(
        run.set for run in load_source("frame-faults").scenario.runs if run.name == "wheels-delayed"
    )
    run = simulate("frame-faults", changes, controller=Forgiving)
    assert (run.verdict, run.metrics["final.command_warning_lamp"]) == ("pass", 0)


class LetsGoWhenSlow(Sound):
    def after(self, inputs, outputs):
        if outputs.speed_estimate_mps < 3.5:
            outputs.brake_pressure_bar[:] = min(inputs.master_pressure_bar, 15)


def test_adhesion_is_judged_from_45_to_15_kph_alone(tmp_path):
    stop = simulate(changes={"road": "wet", "speed_kph": 55}, controller=LetsGoWhenSlow)
    assert stop.metrics["braking_efficiency"] < 0.75
    result = hil.run(
        "adhesion-high",
        controller=LetsGoWhenSlow,
        clock="lockstep",
        log=False,
        out=tmp_path,
        set={"waive": ["deceleration"]},
    )
    assert (result.verdict, result.metrics["adhesion_utilisation"] > 0.9) == ("pass", True)


class SelectsLow(Sound):
    def after(self, inputs, outputs):
        outputs.brake_pressure_bar[:2] = outputs.brake_pressure_bar[:2].min() * np.array([1, 1.01])


def test_equal_pressures_are_not_called_swapped():
    run = simulate("split-friction", controller=SelectsLow)
    assert run.metrics["low_side_pressure_ratio"] > 1
    assert "swapped" not in str(run.reasons)


def test_the_cars_own_balance_in_a_turn_fails_no_ecu():
    run = simulate("braking-in-a-turn", {"driver.master_pressure_bar.1.1": 30}, controller="none")
    assert (run.verdict, run.metrics["yaw_rate_excess_degps"] > 5) == ("pass", True)


def test_each_cone_course_on_snow_needs_a_controller(tmp_path):
    result = hil.run("cones-on-snow", controller="none", clock="lockstep", log=False, out=tmp_path)
    assert [run.summary.reasons[0][:15] for run in result.summary.runs] == ["The rear slides"] * 3


@pytest.mark.parametrize("name", ["high-to-low", "high-to-low-laden"])
def test_the_edge_is_crossed_at_the_regulations_speeds(name, tmp_path):
    runs = hil.run(name, clock="lockstep", log=False, out=tmp_path).summary.runs
    assert [run.summary.metrics["crossing_speed_kph"] for run in runs] == pytest.approx([120, 65, 40], abs=4)


@pytest.mark.parametrize(("vehicle", "mass_kg"), [("default", 1875), ("van", 3050), ("van-laden", 3050)])
def test_a_laden_car_has_its_gross_mass_also_when_the_run_is_repeated(vehicle, mass_kg, tmp_path):
    options = {"clock": "lockstep", "log": False}
    first = hil.run("type-0-laden", vehicle=vehicle, out=tmp_path / "first", **options)
    again = hil.run(first.folder, out=tmp_path / "again", **options)
    assert [run.summary.config["vehicle"]["mass_kg"] for run in (first, again)] == [mass_kg] * 2
    assert (
        load_source("cruise").changed({"vehicle": vehicle, "laden": True}).scenario.vehicle.mass_kg == mass_kg
    )


def test_laden_puts_the_load_where_the_vehicle_says_and_refuses_an_overload():
    laden, preset = (
        load_source("cruise").changed(changes).scenario.vehicle
        for changes in ({"vehicle": "van", "laden": True}, {"vehicle": "van-laden"})
    )
    assert (laden.cg_height_m, laden.cg_to_front_m) == pytest.approx(
        (preset.cg_height_m, preset.cg_to_front_m)
    )
    with pytest.raises(hil.InputError, match="over its gross_mass_kg"):
        hil.run("type-0-laden", set={"vehicle.gross_mass_kg": 1000}, clock="lockstep")


@pytest.mark.parametrize(("payload_kg", "mass_kg"), [(100, 1875), (300, 2100)])
def test_without_a_gross_mass_a_payload_is_part_of_the_load(payload_kg, mass_kg, tmp_path):
    (car := tmp_path / "car.toml").write_text(f'preset = "default"\npayload_kg = {payload_kg}')
    source = load_source("type-0-laden").changed({"vehicle": car, "vehicle.payload_kg": payload_kg})
    assert source.scenario.vehicle.mass_kg == mass_kg


def test_the_load_comes_out_of_a_scenario_but_not_out_of_a_stored_car(tmp_path):
    assert load_source("type-0-laden").changed({"laden": False}).scenario.vehicle.mass_kg == 1500
    stored = hil.run("type-0-laden", clock="lockstep", log=False, out=tmp_path)
    with pytest.raises(hil.InputError, match="stored with its load"):
        hil.run(stored.folder, set={"laden": False}, clock="lockstep")
