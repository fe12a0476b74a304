"""can.blf: every frame sent and received, on the bench's clock. A frame's channel is its bus."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import can
import numpy as np
from can.io.blf import CAN_FD_MESSAGE
from numpy.typing import NDArray

from hil.bus.frame import BUS_SHIFT, RECEIVED
from hil.bus.messages import message_of

FD_OBJECT_BYTES = 88  # after its header


class _Writer(can.BLFWriter):
    def _add_object(self, obj_type: int, data: bytes, timestamp: float | None = None) -> None:
        """python-can leaves out the reserved word that ends a CAN FD object, and other readers need it."""
        whole = data.ljust(FD_OBJECT_BYTES, b"\0") if obj_type == CAN_FD_MESSAGE else data
        super()._add_object(obj_type, whole, timestamp)


def write_blf(path: Path, chunks: Iterable[NDArray[np.void]], started: datetime) -> None:
    # The header has milliseconds and no time zone. CANoe takes it for local time, and python-can for UTC.
    origin_s = round(started.replace(tzinfo=UTC).timestamp(), 3)
    with _Writer(path, compression_level=1) as writer:
        writer.start_timestamp = writer.stop_timestamp = origin_s
        for frames in chunks:
            data, width = frames["data"].tobytes(), frames["data"].shape[1]
            fields = (frames[name].tolist() for name in ("time_s", "can_id", "flags", "length"))
            for index, (time_s, can_id, flags, length) in enumerate(zip(*fields, strict=True)):
                start = index * width
                message = message_of(origin_s + time_s, can_id, flags, length, data[start : start + length])
                message.is_rx, message.channel = bool(flags & RECEIVED), flags >> BUS_SHIFT
                writer.on_message_received(message)
