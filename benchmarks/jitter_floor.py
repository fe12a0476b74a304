"""Jitter of the 1 ms frame of `hil run`, with logging on, beside that of a bare C sender. Linux only.

    python benchmarks/jitter_floor.py [--seconds 2] [--rounds 3] [--only idle|busy]

Each figure is the median of alternating rounds. It needs a C compiler and the right to real-time priority.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import BENCH, PERCENTILES, busy_cpus, one_round
from wire import WHEEL_SPEEDS_ID, arrival_times_ns, jitter_us
from yardstick import report

TARGETS = {99: 1.5, 99.9: None}  # the most that the bench's jitter may be, over the bare sender's


def bare_round(sender: Path, seconds: float) -> np.ndarray:
    numbers = str(WHEEL_SPEEDS_ID), str(round(1000 * seconds))
    times_ns = arrival_times_ns(lambda channel: [str(sender), channel.rpartition(":")[2], *numbers])
    return np.percentile(jitter_us(times_ns), PERCENTILES)


def compare(load: str, sender: Path, seconds: float, rounds: int) -> bool:
    with busy_cpus(len(os.sched_getaffinity(0)) if load == "busy" else 0):
        pairs = [[bare_round(sender, seconds), one_round(BENCH, seconds)] for _ in range(rounds)]
    met = []
    for percentile, target in TARGETS.items():
        floor_us, bench_us = np.median(pairs, axis=0)[:, PERCENTILES.index(percentile)]
        ratio = bench_us / floor_us
        figure = f"{ratio:.2f} ({bench_us:.1f} and {floor_us:.1f} µs)"
        name = f"{load}, p{percentile}: hil over the bare sender"
        met.append(
            report(name, figure, f"at most {target}", ratio <= target) if target else report(name, figure)
        )
    return all(met)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=("idle", "busy"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sender = Path(folder, "bare_sender")
        subprocess.run(["cc", "-O2", "-o", sender, Path(__file__).with_name("bare_sender.c")], check=True)
        loads = [options.only] if options.only else ["idle", "busy"]
        met = [compare(load, sender, options.seconds, options.rounds) for load in loads]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
