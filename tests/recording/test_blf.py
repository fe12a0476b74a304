"""can.blf in a reader other than python-can's."""

from datetime import datetime, timedelta, timezone

import numpy as np
from vblf.reader import BlfReader

from hil.bus.frame import BITRATE_SWITCH, ERROR, EXTENDED, FD, RECEIVED, Frame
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
