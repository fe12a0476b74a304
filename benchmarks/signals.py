"""What 224 further signals, 20 of them driven, cost in real time and in lockstep.

    python benchmarks/signals.py [--rounds 5] [--seconds 10]

Both sides send the same frames, so the difference is that of naming the signals.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from yardstick import best_ns, report

import hil
from hil.bus.loading import BENCH_DBC, BUILT_IN_MAPS
from hil.scenarios.build import Builder
from hil.scenarios.source import load_source

MESSAGES, SIGNALS_EACH, DRIVEN = 28, 8, 20
RECORDED = {
    "record": ["Rest*.*"],
    "stimuli": {f"Rest{number}.S0": [[0, 0], [60, 25]] for number in range(DRIVEN)},
}


def write_map(folder: Path) -> Path:
    """The bench's own DBC and map, with a rest-bus at 20 ms."""
    signals = "".join(f' SG_ S{n} : {8 * n}|8@1+ (0.1,0) [0|0] "V" ECU\n' for n in range(SIGNALS_EACH))
    names = [f"Rest{number}" for number in range(MESSAGES)]
    messages = "".join(f"BO_ {0x400 + n} {name}: 8 Bench\n{signals}\n" for n, name in enumerate(names))
    (folder / BENCH_DBC.name).write_text(BENCH_DBC.read_text().replace("\nBO_ ", f"\n{messages}BO_ ", 1))
    periods = "".join(f"[messages.{name}]\nperiod_ms = 20\n" for name in names)
    (folder / "map.toml").write_text(
        f"rest_bus = {names}\n{BUILT_IN_MAPS['pressure'].read_text()}\n{periods}"
    )
    return folder / "map.toml"


def step_ns(signal_map: Path, changes: dict[str, Any]) -> float:
    """In memory, as in a sweep."""
    scenario = load_source("cruise").changed({"duration_s": 5, **changes}).scenario
    builder = Builder(controller=None, signal_map=signal_map)
    return best_ns(lambda: builder.run_in_memory(builder.build(scenario), ["time_s"]), rounds=50) / 5000


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=10)
    options, timings = parser.parse_args(), {"without": [], "with": []}
    with tempfile.TemporaryDirectory() as name:
        signal_map = write_map(Path(name))
        for number in range(options.rounds):
            for side, changes in zip(timings, ({}, RECORDED), strict=True):
                out = Path(name, f"{side}-{number}")
                result = hil.run("cruise", map=signal_map, set=changes, duration=options.seconds, out=out)
                result.assert_verdict("pass")
                timings[side].append(result.summary.timing)
        steps_ns = [step_ns(signal_map, changes) for changes in ({}, RECORDED)]
    for side, runs in timings.items():
        compute_us = statistics.median(timing.compute_us.p99 for timing in runs)
        report(f"Real time, {side}: p99 of a tick", f"{compute_us:.0f} µs")
    report("Lockstep step, without and with", "{:.0f} and {:.0f} ns".format(*steps_ns))
    without, missed = (
        statistics.median(timing.missed_deadlines for timing in runs) for runs in timings.values()
    )
    return report(
        "Missed deadlines in a run, median", f"{missed:g}", f"at most {without:g}", missed <= without
    )


if __name__ == "__main__":
    sys.exit(not main())
