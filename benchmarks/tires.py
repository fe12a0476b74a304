"""A plant step on a full MF 6.1 tire, a million points through the API, and a fit of 100,000 rows.

python benchmarks/tires.py [FILE.tir]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from yardstick import best_ns, report, yardstick_ns

from hil import Tire, evaluate_tire, load_tire
from hil.jit import entry
from hil.plant.plant import Plant, step_plant
from hil.plant.road import RoadSettings
from hil.plant.vehicle import Vehicle
from hil.tire.fit.fit import as_tir
from hil.validation.open_loop import OpenLoop

STEP_TARGET = 37  # steps in the time of the yardstick
FIT_TARGET_S = 10
STEPS, POINTS, FIT_ROWS = 2000, 1_000_000, 100_000


def full_tire() -> Tire:
    """The default tire as MF 6.1, with shifts, combined slip, Mx, My and pressure."""
    more = {"NOMPRES": 2.3e5, "PPX1": -0.4, "PPY1": 0.5, "PHX1": 0.001, "PHY1": 0.002, "PVY1": 0.02}
    more |= {
        "QSX3": 0.1,
        "QSX4": 0.1,
        "QSX5": 1,
        "QSX6": 1,
        "QSX8": 1,
        "QSX9": 0.4,
        "QSY1": 0.01,
        "QSY7": 0.9,
    }
    return Tire(**as_tir(Tire()).tire.model_dump() | more)


@entry
def _pump_the_brakes_in_a_slalom(plant: Plant, steps: int) -> None:
    for step in range(steps):
        plant.controls.master_pressure_bar = 70.0 if step % 100 < 60 else 20.0
        plant.controls.steering_wheel_rad = abs(step % 1000 - 500) / 500 - 0.5
        step_plant(plant)


def step_ns(tire: Tire, road: str = "dry") -> float:
    car = Vehicle(roll=bool(tire.camber_per_roll))
    plants = [OpenLoop(car, (tire, tire), RoadSettings(road=road), 30).plant for _ in range(150)]
    return best_ns(lambda: _pump_the_brakes_in_a_slalom(plants.pop(), STEPS), rounds=len(plants)) / STEPS


def fit_s(tire: Tire) -> float:
    """Of the whole command, on sweeps of pure and combined slip with 2% noise."""
    random = np.random.default_rng(0)
    load_n = tire.nominal_load_n * random.choice([0.5, 0.8, 1.2, 1.5], FIT_ROWS)
    sweep = random.integers(3, size=FIT_ROWS)
    kappa = random.uniform(-1, 0.5, FIT_ROWS) * (sweep != 0)
    alpha = random.uniform(-0.25, 0.25, FIT_ROWS) * (sweep != 1)
    points = load_n, kappa, alpha, random.choice([-0.05, 0, 0.05], FIT_ROWS)
    outputs = [y + random.normal(0, 0.02 * y.max(), FIT_ROWS) for y in evaluate_tire(tire, *points)[:3]]
    with tempfile.TemporaryDirectory() as folder:
        table, header = np.column_stack([*points, *outputs]), "Fz,kappa,alpha,gamma,Fx,Fy,Mz"
        np.savetxt(Path(folder, "rig.csv"), table, "%.6g", ",", header=header, comments="")
        command = [
            sys.executable,
            "-m",
            "hil",
            "tire",
            "fit",
            f"{folder}/rig.csv",
            "--out",
            f"{folder}/fit.tir",
        ]
        start_s = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start_s


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tire", nargs="?", help="default: the default tire as MF 6.1")
    path = parser.parse_args().tire
    tire = load_tire(path) if path else full_tire()
    in_use = Tire(**tire.model_dump() | {"camber_deg": -1, "camber_per_roll": 0.7, "thermal": True})
    met = [report("Yardstick", f"{yardstick_ns():.0f} ns")]
    for name, time_ns, target in (
        ("Plant step, dry", step_ns(tire), STEP_TARGET),
        ("Plant step, wet", step_ns(tire, "wet"), STEP_TARGET),
        ("With roll, camber gain and temperature", step_ns(in_use), 0),
    ):
        ratio, wanted = yardstick_ns() / time_ns, f"at most 1/{target}" if target else ""
        met.append(report(name, f"1/{ratio:.1f} ({time_ns:.0f} ns)", wanted, ratio >= target))

    low, high = [0.3 * tire.nominal_load_n, -1, -0.3, -0.1], [2 * tire.nominal_load_n, 1, 0.3, 0.1]
    points = np.random.default_rng(0).uniform(low, high, (POINTS, 4)).T.copy()
    compiled_ns = best_ns(lambda: evaluate_tire(tire, *points), rounds=5)
    numpy_ns = best_ns(lambda: evaluate_tire(tire, *points, compiled=False), rounds=2)
    report("A million points", f"{compiled_ns / 1e9:.2f} s, {numpy_ns / compiled_ns:.1f} times NumPy's speed")
    seconds = fit_s(tire)
    met.append(
        report("Fit of 100,000 rows", f"{seconds:.1f} s", f"under {FIT_TARGET_S} s", seconds < FIT_TARGET_S)
    )
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
