"""can.blf: every frame sent and received, on the bench's clock. A frame's channel is its bus."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import can
import numpy as np
from numpy.typing import NDArray

from hil.bus.frame import BITRATE_SWITCH, BUS_SHIFT, ERROR, EXTENDED, FD, RECEIVED, REMOTE


def write_blf(path: Path, chunks: Iterable[NDArray[np.void]], started: datetime) -> None:
    origin_s = round(started.timestamp(), 3)  # the header holds milliseconds
    with can.BLFWriter(path, compression_level=1) as writer:
        for frames in chunks:
            data, width = frames["data"].tobytes(), frames["data"].shape[1]
            fields = (frames[name].tolist() for name in ("time_s", "can_id", "flags", "length"))
            for index, (time_s, can_id, flags, length) in enumerate(zip(*fields, strict=True)):
                message = can.Message(
                    timestamp=origin_s + time_s,
                    arbitration_id=can_id,
                    is_extended_id=flags & EXTENDED,
                    is_remote_frame=flags & REMOTE,
                    is_error_frame=flags & ERROR,
                    is_fd=flags & FD,
                    bitrate_switch=flags & BITRATE_SWITCH,
                    is_rx=flags & RECEIVED,
                    channel=flags >> BUS_SHIFT,
                    dlc=length,
                    data=data[index * width : index * width + length],
                )
                writer.on_message_received(message)
