"""One connection to an ECU over XCP: it is identified, read, written and told what to measure."""

import contextlib
from typing import Any

from hil.channels import MEASURED
from hil.diagnostics.a2l import A2l, WorkingPage
from hil.diagnostics.a2l_variable import EcuVariable
from hil.diagnostics.daq import HEADER_BYTES, DaqPlan
from hil.diagnostics.uds import BenchBus
from hil.diagnostics.xcp_master import XcpError, XcpTimeout, xcp_master

CONNECT_ATTEMPTS = 3
ECU_ACCESS, XCP_ACCESS = 1, 2  # each may be on a page of its own
_EPK_ID, _LONGEST_EPK = 5, 255
_STOP, _START, _SELECT, _WITH_TIME_STAMP, _NO_BIT = 0, 1, 2, 0x10, 0xFF


class XcpSession:
    def __init__(self, bus: BenchBus, a2l: A2l) -> None:
        self._a2l, self._master = a2l, xcp_master(bus, a2l.link)
        self._packet_bytes = 8

    def connect(self) -> None:
        """Refuses an ECU whose firmware is not that of the A2L file."""
        for _ in range(CONNECT_ATTEMPTS - 1):
            with contextlib.suppress(XcpTimeout):
                ecu = self._master.connect()
                break
        else:
            ecu = self._master.connect()
        self._packet_bytes = max(8, min(ecu.maxCto, self._a2l.link.longest_frame))
        if (ecu.commModeBasic.byteOrder == "MOTOROLA") != self._a2l.link.is_big_endian:
            raise self._mismatch("the ECU has the other byte order")
        if ecu.commModeBasic.addressGranularity != "BYTE":
            raise self._mismatch("the ECU does not address bytes")
        if self._a2l.epk and (found := self._epk()) != self._a2l.epk:
            raise self._mismatch(f"its EPK is {self._a2l.epk!r}, and the ECU's is {found!r}")

    def is_connected(self) -> bool:
        """An ECU that has restarted answers nothing but CONNECT."""
        for _ in range(CONNECT_ATTEMPTS):
            with contextlib.suppress(XcpTimeout):
                return bool(self._master.synch())
        return False

    def disconnect(self) -> None:
        self._master.disconnect()

    def read(self, variable: EcuVariable) -> bytes:
        self._master.setMta(variable.address, variable.extension)
        return self._upload(variable.size)

    def write(self, parameter: EcuVariable, content: bytes) -> None:
        self._master.setMta(parameter.address, parameter.extension)
        for start in range(0, len(content), room := self._packet_bytes - 2):
            self._master.download(content[start : start + room])
        if (found := self.read(parameter)) != content:
            raise XcpError(
                f"{MEASURED}{parameter.name} was written as {parameter.decoded(content):g}, and reads "
                f"back as {parameter.decoded(found):g}. The ECU protects or overwrites that address."
            )

    def page(self, segment: int, access: int) -> int:
        return self._master.getCalPage(access, segment)

    def switch_page(self, to: WorkingPage, access: int) -> None:
        self._master.setCalPage(access, *to)
        if self.page(to.segment, access) != to.page:
            raise XcpError(f"The ECU did not switch segment {to.segment} to page {to.page}.")

    def start_daq(self, plan: DaqPlan) -> None:
        master = self._master
        self._check_frames(plan)
        if plan.is_dynamic:
            master.freeDaq()
            master.allocDaq(len(plan.lists))
            for each in plan.lists:
                master.allocOdt(each.number, len(each.odts))
            for each in plan.lists:
                for index, odt in enumerate(each.odts):
                    master.allocOdtEntry(each.number, index, len(odt.entries))
        for each in plan.lists:
            if not plan.is_dynamic:
                master.clearDaqList(each.number)
            for index, odt in enumerate(each.odts):
                master.setDaqPtr(each.number, index, 0)
                for entry in odt.entries:
                    master.writeDaq(_NO_BIT, entry.size, entry.extension, entry.address)
            master.setDaqListMode(_WITH_TIME_STAMP * bool(plan.stamp_bytes), each.number, each.event, 1, 0)
        for each in plan.lists:
            first_pid = master.startStopDaqList(_SELECT, each.number).firstPid
            if plan.header_bytes == 1 and first_pid != each.first_pid:
                raise self._mismatch(f"a DAQ list starts at PID {first_pid}, not {each.first_pid}")
        master.startStopSynch(_START)
        self._await_frames(plan)

    def _await_frames(self, plan: DaqPlan) -> None:
        """So that each measurement has a value from a run's first row."""
        awaited, wait_s = plan.cyclic_frames(), 1 + 2 * max(each.period_ms for each in plan.lists) / 1000
        packets = self._master.transport.packets(wait_s)
        while awaited:
            if not (packet := next(packets, None)):
                raise XcpTimeout(f"The ECU started DAQ, but {len(awaited)} of its frames never came.")
            if len(packet) < awaited.pop(plan.identify(packet), 0):
                raise self._mismatch(f"the DAQ frame {packet.hex(' ').upper()} is too short")

    def stop_daq(self) -> None:
        self._master.startStopSynch(_STOP)

    def _check_frames(self, plan: DaqPlan) -> None:
        """Frames laid out otherwise would decode to wrong values. An ECU need not say how it does that."""
        if info := self._optional("getDaqProcessorInfo"):
            kind = list(HEADER_BYTES)[int(info.daqKeyByte.Identification_Field)]
            if HEADER_BYTES[kind] != plan.header_bytes:
                raise self._mismatch(f"the ECU's DAQ has IDENTIFICATION_FIELD_TYPE_{kind}")
        if info := self._optional("getDaqResolutionInfo"):
            stamp = info.timestampMode
            if int(stamp.size) * stamp.fixed != plan.stamp_bytes:
                raise self._mismatch("the ECU's DAQ frames have another time stamp")

    def _optional(self, command: str) -> Any:
        with contextlib.suppress(XcpError):
            return getattr(self._master, command)()
        return None

    def _epk(self) -> str:
        length = len(self._a2l.epk)
        if self._a2l.epk_address is None:
            answer = self._master.getId(_EPK_ID)
            content = bytes(answer.identification or self._upload(min(answer.length, _LONGEST_EPK)))
        else:
            self._master.setMta(self._a2l.epk_address)
            content = self._upload(length)
        return content.decode("latin-1").rstrip("\0")

    def _upload(self, length: int) -> bytes:
        room = self._packet_bytes - 1
        sizes = (min(room, length - start) for start in range(0, length, room))
        return b"".join(self._master.upload(size)[:size] for size in sizes)

    def _mismatch(self, sign: str) -> XcpError:
        return XcpError(f"{self._a2l.path} does not match the firmware: {sign}. Use the file of this build.")
