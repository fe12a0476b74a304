"""Writes a record as one channel group of an ASAM MDF 4.10 file.

asammdf would take longer to load than most runs take, so the few blocks that are needed are laid out here.
"""

import functools
import io
import itertools
import struct
import time
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hil.channels import Channel, ChannelTable
from hil.recording.deflate import deflated, in_threads
from hil.recording.provenance import versions
from hil.recording.record import Column, Record

TIME = "time_s"
_IDENTITY = struct.pack("<8s8s8s4xH34x", b"MDF     ", b"4.10    ", b"hil     ", 410)
_HEADER_BYTES = 104
_MOST_DATA_BYTES = 1 << 22  # in one compressed block, by the standard
_NONE = 0  # as a link
_TRANSPOSED_DEFLATE, _EQUAL_LENGTHS, _OFFSETS_VALID, _FLOAT, _MASTER, _BY_TIME = 1, 1, 2, 4, 2, 1
_HISTORY = (
    "<FHcomment><TX>created</TX><tool_id>hil</tool_id><tool_vendor>hil</tool_vendor>"
    "<tool_version>{}</tool_version></FHcomment>"
)


def write_mdf(path: Path, record: Record, channels: ChannelTable, started: datetime) -> None:
    """A block is written after those that it links to, except the header."""
    widths = {name: 4 if name in record.float32 else 8 for name in (TIME, *record)}  # in bytes
    with path.open("wb") as file:
        opening, channel = _opening(tuple((width, *_texts(channels[name])) for name, width in widths.items()))
        file.write(opening)
        data = _data(file, record, widths) if record.rows else _NONE
        links = [_NONE, channel, _text(file, "hil"), _NONE, _NONE, _text(file, "One row for each tick")]
        group = _block(file, b"CG", links, struct.pack("<8xQ8xI4x", record.rows, sum(widths.values())))
        data_group = _block(file, b"DG", [_NONE, group, data, _NONE], bytes(8))
        comment = _text(file, _HISTORY.format(versions()["hil"]), b"MD")
        history = _block(file, b"FH", [_NONE, comment], struct.pack("<Q8x", time.time_ns()))
        file.seek(len(_IDENTITY))
        start_ns = 1000 * round(1e6 * started.timestamp())
        zone_min = (started.utcoffset() or timedelta()) // timedelta(minutes=1)
        start = struct.pack("<Qh2xB19x", start_ns, zone_min, _OFFSETS_VALID)
        _block(file, b"HD", [data_group, history, *[_NONE] * 4], start)


def _data(file: BinaryIO, record: Record, widths: Mapping[str, int]) -> int:
    row_bytes = sum(widths.values())
    rows = _MOST_DATA_BYTES // row_bytes

    chunks = in_threads(functools.partial(_packed, widths), record.chunks(widths, rows))
    blocks = [_block(file, b"DZ", [], chunk) for chunk in chunks]
    lengths = struct.pack("<B3xIQ", _EQUAL_LENGTHS, len(blocks), rows * row_bytes)
    listed = _block(file, b"DL", [_NONE, *blocks], lengths)
    return _block(file, b"HL", [listed], struct.pack("<HB5x", _EQUAL_LENGTHS, _TRANSPOSED_DEFLATE))


def _packed(widths: Mapping[str, int], chunk: Mapping[str, Column]) -> bytes:
    """Transposed: the first byte of every row, then the second, and so on."""
    planes, place = np.empty((sum(widths.values()), len(chunk[TIME])), np.uint8), 0
    for width, names in itertools.groupby(widths, widths.__getitem__):
        values = np.stack([chunk[name] for name in names], dtype=f"<f{width}")
        end = place + width * len(values)
        by_channel = values.view(np.uint8).reshape(len(values), -1, width).swapaxes(1, 2)
        planes[place:end].reshape(by_channel.shape)[:], place = by_channel, end
    content = deflated(planes.ravel())
    return (
        struct.pack("<2sBxIQQ", b"DT", _TRANSPOSED_DEFLATE, len(planes), planes.size, len(content)) + content
    )


def _texts(channel: Channel) -> tuple[str, str, str]:
    """Value names are not a conversion, so that every reader gets numbers."""
    meanings = [channel.meaning, *(f"{number:g} = {name}" for number, name in channel.value_names.items())]
    return channel.name, channel.unit, "; ".join(meanings)


@functools.lru_cache(4)  # the runs of a suite have the same channels
def _opening(channels: tuple[tuple[int, str, str, str], ...]) -> tuple[bytes, int]:
    """The file's start, with room for the header, and the link to the first of the channels."""
    file, following = io.BytesIO(), _NONE
    file.write(_IDENTITY + bytes(_HEADER_BYTES))
    place = sum(width for width, *_ in channels)
    for width, *texts in reversed(channels):
        place -= width
        name, unit, comment = (_text(file, text) for text in texts)
        kind = (0, 0) if place else (_MASTER, _BY_TIME)
        layout = struct.pack("<BBBxII60x", *kind, _FLOAT, place, 8 * width)
        following = _block(file, b"CN", [following, _NONE, name, _NONE, _NONE, _NONE, unit, comment], layout)
    return file.getvalue(), following


def _text(file: BinaryIO, text: str, kind: bytes = b"TX") -> int:
    content = text.encode(errors="replace")
    return _block(file, kind, [], content + bytes(8 - len(content) % 8)) if text else _NONE


def _block(file: BinaryIO, kind: bytes, links: Sequence[int], content: bytes) -> int:
    """Returns the link to it."""
    address, size = file.tell(), 24 + 8 * len(links) + len(content)
    head = struct.pack(f"<4s4xQQ{len(links)}Q", b"##" + kind, size, len(links), *links)
    file.writelines([head, content, bytes(-size % 8)])
    return address
