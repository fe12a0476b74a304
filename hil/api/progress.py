"""The bar that a suite, a sweep or a tuning shows on a terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(title: str, total: int, threaded: bool = True) -> Iterator[Callable[[int], None]]:
    """A thread that redraws it would compete with a paced loop for the interpreter, and forbid a fork."""
    if not sys.stderr.isatty():
        yield lambda _runs: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns, console = (*Progress.get_default_columns(), MofNCompleteColumn()), Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, auto_refresh=threaded, refresh_per_second=4
    ) as bar:
        task = bar.add_task(title.capitalize(), total=total)
        yield lambda runs: bar.update(task, advance=runs, refresh=not threaded)
