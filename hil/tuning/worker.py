"""A worker process. It reads pickles from standard input: a job, then lists of cases.

It answers the job with None or an error, and each list with its outcomes or with the cause of a crash.
"""

import gc
import logging
import os
import pickle
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any, BinaryIO

HANG_S = 600  # for a list of cases that should take a fraction of a second, or for one long run


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"The run ended its process with status {status}."
    name = signal.Signals(-status).name
    if name == "SIGALRM":
        return f"The run took over {HANG_S} s."
    return f"The run crashed its process with {name}."


def main(spare_folder: Path) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a controller may print
    logging.getLogger("hil").setLevel(logging.ERROR)  # the job's owner has already warned
    os.environ["TMPDIR"] = tempfile.tempdir = str(spare_folder)  # it is emptied even if the worker is killed
    gc.disable()
    from hil.tuning.case_runner import CaseRunner

    try:
        runner = CaseRunner(pickle.load(requests), spare_folder)
    except Exception as error:
        _reply(replies, str(error))
        return
    gc.freeze()
    gc.enable()
    _reply(replies, None)

    # A copy of this process does the work, so that a crash costs a fork and not a start.
    # This one reads nothing more, which a later copy would find in its buffer; it ends when a reply fails.
    while hasattr(os, "fork") and (copy := os.fork()):
        _reply(replies, describe_exit(os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1])))
    while requests.peek():
        _end_in(HANG_S)
        outcomes = [runner.run(case) for case in pickle.load(requests)]
        _end_in(0)
        sys.stdout.flush()
        _reply(replies, outcomes)


def _end_in(seconds: int) -> None:
    """A signal that is not handled also ends compiled code that never returns."""
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(seconds)


def _reply(replies: BinaryIO, message: Any) -> None:
    try:
        replies.write(pickle.dumps(message))
        replies.flush()
    except BrokenPipeError:  # the job's owner has gone
        os._exit(0)


if __name__ == "__main__":
    sys.modules["asammdf"] = None  # type: ignore[assignment]  # python-can would load it, and pandas with it
    main(Path(sys.argv[1]))
