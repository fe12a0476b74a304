"""python-can's readers of bus logs, made to raise on the damage that they would pass over in silence."""

import contextlib
import functools
import logging
import re
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import can

from hil.errors import InputError, quiet_half_read_mdf
from hil.imports import can_mf4

MAX_LINE_CHARACTERS = 10_000
_BLF_PADDING_BYTES = 8
_MDF_READ_BYTES = 1 << 20
_MDF_FRAMES = ("CAN_DataFrame", "CAN_RemoteFrame", "CAN_ErrorFrame")
_TIME_COLUMN = re.compile(rb"\btime(_s\b|\s*[\[(,;])", re.IGNORECASE)
_CANDUMP_LINE = re.compile(
    r"\(\d+(?:\.\d+)?\)\s+\S+\s+(?P<id>[\dA-F]{1,8})#(?:R\d?|(?:#\d)?(?:[\dA-F]{2})*)"
    r"(?P<dlc>(?:(?<=#R8)|(?<=[^#]#[\dA-F]{16}))_[9A-F])?(?: [RT])?",
    re.I,
)
_CANDUMP_ERROR_BIT, _CANDUMP_BUS_ERROR = 0x20000000, "20000080"
_ASC_EVENT = re.compile(r"\d+\.\d+\s[^\x00-\x08]*")
_ASC_FRAME = re.compile(r"\s[RT]x\s+[dr]\s")
# The reader skips a line with a damaged direction or channel, and takes any type but r for data.
_ASC_LIKE_A_FRAME = re.compile(
    r"""\s[RT]x\s+[dr]\s
    | ^\S+\s+\d+\s+([\dA-F]+x?|\S+\s+[RT]x)\s  # a channel, then an id or a direction
    | ^\S+\s+CANFD | \s[RT]x\s+[\dA-F]+x?\s+(\S+\s+)?[01]\s[01]\s""",
    re.I | re.X,
)
_ASC_WHOLE_FRAME = re.compile(
    r"""\S+\s+\d+\s+(ErrorFrame | \w+\s+[RT]x\s+(d\s | r(\s+[\dA-F](?!\s+[\dA-F]{2}\b)|\s*$|\s+Length)))
    | \S+\s+(?-i:CANFD)\s+\d+\s+[RT]x\s""",
    re.I | re.X,
)
_ASC_OTHER = re.compile(r"//|date |base |(no )?internal events|(begin|end) triggerblock|start of meas", re.I)

Messages = Iterator[can.Message]


class _Lines:
    """The lines of a text log. They know which one a reader has stumbled on."""

    def __init__(self, path: Path) -> None:
        self.path, self.number, self.text, self.is_whole = path, 0, "", True

    def __iter__(self) -> Iterator[str]:
        with self.path.open(encoding="utf-8-sig", errors="replace") as file:
            while line := file.readline(MAX_LINE_CHARACTERS):
                self.number, self.text, self.is_whole = self.number + 1, line.strip(), line[-1] == "\n"
                if self.text:
                    yield self.text

    def read_by(self, reader: Any, checked: Generator[str, None, None]) -> Messages:
        reader.file.close()
        reader.file = checked
        try:
            yield from reader
        except (ValueError, IndexError) as error:
            raise ValueError(f"line {self.number}, {self.text!r:.80}: {error}") from error


def _candump(path: Path) -> Messages:
    lines, lengths = _Lines(path), dict[tuple[int, Any], int]()

    def checked() -> Generator[str, None, None]:
        for line in lines:
            if not (found := _CANDUMP_LINE.fullmatch(line)):
                raise ValueError("not a frame as `candump -l` writes it")
            if int(found["id"], 16) & _CANDUMP_ERROR_BIT:  # the reader takes most kinds for data
                line = line[: found.start("id")] + _CANDUMP_BUS_ERROR + "#"
            elif found["dlc"]:  # in a classic frame, a DLC above 8 means 8 bytes
                line = line[: found.start("dlc")] + line[found.end("dlc") :]
            yield line

    for message in lines.read_by(can.CanutilsLogReader(path), checked()):
        key = message.arbitration_id, message.channel
        if not lines.is_whole and message.dlc < lengths.get(key, 0):
            raise ValueError(f"it ends in the middle of line {lines.number}")
        lengths[key] = message.dlc
        yield message


