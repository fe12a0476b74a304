"""Simulated vendor libraries on a `CanWire`, for python-can's real back ends to call.

They follow the calls that each back end makes. The depths of their queues are assumptions.
"""

# ruff: noqa: E402

import ctypes
import errno
import re
import socket
import struct
import time
from types import SimpleNamespace

import can
import can.ctypesutil
import serial
import usb.core
from can.util import dlc2len, len2dlc
from can_wire import BUS_OFF, NO_ACK, PASSIVE, WARNING
from gs_usb.gs_usb import GsUsb

from hil.bus.adapters.threads import Writer

vars(can.ctypesutil).setdefault("HRESULT", ctypes.c_long)  # or ixxat can only be imported on Windows

from can.interfaces.ixxat import canlib_vcinpl, canlib_vcinpl2
from can.interfaces.ixxat import constants as vci
from can.interfaces.kvaser import canlib as kvaser
from can.interfaces.kvaser import constants as canstat
from can.interfaces.pcan import basic, pcan
from can.interfaces.socketcan import constants as linux
from can.interfaces.socketcan import socketcan
from can.interfaces.vector import canlib as vector
from can.interfaces.vector import xldefine as xl

EFF = 0x8000_0000


def frame_of(can_id, is_extended, data, is_fd=False, switches=False):
    flags = {"is_extended_id": bool(is_extended), "is_fd": bool(is_fd), "bitrate_switch": bool(switches)}
    return can.Message(arbitration_id=can_id & 0x1FFF_FFFF, data=bytes(data), check=True, **flags)


def flags_of(frame, extended, fd, switch):
    return extended * frame.is_extended_id | fd * frame.is_fd | switch * frame.bitrate_switch


def sja1000_rate(btr0, btr1):
    return 8e6 / ((btr0 & 0x3F) + 1) / (3 + (btr1 & 0xF) + (btr1 >> 4 & 7))


def linux_error(event):
    """The id of SocketCAN's error frame."""
    return 0x2000_0000 | {NO_ACK: 0x20, BUS_OFF: 0x40}.get(event, 0x04)


class Library:
    """A function that is not written here succeeds and does nothing."""

    channel = 0

    def __init__(self, wire, patch):
        self.wire, wire.room = wire, self.room
        self.install(patch)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *_: 0

    def settle(self):
        """Waits until the threads that call it have nothing to do."""

    def start(self, *_):
        self.wire.is_open = True
        return 0

    def stop(self, *_):
        self.wire.is_open = False
        return self.flush()

    def flush(self, *_):
        self.wire.queue.clear()
        return 0


class Pcan(Library):
    channel, room = "PCAN_USBBUS1", 32_768
    Uninitialize = Library.stop

    def install(self, patch):
        patch.setattr(pcan, "PCANBasic", lambda: self)
        patch.setattr(pcan, "HAS_EVENTS", False)

    def GetValue(self, handle, parameter):
        return 0, b"4.9.0"

    def GetErrorText(self, status, language):
        return 0, b"status %#x" % status

    def GetStatus(self, handle=None, state=None):
        states = {WARNING: basic.PCAN_ERROR_BUSHEAVY, PASSIVE: basic.PCAN_ERROR_BUSPASSIVE}
        return (states | {BUS_OFF: basic.PCAN_ERROR_BUSOFF}).get(state or self.wire.state, 0)

    def Initialize(self, handle, btr, *_):
        self.wire.bitrate = sja1000_rate(*divmod(btr.value, 256))
        return self.start()

    def InitializeFD(self, handle, text):
        if len(given := {key: int(n) for key, n in re.findall(r"(\w+)=(\d+)", text.decode())}) != 9:
            return basic.PCAN_ERROR_ILLPARAMVAL
        self.wire.bitrate, self.wire.data_bitrate = (
            given["f_clock"] / given[f"{p}_brp"] / (1 + given[f"{p}_tseg1"] + given[f"{p}_tseg2"])
            for p in ("nom", "data")
        )
        return self.start()

    def Reset(self, handle):
        self.wire.events.clear()
        return self.flush()

    def Write(self, handle, sent):
        if not self.wire.is_plugged_in:
            return basic.PCAN_ERROR_ILLHW
        length, kind = dlc2len(sent.DLC) if hasattr(sent, "DLC") else sent.LEN, sent.MSGTYPE
        fits = self.wire.submit(frame_of(sent.ID, kind & 2, sent.DATA[:length], kind & 4, kind & 8))
        return 0 if fits else basic.PCAN_ERROR_QXMTFULL

    WriteFD = Write

    def Read(self, handle, kinds=(basic.TPCANMsg, basic.TPCANTimestamp)):
        message, event = kinds[0](), self.wire.next_event()
        if not self.wire.is_plugged_in:
            return basic.PCAN_ERROR_ILLHW, None, None
        if event == NO_ACK:
            message.MSGTYPE = basic.PCAN_MESSAGE_ERRFRAME.value
        elif isinstance(event, can.Message):
            message.ID, message.MSGTYPE = event.arbitration_id, flags_of(event, 2, 4, 8)
            message.LEN = message.DLC = len2dlc(event.dlc)
            message.DATA[: event.dlc] = event.data
        else:
            return self.GetStatus(state=event) if event else basic.PCAN_ERROR_QRCVEMPTY, None, None
        return 0, message, kinds[1]()

    def ReadFD(self, handle):
        return self.Read(handle, (basic.TPCANMsgFD, basic.TPCANTimestampFD))


