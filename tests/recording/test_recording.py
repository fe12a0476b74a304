import contextlib
import errno
import os
import select
import subprocess
import sys
import time
from pathlib import Path

import can
import numpy as np
import psutil
import pytest
from asammdf import MDF
from processes import interrupt, terminate
from synthetic_runs import put_rows, stop_rows, stop_summary, write_run

import hil
from hil.bus.frame import BITRATE_SWITCH, ERROR, EXTENDED, FD, RECEIVED, REMOTE, Frame
from hil.errors import InputError
from hil.quantities import CHANNELS
from hil.recording.folder import claim_folder, open_record, read_summary
from hil.recording.record import CHUNK_ROWS
from hil.recording.recording import RING_ROWS, RealTimeRecording, Recording
from hil.recording.summary import Summary
from hil.reports.report import write_report
from hil.sim.ring_writer import write_frame

FILES = {"summary.json", "signals.mf4", "can.blf", "report.html"}
both_flavours = pytest.mark.parametrize("flavour", [Recording, RealTimeRecording])


def begin(flavour, folder):
    return flavour(folder, list(CHANNELS), Summary(scenario="stop"))


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_long_record_reads_the_same_from_asammdf_and_from_hil(tmp_path):
    rows = np.random.default_rng(0).normal(size=(2 * CHUNK_ROWS + 7, len(CHANNELS)))
    rows[:, 0] = np.arange(len(rows)) / 1000
    write_run(tmp_path, rows=rows)
    assert {path.name for path in tmp_path.iterdir()} == FILES
    with MDF(tmp_path / "signals.mf4") as mdf:
        yaw_rate = mdf.get("yaw_rate_radps")
    assert yaw_rate.unit == "rad/s"
    assert np.array_equal(yaw_rate.samples, rows[:, CHANNELS["yaw_rate_radps"].column])
    assert np.array_equal(yaw_rate.timestamps, rows[:, 0])
    chunks = [np.column_stack(list(chunk.values())) for chunk in open_record(tmp_path).chunks()]
    assert np.array_equal(np.vstack(chunks), rows)


@both_flavours
def test_every_kind_of_frame_reaches_the_blf(flavour, tmp_path):
    kinds = [(0, 8), (EXTENDED | RECEIVED, 3), (FD | BITRATE_SWITCH, 64), (REMOTE, 0), (ERROR | RECEIVED, 0)]
    with begin(flavour, tmp_path) as recording:
        put_rows(recording.buffer, stop_rows(0, 10))
        for index, (flags, length) in enumerate(kinds):
            frame = Frame(time_s=index * 0.00125, can_id=0x100 + index, flags=flags, length=length)
            frame.data.array[:] = range(64)
            write_frame(recording.buffer, frame)
    summary = recording.finish(stop_summary(), write_report)
    assert (summary.verdict, read_summary(tmp_path), open_record(tmp_path).rows) == ("pass", summary, 10)
    with can.BLFReader(tmp_path / "can.blf") as reader:
        plain, extended, fd, remote, error = reader
    assert (plain.arbitration_id, plain.data, plain.is_rx, plain.is_extended_id) == (
        0x100,
        bytes(range(8)),
        False,
        False,
    )
    assert (extended.data, extended.is_rx, extended.is_extended_id) == (bytes(range(3)), True, True)
    assert (fd.data, fd.is_fd, fd.bitrate_switch) == (bytes(range(64)), True, True)
    assert remote.is_remote_frame and error.is_error_frame
    assert error.timestamp - plain.timestamp == pytest.approx(0.005, abs=1e-6)
    assert plain.timestamp == reader.start_timestamp


def test_without_a_log_only_the_summary_stays(tmp_path):
    assert write_run(tmp_path, log=False).timing.ticks == 1500
    assert [path.name for path in tmp_path.iterdir()] == ["summary.json"]
    with pytest.raises(InputError, match="without --no-log"):
        open_record(tmp_path)


