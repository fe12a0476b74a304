"""The UDS client, against the C example and against can-isotp's own threaded stack."""

import contextlib
import re
import threading
import uuid

import can
import isotp
import pytest
from c_ecu import library, needs_cc, program, running
from udsoncan.client import Client
from udsoncan.exceptions import NegativeResponseException, TimeoutException

import hil

VIN = b"HILEXAMPLE0000001"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rig(tmp_path_factory):
    with hil.Rig(clock="lockstep", controller=library(tmp_path_factory)) as rig:
        yield rig


def break_and_repair(run):
    uds = run.uds(tx=0x7E0, rx=0x7E8)
    assert isinstance(uds, Client)
    assert uds.read_data_by_identifier_first(0xF190) == VIN
    assert not uds.get_dtc_by_status_mask(0xFF).service_data.dtcs
    run.inject(kind="silent", target="wheel_speed_rr")
    run.wait_until("command_warning_lamp == 1", within_s=0.5)
    assert [
        (code.id, code.status.test_failed) for code in uds.get_dtc_by_status_mask(0xFF).service_data.dtcs
    ] == [(0x405000, True)]
    run.clear()
    run.set("ignition", 0)
    run.wait(0.3)
    run.set("ignition", 1)
    run.wait_until("command_warning_lamp == 0", within_s=1)
    (code,) = uds.get_dtc_by_status_mask(0xFF).service_data.dtcs
    assert code.status.confirmed and not code.status.test_failed
    uds.clear_dtc()
    assert not uds.get_dtc_by_status_mask(0xFF).service_data.dtcs


def diagnostic_frames(result):
    with can.BLFReader(result.folder / "can.blf") as log:
        frames = list(log)
    return [
        (round(frame.timestamp - frames[0].timestamp, 4), bytes(frame.data))
        for frame in frames
        if frame.arbitration_id >= 0x7E0
    ]


@needs_cc
def test_a_workshop_story_repeats_exactly_and_is_reported(rig):
    results = []
    for _ in range(2):
        with rig.start("drive", duration=2) as run:
            break_and_repair(run)
        results.append(run.result)
    results.append(rig.run(run.result.folder))
    assert [result.verdict for result in results] == ["pass"] * 3
    assert diagnostic_frames(results[0]) == diagnostic_frames(results[1]) == diagnostic_frames(results[2])
    page = run.result.report.read_text("utf-8")
    assert "UDS request on 0x7e0: ReadDTCInformation (19 02 FF)" in page
    assert f"UDS reply on 0x7e8: PositiveResponse (62 F1 90 {VIN.hex(' ').upper()})" in page


@needs_cc
@pytest.mark.realtime
def test_the_same_story_on_a_wire(tmp_path_factory):
    with (
        running(program(tmp_path_factory)) as (_, channel),
        hil.Rig(interface="slcan", channel=channel) as rig,
        rig.start("drive", duration=2) as run,
    ):
        break_and_repair(run)
    assert run.result.verdict == "pass" or "timing" in run.result.summary.reasons[0]


@needs_cc
def test_a_refusal_and_a_timeout_name_their_cause(rig):
    with pytest.raises(TimeoutException, match="No reply on 0x7e9 to TesterPresent on 0x7e1"):  # noqa: SIM117
        with rig.start("drive", duration=2) as run:
            with pytest.raises(NegativeResponseException, match="RequestOutOfRange"):
                run.uds().read_data_by_identifier(0x1234)
            with pytest.raises(hil.HilError, match="no flow control"):
                run.uds(0x7E1, 0x7E9).write_data_by_identifier(0xF190, VIN)
            run.uds(0x7E1, 0x7E9, p2_timeout=0.1).tester_present()
    assert run.result.verdict == "invalid"
    assert 1100 < run.result.record.rows < 1120
    assert "No reply on 0x7e9" in run.result.summary.reasons[0]


@needs_cc
def test_an_ecu_may_be_silent_after_a_reset(tmp_path):
    """This unit takes 1.5 s to start."""
    hil.build_ecu(tmp_path / "slow")
    source = tmp_path / "slow/firmware.c"
    booted = re.sub(
        r"(static \w+ step\(void\) {)", r"\1 static int ms; if (ms++ < 1500) return 0;", source.read_text()
    )
    assert booted != source.read_text()
    source.write_text(booted)
    with hil.Rig(clock="lockstep", controller=hil.build_ecu(source.parent).with_name("ecu.so")) as rig:
        with rig.start("drive", duration=3) as run:
            run.uds().ecu_reset(1)
        assert run.result.record["command_age_ms"].max() > 1400
        assert run.result.verdict == rig.run(run.result.folder).verdict == "pass"


def test_a_control_law_has_no_server():
    with hil.Rig(clock="lockstep") as rig, rig.start("drive", duration=1, log=False) as run:  # noqa: SIM117
        with pytest.raises(hil.InputError, match="reference is a control law"):
            run.uds()


@contextlib.contextmanager
def echo_server(channel, **params):
    """Answers WriteDataByIdentifier with "pending" and then yes, and reading with what was written."""

    def serve():
        stored = b""
        while not done.is_set():
            if not (request := stack.recv(block=True, timeout=0.02)):
                continue
            if request[0] == 0x2E:
                stored = bytes(request[3:])
                stack.send(b"\x7f\x2e\x78")
            stack.send(bytes([request[0] + 0x40]) + request[1:3] + stored * (request[0] == 0x22))

    address = isotp.Address(isotp.AddressingMode.Normal_29bits, txid=0x18DAF110, rxid=0x18DA10F1)
    with can.Bus(channel, "virtual") as bus:
        stack, done = isotp.CanStack(bus, address=address, params=params), threading.Event()
        stack.start()
        (thread := threading.Thread(target=serve)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            stack.stop()


@pytest.mark.realtime
@pytest.mark.parametrize("fd", [{}, {"can_fd": True, "tx_data_length": 64}])
def test_long_messages_pass_both_ways_at_the_servers_pace(fd):
    channel, data = uuid.uuid4().hex, bytes(range(200))
    with (
        echo_server(channel, stmin=5, blocksize=4, **fd),
        hil.Rig(interface="virtual", channel=channel, controller="none") as rig,
        rig.start("drive", duration=20) as run,
    ):
        uds = run.uds(0x18DA10F1, 0x18DAF110, transport=fd)
        uds.write_data_by_identifier(0x0200, data)
        assert uds.read_data_by_identifier_first(0x0200) == data
        run.stop()
    with can.BLFReader(run.result.folder / "can.blf") as log:
        times_s = [f.timestamp for f in log if f.arbitration_id == 0x18DA10F1 and f.data[0] >> 4 == 2]
    assert len(times_s) == (3 if fd else 29)
    assert times_s[-1] - times_s[0] >= 0.005 * (len(times_s) - 1)
