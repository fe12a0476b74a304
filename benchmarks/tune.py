"""`hil tune` from a poor calibration, against the shipped one.

python benchmarks/tune.py [--seed N]

The poor calibration has each ABS parameter 70% of the way from its default to its farther bound.
"""

import argparse
import csv
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tomli_w
from hil.controllers.calibration import ABS
from yardstick import report

import hil
from hil.recording.folder import read_summary
from hil.tuning.parts import REAL_WORLD

SPOILT_SHARE = 0.7
TARGET_S, TARGET_PERCENT = 120, 1


def poor_calibration() -> dict[str, float]:
    return {
        name: default + SPOILT_SHARE * max(low - default, high - default, key=abs)
        for name, (default, low, high, _) in ABS.items()
    }


def shipped_rows(held_out: list[dict[str, str]], folder: Path) -> list[dict[str, str]]:
    """The same held-out conditions: a seed fixes the load too."""
    conditions = read_summary(folder / "tune").config["tune"]
    seeds = [int(row["seed"]) for row in held_out]
    by_condition = {}
    for name, parts in {"plain": {}, "real": REAL_WORLD}.items():
        sweep = hil.sweep(
            *conditions["scenarios"],
            random=conditions["random"],
            set=parts,
            seed=min(seeds),
            samples=len(seeds),
            out=folder / name,
        )
        by_condition |= {(row["scenario"], row["seed"], bool(parts)): row for row in read(sweep.table)}
    return [by_condition[row["scenario"], row["seed"], bool(row["road_class"])] for row in held_out]


def read(table: Path) -> list[dict[str, str]]:
    with table.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def compared(rows: list[dict[str, str]], shipped: list[dict[str, str]]) -> tuple[float, int]:
    """The stopping distance over the shipped calibration's, in percent, and the runs that passed."""
    pairs = [
        (row["stopping_distance_m"], other["stopping_distance_m"])
        for row, other in zip(rows, shipped, strict=True)
    ]
    ratio = statistics.geometric_mean(float(own) / float(other) for own, other in pairs if own and other)
    return 100 * (ratio - 1), sum(row["verdict"] == "pass" for row in rows)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "poor.toml").write_text(tomli_w.dumps({"controller": poor_calibration()}))
        command = ["tune", "--parameters=poor.toml", "--jobs=2", f"--seed={seed}", "--out=tune"]
        start_s = time.perf_counter()
        subprocess.run([sys.executable, "-m", "hil", *command], cwd=folder, check=False)
        seconds = time.perf_counter() - start_s
        rows = read(folder / "tune" / "results.csv")
        poor, tuned = ([row for row in rows if row["calibration"] == side] for side in ("before", "after"))
        shipped = shipped_rows(tuned, folder)

    print(f"\nStopping distance against the shipped calibration, in {len(shipped)} held-out runs")
    (_, usually_passed), (percent, passed) = compared(shipped, shipped), compared(tuned, shipped)
    report("Shipped", f"{usually_passed} passed")
    report("Poor", "{:+.1f}%, {} passed".format(*compared(poor, shipped)))
    close = percent <= TARGET_PERCENT and passed >= usually_passed - len(shipped) * TARGET_PERCENT / 100
    return report("Tuned", f"{percent:+.1f}%, {passed} passed", f"within {TARGET_PERCENT}%", close) & report(
        "Time on two cores", f"{seconds:.0f} s", f"under {TARGET_S} s", seconds < TARGET_S
    )


if __name__ == "__main__":
    sys.exit(not main())
