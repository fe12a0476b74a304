"""Time and peak memory of a one-hour run, its report and its export, as ratios to a run a tenth as long.

python benchmarks/long_run.py [SECONDS]     an hour needs 7 GB of temporary disk space
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds and peak MB of one hil command."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "hil", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"hil {arguments[0]} ended with status {process.returncode}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def measure_commands(duration_s: float) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        figures = {
            "run": measure("run", "cruise", "--clock", "lockstep", "--duration", duration_s, "--out", run),
            "report": measure("report", run),
            "export": measure("export", run, Path(scratch, "signals.csv")),
        }
        print(f"{duration_s:g} s: report.html is {(run / 'report.html').stat().st_size / 1e6:.1f} MB")
    return figures


def main(duration_s: float = 3600) -> None:
    measure_commands(1)  # fills the compile cache
    short, long = measure_commands(duration_s / 10), measure_commands(duration_s)
    for command, (seconds, megabytes) in long.items():
        time_ratio, memory_ratio = seconds / short[command][0], megabytes / short[command][1]
        print(f"{command:6} {seconds:6.1f} s ({time_ratio:.1f}x)  {megabytes:5.0f} MB ({memory_ratio:.2f}x)")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
