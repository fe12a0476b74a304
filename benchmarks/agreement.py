"""How far closed-loop runs differ between two machines: each single run of the catalogue, in lockstep.

python benchmarks/agreement.py FILE.npz    on the first it saves the runs, and on the second it compares
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import hil
from hil.scenarios.conduct import conduct_of
from hil.scenarios.source import load_source
from hil.scenarios.suites import SUITES

EVERY_ROWS = 10


def runs() -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    builder = hil.Rig(clock="lockstep").builder()
    for name in SUITES["all"]:
        if not (scenario := load_source(name).scenario).is_series:
            setup = builder.build(scenario)
            record = builder.run_in_memory(setup, list(setup.channels))
            score = setup.judge.score(record, scenario, conduct_of(setup, record))
            values = {channel: record[channel][::EVERY_ROWS].copy() for channel in record}
            values |= {f"metric {key}": np.array([value], float) for key, value in score.metrics.items()}
            yield name, values | {"passes": np.array([score.verdict == "pass"], float)}


def difference(here: np.ndarray, there: np.ndarray) -> float:
    """The largest, as a share of the largest value, or of 1 if that is more."""
    if not np.array_equal(known := np.isfinite(there), np.isfinite(here)):
        return np.inf
    return np.abs(here[known] - there[known]).max(initial=0) / np.abs(there[known]).max(initial=1)


def main(file: Path) -> None:
    if not file.exists():
        np.savez(file, **{f"{name} {key}": value for name, run in runs() for key, value in run.items()})
        return
    with np.load(file) as stored:
        for name, run in runs():
            found = {key: difference(value, stored[f"{name} {key}"]) for key, value in run.items()}
            worst, median = (
                max(found, key=found.get),
                np.median([each for each in found.values() if each] or 0),
            )
            print(f"{name:<26} median {median:.0e}, worst {found[worst]:.0e} in {worst}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
