"""Turns a spool into the files that a run folder keeps."""

from pathlib import Path

from hil.bus.frame import Frame
from hil.results.blf import write_blf
from hil.results.folder import FRAMES, SIGNALS, SPOOL, whole_or_not_at_all
from hil.results.mdf import write_mdf
from hil.results.spool import read_spool, spooled_frames
from hil.results.summary import Summary


def write_files(folder: Path, summary: Summary, suite: Path | None = None) -> None:
    record = read_spool(folder / SPOOL)
    with whole_or_not_at_all(folder / SIGNALS) as path:
        write_mdf(path, record, summary.started)
    with whole_or_not_at_all(folder / FRAMES) as path:
        write_blf(path, spooled_frames(folder / SPOOL, Frame.dtype), summary.started)
