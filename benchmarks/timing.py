"""Jitter of the 1 ms frame of `hil run`, with logging on, beside what python-can does by itself. Linux only.

    python benchmarks/timing.py [--seconds 5] [--rounds 5] [--only idle|busy]

Each figure is the median of alternating rounds, measured from outside the sender. The targets with real-time
priority need the right to take it; the benchmark gives that right up for the rows that are without.
"""

import argparse
import contextlib
import ctypes
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from wire import WARM_UP_FRAMES, WHEEL_SPEEDS_ID, arrival_times_ns, hil_run, jitter_us

BASELINES = ("sleep", "send_periodic")
BENCH, UNPRIVILEGED = "hil run", "hil run, no privilege"
SCRIPTED = "with a busy script"
SENDERS = (*BASELINES, BENCH, UNPRIVILEGED, SCRIPTED)
SCRIPT_TARGET = 2  # the most that a script may multiply p99 by
SCRIPT = """
import sys, hil
channel, seconds, out = sys.argv[1:]
with hil.Rig(interface="slcan", channel=channel, controller="none") as rig:
    with rig.start("cruise", duration=float(seconds), out=out) as run:
        while run.get("time_s") < float(seconds):
            sum(range(2_000_000)), sum(n * n for n in range(200_000))  # the first never lets go of the GIL
"""
PERCENTILES = (50, 99, 99.9)
TARGETS = {  # the most that the bench's jitter may be, over the better baseline's
    ("idle", BENCH, 99): 1 / 2,
    ("busy", BENCH, 99): 1 / 50,
    ("busy", UNPRIVILEGED, 99): 1.2,
    ("busy", UNPRIVILEGED, 99.9): 1.2,
}
PR_CAPBSET_DROP, CAP_IPC_LOCK, CAP_SYS_NICE = 24, 14, 23


def give_up_privilege() -> None:
    resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
    for capability in (CAP_IPC_LOCK, CAP_SYS_NICE):
        ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)


@contextlib.contextmanager
def busy_cpus(count: int) -> Iterator[None]:
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def one_round(sender: str, seconds: float) -> np.ndarray:
    if sender in BASELINES:
        script = [sys.executable, str(Path(__file__).with_name("baseline_sender.py")), sender]
        times_ns = arrival_times_ns(lambda channel: [*script, channel, str(WHEEL_SPEEDS_ID), str(seconds)])
        return np.percentile(jitter_us(times_ns), PERCENTILES)
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        times_ns = arrival_times_ns(
            lambda channel: (
                [sys.executable, "-c", SCRIPT, channel, str(seconds), str(run)]
                if sender == SCRIPTED
                else hil_run(channel, seconds, run, "--controller", "none")
            ),
            stdout=subprocess.DEVNULL,
            preexec_fn=give_up_privilege if sender == UNPRIVILEGED else None,
        )
        times_ns = times_ns[: round(1000 * seconds) - WARM_UP_FRAMES]  # a rig stays parked as it writes files
        granted = json.loads((run / "summary.json").read_text())["timing"]["host"]["realtime_priority"]
    if granted != (sender != UNPRIVILEGED):
        print(f"note: '{sender}' ran {'with' if granted else 'without'} real-time priority", file=sys.stderr)
    return np.percentile(jitter_us(times_ns), PERCENTILES)


def report(load: str, figures: dict[str, np.ndarray]) -> bool:
    best = np.min([figures[name] for name in BASELINES], axis=0)
    print(f"\n{load + ', jitter in µs':<24}" + "".join(f"{f'p{q}':>10}" for q in PERCENTILES))
    for sender, values in figures.items():
        print(f"{sender:<24}" + "".join(f"{value:>10.1f}" for value in values))
    met = []
    for (condition, sender, q), target in TARGETS.items():
        if condition == load:
            ratio = (figures[sender] / best)[PERCENTILES.index(q)]
            met.append(ratio <= target)
            verdict = "met" if met[-1] else "MISSED"
            print(f"{sender}, p{q}: {ratio:.4f} of the better baseline; target {target:g}: {verdict}")
    ratio = (figures[SCRIPTED] / figures[BENCH])[PERCENTILES.index(99)]
    met.append(ratio <= SCRIPT_TARGET)
    print(
        f"{SCRIPTED}, p99: {ratio:.2f} of {BENCH}; target {SCRIPT_TARGET}: {'met' if met[-1] else 'MISSED'}"
    )
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=("idle", "busy"))
    options = parser.parse_args()
    met = []
    for load in [options.only] if options.only else ["idle", "busy"]:
        with busy_cpus(len(os.sched_getaffinity(0)) if load == "busy" else 0):
            rounds = [[one_round(name, options.seconds) for name in SENDERS] for _ in range(options.rounds)]
        met.append(report(load, dict(zip(SENDERS, np.median(rounds, axis=0), strict=True))))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
