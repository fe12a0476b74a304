"""The yardstick for speed: one call of the multi-body model in commonroad-vehicle-models."""

import functools
import timeit
from collections.abc import Callable

from vehiclemodels.init_mb import init_mb
from vehiclemodels.parameters_vehicle2 import parameters_vehicle2
from vehiclemodels.vehicle_dynamics_mb import vehicle_dynamics_mb


def best_ns(function: Callable[[], object], calls: int = 1, rounds: int = 100) -> float:
    """The time of one call in the fastest round, which is the one that was least disturbed."""
    return min(timeit.repeat(function, number=calls, repeat=rounds)) / calls * 1e9


@functools.cache
def yardstick_ns() -> float:
    parameters = parameters_vehicle2()
    state = init_mb([0, 0, 0, 20, 0, 0, 0], parameters)
    return best_ns(lambda: vehicle_dynamics_mb(state, [0.1, -3.0], parameters), calls=50, rounds=200)


def report(name: str, figure: str, target: str = "", met: bool = True) -> bool:
    print(f"{name:<42}{figure:<34}{target and f'{target}: '}{target and ('met' if met else 'MISSED')}")
    return met


def report_step(name: str, step_ns: float, target: int) -> bool:
    ratio = yardstick_ns() / step_ns
    return report(name, f"1/{ratio:.1f} ({step_ns:.0f} ns)", f"at most 1/{target}", ratio >= target)
