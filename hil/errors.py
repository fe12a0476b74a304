"""The errors that hil raises on purpose."""

import contextlib
import traceback
from collections.abc import Iterator

INVALID_STATUS = 3  # the exit status of whatever ends without a pass or a fail
# By process. A thread or an exit handler that a controller has left behind cannot change it.
exit_statuses: dict[int, int] = {}


class HilError(Exception):
    """Base of every error that carries a message for the user rather than a traceback."""


class InputError(HilError):
    """A file, option or adapter cannot be used. The message names the source, the key and the remedy."""


@contextlib.contextmanager
def located(place: object) -> Iterator[None]:
    """Puts a file or a key in front of any `InputError` from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


@contextlib.contextmanager
def quiet_half_read_mdf() -> Iterator[None]:
    """The destructor of an MDF file that asammdf failed to open would print a traceback."""
    try:
        yield
    except Exception as error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if type(half_read := frame.f_locals.get("self")).__name__ == "MDF4":
                vars(half_read)["close"] = lambda: None
        raise
