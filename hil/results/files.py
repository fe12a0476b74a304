"""Turns a spool into the files that a run folder keeps."""

import logging
from pathlib import Path

from hil.bus.frame import Frame
from hil.results.blf import write_blf
from hil.results.folder import FRAMES, SIGNALS, SPOOL, open_record, whole_or_not_at_all
from hil.results.mdf import write_mdf
from hil.results.report import write_report
from hil.results.spool import spooled_frames
from hil.results.summary import Summary

_LONG_RUN_ROWS = 300_000


def write_files(folder: Path, summary: Summary, suite: Path | None = None) -> None:
    record = open_record(folder)
    if record.rows > _LONG_RUN_ROWS:
        logging.getLogger("hil").warning(
            "Writing the files of a long run. If interrupted, `hil report` finishes them."
        )
    with whole_or_not_at_all(folder / SIGNALS) as path:
        write_mdf(path, record, summary.started)
    with whole_or_not_at_all(folder / FRAMES) as path:
        write_blf(path, spooled_frames(folder / SPOOL, Frame.dtype), summary.started)
    write_report(folder, summary, record, suite)
