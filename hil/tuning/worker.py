"""A worker process. It reads pickles from standard input: a job, then lists of cases.

It answers the job with None or an error, and each list with its outcomes or with the cause of a crash.
"""

import faulthandler
import gc
import logging
import os
import pickle
import signal
import sys
from pathlib import Path
from typing import Any, BinaryIO

HANG_S = 600  # for a list of cases that should take a fraction of a second, or for one long run


def describe_exit(status: int) -> str:
    if status < 0:
        return f"The run crashed its process with {signal.Signals(-status).name}."
    return f"The run ended its process with status {status}{f', or took over {HANG_S} s' * (status == 1)}."


def main(spare_folder: Path) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a controller may print
    logging.getLogger("hil").setLevel(logging.ERROR)  # the job's owner has already warned
    sys.modules["asammdf"] = None  # type: ignore[assignment]  # python-can would load it, and pandas with it
    gc.disable()
    from hil.tuning.trials import Trials

    try:
        trials = Trials(pickle.load(requests), spare_folder)
    except Exception as error:
        _reply(replies, str(error))
        return
    gc.freeze()
    gc.enable()
    _reply(replies, None)

    # A copy of this process does the work, so that a crash costs a fork and not a start.
    while hasattr(os, "fork") and (copy := os.fork()):
        _reply(replies, describe_exit(os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1])))
        if not requests.peek():
            return
    with Path(os.devnull).open("w") as nowhere:
        while requests.peek():
            faulthandler.dump_traceback_later(HANG_S, exit=True, file=nowhere)
            outcomes = [trials.run(case) for case in pickle.load(requests)]
            faulthandler.cancel_dump_traceback_later()
            sys.stdout.flush()
            _reply(replies, outcomes)


def _reply(replies: BinaryIO, message: Any) -> None:
    try:
        replies.write(pickle.dumps(message))
        replies.flush()
    except BrokenPipeError:  # the job's owner has gone
        os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
