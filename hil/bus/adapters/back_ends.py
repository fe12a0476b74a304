"""What differs between python-can's back ends, as their source has it."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import can

from hil.bus.adapters.send_queue import DEEPEST_FRAMES

Timing = can.BitTiming | can.BitTimingFd
COMMON_RATES = (10_000, 50_000, 100_000, 125_000, 250_000, 500_000, 1_000_000)
PCAN_BUS_OFF, PCAN_ERROR_PASSIVE = 0x10, 0x40000


class BackEnd(NamedTuple):
    """The defaults assume the worst of a driver."""

    remedy: str = "Check the channel, the cable and the vendor's driver."  # if it cannot be opened
    options: Mapping[str, Any] = {}  # better defaults than python-can's
    has_fd: bool = True  # or the open bus says that it has not

    # Bit rates. Where nothing is said, the driver sets the rates that it is given or refuses them.
    presets: Collection[int] = ()  # classic rates, which need no bit timing
    clock_hz: int = 0  # of the bit timing for any other. Without one, these are refused
    fd_clock_hz: int = 0
    timing_options: Callable[[Timing], dict[str, Any]] | None = None  # None: it takes no bit timing
    takes_segments: bool = False  # as options of its own, beside the rates
    device_clock_hz: Callable[[Any], int] | None = None  # it takes the nearest rate that this clock gives

    waits: bool = True  # in a call that is told not to, so it gets threads
    no_wait_s: float = 0  # the timeout of a read that must not wait
    empty_reads: int = 4  # that prove an empty queue: a status report reads as None too
    queue_frames: int = DEEPEST_FRAMES  # the most that it may hold back while no node acknowledges
    flush: Callable[[Any], object] | None = None  # drops those at once
    is_error_state: Callable[[Any, Exception], bool] = lambda *_: False  # whether it raised for a warning
    has_linux_errors: bool = False  # the id of an error frame is its class, and errors have an errno
    marks_echoes: bool = True  # as sent. SocketCAN so marks other programs' frames instead


def _timing(timing: Timing) -> dict[str, Any]:
    return {"timing": timing}


def _kvaser_timing(timing: Timing) -> dict[str, Any]:
    """Classic timing would go as register values, whose meaning depends on the device's clock."""
    if isinstance(timing, can.BitTimingFd):
        return {"timing": timing}
    return {"tseg1": timing.tseg1, "tseg2": timing.tseg2, "sjw": timing.sjw, "no_samp": timing.nof_samples}


def _ixxat_timing(timing: Timing) -> dict[str, Any]:
    """It ignores `timing`. Its `tseg1` includes the synchronisation segment, as its presets show."""
    if isinstance(timing, can.BitTiming):
        return {}
    return {
        **{"tseg1_abr": 1 + timing.nom_tseg1, "tseg2_abr": timing.nom_tseg2, "sjw_abr": timing.nom_sjw},
        **{"tseg1_dbr": 1 + timing.data_tseg1, "tseg2_dbr": timing.data_tseg2, "sjw_dbr": timing.data_sjw},
    }


def _pcan_is_passive(bus: Any, error: Exception) -> bool:
    """The error has only the status's text, and the state may have passed already."""
    status = bus.status()
    is_passive = status & PCAN_ERROR_PASSIVE or str(error) == bus._get_formatted_error(PCAN_ERROR_PASSIVE)
    return bool(is_passive) and not status & PCAN_BUS_OFF


def _ixxat_warns(bus: Any, error: Exception) -> bool:
    """It reports the warning limit in place of bus-off too."""
    return "warning limit" in str(error) and bus.state != can.BusState.ERROR


BACK_ENDS = {
    "virtual": BackEnd(waits=False, empty_reads=1, queue_frames=0),
    "socketcan": BackEnd(
        remedy="Bring it up with `ip link set CHANNEL up type can bitrate 500000`.",
        waits=False,
        empty_reads=1,
        has_linux_errors=True,
        marks_echoes=False,
    ),
    "slcan": BackEnd(
        remedy="Check the port's name, your right to use it, and that no other program has it open.",
        presets=(*COMMON_RATES, 20_000, 83_300),  # not S7, which is 750 or 800 kbit/s by the firmware
        fd_clock_hz=80_000_000,
        timing_options=_timing,
        waits=False,
        empty_reads=1,
        queue_frames=1024,
    ),
    "pcan": BackEnd(
        presets=(*COMMON_RATES, 5_000, 20_000, 800_000),  # it takes an unknown rate for 500 kbit/s
        clock_hz=8_000_000,
        fd_clock_hz=80_000_000,
        timing_options=_timing,
        waits=False,
        flush=lambda bus: bus.reset(),
        is_error_state=_pcan_is_passive,
    ),
    "vector": BackEnd(
        presets=(*COMMON_RATES, 20_000),
        clock_hz=8_000_000,
        fd_clock_hz=80_000_000,
        timing_options=_timing,
        takes_segments=True,
        waits=False,
        no_wait_s=-1,  # with 0 it waits until `time.time` moves, which is 15.6 ms on Windows
        flush=lambda bus: bus.xldriver.xlCanFlushTransmitQueue(bus.port_handle, bus.mask),
    ),
    "kvaser": BackEnd(
        presets=COMMON_RATES,
        clock_hz=8_000_000,
        fd_clock_hz=80_000_000,
        timing_options=_kvaser_timing,
        takes_segments=True,
        waits=False,
        flush=lambda bus: bus.flush_tx_buffer(),
    ),
    "ixxat": BackEnd(
        options={"rx_fifo_size": 4096},  # a stall overruns its 16
        presets=(*COMMON_RATES, 20_000, 666_666, 666_667, 800_000),
        fd_clock_hz=80_000_000,
        timing_options=_ixxat_timing,
        takes_segments=True,
        waits=False,
        queue_frames=1024,
        is_error_state=_ixxat_warns,
    ),
    "gs_usb": BackEnd(
        has_fd=False,
        device_clock_hz=lambda bus: bus.gs_usb.device_capability.fclk_can,
        queue_frames=1024,
        has_linux_errors=True,
    ),
    "nixnet": BackEnd(fd_clock_hz=40_000_000, timing_options=_timing),  # it ignores data_bitrate
}
