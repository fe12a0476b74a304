"""What a step costs through `hil run` and `hil suite`, on the wall clock, and how much a suite writes.

python benchmarks/commands.py [--seconds 1800] [--only run|suite]

A step of a long run leaves out the start-up: it is the time that a long run takes beyond a short one.
"""

import argparse
import collections
import compileall
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from yardstick import report, report_step

import hil

RUN_TARGETS = {"--no-log": 37, "": 8}  # steps in the time of the yardstick
SUITE_TARGET, MOST_BYTES = 4, 200
SHORT_S = 60  # long enough to fill a report
ROUNDS = 2


class Cost(NamedTuple):
    seconds: float
    steps: int
    bytes_by_suffix: collections.Counter[str]


def cost_of(command: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        start_s = time.perf_counter()
        arguments = [sys.executable, "-m", "hil", *command.split(), f"--out={folder}"]
        subprocess.run(arguments, stdout=subprocess.DEVNULL, check=True)
        seconds, summary = time.perf_counter() - start_s, hil.open_run(folder).summary
        sizes = collections.Counter[str]()
        for path in filter(Path.is_file, Path(folder).rglob("*")):
            sizes[path.suffix] += path.stat().st_size
    runs = [summary, *(run.summary for run in summary.descendants())]
    return Cost(seconds, sum(run.timing.ticks for run in runs), sizes)


def fastest(command: str) -> Cost:
    return min((cost_of(command) for _ in range(ROUNDS)), key=lambda cost: cost.seconds)


def long_run(option: str, seconds: float) -> bool:
    short, long = (
        fastest(f"run cruise --clock=lockstep --duration={s} {option}") for s in (SHORT_S, seconds)
    )
    step_ns = 1e9 * (long.seconds - short.seconds) / (long.steps - short.steps)
    met = report_step(f"hil run {option or 'with all its files'}", step_ns, RUN_TARGETS[option])
    report("  start-up included", f"{long.seconds:.1f} s, {seconds / long.seconds:.0f} times real time")
    return met


def suite() -> bool:
    cost = fastest("suite braking stability --jobs=2")
    is_fast = report_step("hil suite braking stability", 1e9 * cost.seconds / cost.steps, SUITE_TARGET)
    report(
        "  start-up included", f"{cost.seconds:.1f} s, {cost.steps / 1000 / cost.seconds:.0f} times real time"
    )
    size = cost.bytes_by_suffix.total() / cost.steps
    is_small = report("  bytes for each tick", f"{size:.0f}", f"at most {MOST_BYTES}", size <= MOST_BYTES)
    for suffix, part in cost.bytes_by_suffix.most_common():
        report(f"    in {suffix} files", f"{part / cost.steps:.1f}")
    return is_fast and is_small


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=1800)
    parser.add_argument("--only", choices=("run", "suite"))
    options = parser.parse_args()
    compileall.compile_dir(Path(hil.__file__).parent, quiet=1)  # as pip does when it installs
    met = [long_run(option, options.seconds) for option in RUN_TARGETS if options.only != "suite"]
    return all([*met, options.only == "run" or suite()])


if __name__ == "__main__":
    sys.exit(not main())
