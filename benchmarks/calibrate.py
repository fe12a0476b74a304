"""`hil tune` on the C example as a process, over slcan and XCP, from a poor calibration.

python benchmarks/calibrate.py [--seed N] [--clock lockstep] [--out DIR]

It takes about 20 minutes. In lockstep it tunes ecu.so, in one. With --out it can resume.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hil.controllers.c_ecu import build_ecu
from tune import compared, read
from yardstick import report

import hil

POOR = {
    **{"target_slip_front": 0.28, "target_slip_rear": 0.2, "foresight_s": 0.02, "learning_s": 1.2},
    **{"gain_front_bar_per_mps": 0.4, "gain_rear_bar_per_mps": 0.4},
}
CONDITIONS = {
    "grid": {"road": "dry,wet,snow"},
    "random": {"vehicle.mass_kg": "1400:1800", "speed_kph": "40:60"},
}
TARGET_PERCENT = 2


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--clock", choices=["realtime", "lockstep"], default="realtime")
    parser.add_argument("--out", type=Path)
    given = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder = given.out or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        program = build_ecu(folder / "ecu")
        rig = {"a2l": program.with_suffix(".a2l"), "controller": program.with_suffix(".so")}
        if given.clock == "realtime":
            ecu = stack.enter_context(subprocess.Popen([program], stdout=subprocess.PIPE, text=True))
            stack.callback(ecu.kill)
            rig |= {"controller": "external", "interface": "slcan", "channel": ecu.stdout.readline().strip()}

        start_s = time.perf_counter()
        tuning = hil.tune(
            "abs-stop", parameters=POOR, seed=given.seed, out=folder / "tune", **CONDITIONS, **rig
        )
        minutes, rows = (time.perf_counter() - start_s) / 60, read(tuning.table)
        poor, tuned = ([row for row in rows if row["calibration"] == side] for side in ("before", "after"))
        shipped = [  # the ECU's own values, which it has been given back
            read(hil.sweep("abs-stop", out=folder / f"shipped-{row['seed']}", **same(row), **rig).table)[0]
            for row in tuned
        ]

    print(f"Stopping distance against the ECU's own calibration, in {len(shipped)} held-out stops")
    (_, usually_passed), (percent, passed) = compared(shipped, shipped), compared(tuned, shipped)
    report("Its own", f"{usually_passed} passed")
    report("Poor", "{:+.1f}%, {} passed".format(*compared(poor, shipped)))
    report("Search", f"{tuning.metrics['runs']:.0f} runs in {minutes:.1f} minutes")
    is_close = percent <= TARGET_PERCENT and passed >= usually_passed
    return report("Tuned", f"{percent:+.1f}%, {passed} passed", f"within {TARGET_PERCENT}%", is_close)


def same(row: dict[str, str]) -> dict[str, object]:
    """The options of a sweep that has just this row's conditions."""
    keys = [*CONDITIONS["grid"], *CONDITIONS["random"]]
    return {"grid": {key: row[key] for key in keys}, "seed": int(row["seed"])}


if __name__ == "__main__":
    sys.exit(not main())