def test_a_folder_in_use_is_never_taken(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = {claim_folder(None, "../a stop") for _ in range(3)}
    assert len(folders) == 3
    assert all(folder.parent == Path("runs") and folder.name.startswith("a-stop-") for folder in folders)
    Path("notes.txt").write_text("mine")
    for taken in [*folders, Path("notes.txt"), tmp_path]:
        with pytest.raises(InputError, match="never overwritten"):
            claim_folder(taken, "stop")
    with pytest.raises(InputError, match="--out"):
        claim_folder(Path("notes.txt/run"), "stop")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /dev/full")
@both_flavours
def test_a_full_disk_makes_the_run_invalid(flavour, tmp_path):
    recording = begin(flavour, tmp_path)
    column = tmp_path / "spool" / "rows.bin"
    column.unlink()
    column.symlink_to("/dev/full")
    with recording:
        put_rows(recording.buffer, stop_rows(0, 100))
        recording.flush()
        wait_for(lambda: recording.failure)
    column.unlink()
    column.touch()
    summary = recording.finish(stop_summary(), write_report)
    assert (summary.verdict, read_summary(tmp_path)) == ("invalid", summary)
    assert "No space left" in summary.reasons[0]


def test_a_disk_that_fills_at_the_end_keeps_the_spool_for_later(tmp_path, monkeypatch):
    def full(path, *_):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr("hil.recording.recording.write_mdf", full)
        assert write_run(tmp_path).verdict == read_summary(tmp_path).verdict == "invalid"
    assert {path.name for path in tmp_path.iterdir()} == {"summary.json", "spool"}
    hil.report(tmp_path)
    with MDF(tmp_path / "signals.mf4") as mdf:
        assert len(mdf.get("x_m")) == 1500


@pytest.mark.parametrize(("blow", "cause"), [("kill", "recorder died"), ("suspend", "fell behind")])
def test_a_dead_or_stuck_recorder_makes_the_run_invalid(blow, cause, tmp_path):
    with begin(RealTimeRecording, tmp_path) as recording:
        process = psutil.Process(recording._process.pid)
        for each in (process, *process.children()):  # on Windows, a venv's Python starts the real one
            with contextlib.suppress(psutil.NoSuchProcess):
                getattr(each, blow)()
        if blow == "suspend":
            put_rows(recording.buffer, stop_rows(0, RING_ROWS + 1))
        wait_for(lambda: recording.failure)
    summary = recording.finish(stop_summary(), write_report)
    assert summary.verdict == "invalid"
    assert cause in summary.reasons[0]


def test_the_recorder_outlasts_ctrl_c(tmp_path):
    with begin(RealTimeRecording, tmp_path) as recording:
        interrupt(recording._process)
        terminate(recording._process)
        put_rows(recording.buffer, stop_rows(0, 100))
    assert (recording.failure, recording.record().rows) == (None, 100)


def test_lockstep_that_forgets_to_flush_is_invalid(tmp_path):
    with begin(Recording, tmp_path) as recording:
        put_rows(recording.buffer, stop_rows(0, 2000))
    assert recording.finish(stop_summary(), write_report).verdict == "invalid"


KILLED_RUN = """
import os, pathlib, sys
from synthetic_runs import *
from hil.recording.recording import RealTimeRecording
with RealTimeRecording(pathlib.Path(sys.argv[1]), list(CHANNELS), Summary(scenario="stop")) as recording:
    put_rows(recording.buffer, stop_rows(0, 1234))
    os.kill(os.getpid(), 9)
"""


def test_a_killed_run_is_recovered_to_its_last_tick(tmp_path):
    folder = tmp_path / "run"
    # The recorder shares the pipe of standard error, so this returns only when it has ended too.
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_RUN, folder],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        timeout=60,
    )
    assert abs(killed.returncode) == 9, killed.stderr
    with (folder / "spool" / "rows.bin").open("ab") as file:
        file.write(
            (folder / "spool" / "rows.bin").read_bytes()[:2001]
        )  # as when the recorder is killed within a block
    assert hil.export(folder, tmp_path / "out.csv") == 1234
    assert "The run did not finish." in hil.report(folder).read_text(encoding="utf-8")
    assert {path.name for path in folder.iterdir()} == FILES | {"spool"}
    assert read_summary(folder).verdict == "invalid"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pty")
def test_a_terminal_gets_a_progress_bar(tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = os.openpty()
    recording, shown = begin(RealTimeRecording, tmp_path), b""
    recording.ticks = 2000
    with os.fdopen(terminal, "w") as sys_stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", sys_stderr)
        with recording:
            put_rows(recording.buffer, stop_rows(0, 1001))
            while b"km/h" not in shown.partition(b"1.0 s")[2] and select.select([screen], [], [], 20)[0]:
                shown += os.read(screen, 4096)
    os.close(screen)
    assert b"1.0 s    71 km/h" in shown


def test_rounded_channels_are_stored_as_they_were_scored(tmp_path):
    rows = stop_rows(0, 900)
    with Recording(
        tmp_path, list(CHANNELS), Summary(scenario="stop"), float32={"x_m", "slip_fl"}
    ) as recording:
        put_rows(recording.buffer, rows)
    scored = recording.record().window(0, 900)
    recording.finish(stop_summary(), write_report)
    with MDF(tmp_path / "signals.mf4") as mdf:
        for name, kind in {"x_m": np.float32, "slip_fl": np.float32, "slip_fr": float}.items():
            expected = rows[:, CHANNELS[name].column].astype(kind)
            assert all(
                np.array_equal(each, expected)
                for each in (scored[name], mdf.get(name).samples, open_record(tmp_path)[name])
            )


@pytest.mark.parametrize("compression", [0, 1, 2])
def test_a_record_that_asammdf_has_saved_again_reads_the_same(compression, tmp_path):
    write_run(tmp_path / "run", rows=(rows := stop_rows(0, 6000)))
    with MDF(tmp_path / "run" / "signals.mf4") as mdf:
        mdf.save(tmp_path / "signals.mf4", compression=compression)
    assert np.array_equal(np.column_stack(list(open_record(tmp_path).values())), rows)
