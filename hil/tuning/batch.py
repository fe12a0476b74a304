"""Spreads cases over a pool, and keeps each outcome in a journal so that an interrupted job can resume."""

import contextlib
import hashlib
import itertools
import json
import logging
import math
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any

from hil.api.progress import progress_bar
from hil.api.rig import Rig
from hil.api.worker import WATCH_S
from hil.api.workers import as_finished
from hil.errors import InputError
from hil.options import BatchOptions
from hil.recording.folder import claim_folder, read_summary, write_summary
from hil.recording.provenance import versions
from hil.recording.summary import Summary
from hil.tuning.case import Case, Outcome
from hil.tuning.case_runner import for_workers, load_tick
from hil.tuning.in_turn import OWN_VALUES, rig_pool, runs_in_turn
from hil.tuning.job import code_digest, input_hashes, job_of
from hil.tuning.plan import Plan
from hil.tuning.pools import Pool, open_pool

JOURNAL = "journal.sqlite"
CHUNK_S = 0.25  # long enough to hide the messages, short enough to lose little
RECOUNT_S = 5  # machines may join a cluster

_log = logging.getLogger("hil")


class Batch:
    """Cases are numbered. One that the journal already holds is not run again."""

    def __init__(self, folder: Path, summary: Summary, journal: sqlite3.Connection, pool: Pool) -> None:
        self.folder, self.summary = folder, summary
        self.advance: Callable[[int], None] = lambda _runs: None
        self._journal, self._pool = journal, pool
        self._chunk = 1
        self._width, self._counted_s = 0, -math.inf

    def run(self, numbers: range, case: Callable[[int], Case]) -> Iterator[Outcome]:
        """Their outcomes in order, each as soon as those before it have finished."""
        missing, given = bytearray([1]) * len(numbers), numbers.start
        for number in self._stored("number", numbers.start, numbers.stop):
            missing[number - numbers.start] = 0
        self.advance(missing.count(0))
        working = self._work(itertools.compress(numbers, missing), missing.count(1), case)
        for unfinished in itertools.chain(working, [numbers.stop]):
            yield from (Outcome(*json.loads(text)) for text in self._stored("outcome", given, unfinished))
            given = unfinished

    def _stored(self, column: str, start: int, stop: int) -> Iterator[Any]:
        query = f"SELECT {column} FROM outcomes WHERE number >= ? AND number < ? ORDER BY number"
        return (value for (value,) in self._journal.execute(query, (start, stop)))

    def warn_of_hidden_state(self, case: Case) -> None:
        first, second = next(as_finished([self._pool.submit([case, case])])).result()[0]
        if first != second:
            _log.warning(
                "The controller gave two results for the same run, so these results will not repeat. "
                "Keep its state in the state argument, and seed its random numbers."
            )

    def _work(self, numbers: Iterator[int], left: int, case: Callable[[int], Case]) -> Iterator[int]:
        """Yields the first number that is still under way, whenever the pool has just been filled."""
        pending: dict[Future[Any], list[int]] = {}
        while left or pending:
            if time.monotonic() > self._counted_s + RECOUNT_S:
                self._width, self._counted_s = self._pool.width(), time.monotonic()
            while left and len(pending) < self._width:
                size = min(self._chunk, math.ceil(left / self._width))  # all finish together
                chunk, left = list(itertools.islice(numbers, size)), left - size
                pending[self._pool.submit([case(number) for number in chunk])] = chunk
            yield min(chunk[0] for chunk in pending.values())
            for future in wait(pending, WATCH_S, FIRST_COMPLETED).done:
                chunk, (outcomes, seconds) = pending.pop(future), future.result()
                with self._journal:
                    rows = zip(chunk, map(json.dumps, outcomes), strict=True)
                    self._journal.executemany("INSERT INTO outcomes VALUES (?, ?)", rows)
                self.advance(len(chunk))
                self._chunk = min(math.ceil(len(chunk) * CHUNK_S / seconds), 4 * self._chunk)


@contextlib.contextmanager
def open_batch(
    kind: str, plan: Plan, rig: Rig, config: Mapping[str, Any], runs: int, options: BatchOptions
) -> Iterator[Batch]:
    """Write the results inside the block: the journal is deleted once that has ended well."""
    job, in_turn = job_of(plan, rig, options), runs_in_turn(rig)
    config, files = {kind: plan.conditions.model_dump(), **config}, input_hashes(plan, job)
    identity = hashlib.sha256(
        json.dumps([config, files, code_digest(job), rig.clock_name]).encode()
    ).hexdigest()
    summary = Summary(
        scenario=kind,
        config=config | {"identity": identity},
        files=files,
        ground_truth=plan.layout.ground_truth,
        versions=versions(),
    )
    out, scheduler = options.get("out"), options.get("scheduler")
    if not (scheduler or in_turn):
        load_tick()
    jobs = options.get("jobs", 0)
    with rig_pool(rig, plan) if in_turn else open_pool(for_workers(job), jobs, scheduler) as pool:
        folder = _folder(summary, Path(out) if out else None)
        try:
            with _journal(folder) as journal, progress_bar(kind, runs, threaded=not in_turn) as advance:
                if rig.a2l:
                    rig.calibrator.remember_in(folder / OWN_VALUES)
                for left_by_a_kill in folder.glob(".*.partial.*"):
                    left_by_a_kill.unlink()
                batch = Batch(folder, summary, journal, pool)
                batch.advance = advance
                if job.rig_options.get("controller") and not in_turn:
                    batch.warn_of_hidden_state(plan.row(1))
                yield batch
        except KeyboardInterrupt:
            _log.warning(f"Interrupted. The same command resumes the job in {folder}.")
            raise
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"{folder}: {error}. The same command resumes the job.") from error
    (folder / JOURNAL).unlink()


def _folder(summary: Summary, out: Path | None) -> Path:
    """That of the same job if it is unfinished, or else a new one."""
    for folder in [out] if out else sorted(Path("runs").glob(f"{summary.scenario}-*")):
        if (folder / JOURNAL).is_file():
            with contextlib.suppress(InputError):
                if read_summary(folder).config.get("identity") == summary.config["identity"]:
                    _log.warning(f"Resuming the job in {folder}.")
                    return folder
            if out:
                raise InputError(
                    f"{out}: holds an unfinished job with other options, files or code. "
                    "Repeat that job's command to resume it, or choose a new folder with --out."
                )
    folder = claim_folder(out, summary.scenario)
    write_summary(folder, summary)
    return folder


@contextlib.contextmanager
def _journal(folder: Path) -> Iterator[sqlite3.Connection]:
    with contextlib.closing(sqlite3.connect(folder / JOURNAL, timeout=0)) as journal:
        try:
            journal.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS outcomes (number INTEGER PRIMARY KEY, outcome TEXT)"
            )
        except sqlite3.DatabaseError as error:
            remedy = "If this job is still running, wait for it. Otherwise choose a new folder with --out."
            raise InputError(f"{folder / JOURNAL}: {error}. {remedy}") from error
        yield journal
