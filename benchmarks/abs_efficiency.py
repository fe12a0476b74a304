"""The reference ABS's braking efficiency, against its targets. The figures do not depend on the machine.

python benchmarks/abs_efficiency.py
"""

import random
import sys

import numpy as np

from hil.recording.summary import Conduct
from hil.scenarios.build import Builder
from hil.scenarios.source import load_source

TARGETS = {"dry": 0.95, "wet": 0.95, "snow": 0.90, "ice": 0.90}
VALVE_ALLOWANCE = 0.05
UNTUNED_TARGET = 0.88
SEEDS = range(1000, 1010)  # the calibration saw none of these
UNTUNED_CARS = 200

BUILDER, STOP = Builder(controller=None), load_source("abs-stop")


def stop(changes: dict[str, object]) -> tuple[float, float]:
    """The efficiency, and the longest lock above 15 km/h."""
    scenario = STOP.changed(changes).scenario
    setup = BUILDER.build(scenario)
    record = BUILDER.run_in_memory(setup, setup.judge.channels)
    metrics = setup.judge.score(record, scenario, Conduct()).metrics
    return metrics["braking_efficiency"], metrics["longest_lock_s"]


def untuned(seed: int) -> dict[str, object]:
    draw = random.Random(seed).uniform
    mass_kg = draw(1100, 2100)
    return {
        "seed": seed,
        "speed_kph": draw(40, 160),
        "vehicle.mass_kg": mass_kg,
        "vehicle.yaw_inertia_kgm2": 2500 * mass_kg / 1500,
        "vehicle.wheel_inertia_kgm2": draw(0.8, 2.0),
        "vehicle.brake_gain_front_nm_per_bar": 24 * draw(0.8, 1.3),
        "vehicle.brake_gain_rear_nm_per_bar": 10 * draw(0.8, 1.3),
    }


def main() -> int:
    print(
        "| Road | Pressure mode | Valve mode | Other cars and speeds | Longest lock |\n|---|---|---|---|---|"
    )
    missed = []
    for road, target in TARGETS.items():
        pressure, valve = (
            np.array([stop({"road": road, "brake_mode": mode, "seed": seed}) for seed in SEEDS])
            for mode in ("pressure", "valve")
        )
        others = np.array([stop({"road": road, **untuned(2000 + car)}) for car in range(UNTUNED_CARS)])
        groups = (pressure, valve, others)
        lock_s = max(group[:, 1].max() for group in groups)
        cells = [f"{group[:, 0].mean():.3f} ({group[:, 0].min():.3f})" for group in groups]
        print(f"| {road} | {' | '.join(cells)} | {lock_s:g} s |")
        limits = (target, pressure[:, 0].mean() - VALVE_ALLOWANCE, UNTUNED_TARGET)
        if lock_s or any(group[:, 0].min() < limit for group, limit in zip(groups, limits, strict=True)):
            missed.append(road)
    print(
        "Mean (worst).", f"Targets are missed on {', '.join(missed)}." if missed else "Every target is met."
    )
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
