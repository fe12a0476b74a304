import re

import numpy as np

from hil.recording.spool import SpoolWriter, create_spool, read_spool
from hil.sim.ring_buffer import BufferShape, ring_buffer


def test_any_channel_has_a_file_that_every_system_can_tell_from_the_rest(tmp_path):
    channels = [
        "time_s",
        "Body.Speed",
        "Body.SPEED",
        "AUX.Volts",
        "controller.ns::gain[*]",
        "a/b.c",
        "x" * 300,
    ]
    buffer = ring_buffer(BufferShape(range(len(channels)), rows=4))
    buffer.slots[0], buffer.row_ring.written = np.arange(len(channels)), 1
    create_spool(spool := tmp_path / "spool", channels)
    with SpoolWriter(spool, channels, buffer) as writer:
        writer.drain()
    assert [column.item() for column in read_spool(spool).values()] == list(range(len(channels)))
    names = [path.stem for path in spool.glob("*.f64")]
    assert all(re.fullmatch(r"(?!aux$)[a-z0-9_]{1,64}", name) for name in names)
