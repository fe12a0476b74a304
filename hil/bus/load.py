"""How much of the bus a layout takes when every frame has as many stuff bits as it can."""

from hil.bus.frame import BITRATE_SWITCH, EXTENDED, FD
from hil.bus.layout import Layout
from hil.errors import InputError

DEFAULT_BITRATE = 500_000
DEFAULT_DATA_BITRATE = 2_000_000


def frame_time_s(length: int, flags: int, bitrate: int, data_bitrate: int | None = None) -> float:
    """The longest that a frame can take, with the gap after it."""
    if not flags & FD:
        return ((80 if flags & EXTENDED else 55) + 10 * length) / bitrate
    arbitration_bits = 57 if flags & EXTENDED else 34  # with stuffing, acknowledgement, end and gap
    data_bits = (33 if length <= 16 else 38) + 10 * length
    fast = (data_bitrate or DEFAULT_DATA_BITRATE) if flags & BITRATE_SWITCH else bitrate
    return arbitration_bits / bitrate + data_bits / fast


def message_loads(layout: Layout, bitrate: int, data_bitrate: int | None = None) -> dict[str, float]:
    return {
        m.name: m.frames_per_s * frame_time_s(m.length, m.flags, bitrate, data_bitrate)
        for m in layout.messages
        if m in layout.mapped.messages or m.asked or not m.is_only_heard  # listening adds no frame
    }


def bus_load(layout: Layout, bitrate: int, data_bitrate: int | None = None) -> float:
    """The worst case, both ways together, where 1 is a full bus."""
    return sum(message_loads(layout, bitrate, data_bitrate).values())


def check_load(layout: Layout, bitrate: int, data_bitrate: int | None = None) -> float:
    """The bus load, unless it cannot fit."""
    loads = message_loads(layout, bitrate, data_bitrate)
    if (load := sum(loads.values())) > 1:
        heaviest = max(loads, key=loads.__getitem__)
        raise InputError(
            f"{layout.files[1]}: its messages need up to {load:.0%} of a bus at {bitrate} bit/s. "
            f"Raise --bitrate, or lengthen periods: messages.{heaviest} takes {loads[heaviest]:.0%}."
        )
    return load
