"""Reads signals.mf4, which holds a record as one ASAM MDF 4 channel group."""

import contextlib
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from asammdf import MDF

from hil.errors import InputError, quiet_half_read_mdf
from hil.recording.record import Column, Record

_READ_BYTES = 1 << 24


def read_mdf(path: Path) -> Record:
    opened = contextlib.ExitStack()
    unreadable = f"{path}: not a readable MDF file. Restore it, or repeat the run."
    try:
        # Given a path, asammdf would map the file, and memory would grow with all that is read.
        with quiet_half_read_mdf():
            mdf = opened.enter_context(MDF(opened.enter_context(path.open("rb"))))
        group = mdf.groups[0]
    except Exception as error:  # asammdf raises many kinds
        opened.close()
        raise InputError(unreadable) from error
    mdf.configure(read_fragment_size=_READ_BYTES)

    def read(names: Sequence[str], start: int, stop: int) -> list[Column]:
        try:
            signals = mdf.select(names, record_offset=start, record_count=stop - start, copy_master=False)
        except Exception as error:
            raise InputError(unreadable) from error
        return [np.asarray(signal.samples, float) for signal in signals]

    weakref.finalize(read, opened.close)
    return Record([channel.name for channel in group.channels], group.channel_group.cycles_nr, read)
