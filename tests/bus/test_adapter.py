import os
import random
import socket
import time

import can
import pytest

from hil.bus.adapters.adapter import READS_PER_DRAIN, Adapter
from hil.bus.bus_settings import BusSettings
from hil.bus.frame import BITRATE_SWITCH, ERROR, EXTENDED, FD, RECEIVED, Frame
from hil.errors import InputError
from hil.jit import Table
from hil.settings import validate


def frames(*specs):
    table = Table(Frame, len(specs))
    for frame, (can_id, flags, data) in zip(table, specs, strict=True):
        frame.can_id, frame.flags, frame.length = can_id, flags, len(data)
        frame.data.array[: len(data)] = list(data)
    return table, len(specs)


def drained(adapter, expected):
    found, deadline = [], time.monotonic() + 5
    while len(found) < expected and time.monotonic() < deadline:
        for index in range(adapter.drain()):
            frame = adapter.inbox[index]
            found.append((frame.can_id, frame.flags & ~RECEIVED, bytes(frame.data.array[: frame.length])))
        time.sleep(0.001)
    return found


SAMPLES = [
    (0x100, 0, b"\1\2"),
    (0x100, EXTENDED, b""),
    (0x1ABCDEF0, EXTENDED | FD | BITRATE_SWITCH, b"x" * 64),
]


def message(can_id=0x200, **fields):
    return can.Message(arbitration_id=can_id, is_extended_id=False, data=b"\0", **fields)


class Driver(can.BusABC):
    """A vendor's driver that plays back a script of frames, Nones and errors."""

    def __init__(self, empty_read_s=0.0):
        super().__init__("0")
        self.script, self.empty_read_s = [], empty_read_s

    def recv(self, timeout=None):
        if not self.script:
            if self.empty_read_s:
                time.sleep(self.empty_read_s)
            return None
        item = self.script.pop(0)
        if isinstance(item, Exception):
            raise item
        return item

    def send(self, msg, timeout=None):
        raise NotImplementedError


@pytest.fixture
def driven(monkeypatch):
    opened = []

    def open_(interface, driver):
        monkeypatch.setattr(can, "Bus", lambda *_, **__: driver)
        opened.append(Adapter(BusSettings(interface=interface, channel="0", bitrate=500_000)))
        return opened[-1]

    yield open_
    for adapter in opened:
        adapter.close()


