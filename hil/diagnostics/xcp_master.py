"""pyxcp's master on a bus of the bench: no thread, and the bench's clock, so that lockstep repeats."""

import sys
import warnings
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import can

from hil.bus.plan import FRAME_LENGTHS
from hil.diagnostics.a2l import EXTENDED_ID, XcpOnCan
from hil.diagnostics.uds import BenchBus
from hil.errors import InputError

_hooks = sys.excepthook, sys.displayhook  # importing pyxcp replaces both
try:
    with warnings.catch_warnings(action="ignore"):  # it takes any .toml argument for its own configuration
        from pyxcp import Master, types
        from pyxcp.transport import base
except ImportError as error:
    raise InputError('--a2l needs pyxcp. Install it with: pip install "hil[xcp]"') from error
finally:
    sys.excepthook, sys.displayhook = _hooks

LEAST_TIMEOUT_S = 0.25  # an A2L file's T1 allows nothing for an adapter
CATCH_UP_S = 1  # DAQ frames may never let the queue run empty
MOST_WAITS = 20  # for an ECU that says it is busy
_REPLY, _ERROR, _PENDING, _SYNCHED, _BUSY = b"\xff", b"\xfe", b"\xfd\x05", b"\xfe\x00", b"\xfe\x10"
_LEAST_REPLY_BYTES = {"CONNECT": 8, "GET_STATUS": 6, "GET_ID": 8, "GET_CAL_PAGE": 4, "START_STOP_DAQ_LIST": 2}
_LEAST_REPLY_BYTES |= {"GET_DAQ_PROCESSOR_INFO": 8, "GET_DAQ_RESOLUTION_INFO": 8}
_MEANINGS = {
    "ERR_CMD_BUSY": "It stays busy.",
    "ERR_CMD_UNKNOWN": "It lacks that command.",
    "ERR_ACCESS_LOCKED": "It wants a seed and key, which hil does not support. Use unlocked firmware.",
    "ERR_MEMORY_OVERFLOW": "It has no room for so many measurements. Record fewer.",
}
_GENERAL = SimpleNamespace(
    disable_error_handling=True,  # it would retry for ever, by the wall clock
    **dict.fromkeys(["stim_support", "disconnect_response_optional"], False),
    **dict.fromkeys(["seed_n_key_dll", "seed_n_key_function", "seed_n_key_dll_same_bit_width"]),
    **dict.fromkeys(["checksum_dll", "checksum_dll_same_bit_width"]),
)


class XcpError(InputError):
    """The ECU refused a command, or did not do what the A2L file says."""


class XcpTimeout(XcpError):
    pass


def xcp_master(bus: BenchBus, link: XcpOnCan) -> Any:
    transport = SimpleNamespace(create_daq_timestamps=False, alignment=1, timeout=link.timeout_s)
    config = SimpleNamespace(general=_GENERAL, transport=transport)
    return Master(_OnBench.__name__, config, transport_layer_interface=(bus, link))


def frame_of(link: XcpOnCan, can_id: int, data: bytes = b"") -> can.Message:
    length = link.longest_frame if link.pads else next(n for n in FRAME_LENGTHS if n >= len(data))
    return can.Message(
        arbitration_id=can_id & ~EXTENDED_ID,
        is_extended_id=can_id >= EXTENDED_ID,
        is_fd=link.is_fd,
        bitrate_switch=link.switches_bitrate,
        data=data.ljust(length, b"\0"),
    )


class _OnBench(base.BaseTransport):
    """pyxcp finds it by its name."""

    def __init__(self, config: Any, policy: Any, interface: tuple[BenchBus, XcpOnCan]) -> None:
        framing = base.XcpFramingConfig(
            transport_layer_type=base.XcpTransportLayerType.CAN,
            header_len=0,
            header_ctr=0,
            header_fill=0,
            tail_fill=False,
            tail_cs=base.ChecksumType.NO_CHECKSUM,
        )
        super().__init__(config, framing, policy)
        self._bus, self._link = interface
        self._command = b""

    def send(self, frame: bytes) -> None:
        self._command = bytes(frame)
        self._bus.discard_waiting()
        self._bus.send_quietly(frame_of(self._link, self._link.command_id, self._command))

    def get(self) -> bytes:
        name = self.last_command_sent.name
        for _ in range(MOST_WAITS):
            reply = self._reply(name)
            if reply.startswith(_BUSY):
                self._bus.wait_a_tick()
                self.send(self._command)
            elif not reply.startswith(_PENDING):
                break
        else:
            reply = _BUSY
        if reply.startswith(_ERROR) and name != "SYNCH":
            code = str(types.XcpError.parse(reply[1:].ljust(1, b"\xff")))
            meaning = _MEANINGS.get(code, "Check that the A2L file belongs to this firmware.")
            raise XcpError(f"The ECU refused XCP's {name} with {code}. {meaning}")
        if len(reply) < (1 + self._command[1] if name == "UPLOAD" else _LEAST_REPLY_BYTES.get(name, 1)):
            raise XcpError(f"The ECU's reply to XCP's {name} is too short: {reply.hex(' ').upper()}.")
        return reply

    def packets(self, timeout_s: float) -> Iterator[bytes]:
        """The bus filters for the reply id. A host that was held up still gets those that came in time."""
        end_s = self._bus.now_s() + timeout_s
        while (left_s := end_s - self._bus.now_s()) > -CATCH_UP_S:
            if not (frame := self._bus.recv(max(left_s, 0))):
                return
            if frame.data:
                yield bytes(frame.data)

    def _reply(self, name: str) -> bytes:
        """What comes before the answer to SYNCH belongs to a command that was broken off."""
        link, timeout_s = self._link, max(self._link.timeout_s, LEAST_TIMEOUT_S)
        for packet in self.packets(timeout_s):
            if packet.startswith(_SYNCHED if name == "SYNCH" else (_REPLY, _ERROR, _PENDING)):
                return packet
        raise XcpTimeout(
            f"No reply on {link.reply_id & ~EXTENDED_ID:#x} to XCP's {name} on "
            f"{link.command_id & ~EXTENDED_ID:#x} within {timeout_s:g} s. "
            "Check the ids in the A2L file, and that this firmware has XCP switched on."
        )

    def connect(self) -> None:
        pass

    listen = close_connection = connect
