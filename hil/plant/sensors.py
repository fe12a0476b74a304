"""What the car's sensors make of the truth."""

import math
import random
from typing import Any

import numpy as np
from pydantic import Field, model_validator

from hil.jit import Lanes, Struct, any_lane, copysign, floor, kernel, lanes, maximum, minimum, where
from hil.plant.lag import bandwidth_gain
from hil.quantities import TICK_S, Signals, Truth
from hil.settings import Settings
from hil.units import GRAVITY_MPS2

STANDSTILL_S = 0.737  # without an edge for this long, an active sensor reports zero
BRAKE_SWITCH_BAR = 0.5


class SensorSettings(Settings):
    """Each bias is drawn from the seed, evenly between minus and plus its figure. Noise is RMS."""

    ideal: bool = False
    teeth: int = Field(48, ge=4, le=1024)
    pitch_error_percent: float = Field(0.2, ge=0, le=5)  # the largest; it repeats every revolution
    yaw_rate_noise_degps: float = Field(0.15, ge=0, le=10)
    yaw_rate_bias_degps: float = Field(0.5, ge=0, le=10)
    yaw_rate_bandwidth_hz: float = Field(45, ge=1, le=500)
    acceleration_noise_mps2: float = Field(0.07, ge=0, le=5)
    acceleration_bias_mps2: float = Field(0.1, ge=0, le=5)
    acceleration_bandwidth_hz: float = Field(40, ge=1, le=500)

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        if given.lower() not in ("ideal", "real"):
            raise ValueError("it must be ideal, real, or a table of sensor settings")
        return {"ideal": given.lower() == "ideal"}


class Sensing(Struct):
    ideal: bool
    teeth: float
    pitch_rad: float
    pitch_error: float
    pattern: Lanes  # picks each ring's own sequence of pitch errors
    tooth_missing: Lanes  # 1 under that fault
    # The inertial lanes are yaw rate, ax, ay and a spare.
    inertial_gain: Lanes
    inertial_bias: Lanes
    inertial_noise: Lanes

    random: int
    inertial: Lanes
    travel_teeth: Lanes
    turns: Lanes
    missed: Lanes
    edges: Lanes
    edge_error: Lanes
    since_edge_s: Lanes
    timed_radps: Lanes


def build_sensing(settings: SensorSettings, truth: Truth, seed: int) -> Sensing:
    """Sensors that have been watching a car in this state for a while."""
    draw = random.Random(seed)
    yaw_gain = bandwidth_gain(settings.yaw_rate_bandwidth_hz, TICK_S)
    acceleration_gain = bandwidth_gain(settings.acceleration_bandwidth_hz, TICK_S)
    yaw_noise = _before_filter(math.radians(settings.yaw_rate_noise_degps), yaw_gain)
    acceleration_noise = _before_filter(settings.acceleration_noise_mps2, acceleration_gain)
    limits = math.radians(settings.yaw_rate_bias_degps), *[settings.acceleration_bias_mps2] * 2, 0
    travel_teeth = lanes(*(draw.random() for _ in range(4)))
    teeth_per_s = np.abs(truth.wheel_speed_radps) * settings.teeth / math.tau
    return Sensing(
        ideal=settings.ideal,
        teeth=settings.teeth,
        pitch_rad=math.tau / settings.teeth,
        pitch_error=settings.pitch_error_percent / 100,
        pattern=[draw.random() for _ in range(4)],
        inertial_gain=(yaw_gain, acceleration_gain, acceleration_gain, 0),
        inertial_bias=[draw.uniform(-limit, limit) for limit in limits],
        inertial_noise=(yaw_noise, acceleration_noise, acceleration_noise, 0),
        random=draw.getrandbits(62) | 1,
        inertial=(truth.yaw_rate_radps, truth.ax_mps2, truth.ay_mps2, 0),
        travel_teeth=travel_teeth,
        since_edge_s=travel_teeth / np.maximum(teeth_per_s, 1e-3),
        timed_radps=truth.wheel_speed_radps,
    )


def _before_filter(rms: float, gain: float) -> float:
    """The half-width of evenly spread noise that leaves the filter with this RMS."""
    return rms * math.sqrt(3 * (2 - gain) / gain)


