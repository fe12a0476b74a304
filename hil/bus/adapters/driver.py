"""A python-can back end at the right bit rates, whose calls neither wait nor hang."""

import contextlib
import functools
import logging
import threading
from collections.abc import Callable
from typing import Any

import can

from hil.bus.adapters.back_ends import BACK_ENDS, BackEnd
from hil.bus.adapters.bit_timing import check_clock, rate_options
from hil.bus.adapters.link import link_of
from hil.bus.adapters.slcan import SerialLineBus
from hil.bus.adapters.threads import CallGuard, Reader, Writer, within
from hil.bus.bus_settings import BusSettings
from hil.errors import InputError, located

OPEN_S, CLOSE_S, THREAD_STOP_S = 15.0, 3.0, 0.2
_NO_FD = "it has no CAN FD, which the map's messages need. "


class AdapterDriver:
    def __init__(self, settings: BusSettings, fd: bool) -> None:
        self.back_end = BACK_ENDS.get(str(settings.interface), BackEnd())
        self.link = link_of(settings)
        self.fd = fd or bool(settings.options.get("fd"))
        self._reader: Reader | None = None
        self.writer: Writer[can.Message] | None = None
        self._guard: CallGuard | None = None
        self._once = threading.Lock()  # taken for good by the one who closes the bus
        with located(place := f"interface {settings.interface}, channel {settings.channel}"):
            self.bus = self._open(settings)
            with contextlib.ExitStack() as on_refusal:
                on_refusal.callback(self.close)
                self._check_open_bus()
                on_refusal.pop_all()
        if self.link.has_wire:  # some warn of every error frame, thousands a second
            logging.getLogger(f"can.{settings.interface}").setLevel(logging.ERROR)
        self.read: Callable[[float], can.Message | None] = self.bus.recv
        self.write: Callable[[can.Message], None] = self._write
        self.flush, self.is_error_state = self.back_end.flush, self.back_end.is_error_state
        if self.back_end.waits:
            self._reader, self.writer = Reader(self.bus.recv), Writer(self._write)
            self.read, self.write = self._reader.read, self.writer.put
        elif self.link.has_wire:
            self._guard = CallGuard(place, self._shut_down)
            guarded = self._guard.guarded
            self.read, self.write = guarded(self.read), guarded(self.write)
            self.flush, self.is_error_state = self.flush and guarded(self.flush), guarded(self.is_error_state)

    def _write(self, message: can.Message) -> None:
        self.bus.send(message, 0)

    def close(self) -> None:
        if self.writer and self._reader:
            self.writer.stop(THREAD_STOP_S)
            self._reader.stop(THREAD_STOP_S)
        if self._guard:
            self._guard.stop()
        self._shut_down()

    def _shut_down(self) -> None:
        if self._once.acquire(blocking=False):
            with contextlib.suppress(Exception):  # it may have been unplugged
                within(CLOSE_S, self.bus.shutdown)

    def _open(self, settings: BusSettings) -> can.BusABC:
        back_end = self.back_end
        if self.fd and not back_end.has_fd:
            raise InputError(_NO_FD + "Use another adapter, or on Linux the same one through socketcan.")
        options = {**back_end.options, **rate_options(settings, back_end, self.link, self.fd)}
        if self.fd and not options["fd"]:
            raise InputError("the map's messages need CAN FD. Leave the option fd out.")
        channel: Any = settings.channel
        if settings.interface == "slcan":
            open_bus: Callable[[], can.BusABC] = functools.partial(SerialLineBus, str(channel), **options)
        else:
            channel = int(channel) if settings.is_physical and str(channel).isdecimal() else channel
            open_bus = functools.partial(can.Bus, channel, settings.interface, ignore_config=True, **options)
        try:
            return within(OPEN_S + options.get("sleep_after_open", 0), open_bus)
        except Exception as error:  # drivers raise anything, from ImportError to NameError
            remedy = back_end.remedy.replace("CHANNEL", str(channel))
            raise InputError(f"cannot be opened ({error}). {remedy}") from error

    def _check_open_bus(self) -> None:
        link = self.link
        if not link.knows_rates:
            raise InputError("`ip -details link` does not show its bit rate. State it with --bitrate.")
        if self.fd and not link.has_fd:
            raise InputError(_NO_FD + "Set it up with `fd on` and a `dbitrate`, or a vcan with `mtu 72`.")
        if self.fd and link.has_wire and self.bus.protocol == can.CanProtocol.CAN_20:
            raise InputError(_NO_FD + "Use another adapter.")
        if self.back_end.device_clock_hz:
            check_clock(self.back_end.device_clock_hz(self.bus), link.rates.bitrate)
