"""An invented ECU with little in common with the C example, and its A2L file.

It has big-endian numbers, 29-bit ids, a working page and static DAQ lists, and keeps its RAM while it sleeps.
"""

import collections
import contextlib
import struct
import threading

import can
from bus_nodes import DBC, commands, join

COMMAND_ID, REPLY_ID = 0x18EF0001, 0x18EF0002
A2L = """
ASAP2_VERSION 1 61
/begin PROJECT p "a /begin in a string, and a "" quote"
/begin MODULE m ""  // /end MODULE in a comment
/include "missing.aml"
/begin MOD_COMMON "" BYTE_ORDER MSB_FIRST /end MOD_COMMON
/begin MOD_PAR "" EPK "brake 1.2.3" ADDR_EPK 0x100
  /begin MEMORY_SEGMENT code "" CODE FLASH INTERN 0x0 0x1000 -1 -1 -1 -1 -1 /end MEMORY_SEGMENT
  /begin MEMORY_SEGMENT data "" DATA FLASH INTERN 0x1000 0x100 -1 -1 -1 -1 -1
    /begin IF_DATA XCP /begin SEGMENT 3 2 0 0 0
      /begin PAGE 0 ECU_ACCESS_DONT_CARE XCP_READ_ACCESS_DONT_CARE XCP_WRITE_ACCESS_NOT_ALLOWED /end PAGE
      /begin PAGE 1 ECU_ACCESS_DONT_CARE XCP_READ_ACCESS_DONT_CARE XCP_WRITE_ACCESS_DONT_CARE /end PAGE
    /end SEGMENT /end IF_DATA
  /end MEMORY_SEGMENT
  /begin MEMORY_SEGMENT ram "" VARIABLES RAM INTERN 0x2000 0x100 -1 -1 -1 -1 -1 /end MEMORY_SEGMENT
/end MOD_PAR
/begin IF_DATA XCP
  /begin PROTOCOL_LAYER 0x100 2000 0 0 0 0 0 0 8 8 BYTE_ORDER_MSB_FIRST ADDRESS_GRANULARITY_BYTE
  /end PROTOCOL_LAYER
  /begin DAQ STATIC 3 2 1 OPTIMISATION_TYPE_DEFAULT ADDRESS_EXTENSION_FREE
    IDENTIFICATION_FIELD_TYPE_RELATIVE_WORD GRANULARITY_ODT_ENTRY_SIZE_DAQ_BYTE 4 NO_OVERLOAD_INDICATION
    /begin TIMESTAMP_SUPPORTED 1 SIZE_WORD UNIT_1MS TIMESTAMP_FIXED /end TIMESTAMP_SUPPORTED
    /begin DAQ_LIST 0 MAX_ODT 1 /begin PREDEFINED /end PREDEFINED /end DAQ_LIST
    /begin DAQ_LIST 1 MAX_ODT 3 MAX_ODT_ENTRIES 7 /end DAQ_LIST
    /begin DAQ_LIST 2 MAX_ODT 3 MAX_ODT_ENTRIES 7 /end DAQ_LIST
    /begin EVENT "slow" "slow" 0 DAQ 1 2 7 0 /end EVENT
    /begin EVENT "fast" "fast" 1 DAQ 1 10 6 0 /end EVENT
  /end DAQ
  /begin XCP_ON_CAN 0x100 CAN_ID_MASTER 0x98EF0001 CAN_ID_SLAVE 0x98EF0002 MAX_DLC_REQUIRED /end XCP_ON_CAN
/end IF_DATA
/begin RECORD_LAYOUT word FNC_VALUES 1 UWORD ROW_DIR DIRECT /end RECORD_LAYOUT
/begin RECORD_LAYOUT single FNC_VALUES 1 FLOAT32_IEEE ROW_DIR DIRECT /end RECORD_LAYOUT
/begin RECORD_LAYOUT double FNC_VALUES 1 FLOAT64_IEEE ROW_DIR DIRECT /end RECORD_LAYOUT
/begin COMPU_METHOD tenths "" LINEAR "%4.1" "bar" COEFFS_LINEAR 0.1 -5 /end COMPU_METHOD
/begin COMPU_METHOD quarters "" RAT_FUNC "%4.1" "°C" COEFFS 0 4 8 0 0 1 /end COMPU_METHOD
/begin COMPU_METHOD inverse "" RAT_FUNC "%4.1" "Hz" COEFFS 0 0 1000 0 1 0 /end COMPU_METHOD
/begin COMPU_METHOD formula "" FORM "%4.1" "" /begin FORMULA "X1*X1" /end FORMULA /end COMPU_METHOD
/begin COMPU_METHOD phases "" TAB_VERB "%4.1" "" COMPU_TAB_REF phase_names /end COMPU_METHOD
/begin COMPU_VTAB phase_names "" TAB_VERB 2 0 "idle" 5 "hold" /end COMPU_VTAB
/begin CHARACTERISTIC Abs.limit[0] "The most pressure" VALUE 0x1000 word 0 tenths 0.04 99.96
/end CHARACTERISTIC
/begin CHARACTERISTIC gain "" VALUE 0x2000 double 0 NO_COMPU_METHOD -1 1 /end CHARACTERISTIC
/begin CHARACTERISTIC share "" VALUE 0x2008 single 0 NO_COMPU_METHOD 0 0.3 BYTE_ORDER MSB_LAST
/end CHARACTERISTIC
/begin CHARACTERISTIC rate "" VALUE 0x200C word 0 inverse 0.01 500 /end CHARACTERISTIC
/begin CHARACTERISTIC in_flash "" VALUE 0x200 word 0 tenths 0 9 /end CHARACTERISTIC
/begin CHARACTERISTIC nowhere "" VALUE 0x20FF word 0 tenths 0 9 /end CHARACTERISTIC
/begin CHARACTERISTIC fixed "" VALUE 0x2010 word 0 tenths 0 9 READ_ONLY /end CHARACTERISTIC
/begin CHARACTERISTIC bits "" VALUE 0x2010 word 0 tenths 0 9 BIT_MASK 0xF0 /end CHARACTERISTIC
/begin CHARACTERISTIC squared "" VALUE 0x2010 word 0 formula 0 9 /end CHARACTERISTIC
/begin CHARACTERISTIC table "" MAP 0x2010 word 0 tenths 0 9 /end CHARACTERISTIC
/begin MEASUREMENT heat "" SWORD quarters 0 0 -99 99 ECU_ADDRESS 0x2020 MATRIX_DIM 1 1 1 /end MEASUREMENT
/begin MEASUREMENT phase "" UWORD phases 0 0 0 7 ECU_ADDRESS 0x2022 BIT_MASK 0x0380 /end MEASUREMENT
/begin MEASUREMENT speed "" FLOAT32_IEEE NO_COMPU_METHOD 0 0 0 99 ECU_ADDRESS 0x2024 /end MEASUREMENT
/begin MEASUREMENT limit "" UWORD tenths 0 0 0 99 ECU_ADDRESS 0x1000
  /begin IF_DATA XCP /begin DAQ_EVENT FIXED_EVENT_LIST EVENT 0 /end DAQ_EVENT /end IF_DATA
/end MEASUREMENT
/begin MEASUREMENT wheels "" UWORD tenths 0 0 0 99 ECU_ADDRESS 0x2030 MATRIX_DIM 1 4 /end MEASUREMENT
/end MODULE
/end PROJECT
"""
ECU, XCP = 1, 2


