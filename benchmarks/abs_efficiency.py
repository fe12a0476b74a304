"""The reference ABS's braking efficiency and friction estimate, against their targets.

python benchmarks/abs_efficiency.py

The figures do not depend on the machine. The calibration saw none of these seeds, and none of the other cars.
"""

import itertools
import random
import sys

import numpy as np

from hil.recording.summary import Conduct
from hil.scenarios.build import Builder
from hil.scenarios.source import load_source

Changes = dict[str, object]

PLAIN: Changes = {}
ALL_ON: Changes = {
    "vehicle.gear": "auto",
    "vehicle.suspension": True,
    "vehicle.hydraulics": "detailed",
    "road_class": "B",
    "grip_variation": 0.1,
}
CARS = {"plain": PLAIN, "everything on": ALL_ON}
TARGETS = {  # for each mean
    "plain": {"dry": 0.95, "wet": 0.95, "snow": 0.95, "ice": 0.95},
    "everything on": {"dry": 0.90, "wet": 0.90, "snow": 0.85, "ice": 0.85},
}
MODES = ("pressure", "valve")
SEEDS, OTHER_SEEDS = range(1000, 1020), range(2000, 2040)
PRESETS = ("van", "van-laden", "compact-laden", "saloon-laden", "ev-laden")
STEPS = (("dry", "wet"), ("dry", "snow"), ("wet", "ice"), ("snow", "ice"))  # and back
EDGE_M, SETTLING_ROWS, FRICTION_TARGET = 40, 500, 0.15
WHEELS = ("fl", "fr", "rl", "rr")

BUILDER, STOP = Builder(controller=None), load_source("abs-stop")


def stop(changes: Changes) -> tuple[float, float]:
    """The efficiency, and the longest lock above 15 km/h."""
    scenario = STOP.changed(changes).scenario
    setup = BUILDER.build(scenario)
    record = BUILDER.run_in_memory(setup, setup.judge.channels)
    metrics = setup.judge.score(record, scenario, Conduct()).metrics
    return metrics["braking_efficiency"], metrics["longest_lock_s"]


def other_car(seed: int) -> Changes:
    draw = random.Random(seed).uniform
    conditions: Changes = {"seed": seed, "speed_kph": draw(60, 160)}
    if seed % 4 == 0:
        return conditions | {"vehicle": PRESETS[seed % len(PRESETS)]}
    mass_kg = draw(1100, 2100)
    return conditions | {
        "vehicle.mass_kg": mass_kg,
        "vehicle.yaw_inertia_kgm2": 2500 * mass_kg / 1500,
        "vehicle.wheel_inertia_kgm2": draw(0.8, 2.0),
        "vehicle.brake_gain_front_nm_per_bar": 24 * draw(0.8, 1.3),
        "vehicle.brake_gain_rear_nm_per_bar": 10 * draw(0.8, 1.3),
    }


def efficiency_table(car: str) -> list[str]:
    """Prints it, and returns what misses its target."""
    print(f"\n| Road, {car} | By wire | Valves | Other cars, by wire | Other cars, valves | Longest lock |")
    print("|---|---|---|---|---|---|")
    missed, samples = [], ([{"seed": seed} for seed in SEEDS], list(map(other_car, OTHER_SEEDS)))
    for road, target in TARGETS[car].items():
        groups = [
            np.array([stop({**each, **CARS[car], "road": road, "brake_mode": mode}) for each in sample])
            for sample, mode in itertools.product(samples, MODES)
        ]
        lock_s = max(group[:, 1].max() for group in groups)
        cells = [f"{group[:, 0].mean():.3f} ({group[:, 0].min():.3f})" for group in groups]
        print(f"| {road} | {' | '.join(cells)} | {lock_s:g} s |")
        if lock_s or any(group[:, 0].mean() < target for group in groups):
            missed.append(f"{road}, {car}")
    return missed


def friction_error(before: str, after: str, changes: Changes) -> float:
    """Half a second after the front axle has met the new road, against the mean friction under the wheels."""
    patches = [{"road": after, "from_x_m": EDGE_M}]
    scenario = STOP.changed(
        {**changes, "road": before, "patches": patches, "speed_kph": 110, "duration_s": 3}
    )
    peaks, loads = ([f"{name}_{wheel}_n" for wheel in WHEELS] for name in ("peak_fx", "load"))
    record = BUILDER.run_in_memory(BUILDER.build(scenario.scenario), ["x_m", "controller.mu", *peaks, *loads])
    row = np.argmax(record["x_m"] + scenario.scenario.vehicle.cg_to_front_m > EDGE_M) + SETTLING_ROWS
    truth = sum(record[name][row] for name in peaks) / sum(record[name][row] for name in loads)
    return abs(record["controller.mu"][row] / truth - 1)


def friction_table() -> list[str]:
    print(f"\n| Error of the friction estimate | {' | '.join(CARS)} |\n|---|---|---|")
    missed, sample = [], [*({"seed": seed} for seed in SEEDS[:5]), *map(other_car, OTHER_SEEDS[:10])]
    for before, after in itertools.chain.from_iterable((step, step[::-1]) for step in STEPS):
        groups = [
            [
                friction_error(before, after, {**each, **parts, "brake_mode": mode})
                for each, mode in itertools.product(sample, MODES)
            ]
            for parts in CARS.values()
        ]
        print(f"| {before} to {after} | {' | '.join(f'{np.mean(g):.0%} ({max(g):.0%})' for g in groups)} |")
        if np.max(groups) > FRICTION_TARGET:
            missed.append(f"{before} to {after}")
    return missed


def main() -> int:
    missed = [*itertools.chain.from_iterable(map(efficiency_table, CARS)), *friction_table()]
    print("\nMean (worst).", f"Missed: {'; '.join(missed)}." if missed else "Every target is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
