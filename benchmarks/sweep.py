"""The rate and memory of `hil sweep` on every core, measured through the command.

python benchmarks/sweep.py [STOPS ...]

Each stop has its own mass, road friction and seed. The first size is held to the target rate, and the
others to linear time and flat memory.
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
from speed import CLOSED_LOOP_TARGET, closed_loop_step_ns
from yardstick import report, yardstick_ns

KEPT_SHARE = 0.8
MOST_GROWTH = 1.1
SPREADS = "--random=vehicle.mass_kg=1200:1900", "--random=road.peak_mu=0.7:1.1"


class Cost(NamedTuple):
    seconds: float
    steps: float
    peak_mb: float


def sweep(stops: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "hil", "sweep", *SPREADS, f"--samples={stops}", f"--out={folder}"]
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


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stops", nargs="*", type=int, default=[10_000, 100_000])
    first, *larger = parser.parse_args().stops
    bare_ns, target_ns = closed_loop_step_ns(), yardstick_ns() / CLOSED_LOOP_TARGET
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
        report("  share of the bare closed loop's rate", f"{bare_ns / step_ns:.0%} (of {bare_ns:.0f} ns)"),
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
