"""Metrics against closed forms and against the worked values of the procedures."""

import math

import numpy as np
import pytest
from closed_loop import simulate
from scipy import signal

from hil.recording.record import Record
from hil.scenarios.robot import Robot
from hil.scenarios.series import adhesion_utilisation, sine_amplitudes_deg
from hil.scenarios.source import load_source
from hil.sim.course import Course, lanes_of
from hil.verdicts.metrics.registry import MEANINGS, channels_for, measure

SCENARIO = load_source("abs-stop").scenario
TIME_S = np.arange(8001) / 1000
FRICTIONLESS = {"vehicle.drag_area_m2": 0, "vehicle.rolling_resistance": 0}


def measured(metric, scenario=SCENARIO, **columns):
    zeros = dict.fromkeys(channels_for([metric]), np.zeros(len(next(iter(columns.values())))))
    return measure(Record.of(zeros | columns), scenario, [metric])


def test_a_stop_at_constant_deceleration():
    braking_s = np.clip(TIME_S - 1, 0, 25 / 8)
    metrics = measured(
        "mfdd_mps2",
        master_pressure_bar=100.0 * (TIME_S > 1),
        speed_mps=25 - 8 * braking_s,
        distance_m=25 * np.minimum(TIME_S, 1) + 25 * braking_s - 4 * braking_s**2,
        peak_braking_mps2=np.full_like(TIME_S, 10),
    )
    expected = {
        "stopping_distance_m": 25**2 / 16,
        "mfdd_mps2": 8,
        "braking_efficiency": 0.8,
        "entry_speed_kph": 90,
    }
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("road", "locked_over_peak"), [("dry", 0.64), ("wet", 0.62), ("snow", 0.70), ("ice", 0.65)]
)
def test_locked_wheels_have_the_efficiency_of_the_roads_tail(road, locked_over_peak):
    run = simulate(changes={"road": road, **FRICTIONLESS}, controller="none")
    assert run.metrics["braking_efficiency"] == pytest.approx(locked_over_peak, abs=0.012)


def test_adhesion_utilisation_matches_the_worked_example():
    figures = adhesion_utilisation(SCENARIO, front_s=0.90, rear_s=1.75, abs_rate=0.849 / 1.05)
    expected = {
        "k_front": 0.913,
        "k_rear": 0.832,
        "braking_rate": 0.809,
        "k": 0.890,
        "adhesion_utilisation": 0.91,
    }
    assert figures == pytest.approx(expected, abs=0.0015)


@pytest.mark.parametrize(
    ("a_deg", "first", "last", "runs"),
    [(30, [45, 60], [255, 270], 16), (44, [66, 88], [264, 286], 11), (50, [75, 100], [275, 300], 10)],
)
def test_the_amplitudes_of_the_sine_series(a_deg, first, last, runs):
    amplitudes = sine_amplitudes_deg(a_deg)
    assert (amplitudes[:2], amplitudes[-2:], len(amplitudes)) == (first, last, runs)


def sine_wave_deg(amplitude_deg, direction="left"):
    robot = Robot(shape="sine-with-dwell", amplitude_deg=amplitude_deg, direction=direction)
    return np.interp(TIME_S, *robot.program(amplitude_deg).T)


def test_the_sine_dwells_at_its_second_peak():
    at_s = 2 + np.array([1 / 2.8, 1.072, 1.571, 1.75, 1.929])
    assert np.interp(at_s, TIME_S, sine_wave_deg(100)) == pytest.approx(
        [100, -100, -100, -70.71, 0], abs=0.02
    )


@pytest.mark.parametrize(("amplitude_deg", "beginning_ms"), [(30, 39.5), (100, 10.3), (270, -1.9)])
@pytest.mark.parametrize("direction", ["left", "right"])
def test_beginning_and_completion_of_steer_after_filtering(amplitude_deg, beginning_ms, direction):
    steering_rad = np.radians(sine_wave_deg(amplitude_deg, direction))
    metrics = measured(
        "yaw_ratio_1s_percent", steering_wheel_rad=steering_rad, yaw_rate_radps=steering_rad / 4
    )
    assert 1000 * (metrics["beginning_of_steer_s"] - 2) == pytest.approx(beginning_ms, abs=0.15)
    assert metrics["completion_of_steer_s"] - 2 == pytest.approx(1.943, abs=0.001)
    assert not metrics["zeroed_at_commanded_start"]


def test_a_small_sine_is_zeroed_at_its_commanded_start():
    steering_rad = np.radians(sine_wave_deg(25))
    metrics = measured("yaw_ratio_1s_percent", steering_wheel_rad=steering_rad, yaw_rate_radps=steering_rad)
    assert metrics["zeroed_at_commanded_start"]
    assert metrics["beginning_of_steer_s"] == pytest.approx(
        2 + math.asin(0.2) / (2 * math.pi * 0.7), abs=0.003
    )


def test_yaw_ratios_are_signed_and_refer_to_the_first_peak_after_the_reversal():
    def bump(at_s, width_s):
        return np.exp(-(((TIME_S - at_s) / width_s) ** 2))

    yaw_radps = 0.5 * bump(2.4, 0.2) - 0.4 * bump(3.2, 0.2) - 0.6 * bump(4.943, 0.25) + 0.1 * bump(5.693, 0.2)
    ay_mps2 = 4 * np.clip(TIME_S - 2.1, 0, None)
    columns = {
        "steering_wheel_rad": np.radians(sine_wave_deg(100)),
        "yaw_rate_radps": yaw_radps,
        "ay_mps2": ay_mps2,
    }
    metrics = measured("yaw_ratio_1s_percent", **columns)
    assert (metrics["yaw_ratio_1s_percent"], metrics["yaw_ratio_1_75s_percent"]) == pytest.approx(
        (150, -25), abs=0.2
    )
    assert metrics["lateral_displacement_m"] == pytest.approx(4 * (1.0803 - 0.1) ** 3 / 6, rel=0.002)


