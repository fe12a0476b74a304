"""Where the workers run: on this machine's cores, or under a Dask scheduler."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from hil.errors import InputError
from hil.tuning.case import Case, Outcome
from hil.tuning.workers import Workers

MAX_JOBS = 1024
CONNECT_S = 10


class Pool(NamedTuple):
    submit: Callable[[Sequence[Case]], Future[tuple[list[Outcome], float]]]
    width: Callable[[], int]  # how many lists of cases to keep under way


def open_pool(job: bytes, jobs: int, scheduler: str | None) -> contextlib.AbstractContextManager[Pool]:
    if not 0 <= jobs <= MAX_JOBS:
        raise InputError(f"--jobs {jobs}: it must be from 1 to {MAX_JOBS}, or 0 for every core.")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return _on_cluster(job, scheduler) if scheduler else _on_cores(job, jobs or cores)


@contextlib.contextmanager
def _on_cores(job: bytes, count: int) -> Iterator[Pool]:
    with ThreadPoolExecutor(count) as threads, contextlib.closing(Workers(job)) as workers:
        workers.fork_if_safe(count)
        yield Pool(lambda cases: threads.submit(workers.run, cases), lambda: count + 1)


@contextlib.contextmanager
def _on_cluster(job: bytes, address: str) -> Iterator[Pool]:
    """Dask repeats the work of a machine that is lost. It never sees a controller's crash."""
    try:
        import distributed
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'hil[cluster]'") from error
    try:
        client = distributed.Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: {error}. Check the address and the scheduler.") from error
    with client:
        workers, executor = client.submit(Workers, job, pure=False), client.get_executor(pure=False)
        try:
            yield Pool(
                lambda cases: executor.submit(Workers.run, workers, _Opaque(cases)),
                lambda: 2 * max(sum(client.nthreads().values()), 1),
            )
        except (
            distributed.KilledWorker,
            distributed.CancelledError,
            distributed.comm.CommClosedError,
        ) as error:
            raise InputError(f"--scheduler {address}: {error}. The same command resumes the job.") from error


class _Opaque(list[Case]):
    """Dask searches plain lists for tasks, item by item."""
