"""udsoncan's client over can-isotp, without threads and on the bench's clock, so that lockstep repeats."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

import can
import isotp
import udsoncan
from isotp.tools import Timer
from udsoncan.BaseService import BaseService
from udsoncan.client import Client
from udsoncan.configs import default_client_config
from udsoncan.connections import BaseConnection
from udsoncan.exceptions import TimeoutException
from udsoncan.Request import Request
from udsoncan.Response import Response
from udsoncan.services.ECUReset import ECUReset

from hil.errors import HilError, InputError
from hil.quantities import TICK_S
from hil.settings import suggest

LAST_STANDARD_ID = 0x7FF
NEXT_FRAME_S = 1.0  # N_Bs and N_Cr of ISO 15765-2
BYTES_SHOWN = 40
_NEVER_MS = 10**9  # the library's own timers follow the wall clock
_TRANSPORT = {"tx_padding": 0xCC, "blocksize": 0}
_NO_TIMERS = {"rx_flowcontrol_timeout": _NEVER_MS, "rx_consecutive_frame_timeout": _NEVER_MS}


class BenchBus(Protocol):
    """A python-can bus that knows the bench's time."""

    def send_quietly(self, message: can.Message) -> None: ...
    def recv(self, timeout: float | None = None) -> can.Message | None: ...
    def discard_waiting(self) -> None: ...
    def now_s(self) -> float: ...
    def wait_a_tick(self) -> None: ...
    def note(self, text: str) -> None: ...
    def expect_reset(self) -> None: ...


def uds_client(
    bus: BenchBus, tx: int, rx: int, transport: Mapping[str, Any], config: Mapping[str, Any]
) -> Client:
    for given, known in ((config, default_client_config), (transport, isotp.TransportLayer.Params.__slots__)):
        for key in set(given) - set(known):
            raise InputError(f"uds: there is no setting {key}. {suggest(key, known)}")
    codecs = {"default": _AllBytes(), **config.get("data_identifiers", {})}
    whole: Any = {**default_client_config, "request_timeout": None, **config, "data_identifiers": codecs}
    return _Client(_Connection(bus, tx, rx, transport), whole)


class _AllBytes(udsoncan.DidCodec):
    def encode(self, *value: Any) -> bytes:
        return bytes(*value)

    def decode(self, payload: bytes) -> bytes:
        return payload

    def __len__(self) -> int:
        raise self.ReadAllRemainingData


class _Client(Client):
    conn: "_Connection"

    def send_request(self, request: Request, timeout: int = -1) -> Response | None:
        before = self.last_response
        try:
            response = super().send_request(request, timeout)
        except TimeoutException as error:
            asked = f"{_name(request.get_payload())} on {self.conn.tx:#x}"
            raise TimeoutException(  # type: ignore[no-untyped-call]
                f"The ECU answered {asked} with ResponsePending, and then no more. {error}"
                if self.last_response is not before
                else f"No reply on {self.conn.rx:#x} to {asked}. "
                f"Check both ids, and that the ECU is awake and has a UDS server. {error}"
            ) from None
        if request.service is ECUReset:
            self.conn.bus.expect_reset()
        return response


class _BenchTimer(Timer):
    def __init__(self, bus: BenchBus) -> None:
        super().__init__(0)
        self.bus = bus

    def start(self, timeout: float | None = None) -> None:
        self.start_time = round(self.bus.now_s() * 1e9)

    def elapsed_ns(self) -> int:
        return round(self.bus.now_s() * 1e9) - (self.start_time or 0)


class _Connection(BaseConnection):
    def __init__(self, bus: BenchBus, tx: int, rx: int, transport: Mapping[str, Any]) -> None:
        super().__init__("hil")
        self.tx, self.rx, self.bus = tx, rx, bus
        self._moved_s = 0.0  # when a frame last came or went
        modes = isotp.AddressingMode
        mode = modes.Normal_29bits if max(tx, rx) > LAST_STANDARD_ID else modes.Normal_11bits
        try:
            address, settings = (
                isotp.Address(mode, txid=tx, rxid=rx),
                {**_TRANSPORT, **transport, **_NO_TIMERS},
            )
            self._layer = isotp.TransportLayerLogic(self._take, self._put, address, self._refuse, settings)
        except ValueError as error:
            raise InputError(f"uds: {error}.") from error
        self._layer.timer_tx_stmin = _BenchTimer(bus)

    def open(self) -> Self:
        return self

    def close(self) -> None:
        pass

    def is_open(self) -> bool:
        return True

    def empty_rxqueue(self) -> None:
        self.bus.discard_waiting()
        self._layer.reset()

    def specific_send(self, payload: bytes, timeout: float | None = None) -> None:
        self.bus.note(f"UDS request on {self.tx:#x}: {_name(payload)} ({_shown(payload)})")
        self._layer.send(payload)
        self._layer.process()
        while self._layer.transmitting():
            if self.bus.now_s() > self._moved_s + NEXT_FRAME_S:
                raise self._broken(f"no flow control came within {NEXT_FRAME_S:g} s")
            self.bus.wait_a_tick()
            self._layer.process()

    def specific_wait_frame(self, timeout: float | None = None) -> bytes:
        end_s = self.bus.now_s() + (NEXT_FRAME_S if timeout is None else timeout)
        while True:
            now_s = (
                self.bus.now_s()
            )  # first, so that a script that is held up misses no frame that was in time
            self._layer.process()
            if reply := self._layer.recv():
                response = Response.from_payload(bytes(reply))
                self.bus.note(f"UDS reply on {self.rx:#x}: {response.code_name} ({_shown(reply)})")
                return bytes(reply)
            if self._layer.is_rx_active():
                if now_s > self._moved_s + NEXT_FRAME_S:
                    raise self._broken(f"the reply stopped, with no frame for {NEXT_FRAME_S:g} s")
            elif now_s > end_s - TICK_S / 2:
                self.bus.note(f"UDS: no reply on {self.rx:#x} within {timeout or 0:g} s")
                raise TimeoutException
            self.bus.wait_a_tick()

    def _take(self, _timeout_s: float) -> isotp.CanMessage | None:
        if not (frame := self.bus.recv(0)):
            return None
        self._moved_s = self.bus.now_s()
        return isotp.CanMessage(
            frame.arbitration_id, frame.dlc, bytes(frame.data), frame.is_extended_id, frame.is_fd
        )

    def _put(self, frame: isotp.CanMessage) -> None:
        self.bus.send_quietly(
            can.Message(
                arbitration_id=frame.arbitration_id,
                is_extended_id=frame.is_extended_id,
                is_fd=frame.is_fd,
                bitrate_switch=frame.bitrate_switch,
                data=frame.data,
            )
        )
        self.bus.wait_a_tick()
        self._moved_s = self.bus.now_s()

    def _refuse(self, error: Exception) -> None:
        raise self._broken(str(error))

    def _broken(self, cause: str) -> HilError:
        self.bus.note(text := f"ISO-TP between {self.tx:#x} and {self.rx:#x}: {cause.rstrip('.')}")
        return HilError(f"{text}. Check both ids, and the ECU's transport layer.")


def _name(request: bytes) -> str:
    service = BaseService.from_request_id(request[0]) if request else None
    return service.get_name() if service else "an unknown service"


def _shown(payload: bytes | bytearray) -> str:
    rest = f" and {len(payload) - BYTES_SHOWN} more bytes" * (len(payload) > BYTES_SHOWN)
    return payload[:BYTES_SHOWN].hex(" ").upper() + rest