def test_a_spin_without_a_peak_fails_rather_than_giving_no_figure():
    yaw_radps = np.where(TIME_S < 2.7, 0.3 * np.sin(np.clip(TIME_S - 2, 0, None) * np.pi / 0.7), 2.7 - TIME_S)
    metrics = measured(
        "yaw_ratio_1s_percent", steering_wheel_rad=np.radians(sine_wave_deg(200)), yaw_rate_radps=yaw_radps
    )
    assert metrics["yaw_ratio_1s_percent"] > 100


def test_step_and_sweep_recover_a_known_second_order_system():
    natural, damping, gain = 2 * math.pi * 1.2, 0.4, 0.3
    system = signal.lti([gain * natural**2], [1, 2 * damping * natural, natural**2])

    def response(metric, time_s, steering_rad):
        yaw_radps = system.output(steering_rad, time_s)[1]
        return measured(metric, steering_wheel_rad=steering_rad, yaw_rate_radps=yaw_radps, ay_mps2=yaw_radps)

    step = response("yaw_response_s", TIME_S, 1.0 * (TIME_S > 1))
    ringing = math.sqrt(1 - damping**2)
    assert step["yaw_gain_per_s"] == pytest.approx(gain)
    assert step["yaw_peak_time_s"] == pytest.approx(math.pi / (natural * ringing), abs=0.002)
    assert step["yaw_overshoot_percent"] == pytest.approx(
        100 * math.exp(-math.pi * damping / ringing), abs=0.1
    )

    time_s = np.arange(43_000) / 1000
    program = Robot(shape="swept-sine", amplitude_deg=1, frequency_hz=0.1, start_s=1).program(1)
    sweep = response("yaw_resonance_hz", time_s, np.interp(time_s, *program.T))
    slow, one_hz = system.freqresp([0.4 * math.pi, 2 * math.pi])[1]
    assert (sweep["yaw_gain_0_2hz_per_s"], sweep["yaw_gain_1hz_per_s"]) == pytest.approx(
        (abs(slow), abs(one_hz)), rel=0.02
    )
    assert sweep["yaw_lag_1hz_deg"] == pytest.approx(-math.degrees(np.angle(one_hz)), abs=1)
    assert sweep["yaw_resonance_hz"] == pytest.approx(1.2 * math.sqrt(1 - 2 * damping**2), abs=0.06)


def test_the_circle_finds_the_linear_understeer_gradient():
    linear_deg_per_g = math.degrees(3.785e-4 * 2.7 * 9.81)
    run = simulate("steady-circle", {"vehicle.cg_height_m": 0, **FRICTIONLESS}, controller="none")
    assert run.metrics["understeer_deg_per_g"] == pytest.approx(linear_deg_per_g, abs=0.15)


def test_the_lanes_of_both_lane_changes():
    def figures(kind):
        lanes = lanes_of(Course(kind=kind, start_m=5), width_m=1.8)
        return [(a - 5, b - 5, left - right, (left + right) / 2) for a, b, right, left in lanes]

    assert np.allclose(figures("iso3888-2"), [(0, 12, 2.23, 0), (25.5, 36.5, 2.8, 3.515), (49, 61, 3, 0.385)])
    assert np.allclose(figures("iso3888-1"), [(0, 15, 2.23, 0), (45, 70, 2.41, 3.59), (95, 125, 2.59, 0.18)])


def test_a_car_that_drives_straight_on_hits_one_side_of_the_side_lane():
    scenario = load_source("double-lane-change").scenario
    metrics = measured("cones_hit", scenario, x_m=TIME_S * 22)
    assert metrics == pytest.approx({"cones_hit": 10, "cone_clearance_m": -(3.5 - 2.23 / 2 + 0.9)})


@pytest.mark.parametrize("rows", [0, 1, 2, 50, 5000])
def test_no_metric_raises_or_gives_nan_on_a_run_that_did_nothing(rows):
    record = Record.of(dict.fromkeys(channels_for(MEANINGS), np.zeros(rows)))
    values = measure(record, SCENARIO, MEANINGS).values()
    assert all(value is None or math.isfinite(value) for value in values)


@pytest.mark.parametrize("name", ["split-friction", "sine-with-dwell", "launch-split", "braking-in-a-turn"])
def test_each_metric_needs_only_the_channels_that_it_declares(name):
    run = simulate(name)
    for metric in MEANINGS:
        declared = Record.of(
            {channel: run.record[channel] for channel in ["time_s", *channels_for([metric])]}
        )
        assert measure(declared, run.scenario, [metric]) == measure(run.record, run.scenario, [metric])


def test_blending_is_no_intervention_but_brakes_that_only_fade_are():
    def fades(inputs, outputs):
        outputs.brake_pressure_bar[:] = 0.7 * inputs.master_pressure_bar

    electric = {"vehicle": "ev", "vehicle.gear": "auto"}
    assert simulate("gentle-braking", electric).metrics["intervention_s"] == 0
    assert simulate("gentle-braking", electric, controller=fades).metrics["intervention_s"] > 4
