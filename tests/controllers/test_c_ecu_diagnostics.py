"""The C example's ISO-TP, UDS server and fault codes: frame by frame, and against udsoncan."""

import ctypes
import shutil
import struct
from concurrent import futures

import can
import cantools
import e2e
import isotp
import pytest
import udsoncan
from c_ecu import library, needs_cc, program, running
from udsoncan.client import Client
from udsoncan.connections import PythonIsoTpConnection

from hil.bus.loading import BENCH_DBC

pytestmark = needs_cc
DBC = cantools.database.load_file(BENCH_DBC)
PHYSICAL, FUNCTIONAL, RESPONSE, RESET = 0x7E0, 0x7DF, 0x7E8, 2**31 - 1
FRAME = struct.Struct("<IBBBx64s")
WHEELS = {"FL": 0x403500, "FR": 0x404000, "RL": 0x404500, "RR": 0x405000}
FAILED, STORED, STORED_LONG_AGO = 0x2F, 0x2C, 0x28
VIN = b"HILEXAMPLE0000001"


class Description(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_int32),
        ("kept_bytes", ctypes.c_size_t),
        ("power_on", ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_char_p)),
        ("receive", ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_char_p)),
        ("step", ctypes.CFUNCTYPE(ctypes.c_int32)),
        ("send", ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_char_p)),
    )