class Ecu:
    def __init__(self):
        self.refusals = {}  # error codes by command
        self.protected = ()  # addresses that ignore a write
        self.commands = []
        self.restart()

    def restart(self):
        self.memory = [bytearray(0x2100), bytearray(0x2100)]  # by page; they differ only in the data segment
        for memory in self.memory:
            memory[0x100:0x10B] = b"brake 1.2.3"
            struct.pack_into(">H", memory, 0x1000, 450)
            struct.pack_into(">d", memory, 0x2000, 0.25)
            struct.pack_into(">hHf", memory, 0x2020, -30, 0xFC7F | 5 << 7, 12.5)
        self.pages, self.lists, self.events = {ECU: 0, XCP: 0}, {}, {}
        self.is_connected = self.is_sampling = False

    @property
    def state(self):
        return [bytes(memory) for memory in self.memory], dict(self.pages), self.is_sampling

    def at(self, address, size, access=ECU):
        return memoryview(self.memory[self.pages[access] if 0x1000 <= address < 0x1100 else 0])[address:][
            :size
        ]

    def answer(self, data):
        assert len(data) == 8
        if not (self.is_connected or data[0] == 0xFF):
            return None
        self.commands.append(data[0])
        if data[0] in self.refusals:
            return bytes([0xFE, self.refusals[data[0]]])
        reply, address = b"", int.from_bytes(data[4:])
        match data[0]:
            case 0xFF:
                self.is_connected, reply = True, bytes([0x05, 0x01, 8, 0, 8, 1, 1])
            case 0xFE:
                self.is_connected = False
            case 0xFC:
                return b"\xfe\x00"
            case 0xF6:
                self.mta = address
            case 0xF5:
                reply, self.mta = bytes(self.at(self.mta, data[1], XCP)), self.mta + data[1]
            case 0xF0:
                assert self.mta >= 0x2000 or (self.mta >= 0x1000 and self.pages[XCP] == 1), (
                    "flash was written"
                )
                if self.mta not in self.protected:
                    self.at(self.mta, data[1], XCP)[:] = data[2 : 2 + data[1]]
                self.mta += data[1]
            case 0xEB if data[2] == 3:
                self.pages[data[1]] = data[3]
            case 0xEA if data[2] == 3:
                reply = bytes([0, 0, self.pages[data[1]]])
            case 0xE3:
                self.lists[data[3]] = collections.defaultdict(list)
            case 0xE2:
                self.odt = self.lists[data[3]][data[4]]
            case 0xE1:
                self.odt.append((address, data[2]))
            case 0xE0:
                self.events[data[3]] = data[5]
            case 0xDE:
                reply = b"\0"
            case 0xDD:
                self.is_sampling = data[1] == 1
            case _:
                return b"\xfe\x20"
        return b"\xff" + reply

    def samples(self, event):
        for number, odts in self.lists.items() if self.is_sampling else ():
            for odt, entries in odts.items() if self.events[number] == event else ():
                stamp = b"\xab\xcd" * (odt == 0)
                yield bytes([odt, 0, number]) + stamp + b"".join(self.at(*entry) for entry in entries)


def reply_frame(data):
    return can.Message(arbitration_id=REPLY_ID, data=data)


@contextlib.contextmanager
def on_bus(ecu, options, each_step=lambda step: None):
    """It brakes with its calibrated pressure."""
    stop = threading.Event()

    def serve():
        step = 0
        while not stop.is_set():
            frame, replies = bus.recv(0.02), []
            if frame and frame.arbitration_id == COMMAND_ID:
                replies = map(reply_frame, filter(None, [ecu.answer(bytes(frame.data))]))
            elif frame and frame.arbitration_id == DBC.get_message_by_name("Motion").frame_id:
                each_step(step := step + 1)
                events = [event for event, steps in enumerate((4, 2)) if step % steps == 0]
                replies = commands(step, bar=int.from_bytes(ecu.at(0x1000, 2)) / 10 - 5)
                replies += [reply_frame(data) for event in events for data in ecu.samples(event)]
            for reply in replies:
                bus.send(reply)

    with join(options) as bus:
        (thread := threading.Thread(target=serve)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
