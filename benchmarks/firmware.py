"""The C example as a library in lockstep: its speed, and its agreement with the process over slcan."""

import statistics
import sys
import tempfile
from pathlib import Path

from hil.controllers.c_ecu import build_ecu
from yardstick import best_ns, report, yardstick_ns

import hil
from hil.scenarios.source import load_source

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from c_ecu import running

STOPS = [("dry", 100), ("wet", 70), ("snow", 40)]
SEEDS, ATTEMPTS = 3, 5


def step_ns(library: Path) -> float:
    """As in a sweep. Loading the library and the wait for it count as cost, but not as steps."""
    builder, scenario = (
        hil.Rig(clock="lockstep", controller=library).builder(),
        load_source("abs-stop").scenario,
    )

    def run() -> int:
        return builder.run_in_memory(builder.build(scenario), ["time_s"]).rows

    return best_ns(run) / run()


def difference(program: Path, settings: dict[str, object]) -> float:
    """Of the stopping distances. A run that is invalid because of timing is repeated."""
    with tempfile.TemporaryDirectory() as out, running(program) as (_, channel):
        library = program.with_suffix(".so")
        simulated = hil.run(controller=library, clock="lockstep", set=settings, out=Path(out, "lockstep"))
        for attempt in range(ATTEMPTS):
            paced = hil.run(interface="slcan", channel=channel, set=settings, out=Path(out, str(attempt)))
            if paced.verdict != "invalid":
                return abs(
                    paced.metrics["stopping_distance_m"] / simulated.metrics["stopping_distance_m"] - 1
                )
    sys.exit(f"No valid run in real time: {paced.summary.reasons[0]}")


def main(program: Path) -> bool:
    ns = step_ns(program.with_suffix(".so"))
    report("Step", f"{ns:.0f} ns, 1/{yardstick_ns() / ns:.0f} of the yardstick")
    met = report("Faster than real time", f"{1e6 / ns:.0f} times", "500", ns <= 2000)
    for road, speed_kph in STOPS:
        found = [difference(program, {"road": road, "speed_kph": speed_kph, "seed": n}) for n in range(SEEDS)]
        figure = f"mean {statistics.mean(found):.2%}, worst {max(found):.2%}"
        met &= report(f"Against slcan: {road}, {speed_kph} km/h", figure, "2%", max(found) <= 0.02)
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(build_ecu(Path(folder))))
