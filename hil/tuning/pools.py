"""Where the workers run: on this machine's cores, or under a Dask scheduler."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from hil.api.worker import Crash
from hil.api.workers import Workers, local_workers, process_count
from hil.errors import InputError
from hil.tuning.case import Case, Outcome

CONNECT_S = 10


class Pool(NamedTuple):
    submit: Callable[[Sequence[Case]], Future[tuple[list[Outcome], float]]]
    width: Callable[[], int]  # how many lists of cases to keep under way


def open_pool(job: bytes, jobs: int, scheduler: str | None) -> contextlib.AbstractContextManager[Pool]:
    count = process_count(jobs)
    return _on_cluster(job, scheduler) if scheduler else _on_cores(job, count)


def _run(workers: Workers, cases: Sequence[Case]) -> tuple[list[Outcome], float]:
    """The outcomes, and the seconds that they took. After a crash each case is tried again alone."""
    answer, seconds = workers.ask(list(cases))
    if isinstance(answer, Crash):
        answers = (workers.ask([case])[0] for case in cases)
        answer = [Outcome.of_failure(str(each)) if isinstance(each, Crash) else each[0] for each in answers]
    return answer, seconds


@contextlib.contextmanager
def _on_cores(job: bytes, count: int) -> Iterator[Pool]:
    with local_workers(job, count) as (workers, threads):
        yield Pool(lambda cases: threads.submit(_run, workers, cases), lambda: count + 1)


@contextlib.contextmanager
def _on_cluster(job: bytes, address: str) -> Iterator[Pool]:
    """Dask repeats the work of a machine that is lost. It never sees a controller's crash."""
    try:
        import distributed
    except ImportError as error:
        raise InputError('--scheduler needs Dask. Install it with: pip install "hil[cluster]"') from error
    try:
        client = distributed.Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: {error}. Check the address and the scheduler.") from error
    with client:
        workers, executor = client.submit(Workers, job, pure=False), client.get_executor(pure=False)
        try:
            yield Pool(
                lambda cases: executor.submit(_run, workers, _Opaque(cases)),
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
