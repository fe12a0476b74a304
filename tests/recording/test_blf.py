"""can.blf in a reader other than python-can's."""

from datetime import UTC, datetime, timedelta, timezone

import can
import numpy as np
from vblf.reader import BlfReader

from hil.bus.frame import BITRATE_SWITCH, BUS_SHIFT, ERROR, EXTENDED, FD, RECEIVED, REMOTE, Frame
from hil.bus.messages import message_of
from hil.recording.blf import write_blf


def test_vblf_reads_every_frame_and_the_local_start_time(tmp_path):
    kinds = [(0, 8), (FD | BITRATE_SWITCH, 64), (FD | EXTENDED | RECEIVED, 12), (ERROR, 0)] * 1000
    frames = np.zeros(len(kinds), Frame.dtype)  # they fill several of the file's containers
    frames["flags"], frames["length"] = zip(*kinds, strict=True)
    frames["time_s"], frames["can_id"], frames["data"] = 0.25 + np.arange(len(kinds)) / 1000, 0x123, range(64)
    started = datetime(2025, 7, 1, 23, 59, 58, 500_000, timezone(timedelta(hours=-7)))
    write_blf(tmp_path / "can.blf", [frames], started)
    with BlfReader(tmp_path / "can.blf") as reader:
        objects, start = list(reader), reader.file_statistics.measurement_start_time
    assert (start.day, start.hour, start.minute, start.second, start.milliseconds) == (1, 23, 59, 58, 500)
    np.testing.assert_allclose(
        [o.header.object_time_stamp / 1e9 for o in objects], frames["time_s"], atol=1e-6
    )
    assert [(o.frame_id, o.canfd_flags, o.data[: o.valid_data_bytes]) for o in objects[-3:-1]] == [
        (0x123, 3, bytes(range(64))),
        (0x8000_0123, 1, bytes(range(12))),
    ]


def test_the_frames_are_those_that_python_can_would_write(tmp_path):
    rng = np.random.default_rng(0)
    kinds = [(0, 8), (0, 3), (REMOTE, 4), (ERROR, 8), (FD, 0), (FD | BITRATE_SWITCH, 20), (FD, 64)]
    frames = np.zeros(5000, Frame.dtype)
    frames["flags"], frames["length"] = rng.choice(kinds, len(frames)).T
    frames["flags"] |= rng.integers(1024, size=len(frames)) & (EXTENDED | RECEIVED | 3 << BUS_SHIFT)
    frames["time_s"], frames["can_id"] = np.arange(len(frames)) / 1000, rng.integers(0x800, size=len(frames))
    frames["data"] = rng.integers(256, size=frames["data"].shape)
    write_blf(
        tmp_path / "ours.blf", np.split(frames, [0, 1, 3000]), started := datetime(2025, 7, 1, tzinfo=UTC)
    )
    with can.BLFWriter(tmp_path / "theirs.blf") as writer:
        for time_s, can_id, flags, length, data in frames.tolist():
            message = message_of(started.timestamp() + time_s, can_id, flags, length, bytes(data))
            message.is_rx, message.channel = bool(flags & RECEIVED), flags >> BUS_SHIFT
            writer(message)
    with can.BLFReader(tmp_path / "ours.blf") as ours, can.BLFReader(tmp_path / "theirs.blf") as theirs:
        assert (ours.object_count, ours.stop_timestamp) == (theirs.object_count, theirs.stop_timestamp)
        assert all(one.equals(other) for one, other in zip(ours, theirs, strict=True))
