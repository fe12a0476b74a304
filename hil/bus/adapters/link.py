"""What is behind a channel: a wire or none, and at which bit rates."""

import json
import os
import subprocess
from typing import Any, NamedTuple

from hil.bus.bus_settings import BusSettings
from hil.bus.frame import BITRATE_SWITCH, EXTENDED, FD

DEFAULT_BITRATE = 500_000
DEFAULT_DATA_BITRATE = 2_000_000
FD_MTU = 72
DEVICE_FRAMES = 64  # the most that a SocketCAN device holds, beyond the kernel's queue


class Rates(NamedTuple):
    bitrate: int = DEFAULT_BITRATE
    data_bitrate: int = DEFAULT_DATA_BITRATE

    def frame_time_s(self, length: int, flags: int) -> float:
        """The longest that a frame can take, with the gap after it."""
        if not flags & FD:
            return ((80 if flags & EXTENDED else 55) + 10 * length) / self.bitrate
        arbitration_bits = 57 if flags & EXTENDED else 34  # with stuffing, acknowledgement, end and gap
        data_bits = (33 if length <= 16 else 38) + 10 * length
        fast = self.data_bitrate if flags & BITRATE_SWITCH else self.bitrate
        return arbitration_bits / self.bitrate + data_bits / fast


class BusLink(NamedTuple):
    """Only the host sets a SocketCAN link's rates. Any other adapter is set to those that were given."""

    rates: Rates
    has_wire: bool  # a pty, a socket and vcan have none, and carry any frame at once
    knows_rates: bool = True
    has_fd: bool = True
    queue_frames: int | None = None


def link_of(bus: BusSettings) -> BusLink:
    rates = Rates(bus.bitrate or DEFAULT_BITRATE, bus.data_bitrate or DEFAULT_DATA_BITRATE)
    channel = str(bus.channel)
    if bus.interface == "socketcan":
        return _socketcan_link(channel, rates, is_stated=bool(bus.bitrate))
    if bus.interface == "slcan":
        return BusLink(rates, has_wire=not is_emulated_port(channel))
    return BusLink(rates, has_wire=bus.is_physical)


def is_emulated_port(channel: str) -> bool:
    return "://" in channel or os.path.realpath(channel).startswith(("/dev/pts/", "/dev/ttys"))


def _socketcan_link(channel: str, given: Rates, is_stated: bool) -> BusLink:
    shown = ip_link(channel)
    info = shown.get("linkinfo", {})
    has_fd = shown.get("mtu", FD_MTU) >= FD_MTU
    if info.get("info_kind", channel).startswith(("vcan", "vxcan")):
        return BusLink(given, has_wire=False, has_fd=has_fd, queue_frames=0)
    data = info.get("info_data", {})
    bitrate, data_bitrate = (
        data.get(key, {}).get("bitrate") or data.get(f"{key}_bitrate")  # the second if it has fixed rates
        for key in ("bittiming", "data_bittiming")
    )
    return BusLink(
        Rates(bitrate or given.bitrate, data_bitrate or given.data_bitrate),
        has_wire=True,
        knows_rates=bool(bitrate) or is_stated,
        has_fd=has_fd,
        queue_frames=shown["txqlen"] + DEVICE_FRAMES if "txqlen" in shown else None,
    )


def ip_link(channel: str) -> dict[str, Any]:
    """What `ip` says about a network interface, which is nothing if either is missing."""
    try:
        command = ["ip", "-details", "-json", "link", "show", "dev", channel]
        return json.loads(subprocess.run(command, capture_output=True, timeout=5).stdout)[0]
    except (OSError, ValueError, IndexError, subprocess.TimeoutExpired):
        return {}
