"""The rate and memory of `hil sweep` on every core, measured through the command.

python benchmarks/sweep.py [STOPS ...]
python benchmarks/sweep.py --varied [STOPS]

The stops differ only in their seed. The first size is held to the target rate, and the others to linear time
and flat memory. --varied compares that with stops that each have their own car, tire and road.
"""

import argparse
import contextlib
import csv
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil
from yardstick import report, yardstick_ns

CLOSED_LOOP_TARGET, KEPT_SHARE = 37, 0.8
MOST_GROWTH = 1.1
CAR_AND_ROAD = "--random=vehicle.mass_kg=1200:1900", "--random=road.peak_mu=0.7:1.1"
SPREADS = {"car and road": CAR_AND_ROAD, "car, tire and road": (*CAR_AND_ROAD, "--random=tire.b4=24:32")}
PARTS = "--set=vehicle.suspension=true", "--set=vehicle.gear=3", "--set=road_class=B"


class Cost(NamedTuple):
    seconds: float
    steps: float
    peak_mb: float


def sweep(stops: int, *options: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "hil", "sweep", *options, f"--samples={stops}", f"--out={folder}"]
        start_s = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as job, ThreadPoolExecutor() as watcher:
            peak_mb = watcher.submit(_peak_mb, psutil.Process(job.pid))
            job.wait()
            seconds = time.perf_counter() - start_s
        with Path(folder, "results.csv").open(encoding="utf-8") as file:
            steps = sum(1000 * float(row["simulated_s"]) for row in csv.DictReader(file))
    return Cost(seconds, steps, peak_mb.result())


def _peak_mb(job: psutil.Process) -> float:
    """Of the command and its workers together. Pages that they share count once for each."""
    peak = 0
    while job.is_running():
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [job, *job.children(recursive=True)]))
        time.sleep(1)
    return peak / 1e6


def varied(stops: int = 2000) -> bool:
    """The start-up is left out, or it would hide the difference."""
    met, start_s = [], min(sweep(2).seconds for _ in range(2))
    for car, parts in (("Plain", ()), ("With parts", PARTS)):
        costs = [sweep(stops, *parts, *spreads) for spreads in ((), *SPREADS.values())]
        plain, *rates = (cost.steps / (cost.seconds - start_s) for cost in costs)
        report(f"{car}, only the seed varies", f"{plain / 1000:.0f} times real time")
        for name, rate in zip(SPREADS, rates, strict=True):
            share = rate / plain
            met.append(
                report(f"  {name} vary", f"{share:.0%}", f"at least {KEPT_SHARE:.0%}", share >= KEPT_SHARE)
            )
    return all(met)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stops", nargs="*", type=int)
    parser.add_argument("--varied", action="store_true")
    options = parser.parse_args()
    if options.varied:
        return varied(*options.stops[:1])
    (first, *larger), target_ns = options.stops or [10_000], yardstick_ns() / CLOSED_LOOP_TARGET
    base = sweep(first)
    step_ns = base.seconds * 1e9 * (os.cpu_count() or 1) / base.steps
    met = [
        report(f"{first:,} stops", f"{base.seconds:.1f} s, {base.peak_mb:.0f} MB"),
        report(
            "A step on each core, start-up included", f"1/{yardstick_ns() / step_ns:.1f} ({step_ns:.0f} ns)"
        ),
        report(
            f"  share of the rate of 1/{CLOSED_LOOP_TARGET}",
            f"{target_ns / step_ns:.0%}",
            f"at least {KEPT_SHARE:.0%}",
            target_ns / step_ns >= KEPT_SHARE,
        ),
    ]
    for stops in larger:
        cost = sweep(stops)
        report(f"{stops:,} stops", f"{cost.seconds:.1f} s, {cost.peak_mb:.0f} MB")
        time_growth = cost.seconds / cost.steps / (base.seconds / base.steps)
        for name, growth in (
            ("  time for each step", time_growth),
            ("  peak memory", cost.peak_mb / base.peak_mb),
        ):
            met.append(
                report(name, f"{growth:.2f} times the first", f"at most {MOST_GROWTH}", growth <= MOST_GROWTH)
            )
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
