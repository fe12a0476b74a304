"""One CAN frame, as the codec, the adapters and the frame log hold it."""

import struct
from typing import Annotated

import numpy as np

from hil.jit import Struct, Table

EXTENDED, FD, BITRATE_SWITCH, ERROR, REMOTE, RECEIVED, SCRIPTED = (1 << bit for bit in range(7))
BUS_SHIFT = 8  # the bits of the flags from here on are the bus's number
BUS_BITS = 0xFF << BUS_SHIFT
PACKED = struct.Struct("dqqq64s")  # the fields of a Frame, at a tenth of the cost of its attributes


class Frame(Struct):
    time_s: float  # on the bench's clock, since the start of the run
    can_id: int
    flags: int
    length: int
    data: Annotated[Table[np.uint8], 64]
