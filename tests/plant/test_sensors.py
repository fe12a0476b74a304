import math

import numpy as np
import pytest
from pytest import approx

from hil.jit import entry
from hil.plant.sensors import SensorSettings, build_sensing, sense
from hil.quantities import SENSORS, Sensors, Truth, new_signals

FIRST_SENSOR = min(quantity.column for quantity in SENSORS.values())
PITCH_RAD = math.tau / 48
PERFECT_RING = {"pitch_error_percent": 0}
NO_NOISE = {"yaw_rate_noise_degps": 0, "acceleration_noise_mps2": 0}
NO_BIAS = {"yaw_rate_bias_degps": 0, "acceleration_bias_mps2": 0}


@entry
def _watch(sensing, signals, truths, readings):
    for tick in range(len(truths)):
        for column in range(truths.shape[1]):
            signals.values[column] = truths[tick, column]
        sense(sensing, signals)
        for column in range(readings.shape[1]):
            readings[tick, column] = signals.values[FIRST_SENSOR + column]


class Rig:
    def __init__(self, wheel_radps=0.0, seed=1, **settings):
        self.signals = new_signals()
        self.signals.truth.wheel_speed_radps = wheel_radps
        self.sensing = build_sensing(SensorSettings(**settings), self.signals.truth, seed)

    def read(self, ticks, **truth):
        truths, readings = np.zeros(ticks, Truth.dtype), np.zeros(ticks, Sensors.dtype)
        for name, value in truth.items():
            truths[name].T[:] = value
        _watch(
            self.sensing, self.signals, *(rows.view(float).reshape(ticks, -1) for rows in (truths, readings))
        )
        return readings


@pytest.mark.parametrize("radps", [0.3, 13.4, 89.6, 300, -40])
def test_a_perfect_ring_times_a_steady_wheel_exactly_from_the_first_tick(radps):
    readings = Rig(radps, **PERFECT_RING).read(3000, wheel_speed_radps=radps)
    assert np.allclose(readings["wheel_speed_radps"], radps, rtol=1e-6)
    assert readings["wheel_pulses"][-1] == approx(3 * abs(radps) / PITCH_RAD, abs=1)


def test_a_slow_wheel_is_read_once_a_tooth_and_a_tooth_late():
    true_radps = 5 - 2 * np.arange(1000) * 0.001
    readings = Rig(5, **PERFECT_RING).read(1000, wheel_speed_radps=true_radps)
    read_radps, edges = readings["wheel_speed_radps"][:, 0], np.diff(readings["wheel_pulses"][:, 0]) > 0
    assert edges.sum() == approx(4 / PITCH_RAD, abs=1)
    assert np.mean((read_radps - true_radps)[100:]) == approx(2 * PITCH_RAD / 4, rel=0.1)


def test_pitch_error_repeats_every_revolution_and_differs_between_wheels():
    radps = math.tau / 0.48
    error = Rig(radps).read(2000, wheel_speed_radps=radps)["wheel_speed_radps"][100:] / radps - 1
    assert np.allclose(error[480:], error[:-480], atol=1e-9)
    assert 0.001 < np.abs(error).max() < 0.00201
    assert np.abs(np.corrcoef(error.T) - np.eye(4)).max() < 0.6


def test_a_locked_wheel_decays_and_then_reads_zero():
    radps = Rig(80).read(1000, wheel_speed_radps=0)["wheel_speed_radps"][:, 0]
    assert radps[100:730] == approx(PITCH_RAD / (np.arange(101, 731) * 0.001), rel=0.02)
    assert not radps[737:].any()


def test_a_missing_tooth_halves_the_speed_once_a_revolution_while_the_fault_lasts():
    radps = math.tau / 0.48
    rig = Rig(radps, **PERFECT_RING)
    before = rig.read(4800, wheel_speed_radps=radps)
    rig.sensing.tooth_missing = (1, 0, 0, 0)
    during = rig.read(2400 + 240, wheel_speed_radps=radps)
    rig.sensing.tooth_missing = 0
    after = rig.read(480, wheel_speed_radps=radps)
    halved = np.isclose(during["wheel_speed_radps"][:, 0], radps / 2)
    assert np.count_nonzero(np.diff(halved)) == 2 * 5
    assert during["wheel_pulses"][-1] - before["wheel_pulses"][-1] == approx((264 - 5, 264, 264, 264))
    assert after["wheel_speed_radps"].max() == approx(radps)


def test_noise_has_its_rms_and_each_channel_its_own():
    readings = Rig(**NO_BIAS).read(50_000)
    channels = np.array([readings[name] for name in ("yaw_rate_radps", "ax_mps2", "ay_mps2")])
    assert np.sqrt(np.mean(channels**2, axis=1)) == approx((math.radians(0.15), 0.07, 0.07), rel=0.03)
    assert np.abs(np.corrcoef(channels) - np.eye(3)).max() < 0.04


def test_bias_is_constant_in_a_run_and_spread_over_seeds():
    runs = np.array([Rig(seed=seed, **NO_NOISE).read(5) for seed in range(100)])
    for name, limit in (("yaw_rate_radps", math.radians(0.5)), ("ax_mps2", 0.1), ("ay_mps2", 0.1)):
        assert not np.ptp(runs[name], axis=1).any()
        assert (runs[name].min(), runs[name].max()) == approx((-limit, limit), rel=0.1)


def test_a_seed_repeats_exactly():
    first, again, other = (Rig(50, seed).read(100, wheel_speed_radps=50).tobytes() for seed in (3, 3, 4))
    assert first == again != other


@pytest.mark.parametrize(("name", "bandwidth_hz"), [("yaw_rate_radps", 45), ("ax_mps2", 40), ("ay_mps2", 40)])
def test_half_the_power_passes_at_the_bandwidth(name, bandwidth_hz):
    wave = np.sin(math.tau * bandwidth_hz * np.arange(2000) * 0.001)
    read = Rig(**NO_NOISE, **NO_BIAS).read(2000, **{name: wave})[name]
    assert read[1000:].var() / wave.var() == approx(0.5, rel=0.02)


def test_a_rolled_accelerometer_reads_some_gravity():
    read = Rig(**NO_NOISE, **NO_BIAS).read(200, ay_mps2=5, roll_rad=0.04)
    assert read["ay_mps2"][-1] == approx(5 * math.cos(0.04) + 9.81 * math.sin(0.04), rel=1e-3)


def test_ideal_sensors_read_the_truth():
    values = np.random.default_rng(1).normal(size=100)
    truth = dict.fromkeys(("wheel_speed_radps", "yaw_rate_radps", "ax_mps2", "ay_mps2"), values)
    readings = Rig(ideal=True).read(100, **truth)
    assert all((values == readings[name].T).all() for name in truth)