class Vector(Library):
    """On a Windows whose `time.time` does not move within a call. Waiting for it fails."""

    room = 4096
    xlActivateChannel, xlDeactivateChannel, xlCanFlushTransmitQueue = (
        Library.start,
        Library.stop,
        Library.flush,
    )

    def install(self, patch):
        def sleep(_):
            raise AssertionError("the driver waits for time.time() to move")

        self.segments = 12, 3, 12, 3
        self.wire.bitrate = 125_000  # as it was last used
        patch.setattr(vector, "xldriver", self)
        patch.setattr(vector, "HAS_EVENTS", False)
        patch.setattr(vector, "os", SimpleNamespace(name="nt"))
        patch.setattr(vector, "time", SimpleNamespace(**vars(time) | {"time": lambda: 1e9, "sleep": sleep}))

    def xlGetDriverConfig(self, config):
        config.channelCount, parameters = 1, config.channel[0].busParams
        parameters.busType, fd = xl.XL_BusTypes.XL_BUS_TYPE_CAN, parameters.data.canFD
        fd.arbitrationBitRate, fd.dataBitRate = round(self.wire.bitrate), self.wire.data_bitrate or 0
        fd.tseg1Abr, fd.tseg2Abr, fd.tseg1Dbr, fd.tseg2Dbr = self.segments

    def xlCanSetChannelBitrate(self, port, mask, bitrate):
        self.wire.bitrate = bitrate

    def xlCanSetChannelParamsC200(self, port, mask, btr0, btr1):
        self.wire.bitrate, self.segments = (
            sja1000_rate(btr0, btr1),
            (1 + btr1 % 16, 1 + (btr1 >> 4 & 7), 0, 0),
        )

    def xlCanFdSetConfiguration(self, port, mask, given):
        self.wire.bitrate, self.wire.data_bitrate = given.arbitrationBitRate, given.dataBitRate
        self.segments = given.tseg1Abr, given.tseg2Abr, given.tseg1Dbr, given.tseg2Dbr

    def check(self, is_ok, status):
        status = status if self.wire.is_plugged_in else xl.XL_Status.XL_ERR_HW_NOT_PRESENT
        if not (is_ok and self.wire.is_plugged_in):
            raise vector.VectorOperationError(status, status.name, "xl")

    def xlCanTransmit(self, port, mask, count, events):
        sent = events[0].tagData.msg
        fits = self.wire.submit(frame_of(sent.id, sent.id & EFF, sent.data[: sent.dlc]))
        self.check(fits, xl.XL_Status.XL_ERR_QUEUE_IS_FULL)

    def xlCanTransmitEx(self, port, mask, count, counted, events):
        sent = events[0].tagData.canMsg
        data, flags = sent.data[: dlc2len(sent.dlc)], sent.msgFlags
        fits = self.wire.submit(frame_of(sent.canId, sent.canId & EFF, data, flags & 1, flags & 2))
        self.check(fits, xl.XL_Status.XL_ERR_QUEUE_IS_FULL)

    def xlReceive(self, port, count, into):
        self.check((event := self.wire.next_event()) is not None, xl.XL_Status.XL_ERR_QUEUE_IS_EMPTY)
        into.tag = xl.XL_EventTags.XL_CHIP_STATE if isinstance(event, int) else xl.XL_EventTags.XL_RECEIVE_MSG
        heard = into.tagData.msg
        if event == NO_ACK:
            heard.flags = xl.XL_MessageFlags.XL_CAN_MSG_FLAG_ERROR_FRAME
        elif isinstance(event, can.Message):
            heard.id, heard.dlc = event.arbitration_id | EFF * event.is_extended_id, event.dlc
            heard.data[: event.dlc] = event.data

    def xlCanReceive(self, port, into):
        self.check((event := self.wire.next_event()) is not None, xl.XL_Status.XL_ERR_QUEUE_IS_EMPTY)
        into.tag = xl.XL_CANFD_RX_EventTags.XL_CAN_EV_TAG_TX_ERROR
        if isinstance(event, can.Message):
            into.tag, heard = xl.XL_CANFD_RX_EventTags.XL_CAN_EV_TAG_RX_OK, into.tagData.canRxOkMsg
            heard.canId, heard.dlc = event.arbitration_id | EFF * event.is_extended_id, len2dlc(event.dlc)
            heard.msgFlags, heard.data[: event.dlc] = flags_of(event, 0, 1, 2), event.data


