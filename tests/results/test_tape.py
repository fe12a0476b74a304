import numpy as np
import pytest

from hil.bus.frame import Frame
from hil.jit import entry
from hil.quantities import new_signals
from hil.results.rings import Overrun, Rings
from hil.results.tape import (
    new_tape,
    record_of,
    tape_layout,
    tape_over,
    write_frame,
    write_row,
)

CHANNELS = ["x_m", "time_s", "compute_us"]


@entry
def count(tape, signals, frame, ticks):
    for _ in range(ticks):
        signals.truth.time_s += 1
        signals.truth.x_m -= 2
        write_row(tape, signals.values)
        frame.can_id += 1
        write_frame(tape, frame)


@pytest.mark.parametrize("run", [count, count.py_func])
def test_the_record_holds_the_chosen_columns_and_the_frames(run):
    tape = new_tape(CHANNELS, rows=5, frames=5)
    run(tape, new_signals(), Frame(), 5)
    record = record_of(tape)
    assert {name: list(column) for name, column in record.items()} == {
        "x_m": [-2, -4, -6, -8, -10],
        "time_s": [1, 2, 3, 4, 5],
        "compute_us": [0] * 5,
    }
    assert list(tape.frames.array["can_id"]) == [1, 2, 3, 4, 5]
    assert np.shares_memory(record["x_m"], tape.rows.array)
    assert not record["x_m"].flags.writeable
    assert "y_m" not in record


def test_a_wrapped_tape_gives_no_record():
    tape, signals = new_tape(CHANNELS, rows=5), new_signals()
    count(tape, signals, Frame(), 6)
    with pytest.raises(ValueError, match="room for 5"):
        record_of(tape)


def test_a_reader_gets_every_row_once_or_learns_that_it_was_lapped():
    rings, signals = Rings(tape_layout(CHANNELS, 16, 16)), new_signals()
    tape, seen = tape_over(rings, shared=True), []
    for ticks in np.random.default_rng(1).integers(0, 16, 200).tolist():
        count(tape, signals, Frame(), ticks)
        seen += list(rings.rows.since(len(seen))[:, 1])
    assert seen == list(range(1, rings.rows.written + 1))
    count(tape, signals, Frame(), 16)
    with pytest.raises(Overrun):
        rings.rows.since(len(seen))
