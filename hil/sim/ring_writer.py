"""How the tick writes to a ring buffer."""

from typing import Any

from numba import types
from numba.extending import intrinsic, overload

from hil.bus.frame import Frame
from hil.jit import Table, kernel
from hil.sim.ring_buffer import Ring, RingBuffer


def _finish_stores() -> None:
    """Arm may show another core a count before the item that it counts, unless a fence parts them."""


@intrinsic
def _release_fence(_typing_context: Any) -> Any:
    def emit(context: Any, builder: Any, _call: Any, _values: Any) -> Any:
        builder.fence("release")
        return context.get_dummy_value()

    return types.none(), emit


overload(_finish_stores, inline="always")(lambda: lambda: _release_fence())


@kernel
def _publish(buffer: RingBuffer, ring: Ring) -> None:
    ring.slot = ring.slot + 1 if ring.slot + 1 < ring.capacity else 0
    if buffer.shared:
        _finish_stores()
    ring.written += 1


@kernel
def write_row(buffer: RingBuffer, values: Table[float]) -> None:
    columns, rows, ring = buffer.columns, buffer.rows, buffer.row_ring
    start, stride = (ring.slot, ring.capacity) if buffer.by_column else (ring.slot * len(columns), 1)
    for index in range(len(columns)):
        rows[start + index * stride] = values[columns[index]]
    _publish(buffer, ring)


@kernel
def write_frame(buffer: RingBuffer, frame: Frame) -> None:
    if len(buffer.frames):
        buffer.frames[buffer.frame_ring.slot] = frame
        _publish(buffer, buffer.frame_ring)
