import numpy as np
import pytest

from hil.bus.frame import Frame
from hil.jit import entry
from hil.quantities import CHANNELS, new_signals
from hil.recording.record import Record
from hil.sim.ring_buffer import BufferShape, Overrun, ring_buffer
from hil.sim.ring_writer import write_frame, write_row

NAMES = ["x_m", "time_s", "compute_us"]
COLUMNS = [CHANNELS[name].column for name in NAMES]


@entry
def count(buffer, signals, frame, ticks):
    for _ in range(ticks):
        signals.truth.time_s += 1
        signals.truth.x_m -= 2
        write_row(buffer, signals.values)
        frame.can_id += 1
        write_frame(buffer, frame)


@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize("run", [count, count.py_func])
def test_the_record_holds_the_chosen_columns_and_the_frames(run, by_column):
    buffer = ring_buffer(BufferShape(COLUMNS, rows=7, frames=5))
    buffer.by_column = by_column
    run(buffer, new_signals(), Frame(), 5)
    record = Record.of_rows(NAMES, buffer.all_rows())
    assert {name: list(column) for name, column in record.items()} == {
        "x_m": [-2, -4, -6, -8, -10],
        "time_s": [1, 2, 3, 4, 5],
        "compute_us": [0] * 5,
    }
    assert list(buffer.frames.array["can_id"]) == [1, 2, 3, 4, 5]
    assert np.shares_memory(record["x_m"], buffer.rows.array)
    assert not record["x_m"].flags.writeable
    assert record["x_m"].flags.contiguous == by_column
    assert "y_m" not in record


def test_a_wrapped_buffer_gives_no_record():
    buffer, signals = ring_buffer(BufferShape(COLUMNS, rows=5)), new_signals()
    count(buffer, signals, Frame(), 6)
    with pytest.raises(Overrun):
        buffer.all_rows()


def test_a_reader_gets_every_row_once_or_learns_that_it_was_lapped():
    shape, signals = BufferShape(COLUMNS, 16, 16), new_signals()
    memory, seen = memoryview(bytearray(shape.size_bytes)), []
    buffer, reader = ring_buffer(shape, memory), ring_buffer(shape, memory)
    for ticks in np.random.default_rng(1).integers(0, 16, 200).tolist():
        count(buffer, signals, Frame(), ticks)
        seen += list(reader.rows_since(len(seen))[:, 1])
    assert seen == list(range(1, reader.row_ring.written + 1))
    count(buffer, signals, Frame(), 16)
    with pytest.raises(Overrun):
        reader.rows_since(len(seen))