@pytest.fixture
def serial_line():
    """An slcan adapter on loopback, and the far end of its line."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        channel = f"socket://127.0.0.1:{server.getsockname()[1]}"
        with Adapter(BusSettings(interface="slcan", channel=channel)) as adapter, server.accept()[0] as far:
            yield adapter, far


def test_frames_cross_a_virtual_bus_unchanged():
    with (
        Adapter(BusSettings()) as sender,
        Adapter(sender.settings) as receiver,
        Adapter(BusSettings()) as other,
    ):
        sender.load(*frames(*SAMPLES))
        sender.send()
        sender.send()
        assert drained(receiver, 3) == SAMPLES
        assert receiver.receive() == other.receive() == sender.receive() == []


def test_serial_line_agrees_with_python_cans_own_driver(serial_line):
    adapter, far = serial_line
    adapter.load(*frames(*SAMPLES))
    adapter.send()
    written = far.recv(4096)
    written += b"" if written.endswith(b"78\r") else far.recv(4096)
    written = written.rpartition(b"O\r")[2]
    with can.Bus("loop://", "slcan", sleep_after_open=0, ignore_config=True) as stock:
        stock.serialPortOrig.write(written)
        heard = [stock.recv(1) for _ in SAMPLES]
    assert [(m.arbitration_id, bytes(m.data)) for m in heard] == [(i, data) for i, _, data in SAMPLES]
    far.sendall(written)
    assert drained(adapter, 3) == SAMPLES


def test_serial_line_reads_past_acknowledgements_and_garbage(serial_line):
    adapter, far = serial_line
    far.sendall(b"z\r\r\rZ\r" * 20 + b"t1XY1\rt10\r\xff\xfe\xfd\rt1008AA\r\at2001")
    far.sendall(b"7F\r")
    assert drained(adapter, 1) == [(0x200, 0, b"\x7f")]
    assert (adapter.trouble.garbled_frames, adapter.trouble.lost_frames) == (4, 1)


def test_frames_that_were_only_loaded_are_not_sent_on_closing(serial_line):
    adapter, far = serial_line
    adapter.load(*frames(*SAMPLES))
    adapter.close()
    assert b"".join(iter(lambda: far.recv(4096), b"")).split() == [b"C", b"S6", b"O", b"O", b"C"]


def test_unplugged_serial_line_is_a_failure(serial_line):
    adapter, far = serial_line
    far.close()
    with pytest.raises(InputError, match="plugged in"):
        list(adapter.listen(5))


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pty")
def test_full_serial_port_loses_frames_instead_of_blocking():
    far, near = os.openpty()
    with Adapter(BusSettings(interface="slcan", channel=os.ttyname(near))) as adapter:
        batch = frames(*SAMPLES)
        for _ in range(2000):
            adapter.load(*batch)
            adapter.send()
        assert adapter.trouble.lost_frames > 0
        assert not adapter.trouble.failure
    os.close(far), os.close(near)


def test_full_virtual_queue_loses_frames_instead_of_blocking():
    with Adapter(BusSettings()) as adapter, can.Bus(adapter.settings.channel, "virtual", rx_queue_size=2):
        adapter.load(*frames(*SAMPLES))
        adapter.send()
        assert adapter.trouble.lost_frames == 1


def test_early_none_does_not_end_the_drain(driven):
    adapter = driven("pcan", Driver())
    adapter.bus.script += [None, message(1), None, None, message(2), message(3, is_rx=False)]
    assert [m.arbitration_id for m in adapter.receive()] == [1, 2]


def test_driver_that_blocks_in_an_empty_read_is_kept_off_the_loop(driven):
    adapter = driven("serial", Driver(empty_read_s=0.005))
    start = time.perf_counter()
    for _ in range(200):
        adapter.receive()
    assert time.perf_counter() - start < 0.5  # a second at least, had they blocked
    adapter.bus.script += [message(7), can.CanOperationError("unplugged")]
    assert drained(adapter, 1)[0][0] == 7
    with pytest.raises(InputError, match="unplugged"):
        list(adapter.listen(5))


def test_error_frames_are_marked_and_bus_off_is_a_failure(driven):
    adapter = driven("socketcan", Driver())
    adapter.bus.script += [message(0x20, is_error_frame=True), message(0x200, is_rx=False)]
    assert drained(adapter, 2) == [(0x20, ERROR, b"\0"), (0x200, 0, b"\0")]
    assert (adapter.trouble.error_frames, adapter.trouble.failure) == (1, "")
    adapter.bus.script.append(message(0x40, is_error_frame=True))
    adapter.receive()
    assert "bus-off" in adapter.trouble.failure


def test_a_flood_is_drained_in_bounded_portions(driven):
    adapter = driven("socketcan", Driver())
    adapter.bus.script += [message()] * (READS_PER_DRAIN + 5)
    assert (adapter.drain(), adapter.backlog) == (READS_PER_DRAIN, True)
    assert (adapter.drain(), adapter.backlog) == (5, False)


def test_python_cans_configuration_is_ignored(monkeypatch):
    monkeypatch.setenv("CAN_INTERFACE", "socketcan")
    monkeypatch.setenv("CAN_CONFIG", '{"receive_own_messages": true}')
    with Adapter(BusSettings()) as adapter:
        assert type(adapter.bus).__name__ == "VirtualBus"
        assert not adapter.bus.receive_own_messages


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        ({"interface": "udp_multicast", "channel": "x"}, "local network"),
        ({"interface": "soketcan", "channel": "x"}, "Did you mean socketcan"),
        ({"interface": "socketcan"}, "needs a channel"),
        ({"channel": "can0"}, "needs an interface"),
        ({"interface": "virtual", "options": {"interface": "pcan"}}, "Leave it out"),
    ],
)
def test_unsafe_or_incomplete_settings_are_refused(given, remedy):
    with pytest.raises(InputError, match=remedy):
        validate(BusSettings, given, "options")


def test_adapter_that_will_not_open_is_bad_input(tmp_path):
    with pytest.raises(InputError, match=r"slcan.*absent.*Check the port"):
        Adapter(BusSettings(interface="slcan", channel=str(tmp_path / "absent")))


@pytest.mark.parametrize("rate", ["2M", 0, True])
def test_a_data_bitrate_is_a_number(rate):
    with pytest.raises(InputError, match="give it in bit/s"):
        validate(BusSettings, {"interface": "virtual", "options": {"data_bitrate": rate}}, "bus")


def test_damaged_serial_lines_give_sound_frames_or_are_counted(serial_line):
    adapter, far = serial_line
    rng, lines = random.Random(0), []
    for _ in range(1000):
        line = bytearray(rng.choice([b"t1002AABB", b"T000001001FF", b"r1008", b"b1009" + b"00" * 12]))
        start = rng.randrange(len(line))
        line[start : start + rng.randrange(3)] = rng.choices(b"-+_ 09FtTrRdDbBx\xff\0", k=rng.randrange(3))
        lines.append(line)
    far.sendall(b"\r".join([*lines, b"t7FF3454E44\r"]))
    found = []
    while (0x7FF, 0, b"END") not in found:
        found += drained(adapter, 1) or pytest.fail("the last line never came")
    assert min(len(found), adapter.trouble.garbled_frames) > 100
    assert all(0 <= can_id < 2 ** (29 if flags & EXTENDED else 11) for can_id, flags, _ in found)


@pytest.mark.parametrize(
    "bus", [{"interface": "virtual", "channel": "timed"}, {"interface": "slcan", "channel": "loop://"}]
)
def test_a_send_waits_for_its_time(bus):
    with Adapter(BusSettings(**bus)) as adapter:
        adapter.load(*frames(SAMPLES[0]))
        at_ns = time.perf_counter_ns() + 5_000_000
        assert adapter.send(at_ns) >= at_ns
