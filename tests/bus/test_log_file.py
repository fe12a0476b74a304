"""Logs are written by python-can's writers, or by hand as their tools write them."""

import can
import numpy as np
import pytest

from hil.bus.frame import BITRATE_SWITCH, BUS_SHIFT, ERROR, EXTENDED, FD, REMOTE
from hil.bus.log_file import read_log
from hil.bus.log_formats import is_bus_log
from hil.errors import InputError

START_S = 1_700_000_000.0
SUFFIXES = [".blf", ".asc", ".log", ".mf4"]
ASC_HEAD = "date Mon Mär 4 10:00:00.000 2024\nbase hex  timestamps absolute\n"


def frame(time_s, can_id=0x123, data=b"\x01\x02", **keys):
    keys = {"is_extended_id": False, "channel": 0, **keys}
    return can.Message(timestamp=START_S + time_s, arbitration_id=can_id, data=data, **keys)


def write(path, messages):
    with can.Logger(path) as writer:
        for message in messages:
            writer(message)
    return path


def text(path, content):
    path.write_bytes(content.encode("cp1252"))
    return read_log(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_kind_of_frame_is_read_in_the_order_of_its_time(tmp_path, suffix):
    messages = [
        frame(0),
        frame(0.002, 0x18FEF100, bytes(range(8)), is_extended_id=True),
        frame(0.004, 0x200, None, is_remote_frame=True, dlc=0),
        frame(0.005, 0x300, bytes(range(64)), is_fd=True, bitrate_switch=True),
        frame(0.006, is_error_frame=True),
        frame(0.008, 0x7FF, b"", channel=1),
    ]
    messages += [frame(0.007, 0x10)] if suffix != ".log" else [frame(0.009, 0x10)]  # its writer sorts times
    log = read_log(write(tmp_path / f"a{suffix}", messages).rename(tmp_path / f"b{suffix.upper()}"))
    frames, expected = log.frames.read(0, 99), sorted(messages, key=lambda message: message.timestamp)
    assert not log.damage
    assert frames["time_s"] == pytest.approx([message.timestamp - START_S for message in expected], abs=1e-5)
    assert frames["flags"][:5].tolist() == [0, EXTENDED, REMOTE, FD | BITRATE_SWITCH, ERROR]
    assert frames["flags"][frames["can_id"] == 0x7FF] == 1 << BUS_SHIFT
    for row, message in zip(frames, expected, strict=True):
        if not message.is_error_frame:
            assert (row["can_id"], bytes(row["data"][: row["length"]])) == (
                message.arbitration_id,
                message.data,
            )


def test_frames_are_sorted_across_chunks(tmp_path):
    times_s = np.arange(40_000) / 1000 + np.random.default_rng(0).uniform(0, 0.5, 40_000)
    log = text(tmp_path / "a.log", "".join(f"({time_s:.6f}) can0 123#00\n" for time_s in times_s))
    assert log.frames.read(0, 10**6)["time_s"] == pytest.approx(np.sort(times_s) - times_s.min(), abs=2e-6)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("content", [b"", b"not a log\n" * 50, np.random.default_rng(0).bytes(5000)], ids=len)
def test_an_empty_or_foreign_file_is_refused(tmp_path, suffix, content):
    (path := tmp_path / f"a{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.\w+: (not a readable \w+ log|it holds no CAN frames)"):
        read_log(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("harm", ["cut", "overwritten"])
def test_damage_is_never_passed_over(tmp_path, suffix, harm):
    count = 300 if suffix == ".mf4" else 6000
    path = write(tmp_path / f"a{suffix}", (frame(n / 1000, data=n.to_bytes(8)) for n in range(count)))
    content = path.read_bytes()
    assert read_log(path).frames.count == count
    middle = content.rindex(b"##DZ") + 60 if suffix == ".mf4" else len(content) * 3 // 4 + 7
    path.write_bytes(content[:middle] + (b"" if harm == "cut" else bytes(40) + content[middle + 40 :]))
    try:
        log = read_log(path)
    except InputError as error:
        assert "not a readable MF4" in str(error)
    else:
        assert log.damage
        assert log.frames.count < count


@pytest.mark.parametrize(
    ("name", "content", "damage"),
    [
        ("a.log", "(1.0) can0 123#0102\n(1.1) can0 123#01", "middle of line 2"),
        ("a.log", "(1.0) can0 123#0102\n(1.1) can0 123#010\n", "line 2"),
        ("a.log", "(9.0) can0 123#0102\n(1.0) can0 123#0102\n", "goes back by 8 s"),
        ("a.log", "(1.0) can0 123#0102\n(1.1) can0 923#0102\n", "no CAN frame has the id 0x923"),
        ("a.asc", ASC_HEAD + "1.0 1 123 Rx d 1 00\n1.1 1 123 Rx d 8 00 01\n", "line 4 has 2 of its 8 bytes"),
        ("a.asc", ASC_HEAD + "1.0 1 123 Rx d 1 00\n1.1 123 Rx d 1 00\n", "line 4.*not a frame"),
        ("a.asc", ASC_HEAD + "1.0 1 123 Rx d 1 00\n1.1 1 Motion Rx d 1 00\n", "line 4.*Motion"),
        ("a.log", "(1.0) can0 123#0102\n(1.1) can0 123#0102_C\n", "line 2"),
        *(
            (
                "a.asc",
                f"{ASC_HEAD}1.0 1 123 Rx d 1 00\n1.1 {line}\n1.2 1 123 Rx d 1 00\n",
                "line 4.*not a frame",
            )
            for line in (
                "1 123 Rx x 1 00",
                "1 123 Rx r 2 00 01",
                "1 123 Qx d 1 00",
                "1 123 R d 1 00",
                "1 123 Rx 1 00",
                "l 123 Rx d 1 00",
                "CANFB 1 Rx 123 1 0 1 1 00 0 0 3000 0 0 0 0 0",
                "CANFD 1 Qx 123 1 0 1 1 00 0 0 3000 0 0 0 0 0",
            )
        ),
    ],
)
def test_damage_is_named_with_its_place(tmp_path, name, content, damage):
    log = text(tmp_path / name, content)
    assert log.frames.count == 1
    with pytest.raises(ValueError, match=damage):
        raise ValueError(log.damage)


def test_what_tools_write_beside_frames_is_no_frame(tmp_path):
    lines = [
        "0.5 1 123 Rx d 1 00",
        "0.6 1 Statistic: D 0 R 0",
        "0.7 1 124 TxRq d 1 00",
        "// note",
        "0.7 CAN 1 Status:chip status error active",
        "0.7 L1 23 Rx 2 00 01 checksum = 7f",
        "0.8 1 124 Tx d 1 00",
    ]
    assert text(tmp_path / "a.asc", ASC_HEAD + "\n".join(lines)).frames.read(0, 9)["can_id"].tolist() == [
        0x123,
        0x124,
    ]
    log = text(
        tmp_path / "a.log", "(1.0) can0 123#00\n(1.1) can0 20000004#0004000000000000\n(1.2) can0 123#00"
    )
    assert (log.frames.read(0, 9)["flags"].tolist(), log.damage) == ([0, ERROR, 0], "")


def test_a_dlc_above_8_means_8_bytes(tmp_path):
    log = text(tmp_path / "a.log", "(1.0) can0 123#0102030405060708_C R\n(1.1) can0 124#R8_F\n")
    frames = log.frames.read(0, 9)
    assert (frames["length"].tolist(), frames["flags"].tolist(), log.damage) == ([8, 8], [0, REMOTE], "")
    assert bytes(frames["data"][0][:8]) == bytes(range(1, 9))


def test_times_that_count_from_the_line_before_are_refused(tmp_path):
    with pytest.raises(InputError, match="absolute times"):
        text(tmp_path / "a.asc", ASC_HEAD.replace("absolute", "relative") + "0.5 1 123 Rx d 1 00\n")


def test_a_table_is_no_log_whatever_its_suffix(tmp_path):
    (tmp_path / "a.asc").write_text("Time [s]\tSteering wheel [deg]\n0\t0\n")
    assert not is_bus_log(tmp_path / "a.asc")
