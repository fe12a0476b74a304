import csv
import gc
import os

import numpy as np
import pytest
from synthetic_runs import stop_rows, write_run

import hil
from hil.errors import InputError
from hil.quantities import CHANNELS
from hil.recording.folder import open_record

ROWS = stop_rows(0, 5000)
ROWS[7, 1:4] = np.nan, 1e-300, -np.inf


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    write_run(folder, rows=ROWS)
    return folder


def read_csv(path):
    with path.open() as file:
        header, *rows = csv.reader(file)
    return header, np.array(rows, float)


def test_csv_holds_every_value_exactly(run, tmp_path):
    hil.export(run, tmp_path / "out.csv")
    header, values = read_csv(tmp_path / "out.csv")
    assert header == list(CHANNELS)
    assert np.array_equal(values, ROWS, equal_nan=True)


def test_channels_can_be_chosen(run, tmp_path):
    hil.export(run, tmp_path / "out.csv", channels=["Slip_F?", "x_m", "slip_fl"])
    assert read_csv(tmp_path / "out.csv")[0] == ["time_s", "slip_fl", "slip_fr", "x_m"]
    with pytest.raises(InputError, match="Did you mean yaw_rate_radps"):
        hil.export(run, tmp_path / "other.csv", channels=["yaw_rate"])


def test_a_file_is_never_overwritten(run, tmp_path):
    (tmp_path / "out.csv").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        hil.export(run, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("other.txt", b"", "not a run folder"),
        ("summary.json", b"{", "summary.json: Invalid JSON"),
        ("summary.json", b'{"format_version": 2, "scenario": "a"}', "format_version"),
        ("signals.mf4", b"not MDF", "not a readable MDF"),
    ],
)
def test_a_damaged_folder_is_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_record(tmp_path)


def test_damaged_signals_are_named_and_leave_no_csv(tmp_path):
    write_run(tmp_path / "run")
    content = bytearray((path := tmp_path / "run" / "signals.mf4").read_bytes())
    start = content.index(b"##DZ") + 1000
    content[start : start + 500] = bytes(500)
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"signals\.mf4: not a readable"):
        hil.export(tmp_path / "run", tmp_path / "out.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_signals_that_were_copied_in_part_get_one_message(tmp_path):
    write_run(tmp_path)
    os.truncate(path := tmp_path / "signals.mf4", path.stat().st_size // 2)
    with pytest.raises(InputError, match="not a readable"):
        open_record(tmp_path)
    gc.collect()