class Kvaser(Library):
    room = 2048
    canBusOn, canBusOff = Library.start, Library.stop

    def install(self, patch):
        with open(kvaser.__file__, encoding="utf-8") as source:  # noqa: PTH123
            for name in re.findall(r"(\w+) = __get_canlib_function", source.read()):
                patch.setattr(kvaser, name, getattr(self, name), raising=False)

    def rate(self, given, tseg1):
        if given > 0 and not tseg1:
            raise kvaser.CANLIBInitializationError(self.rate, canstat.canERR_PARAM, ())
        presets = {code: rate for rate, code in (*kvaser.BITRATE_OBJS.items(), *kvaser.BITRATE_FD.items())}
        return presets.get(given, given)

    def canSetBusParams(self, handle, bitrate, tseg1, *_):
        self.wire.bitrate = self.rate(bitrate, tseg1)

    def canSetBusParamsFd(self, handle, bitrate, tseg1, *_):
        self.wire.data_bitrate = self.rate(bitrate, tseg1)

    def canIoCtl(self, handle, function, *_):
        if function == canstat.canIOCTL_FLUSH_TX_BUFFER:
            self.flush()

    def canWrite(self, handle, can_id, data, length, flags):
        kinds = flags & canstat.canFDMSG_FDF, flags & canstat.canFDMSG_BRS
        if not self.wire.submit(frame_of(can_id, flags & canstat.canMSG_EXT, data._obj, *kinds)):
            raise kvaser.CANLIBOperationError(self.canWrite, canstat.canERR_TXBUFOFL, ())

    def canReadWait(self, handle, can_id, data, length, flags, stamp, timeout_ms):
        assert not timeout_ms
        if not self.wire.is_plugged_in:
            raise kvaser.CANLIBOperationError(self.canReadWait, canstat.canERR_HARDWARE, ())
        if (event := self.wire.next_event()) is None:
            return canstat.canERR_NOMSG
        flags._obj.value = canstat.canMSG_ERROR_FRAME
        if isinstance(event, can.Message):
            can_id._obj.value, length._obj.value, data._obj.raw = event.arbitration_id, event.dlc, event.data
            flags._obj.value = flags_of(event, canstat.canMSG_EXT, canstat.canFDMSG_FDF, canstat.canFDMSG_BRS)
        return canstat.canOK


class Ixxat(Library):
    room = 0  # it is told

    def install(self, patch):
        self.overran = False
        for module in (canlib_vcinpl, canlib_vcinpl2):
            patch.setattr(module, "_canlib", self)

    def canChannelInitialize(self, handle, rx_frames, threshold, tx_frames, *_):
        self.rx_frames, self.wire.room = rx_frames, tx_frames

    def canControlInitialize(self, handle, mode, *given):
        if len(given) == 2:
            self.wire.bitrate = sja1000_rate(*given)
        else:
            self.wire.bitrate, self.wire.data_bitrate = (timing._obj.dwBPS for timing in given[-2:])

    def canControlGetCaps(self, handle, into):
        into._obj.dwClockFreq = into._obj.dwTscClkFreq = into._obj.dwTscDivisor = 1

    def canControlStart(self, handle, starts):
        return self.start() if starts else self.stop()

    def canControlGetStatus(self, handle, into):
        state = self.wire.state
        into._obj.dwStatus = (
            vci.CAN_STATUS_OVRRUN * self.overran
            | vci.CAN_STATUS_ERRLIM * (state >= WARNING)
            | vci.CAN_STATUS_BUSOFF * (state >= BUS_OFF)
        )

    def canChannelWaitRxEvent(self, *_):
        raise canlib_vcinpl.VCITimeout("timed out")

    canChannelReadMessage = canChannelWaitRxEvent

    def canChannelPostMessage(self, handle, sent):
        bits = sent.uMsgInfo.Bits
        frame = frame_of(sent.dwMsgId, bits.ext, sent.abData[: dlc2len(bits.dlc)], bits.edl, bits.fdr)
        if not (self.wire.is_plugged_in and self.wire.submit(frame)):
            raise canlib_vcinpl.VCIError("the transmit queue is full")

    def canChannelPeekMessage(self, handle, into):
        if not self.wire.is_plugged_in:
            raise canlib_vcinpl.VCIError("the device is gone")
        self.overran |= len(self.wire.events) > self.rx_frames
        if (event := self.wire.next_event()) is None:
            raise canlib_vcinpl.VCIRxQueueEmptyError
        heard, bits = into._obj, into._obj.uMsgInfo.Bits
        bits.type = vci.CAN_MSGTYPE_ERROR if event == NO_ACK else vci.CAN_MSGTYPE_STATUS
        if isinstance(event, can.Message):
            bits.type, bits.ext, bits.dlc = vci.CAN_MSGTYPE_DATA, event.is_extended_id, len2dlc(event.dlc)
            bits.edl, bits.fdr = event.is_fd, event.bitrate_switch
            heard.dwMsgId, heard.abData[: event.dlc] = event.arbitration_id, event.data