@kernel
def sense(sensing: Sensing, signals: Signals) -> None:
    truth, controls, sensors = signals.truth, signals.controls, signals.sensors
    wheel_speed_radps = _time_teeth(sensing, truth.wheel_speed_radps)
    inertial = lanes(truth.yaw_rate_radps, truth.ax_mps2, truth.ay_mps2, 0.0)
    if sensing.ideal:
        wheel_speed_radps = truth.wheel_speed_radps
    else:
        tilt = lanes(0.0, -GRAVITY_MPS2 * signals.suspension.pitch_rad, GRAVITY_MPS2 * truth.roll_rad, 0.0)
        noisy = inertial + tilt + sensing.inertial_noise * noise(sensing)
        sensing.inertial = sensing.inertial + sensing.inertial_gain * (noisy - sensing.inertial)
        inertial = sensing.inertial + sensing.inertial_bias
    sensors.wheel_speed_radps = wheel_speed_radps
    sensors.wheel_pulses = sensing.edges
    sensors.wheel_pressure_bar = truth.brake_pressure_bar
    sensors.yaw_rate_radps, sensors.ax_mps2, sensors.ay_mps2 = inertial[0], inertial[1], inertial[2]
    sensors.steering_wheel_rad = controls.steering_wheel_rad
    sensors.brake_switch = 1.0 if controls.master_pressure_bar > BRAKE_SWITCH_BAR else 0.0


@kernel
def noise(sensing: Sensing) -> Lanes:
    """Four independent numbers, evenly spread over −1 to 1, from one step of a xorshift generator."""
    bits = sensing.random
    bits ^= (bits & (2**50 - 1)) << 13
    bits ^= bits >> 7
    bits ^= (bits & (2**46 - 1)) << 17
    sensing.random = bits
    quarters = lanes(bits & 0x7FFF, bits >> 16 & 0x7FFF, bits >> 32 & 0x7FFF, bits >> 48 & 0x7FFF)
    return quarters * (2 / 0x7FFF) - 1.0


@kernel
def _time_teeth(ring: Sensing, true_radps: Lanes) -> Lanes:
    """Edges counted, over the time between the first and the last of them."""
    pitch_rad = ring.pitch_rad
    teeth_per_s = abs(true_radps) * (ring.teeth * (1 / math.tau))
    ring.travel_teeth = ring.travel_teeth + TICK_S * teeth_per_s
    tooth = floor(ring.travel_teeth)
    turns = floor((tooth + 0.5) * (pitch_rad * (1 / math.tau)))
    ring.missed = ring.missed + ring.tooth_missing * (turns - ring.turns)
    ring.turns = turns
    edges = tooth - ring.missed
    counted = edges - ring.edges
    ring.edges = edges

    position = tooth - turns * ring.teeth
    scramble = position * position * ring.pattern
    edge_error = ring.pitch_error * (scramble - floor(scramble) - 0.5)
    since_old_edge_s = ring.since_edge_s + TICK_S
    past_edge = minimum(ring.travel_teeth - tooth, TICK_S * teeth_per_s)
    since_new_edge_s = past_edge / teeth_per_s
    # Both times are in teeth, so that this division does not wait for the one above.
    timed_rad = (counted + ring.edge_error - edge_error) * pitch_rad
    timed_radps = timed_rad * teeth_per_s / (since_old_edge_s * teeth_per_s - past_edge)

    seen = counted > 0.0
    ring.timed_radps = where(seen, copysign(timed_radps, true_radps), ring.timed_radps)
    ring.edge_error = where(seen, edge_error, ring.edge_error)
    ring.since_edge_s = where(seen, since_new_edge_s, since_old_edge_s)
    # While no edge comes the wheel is slower than one tooth in that time, so a locked wheel decays.
    if not any_lane(
        (abs(ring.timed_radps) * ring.since_edge_s > pitch_rad) | (ring.since_edge_s >= STANDSTILL_S)
    ):
        return ring.timed_radps
    speed_radps = minimum(abs(ring.timed_radps), pitch_rad / maximum(ring.since_edge_s, 1e-9))
    return where(ring.since_edge_s < STANDSTILL_S, copysign(speed_radps, ring.timed_radps), 0.0)
