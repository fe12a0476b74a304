"""Jitter of the 1 ms frame of `hil run --live` with its page open, beside the same run without. Linux only.

    python benchmarks/live_view.py [--seconds 5] [--rounds 5] [--unprivileged]

It measures as timing.py does. Headless Chromium, found on the PATH, draws the page on this host, in software.
"""

import argparse
import concurrent.futures
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, sync_playwright
from timing import PERCENTILES, give_up_privilege
from wire import arrival_times_ns, hil_run, jitter_us

PLAIN, OPEN, HUNG, CLOSED = CASES = ("no live view", "page open", "page hung", "page closed")
TARGET_RATIO = 2  # at p99, over the run without a live view, with real-time priority


def one_round(case: str, browser: Browser, seconds: float, unprivileged: bool) -> np.ndarray:
    options = ["--controller", "none", *(["--live"] if case != PLAIN else [])]
    readable, writable = os.pipe()
    with (
        tempfile.TemporaryDirectory() as folder,
        os.fdopen(readable) as messages,
        os.fdopen(writable, "w") as stderr,
        browser.new_page(viewport={"width": 1440, "height": 860}) as page,
        concurrent.futures.ThreadPoolExecutor() as pool,
    ):
        times_ns = pool.submit(
            arrival_times_ns,
            lambda channel: hil_run(channel, seconds, Path(folder, "run"), *options),
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            preexec_fn=give_up_privilege if unprivileged else None,
        )
        times_ns.add_done_callback(lambda _: stderr.close())
        if case != PLAIN:
            page.goto(next(line for line in messages if line.startswith("Live view:")).split()[-1])
            page.click("#start")
            page.wait_for_selector("#stop:enabled")
        if case == HUNG:
            page.evaluate(f"for (const end = Date.now() + {seconds * 1000}; Date.now() < end; );")
        elif case == CLOSED:
            page.close()
        return np.percentile(jitter_us(times_ns.result()), PERCENTILES)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--unprivileged", action="store_true", help="without real-time priority")
    options = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        rounds = [
            [one_round(case, browser, options.seconds, options.unprivileged) for case in CASES]
            for _ in range(options.rounds)
        ]
    figures = np.median(rounds, axis=0)
    ratios = (figures / figures[0])[:, PERCENTILES.index(99)]
    print(f"{'jitter in µs':<16}" + "".join(f"{f'p{q}':>10}" for q in PERCENTILES) + f"{'p99 ratio':>12}")
    for case, values, ratio in zip(CASES, figures, ratios, strict=True):
        print(f"{case:<16}" + "".join(f"{value:>10.1f}" for value in values) + f"{ratio:>12.2f}")
    if options.unprivileged:
        return 0
    print(f"target, a ratio of {TARGET_RATIO} at most: {'met' if max(ratios) <= TARGET_RATIO else 'MISSED'}")
    return int(max(ratios) > TARGET_RATIO)


if __name__ == "__main__":
    sys.exit(main())
