"""can.blf: every frame sent and received, on the bench's clock. A frame's channel is its bus."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import can
import numpy as np
from numpy.typing import NDArray

from hil.bus.frame import BUS_SHIFT, RECEIVED
from hil.bus.messages import message_of


def write_blf(path: Path, chunks: Iterable[NDArray[np.void]], started: datetime) -> None:
    origin_s = round(started.timestamp(), 3)  # the header holds milliseconds
    with can.BLFWriter(path, compression_level=1) as writer:
        for frames in chunks:
            data, width = frames["data"].tobytes(), frames["data"].shape[1]
            fields = (frames[name].tolist() for name in ("time_s", "can_id", "flags", "length"))
            for index, (time_s, can_id, flags, length) in enumerate(zip(*fields, strict=True)):
                start = index * width
                message = message_of(origin_s + time_s, can_id, flags, length, data[start : start + length])
                message.is_rx, message.channel = bool(flags & RECEIVED), flags >> BUS_SHIFT
                writer.on_message_received(message)
