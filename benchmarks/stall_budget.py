"""How far stalls move the C example's stopping distance, in the runs that the default budget accepts.

The ECU is on slcan. The wall clock is simulated, so the only stalls are the random ones made here.
"""

import random
import sys
import tempfile
from pathlib import Path

import pytest
from hil.controllers.c_ecu import build_ecu

import hil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from c_ecu import running
from stalls import answer_in_the_next_tick, stall

STOPS = [("dry", 100), ("dry", 60), ("wet", 70), ("snow", 40)]
RUNS = 60


def stop(program, settings, stalls):
    with (
        pytest.MonkeyPatch.context() as patch,
        running(program) as (_, channel),
        tempfile.TemporaryDirectory() as out,
    ):
        answer_in_the_next_tick(patch, stall(patch, stalls))
        return hil.run(interface="slcan", channel=channel, set=settings, log=False, out=out)


def main(program):
    draw = random.Random(126)
    for road, speed_kph in STOPS:
        settings = {"road": road, "speed_kph": speed_kph}
        calm = stop(program, settings, {})
        errors = {"pass": [], "fail": [], "invalid": []}
        for _ in range(RUNS):
            longest_ms, count = draw.choice([2, 5, 9, 20, 90]), draw.choice([1, 1, 2, 4, 10, 30])
            rows = draw.sample(range(calm.summary.timing.ticks), count)
            result = stop(
                program, settings, {row: draw.randint(1 + longest_ms // 2, longest_ms) for row in rows}
            )
            ratio = (result.metrics["stopping_distance_m"] or 0) / calm.metrics["stopping_distance_m"]
            errors[result.verdict].append(100 * abs(ratio - 1))
        found = (
            f"{len(each)} {verdict}, up to {max(each):.1f}% off" for verdict, each in errors.items() if each
        )
        print(f"{road}, {speed_kph} km/h ({calm.verdict} undisturbed): {'; '.join(found)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(build_ecu(Path(folder)))
