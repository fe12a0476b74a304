"""signals.mf4: a record as one ASAM MDF 4 channel group."""

import contextlib
import weakref
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
from asammdf import MDF, Signal

from hil.channels import Channel, ChannelTable
from hil.errors import InputError, quiet_half_read_mdf
from hil.recording.record import CHUNK_ROWS, Column, Record

TIME = "time_s"
_READ_BYTES = 1 << 24
_TRANSPOSED_DEFLATE = 2


def write_mdf(path: Path, record: Record, channels: ChannelTable, started: datetime) -> None:
    names = [name for name in record if name != TIME]
    with MDF(version="4.10", temporary_folder=path.parent) as mdf:
        mdf.header.start_time = started
        first = record.window(0, CHUNK_ROWS)
        signals = [
            Signal(
                first[name],
                first[TIME],
                name=name,
                unit=channels[name].unit,
                comment=_comment(channels[name]),
                master_metadata=(TIME, 1),
            )
            for name in names
        ]
        mdf.append(signals, acq_name="hil", comment="One row for each tick", common_timebase=True)
        for start in range(CHUNK_ROWS, record.rows, CHUNK_ROWS):
            chunk = record.window(start, start + CHUNK_ROWS)
            mdf.extend(0, [(chunk[name], None) for name in (TIME, *names)])
        mdf.save(path, overwrite=True, compression=_TRANSPOSED_DEFLATE)


def _comment(channel: Channel) -> str:
    """Value names are not a conversion, so that every reader gets numbers."""
    return "; ".join(
        [channel.meaning, *(f"{number:g} = {name}" for number, name in channel.value_names.items())]
    )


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
