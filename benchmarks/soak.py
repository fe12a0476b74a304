"""Ten minutes of `hil run` with the reference controller and 50 rest-bus messages. Linux only.

    python benchmarks/soak.py [--seconds 600]

It checks for drift on the wire, for growing memory, and for deadlines that the bench missed by its own fault.
"""

import argparse
import contextlib
import mmap
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from wire import arrival_times_ns, hil_run, jitter_us

from hil.bus.loading import BENCH_DBC, BUILT_IN_MAPS
from hil.recording.folder import open_record, read_summary

REST_BUS = {f"Rest{number}": (10, 20, 50, 100, 1000)[number % 5] for number in range(50)}  # periods in ms
PERIOD_NS = 1_000_000
MAX_DRIFT_PPM = 1
MAX_GROWTH_MB = 2


def write_layout(folder: Path) -> Path:
    """The bench's own DBC and map, with the rest-bus added. Returns the map."""
    messages = "".join(
        f'BO_ {0x400 + number} {name}: 8 Bench\n SG_ Counter : 0|4@1+ (1,0) [0|15] "" ECU\n\n'
        for number, name in enumerate(REST_BUS)
    )
    text = BENCH_DBC.read_text()
    (folder / BENCH_DBC.name).write_text(text.replace("\nBO_ ", f"\n{messages}BO_ ", 1))
    tables = "".join(
        f'[messages.{name}]\nperiod_ms = {ms}\ncounter = "Counter"\n' for name, ms in REST_BUS.items()
    )
    signal_map = folder / "soak.toml"
    signal_map.write_text(f"rest_bus = {list(REST_BUS)}\n{BUILT_IN_MAPS['pressure'].read_text()}\n{tables}")
    return signal_map


def resident_mb(pid: int) -> float:
    """Of a process and its children, without libraries and the shared rings, whose size is fixed."""
    with contextlib.suppress(OSError):
        _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return (resident - shared) * mmap.PAGESIZE / 1e6 + sum(resident_mb(int(child)) for child in children)
    return np.nan


def drift_ppm(times_ns: np.ndarray) -> float:
    """From the frames' phase, which a frame left out after a stall does not change."""
    by_second_ns = (times_ns - times_ns[0])[: len(times_ns) // 1000 * 1000].reshape(-1, 1000)
    phase_rad = np.unwrap(np.angle(np.exp(2j * np.pi * (by_second_ns % PERIOD_NS) / PERIOD_NS).mean(axis=1)))
    return 1e6 * np.polyfit(by_second_ns.mean(axis=1), phase_rad / (2 * np.pi) * PERIOD_NS, 1)[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=600)
    seconds = parser.parse_args().seconds
    memory_mb: list[float] = []
    with tempfile.TemporaryDirectory() as name:
        run = Path(name, "run")
        options = ["--controller=reference", f"--map={write_layout(Path(name))}", "--bitrate=1000000"]
        times_ns = arrival_times_ns(
            lambda channel: hil_run(channel, seconds, run, *options),
            each_second=lambda pid: memory_mb.append(resident_mb(pid)),
            stdout=subprocess.DEVNULL,
        )
        summary, compute_us = read_summary(run), open_record(run)["compute_us"]

    settled_mb = memory_mb[3:-2]
    growth_mb, drift, too_long = (
        max(settled_mb) - settled_mb[0],
        drift_ppm(times_ns),
        (compute_us > 1000).sum(),
    )
    p99, p99_9, top = np.percentile(jitter_us(times_ns), [99, 99.9, 100])
    print(f"host: {summary.timing.host}")
    print(f"wire jitter: p99 {p99:.1f} µs, p99.9 {p99_9:.1f} µs, max {top:.0f} µs")
    print(f"compute time in µs: {summary.timing.compute_us}")
    checks = {
        f"verdict {summary.verdict} {' '.join(summary.reasons)}": summary.verdict == "pass",
        f"drift {drift:.3f} ppm": abs(drift) < MAX_DRIFT_PPM,
        f"memory {settled_mb[0]:.0f} MB, growing by {growth_mb:.1f} MB": growth_mb < MAX_GROWTH_MB,
        f"{summary.timing.missed_deadlines} of {summary.timing.ticks} deadlines missed; "
        f"{too_long} ticks took over 1 ms, and the rest woke late": too_long == 0,
    }
    for finding, met in checks.items():
        print(f"{finding}: {'met' if met else 'MISSED'}")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