class Socketcan(Library):
    """The kernel's socket, and `ip`. The link has been set up for the ECU."""

    channel, room = "can0", 10

    def install(self, patch):
        patch.setattr(socketcan, "create_socket", lambda: self)
        patch.setattr(socketcan, "select", self)
        patch.setattr("hil.bus.adapters.link.ip_link", self.ip_link)

    def ip_link(self, channel):
        wire = self.wire
        rates = {"bittiming": wire.ecu_bitrate, "data_bittiming": wire.ecu_data_bitrate}
        info = {"info_kind": "can", "info_data": {key: {"bitrate": n} for key, n in rates.items() if n}}
        return {"mtu": 72 if wire.ecu_data_bitrate else 16, "txqlen": wire.room, "linkinfo": info}

    def bind(self, address):
        self.wire.bitrate, self.wire.data_bitrate = self.wire.ecu_bitrate, self.wire.ecu_data_bitrate
        self.start()

    def close(self):
        self.wire.is_open = False

    def select(self, readers, writers, _, timeout_s):
        assert not timeout_s
        return readers * bool(self.wire.events), writers, []

    def send(self, sent):
        can_id, length, flags = struct.unpack_from("=IBB", sent)
        if not self.wire.is_plugged_in:
            raise OSError(errno.ENODEV, "No such device")
        if not self.wire.submit(frame_of(can_id, can_id & EFF, sent[8:][:length], len(sent) > 16, flags & 1)):
            raise OSError(errno.ENOBUFS, "No buffer space available")
        return len(sent)

    def recvmsg(self, *_):
        if isinstance(event := self.wire.next_event(), can.Message):
            head = event.arbitration_id | EFF * event.is_extended_id, event.dlc, event.bitrate_switch
            data = struct.pack("=IBB2x64s" if event.is_fd else "=IBB2x8s", *head, event.data)
        else:
            data = struct.pack("=IB11x", linux_error(event), 8)
        return data, [(socket.SOL_SOCKET, linux.SO_TIMESTAMPNS, bytes(16))], 0, (self.channel,)


class UsbLibrary(Library):
    """A device that leaves a write waiting while its queue is full."""

    def install(self, patch):
        self.writes_owed, self.write_until_s, self.is_read = 0, None, True

        def counted(writer, item, put=Writer.put):
            with self.wire.changed:
                put(writer, item)
                self.writes_owed += 1

        patch.setattr(Writer, "put", counted)

    def write_frames(self, frames, timeout_s):
        wire = self.wire
        with wire.changed:
            try:
                self.write_until_s = wire.now_s + timeout_s
                for frame in frames:
                    wire.changed.notify_all()
                    wire.changed.wait_for(lambda: not self.is_blocked())
                    if not (wire.is_plugged_in and wire.is_open and wire.submit(frame)):
                        return False
                return wire.is_plugged_in
            finally:
                self.writes_owed, self.write_until_s = self.writes_owed - 1, None
                wire.changed.notify_all()

    def is_blocked(self):
        wire = self.wire
        is_full = len(wire.queue) >= wire.room and wire.is_open
        return self.write_until_s is not None and is_full and wire.now_s < self.write_until_s

    def settle(self):
        with self.wire.changed:
            assert self.wire.changed.wait_for(
                lambda: (not self.writes_owed or self.is_blocked()) and self.is_read, 20
            )

    def stop(self, *_):
        with self.wire.changed:
            super().stop()
            self.wire.changed.notify_all()


