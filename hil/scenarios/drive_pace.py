"""The pedals that keep a car at a log's speed, where the log does not have them.

The driver finds them beforehand, with no ECU. While the log's own brakes act, the foot is off the throttle,
so each stop is the plant's own.
"""

from collections.abc import Callable

import numpy as np

from hil.jit import Table
from hil.jit.reuse import PartCache
from hil.quantities import CHANNELS, TICK_S
from hil.scenarios.drive_logs.drive import DriveLog
from hil.scenarios.drive_logs.samples import Points
from hil.scenarios.driving import build_track
from hil.scenarios.inputs import brake_points, follows_speed, logged_drive
from hil.scenarios.scenario import SCRIPTED, Scenario
from hil.sim.driver import Track
from hil.sim.lockstep import NO_ROWS, NOBODY, run_ticks
from hil.sim.tick import RUNNING, Simulation
from hil.units import GRAVITY_MPS2

STEP_TICKS = 50
SLOPE_S = 0.3  # over which the log's acceleration is taken
GAIN_PER_S, INTEGRAL_PER_S2 = 2.0, 1.0
MOST_CORRECTION_MPS2 = 2.0
ENGINE_BRAKING_MPS2 = 1.0
BRAKING = {"bar": 2.0, "nm": 30.0}  # above these, the log's brakes act
STANDING_MPS = 0.3


Alone = Callable[[Scenario], Simulation]
_last = PartCache()  # a run is built once to check it, and once more to drive it


def found_pedals(scenario: Scenario, alone: Alone) -> dict[str, Points]:
    """Points by the keys of the driver."""
    return _last(_rehearsed, scenario, logged_drive(scenario), alone) if follows_speed(scenario) else {}


def _rehearsed(scenario: Scenario, drive: DriveLog, alone: Alone) -> dict[str, Points]:
    """Each step sets the next point of the very profiles that the run will play."""
    driver = scenario.driver.model_copy(update={"drive_torque_nm": ((0, 0),)})
    sim = alone(scenario.model_copy(update={"driver": driver, "faults": (), "end_when": None}))
    car, step_s = scenario.vehicle, STEP_TICKS * TICK_S
    time_s = np.arange(sim.last_step // STEP_TICKS + 2) * step_s
    brakes = brake_points(scenario)
    is_braking = np.zeros(len(time_s), bool)
    for name, points in brakes.items():
        is_braking |= np.interp(time_s, *points.T) > BRAKING[name.rpartition("_")[2]]
    ahead_s = 0 if brakes else SLOPE_S  # a logged stop must not be foreseen
    speed_mps, later_mps, earlier_mps = (
        drive.speed_mps(time_s + shift_s, car.wheel_radius_m) for shift_s in (0, ahead_s, ahead_s - SLOPE_S)
    )
    assert speed_mps is not None and later_mps is not None and earlier_mps is not None
    was_braking = np.convolve(is_braking, np.ones(round(SLOPE_S / step_s) + 1))[: len(time_s)] > 0
    slope_mps2 = np.where(was_braking, 0, (later_mps - earlier_mps) / SLOPE_S)

    names = ["drive_torque_nm", *["master_pressure_bar"] * (not brakes)]
    pedals = {name: np.column_stack([time_s, 0 * time_s]) for name in names}
    tracks = (build_track(pedals[name], CHANNELS[SCRIPTED[name][0]].column) for name in names)
    sim.driver.tracks = Table.of(Track, [*sim.driver.tracks, *tracks])

    nm_per_mps2 = car.mass_kg * car.wheel_radius_m + 4 * car.wheel_inertia_kgm2 / car.wheel_radius_m
    nm_per_bar = 2 * (car.brake_gain_front_nm_per_bar + car.brake_gain_rear_nm_per_bar)
    drag_mps2 = sim.plant.chassis.drag_kg_per_m / car.mass_kg * speed_mps * np.abs(speed_mps)
    needed_mps2 = slope_mps2 + drag_mps2 + car.rolling_resistance * GRAVITY_MPS2 * np.sign(speed_mps)
    truth, learnt_mps2 = sim.signals.truth, 0.0
    for step in range(len(time_s) - 1):
        error_mps, is_standing = speed_mps[step] - truth.vx_mps, abs(speed_mps[step + 1]) < STANDING_MPS
        if not (is_braking[step + 1] or (is_standing and truth.speed_mps < STANDING_MPS / 3)):
            if abs(correction_mps2 := GAIN_PER_S * error_mps) < MOST_CORRECTION_MPS2 / 2:
                learnt_mps2 += INTEGRAL_PER_S2 * error_mps * step_s
            correction_mps2 = min(max(correction_mps2, -MOST_CORRECTION_MPS2), MOST_CORRECTION_MPS2)
            forward = -1 if truth.vx_mps < -STANDING_MPS or speed_mps[step] < -STANDING_MPS else 1
            wanted_mps2 = forward * (needed_mps2[step] + correction_mps2 + learnt_mps2)
            driven_mps2 = max(wanted_mps2, -ENGINE_BRAKING_MPS2 if brakes else 0.0)
            pedals["drive_torque_nm"][step + 1, 1] = forward * driven_mps2 * nm_per_mps2
            if not brakes and wanted_mps2 < 0:
                pressure_bar = car.pad_contact_bar - wanted_mps2 * nm_per_mps2 / nm_per_bar
                pedals["master_pressure_bar"][step + 1, 1] = min(pressure_bar, SCRIPTED[names[1]][2])
        if run_ticks(sim, NOBODY, NO_ROWS, STEP_TICKS, NO_ROWS) != RUNNING:
            break
    return pedals
