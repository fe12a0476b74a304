"""A bus log, read once into a temporary file of frames in the order of their time."""

import collections
import dataclasses
import itertools
import logging
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import can
import numpy as np
from numpy.typing import NDArray

from hil.bus.frame import BITRATE_SWITCH, BUS_BITS, BUS_SHIFT, ERROR, EXTENDED, FD, PACKED, REMOTE, Frame
from hil.bus.log_formats import LOG_FORMATS
from hil.bus.messages import flags_of
from hil.errors import InputError

MAX_LOG_BYTES = 4_000_000_000
MAX_LOG_CHANNELS, MAX_LOG_IDS = 64, 100_000
MAX_FRAMES_PER_S = 200_000
MAX_DISORDER_S = 1.0
CHUNK_FRAMES = 16_384
_LONG_LOG_BYTES = 20_000_000

Frames = NDArray[np.void]


class FrameFile:
    """It has no name, so nothing is left behind."""

    def __init__(self, file: BinaryIO | None = None, count: int = 0) -> None:
        self.file, self.count = file or tempfile.TemporaryFile(), count  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def append(self, frames: Frames) -> None:
        try:
            self.file.write(frames.tobytes())
            self.file.flush()
        except OSError as error:
            raise InputError(
                f"{tempfile.gettempdir()}: {error.strerror}. Set TMPDIR to another folder."
            ) from error
        self.count += len(frames)

    def read(self, first: int, count: int) -> Frames:
        """Through a map of that part alone: memory stays flat, and readers share no file position."""
        if (count := min(count, self.count - first)) <= 0:
            return np.zeros(0, Frame.dtype)
        return np.array(np.memmap(self.file, Frame.dtype, "r", first * Frame.dtype.itemsize, (count,)))

    def chunks(self) -> Iterator[Frames]:
        return (self.read(first, CHUNK_FRAMES) for first in range(0, self.count, CHUNK_FRAMES))


@dataclasses.dataclass
class BusLog:
    """A frame's time counts from the log's first, and its bus is the number of its channel."""

    path: Path
    frames: FrameFile = dataclasses.field(default_factory=FrameFile)
    channels: list[str] = dataclasses.field(default_factory=list)
    counts: collections.Counter[int] = dataclasses.field(default_factory=collections.Counter)  # by key
    end_s: float = 0.0
    damage: str = ""  # why it could be read only that far


def keys_of(frames: Frames) -> NDArray[np.int64]:
    """As `key_of`, which needs numba."""
    return frames["can_id"] | (frames["flags"] & (EXTENDED | ERROR | REMOTE | BUS_BITS)) << 32


def read_log(path: Path) -> BusLog:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    if size > MAX_LOG_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_LOG_BYTES / 1e9:g} GB for a log. Split it.")
    if size > _LONG_LOG_BYTES:
        logging.getLogger("hil").warning(f"Reading and checking {size / 1e6:.0f} MB of {path.name}.")
    log, origin_s = BusLog(path), None
    for frames in _in_order(log, _chunks(log)) if size else ():
        origin_s = frames["time_s"][0] if origin_s is None else origin_s
        frames["time_s"] -= origin_s
        log.frames.append(frames)
        keys, counts = np.unique(keys_of(frames), return_counts=True)
        log.counts.update(dict(zip(keys.tolist(), counts.tolist(), strict=True)))
        log.end_s = float(frames["time_s"][-1])
        if len(log.counts) > MAX_LOG_IDS:
            raise InputError(f"{path}: more than the limit of {MAX_LOG_IDS:,} ids. Filter the log.")
    if not log.frames.count:
        kind = LOG_FORMATS[path.suffix.lower()].name
        problem = f"not a readable {kind} log: {log.damage}" if log.damage else "it holds no CAN frames"
        raise InputError(f"{path}: {problem}. Check the file.")
    return log


def _chunks(log: BusLog) -> Iterator[Frames]:
    rows = _rows(log)
    while content := b"".join(itertools.islice(rows, CHUNK_FRAMES)):
        yield np.frombuffer(content, Frame.dtype)


def _rows(log: BusLog) -> Iterator[bytes]:
    """They end at the first damage."""
    form, numbers, newest_s = LOG_FORMATS[log.path.suffix.lower()], dict[object, int](), -np.inf
    try:
        for message in form.read(log.path):
            if (channel := message.channel) not in numbers and not message.is_error_frame:
                if len(numbers) == MAX_LOG_CHANNELS:
                    raise InputError(f"{log.path}: more than the limit of {MAX_LOG_CHANNELS} channels.")
                numbers[channel] = len(numbers)
                log.channels.append(
                    str(channel + form.first_channel if isinstance(channel, int) else channel)
                )
            if not message.timestamp >= newest_s - MAX_DISORDER_S:
                raise ValueError(f"its time goes back by {newest_s - message.timestamp:.6g} s")
            newest_s = max(newest_s, message.timestamp)
            yield _packed(message, numbers.get(channel, 0))
    except InputError:
        raise
    except Exception as error:  # the readers raise many kinds
        log.damage = f"{str(error).rstrip('.') or 'a block of it has no valid header':.200}"


def _packed(message: can.Message, channel: int) -> bytes:
    if message.is_error_frame:
        return PACKED.pack(message.timestamp, 0, ERROR | channel << BUS_SHIFT, 0, b"")
    can_id, flags = message.arbitration_id, flags_of(message)
    flags &= ~REMOTE if flags & FD else ~BITRATE_SWITCH  # CAN FD has no remote frames
    length = min(message.dlc, 8) if flags & REMOTE else len(message.data)
    if can_id >> (29 if flags & EXTENDED else 11) or length > (64 if flags & FD else 8):
        raise ValueError(f"no CAN frame has the id {can_id:#x} and {length} bytes")
    return PACKED.pack(message.timestamp, can_id, flags | channel << BUS_SHIFT, length, message.data)


def _in_order(log: BusLog, chunks: Iterator[Frames]) -> Iterator[Frames]:
    """Holds back the frames that a later one may still come before."""
    held = np.zeros(0, Frame.dtype)
    for chunk in chunks:
        held = np.concatenate([held, chunk])
        held = held[np.argsort(held["time_s"], kind="stable")]
        settled = int(np.searchsorted(held["time_s"], held["time_s"][-1] - MAX_DISORDER_S))
        if len(held) - settled > MAX_FRAMES_PER_S:
            raise InputError(
                f"{log.path}: more than the limit of {MAX_FRAMES_PER_S:,} frames in a second. "
                "Check its time stamps."
            )
        if settled:
            yield held[:settled]
        held = held[settled:]
    if len(held):
        yield held
