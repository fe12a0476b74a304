"""Jitter of the 1 ms frame of `hil run` on each of two buses, beside that on one. Linux only.

    python benchmarks/buses.py [--seconds 3] [--rounds 3]

The bench sends as much on the second bus as on the first. Each figure is the median of alternating rounds.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from wire import arrivals_on_links, hil_run, jitter_us

from hil.bus.loading import BENCH_DBC, BUILT_IN_MAPS

PERCENTILES = (50, 99, 99.9)
TARGET = 2  # the most that either link's p99 may be, over that of a single bus


def write_two_buses(folder: Path) -> Path:
    one = BUILT_IN_MAPS["pressure"].read_text()
    sent = one[one.index("[send]") : one.index("[receive]")]
    sent += one[one.index("[messages.Motion]") : one.index("[messages.BrakePressure]")]
    (folder / BENCH_DBC.name).write_bytes(BENCH_DBC.read_bytes())
    (folder / "two.toml").write_text(one + sent.replace("[", "[buses.second."))
    return folder / "two.toml"


def one_round(links: int, seconds: float) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def command(first: str, second: str = "") -> list[str]:
            further = [f"--map={write_two_buses(folder)}", f"--bus=second=slcan:{second}"] if second else []
            return hil_run(first, seconds, folder / "run", "--controller", "none", *further)

        arrivals = arrivals_on_links(command, links, stdout=subprocess.DEVNULL)
    return [np.percentile(jitter_us(times_ns), PERCENTILES) for times_ns in arrivals]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rounds = [one_round(1, options.seconds) + one_round(2, options.seconds) for _ in range(options.rounds)]
    figures = np.median(rounds, axis=0)
    print(f"{'jitter in µs':<16}" + "".join(f"{f'p{q}':>10}" for q in PERCENTILES))
    for link, values in zip(("one bus", "first of two", "second of two"), figures, strict=True):
        print(f"{link:<16}" + "".join(f"{value:>10.1f}" for value in values))
    alone, *of_two = figures[:, PERCENTILES.index(99)]
    ratio = max(of_two) / alone
    print(f"p99: {ratio:.2f} of a single bus's; target {TARGET}: {'met' if ratio <= TARGET else 'MISSED'}")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main())
