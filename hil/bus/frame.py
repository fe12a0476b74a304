"""One CAN frame, as the codec, the adapters and the frame log hold it."""

from typing import Annotated

import numpy as np

from hil.jit import Struct, Table

EXTENDED, FD, BITRATE_SWITCH, ERROR, REMOTE, RECEIVED = (1 << bit for bit in range(6))


class Frame(Struct):
    time_s: float  # on the bench's clock, since the start of the run
    can_id: int
    flags: int
    length: int
    data: Annotated[Table[np.uint8], 64]
