"""The plant's step, the closed loop's step and the start of `hil run`.

python benchmarks/speed.py [--cold]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from wire import arrival_times_ns, hil_run
from yardstick import best_ns, report, yardstick_ns

from hil.jit import entry
from hil.plant.plant import Plant, step_plant
from hil.scenarios.build import Builder
from hil.scenarios.conduct import conduct_of
from hil.scenarios.scenario import Scenario
from hil.scenarios.source import load_source

ALL_PARTS = {
    **{"vehicle.gear": 3, "vehicle.suspension": True, "vehicle.hydraulics": "detailed"},
    **{"road_class": "B", "grip_variation": 0.1},
}
# Each car's changes, and its targets for the plant and the closed loop: steps in the time of the yardstick.
CARS = {
    "plain car": ({}, 74, 37),
    "all parts": (ALL_PARTS, 60, 30),
    "all parts, valves": (ALL_PARTS | {"brake_mode": "valve"}, 60, 30),
}
WARM_TARGET_S, COLD_TARGET_S = 2, 30
PLANT_STEPS = 3000


@entry
def _brake_in_a_turn(plant: Plant, steps: int) -> None:
    for step in range(steps):
        plant.controls.master_pressure_bar = 0.02 * step
        plant.controls.steering_wheel_rad = 1e-4 * step
        step_plant(plant)


def plant_step_ns(scenario: Scenario) -> float:
    plants = [Builder().build(scenario).sim.plant for _ in range(200)]
    return best_ns(lambda: _brake_in_a_turn(plants.pop(), PLANT_STEPS), rounds=len(plants)) / PLANT_STEPS


def closed_loop_step_ns(scenario: Scenario) -> float:
    """Of the default stop: plant, sensors, both ends of the codec, the reference ABS, record and verdict."""
    builder, times_ns = Builder(controller=None), []
    for _ in range(300):
        setup = builder.build(scenario)
        start_ns = time.perf_counter_ns()
        record = builder.run_in_memory(setup, setup.judge.channels)
        verdict = setup.judge.score(record, scenario, conduct_of(setup, record)).verdict
        times_ns.append((time.perf_counter_ns() - start_ns) / record.rows)
        assert verdict == "pass"
    return min(times_ns)


def first_frame_s(**environment: str) -> float:
    """From the command to the first frame on the wire, as a receiver outside the process sees it."""
    with tempfile.TemporaryDirectory() as folder:
        start_ns = time.time_ns()
        times_ns = arrival_times_ns(
            lambda channel: hil_run(channel, 0.2, Path(folder, "run"), "--controller=reference"),
            skipped_frames=0,
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
        )
    return (times_ns[0] - start_ns) / 1e9


def _step(name: str, step_ns: float, target: int) -> bool:
    ratio = yardstick_ns() / step_ns
    return report(name, f"1/{ratio:.1f} ({step_ns:.0f} ns)", f"at most 1/{target}", ratio >= target)


def _start(name: str, seconds: float, target_s: float) -> bool:
    return report(name, f"{seconds:.2f} s", f"under {target_s} s", seconds < target_s)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cold", action="store_true", help="also time a start with nothing compiled")
    cold = parser.parse_args().cold
    met = [report("Yardstick", f"{yardstick_ns():.0f} ns")]
    for car, (changes, plant_target, loop_target) in CARS.items():
        scenario = load_source("abs-stop").changed(changes).scenario
        met.append(_step(f"Plant step, {car}", plant_step_ns(scenario), plant_target))
        met.append(_step(f"Closed-loop step, {car}", closed_loop_step_ns(scenario), loop_target))
    met.append(_start("Warm start to the first frame", min(first_frame_s() for _ in range(3)), WARM_TARGET_S))
    if cold:
        with tempfile.TemporaryDirectory() as cache:
            met.append(
                _start("Cold start to the first frame", first_frame_s(NUMBA_CACHE_DIR=cache), COLD_TARGET_S)
            )
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