class Car:
    """The bench's frames at cruise, made without hil's codec."""

    def __init__(self):
        self.ms, self.dropped, self.corrupt = 0, set(), set()
        self.values = {"Ignition": 1, **{f"WheelSpeed{wheel}": 80 for wheel in WHEELS}}

    def frames(self):
        self.ms += 1
        for name in ("WheelSpeeds", "Motion", "Driver", "Powertrain"):
            message = DBC.get_message_by_name(name)
            if self.ms % message.cycle_time == 0 and name not in self.dropped:
                values = {"Counter": self.ms // message.cycle_time % 15, **self.values}
                values = {signal.name: values.get(signal.name, 0) for signal in message.signals}
                data = bytearray(message.encode(values, strict=False))
                if "Checksum" in values:
                    e2e.p01.e2e_p01_protect(data, message.frame_id, increment_counter=False)
                    data[0] ^= name in self.corrupt
                yield message.frame_id, bytes(data)


class Unit:
    """The library, called directly."""

    def __init__(self, built, folder):
        self.built, self.folder, self.loads = built, folder, 0
        self.kept, self.car, self.ms = ctypes.create_string_buffer(1000), None, 0
        self.power_on()

    def power_on(self):
        self.loads, self.resets = self.loads + 1, False
        code = ctypes.CDLL(shutil.copy(self.built, self.folder / f"{self.loads}.so"))
        self.firmware = Description.in_dll(code, "hil_firmware")
        assert self.firmware.power_on(self.kept) == 0

    def put(self, data, can_id=PHYSICAL):
        data = bytes.fromhex(data) if isinstance(data, str) else data
        self.resets |= {0: False, RESET: True}[
            self.firmware.receive(FRAME.pack(can_id, 0, 0, len(data), data))
        ]

    def wait(self, ms):
        """The responses' frames, each with its time."""
        responses, frame = [], ctypes.create_string_buffer(FRAME.size)
        for _ in range(ms):
            self.ms += 1
            for can_id, data in self.car.frames() if self.car else ():
                self.put(data, can_id)
            assert self.firmware.step() == 0
            while self.firmware.send(frame):
                can_id, _, _, length, data = FRAME.unpack(frame.raw)
                if can_id == RESPONSE:
                    responses.append((self.ms, data[:length]))
                elif can_id == 0xF0:
                    self.lamp = DBC.decode_message(can_id, data[:length])["WarningLamp"]
            if self.resets:
                self.power_on()
        return responses

    def frames_after(self, data, can_id=PHYSICAL, ms=20):
        self.put(data, can_id)
        return [data.hex(" ") for _, data in self.wait(ms)]

    def ask(self, request, can_id=PHYSICAL):
        self.put(bytes([len(bytes.fromhex(request))]).hex() + request, can_id)
        if not (frames := self.wait(1)):
            return None
        first = frames[0][1]
        if first[0] < 0x10:
            return first[1 : 1 + first[0]].hex(" ")
        self.put("30 00 00")
        return (first[2:] + b"".join(data[1:] for _, data in self.wait(40)))[: first[1]].hex(" ")

    def codes(self):
        found = bytes.fromhex(self.ask("19 02 ff"))[3:]
        return {word >> 8: word & 0xFF for (word,) in struct.iter_unpack(">I", found)}


@pytest.fixture
def unit(tmp_path_factory, tmp_path):
    return Unit(library(tmp_path_factory), tmp_path)


@pytest.fixture
def driven(unit):
    unit.car = Car()
    unit.wait(100)
    assert (unit.lamp, unit.codes()) == (0, {})
    return unit


ANSWERS = {
    "10 03": "50 03 00 32 01 f4",
    "10 83": None,
    "10 02": "7f 10 12",
    "10": "7f 10 13",
    "10 01 00": "7f 10 13",
    "11 04": "7f 11 12",
    "11 01 00": "7f 11 13",
    "3e 00": "7e 00",
    "3e 80": None,
    "3e 81": "7f 3e 12",
    "19 01 ff": "59 01 2f 01 00 00",
    "19 02 ff": "59 02 2f",
    "19 02": "7f 19 13",
    "19 0a 00": "7f 19 13",
    "19 04": "7f 19 12",
    "14 ff ff ff": "54",
    "14 ff ff": "7f 14 13",
    "14 12 34 56": "7f 14 31",
    "22 f1 90": "62 f1 90 " + VIN.hex(" "),
    "22 12 34 f1 86": "62 f1 86 01",
    "22 12 34": "7f 22 31",
    "22 f1": "7f 22 13",
    "22": "7f 22 13",
    "27 01": "7f 27 11",
}


@pytest.mark.parametrize(("request_", "answer"), ANSWERS.items())
def test_answers(unit, request_, answer):
    assert unit.ask(request_) == answer
    is_for_others = answer and answer.startswith("7f") and answer[-2:] in ("11", "12", "31")
    assert unit.ask(request_, FUNCTIONAL) == (None if is_for_others else answer)


def test_the_extended_session_lasts_while_a_tester_is_present(unit):
    unit.ask("10 03")
    for _ in range(2):
        unit.wait(4000)
        unit.ask("3e 80", FUNCTIONAL)
    assert unit.ask("22 f1 86") == "62 f1 86 03"
    unit.wait(5001)
    assert unit.ask("22 f1 86") == "62 f1 86 01"


@pytest.mark.parametrize(("st_min", "least_ms"), [("00", 0), ("05", 5), ("f5", 1), ("80", 127)])
def test_a_long_answer_keeps_to_the_block_size_and_the_gap(unit, st_min, least_ms):
    assert unit.frames_after("02 19 0a") == ["10 33 59 0a 2f 40 35 00"]
    blocks = []
    for _ in range(3):
        unit.put(f"30 03 {st_min}")
        blocks.append(unit.wait(500))
    assert [[data[0] for _, data in block] for block in blocks] == [[33, 34, 35], [36, 37, 38], [39]]
    assert least_ms <= blocks[0][1][0] - blocks[0][0][0] <= least_ms + 1
    assert blocks[2][0][1].hex(" ") == "27 00 81 00 aa aa aa aa"


def test_a_long_answer_waits_and_is_given_up(unit):
    def rest_after(*flow_controls):
        unit.frames_after("03 22 f1 90", ms=900)
        for frame in flow_controls:
            assert not unit.frames_after(frame, ms=900)
        return len(unit.frames_after("30 00 00"))

    assert rest_after() == rest_after("31 00 00", "31 00 00") == 2
    assert rest_after("32 00 00") == rest_after("30") == 0  # an overflow; too short to count, so a timeout


def test_a_long_request_comes_in_blocks(unit):
    request = bytes.fromhex("22" + "f190" * 70)
    clear_to_send = ["30 08 01 aa aa aa aa aa"]
    assert unit.frames_after(bytes([0x10, len(request)]) + request[:6]) == clear_to_send
    answers = {}
    for number, start in enumerate(range(6, len(request), 7), 1):
        unit.put("02 3e 80", FUNCTIONAL)
        if frames := unit.frames_after(bytes([0x20 + number % 16]) + request[start : start + 7]):
            answers[number] = frames
    assert answers == {8: clear_to_send, 16: clear_to_send, 20: ["03 7f 22 14 aa aa aa aa"]}


def test_a_broken_request_gets_no_answer(unit):
    first, last = "10 09 22 f1 86 12 34 12", "21 34 12 34"
    for pause_ms, between, answers in (
        (900, "", 1),
        (1001, "", 0),
        (1, "22 34 12 34", 0),
        (1, "02 3e 80", 0),
    ):
        unit.frames_after(first, ms=pause_ms)
        assert not unit.frames_after(between)
        assert len(unit.frames_after(last)) == answers
    for frame in (
        "00 3e",
        "03 3e 00",
        "08 3e 00 00 00 00 00 00",
        "10 02 3e 00 00 00 00 00",
        "10 09 22",
        "40",
    ):
        assert not unit.frames_after(frame)
    assert not unit.frames_after(first, FUNCTIONAL)
    assert unit.frames_after("11 01 22 00 00 00 00 00")[0].startswith("32")


@pytest.mark.parametrize("wheel", WHEELS)
@pytest.mark.parametrize("reading", [0, -80, -327.68])  # the last is its fault code
def test_a_wheels_code_is_kept_until_it_is_cleared(driven, wheel, reading):
    driven.car.values[f"WheelSpeed{wheel}"] = reading
    driven.wait(350)
    assert (driven.lamp, driven.codes()) == (1, {WHEELS[wheel]: FAILED})
    driven.car.values[f"WheelSpeed{wheel}"] = 80
    for status in (STORED, STORED_LONG_AGO):
        driven.power_on()
        driven.wait(50)
        assert (driven.lamp, driven.codes()) == (0, {WHEELS[wheel]: status})
    assert (driven.ask("19 01 08"), driven.ask("19 01 01")) == ("59 01 2f 01 00 01", "59 01 2f 01 00 00")
    assert (driven.ask("14 c1 25 87"), len(driven.codes())) == ("54", 1)
    assert (driven.ask(f"14 {WHEELS[wheel]:x}"), driven.codes()) == ("54", {})


@pytest.mark.parametrize(
    ("fault", "message", "code"),
    [
        ("dropped", "WheelSpeeds", 0xD00087),
        ("dropped", "Motion", 0xC12587),
        ("corrupt", "Motion", 0xC12581),
        ("dropped", "Driver", 0xC12687),
        ("corrupt", "Driver", 0xC12681),
        ("dropped", "Powertrain", 0xC10087),
        ("corrupt", "Powertrain", 0xC10081),
    ],
)
def test_a_message_that_fails_sets_its_own_code(driven, fault, message, code):
    getattr(driven.car, fault).add(message)
    driven.wait(80)
    assert (driven.lamp, driven.codes()) == (message != "Powertrain", {code: FAILED})
    driven.ask("14 ff ff ff")
    driven.wait(20)
    assert driven.codes() == {code: FAILED}
    getattr(driven.car, fault).clear()
    driven.wait(40)
    assert (driven.lamp, driven.codes()) == (0, {code: FAILED - 1})


def test_it_reads_the_wheel_speeds_and_refuses_a_reset_during_a_stop(driven):
    driven.car.values |= {"WheelSpeedRR": 70, "MasterPressure": 20}
    driven.wait(20)
    assert struct.unpack(">3x4h", bytes.fromhex(driven.ask("22 01 00"))) == (2480, 2480, 2480, 2170)
    assert (driven.ask("11 01"), driven.loads) == ("7f 11 22", 1)
    driven.car.values["MasterPressure"] = 0
    driven.wait(20)
    assert (driven.ask("11 01"), driven.loads) == ("51 01", 2)


@pytest.mark.realtime
def test_udsoncan_talks_to_the_process(tmp_path_factory):
    identifiers = {
        0xF190: udsoncan.AsciiCodec(17),
        0xF195: udsoncan.AsciiCodec(5),
        0xF189: udsoncan.AsciiCodec(5),
    }
    config = {"data_identifiers": {**identifiers, 0xF186: "B", 0x0100: ">4h"}, "use_server_timing": False}
    car = Car()

    def drive(ms, **values):
        car.values |= values
        for _ in range(ms):
            for can_id, data in car.frames():
                bus.send(can.Message(arbitration_id=can_id, data=data, is_extended_id=False))

    def ask(request, *arguments):
        """The process keeps time by the car's frames, so they must go on."""
        with futures.ThreadPoolExecutor(1) as pool:
            answer = pool.submit(request, *arguments)
            while not futures.wait([answer], 0.001).done:
                drive(1)
        return answer.result().service_data

    def codes():
        return {dtc.id: dtc.status.get_byte_as_int() for dtc in ask(client.get_dtc_by_status_mask, 0xFF).dtcs}

    with (
        running(program(tmp_path_factory)) as (_, channel),
        can.ThreadSafeBus(channel, interface="slcan", sleep_after_open=0, ignore_config=True) as bus,
    ):
        stack = isotp.CanStack(
            bus, address=isotp.Address(txid=PHYSICAL, rxid=RESPONSE), params={"blocksize": 2}
        )
        with Client(PythonIsoTpConnection(stack), config) as client:
            assert client.change_session(3).service_data.p2_server_max == 0.05  # with no car on the bus
            values = client.read_data_by_identifier(list(config["data_identifiers"])).service_data.values
            assert (values[0xF190], values[0xF195], values[0xF186]) == (VIN.decode(), "1.0.0", (3,))
            assert len(client.get_supported_dtc().service_data.dtcs) == 12

            drive(100)
            assert codes() == {}
            drive(350, WheelSpeedFL=0)
            assert codes() == {WHEELS["FL"]: FAILED}
            drive(200, WheelSpeedFL=80, Ignition=0)
            drive(50, Ignition=1)
            assert codes() == {WHEELS["FL"]: STORED}
            assert ask(client.read_data_by_identifier, 0xF186).values[0xF186] == (1,)
            ask(client.change_session, 3)
            ask(client.ecu_reset, 1)
            assert ask(client.read_data_by_identifier, 0xF186).values[0xF186] == (1,)
            assert codes() == {WHEELS["FL"]: STORED_LONG_AGO}
            ask(client.clear_dtc)
            assert codes() == {}
