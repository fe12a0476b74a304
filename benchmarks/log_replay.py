"""Time and peak memory of the replay of a one-hour log, as ratios to a log a tenth as long.

python benchmarks/log_replay.py [SECONDS [SUFFIX [CLOCK]]]     an hour needs 6 GB of temporary disk space
"""

import itertools
import sys
import tempfile
from pathlib import Path

import can
from long_run import measure
from yardstick import report

import hil

LAP_S = 0.15  # all counters of the bench's DBC come round in that time


def write_log(path: Path, lap: list[can.Message], duration_s: float) -> None:
    times_s = [message.timestamp for message in lap]
    with can.Logger(path) as writer:
        for number, (message, time_s) in itertools.product(
            range(round(duration_s / LAP_S)), zip(lap, times_s, strict=True)
        ):
            message.timestamp = time_s + number * LAP_S
            writer(message)


def main(duration_s: float = 3600, suffix: str = ".blf", clock: str = "lockstep") -> None:
    figures = []
    with tempfile.TemporaryDirectory() as scratch:
        changes = {"sensors": "ideal", "speed_kph": 0}
        first = hil.run("cruise", clock="lockstep", duration=2, set=changes, out=Path(scratch, "first"))
        messages = list(can.BLFReader(first.folder / "can.blf"))
        lap = [m for m in messages if -5e-4 < m.timestamp - messages[0].timestamp - 1.5 < LAP_S - 5e-4]
        for seconds in (1.5, duration_s / 10, duration_s):  # the first fills the compile cache
            write_log(log := Path(scratch, f"{seconds}{suffix}"), lap, seconds)
            out = Path(scratch, f"run-{seconds}")
            figures.append(measure("run", "replay", "--inputs", log, "--clock", clock, "--out", out))
    _, (short_s, short_mb), (long_s, long_mb) = figures
    frames = len(lap) * duration_s / LAP_S
    speed = f"{long_s:.0f} s, {duration_s / long_s:.1f} times real time"
    report(f"{duration_s:g} s, {frames:,.0f} frames, all files", speed)
    met = [
        report("Time against a tenth of it", f"{long_s / short_s:.1f} times", "11", long_s < 11 * short_s),
        report(
            "Peak memory",
            f"{long_mb:.0f} MB against {short_mb:.0f} MB",
            "1.1 times",
            long_mb < 1.1 * short_mb,
        ),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:2]), *sys.argv[2:])
