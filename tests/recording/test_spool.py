import numpy as np
from synthetic_runs import put_rows

from hil.recording.spool import SpoolWriter, create_spool, read_spool
from hil.sim.ring_buffer import BufferShape, ring_buffer


def test_any_window_of_any_channels_reads_back_across_uneven_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("hil.recording.spool._IN_MEMORY_BYTES", 0)
    channels = [
        "time_s",
        "Body.Speed",
        "Body.SPEED",
        "AUX.Volts",
        "controller.ns::gain[*]",
        "a/b.c",
        "x" * 300,
    ]
    rng = np.random.default_rng(0)
    rows, buffer = rng.normal(size=(60, len(channels))), ring_buffer(BufferShape(range(len(channels)), 32))
    rows[:, 2], rows[10:40, 4], rows[:21, 0] = 7, np.nan, -0.0  # a block leaves out what does not change
    create_spool(spool := tmp_path / "spool", channels)
    with SpoolWriter(spool, buffer) as writer:
        for block in np.split(rows, [1, 1, 20, 22, 50]):
            put_rows(buffer, block)
            writer.drain()
    record = read_spool(spool)
    for _ in range(300):
        (start, stop), places = sorted(rng.integers(62, size=2)), rng.permutation(7)[: rng.integers(1, 8)]
        window = record.window(start, stop, [channels[place] for place in places])
        assert np.array_equal(list(window.values()), rows[start:stop, places].T, equal_nan=True)
