"""The python-can options that put a bus at exactly its bit rates."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import can
from can.typechecking import BitTimingFdDict

from hil.bus.adapters.back_ends import BackEnd, Timing
from hil.bus.adapters.link import BusLink, Rates
from hil.bus.bus_settings import BusSettings
from hil.errors import InputError

SAMPLE_POINT_PERCENT, FD_SAMPLE_POINT_PERCENT = 87.5, 80.0
SJA1000_CLOCK_HZ = 8_000_000


def rate_options(bus: BusSettings, back_end: BackEnd, link: BusLink, fd: bool) -> dict[str, Any]:
    """With the user's own. Refuses rates that the adapter would not keep to."""
    rates, given = link.rates, dict(bus.options)
    _check_link(bus, link)
    options: dict[str, Any] = {"bitrate": rates.bitrate}
    options |= {"fd": True, "data_bitrate": rates.data_bitrate} if fd else {}
    has_segments = back_end.takes_segments and any(key.startswith(("tseg", "sjw")) for key in given)
    if has_segments or not back_end.timing_options:
        return options | given
    timing = _given_timing(given)
    if timing:
        _check_given(timing, rates, fd)
    elif fd:
        timing = _fd_timing(back_end.fd_clock_hz, rates)
    elif back_end.presets and rates.bitrate not in back_end.presets:
        timing = _classic_timing(back_end, rates.bitrate)
    return options | (back_end.timing_options(timing) if timing else {}) | given


def check_clock(clock_hz: int, bitrate: int) -> None:
    """A bit lasts a whole number of the clock's cycles."""
    if abs((nearest := clock_hz / max(round(clock_hz / bitrate), 1)) - bitrate) >= 1:
        raise InputError(f"it cannot run at exactly {bitrate} bit/s. The nearest rate is {nearest:.0f}.")


def _classic_timing(back_end: BackEnd, bitrate: int) -> can.BitTiming:
    if clock_hz := back_end.clock_hz:
        check_clock(clock_hz, bitrate)
        with contextlib.suppress(ValueError):
            timing = can.BitTiming.from_sample_point(clock_hz, _below(bitrate), SAMPLE_POINT_PERCENT)
            if abs(timing.bitrate - bitrate) <= 1:
                return timing
    rates = ", ".join(map(str, sorted(back_end.presets)))
    raise InputError(f"it cannot run at exactly {bitrate} bit/s. Its usual rates are {rates}.")


def _fd_timing(clock_hz: int, rates: Rates) -> can.BitTimingFd:
    for rate in rates:
        check_clock(clock_hz, rate)
    with contextlib.suppress(ValueError):
        nominal, data = ((_below(rate), FD_SAMPLE_POINT_PERCENT) for rate in rates)
        timing = can.BitTimingFd.from_sample_point(clock_hz, *nominal, *data)
        if math.dist((timing.nom_bitrate, timing.data_bitrate), rates) < 2:
            return timing
    raise InputError(
        f"it has no CAN FD bit timing for {rates.bitrate} bit/s with data at {rates.data_bitrate} bit/s. "
        "Check bitrate and data_bitrate."
    )


def _below(rate: int) -> int:
    """python-can rounds the cycles of a bit down, so it would miss 666,667 bit/s."""
    return max(rate - 1, 1)


def _given_timing(options: dict[str, Any]) -> Timing | None:
    """Takes it out of the options, where it is `BitTimingFd`'s fields or slcan's `btr`."""
    if "f_clock_mhz" in options:
        options["f_clock"] = options.pop("f_clock_mhz") * 1_000_000
    fields: Mapping[str, Any] = BitTimingFdDict.__annotations__
    try:
        if "btr" in options:
            return can.BitTiming.from_registers(
                SJA1000_CLOCK_HZ, *bytes.fromhex(str(options.pop("btr")).zfill(4))
            )
        if not fields.keys() & options.keys():
            return None
        if missing := [key for key in fields if key not in options]:
            raise ValueError(f"it lacks {', '.join(missing)}")
        return can.BitTimingFd(**{key: options.pop(key) for key in fields})
    except (ValueError, TypeError, ZeroDivisionError) as error:
        raise InputError(f"the bit timing in its options cannot be used: {error}") from error


def _check_given(timing: Timing, rates: Rates, fd: bool) -> None:
    if isinstance(timing, can.BitTimingFd):
        _check_stated(Rates(timing.nom_bitrate, timing.data_bitrate), rates, "its bit timing gives")
    elif fd:
        raise InputError("btr is a bit timing for classic CAN, and the map needs CAN FD. Leave it out.")
    else:
        _check_stated(rates._replace(bitrate=timing.bitrate), rates, "its bit timing gives")


def _check_link(bus: BusSettings, link: BusLink) -> None:
    stated = Rates(bus.bitrate or link.rates.bitrate, bus.data_bitrate or link.rates.data_bitrate)
    _check_stated(link.rates, stated, "`ip link` has set")


def _check_stated(actual: Rates, stated: Rates, source: str) -> None:
    for key, actual_rate, stated_rate in zip(Rates._fields, actual, stated, strict=True):
        if actual_rate != stated_rate:
            raise InputError(f"{source} a {key} of {actual_rate}, not {stated_rate}. Make the two agree.")