def _asc(path: Path) -> Messages:
    lines = _Lines(path)

    def checked() -> Generator[str, None, None]:
        is_open, is_header = False, True
        for line in lines:
            if _ASC_EVENT.fullmatch(line):
                if is_header:  # without this line, the reader would swallow the first frame
                    is_header = False
                    yield "no internal events logged"
                if " TxRq" in line:  # the frame itself follows
                    continue
                if not _ASC_WHOLE_FRAME.match(line) and _ASC_LIKE_A_FRAME.search(line):
                    raise ValueError("not a frame")
            elif not (other := _ASC_OTHER.match(line)):
                raise ValueError("not a line of an ASC file")
            elif other[2]:
                is_open = other[2].lower() == "begin"
            elif re.match(r"base .*timestamps\s+relative", line, re.I):
                raise InputError(
                    f"{path}: each time counts from the line before. Save it with absolute times."
                )
            yield line
        if is_open:
            raise ValueError("it ends here, without End TriggerBlock")

    for message in lines.read_by(can.ASCReader(path), checked()):
        has_data = not (message.is_remote_frame or message.is_error_frame)
        if has_data and len(message.data) < min(message.dlc, 64 if message.is_fd else 8):
            raise ValueError(f"line {lines.number} has {len(message.data)} of its {message.dlc} bytes")
        yield message


class _Raising(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        raise ValueError(record.getMessage())


def _blf(path: Path) -> Messages:
    with contextlib.ExitStack() as stack:
        reader = can.BLFReader(stack.enter_context(path.open("rb")))
        skips, handler = logging.getLogger("can.io.blf"), _Raising(logging.WARNING)
        skips.addHandler(handler)
        stack.callback(skips.removeHandler, handler)
        is_cut = (size := path.stat().st_size) < reader.file_size
        with contextlib.suppress(*[Exception] * is_cut):  # that is the better reason
            yield from reader
    if is_cut:
        raise ValueError(f"it has only {size:,} of its {reader.file_size:,} bytes")
    if len(reader._tail) > _BLF_PADDING_BYTES:
        raise ValueError("it ends in the middle of a frame")


def _mf4(path: Path) -> Messages:
    mf4 = can_mf4()
    with path.open("rb") as file, quiet_half_read_mdf(), mf4.MDF(file) as mdf:
        reader = object.__new__(mf4.MF4Reader)  # its own start would hold the whole file in memory
        reader._mdf, reader._start_timestamp = mdf, 0.0
        mdf.configure(read_fragment_size=_MDF_READ_BYTES)
        yield from reader


class LogFormat(NamedTuple):
    name: str
    read: Callable[[Path], Messages]
    first_channel: int = 0  # what the format's own tools call python-can's channel 0


LOG_FORMATS = {
    ".blf": LogFormat("BLF", _blf, 1),
    ".asc": LogFormat("ASC", _asc, 1),
    ".log": LogFormat("candump", _candump),
    ".mf4": LogFormat("MF4", _mf4),
}


def is_bus_log(path: Path, if_missing: bool = True) -> bool:
    """Test rigs save tables as .asc and .log too, and loggers save decoded signals as .mf4."""
    if (suffix := path.suffix.lower()) not in (".asc", ".log", ".mf4"):
        return suffix in LOG_FORMATS
    try:
        if suffix == ".mf4":
            return _may_hold_frames(path.absolute(), path.stat().st_mtime_ns)
        with path.open("rb") as file:
            start = file.read(MAX_LINE_CHARACTERS)
    except (OSError, ValueError):
        return if_missing
    return not _TIME_COLUMN.search(start) or bool(_ASC_FRAME.search(start.decode("latin-1")))


@functools.lru_cache(16)
def _may_hold_frames(path: Path, _modified_ns: int) -> bool:
    """Of a damaged file, its reader says more."""
    with contextlib.suppress(Exception), path.open("rb") as file:
        with quiet_half_read_mdf(), can_mf4().MDF(file) as mdf:
            filled = [group for group in mdf.groups if group.channel_group.cycles_nr]
            names = [channel.name for group in filled for channel in group.channels]
        return not names or any(name.startswith(_MDF_FRAMES) for name in names)
    return True