class CandleLight(UsbLibrary):
    """The USB device alone. The gs_usb package and python-can's back end are the real ones."""

    room, CLOCK_HZ = 64, 48_000_000

    def install(self, patch):
        super().install(patch)
        patch.setattr(GsUsb, "scan", lambda: [GsUsb(self)])

    def ctrl_transfer(self, kind, request, value, index, data):
        if request == 1:
            *segments, _, prescaler = struct.unpack("<5I", data)
            self.wire.bitrate = self.CLOCK_HZ / prescaler / (1 + sum(segments))
        elif request == 2:
            self.start() if data[0] else self.stop()
        return struct.pack("<10I", 0, self.CLOCK_HZ, 1, 16, 1, 8, 4, 1, 1024, 1)

    def write(self, endpoint, sent):
        can_id, length = struct.unpack_from("<4xIB", sent)
        if not self.write_frames([frame_of(can_id, can_id & EFF, sent[12:][:length])], timeout_s=1):
            raise usb.core.USBTimeoutError("Operation timed out")

    def read(self, endpoint, size, timeout_ms):
        with self.wire.changed:
            self.is_read = not self.wire.events
            self.wire.changed.notify_all()
            if not self.wire.changed.wait_for(lambda: self.wire.events, timeout_ms / 1000):
                raise usb.core.USBTimeoutError("Operation timed out")
            self.is_read, event = False, self.wire.next_event()
        if not isinstance(event, can.Message):
            return struct.pack("<iIB11x", -1, linux_error(event), 8)
        return struct.pack(
            "<iIB3x8s", -1, event.arbitration_id | EFF * event.is_extended_id, event.dlc, event.data
        )

    def settle(self):
        with self.wire.changed:
            self.is_read &= not self.wire.events
        super().settle()


class Canable(UsbLibrary):
    """slcan firmware behind a Windows port, whose write waits for ever. It starts at 125 kbit/s."""

    channel, room = "COM3", 28
    LETTERS, KBIT = "tTdDbB", (10, 20, 50, 100, 125, 250, 500, 750, 1000, 83.3)

    def install(self, patch):
        super().install(patch)
        self.wire.bitrate, self.wire.reports_errors = 125_000, False
        port = {name: getattr(self, name) for name in ("write", "read", "reset_output_buffer")}
        self.port = type("Port", (), {"in_waiting": property(lambda _: len(self.wire.events))})()
        vars(self.port).update(port, close=self.stop, write_timeout=None)
        patch.setattr(serial, "serial_for_url", lambda *_, **__: self.port)
        patch.setattr("can.interfaces.slcan.time", SimpleNamespace(time=time.time, sleep=lambda _: None))

    def write(self, data):
        if not self.write_frames(filter(None, map(self.obey, data.decode().split())), float("inf")):
            raise serial.SerialException("WriteFile failed")

    def obey(self, line):
        letter, rest = line[0], line[1:]
        if letter in self.LETTERS:
            digits = 8 if letter.isupper() else 3
            data = bytes.fromhex(rest[digits + 1 :])
            return frame_of(int(rest[:digits], 16), letter.isupper(), data, letter in "dDbB", letter in "bB")
        if letter in "OC":
            self.start() if letter == "O" else self.stop()
        elif letter == "S":
            self.wire.bitrate = self.KBIT[int(rest)] * 1000
        elif letter == "s":
            self.wire.bitrate = sja1000_rate(*bytes.fromhex(rest))
        elif letter == "Y":
            self.wire.data_bitrate = int(rest) * 1_000_000
        return None

    def read(self, size):
        lines = ""
        for frame in (event for event in iter(self.wire.next_event, None) if isinstance(event, can.Message)):
            letter = self.LETTERS[frame.is_extended_id + 2 * (frame.is_fd + frame.bitrate_switch)]
            can_id = f"{frame.arbitration_id:0{8 if frame.is_extended_id else 3}X}"
            lines += f"{letter}{can_id}{len2dlc(frame.dlc):X}{frame.data.hex()}\r"
        return lines.encode()


LIBRARIES = {
    "pcan": Pcan,
    "vector": Vector,
    "kvaser": Kvaser,
    "ixxat": Ixxat,
    "gs_usb": CandleLight,
    "socketcan": Socketcan,
    "slcan": Canable,
}
